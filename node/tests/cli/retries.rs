//! `quorate tx` against stand-ins for nodes that are down, full or slow.

use std::sync::{Arc, Mutex};

use axum::http::StatusCode;
use axum::routing::{get, post};
use axum::{Json, Router};
use bytes::Bytes;
use quorate_core::Digest;
use serde_json::{Value, json};

use crate::harness::{Ended, Sandbox, dead_node};

type Received = Arc<Mutex<Vec<Bytes>>>;

/// Gives `replies` in turn, and the last one from then on.
fn scripted(sandbox: &Sandbox, replies: Vec<Value>) -> (String, Received) {
    let received = Received::default();
    let bodies = received.clone();
    let answer = async move |body: Bytes| {
        let mut bodies = bodies.lock().unwrap();
        let reply = replies[bodies.len().min(replies.len() - 1)].clone();
        bodies.push(body);
        let status = reply["status"].as_u64().unwrap_or(200);
        (StatusCode::from_u16(status as u16).unwrap(), Json(reply))
    };
    let router = Router::new().route("/v1/status", get(answer.clone()));
    (sandbox.serve(router.route("/v1/transactions", post(answer))), received)
}

fn problem(status: u16, code: &str) -> Value {
    json!({"title": "", "status": status, "code": code, "detail": format!("it is {code}")})
}

fn fate(status: &str) -> Value {
    let receipt = (status == "committed").then(|| json!({"success": true, "hex": ""}));
    json!({"id": Digest::of(&[0xab]), "status": status, "receipt": receipt})
}

#[test]
fn the_same_bytes_are_sent_until_they_commit_and_never_through_a_proxy() {
    let sandbox = Sandbox::new();
    let replies = vec![problem(429, "lane_full"), fate("pending"), fate("committed")];
    let (node, received) = scripted(&sandbox, replies);
    let mut command =
        sandbox.command(&format!("tx submit ab --node {} --node {node}", dead_node()));
    command.env("HTTP_PROXY", dead_node()).env("NO_PROXY", "").env("no_proxy", "");
    assert!(Ended::of(&mut command).succeeded().stdout.contains("status: committed"));
    assert_eq!(*received.lock().unwrap(), [&[0xab][..]; 3]);
}

#[test]
fn all_but_a_commit_exits_1_with_its_cause() {
    let sandbox = Sandbox::new();
    for (reply, cause) in [
        (problem(400, "bad_signature"), "it is bad_signature"),
        (fate("expired"), "will never commit"),
        (json!("hello"), "does not answer as a quorate node does"),
    ] {
        let (node, received) = scripted(&sandbox, vec![reply]);
        sandbox.run(&format!("tx submit ab --node {node}")).failed(1, cause);
        assert_eq!(received.lock().unwrap().len(), 1);
    }
    let (node, _) = scripted(&sandbox, vec![fate("pending")]);
    let remedy = format!("quorate query tx {}", Digest::of(&[0xab]));
    sandbox.run(&format!("tx submit ab --timeout 0.3 --node {node}")).failed(1, &remedy);
    let dead = dead_node();
    sandbox.run(&format!("ops status --node {dead}")).failed(1, &format!("no answer from {dead}"));
}

#[test]
fn signing_waits_for_a_node_that_is_starting() {
    let sandbox = Sandbox::new();
    let starting = problem(503, "unavailable");
    let (node, _) = scripted(&sandbox, vec![starting.clone(), problem(400, "bad_signature")]);
    sandbox.run(&format!("tx record a --node {node}")).failed(1, "it is bad_signature");
    let (node, _) = scripted(&sandbox, vec![starting]);
    sandbox.run(&format!("tx record a --timeout 0.3 --node {node}")).failed(1, "it is unavailable");
}
