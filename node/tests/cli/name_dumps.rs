//! The names of a genesis: its policy, and importing and exporting dumps.

use std::fs;

use quorate::home::{Genesis, SecretKey};
use quorate::localnet::{Localnet, free_base_port};
use rand::SeedableRng;
use rand::rngs::StdRng;
use rand::seq::SliceRandom;
use serde_json::{Value, json};

use crate::harness::{BINARY, Ended, Sandbox, text};

/// A sandbox with an unsigned `genesis.json`, whose voters are the members.
struct Founders {
    sandbox: Sandbox,
    members: [String; 3],
}

impl Founders {
    fn new() -> Self {
        let members = [(); 3].map(|()| SecretKey::generate().public_key().to_string());
        let founders = Self { sandbox: Sandbox::new(), members };
        founders.sandbox.run(&founders.genesis_new("genesis.json")).succeeded();
        founders
    }

    fn voters(&self) -> String {
        format!("--voter {}", self.members.join(" --voter "))
    }

    fn genesis_new(&self, out: &str) -> String {
        let (key, voters) = (&self.members[0], self.voters());
        format!(
            "genesis new --chain-id test --validator {key} --account {key}=1 {voters} --out {out}"
        )
    }

    fn import(&self, dump: impl AsRef<[u8]>) -> Ended {
        fs::write(self.sandbox.path("dump"), dump).unwrap();
        self.sandbox.run("name import dump --genesis genesis.json --replace --output json")
    }

    fn entries(&self) -> Vec<(String, Value)> {
        let [ann, bob, cat] = &self.members;
        let clients = json!([{"serviceName": "ssh", "port": 22}]);
        vec![
            (format!("claim:Bücher.p2p:{ann}"), json!({"hash": "old", "timestamp": 5})),
            (format!("claim:xn--bcher-kva.p2p.:{ann}"), json!({"hash": "new", "timestamp": 9})),
            (format!("claim:bücher.p2p:{bob}"), "hs://legacy".into()),
            (
                format!("claim:shop.p2p:{ann}"),
                json!({"hash": "a", "timestamp": 1}).to_string().into(),
            ),
            (format!("claim:SHOP.p2p:{ann}"), json!({"hash": "b", "timestamp": 1})),
            (
                format!("claim:shop.p2p:{bob}"),
                json!({"hash": "c", "timestamp": 2, "ssl": true, "clients": clients}),
            ),
            (format!("vote:shop.p2p:{bob}:{bob}"), "1".into()),
            (format!("vote:shop.p2p:{ann}:{cat}"), json!({"timestamp": 3})),
            (format!("vote:shop.p2p:{bob}:{cat}"), 4.into()),
        ]
    }
}

fn lines(entries: &[(String, Value)]) -> String {
    entries
        .iter()
        .map(|(key, value)| format!("{}\n", json!({"key": key, "value": value})))
        .collect()
}

fn sorted(dump: &str) -> Vec<&str> {
    let mut lines: Vec<_> = dump.lines().collect();
    lines.sort_unstable();
    lines
}

#[test]
fn any_order_and_form_gives_one_state_and_export_gives_it_back() {
    let founders = Founders::new();
    let (sandbox, [_, bob, _]) = (&founders.sandbox, &founders.members);
    let mut entries = founders.entries();
    let first = founders.import(lines(&entries)).succeeded().json();
    assert_eq!([&first["domains"], &first["claims"], &first["votes"]], [2, 4, 2]);
    let dice = &mut StdRng::seed_from_u64(1);
    for form in 0..8 {
        entries.shuffle(dice);
        let dump = match form % 4 {
            0 => format!("\u{feff}{}", lines(&entries).replace('\n', "\r\n\r\n")),
            1 => format!("{:#}", Value::from_iter(entries.clone())),
            2 => json!(entries).to_string(),
            _ => format!("[{}]", lines(&entries).trim().replace('\n', ",")),
        };
        assert_eq!(founders.import(dump).succeeded().json(), first);
    }
    let exported = sandbox.run("name export --genesis genesis.json").succeeded().stdout;
    assert_eq!(founders.import(&exported).succeeded().json(), first);

    let port = free_base_port(1).unwrap();
    let testnet = format!("testnet --chain-id test --out . --validators 1 --base-port {port}");
    sandbox.run(&format!("{testnet} --names dump {}", founders.voters())).succeeded();
    let mut network = Localnet::open(BINARY.as_ref(), &sandbox.path(".")).unwrap();
    sandbox.start(&mut network);
    let node = format!("--node {}", network.url(0));
    let resolve = |domain: &str| {
        sandbox.json(&format!("name resolve {domain} --verify --genesis node0/genesis.json {node}"))
    };
    let (legacy, voted) = (resolve("bücher.p2p"), resolve("shop.p2p"));
    assert_eq!([&legacy["status"], &legacy["owner"]], ["provisional", bob]);
    let said = |at: usize| json!([legacy["claims"][at]["hash"], legacy["claims"][at]["timestamp"]]);
    assert_eq!([said(0), said(1)], [json!(["hs://legacy", 0]), json!(["new", 5])]);
    assert_eq!([&voted["status"], &voted["owner"]], ["resolved", bob]);

    assert_eq!(
        sorted(&sandbox.run(&format!("name export {node}")).succeeded().stdout),
        sorted(&exported)
    );
    sandbox.run(&format!("name export --out live.json {node}")).succeeded();
    let live = fs::read(sandbox.path("live.json")).unwrap();
    assert_eq!(serde_json::from_slice::<Vec<Value>>(&live).unwrap().len(), 6);
    assert_eq!(founders.import(live).succeeded().json(), first);
    sandbox.run(&format!("name export --out live.json {node}")).failed(1, "never overwritten");
    sandbox.run("name import dump --genesis node0/genesis.json").failed(1, "that of a home");
}

#[test]
fn a_bad_entry_is_reported_with_its_line_and_nothing_is_imported() {
    let founders = Founders::new();
    let (good, [ann, ..]) = (lines(&founders.entries()[..2]), &founders.members);
    let before = fs::read(founders.sandbox.path("genesis.json")).unwrap();
    let line = |key: String, value: Value| lines(&[(key, value)]);
    let (claim, vote) = (|| format!("claim:a:{ann}"), || format!("vote:a:{ann}:{ann}"));
    for (bad, cause) in [
        (line(format!("claim:a b:{ann}"), "h".into()), "has ' '"),
        (line("claim:a:alice".into(), "h".into()), "the claimant is no public key"),
        (line(format!("vote:a:{ann}:{}", "0".repeat(64)), 1.into()), "is no public key"),
        (line(format!("vote:a:{ann}"), 1.into()), "a key is claim:DOMAIN"),
        (line(claim(), json!({"timestamp": 1})), "missing field `hash`"),
        (line(claim(), json!({"hash": "h", "timestamp": -1})), "timestamp -1"),
        (line(claim(), json!({"hash": "h", "tls": true})), "unknown field `tls`"),
        (line(claim(), r#"{"hash": "h""#.into()), "the JSON in its value"),
        (line(claim(), "".into()), "this one has 0"),
        (line(vote(), false.into()), "a vote's value"),
        (json!({"key": claim()}).to_string() + "\n", "missing field `value`"),
        ("{\"key\": \n".into(), "not valid JSON"),
    ] {
        let refusal = founders.import(format!("{good}{bad}{good}")).failed(1, cause);
        refusal.failed(1, "line 3");
    }
    let rival = |_| (format!("claim:a:{}", SecretKey::generate().public_key()), "h".into());
    founders.import(lines(&Vec::from_iter((0..321).map(rival)))).failed(1, "more than 320 claims");
    founders.import("7\n8\n").failed(1, "2 entries are bad");
    founders.import("[]").failed(1, "no entries");
    assert_eq!(fs::read(founders.sandbox.path("genesis.json")).unwrap(), before);

    founders.import(good).succeeded();
    fs::write(founders.sandbox.path("dump"), line(claim(), "h".into())).unwrap();
    founders.sandbox.run("name import dump --genesis genesis.json").failed(1, "--replace");
}

#[test]
fn the_policy_comes_from_flags_or_the_environment_and_is_signed() {
    let founders = Founders::new();
    let sandbox = &founders.sandbox;
    let run = |line: &str, threshold: &str| {
        Ended::of(sandbox.command(&format!("{line} --output json")).envs([
            ("CONSENSUS_QUORUM_THRESHOLD", threshold),
            ("CONSENSUS_MIN_VOTES", "3"),
            ("CONSENSUS_TIE_BREAKER", "claimant"),
            ("CONSENSUS_VOTE_VALIDATION", "false"),
        ]))
    };
    let policy = |min_votes| json!({"quorum_threshold": 0.75, "min_votes": min_votes, "tie_breaker": "claimant", "vote_validation": false});
    let real = run(&founders.genesis_new("real.json"), "0.75").succeeded().json();
    assert_eq!(real["names"]["policy"], policy(3));
    let testnet = "testnet --chain-id test --out net --validators 1 --min-votes 1 --voter dev2";
    let test = run(testnet, "3/4").succeeded().json();
    assert_eq!(test["names"]["policy"], policy(1));
    assert_eq!(test["names"]["voters"], json!([test["accounts"][2]["id"]]));
    run("devnet --dir net", "0.5").failed(1, "other voters, names or policy");
    run(&founders.genesis_new("bad.json"), "1.5").failed(2, "from 0 to 1");
    run("testnet --chain-id test --out log --application records", "1")
        .failed(2, "no domain names");

    let signed = Genesis::read(&sandbox.path("net/node0/genesis.json")).unwrap();
    let forks: [fn(&mut quorate_ledger::NamesGenesis); 2] =
        [|names| names.policy.min_votes += 1, |names| names.voters.clear()];
    for change in forks {
        let mut genesis = signed.clone();
        change(genesis.names.as_mut().unwrap());
        genesis.check_signed().unwrap_err();
    }
    fs::write(sandbox.path("dump"), lines(&founders.entries())).unwrap();
    let import = "name import dump --genesis net/node0/genesis.json --out next.json";
    let imported = sandbox.json(import);
    assert_ne!(text(&imported["genesis_hash"]), signed.hash().to_string());
    assert_eq!(imported["policy"], policy(1));
    assert_eq!(sandbox.json("genesis show next.json")["unsigned"].as_array().unwrap().len(), 1);
}
