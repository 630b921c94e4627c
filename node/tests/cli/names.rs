//! Domain names on real nodes.

use std::fs::{self, File};
use std::process::{Child, Command, Stdio};
use std::thread;

use quorate::client::plain_http;
use quorate::localnet::Localnet;
use serde_json::{Value, json};

use crate::harness::{DEV0, Sandbox, eventually, text};
use crate::verification::{Edit, liar};

const VERIFY: &str = "--verify --genesis node0/genesis.json";

fn account(network: &Localnet, number: usize) -> String {
    network.genesis().accounts[number].id.to_string()
}

/// A GET, or a POST of `body`.
fn request(sandbox: &Sandbox, url: &str, body: Option<&Value>) -> Option<(u16, Value)> {
    let http = plain_http().no_proxy().build().unwrap();
    let request = body.map_or_else(|| http.get(url), |body| http.post(url).json(body));
    sandbox.runtime.block_on(async {
        let response = request.send().await.ok()?;
        Some((response.status().as_u16(), response.json().await.unwrap()))
    })
}

#[test]
fn rivals_at_different_nodes_get_one_answer_from_all_and_from_a_late_observer() {
    let sandbox = Sandbox::new();
    let mut network = sandbox.homes(|testnet| testnet.observers = 1);
    (0..4).for_each(|node| network.start(node).unwrap());
    sandbox.runtime.block_on(network.wait_ready(crate::harness::PATIENCE)).unwrap();
    let urls: Vec<_> = (0..5).map(|node| network.url(node).to_string()).collect();
    let send = |who: usize, line: &str| {
        sandbox.json(&format!("name {line} --key accounts/dev{who}.key --node {}", urls[who % 4]))
    };
    let resolve = |node: usize| {
        let line = format!("name resolve bücher.p2p --linearizable {VERIFY} --node {}", urls[node]);
        let mut answer = sandbox.json(&line);
        answer["height"].take();
        answer
    };
    let agreed = || {
        let answer = resolve(0);
        (1..4).for_each(|node| assert_eq!(resolve(node), answer));
        answer
    };

    let spellings = ["Bücher.p2p", "bücher.p2p.", "xn--bcher-kva.p2p", "BÜCHER.P2P"];
    let heights = thread::scope(|scope| {
        let claims = [0, 1, 2, 3].map(|who| {
            scope.spawn(move || send(who, &format!("claim {} --hash hs://{who}", spellings[who])))
        });
        claims.map(|claim| claim.join().unwrap()["height"].as_u64().unwrap())
    });
    let mut rivals: Vec<_> = (0..4).map(|who| (heights[who], account(&network, who))).collect();
    rivals.sort();
    let (first, last) = (&rivals[0].1, &rivals[3].1);
    let answer = agreed();
    assert_eq!((text(&answer["status"]), text(&answer["owner"])), ("provisional", first.as_str()));
    assert_eq!(answer["quorum"], json!({"voters": 8, "needed": 4, "counted": 0}));

    (4..8).for_each(|who| drop(send(who, &format!("vote bücher.p2p {last}"))));
    let answer = agreed();
    assert_eq!((text(&answer["status"]), text(&answer["owner"])), ("resolved", last.as_str()));
    assert_eq!((&answer["claims"][3]["votes"], &answer["verified"]), (&json!(4), &json!(true)));

    network.start(4).unwrap();
    eventually("the API is up", || {
        request(&sandbox, &format!("{}/livez", urls[4]), None).is_some()
    });
    assert_eq!(resolve(4), answer);
    let status = sandbox.json(&format!("ops status --node {}", urls[4]));
    assert_eq!(status["names"], json!({"domains": 1, "claims": 4, "votes": 4}));
    assert_eq!(
        (&status["role"], &status["lag"], &status["pending"]),
        (&json!("observer"), &json!(0), &json!(0))
    );

    send(7, "unvote bücher.p2p");
    assert_eq!(text(&agreed()["owner"]), first);
}

#[test]
fn voters_change_by_proposal_and_a_lying_node_is_caught() {
    let sandbox = Sandbox::new();
    let network = sandbox.network(|testnet| {
        testnet.validators = 1;
        testnet.names.voters.truncate(1);
    });
    let url = network.url(0).to_string();
    let name = |line: &str| sandbox.run(&format!("name {line} --node {url} --output json"));
    let resolve = || name(&format!("resolve a.p2p {VERIFY}")).succeeded().json();
    let (dev0, dev1) = (account(&network, 0), account(&network, 1));
    assert_eq!(resolve()["status"], "unclaimed");
    name(&format!(r#"claim a.p2p --hash h --ssl --clients [{{"port":22}}] {DEV0}"#)).succeeded();
    name("claim a.p2p --hash rival --key accounts/dev1.key").succeeded();
    name(&format!("vote a.p2p {dev1} --key accounts/dev1.key")).succeeded();
    assert_eq!(resolve()["claims"][0]["clients"], json!([{"port": 22}]));
    assert_eq!(resolve()["owner"], dev0);

    name(&format!("propose --add {dev0}")).failed(1, "a voter already");
    name(&format!("propose --add {dev1} --remove {dev0}")).succeeded();
    sandbox.run("name approve proposal.json --key node0/node.key").succeeded();
    name("submit proposal.json --key node0/node.key").succeeded();
    assert_eq!(name("voters").succeeded().json()["voters"], json!([dev1]));
    assert_eq!((&resolve()["owner"], &resolve()["hash"]), (&json!(dev1), &json!("rival")));

    let lies: [(Edit, &str); 5] = [
        (|reply| reply["height"] = 1.into(), "does not follow"),
        (|reply| reply["owner"] = reply["claims"][0]["claimant"].clone(), "does not follow"),
        (|reply| drop(reply["claims"].as_array_mut().unwrap().remove(0)), "does not follow"),
        (|reply| reply["proof"]["voters"] = reply["proof"]["records"].clone(), "does not follow"),
        (|reply| reply["proof"] = Value::Null, "no proof"),
    ];
    for (edit, cause) in lies {
        let liar = liar(&sandbox, url.clone(), "/names/", edit);
        let caught = sandbox.run(&format!("name resolve a.p2p {VERIFY} --node {liar}"));
        assert_eq!(caught.failed(1, cause).stdout, "");
    }
    let stale = liar(&sandbox, url.clone(), "/names/", |reply| reply["height"] = 1.into());
    sandbox
        .run(&format!("name resolve a.p2p {VERIFY} --min-height 2 --node {stale}"))
        .failed(1, "below 2");
    name(&format!("unvote a.p2p {DEV0}")).failed(1, "has no vote");
    name("unclaim a.p2p --key accounts/dev1.key").succeeded();
    assert_eq!((&resolve()["owner"], &resolve()["votes"]), (&json!(dev0), &json!([])));
    name(&format!("claim a_b.p2p --hash h {DEV0}")).failed(2, "has '_'");
}

#[test]
fn events_travel_as_json() {
    let sandbox = Sandbox::new();
    let network = sandbox.network(|testnet| testnet.validators = 1);
    let (url, dev0, dev1) = (network.url(0), account(&network, 0), account(&network, 1));
    let claim = |domain| json!({"type": "claim_upsert", "domain": domain, "claimant": dev0, "hash": "h", "timestamp": 1});
    let vote =
        |voter| json!({"type": "vote_upsert", "domain": "a.p2p", "claimant": dev0, "voter": voter});
    let run = |command: &str, file: String| {
        fs::write(sandbox.path("events"), file).unwrap();
        sandbox.run(&format!("{command} events {DEV0} --node {url}"))
    };
    run("name apply", format!("{}\n{}", claim("c.p2p"), vote(&dev1)))
        .failed(1, "line 2: nobody claims");
    run("name apply", format!("{}\n{}", claim("A.p2p"), vote(&dev0))).succeeded();
    run("tx batch", json!([{"name": claim("b.p2p")}]).to_string()).succeeded();

    let signed = run("name sign", json!([claim("ü.p2p")]).to_string()).succeeded().json();
    let post = |field: &str, value: &str| {
        let mut body = signed.clone();
        body["events"][0][field] = value.into();
        request(&sandbox, &format!("{url}/v1/name-events?wait=commit"), Some(&body)).unwrap()
    };
    for (field, value, cause) in [
        ("hash", "other", "signature"),
        ("claimant", &dev1, "nobody claims"),
        ("domain", "a..b", "empty label"),
    ] {
        let (status, problem) = post(field, value);
        assert!(status == 400 && text(&problem["detail"]).contains(cause), "{problem}");
    }
    assert_eq!(post("domain", "Ü.P2P.").1["receipt"]["success"], true);
    let typed = serde_json::from_value(signed.clone()).unwrap();
    let again = sandbox.runtime.block_on(network.client(0).submit_name_events(&typed, None));
    assert!(again.unwrap().receipt.unwrap().success);

    let get = |domain: &str| request(&sandbox, &format!("{url}/v1/names/{domain}"), None).unwrap();
    for domain in ["a.p2p", "B.p2p.", "%C3%BC.p2p"] {
        let (_, answer) = get(domain);
        assert_eq!(answer["owner"], dev0);
        assert!(answer["claims"][0]["timestamp"].as_u64() >= Some(network.genesis().time_ms));
    }
    assert_eq!((get("c.p2p").1["status"].as_str(), get("-a").0), (Some("unclaimed"), 400));
}

struct Running(Child);

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

#[test]
fn a_read_waits_for_readiness_and_then_says_why() {
    let sandbox = Sandbox::new();
    let mut network = sandbox.homes(|testnet| (testnet.validators, testnet.observers) = (1, 1));
    let url = network.url(1).to_string();
    let get = |path: &str| request(&sandbox, &format!("{url}{path}"), None);
    let command = |timeout: &str| {
        let mut command = sandbox.command("run --home node1");
        command.env("CONSENSUS_INIT_TIMEOUT_MS", timeout);
        command
    };
    let start = |timeout: &str| {
        let running = Running(command(timeout).stderr(Stdio::null()).spawn().unwrap());
        eventually("the API is up", || get("/livez").is_some());
        running
    };
    crate::harness::Ended::of(&mut command("soon")).failed(1, "give milliseconds");

    let alone = start("50");
    eventually("it has opened its data", || get("/v1/consensus/status").unwrap().0 == 200);
    let (_, status) = get("/v1/consensus/status").unwrap();
    let (code, problem) = get("/v1/names/a.p2p").unwrap();
    assert_eq!((code, &status["ready"]), (503, &json!(false)));
    let (detail, reason) = (text(&problem["detail"]), text(&status["not_ready"]));
    assert!(detail.starts_with(reason) && detail.contains("50 ms"), "{detail}");
    drop(alone);

    // A pipe that nobody writes to keeps it reading its genesis.
    let (genesis, aside) = (sandbox.path("node1/genesis.json"), sandbox.path("aside.json"));
    fs::rename(&genesis, &aside).unwrap();
    assert!(Command::new("mkfifo").arg(&genesis).status().unwrap().success());
    let reading = start("50");
    assert_eq!(get("/v1/names/a.p2p").unwrap().0, 503);
    drop(reading);
    fs::rename(&aside, &genesis).unwrap();

    // The lock keeps it opening its state, as a large genesis would.
    let state = File::open(sandbox.path("node1/data/state")).unwrap();
    state.lock().unwrap();
    let _waiting = start("600000");
    thread::scope(|scope| {
        let read = scope.spawn(|| get("/v1/names/a.p2p").unwrap());
        assert!(text(&get("/readyz").unwrap().1["detail"]).contains("opening"));
        network.start(0).unwrap();
        thread::sleep(std::time::Duration::from_millis(200));
        assert!(!read.is_finished());
        drop(state);
        assert_eq!(read.join().unwrap().1["status"], "unclaimed");
    });
}
