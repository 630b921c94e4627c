use std::fs;

use quorate::api::json::batch;
use quorate::home::ApplicationKind::Records;
use quorate::home::Home;
use quorate::run::BoundNode;
use reqwest::Method;

use crate::batches::{COMMIT, records};
use crate::chain::Events;
use crate::fixture::*;

async fn refusal(home: Home) -> String {
    format!("{:#}", BoundNode::bind(home).await.err().expect("it must be refused"))
}

#[tokio::test]
async fn a_taken_home_or_port_is_named() {
    let (first, second) = (home(Records, 1, |_| {}), home(Records, 1, |_| {}));
    let bound = BoundNode::bind(Home::load(first.path()).unwrap()).await.unwrap();
    assert!(refusal(Home::load(first.path()).unwrap()).await.contains("in use by another"));

    let mut home = Home::load(second.path()).unwrap();
    home.config.api.listen = bound.api_address();
    let message = refusal(home).await;
    assert!(message.contains("api.listen") && message.contains(&bound.api_address().to_string()));

    let mut home = Home::load(second.path()).unwrap();
    home.config.network.listen = bound.peer_address();
    let message = refusal(home).await;
    assert!(
        message.contains("network.listen") && message.contains(&bound.peer_address().to_string())
    );
}

#[tokio::test]
async fn a_starting_node_is_live_and_not_ready() {
    let dir = home(Records, 1, |_| {});
    let bound = BoundNode::bind(Home::load(dir.path()).unwrap()).await.unwrap();
    let http = quorate::client::plain_http().no_proxy().build().unwrap();
    let get = |path| Reply::to(http.get(format!("http://{}{path}", bound.api_address())));
    get("/livez").await.ok();
    get("/readyz").await.problem(503, "unavailable", "starting");
    get("/v1/status").await.problem(503, "unavailable", "starting");
}

#[tokio::test]
async fn a_stop_ends_waits_and_streams() {
    let node = TestNode::stuck(Records, |config| config.api.commit_wait_ms = 3_600_000).await;
    let mut events = Events::open(node.request(Method::GET, "/v1/events")).await;
    let waiting = tokio::spawn(node.post(COMMIT, batch::join(records(0..2))));
    eventually(async || node.get("/v1/status").await.ok()["pending"] == 2).await;
    node.stop().await;
    assert_eq!(events.next("block").await, None);
    let reply = waiting.await.unwrap();
    assert!(reply.status == 202 && reply.body["pending"] == 2 || reply.status == 503, "{reply:?}");
}

#[tokio::test]
async fn a_restart_rebuilds_state_and_index_from_the_log() {
    let node = TestNode::ledger().await;
    let bytes = sign(put("a", "1"));
    let committed = node.post("/v1/transactions?wait=commit", bytes.clone()).await.ok();
    let dir = node.stop().await;

    let home = Home::load(dir.path()).unwrap();
    let names = |folder| {
        let entries = fs::read_dir(folder).unwrap();
        let mut names: Vec<_> = entries.map(|entry| entry.unwrap().file_name()).collect();
        names.sort();
        names
    };
    assert_eq!(names(home.dir().to_owned()), ["config.toml", "data", "genesis.json", "node.key"]);
    let folders = ["blocks", "index", "log", "merge_ledger", "snapshots", "state"];
    assert_eq!(names(home.data_dir()), folders);
    fs::remove_dir_all(home.state_dir()).unwrap();
    fs::remove_dir_all(home.index_dir()).unwrap();

    let node = TestNode::start(dir).await;
    assert_eq!(node.post("/v1/transactions?wait=commit", bytes).await.ok(), committed);
    node.commit(put("a", "2")).await;
    assert_eq!(node.get("/v1/kv/a").await.ok()["version"], 2);
    node.stop().await;
}
