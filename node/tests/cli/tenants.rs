//! What a node shows, stores and proves of each lane.

use std::fs;

use quorate::api::json::RelayEnvelope;
use quorate::client::verify_relay;
use quorate::localnet::{Localnet, free_base_port};
use serde_json::{Value, json};

use crate::harness::{BINARY, DEV0, Ended, PATIENCE, Sandbox, eventually, text};

const LANES: &str = r#"{
  "dataspaces": [
    {"id": 0, "alias": "universal"},
    {"id": 1, "alias": "shop", "fault_tolerance": 1},
    {"id": 2, "alias": "vault", "fault_tolerance": 0}
  ],
  "lanes": [
    {"id": 0, "alias": "core"},
    {"id": 1, "alias": "till", "dataspace": 1},
    {"id": 2, "alias": "safe", "dataspace": 2, "visibility": "restricted", "accounts": ["dev0"]}
  ]
}"#;
const GENESIS: &str = "--genesis node0/genesis.json";

/// A network with `LANES`, whose node 0 takes `vault.token` and `shop.token`.
struct Tenants {
    network: Localnet,
    sandbox: Sandbox,
}

impl Tenants {
    fn start() -> Self {
        let sandbox = Sandbox::new();
        fs::write(sandbox.path("lanes.json"), LANES).unwrap();
        let port = free_base_port(4).unwrap();
        sandbox.json(&format!(
            "testnet --chain-id test --out . --lanes lanes.json --base-port {port}"
        ));
        let config = sandbox.path("node0/config.toml");
        for (dataspace, name) in [(1, "shop"), (2, "vault")] {
            let made = sandbox
                .run(&format!("token --dataspace {dataspace} --out {name}.token"))
                .succeeded();
            let table = &made.stderr[made.stderr.find("[[tokens]]").unwrap()..];
            fs::write(&config, fs::read_to_string(&config).unwrap() + table).unwrap();
        }
        let mut network = Localnet::open(BINARY.as_ref(), &sandbox.path("")).unwrap();
        sandbox.start(&mut network);
        Self { network, sandbox }
    }

    fn run(&self, line: &str) -> Ended {
        self.sandbox.run(&format!("{line} --node {} --output json", self.network.url(0)))
    }

    #[track_caller]
    fn json(&self, line: &str) -> Value {
        self.run(line).succeeded().json()
    }

    /// The reply's body, or as much of an event stream as holds `until`.
    fn get(&self, path: &str, token: Option<&str>, until: &str) -> String {
        self.sandbox.runtime.block_on(async {
            let http = quorate::client::plain_http().no_proxy().timeout(PATIENCE).build().unwrap();
            let mut request = http.get(format!("{}{path}", self.network.url(0)));
            if let Some(token) = token {
                request = request
                    .bearer_auth(fs::read_to_string(self.sandbox.path(token)).unwrap().trim());
            }
            let (mut response, mut body) = (request.send().await.unwrap(), String::new());
            while !body.contains(until)
                && let Some(chunk) = response.chunk().await.unwrap()
            {
                body += str::from_utf8(&chunk).unwrap();
            }
            body
        })
    }

    fn enact(&self, name: &str, change: &str) {
        self.json(&format!("lanes propose {change} --out {name}"));
        for node in 0..3 {
            self.sandbox
                .run(&format!("lanes approve {name} --key node{node}/node.key"))
                .succeeded();
        }
        self.json(&format!("lanes submit {name} --key node0/node.key"));
    }
}

#[test]
fn a_restricted_lane_is_shown_only_with_its_token() {
    let tenants = Tenants::start();
    let put = tenants
        .run(&format!("tx put plan secret --dataspace vault {DEV0}"))
        .failed(1, "give --token")
        .json();
    assert_eq!((&put["status"], &put["receipt"]), (&json!("committed"), &Value::Null));
    let (id, height) = (text(&put["id"]), &put["height"]);
    let account = tenants.network.genesis().accounts[0].id;

    let refusals = [
        ("kv plan --dataspace vault".to_owned(), "is restricted"),
        ("kv absent --dataspace vault".to_owned(), "is restricted"),
        (format!("account {account} --dataspace vault"), "is restricted"),
        ("lane safe".to_owned(), "is restricted"),
        (format!("relay safe {height}"), "is restricted"),
        (format!("tx {id}"), "is not pending here"),
    ];
    for (query, cause) in &refusals {
        for token in ["", "--token shop.token"] {
            assert_eq!(tenants.run(&format!("query {query} {token}")).failed(1, cause).stdout, "");
        }
        let opened = tenants.run(&format!("query {query} --token vault.token"));
        assert!(opened.code == Some(0) || opened.stderr.contains("does not exist"), "{opened:?}");
    }

    let block =
        |token: &str| tenants.json(&format!("query block {height} --verify {GENESIS} {token}"));
    let (hidden, shown) = (block(""), block("--token vault.token"));
    assert_eq!((&hidden["transactions"], &hidden["hidden_lanes"]), (&json!([]), &json!([2])));
    assert_eq!((&shown["transactions"], &shown["hidden_lanes"]), (&json!([id]), &json!([])));
    let events = |token| tenants.get(&format!("/v1/events?from={height}"), token, "]}");
    assert!(!events(None).contains(id) && events(Some("vault.token")).contains(id));

    tenants.sandbox.run("token --dataspace 2 --out other.token").succeeded();
    tenants.run("query block 1 --token other.token").failed(1, "does not list that token");

    tenants.enact("retire.json", "retire safe --lock-out vault");
    tenants.run("query lane 2").failed(1, "is restricted");
    tenants.run("query kv plan --dataspace vault").failed(1, "is restricted");
    assert_eq!(block("")["transactions"], json!([]));

    // A receipt in a public lane would tell the balance that the account's route withholds.
    let closing =
        format!("provision back --dataspace shop --visibility restricted --account {account}");
    let proposed = tenants.run(&format!("lanes propose {closing} --out unused.json")).succeeded();
    assert!(proposed.stderr.contains("all of dataspace 1 (shop)"), "{proposed:?}");
    tenants.enact("back.json", &closing);
    let overdraw =
        format!("tx transfer {account} {} --dataspace shop --lane till {DEV0}", u64::MAX);
    tenants.run(&overdraw).failed(1, "give --token");
    tenants.run(&format!("{overdraw} --token shop.token")).failed(1, "the balance is");
    tenants.run("query lane till").failed(1, "is restricted");
}

/// Every way to alter one value, to add a field, or to shorten or lengthen one list.
fn alterations(value: &Value) -> Vec<Value> {
    let with = |place: &dyn Fn(&mut Value) -> &mut Value, inner: &Value| -> Vec<Value> {
        let altered = |new| {
            let mut whole = value.clone();
            *place(&mut whole) = new;
            whole
        };
        alterations(inner).into_iter().map(altered).collect()
    };
    match value {
        Value::Object(fields) => {
            let mut added = value.clone();
            added["unknown"] = json!(1);
            let inner =
                fields.iter().flat_map(|(name, field)| with(&|whole| &mut whole[name], field));
            [added].into_iter().chain(inner).collect()
        }
        Value::Array(items) => {
            let resized = items.first().map(|first| {
                [json!(items[1..]), json!([&items[..], std::slice::from_ref(first)].concat())]
            });
            let inner = items
                .iter()
                .enumerate()
                .flat_map(|(index, item)| with(&|whole| &mut whole[index], item));
            inner.chain(resized.into_iter().flatten()).collect()
        }
        Value::Number(number) => vec![json!(number.as_u64().unwrap() ^ 1)],
        Value::String(text) => {
            vec![json!(format!("{}{}", if text.starts_with('1') { 2 } else { 1 }, &text[1..]))]
        }
        _ => vec![json!("11".repeat(32))],
    }
}

#[test]
fn a_lane_is_totalled_stored_and_relayed_across_epochs() {
    let mut tenants = Tenants::start();
    let friend = tenants.network.genesis().accounts[1].id;
    let first = tenants.json(&format!("tx put a b --dataspace shop {DEV0}"));
    tenants.json(&format!("tx put a b {DEV0}"));
    tenants.enact("relabel.json", "relabel till desk");
    let paid = tenants
        .json(&format!("tx transfer {friend} 7 --dataspace shop --to-dataspace universal {DEV0}"));
    let height = &paid["height"];

    let block = tenants.json(&format!("query block {height} --verify {GENESIS}"));
    let bytes = &block["header"]["payload_bytes"];
    let totals =
        json!([{"dataspace": 1, "transactions": 1, "chunks": 1, "bytes": bytes, "teu": 20}]);
    assert_eq!((&block["dataspaces"], &block["lanes"][0]["lane"]), (&totals, &json!(1)));
    let report = &tenants.json("ops lanes")["lanes"][1];
    assert_eq!(
        [&report["lane"]["alias"], &report["transactions"], &report["teu"]],
        [&json!("desk"), &json!(2), &json!(31)]
    );
    let total = r#"quorate_lane_teu_total{lane="1",dataspace="1"} 31"#;
    assert!(tenants.get("/metrics", None, total).contains(total));

    let envelope = tenants.json(&format!("query relay desk {height}"));
    let check = |tenants: &Tenants, envelope: &Value| {
        fs::write(tenants.sandbox.path("envelope.json"), envelope.to_string()).unwrap();
        tenants.sandbox.run(&format!("verify envelope.json {GENESIS} --output json"))
    };
    assert_eq!(
        check(&tenants, &envelope).succeeded().json()["settlements"][0]["settlement"]["amount"],
        "7"
    );
    assert_eq!(
        [&envelope["epochs"], &envelope["signatures"]].map(|list| list.as_array().unwrap().len()),
        [1, 3]
    );
    let altered = alterations(&envelope);
    assert!(altered.len() > 80);
    check(&tenants, altered.last().unwrap()).failed(1, "is not valid");
    for altered in altered {
        let parsed = match serde_json::from_value::<RelayEnvelope>(altered.clone()) {
            Err(cause) if cause.to_string().contains("unknown field") => continue,
            parsed => parsed.unwrap(),
        };
        assert!(verify_relay(tenants.network.genesis(), &parsed).is_err(), "{altered:#}");
    }
    tenants.run(&format!("query relay core {height}")).failed(1, "has no transactions in block");

    let history = |tenants: &Tenants| -> Vec<Value> {
        let blocks = tenants.json("query lane desk")["blocks"].take();
        blocks.as_array().unwrap().iter().map(|block| block["transactions"].clone()).collect()
    };
    let ids = [json!([first["id"]]), json!([paid["id"]])];
    assert_eq!(history(&tenants), ids);
    (0..4).for_each(|node| tenants.network.kill(node));
    tenants.sandbox.start(&mut tenants.network);
    tenants.json("query kv a --linearizable");
    assert_eq!(history(&tenants), ids);
    let stored = |name: &str| tenants.sandbox.path("node3/data").join(name).exists();
    eventually("the lane is stored under its new name", || {
        stored("merge_ledger/lane_001_desk_merge.log") && stored("blocks/lane_001_desk")
    });
    assert!(stored("blocks/lane_000_core") && !stored("blocks/lane_001_till"));
}

#[test]
fn sixteen_validators_commit_through_collectors() {
    let sandbox = Sandbox::new();
    let mut network = sandbox.network(|testnet| testnet.validators = 16);
    let node = format!("--node {}", network.url(0));
    let report = sandbox.json(&format!("ops collectors {node}"));
    assert_eq!((&report["in_use"], &report["validators"]), (&json!(true), &json!(16)));
    let validators = &network.genesis().validators;
    let view = report["views"][0]["view"].as_u64().unwrap() as usize;
    let next_leaders = [1, 2].map(|ahead| validators[(view + ahead) % 16].key);
    assert_eq!(report["views"][0]["collectors"], json!(next_leaders));

    let put = |key: u32| {
        sandbox.json(&format!("tx put {key} v {DEV0} {node}"))["height"].as_u64().unwrap()
    };
    let height = (0..3).map(put).last().unwrap();
    sandbox.runtime.block_on(network.agreed_hash(height, PATIENCE)).unwrap();
    // These two collect together in one of the next views.
    [6, 7].into_iter().for_each(|node| network.kill(node));
    assert_eq!((3..9).map(put).last(), Some(height + 6));
}
