//! What is on disk: its lag, its format, and what happens when it is wrong.

use std::fs;
use std::io::{BufRead, BufReader};
use std::path::PathBuf;
use std::process::{Command, Stdio};

use quorate_state::Cause;
use tempfile::TempDir;

use super::*;

fn write_blocks(folder: &Path, keys: u32, blocks: u64) {
    let mut state = open(folder, Budget::default()).unwrap();
    for height in 1..=blocks {
        commit(&mut state, &numbered(keys, height));
        state.durable(height).unwrap();
        state.flush().unwrap();
    }
}

/// Returns the height, having checked that every key was last set at it.
fn read_back(folder: &Path, keys: u32) -> Result<u64, StateError> {
    let state = open(folder, TIGHT)?;
    let height = state.tip().height;
    for key in 0..keys {
        let value = state.reader().read(&key.to_le_bytes(), false)?.value;
        assert_eq!(value, (height > 0).then(|| height.to_le_bytes()[..].into()));
    }
    Ok(height)
}

fn with_store<T>(folder: &Path, act: impl FnOnce(&fjall::Keyspace) -> T) -> T {
    let database = fjall::Database::builder(folder.join("store")).open().unwrap();
    act(&database.keyspace("pages", Default::default).unwrap())
}

fn files_in(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    paths.flat_map(|path| if path.is_dir() { files_in(&path) } else { vec![path] }).collect()
}

#[test]
fn a_write_that_is_asked_for_waits_until_its_block_is_durable() {
    let folder = tempfile::tempdir().unwrap();
    let mut state = open(folder.path(), Budget::default()).unwrap();
    commit(&mut state, &numbered(3, 1));
    state.write_soon();
    assert_eq!(state.reader().written_height(), 0);
    state.durable(1).unwrap();
    drop(state);
    assert_eq!(read_back(folder.path(), 3).unwrap(), 1);
}

#[test]
fn the_disk_is_never_ahead_of_what_is_durable() {
    let folder = tempfile::tempdir().unwrap();
    let mut state = open(folder.path(), TIGHT).unwrap();
    (1..=5).for_each(|height| commit(&mut state, &numbered(100, height)));
    state.durable(3).unwrap();
    state.flush().unwrap();
    drop(state);
    assert_eq!(read_back(folder.path(), 100), Ok(3));
}

#[test]
fn the_disk_lags_by_a_bounded_number_of_blocks_even_empty_ones() {
    let folder = tempfile::tempdir().unwrap();
    let mut state = open(folder.path(), Budget::default()).unwrap();
    state.durable(u64::MAX).unwrap();
    (0..22_000).for_each(|_| commit(&mut state, &[]));
    drop(state);
    assert_eq!(read_back(folder.path(), 0), Ok(20_000));
}

#[test]
fn old_pages_do_not_pile_up() {
    let folder = tempfile::tempdir().unwrap();
    write_blocks(folder.path(), 100, 60);
    // Compaction runs in the background, and starts again with each opening.
    let few_files = (0..600).any(|_| {
        let _state = open(folder.path(), TIGHT).unwrap();
        std::thread::sleep(Duration::from_millis(50));
        files_in(folder.path()).len() < 40
    });
    assert!(few_files);
}

#[test]
fn another_genesis_format_or_user_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    let state = open(folder.path(), TIGHT).unwrap();
    let cause = |identity| State::open(folder.path(), identity, TIGHT, |_| {}).err().unwrap().cause;
    assert_eq!(cause(IDENTITY), Cause::Locked);
    drop(state);
    assert_eq!(
        cause(Identity { genesis: Digest::ZERO, ..IDENTITY }),
        Cause::OtherGenesis { found: IDENTITY.genesis, expected: Digest::ZERO }
    );
    assert_eq!(
        cause(Identity { format: 2, ..IDENTITY }),
        Cause::OtherFormat { of: "application", found: 1, supported: 2 }
    );
    with_store(folder.path(), |pages| pages.insert([0], [9]).unwrap());
    assert_eq!(cause(IDENTITY), Cause::OtherFormat { of: "tree", found: 9, supported: 1 });
}

#[test]
fn a_half_made_store_is_made_again() {
    let folder = tempfile::tempdir().unwrap();
    fs::create_dir(folder.path().join("store.new")).unwrap();
    fs::write(folder.path().join("store.new/version"), "torn").unwrap();
    assert_eq!(read_back(folder.path(), 1), Ok(0));
}

#[test]
fn a_damaged_file_never_gives_a_wrong_value() {
    let original = tempfile::tempdir().unwrap();
    write_blocks(original.path(), 100, 1);
    // The journal is preallocated, and holds nothing.
    let is_journal = |file: &PathBuf| file.extension().is_some_and(|ending| ending == "jnl");
    let files: Vec<_> = files_in(original.path())
        .into_iter()
        .map(|file| {
            let bytes = if is_journal(&file) { Vec::new() } else { fs::read(&file).unwrap() };
            (file.strip_prefix(original.path()).unwrap().to_owned(), bytes)
        })
        .collect();
    let mut noticed = 0;
    for (victim, bytes) in files.iter().filter(|(_, bytes)| !bytes.is_empty()) {
        let flipped = |index: usize| {
            let mut bytes = bytes.clone();
            bytes[index] ^= 0x10;
            Some(bytes)
        };
        let (last, middle) = (bytes.len() - 1, bytes.len() / 2);
        for damaged in
            [flipped(0), flipped(middle), flipped(last), Some(bytes[..middle].into()), None]
        {
            let folder = tempfile::tempdir().unwrap();
            for (file, bytes) in &files {
                fs::create_dir_all(folder.path().join(file).parent().unwrap()).unwrap();
                if let Some(bytes) = if file == victim { damaged.as_ref() } else { Some(bytes) } {
                    fs::write(folder.path().join(file), bytes).unwrap();
                }
            }
            match read_back(folder.path(), 100) {
                Ok(height) => assert_eq!(height, 1, "{victim:?}"),
                Err(error) => {
                    let text = error.to_string();
                    assert!(text.contains(folder.path().to_str().unwrap()), "{text}");
                    assert!(text.contains("remove that folder"), "{victim:?}: {text}");
                    assert!(!text.contains(['{', '}']), "{victim:?} shows a Debug form: {text}");
                    noticed += 1;
                }
            }
        }
    }
    assert!(noticed >= 10, "{noticed}");
}

#[test]
fn a_wrong_page_with_a_good_checksum_is_noticed() {
    let folder = tempfile::tempdir().unwrap();
    write_blocks(folder.path(), 100, 1);
    with_store(folder.path(), |pages| {
        let (key, value) = pages.last_key_value().unwrap().into_inner().unwrap();
        let mut value = value.to_vec();
        *value.last_mut().unwrap() ^= 1;
        pages.insert(key, value).unwrap();
    });
    assert!(matches!(read_back(folder.path(), 100).unwrap_err().cause, Cause::Damaged(_)));
}

#[test]
fn a_failed_write_fails_every_later_call() {
    let parent = tempfile::tempdir().unwrap();
    let (folder, moved) = (parent.path().join("state"), parent.path().join("moved"));
    let mut state = open(&folder, Budget::default()).unwrap();
    commit(&mut state, &numbered(10, 1));
    state.durable(1).unwrap();
    fs::rename(&folder, &moved).unwrap();
    let error = state.flush().unwrap_err();
    fs::rename(&moved, &folder).unwrap();
    assert_eq!(state.durable(1), Err(error.clone()));
    assert_eq!(state.flush(), Err(error));
    drop(state);
    assert_eq!(read_back(&folder, 10), Ok(0));
}

#[test]
fn a_killed_writer_leaves_one_whole_height() {
    const FOLDER: &str = "QUORATE_TEST_WRITER_FOLDER";
    if let Some(folder) = std::env::var_os(FOLDER) {
        let mut state = open(folder.as_ref(), TIGHT).unwrap();
        for height in (state.tip().height + 1..).take(1000) {
            commit(&mut state, &numbered(50, height));
            state.durable(height).unwrap();
            eprintln!("{height}");
        }
        return;
    }
    let folder = tempfile::tempdir().unwrap();
    for round in 0..8 {
        let mut writer = Command::new(std::env::current_exe().unwrap())
            .args(["a_killed_writer_leaves_one_whole_height", "--nocapture"])
            .env(FOLDER, folder.path())
            .stdout(Stdio::null())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        let mut lines = BufReader::new(writer.stderr.take().unwrap()).lines();
        let line = lines.nth(round + 2);
        std::thread::sleep(Duration::from_micros(300) * round as u32);
        writer.kill().unwrap();
        writer.wait().unwrap();
        let under_way: u64 = line.unwrap().unwrap().parse().unwrap();
        assert!(read_back(folder.path(), 50).unwrap() >= under_way - 1);
    }
}

#[test]
fn the_stored_bytes_are_pinned() {
    let folder = tempfile::tempdir().unwrap();
    let mut state = open(folder.path(), TIGHT).unwrap();
    commit(&mut state, &[numbered(40, 1), vec![(b"long".into(), Some(vec![2; 33]))]].concat());
    state.durable(1).unwrap();
    state.flush().unwrap();
    drop(state);
    let records: Vec<_> = with_store(folder.path(), |pages| {
        let records = pages.iter().map(|record| record.into_inner().unwrap());
        records.map(|(key, value)| [&*key, &*value].concat()).collect()
    });
    assert_eq!(
        hex::encode(&records[0]),
        "000101010101010101010101010101010101010101010101010101010101010101010101000000000000004ff307ae63e08aa71aa877fdd778e193312a6efd2edd12768a5c69d0cfcddcb3"
    );
    assert_eq!(
        Digest::of(&records.concat()).to_string(),
        "62dc21e65d3d82395af1b41b676734a2736614651ade767da797ffcdc6959bfe"
    );
}

#[test]
fn a_genesis_in_batches_has_the_root_of_one_written_at_once() {
    let (whole, batched) = (TempDir::new().unwrap(), TempDir::new().unwrap());
    let entries = || {
        (0..2_000u32)
            .map(|key| (KeyHash::of(&key.to_le_bytes()), Value::from(&[key as u8; 40][..])))
    };
    let at_once = State::open(whole.path(), IDENTITY, TIGHT, |draft| {
        entries().for_each(|(key, value)| draft.set(key, Some(value)));
    });
    let budget = Budget { batch_bytes: 50_000, ..TIGHT };
    let state = State::open_with_bulk(batched.path(), IDENTITY, budget, |_| {}, entries()).unwrap();
    assert_eq!(state.tip(), at_once.unwrap().tip());

    let (reader, mut scanned, mut next) = (state.reader(), Vec::new(), Some(0));
    while let Some(from) = next {
        let scan = reader.view().scan(from).unwrap();
        assert!(scan.entries.len() < 300);
        scanned.extend(scan.entries);
        next = scan.next;
    }
    let mut expected: Vec<_> = entries().collect();
    expected.sort_by_key(|(key, _)| *key);
    assert!(scanned == expected);
}
