//! The files that people edit. Each is read from disk, so that decoding its text is covered too.

use std::fs;
use std::path::Path;
use std::sync::LazyLock;

use quorate::home::{
    ApplicationKind, Config, Genesis, GenesisAccount, GenesisValidator, PeerConfig, SecretKey,
};
use tempfile::{NamedTempFile, TempDir};

use crate::{KIB, Target};

pub const GENESIS: Target =
    Target { name: "genesis", check: genesis, seeds: geneses, heap_bytes: 256 * KIB };
pub const CONFIG: Target =
    Target { name: "config", check: config, seeds: configs, heap_bytes: 1024 * KIB };
pub const KEY: Target = Target { name: "key", check: key, seeds: keys, heap_bytes: 1024 * KIB };

static SECRETS: LazyLock<[SecretKey; 2]> = LazyLock::new(|| {
    [1, 2].map(|seed| SecretKey::from_seed(quorate_core::Digest::of(&[seed]).0).unwrap())
});

static SIGNED: LazyLock<Genesis> = LazyLock::new(|| {
    let mut genesis = Genesis::new("fuzz".parse().unwrap(), 1000, ApplicationKind::Ledger);
    for (secret, address) in SECRETS.iter().zip([Some("node.example:7400".into()), None]) {
        genesis.validators.push(GenesisValidator::new(secret.public_key(), address));
        genesis.accounts.push(GenesisAccount::new(secret.public_key(), 50));
    }
    SECRETS.iter().for_each(|secret| genesis.sign(secret).unwrap());
    genesis
});

/// A file that holds `input`, and that only its owner may read.
fn saved(input: &[u8]) -> &'static Path {
    static FILE: LazyLock<NamedTempFile> = LazyLock::new(|| NamedTempFile::new().unwrap());
    // Truncating to nothing first would make some file systems flush on each close.
    let file = FILE.as_file();
    std::os::unix::fs::FileExt::write_all_at(file, input, 0).unwrap();
    file.set_len(input.len() as u64).unwrap();
    FILE.path()
}

/// `text` as it is, and as editors on Windows save it.
fn as_saved(text: &str) -> Vec<Vec<u8>> {
    let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    let wide = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    vec![text.into(), windows.into(), wide]
}

fn geneses() -> Vec<Vec<u8>> {
    as_saved(&SIGNED.to_json())
}

fn genesis(input: &[u8]) -> bool {
    let Ok(genesis) = Genesis::read(saved(input)) else { return false };
    assert_eq!(Genesis::parse(&genesis.to_json()).expect("what is written can be read"), genesis);
    genesis.epoch().expect("a checked genesis has an epoch");
    if genesis.check_signed().is_err() {
        return false;
    }
    let meaning = |genesis: &Genesis| {
        let keys: Vec<_> = genesis.validators.iter().map(|validator| validator.key).collect();
        let Genesis { chain_id, time_ms, application, limits, mut accounts, .. } = genesis.clone();
        accounts.sort_by_key(|account| (account.dataspace, account.id));
        (chain_id, time_ms, application, limits, keys, accounts)
    };
    assert_eq!(meaning(&genesis), meaning(&SIGNED), "signatures hold for an altered genesis");
    true
}

fn configs() -> Vec<Vec<u8>> {
    let peer = PeerConfig { key: SECRETS[0].public_key(), address: Some("[::1]:7400".into()) };
    let mut seeds = as_saved(&Config { peers: vec![peer], ..Config::default() }.to_toml());
    // Most of that is comments, where a mutation is wasted.
    let text = String::from_utf8(seeds[0].clone()).unwrap();
    let bare = text.lines().filter(|line| !line.is_empty() && !line.starts_with('#'));
    seeds.push(bare.collect::<Vec<_>>().join("\n").into());
    seeds
}

fn config(input: &[u8]) -> bool {
    let Ok(config) = Config::read(saved(input)) else { return false };
    assert_eq!(Config::parse(&config.to_toml()).expect("what is written can be read"), config);
    let settings = config.settings();
    assert!(settings.min_block_time < settings.view_timeout);
    assert!(settings.view_timeout <= settings.max_view_timeout);
    true
}

fn keys() -> Vec<Vec<u8>> {
    let folder = TempDir::new().unwrap();
    let path = folder.path().join("node.key");
    SECRETS[0].write_new(&path).unwrap();
    as_saved(&fs::read_to_string(path).unwrap())
}

fn key(input: &[u8]) -> bool {
    let secret = SECRETS[0].seed();
    match SecretKey::read(saved(input)) {
        Ok(key) => assert_eq!(key.seed(), secret, "a damaged file gives another key"),
        Err(error) => {
            let message = format!("{error:#}");
            let quoted = secret.chunks(8).any(|part| message.contains(&hex::encode(part)));
            assert!(!quoted, "an error shows the secret: {message}");
            return false;
        }
    }
    true
}
