//! The client as a library, and the proofs that it fetches for a light client.

use std::collections::BTreeSet;
use std::fs;
use std::process::Command;

use axum::Router;
use axum::extract::Query;
use quorate::api::json::{
    BatchQuery, BlockEvent, Code, EventsQuery, ProofQuery, ReadQuery, Wait, batch,
};
use quorate::client::{Client, ClientError, Digest, Event, Instruction, Target, Trust};
use quorate::home::SecretKey;
use quorate::localnet::{Localnet, free_base_port};
use quorate_core::light::ledger::ReceiptParts;
use quorate_core::light::{LightClient, LightError, PortableVerifier};
use serde_json::json;

use crate::harness::{BINARY, DEV0, Sandbox, dead_node, text};

const GENESIS: &str = "--genesis node0/genesis.json";

fn put(key: &str, if_version: Option<u64>) -> [Instruction; 1] {
    [Instruction::Put { key: key.into(), value: b"v".into(), if_version }]
}

fn light_client(sandbox: &Sandbox, flags: &str) -> LightClient<4> {
    let checkpoint = sandbox.json(&format!("checkpoint {GENESIS} {flags}"));
    let bytes = hex::decode(text(&checkpoint["hex"])).unwrap();
    LightClient::from_checkpoint(PortableVerifier, &bytes).unwrap()
}

#[track_caller]
fn code(result: Result<Vec<u8>, ClientError>) -> Code {
    result.unwrap_err().problem().unwrap().code
}

#[test]
fn transactions_of_several_lanes_are_proved_and_restricted_ones_stay_hidden() {
    let sandbox = Sandbox::new();
    let lanes = json!({
        "dataspaces": [{"id": 0, "alias": "universal"}, {"id": 1, "alias": "vault"}],
        "lanes": [
            {"id": 0, "alias": "core"},
            {"id": 1, "alias": "safe", "dataspace": 1, "visibility": "restricted", "accounts": ["dev0"]},
            {"id": 2, "alias": "side"},
        ],
    });
    fs::write(sandbox.path("lanes.json"), lanes.to_string()).unwrap();
    let port = free_base_port(1).unwrap();
    sandbox.json(&format!(
        "testnet --chain-id t --out . --validators 1 --lanes lanes.json --base-port {port}"
    ));
    let mut network = Localnet::open(BINARY.as_ref(), &sandbox.path(".")).unwrap();
    sandbox.start(&mut network);
    let (light, client) = (light_client(&sandbox, ""), network.client(0));
    let key = SecretKey::read(&sandbox.path("accounts/dev0.key")).unwrap();
    sandbox.runtime.block_on(async {
        assert_eq!(code(client.kv_proof("a", ProofQuery::default()).await), Code::Unavailable);
        let (mut signed, lanes) = (Vec::new(), [0, 1, 2, 2, 1, 0, 2, 1, 2]);
        for (number, lane) in lanes.into_iter().enumerate() {
            let target = Target { dataspace: lane % 2, lane: Some(lane), fee: 0 };
            // Every other one fails.
            let put = put(&number.to_string(), Some(number as u64 % 2));
            signed.push(client.sign(&key, target, &put).await.unwrap());
        }
        let query = BatchQuery { wait: Some(Wait::Commit), ..BatchQuery::default() };
        let reply = client.submit_batch(batch::join(&signed).into(), query).await.unwrap();
        assert_eq!(reply.committed, lanes.len());

        let ids: Vec<_> = signed.iter().map(|bytes| Digest::of(bytes)).collect();
        let hidden: BTreeSet<_> = [1, 4, 7].map(|number| ids[number].0).into();
        for (number, (id, lane)) in ids.iter().zip(lanes).enumerate() {
            let proof = client.transaction_proof(*id).await;
            if lane == 1 {
                assert_eq!(code(proof), Code::NotFound);
                continue;
            }
            let proof = proof.unwrap();
            let proved = light.transaction(id, &proof).unwrap();
            assert_eq!(proved.value.lane, lane);
            assert_eq!(ReceiptParts::of(proved.value.receipt).succeeded(), number % 2 == 0);
            let block = client.block(proved.block.header.height).await.unwrap();
            let alone = block.lanes.iter().any(|part| part.lane == 1 && part.transactions == 1);
            assert!(alone || !proof.windows(32).any(|window| hidden.contains(window)));
        }
        let vault = ProofQuery { dataspace: Some(1), ..ProofQuery::default() };
        assert_eq!(code(client.kv_proof("4", vault).await), Code::Unauthorized);
        assert_eq!(code(client.account_proof(key.public_key(), vault).await), Code::Unauthorized);
        assert_eq!(code(client.block_proof(Some(0)).await), Code::BadRequest);
        assert_eq!(code(client.block_proof(Some(99)).await), Code::NotFound);
    });
}

#[test]
fn trust_and_checkpoints_follow_a_change_of_validators() {
    let sandbox = Sandbox::new();
    let network = sandbox.network(|testnet| testnet.validators = 2);
    let node = format!("--node {}", network.url(0));
    let early = sandbox.json(&format!("tx put a b {DEV0} {node}"));
    let leaver = network.genesis().validators[1].key;
    sandbox.json(&format!("validators propose --remove {leaver} --out p.json {node}"));
    for approver in 0..2 {
        sandbox
            .run(&format!("validators approve p.json --key node{approver}/node.key"))
            .succeeded();
    }
    sandbox.json(&format!("validators submit p.json --key node0/node.key {node}"));
    let catalog = sandbox.json(&format!("query catalog --verify {GENESIS} {node}"));
    assert_eq!(catalog["validators"].as_array().unwrap().len(), 1);

    let (first, followed) =
        (light_client(&sandbox, ""), light_client(&sandbox, &format!("--follow {node}")));
    let (client, trust) = (network.client(0), Trust::new(network.genesis().clone()).unwrap());
    let key = SecretKey::read(&sandbox.path("accounts/dev0.key")).unwrap();
    sandbox.runtime.block_on(async {
        let idle = client.kv_proof("a", ProofQuery::default()).await.unwrap();
        assert_eq!(followed.entry(0, "a", &idle).unwrap().value.unwrap().value, b"b");

        let late = client.execute(&key, &put("a", Some(7))).await.unwrap();
        let proof = client.transaction_proof(late.id).await.unwrap();
        assert!(matches!(first.transaction(&late.id, &proof), Err(LightError::LaterEpoch { .. })));
        followed.transaction(&late.id, &proof).unwrap();
        let listed = client.block_transactions(late.height.unwrap(), Default::default()).await;
        assert_eq!(listed.unwrap().transactions[0].transaction.id, late.id);
        let newest = client.blocks(Default::default()).await.unwrap().blocks[0].height;
        assert_eq!(Some(newest), late.height);
        client.activity().await.unwrap();
        client.live().await.unwrap();
        assert!(client.description().await.unwrap()["paths"]["/v1/light/kv/{key}"].is_object());
        assert_eq!(trust.transaction(client, late.id).await.unwrap(), late);
        let proved = trust.transaction(client, text(&early["id"]).parse().unwrap()).await;
        assert_eq!(json!(proved.unwrap()), early);
    });
    sandbox.json(&format!("checkpoint {GENESIS} --out trusted"));
    sandbox.run(&format!("checkpoint {GENESIS} --out trusted")).failed(1, "exists");
}

#[test]
fn trust_refuses_what_a_past_epoch_signs_beyond_its_end() {
    let (sandbox, fork) = (Sandbox::new(), Sandbox::new());
    let mut network = sandbox.homes(|testnet| testnet.validators = 1);
    let copied = Command::new("cp").arg("-a").arg(sandbox.path(".")).arg(fork.path(".")).status();
    assert!(copied.unwrap().success());
    sandbox.start(&mut network);
    let node = format!("--node {}", network.url(0));
    let limit = "--limit max_block_transactions=999";
    sandbox.json(&format!("validators propose {limit} --out p.json {node}"));
    sandbox.run("validators approve p.json --key node0/node.key").succeeded();
    sandbox.json(&format!("validators submit p.json --key node0/node.key {node}"));
    sandbox.json(&format!("tx put a true {DEV0} {node}"));
    let trust = Trust::new(network.genesis().clone()).unwrap();
    sandbox.runtime.block_on(trust.follow(network.client(0))).unwrap();
    let start = trust.light_client().epoch().start.height;
    sandbox.runtime.block_on(trust.block(network.client(0), start)).unwrap();
    network.kill(0);

    // The same key, in a history in which its epoch never ends.
    let mut network = Localnet::open(BINARY.as_ref(), &fork.path(".")).unwrap();
    fork.start(&mut network);
    let (client, key) = (network.client(0), fork.path("accounts/dev0.key"));
    let key = SecretKey::read(&key).unwrap();
    fork.runtime.block_on(async {
        loop {
            let forged = client.execute(&key, &put("a", None)).await.unwrap();
            if forged.height >= Some(start) {
                let proved = trust.transaction(client, forged.id).await;
                assert!(matches!(proved, Err(ClientError::Unproved(_))), "{proved:?}");
                let read = trust.kv(client, "a", ReadQuery::default()).await;
                assert!(matches!(read, Err(ClientError::Unproved(_))), "{read:?}");
            }
            if forged.height > Some(start) {
                break;
            }
        }
    });
}

/// Sends a comment and the block that is asked for plus `skip`, and hangs up within the next.
fn brief_node(sandbox: &Sandbox, skip: u64) -> String {
    sandbox.serve(Router::new().fallback(async move |Query(query): Query<EventsQuery>| {
        let (height, zero) = (query.from.unwrap() + skip, Digest::ZERO);
        let transactions = Vec::new();
        let block = BlockEvent {
            height,
            hash: zero,
            parent: None,
            time_ms: 0,
            state_root: zero,
            transactions,
        };
        format!(":\n\nevent: block\nid: {height}\ndata: {}\n\nevent: block\ndata: {{", json!(block))
    }))
}

#[test]
fn events_go_on_at_another_node_with_no_gap() {
    let sandbox = Sandbox::new();
    let client =
        |nodes: &[String]| Client::new(nodes.iter().map(|url| url.parse().unwrap())).unwrap();
    let honest = client(&[dead_node(), brief_node(&sandbox, 0)]);
    let skipping = client(&[brief_node(&sandbox, 1)]);
    sandbox.runtime.block_on(async {
        let mut events = honest.events(Some(5)).await.unwrap();
        for height in 5..8 {
            let event = events.next().await.unwrap();
            assert!(matches!(event, Event::Block(block) if block.height == height));
        }
        let gap = skipping.events(Some(5)).await.unwrap().next().await.unwrap_err();
        assert!(gap.to_string().contains("block 6 in place of 5"), "{gap}");
    });
}
