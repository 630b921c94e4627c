//! Nodes that a builder starts in this process, with parts of their own.

#[path = "../../examples/embedded/auctions.rs"]
mod auctions;

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use bytes::Bytes;
use futures_util::future::join_all;
use quorate::client::{Client, NodeUrl};
use quorate::home::{ApplicationKind, CONFIG_FILE, Config, Home};
use quorate::{NodeBuilder, Replace, RunningNode, embed};
use quorate_actors::log::{Log, LogOptions};
use quorate_actors::replace::{OpenStore, StoreSeat};
use quorate_actors::{
    Channel, Event, Fatal, Inbound, Inbox, Role, Storage, Transport, system_time_ms,
};
use quorate_core::PublicKey;
use quorate_ledger::{Signer, encode_record};
use serde_json::{Value, json};

use crate::fixture::{CHAIN, Reply, eventually, home, in_time, key};

fn with_auctions(home: &Path) -> NodeBuilder {
    NodeBuilder::new(home).application(|seat| embed::install(&seat, auctions::Auctions))
}

fn call(chain: &str, who: u8, call: Value) -> Vec<u8> {
    let (signer, expiry_ms) = (Signer::from_seed([who; 32]).unwrap(), system_time_ms() + 200_000);
    embed::sign_call(&signer, &chain.parse().unwrap(), expiry_ms, rand::random(), &call.to_string())
}

fn http() -> reqwest::Client {
    quorate::client::plain_http().no_proxy().pool_max_idle_per_host(0).build().unwrap()
}

async fn send(node: &RunningNode, transaction: Vec<u8>) -> Reply {
    let url = format!("http://{}/v1/transactions?wait=commit", node.api_address());
    Reply::to(http().post(url).body(transaction)).await
}

async fn query(node: &RunningNode, path: &str) -> Reply {
    Reply::to(http().get(format!("http://{}/v1/app/{path}", node.api_address()))).await
}

#[tokio::test(flavor = "multi_thread")]
async fn rules_get_signed_calls_receipts_queries_and_a_state_that_lasts() {
    let dir = home(ApplicationKind::Custom, 1, |_| {});
    let node = with_auctions(dir.path()).start().await.unwrap();
    let open = json!({"open": {"lot": "clock", "reserve": 5, "seconds": 3600}});
    let bid = |amount| json!({"bid": {"lot": "clock", "amount": amount}});
    for (who, said, error) in [
        (1, open.clone(), None),
        (2, open, Some("there is a lot \"clock\" already")),
        (2, bid(7), None),
        (3, bid(6), Some("the best bid is 7")),
    ] {
        let receipt = &send(&node, call(CHAIN, who, said)).await.ok()["receipt"];
        assert_eq!(
            (&receipt["success"], receipt["error"].as_str()),
            (&json!(error.is_none()), error)
        );
    }

    let mut forged = call(CHAIN, 3, bid(9));
    *forged.last_mut().unwrap() ^= 1;
    for (transaction, cause) in [
        (forged, "signature is not valid"),
        (call("elsewhere", 3, bid(9)), "another chain"),
        (call(CHAIN, 3, json!({"ste\nal": {}})), "unknown variant `ste al`"),
        (call(CHAIN, 3, bid(9))[..40].to_vec(), "cut short"),
    ] {
        let problem = send(&node, transaction).await.with_status(400);
        assert!(problem["detail"].as_str().unwrap().contains(cause), "{problem}");
    }

    node.stop().await.unwrap();
    let node = with_auctions(dir.path()).start().await.unwrap();
    let lot = query(&node, "lots/clock?consistency=linearizable").await.ok();
    let bidder = Signer::from_seed([2; 32]).unwrap().public_key();
    assert_eq!(lot["value"]["best"], json!({"bidder": bidder, "amount": 7}));
    assert_eq!(lot["height"], 4);
    // The second `open` had counted itself before it failed.
    assert_eq!(query(&node, "totals").await.ok()["value"], json!({"opened": 1}));
    let client = Client::new([NodeUrl::of_listener(node.api_address())]).unwrap();
    assert_eq!(client.app("lots/clock", Default::default()).await.unwrap().value, lot["value"]);
    query(&node, "lots/vase").await.problem(404, "not_found", "at height 4");
    node.stop().await.unwrap();
}

#[tokio::test(flavor = "multi_thread")]
async fn a_program_and_a_chain_must_have_the_same_kind_of_application() {
    let refusal = async |builder: NodeBuilder| builder.start().await.err().unwrap().to_string();
    let [custom, ledger] =
        [ApplicationKind::Custom, ApplicationKind::Ledger].map(|kind| home(kind, 1, |_| {}));
    assert!(refusal(NodeBuilder::new(custom.path())).await.contains("this program does not have"));
    assert!(refusal(with_auctions(ledger.path())).await.contains("--application custom"));
    let broken = NodeBuilder::new(ledger.path()).store(|_| Err(Fatal("no database".into())));
    assert_eq!(refusal(broken).await, "no database");
}

/// Rules whose queries are counted, and then wait for as long as the test holds the lock.
#[derive(Clone, Default)]
struct Slow(Arc<(AtomicUsize, tokio::sync::Mutex<()>)>);

impl embed::Rules for Slow {
    type Call = Value;

    fn execute(&self, _: Value, _: embed::Caller, _: &mut embed::State) -> Result<(), String> {
        Ok(())
    }

    fn query(&self, _: &str, _: &mut embed::Read) -> Option<Value> {
        self.0.0.fetch_add(1, Ordering::Relaxed);
        drop(self.0.1.blocking_lock());
        Some(Value::Null)
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn metrics_and_health_are_served_while_clients_hold_every_reader() {
    const READERS: usize = 8;
    let (dir, slow) = (home(ApplicationKind::Custom, 1, |_| {}), Slow::default());
    let rules = slow.clone();
    let builder =
        NodeBuilder::new(dir.path()).application(move |seat| embed::install(&seat, rules.clone()));
    let node = builder.start().await.unwrap();
    let held = slow.0.1.lock().await;
    let watch = async {
        eventually(async || slow.0.0.load(Ordering::Relaxed) == READERS).await;
        for path in ["metrics", "v1/diagnosis", "v1/consensus/status"] {
            let reply = http().get(format!("http://{}/{path}", node.api_address())).send();
            assert_eq!(in_time(reply).await.unwrap().status(), 200, "{path}");
        }
        drop(held);
    };
    let (replies, ()) = tokio::join!(join_all((0..READERS).map(|_| query(&node, "a"))), watch);
    assert!(replies.iter().all(|reply| reply.status == 200));
    node.stop().await.unwrap();
}

/// Rules that panic at any call. The count of their `Arc` shows whether a node still has them.
struct Brittle {
    _held: Arc<()>,
}

impl embed::Rules for Brittle {
    type Call = Value;

    fn execute(&self, _: Value, _: embed::Caller, _: &mut embed::State) -> Result<(), String> {
        panic!("the rules broke")
    }

    fn query(&self, _: &str, _: &mut embed::Read) -> Option<Value> {
        None
    }
}

impl Drop for Brittle {
    fn drop(&mut self) {
        std::thread::sleep(Duration::from_millis(100));
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_node_that_has_failed_lets_go_of_its_home_before_it_says_why() {
    let (dir, held) = (home(ApplicationKind::Custom, 1, |_| {}), Arc::new(()));
    let lent = Arc::downgrade(&held);
    let rules = move || Brittle { _held: lent.upgrade().unwrap() };
    let builder =
        NodeBuilder::new(dir.path()).application(move |seat| embed::install(&seat, rules()));
    let node = builder.start().await.unwrap();
    // The node may fail before it replies.
    let _ = node.submit(vec![call(CHAIN, 1, json!(null)).into()]).await;
    let cause = in_time(async {
        node.ended().await;
        node.stop().await.unwrap_err().to_string()
    });
    assert!(cause.await.contains("the rules broke"));
    assert_eq!(Arc::strong_count(&held), 1, "the failed node still has its application");
    with_auctions(dir.path()).start().await.unwrap().stop().await.unwrap();
}

/// Nodes of one process, which call each other's inboxes.
#[derive(Clone, Default)]
struct Hub(Arc<Mutex<BTreeMap<PublicKey, Arc<dyn Inbox>>>>);

struct Port(Hub, PublicKey);

impl Transport for Port {
    fn send(&self, to: &PublicKey, channel: Channel, parts: &[Bytes]) {
        if let Some(inbox) = self.0.0.lock().unwrap().get(to) {
            let (frame, permit) = (parts.concat().into(), Box::new(()));
            inbox.deliver(channel, Inbound { from: self.1, frame, permit });
        }
    }
}

impl Hub {
    fn join(&self, builder: NodeBuilder) -> NodeBuilder {
        let hub = self.clone();
        builder.transport(move |seat| {
            let mut inboxes = hub.0.lock().unwrap();
            inboxes.insert(seat.me, seat.inbox.clone());
            for peer in seat.peers.borrow().iter() {
                if let Some(inbox) = inboxes.get(&peer.key) {
                    inbox.link(seat.me, true);
                    seat.inbox.link(peer.key, true);
                }
            }
            Ok(Port(hub.clone(), seat.me))
        })
    }
}

fn own_store(seat: StoreSeat<'_>) -> Result<OpenStore, Fatal> {
    let (mut log, mut recovered) =
        Log::open_shared(seat.disk()?, seat.genesis, LogOptions::default())?;
    if recovered.safety.is_none()
        && let Some(safety) = seat.take_lease()?
    {
        log.write_safety(&safety, &[])?;
        log.sync()?;
        recovered.safety = Some(safety);
    }
    Ok(OpenStore { archive: log.archive(), storage: Box::new(log), recovered })
}

#[tokio::test(flavor = "multi_thread")]
async fn two_validators_commit_over_their_own_transport_and_store() {
    let (first, second) = (home(ApplicationKind::Records, 2, |_| {}), tempfile::tempdir().unwrap());
    let genesis = Home::load(first.path()).unwrap().genesis;
    let config = Config::read(&first.path().join(CONFIG_FILE)).unwrap();
    Home::init(second.path(), config, genesis, key(2)).unwrap();

    let hub = Hub::default();
    let start = async |dir: &Path| hub.join(NodeBuilder::new(dir)).store(own_store).start().await;
    let nodes = [start(first.path()).await.unwrap(), start(second.path()).await.unwrap()];
    let mut events = nodes[1].events().await.unwrap();
    let record = encode_record(&CHAIN.parse().unwrap(), system_time_ms() + 200_000, 0, b"hello");
    let (id, _) = nodes[0].submit(vec![record.into()]).await.unwrap().remove(0);
    let block = loop {
        if let Event::Committed(block) = in_time(events.recv()).await.unwrap() {
            break block;
        }
    };
    assert_eq!(block.payload.transactions()[0].id, id);
    eventually(async || nodes[0].tip().await.unwrap().value == block.value).await;
    for node in nodes {
        node.stop().await.unwrap();
    }

    // The lease has moved, so the stock log can't vote against what the other store remembers.
    let stock = NodeBuilder::new(first.path()).start().await.unwrap();
    assert_eq!(stock.status().await.unwrap().role, Role::Mute);
    stock.stop().await.unwrap();
}
