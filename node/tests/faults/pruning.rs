//! Nodes that prune their logs, or drop a lane's bodies.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::Duration;

use bytes::Bytes;
use quorate::api::json::{Code, LaneBlocksQuery, StatusReply};
use quorate::client::ClientError;
use quorate::localnet::Testnet;
use quorate::storage::PruningHold;
use quorate_actors::system_time_ms;
use quorate_core::Height;
use serde_json::json;

use crate::cluster::{Cluster, assert_has};
use crate::files::files_in;
use crate::harness::{DEV0, PATIENCE, eventually};
use crate::traffic::{Pace, counter};

const LIFETIME_MS: u64 = 3_000;
pub const BULKY: Pace =
    Pace { transactions: 2, value_bytes: 8 << 10, pause: Duration::from_millis(20) };

/// Snapshots come often, and the replay window is short.
pub fn short_lived(testnet: &mut Testnet) {
    testnet.limits.max_lifetime_ms = LIFETIME_MS;
    testnet.config.snapshots.interval_ms = 500;
    testnet.config.storage.segment_bytes = 64 << 10;
}

pub fn pruned(testnet: &mut Testnet) {
    short_lived(testnet);
    testnet.config.storage.keep_blocks = 10;
}

#[track_caller]
pub fn status(cluster: &Cluster, node: usize) -> StatusReply {
    cluster.ask(node, async |client| client.status().await).unwrap()
}

#[track_caller]
pub fn await_pruned(cluster: &Cluster, node: usize, height: Height) {
    eventually("pruning", || status(cluster, node).first_height > height);
}

/// Every running node reaches the last acknowledged block, which covers the state's root.
#[track_caller]
pub fn assert_agreed(cluster: &mut Cluster) {
    let height = cluster.traffic.height();
    for node in cluster.network.running() {
        eventually("a node catching up", || status(cluster, node).height >= height);
    }
    cluster.sandbox.runtime.block_on(cluster.network.agreed_hash(height, PATIENCE)).unwrap();
}

fn disk_use(folder: &Path) -> u64 {
    files_in(folder).iter().flat_map(fs::metadata).map(|file| file.blocks() * 512).sum()
}

#[track_caller]
fn assert_gone<T: std::fmt::Debug>(reply: Result<T, ClientError>, status: u16) {
    let error = reply.unwrap_err();
    let problem = error.problem().unwrap();
    let first = problem.first_height.unwrap();
    assert!(problem.status == status && first > 1, "{problem:?}");
    assert_eq!(problem.code == Code::Pruned, status == 410);
    assert_has(&problem.detail, &[&format!("from {first} ")]);
}

#[test]
fn the_disk_stops_growing_and_the_api_says_what_is_gone() {
    let mut cluster = Cluster::shaped(|testnet| {
        pruned(testnet);
        testnet.validators = 1;
    });
    let (early, reply) = cluster.commit_within_lifetime(0, || cluster.traffic.transaction(100));
    let log = cluster.data(0, "log");

    // Under a hold, as during a backup, the log only grows.
    let hold = PruningHold::take(&log).unwrap();
    let load = cluster.load(BULKY);
    let since_ms = system_time_ms();
    eventually("three windows", || status(&cluster, 0).time_ms > since_ms + 3 * LIFETIME_MS);
    let (unpruned, top) = (disk_use(&log), status(&cluster, 0));
    assert_eq!(top.first_height, 1);
    drop(hold);
    eventually("less on the disk", || disk_use(&log) < unpruned * 2 / 3);
    await_pruned(&cluster, 0, top.height);
    eventually("no more on the disk", || disk_use(&log) < unpruned * 2 / 3);
    drop(load);

    let height = reply.height.unwrap();
    assert_gone(cluster.ask(0, async |client| client.block(height).await), 410);
    assert_gone(cluster.ask(0, async |client| client.relay("0", height).await), 410);
    let from = |from| LaneBlocksQuery { from, limit: Some(1) };
    assert_gone(cluster.ask(0, async |client| client.lane_blocks("0", from(height)).await), 410);
    assert_gone(cluster.ask(0, async |client| client.transaction(reply.id).await), 404);
    assert_gone(cluster.ask(0, async |client| client.submit(early.clone(), None).await), 410);
    let http = quorate::client::plain_http().no_proxy().build().unwrap();
    let events = http.get(format!("{}/v1/events?from={height}", cluster.network.url(0))).send();
    assert_eq!(cluster.block_on(events).unwrap().status(), 410);
    assert_eq!(cluster.ask(0, async |client| client.block(0).await).unwrap().height, 0);
    let page = cluster.ask(0, async |client| client.lane_blocks("0", from(0)).await).unwrap();
    assert!(page.first_height > top.height && page.blocks[0].height > top.height, "{page:?}");

    // Without its state, it starts from its own snapshot.
    cluster.stop(0);
    assert!(cluster.verify(0).succeeded().json()["first_height"].as_u64() > Some(top.height));
    fs::remove_dir_all(cluster.data(0, "state")).unwrap();
    cluster.start_all();
    let _load = cluster.load(BULKY);
    cluster.progress(3);
    assert_has(&cluster.log(0), &["importing the state from a snapshot"]);
}

#[test]
fn kills_while_pruning_lose_neither_the_lease_nor_the_way_from_genesis() {
    let mut cluster = Cluster::shaped(pruned);
    let node = format!("--node {}", cluster.network.url(0));
    cluster.sandbox.json(&format!("lanes propose provision more --out change {node}"));
    for approver in 0..3 {
        cluster.sandbox.json(&format!("lanes approve change --key node{approver}/node.key"));
    }
    eventually("an epoch's end", || {
        cluster.sandbox.run(&format!("lanes submit change --key node0/node.key {node}"));
        status(&cluster, 0).epoch > 0
    });
    let ended = status(&cluster, 0).height;

    let load = cluster.load(BULKY);
    for victims in [&[3][..], &[0, 1, 2, 3], &[1], &[0, 1, 2, 3]] {
        await_pruned(&cluster, victims[0], status(&cluster, victims[0]).first_height.max(ended));
        cluster.kill(victims);
        cluster.start_all();
    }
    cluster.progress(5);
    drop(load);
    assert_agreed(&mut cluster);
    let proved =
        format!("query account {} --verify --genesis node0/genesis.json {node}", counter());
    cluster.sandbox.run(&proved).succeeded();
    for node in [1, 3] {
        cluster.stop(node);
        assert_eq!(cluster.verify(node).succeeded().json()["lease"], true);
    }
}

#[test]
fn a_commitment_only_lanes_bytes_leave_every_file() {
    let lanes = json!({
        "dataspaces": [{"id": 0, "alias": "universal"}],
        "lanes": [
            {"id": 0, "alias": "core"},
            {"id": 1, "alias": "logs", "storage": "commitment_only"},
        ],
    });
    let mut cluster = Cluster::shaped(|testnet| {
        short_lived(testnet);
        testnet.config.storage.segment_bytes = 1 << 20;
        testnet.validators = 1;
        testnet.lanes = Some(serde_json::from_value(lanes).unwrap());
    });
    let node = format!("--node {}", cluster.network.url(0));
    let sign = |lane: &str| {
        let line = format!("tx put k {} --lane {lane} --sign-only", "x".repeat(60_000));
        let signed = cluster.sandbox.json(&format!("{line} {DEV0} {node}"));
        Bytes::from(hex::decode(signed["hex"].as_str().unwrap()).unwrap())
    };
    let hold = PruningHold::take(&cluster.data(0, "log")).unwrap();
    let [kept, dropped] =
        ["core", "logs"].map(|lane| cluster.commit_within_lifetime(0, || sign(lane)));
    // The value is in the state, by design; the signature is nowhere but in the transaction.
    let is_stored = |transaction: &Bytes| {
        let signature = &transaction[transaction.len() - 64..];
        let holds = |file: Vec<u8>| file.windows(64).any(|bytes| bytes == signature);
        files_in(&cluster.data(0, "")).iter().flat_map(fs::read).any(holds)
    };
    assert!(is_stored(&kept.0) && is_stored(&dropped.0));
    let before = disk_use(&cluster.data(0, "log"));
    drop(hold);

    let look_up = |id| cluster.ask(0, async |client| client.transaction(id).await).unwrap();
    eventually("a dropped body", || look_up(dropped.1.id).body_dropped);
    assert!(is_stored(&kept.0) && !is_stored(&dropped.0));
    assert!(disk_use(&cluster.data(0, "log")) < before - 40_000);
    assert_eq!((look_up(kept.1.id), look_up(dropped.1.id).receipt), (kept.1, dropped.1.receipt));
    let height = dropped.1.height.unwrap();
    let StatusReply { first_height, first_whole_height, .. } = status(&cluster, 0);
    assert_eq!((first_height, first_whole_height), (1, height + 1));

    cluster.kill(&[0]);
    cluster.verify(0).succeeded();
    cluster.start_all();
    let proved = format!("query block {height} --verify --genesis node0/genesis.json {node}");
    let block = cluster.sandbox.json(&proved);
    assert_eq!(block["dropped_lanes"], json!([1]));
    assert_eq!(block["transactions"], json!([dropped.1.id]));
    cluster.ask(0, async |client| client.relay("logs", height).await).unwrap();
}
