use std::time::Duration;

use quorate::api::json::{BatchReply, Code, batch};
use quorate::home::ApplicationKind::Records;
use reqwest::Method;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::batches::{COMMIT, SUBMIT, records};
use crate::fixture::*;

/// A connection that has sent `bytes`.
async fn having_sent(node: &TestNode, bytes: &[u8]) -> TcpStream {
    let mut stream = TcpStream::connect(node.address).await.unwrap();
    in_time(stream.write_all(bytes)).await.unwrap();
    stream
}

async fn until_closed(mut stream: TcpStream) -> String {
    let mut text = String::new();
    in_time(stream.read_to_string(&mut text)).await.unwrap();
    text
}

fn head(path: &str, header: &str) -> Vec<u8> {
    format!("POST {path} HTTP/1.1\r\nhost: localhost\r\n{header}\r\n\r\n").into_bytes()
}

#[tokio::test]
async fn a_full_lane_is_429() {
    let node = TestNode::stuck(Records, |config| config.mempool.max_transactions = 1_000).await;
    let reply: BatchReply = node.post(SUBMIT, batch::join(records(0..1_001))).await.parsed(202);
    assert!(reply.pending > 0 && reply.rejected > 0, "{reply:?}");
    assert!(reply.entries.iter().all(|entry| entry.code == Some(Code::LaneFull)));
    let one_more = records(2_000..2_001).remove(0);
    node.post("/v1/transactions", one_more).await.problem(429, "lane_full", "full");
    node.stop().await;
}

#[tokio::test]
async fn waiters_are_bounded_and_leave_with_their_clients() {
    let limit = batch::MAX_TRANSACTIONS;
    let node = TestNode::stuck(Records, |config| {
        config.api.max_waiting_transactions = limit;
        config.api.commit_wait_ms = 3_600_000;
    })
    .await;
    let waiting = async || node.metric("quorate_api_waiting_transactions").await as usize;
    let client = tokio::spawn(node.post(COMMIT, batch::join(records(0..limit as u64))));
    eventually(async || waiting().await == limit).await;
    node.post(COMMIT, batch::join(records(0..1))).await.problem(429, "busy", "max_waiting");
    client.abort();
    eventually(async || waiting().await == 0).await;
    node.stop().await;
}

#[tokio::test]
async fn bodies_in_memory_are_bounded() {
    let limit = batch::MAX_BYTES;
    let node = TestNode::stuck(Records, |config| config.api.max_request_bytes = limit).await;
    let held = async || node.metric("quorate_api_request_bytes").await as usize;
    let almost_all = [head(SUBMIT, &format!("content-length: {limit}")), vec![0; limit - 1]];
    let slow = having_sent(&node, &almost_all.concat()).await;
    eventually(async || held().await == limit - 1).await;
    node.post(SUBMIT, batch::join(records(0..1))).await.problem(429, "busy", "max_request_bytes");
    drop(slow);
    eventually(async || held().await == 0).await;
    node.post(SUBMIT, batch::join(records(0..1))).await.with_status(202);
    node.stop().await;
}

#[tokio::test]
async fn an_oversized_body_is_refused_whichever_way_it_is_sent() {
    let node = TestNode::stuck(Records, |_| {}).await;
    let (path, size) = ("/v1/transactions", 16 << 20);
    // These clients read nothing until they have written everything.
    let declared = [head(path, &format!("content-length: {size}")), vec![0; size]];
    let chunk = format!("{size:x}\r\n").into_bytes();
    let chunked = [head(path, "transfer-encoding: chunked"), chunk, vec![0; size]];
    for request in [declared.concat(), chunked.concat()] {
        let reply = until_closed(having_sent(&node, &request).await).await;
        assert!(reply.starts_with("HTTP/1.1 413") && reply.contains("too_large"), "{reply}");
    }
    node.stop().await;
}

#[tokio::test]
async fn oversized_headers_are_refused() {
    let node = TestNode::stuck(Records, |_| {}).await;
    for (size, status) in [(30 << 10, "200"), (33 << 10, "431")] {
        let request = node.request(Method::GET, "/livez").header("x-filler", "x".repeat(size));
        assert_eq!(in_time(request.send()).await.unwrap().status().as_str(), status);
    }
    node.stop().await;
}

#[tokio::test]
async fn slow_requests_are_ended() {
    let node = TestNode::stuck(Records, |config| config.api.request_timeout_ms = 1_500).await;
    let no_head = having_sent(&node, b"POST /v1/tr").await;
    let no_body = having_sent(&node, &head(SUBMIT, "content-length: 9")).await;
    let reply = until_closed(no_body).await;
    assert!(reply.starts_with("HTTP/1.1 408") && reply.contains("request_timeout_ms"), "{reply}");
    assert_eq!(until_closed(no_head).await, "");
    node.stop().await;
}

#[tokio::test]
async fn event_streams_are_bounded() {
    let node = TestNode::stuck(Records, |config| config.api.max_event_streams = 1).await;
    let first = node.request(Method::GET, "/v1/events").send().await.unwrap();
    node.get("/v1/events").await.problem(429, "busy", "max_event_streams");
    drop(first);
    eventually(async || node.metric("quorate_api_event_streams").await == 0.0).await;
    node.stop().await;
}

#[tokio::test]
async fn a_connection_past_the_limit_waits_its_turn() {
    let node = TestNode::stuck(Records, |config| config.api.max_connections = 1).await;
    let first = node.request(Method::GET, "/v1/events").send().await.unwrap();
    let mut second = Box::pin(node.get("/livez"));
    assert!(tokio::time::timeout(Duration::from_millis(200), &mut second).await.is_err());
    drop(first);
    second.await.ok();
    node.stop().await;
}
