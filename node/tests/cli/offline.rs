//! Commands that need no node.

use std::fs;

use quorate::home::{Home, SecretKey};
use quorate_core::Digest;
use quorate_ledger::{Instruction, LedgerTransaction};

use crate::harness::{Ended, Sandbox, text};

const OFFLINE: &str = "--key me.key --sign-only --chain-id test";

fn with_key() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.run("keygen --out me.key").succeeded();
    sandbox
}

#[test]
fn a_wrong_call_exits_2_and_writes_nothing() {
    let sandbox = with_key();
    for (line, cause) in [
        ("testnet --out net", "--chain-id"),
        ("testnet --out net --chain-id a --mode stake", "permissioned"),
        ("testnet --out net --chain-id a --validators 0", "--validators"),
        ("testnet --out net --chain-id a --base-port 65530", "8 ports"),
        ("testnet --out net --chain-id a --hosts one,two", "one host for each"),
        ("tx put a b --sign-only --chain-id test", "--key FILE"),
        (&format!("tx put {} b {OFFLINE}", "k".repeat(257)), "this one has 257"),
        (&format!("tx transfer {} 1 {OFFLINE}", "00".repeat(32)), "not a usable"),
        (&format!("tx put a b --expires-in nan {OFFLINE}"), "expected seconds"),
        (&format!("tx put a b --node ftp://127.0.0.1 {OFFLINE}"), "HTTP and HTTPS"),
    ] {
        assert_eq!(sandbox.run(line).failed(2, cause).stdout, "");
    }
    assert!(!sandbox.path("net").exists());
}

#[test]
fn testnet_lays_out_homes_and_never_overwrites() {
    let sandbox = Sandbox::new();
    let line = "testnet --chain-id a --out . --validators 2 --observers 1 --base-port 9000";
    let written = sandbox.json(&format!("{line} --hosts one.example,2001:db8::1,127.0.0.3"));
    let load = |name| Home::load(&sandbox.path(name)).unwrap();
    let (first, observer) = (load("node0"), load("node2"));
    assert_eq!(written["genesis_hash"], observer.genesis.hash().to_string());
    assert_eq!(first.config.network.listen.to_string(), "0.0.0.0:9000");
    assert_eq!(observer.config.api.listen.to_string(), "127.0.0.3:9005");
    let addresses: Vec<_> = first.peers().into_iter().flat_map(|peer| peer.address).collect();
    assert_eq!(addresses, ["[2001:db8::1]:9002", "127.0.0.3:9004"]);
    let dev7 = SecretKey::read(&sandbox.path("accounts/dev7.key")).unwrap();
    assert_eq!(first.genesis.accounts[7].id, dev7.public_key());

    fs::remove_dir_all(sandbox.path("node0")).unwrap();
    sandbox.run(line).failed(1, "node1 exists");
    assert!(!sandbox.path("node0").exists());
    sandbox.run("keygen --out accounts/dev7.key").failed(1, "never overwritten");
}

#[test]
fn a_batch_is_signed_offline_however_its_file_was_saved() {
    let sandbox = with_key();
    let to = SecretKey::read(&sandbox.path("me.key")).unwrap().public_key();
    let file = format!(
        r#"[{{"put": {{"key": "é", "value": "1", "if_version": 0}}}},
            {{"delete": {{"key": "b"}}}},
            {{"transfer": {{"to": "{to}", "amount": "18446744073709551615"}}}}]"#
    );
    let expected = [
        Instruction::Put { key: "é".into(), value: "1".into(), if_version: Some(0) },
        Instruction::Delete { key: "b".into(), if_version: None },
        Instruction::Transfer { to, amount: u64::MAX },
    ];
    for saved in [format!("\u{feff}{}\r\n\r\n", file.replace('\n', "\r\n")), file] {
        fs::write(sandbox.path("batch.json"), saved).unwrap();
        let signed = sandbox.run(&format!("tx batch batch.json {OFFLINE}")).succeeded().json();
        let bytes = hex::decode(text(&signed["hex"])).unwrap();
        assert_eq!(signed["id"], Digest::of(&bytes).to_string());
        let decoded = LedgerTransaction::decode(&bytes, &"test".parse().unwrap()).unwrap();
        assert_eq!((decoded.signer, decoded.instructions), (to, expected.to_vec()));
    }
}

#[test]
fn a_bad_batch_names_its_fault() {
    let sandbox = with_key();
    for (file, cause) in [
        ("[]", "this one has 0"),
        (r#"[{"delete": {"key": "a", "ifVersion": 1}}]"#, "unknown field `ifVersion`"),
        ("[\n{\"delete\": {\"key\": \"a\", \"if_version\": 1.5}}]", "below 2^64 at line 2"),
        (r#"[{"delete": {"key": "a"}}, {"delete": {"key": ""}}]"#, "instruction 1"),
        (r#"[{"\u001b[2J": {}}]"#, r"\u{1b}[2J"),
    ] {
        fs::write(sandbox.path("batch.json"), file).unwrap();
        sandbox.run(&format!("tx batch batch.json {OFFLINE}")).failed(1, cause);
    }
}

#[test]
fn a_closed_standard_output_is_no_failure() {
    let sandbox = Sandbox::new();
    let (_, writer) = std::io::pipe().unwrap();
    let ended = Ended::of(sandbox.command("keygen --out me.key").stdout(writer));
    assert_eq!(ended.succeeded().stderr, "");
}
