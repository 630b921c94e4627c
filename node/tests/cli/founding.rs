//! A real network's founding: keys made at home, and a genesis that travels.

use std::fs;

use quorate::localnet::{Localnet, free_base_port};

use crate::harness::{BINARY, Sandbox, eventually, text};

#[test]
fn a_key_gets_one_first_lease_and_no_second() {
    let sandbox = Sandbox::new();
    let base = free_base_port(2).unwrap();
    let init = |node: u16| {
        let [peer, api] = [0, 1].map(|offset| format!("127.0.0.1:{}", base + 2 * node + offset));
        let line = format!("init --home node{node} --peer-listen {peer} --api-listen {api}");
        format!("--validator {}@{peer}", text(&sandbox.json(&line)["public_key"]))
    };
    let new = format!("genesis new --chain-id real --out genesis.json {} {}", init(0), init(1));
    sandbox.run(&new).failed(2, "add an --account");
    let treasurer = sandbox.json("keygen --out treasurer.key");
    sandbox.run(&format!("{new} --account {}=9", text(&treasurer["public_key"]))).succeeded();
    sandbox.run("run --home node0").failed(1, "copy the chain's signed genesis");

    let install = |home: &str| {
        fs::copy(sandbox.path("genesis.json"), sandbox.path(home).join("genesis.json")).unwrap()
    };
    let half_signed = sandbox.json("genesis sign genesis.json --home node0");
    assert_eq!(half_signed["unsigned"][0], half_signed["validators"][1]["key"]);
    install("node0");
    sandbox.run("run --home node0").failed(1, "lacks the signatures");
    let genesis = fs::read_to_string(sandbox.path("genesis.json")).unwrap();
    fs::write(sandbox.path("edited.json"), genesis.replace("\"9\"", "\"99\"")).unwrap();
    sandbox.run("genesis sign edited.json --home node1").failed(1, "has changed");
    sandbox.run("genesis sign genesis.json --home node1").succeeded();
    install("node0");
    install("node1");

    let mut network = Localnet::open(BINARY.as_ref(), &sandbox.path(".")).unwrap();
    sandbox.start(&mut network);
    let put = format!("tx put a b --key treasurer.key --node {}", network.url(0));
    sandbox.run(&put).succeeded();

    network.kill(1);
    fs::remove_dir_all(sandbox.path("node1/data")).unwrap();
    fs::rename(sandbox.path("node1/config.toml"), sandbox.path("config.toml")).unwrap();
    sandbox.run("init --home node1").failed(1, "never adopts");
    fs::rename(sandbox.path("config.toml"), sandbox.path("node1/config.toml")).unwrap();
    network.start(1).unwrap();
    let status = format!("ops status --node {}", network.url(1));
    eventually("the wiped node is mute", || sandbox.run(&status).stdout.contains("role: mute"));

    network.kill(1);
    network.start_with(1, &["--override-lost-lease"]).unwrap();
    sandbox.run(&put).succeeded();
}

#[test]
fn founders_hear_of_addresses_that_can_not_work() {
    let sandbox = Sandbox::new();
    for node in ["a", "b"] {
        sandbox.json(&format!("init --home {node}"));
        sandbox.json(&format!("card --home {node} --out {node}.none"));
        sandbox.json(&format!("card --home {node} --out {node}.same --address same.example:7400"));
    }
    for address in ["0.0.0.0:7400", "[::]:7400"] {
        sandbox.run(&format!("card --home a --out c --address {address}")).failed(2, "dial");
    }
    let remarks = |out: &str, cards: &str| {
        let new = format!("genesis new --chain-id c --application records --out {out}");
        sandbox.run(&format!("{new} --card {cards}")).succeeded().stderr
    };
    assert!(remarks("1.json", "a.same b.same").contains("2 validators have the address same."));
    assert!(remarks("2.json", "a.none b.none").contains("2 validators have no address"));
    assert_eq!(remarks("3.json", "a.same b.none"), "");
}

#[test]
fn a_key_without_its_home_or_in_place_of_its_public_half_is_explained() {
    let sandbox = Sandbox::new();
    sandbox.json("keygen --out home/node.key");
    sandbox.run("run --home home").failed(1, "an empty one will do");
    sandbox.run("tx transfer home/node.key 1").failed(2, "`public_key`");
}

/// Four operators exchange cards and a genesis. Gives the certificate of their first block.
fn found_by_cards(mode: &str, other_mode: &str) -> serde_json::Value {
    let sandbox = Sandbox::new();
    let base = free_base_port(4).unwrap();
    let treasurer = sandbox.json("keygen --out treasurer.key");
    let mut new =
        format!("genesis new --chain-id real --account {}=9000000", text(&treasurer["public_key"]));
    let mut bonds = String::new();
    for node in 0..4 {
        let [peer, api] = [0, 1].map(|offset| format!("127.0.0.1:{}", base + 2 * node + offset));
        let home = format!("--home node{node}");
        sandbox.json(&format!("init {home} --mode {mode} --peer-listen {peer} --api-listen {api}"));
        let card = sandbox.json(&format!("card {home} --address {peer} --out {node}.card"));
        let owner = sandbox.json(&format!("keygen --out owner{node}.key"));
        new += &format!(" --card {node}.card");
        bonds += &format!(
            " --bond {}:{}=1000000",
            text(&card["public_key"]),
            text(&owner["public_key"])
        );
    }
    let new = |mode| format!("{new} --mode {mode} {}", if mode == "npos" { &bonds } else { "" });
    let refused = |more: &str| sandbox.run(&format!("{} --out no.json {more}", new(mode)));
    refused("--card 0.card").failed(2, "in the set already");
    refused("--card node0/node.key").failed(1, "must stay on its machine");
    let card = |node: u8| -> serde_json::Value {
        serde_json::from_slice(&fs::read(sandbox.path(format!("{node}.card"))).unwrap()).unwrap()
    };
    let mut borrowed = card(0);
    borrowed["key"] = treasurer["public_key"].clone();
    fs::write(sandbox.path("borrowed.card"), borrowed.to_string()).unwrap();
    refused("--card borrowed.card").failed(1, "proof of possession");

    sandbox.json(&format!("{} --out other.json", new(other_mode)));
    let mismatch = format!("has the mode `{other_mode}`, and config.toml says `{mode}`");
    sandbox.run("genesis sign other.json --home node0").failed(1, &mismatch);
    fs::copy(sandbox.path("other.json"), sandbox.path("node0/genesis.json")).unwrap();
    sandbox.run("run --home node0").failed(1, &mismatch);

    sandbox.json(&format!("{} --out genesis.json", new(mode)));
    let homes = ["node0", "node1", "node2", "node3"];
    for home in homes {
        sandbox.json(&format!("genesis sign genesis.json --home {home}"));
    }
    for home in homes {
        fs::copy(sandbox.path("genesis.json"), sandbox.path(home).join("genesis.json")).unwrap();
    }
    let mut network = Localnet::open(BINARY.as_ref(), &sandbox.path(".")).unwrap();
    sandbox.start(&mut network);
    let node = format!("--node {}", network.url(0));
    sandbox.json(&format!("tx put a b --key treasurer.key {node}"));
    let verified = format!("--verify --genesis genesis.json {node}");
    assert_eq!(sandbox.json(&format!("query kv a {verified}"))["value"], "b");
    let certificate = sandbox.json(&format!("query block 1 {verified}"))["certificate"].take();

    sandbox.runtime.block_on(network.stop_all()).unwrap();
    sandbox.json("ops verify --home node0");
    certificate
}

#[test]
fn cards_found_a_permissioned_network() {
    let certificate = found_by_cards("permissioned", "npos");
    assert_eq!(certificate["signatures"].as_array().map(Vec::len), Some(3), "{certificate}");
    assert!(certificate.get("aggregate").is_none());
}

#[test]
fn cards_found_a_network_under_stake_whose_certificates_are_aggregates() {
    let certificate = found_by_cards("npos", "permissioned");
    let bitmap = u8::from_str_radix(text(&certificate["aggregate"]["bitmap"]), 16).unwrap();
    assert_eq!((bitmap.count_ones(), text(&certificate["aggregate"]["signature"]).len()), (3, 192));
    assert!(certificate.get("signatures").is_none());
}
