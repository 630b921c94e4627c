use quorate::api::json::{BatchReply, BlocksReply, batch};
use quorate::home::ApplicationKind::Records;
use serde_json::{Value, json};

use crate::batches::{COMMIT, records};
use crate::description::operations;
use crate::fixture::*;

/// All of the list `field`, by following `next` through the parameter `cursor`.
async fn walk(node: &TestNode, path: &str, cursor: &str, field: &str) -> Vec<Value> {
    let (mut items, mut query) = (Vec::new(), String::new());
    loop {
        let page = node.get(&format!("{path}?limit=2{query}")).await.ok();
        let these = page[field].as_array().unwrap();
        items.extend(these.iter().cloned());
        let Some(next) = page["next"].as_u64() else { return items };
        assert_eq!(these.len(), 2, "{page}");
        query = format!("&{cursor}={next}");
    }
}

#[tokio::test]
async fn pages_of_blocks_give_each_once() {
    let node = TestNode::ledger().await;
    let mut heights = Vec::new();
    for key in ["a", "b", "c", "d", "e"] {
        heights.push(node.commit(put(key, "v")).await);
    }
    let blocks = walk(&node, "/v1/blocks", "before", "blocks").await;
    assert!(blocks.len() >= 5);
    for (listed, height) in blocks.iter().rev().zip(1..) {
        let whole = node.get(&format!("/v1/blocks/{height}")).await.ok();
        let (header, certificate) = (&whole["header"], &whole["certificate"]);
        let expected = json!({
            "height": height, "hash": whole["hash"], "time_ms": whole["time_ms"], "proposer": 0,
            "epoch": 0, "view": certificate["view"], "transaction_count": header["payload_count"],
            "bytes": header["payload_bytes"],
        });
        assert_eq!(*listed, expected);
    }
    for (before, count) in [(0, 0), (1, 0), (2, 1), (u64::MAX, 3)] {
        let page = node.get(&format!("/v1/blocks?limit=3&before={before}")).await.ok();
        assert_eq!(page["blocks"].as_array().unwrap().len(), count);
    }
    let in_lane = walk(&node, "/v1/lanes/core/blocks", "from", "blocks").await;
    assert_eq!(
        in_lane.iter().map(|it| it["height"].as_u64().unwrap()).collect::<Vec<_>>(),
        heights
    );
    node.stop().await;
}

#[tokio::test]
async fn a_page_of_blocks_ends_at_twenty_thousand_transactions() {
    let node = TestNode::alone(Records, |_| {}).await;
    for first in (0..21_000).step_by(1_000) {
        let batch = batch::join(records(first..first + 1_000));
        assert_eq!(node.post(COMMIT, batch).await.ok()["committed"], 1_000);
    }
    let page: BlocksReply = node.get("/v1/blocks?limit=1000").await.parsed(200);
    assert_eq!(page.blocks.iter().map(|block| block.transaction_count).sum::<u32>(), 20_000);
    assert_eq!(page.next, page.blocks.last().map(|last| last.height));
    node.stop().await;
}

#[tokio::test]
async fn pages_of_a_blocks_transactions_keep_its_order() {
    let node = TestNode::alone(Records, |_| {}).await;
    let reply: BatchReply = node.post(COMMIT, batch::join(records(0..7))).await.parsed(200);
    let mut seen = 0;
    for height in 0..=reply.height.unwrap() {
        let block = format!("/v1/blocks/{height}");
        let listed = walk(&node, &format!("{block}/transactions"), "from", "transactions").await;
        let ids: Value = listed.iter().map(|it| it["id"].clone()).collect();
        assert_eq!(ids, node.get(&block).await.ok()["transactions"]);
        assert!(listed.iter().all(|it| it["receipt"]["success"] == true));
        seen += listed.len();
    }
    assert_eq!(seen, 7);
    let past_the_end = node.get("/v1/blocks/1/transactions?from=4294967295").await.ok();
    assert_eq!(past_the_end, json!({ "transactions": [], "next": null }));
    node.get("/v1/blocks/999/transactions").await.problem(404, "not_found", "999");
    node.stop().await;
}

#[tokio::test]
async fn every_limit_has_the_range_that_is_described() {
    let node = TestNode::ledger().await;
    let mut lists = 0;
    for (_, path, operation) in operations() {
        let mut parameters = operation["parameters"].as_array().unwrap().iter();
        let Some(limit) = parameters.find(|it| it["name"] == "limit") else { continue };
        let path = path.replace("{lane}", "core").replace("{height}", "0");
        for limit in [0, limit["schema"]["maximum"].as_u64().unwrap() + 1] {
            node.get(&format!("{path}?limit={limit}")).await.problem(400, "bad_request", "limit");
        }
        lists += 1;
    }
    assert!(lists >= 6);
    node.stop().await;
}
