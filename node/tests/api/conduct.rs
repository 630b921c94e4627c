use std::fs;

use quorate::home::ApplicationKind;
use quorate_actors::Evidence;
use quorate_core::{Ballot, Committee, Digest, Epoch, Phase, Statement, View};
use quorate_ledger::{Instruction, VoteKeys};
use serde_json::json;

use crate::fixture::*;

/// Two votes of the only validator, for these values.
fn votes(node: &TestNode, values: [u8; 2]) -> Evidence {
    let committee = Committee::new(node.genesis.chain(), node.genesis.epoch().unwrap());
    let [first, second] = values.map(|value| {
        let ballot = Ballot { view: View(9), height: 9, value: Digest([value; 32]) };
        let vote = Statement::Vote(Phase::Commit, ballot);
        (*committee.sign(&VoteKeys::ed25519([1; 32]).unwrap(), vote)).clone()
    });
    Evidence { epoch: Epoch(0), offender: 0, first, second }
}

#[tokio::test]
async fn a_proof_is_recorded_once_and_nothing_else_is_taken() {
    let node = TestNode::ledger().await;
    let submit = |signer, expiry_ms, evidence: &Evidence| {
        let report = Instruction::Report(Box::new(evidence.clone()));
        node.post("/v1/transactions?wait=commit", sign_as(signer, CHAIN, expiry_ms, report))
    };
    let real = votes(&node, [1, 2]);
    let mut forged = real.clone();
    forged.second.signature = real.first.signature;
    submit(1, soon(), &votes(&node, [1, 1])).await.problem(400, "unwelcome", "prove no offence");
    submit(FUNDED, soon(), &real).await.problem(400, "unwelcome", "only a present validator");
    submit(1, soon() - 10_000, &forged).await.problem(400, "unwelcome", "not signed by that");
    assert_eq!(
        node.get("/v1/evidence").await.ok(),
        json!({"count": 0, "evidence": [], "next": null})
    );
    assert_eq!(node.get("/v1/status").await.ok()["pending"], 0);

    assert_eq!(submit(1, soon(), &real).await.ok()["receipt"]["success"], true);
    submit(1, soon(), &votes(&node, [3, 4])).await.problem(400, "unwelcome", "recorded already");
    let listed = node.get("/v1/evidence").await.ok();
    let only = &listed["evidence"][0];
    assert_eq!((&listed["count"], &only["offence"]), (&json!(1), &json!("double_commit")));
    assert_eq!((&only["offender"], &only["height"]), (&json!(key(1).public_key()), &json!(1)));
    assert_eq!(
        node.get("/v1/evidence?from=1").await.ok(),
        json!({"count": 1, "evidence": [], "next": null})
    );
    assert_eq!(node.metric("quorate_offences_recorded_total").await, 1.0);
    node.get("/v1/evidence?limit=0").await.problem(400, "bad_request", "1 to 1000");
    node.stop().await;
}

#[tokio::test]
async fn the_record_is_right_after_a_restart_whatever_became_of_its_file() {
    let mut node = TestNode::alone(ApplicationKind::Ledger, |_| {}).await;
    let mut older = Vec::new();
    for blocks in 1..=5 {
        assert_eq!(node.commit(put("a", "b")).await, blocks);
        let only =
            json!({"key": key(1).public_key(), "proposed": blocks, "missed": 0, "votes": blocks});
        let epoch = json!({
            "epoch": 0, "first_height": 1, "blocks": blocks, "certificates": blocks,
            "validators": [only],
        });
        let record = node.get("/v1/consensus/participation").await.ok();
        assert_eq!(record, json!({"height": blocks, "epochs": [epoch]}));
        let series = format!("quorate_validator_proposed{{validator=\"{}\"}}", key(1).public_key());
        assert_eq!(node.metric(&series).await, blocks as f64);

        let dir = node.stop().await;
        let file = dir.path().join("data/participation");
        let mut bytes = fs::read(&file).unwrap();
        match blocks {
            1 => older = bytes,
            2 => fs::remove_file(file).unwrap(),
            3 => fs::write(file, &older).unwrap(),
            _ => {
                *bytes.iter_mut().nth_back(20).unwrap() ^= 1;
                fs::write(file, bytes).unwrap();
            }
        }
        node = TestNode::start(dir).await;
        eventually(async || node.get("/readyz").await.status == 200).await;
    }
    node.get("/v1/consensus/participation?epochs=17").await.problem(400, "bad_request", "1 to 16");
    node.stop().await;
}
