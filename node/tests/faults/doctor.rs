//! What `quorate doctor` says of real nodes in trouble. `.ci/checks/monitoring` skews a clock.

use std::fs;
use std::net::UdpSocket;

use quorate::home::{GENESIS_FILE, Home};
use quorate_ledger::Ledger;
use serde_json::Value;

use crate::cluster::{ALL, Cluster, assert_has};
use crate::harness::{Ended, eventually, text};
use crate::traffic::counter;

/// Runs the doctor until the first node that it examines has a finding with `code` whose cause has
/// `words`, and gives that finding.
#[track_caller]
pub fn finding(cluster: &Cluster, arguments: &str, code: &str, words: &str) -> Value {
    let mut found = None;
    eventually(&format!("{code} with {words:?} from `doctor {arguments}`"), || {
        let ended = cluster.sandbox.run(&format!("doctor --output json {arguments}"));
        let findings = ended.json()["nodes"][0]["findings"].as_array().unwrap().clone();
        assert_eq!(ended.code, Some(findings.len().min(1) as i32), "{ended:#?}");
        let fits = |it: &Value| it["code"] == code && text(&it["cause"]).contains(words);
        found = findings.into_iter().find(fits);
        found.is_some()
    });
    found.unwrap()
}

fn home(cluster: &Cluster, node: usize) -> Home {
    Home::load(&cluster.network.home(node)).unwrap()
}

fn key(cluster: &Cluster, node: usize) -> String {
    home(cluster, node).key.public_key().to_string()
}

/// The machine's own disk may be nearly full, which is no fault of the network's.
#[track_caller]
fn assert_heals(cluster: &Cluster) {
    let nodes = ALL.map(|node| format!("--node {}", cluster.network.url(node))).join(" ");
    eventually("a clean bill of health", || {
        let ended = cluster.sandbox.run(&format!("doctor --home node0 {nodes}"));
        let count = |words| ended.stdout.matches(words).count();
        let is_well = ended.code == Some(0) && count("All is well.") == 5;
        is_well || count("remedy") == 5 && count("nearly full") == 5
    });
}

#[test]
fn an_unreachable_peer_and_then_too_few_validators_are_named() {
    let mut cluster = Cluster::new();
    assert_heals(&cluster);

    cluster.kill(&[3]);
    let address = home(&cluster, 3).config.network.listen.to_string();
    let gone = finding(&cluster, "--home node0", "peer_unreachable", &address);
    assert_eq!((text(&gone["peer"]), text(&gone["severity"])), (&*key(&cluster, 3), "warning"));
    assert_has(text(&gone["remedy"]), &["UDP"]);

    cluster.stop(2);
    let few = finding(&cluster, "--home node0", "too_few_validators", "2 of 4");
    assert_has(text(&few["remedy"]), &["at least 1"]);
    let said = cluster.sandbox.run("doctor --home node0").failed(1, "problems").stdout;
    assert_has(&said, &["ERROR   Too few validators", "WARNING Validator", "remedy  Bring back"]);

    finding(&cluster, "--home node2", "stopped", "recorded no error");
    let silent = format!("--node {}", cluster.network.url(2));
    finding(&cluster, &silent, "no_answer", "can't be asked");
    // A validator that starts without a quorum is told so too.
    cluster.stop(1);
    cluster.stop(0);
    cluster.network.start(0).unwrap();
    finding(&cluster, "--home node0", "too_few_validators", "1 of 4");

    cluster.start_all();
    assert_heals(&cluster);
}

#[test]
fn another_genesis_is_named_at_both_ends_and_in_a_stopped_home() {
    let mut cluster = Cluster::written(|_| {});
    let mut genesis = cluster.network.genesis().clone();
    genesis.limits.max_lifetime_ms -= 1;
    ALL.into_iter().for_each(|node| genesis.sign(&home(&cluster, node).key).unwrap());
    let path = cluster.network.home(3).join(GENESIS_FILE);
    fs::remove_file(&path).unwrap();
    genesis.write_new(&path).unwrap();
    fs::remove_dir_all(cluster.data(3, "")).unwrap();
    cluster.network.start_all().unwrap();

    let hash = genesis.hash().to_string();
    let odd = finding(&cluster, "--home node0", "other_genesis", &hash);
    assert_eq!(odd["peer"], key(&cluster, 3));
    finding(&cluster, "--home node3", "other_genesis", &hash);

    cluster.stop(3);
    let beside = format!("--home node3 --node {}", cluster.network.url(0));
    finding(&cluster, &beside, "other_genesis", &format!("its hash is {hash}"));
}

#[test]
fn a_diverged_state_is_named_running_or_stopped_and_the_remedy_works() {
    let mut cluster = Cluster::written(|_| {});
    let (state, chain) = (cluster.data(3, "state"), cluster.network.genesis().chain());
    drop(Ledger::open(&state, &chain, &[(counter(), 7)]).unwrap());
    cluster.start_all();
    cluster.commit(0, 2);

    let diverged = finding(&cluster, "--home node3", "diverged", "After block 1 ");
    assert_has(text(&diverged["remedy"]), &["remove data/state"]);
    let absent = finding(&cluster, "--home node0", "validator_absent", "casts no votes");
    assert_eq!(absent["peer"], key(&cluster, 3));
    // A second process that is turned away must not wipe out what the first has recorded.
    cluster.sandbox.run("run --home node3").failed(1, "in use");
    cluster.stop(3);
    finding(&cluster, "--home node3", "diverged", "can't reproduce");

    fs::remove_dir_all(&state).unwrap();
    cluster.start_all();
    cluster.commit(3, 1);
    assert_heals(&cluster);
    cluster.stop(3);
    finding(&cluster, "--home node3", "stopped", "recorded no error");
}

#[test]
fn what_keeps_a_node_from_starting_is_named() {
    let cluster = Cluster::written(|_| {});
    let _taken = UdpSocket::bind(home(&cluster, 0).config.network.listen).unwrap();
    let Ended { stderr, .. } = cluster.sandbox.run("run --home node0 --log-format json");
    let last: Value = serde_json::from_str(stderr.lines().last().unwrap()).unwrap();
    assert_eq!(last["level"], "ERROR");
    assert_has(text(&last["message"]), &["network.listen"]);
    finding(&cluster, "--home node0", "cannot_start", "peer address");
    finding(&cluster, "--home node0", "stopped", text(&last["message"]));

    fs::write(cluster.network.home(1).join("config.toml"), "version = 1\nlisten = 5\n").unwrap();
    finding(&cluster, "--home node1", "cannot_start", "config.toml");
}
