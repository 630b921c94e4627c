//! What `testnet` writes for other hosts and for containers. `.ci/checks/deploy` runs it.

use std::fs;

use quorate::home::{Home, Token};

use crate::harness::Sandbox;

#[test]
fn no_test_network_opens_its_api_to_all() {
    let sandbox = Sandbox::new();
    let api_of = |out: &str, flags: &str| {
        sandbox.json(&format!("testnet --chain-id a --validators 2 --out {out} {flags}"));
        let api = Home::load(&sandbox.path(out).join("node1")).unwrap().config.api;
        api.check_exposure().unwrap();
        api
    };
    assert!(api_of("hosts", "--hosts one.example,two.example").listen.ip().is_loopback());

    let api = api_of("cluster", "--deploy kubernetes");
    assert_eq!(api.token_hashes, [Token::read(&sandbox.path("cluster/api.token")).unwrap().hash()]);

    assert_eq!(api_of("compose", "--deploy compose").allowed_hosts, ["node1"]);
    let project = fs::read_to_string(sandbox.path("compose/compose.yaml")).unwrap();
    assert!(project.contains(r#"ports: ["127.0.0.1:7403:7403"]"#), "{project}");
}

#[test]
fn the_disruption_budget_is_the_quorum_and_names_suit_kubernetes() {
    let sandbox = Sandbox::new();
    let id = format!("My_Chain.{}.{}", "x".repeat(22), "y".repeat(32));
    for (validators, quorum) in [(1, 1), (3, 3), (4, 3), (6, 5), (7, 5)] {
        let flags = format!("--validators {validators} --observers 2 --deploy kubernetes");
        sandbox.json(&format!("testnet --chain-id {id} --out {validators} {flags}"));
        let objects = sandbox.path(format!("{validators}/kubernetes.yaml"));
        let objects = fs::read_to_string(objects).unwrap();
        assert!(objects.contains(&format!("minAvailable: {quorum}\n")), "{objects}");
        let name = format!("name: quorate-my-chain-{}-validator\n", "x".repeat(22));
        assert!(objects.contains(&name) && !objects.contains("{{"), "{objects}");
    }
}

#[test]
fn a_refused_deployment_writes_nothing() {
    let sandbox = Sandbox::new();
    fs::write(sandbox.path("compose.yaml"), "mine").unwrap();
    for (flags, code, cause) in [
        ("--deploy compose", 1, "compose.yaml exists"),
        ("--deploy compose --hosts a,b,c,d", 2, "cannot be used with"),
        ("--deploy kubernetes --image a\"b", 2, "not the name of an image"),
        ("--image quorate", 2, "--deploy"),
    ] {
        sandbox.run(&format!("testnet --chain-id a --out . {flags}")).failed(code, cause);
    }
    assert_eq!(fs::read_dir(sandbox.path("")).unwrap().count(), 1);
    assert_eq!(fs::read_to_string(sandbox.path("compose.yaml")).unwrap(), "mine");
}
