//! `query --verify` against a node that lies, and `ops verify` against damaged data.

use std::fs;
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use axum::http::Uri;
use axum::{Json, Router};
use quorate::api::json::{BlockReply, CommitCertificate};
use quorate::client::{Client, ClientError, Instruction, Target};
use quorate::home::{ApplicationKind, Home, SecretKey};
use quorate::localnet::Testnet;
use quorate::storage::FileDisk;
use quorate_actors::log::Log;
use quorate_actors::{Certificate, Commit, CommitProof, ExecutedBlock, Payload, Storage};
use quorate_core::{
    Ballot, Block, BlockResult, Committee, Digest, Epoch, Header, PayloadCommitment, Phase,
    Statement, View,
};
use serde_json::{Value, json};

use crate::harness::{DEV0, Sandbox, text};

const VERIFY: &str = "--verify --genesis node0/genesis.json";

pub type Edit = fn(&mut Value);

/// Passes requests on to `node`, and edits the replies to those whose path holds `route`.
pub fn liar(sandbox: &Sandbox, node: String, route: &'static str, edit: Edit) -> String {
    sandbox.serve(Router::new().fallback(async move |uri: Uri| {
        let http = quorate::client::plain_http().no_proxy().build().unwrap();
        let response = http.get(format!("{node}{uri}")).send().await.unwrap();
        let (status, mut reply) = (response.status(), response.json().await.unwrap());
        if uri.path().contains(route) {
            edit(&mut reply);
        }
        (status, Json(reply))
    }))
}

#[test]
fn a_verified_query_believes_only_the_validators() {
    let sandbox = Sandbox::new();
    let network = sandbox.network(|_| {});
    let node = network.url(0).to_string();
    let query = |what: &str, node: &str| {
        sandbox.run(&format!("query {what} {VERIFY} --node {node} --output json"))
    };
    let account = format!("account {}", network.genesis().accounts[0].id);
    assert_eq!(query(&account, &node).succeeded().json()["height"], 0);
    let put = sandbox.json(&format!("tx put a true {DEV0} --node {node}"));
    for what in ["kv a", &account, "block 0", "block 1", &format!("tx {}", text(&put["id"]))] {
        assert_eq!(query(what, &node).succeeded().json()["verified"], true);
    }
    assert_eq!(query("block latest", &node).succeeded().json()["height"], put["height"]);
    query("block last", &node).failed(2, "`latest`");
    assert_eq!(query("kv b", &node).failed(1, "does not exist").json()["verified"], true);

    let lies: [(&str, &str, Edit, &str); 8] = [
        ("kv a", "/kv/", |reply| reply["value"] = "false".into(), "another entry"),
        ("kv a", "/kv/", |reply| reply["proof"] = Value::Null, "no proof"),
        ("kv b", "/kv/", |reply| reply["proof"]["hex"] = "".into(), "not proved"),
        (&account, "/accounts/", |reply| reply["balance"] = "1".into(), "another balance"),
        ("block 0", "/blocks/", |reply| reply["state_root"] = json!(Digest::ZERO), "genesis"),
        ("block 1", "/blocks/", |reply| reply["transactions"][0] = json!(Digest::ZERO), "hashes"),
        ("kv a", "/blocks/", |reply| reply["certificate"]["view"] = 999.into(), "not valid"),
        ("kv a", "/blocks/", drop_votes, "not valid"),
    ];
    for (what, route, edit, cause) in lies {
        let liar = liar(&sandbox, node.clone(), route, edit);
        assert_eq!(query(what, &liar).failed(1, cause).stdout, "");
    }
    let id = text(&put["id"]);
    let proof = network.client(0).transaction_proof(id.parse().unwrap());
    let mut proof = sandbox.runtime.block_on(proof).unwrap();
    // The last byte is the receipt's, and makes the put's version another.
    *proof.last_mut().unwrap() ^= 1;
    let forger = sandbox.serve(Router::new().fallback(async move || proof));
    query(&format!("tx {id}"), &forger).failed(1, "does not hold for this transaction");
    assert_eq!(query(&format!("tx {id}"), &node).json()["receipt"], put["receipt"]);

    sandbox.run("testnet --chain-id test --out other").succeeded();
    let foreign = format!("query kv a --verify --genesis other/node0/genesis.json --node {node}");
    sandbox.run(&foreign).failed(1, "not valid");
    sandbox.run(&format!("query kv a --verify --node {node}")).failed(2, "--genesis");
}

#[test]
fn a_high_fee_is_not_paid_on_a_nodes_word() {
    let sandbox = Sandbox::new();
    let network = sandbox.network(|testnet| testnet.validators = 1);
    let asking = |edit| liar(&sandbox, network.url(0).to_string(), "/status", edit);
    let fair = asking(|reply| reply["min_fee"] = "10".into());
    let greedy = asking(|reply| reply["min_fee"] = "11".into());
    let sign = format!("tx put a b {DEV0} --sign-only");
    sandbox.run(&format!("{sign} --node {fair}")).succeeded();
    sandbox.run(&format!("{sign} --node {greedy}")).failed(1, "give --fee 11");
    sandbox.run(&format!("{sign} --node {greedy} --fee 11")).succeeded();
    let load = format!("load {DEV0} --rate 1 --duration 1 --node {greedy}");
    sandbox.run(&load).failed(1, "give --fee 11");

    let client = Client::new([greedy.parse().unwrap()]).unwrap();
    let delete = [Instruction::Delete { key: "a".into(), if_version: None }];
    let key = SecretKey::generate();
    let refusal = sandbox.runtime.block_on(client.sign(&key, Target::default(), &delete));
    assert!(matches!(refusal, Err(ClientError::HighFee(11))), "{refusal:?}");
}

fn drop_votes(reply: &mut Value) {
    reply["certificate"]["signatures"].as_array_mut().unwrap().truncate(2);
}

/// The home of a chain's only validator, which has not run.
fn lone_home(sandbox: &Sandbox, application: ApplicationKind) -> Home {
    let testnet = Testnet { validators: 1, application, ..Testnet::new("test".parse().unwrap()) };
    testnet.write(&sandbox.path(".")).unwrap();
    Home::load(&sandbox.path("node0")).unwrap()
}

fn empty_block(height: u64, parent: Digest, time_ms: u64) -> Block {
    let header = Header { height, parent, time_ms, proposer: 0, payload: PayloadCommitment::EMPTY };
    let (state_root, receipts_root) = (Digest::ZERO, quorate_actors::receipts_root(&[], &[]));
    Block { header, result: BlockResult { state_root, receipts_root, next_validators: None } }
}

fn certify(home: &Home, block: &Block) -> CommitProof {
    let ballot = Ballot { view: View(2), height: block.header.height, value: block.value() };
    let committee = Committee::new(home.genesis.chain(), home.genesis.epoch().unwrap());
    let vote = committee
        .sign(&home.key.vote_keys(Default::default()), Statement::Vote(Phase::Commit, ballot));
    let votes = [(0, vote.signature)].into_iter().collect();
    let certificate = Box::new(Certificate { phase: Phase::Commit, ballot, votes });
    CommitProof { epoch: Epoch(0), certificate }
}

#[test]
fn a_descendants_certificate_proves_only_its_own_ancestor() {
    let sandbox = Sandbox::new();
    let home = lone_home(&sandbox, ApplicationKind::Records);
    let [real, fake] = [1, 2].map(|time_ms| empty_block(1, home.genesis.hash(), time_ms));
    let child = empty_block(2, real.value(), 3);
    let certificate = CommitCertificate::from(&certify(&home, &child));
    let reply = |block: Block| BlockReply {
        parent: Some(block.header.parent),
        header: Some(block.header.into()),
        result: Some(block.result.into()),
        certificate: Some(certificate.clone()),
        ..BlockReply::genesis(block.anchor(), block.result.state_root)
    };
    let query = |chain: [Block; 2]| {
        let replies = chain.map(reply);
        let answer =
            async move |uri: Uri| Json(replies[uri.path().ends_with('2') as usize].clone());
        let node = sandbox.serve(Router::new().fallback(answer));
        sandbox.run(&format!("query block 1 {VERIFY} --node {node}"))
    };
    query([real, child]).succeeded();
    query([fake, child]).failed(1, "another parent");
    query([fake, empty_block(2, fake.value(), 3)]).failed(1, "not the one that was certified");
}

#[test]
fn ops_verify_finds_faults_that_no_checksum_shows() {
    let verify_with = |application, forge: fn(&mut CommitProof)| {
        let sandbox = Sandbox::new();
        let home = lone_home(&sandbox, application);
        let block = empty_block(1, home.genesis.hash(), 1);
        let mut proof = certify(&home, &block);
        forge(&mut proof);
        let (value, payload) = (block.value(), Arc::new(Payload::new(Vec::new())));
        let block = ExecutedBlock {
            block,
            value,
            payload,
            receipts: vec![],
            lanes: vec![],
            next_validators: None,
        };
        let disk = FileDisk::open(home.log_dir()).unwrap();
        let (mut log, _) = Log::open(disk, home.genesis.hash()).unwrap();
        log.write_commit(&Commit { blocks: vec![block.into()], proof, next_epoch: None }).unwrap();
        log.sync().unwrap();
        sandbox.run("ops verify --home node0")
    };
    verify_with(ApplicationKind::Records, |_| {}).succeeded();
    verify_with(ApplicationKind::Records, |proof| proof.certificate.ballot.view.0 ^= 1)
        .failed(1, "block 1: the commit certificate is not valid");
    verify_with(ApplicationKind::Ledger, |_| {}).failed(1, "another state root");
}

#[test]
fn ops_verify_names_what_is_damaged() {
    let sandbox = Sandbox::new();
    let mut network = sandbox.network(|testnet| testnet.validators = 1);
    let verify = || sandbox.run("ops verify --home node0 --output json");
    let put = sandbox.json(&format!("tx put a needle {DEV0} --node {}", network.url(0)));
    verify().failed(1, "in use");
    sandbox.runtime.block_on(network.stop_all()).unwrap();
    let findings = verify().succeeded().json();
    assert_eq!((&findings["height"], &findings["state_height"]), (&put["height"], &put["height"]));
    assert_eq!((&findings["transactions"], &findings["lease"]), (&1.into(), &true.into()));

    let home = Home::load(&network.home(0)).unwrap();
    let files = fs::read_dir(home.log_dir()).unwrap().map(|entry| entry.unwrap().path());
    let segment = files.max_by_key(|path| path.metadata().unwrap().len()).unwrap();
    let at = fs::read(&segment).unwrap().windows(6).position(|bytes| bytes == b"needle").unwrap();
    fs::File::options().write(true).open(&segment).unwrap().write_all_at(b"N", at as u64).unwrap();
    verify().failed(1, segment.file_name().unwrap().to_str().unwrap());

    fs::remove_dir_all(home.log_dir()).unwrap();
    verify().failed(1, "holds no log");
    Log::create(FileDisk::open(home.log_dir()).unwrap(), home.genesis.hash()).unwrap();
    verify().failed(1, "ahead of the log");
}
