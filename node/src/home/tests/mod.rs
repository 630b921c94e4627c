mod config;
mod genesis;
mod key;

use std::fmt::Debug;

use quorate_core::{Digest, PublicKey};

use super::*;

/// The identity point, under which every signature is refused.
const WEAK_KEY: PublicKey = {
    let mut bytes = [0; 32];
    bytes[0] = 1;
    PublicKey(bytes)
};

fn key(number: u8) -> SecretKey {
    SecretKey::from_seed([number; 32]).unwrap()
}

/// Validators 1 and 2, who have both signed, and accounts 3 and 4.
fn signed_genesis() -> Genesis {
    let mut genesis = Genesis::new("test".parse().unwrap(), 1_000, ApplicationKind::Ledger);
    genesis.limits.collectors_from_validators = 16;
    for number in [1, 2] {
        let address = Some(format!("node{number}.example:7400"));
        genesis.validators.push(GenesisValidator::new(key(number).public_key(), address));
        genesis.accounts.push(GenesisAccount::new(key(number + 2).public_key(), 50));
    }
    genesis.sign(&key(1)).unwrap();
    genesis.sign(&key(2)).unwrap();
    genesis
}

#[track_caller]
fn assert_refused(result: Result<impl Debug>, parts: &[&str]) {
    let message = format!("{:#}", result.unwrap_err());
    assert!(parts.iter().all(|part| message.contains(part)), "{parts:?} are not in: {message}");
}

fn init(dir: &Path) -> Result<Home> {
    Home::init(dir, Config::default(), signed_genesis(), key(1))
}

fn has_lease(home: &Home, genesis: Digest) -> bool {
    Log::open(FileDisk::open(home.log_dir()).unwrap(), genesis).unwrap().1.safety.is_some()
}

#[test]
fn a_failed_start_leaves_a_new_disk_fit_for_a_restore() {
    let dir = tempfile::tempdir().unwrap();
    let recorded_beside = |name| {
        fs::create_dir_all(dir.path().join(DATA_DIR).join(name)).unwrap();
        LastError::write(dir.path(), "it has no key");
        LastError::read(dir.path()).is_some()
    };
    assert!(!recorded_beside("lost+found"));
    assert!(recorded_beside(LOG_DIR));
}

#[test]
fn a_home_gets_a_lease_only_once() {
    let dir = tempfile::tempdir().unwrap();
    init(dir.path()).unwrap();
    let home = Home::load(dir.path()).unwrap();
    assert_eq!((&home.genesis, &home.config), (&signed_genesis(), &Config::default()));
    assert!(has_lease(&home, home.genesis.hash()));

    fs::remove_dir_all(dir.path().join(DATA_DIR)).unwrap();
    assert_refused(init(dir.path()), &["config.toml exists already"]);
    assert!(!has_lease(&home, home.genesis.hash()));
}

#[test]
fn init_keeps_its_own_key_and_refuses_another() {
    for (present, accepted) in [(1, true), (2, false)] {
        let dir = tempfile::tempdir().unwrap();
        key(present).write_new(&dir.path().join(KEY_FILE)).unwrap();
        assert_eq!(init(dir.path()).is_ok(), accepted);
        assert_eq!(dir.path().join(CONFIG_FILE).exists(), accepted);
    }
}

#[test]
fn a_home_has_one_user_at_a_time() {
    let dir = tempfile::tempdir().unwrap();
    let home = init(dir.path()).unwrap();
    let _lock = home.lock().unwrap();
    assert_refused(Home::load(dir.path()).unwrap().lock(), &["in use by another"]);
}

#[test]
fn a_home_needs_a_signed_genesis() {
    let dir = tempfile::tempdir().unwrap();
    assert_refused(Home::load(dir.path()), &["has no config.toml", "quorate init"]);
    let mut genesis = init(dir.path()).unwrap().genesis;
    let missing = genesis.signatures.pop().unwrap().key.to_string();
    fs::write(dir.path().join(GENESIS_FILE), genesis.to_json()).unwrap();
    assert_refused(Home::load(dir.path()), &["genesis.json", "lacks the signatures", &missing]);
}

#[test]
fn configured_peers_add_observers_and_move_validators() {
    let peer = |number, address: Option<&str>| PeerConfig {
        key: key(number).public_key(),
        address: address.map(str::to_owned),
    };
    let peers_with = |peers| {
        let config = Config { peers, ..Config::default() };
        Home { dir: PathBuf::new(), config, genesis: signed_genesis(), key: key(1) }.peers()
    };
    assert_eq!(peers_with(vec![peer(2, None)]), [peer(2, Some("node2.example:7400"))]);
    assert_eq!(
        peers_with(vec![peer(9, None), peer(2, Some("moved.example:1"))]),
        [peer(2, Some("moved.example:1")), peer(9, None)]
    );
}
