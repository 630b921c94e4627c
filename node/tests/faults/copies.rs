//! Data that is wiped, put back from an older copy, or run twice.

use std::fs;

use quorate::api::json::Role;
use quorate::home::{CONFIG_FILE, Config};
use quorate::localnet::Localnet;

use crate::cluster::{ALL, Cluster, assert_has};
use crate::doctor::finding;
use crate::files::copy;
use crate::harness::{BINARY, eventually};
use crate::traffic::GENTLE;

/// Leaves node 3 stopped, with copies of its data folder in `older` and `newer`.
fn two_copies() -> Cluster {
    let mut cluster = Cluster::new();
    for name in ["older", "newer"] {
        cluster.start_all();
        // With node 0 down, its peers surely hold signatures of node 3.
        cluster.stop(0);
        cluster.commit(3, 6);
        cluster.stop(3);
        copy(&cluster.data(3, ""), &cluster.sandbox.path(name));
    }
    cluster
}

fn put_back(cluster: &Cluster, copy_name: &str, folder: &str) {
    copy(&cluster.sandbox.path(copy_name).join(folder), &cluster.data(3, folder));
}

/// The status that `/readyz` gives.
fn probe(cluster: &Cluster, node: usize, query: &str) -> u16 {
    let http = quorate::client::plain_http().no_proxy().build().unwrap();
    let url = format!("{}/readyz{query}", cluster.network.url(node));
    cluster.block_on(async { http.get(url).send().await }).unwrap().status().as_u16()
}

/// Node 3 follows the chain, and stays mute across a restart and when its vote is needed, until
/// it is readmitted.
#[track_caller]
fn assert_stays_mute(cluster: &mut Cluster) {
    cluster.start_all();
    eventually("a mute node", || cluster.consensus(3).role == Role::Mute);
    assert_has(&cluster.consensus(3).warnings.join("\n"), &["lease is lost"]);
    let first = cluster.commit(3, 1) + 1;
    cluster.stop(3);
    cluster.start_all();
    for height in first..=cluster.commit(3, ALL.len()) {
        let block = cluster.ask(3, async |client| client.block(height).await).unwrap();
        assert_ne!(block.header.unwrap().proposer, 3);
        assert!(block.certificate.unwrap().signatures.iter().all(|vote| vote.validator != 3));
    }
    cluster.audit(&[3]);
    eventually("a mute node that is ready", || probe(cluster, 3, "") == 200);
    assert_eq!(probe(cluster, 3, "?voting=true"), 503);
    finding(cluster, "--home node3", "lease_lost", "casts no votes");
    cluster.stop(0);
    cluster.not_ready(1, "no quorum: 2 validators");
    cluster.start_all();
    cluster.readmit_and_audit(3);
    eventually("a voting node", || probe(cluster, 3, "?voting=true") == 200);
}

#[test]
fn an_older_state_is_brought_up_to_the_log() {
    let mut cluster = two_copies();
    put_back(&cluster, "older", "state");
    cluster.start_all();
    cluster.audit(&[]);
}

#[test]
fn an_older_log_is_refused_and_both_remedies_work() {
    let mut cluster = two_copies();
    put_back(&cluster, "older", "log");
    cluster.verify(3).failed(1, "ahead of the log");
    let remedies = ["an older copy", "put the newer log back", "remove the state folder"];
    assert_has(&cluster.refusal(3), &remedies);

    put_back(&cluster, "newer", "log");
    cluster.start_all();
    cluster.audit(&[]);

    cluster.stop(3);
    put_back(&cluster, "older", "log");
    fs::remove_dir_all(cluster.data(3, "state")).unwrap();
    cluster.start_all();
    cluster.audit(&[3]);
}

#[test]
fn a_wiped_validator_stays_mute_until_it_is_readmitted() {
    let mut cluster = Cluster::new();
    cluster.commit(3, 3);
    cluster.stop(3);
    fs::remove_dir_all(cluster.data(3, "")).unwrap();
    assert_stays_mute(&mut cluster);
}

#[test]
fn an_old_file_copy_falls_mute_once_a_peer_shows_it_a_later_signature() {
    let mut cluster = two_copies();
    put_back(&cluster, "older", "");
    assert_stays_mute(&mut cluster);
    assert_has(&cluster.log(3), &["its data is an old copy"]);
}

/// Stops nodes 2 and 3, and starts 3 again with no data.
fn two_down_and_one_wiped() -> Cluster {
    let mut cluster = Cluster::new();
    cluster.commit(0, 3);
    [2, 3].into_iter().for_each(|node| cluster.stop(node));
    fs::remove_dir_all(cluster.data(3, "")).unwrap();
    cluster.network.start(3).unwrap();
    let advice = cluster.not_ready(3, "no quorum: 2 validators");
    assert_has(
        &advice,
        &["The safe step is to start the other", "validators readmit", "--override-lost-lease"],
    );
    cluster
}

#[test]
fn a_wiped_node_without_a_quorum_names_the_safe_step_which_works() {
    let mut cluster = two_down_and_one_wiped();
    cluster.start_all();
    cluster.audit(&[3]);
    cluster.readmit_and_audit(3);
}

#[test]
fn the_override_resumes_a_chain_whose_other_node_is_gone_for_good() {
    let mut cluster = two_down_and_one_wiped();
    cluster.stop(3);
    cluster.network.start_with(3, &["--override-lost-lease"]).unwrap();
    cluster.audit(&[]);
    // It is needed for one start only.
    cluster.stop(3);
    cluster.network.start(3).unwrap();
    cluster.audit(&[]);
}

#[test]
fn one_key_in_two_processes_is_reported_and_the_chain_stays_safe() {
    let mut cluster = Cluster::new();
    cluster.stop(3);
    let twin_home = cluster.sandbox.path("node4");
    copy(&cluster.network.home(3), &twin_home);
    let config_file = twin_home.join(CONFIG_FILE);
    let mut config = Config::read(&config_file).unwrap();
    for address in [&mut config.network.listen, &mut config.api.listen] {
        address.set_port(address.port() + 2);
    }
    fs::write(config_file, config.to_toml()).unwrap();

    let _load = cluster.load(GENTLE);
    cluster.start_all();
    cluster.progress(3);
    let mut twins = Localnet::open(BINARY.as_ref(), &cluster.sandbox.path("")).unwrap();
    twins.start(4).unwrap();
    let warning = format!("two running processes hold key {}", twins.genesis().validators[3].key);
    for node in ALL {
        eventually("a report of the twin", || cluster.log(node).contains(&warning));
    }
    cluster.progress(8);
    twins.check_running().unwrap();
    twins.kill(4);
    cluster.audit_chain();
}
