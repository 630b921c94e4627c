//! Joining a running chain, observers of observers, and guests.

use std::fs::{self, File};
use std::io::Write;
use std::net::{Ipv4Addr, SocketAddr, UdpSocket};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use quorate::api::json::batch;
use quorate::home::{Config, Genesis, SecretKey};
use quorate::localnet::{Localnet, Signal, free_base_port};
use quorate_actors::wire::{self, Answer, Holdings, Inquiry, MempoolFrame, Question, SyncFrame};
use quorate_actors::{Channel, Inbound, Inbox, Transport, system_time_ms, to_bytes};
use quorate_core::{Digest, PublicKey, Scheme};
use quorate_ledger::encode_record;
use quorate_net::{NetConfig, Network, Peer, PeerLimits};

use crate::harness::{BINARY, DEV0, PATIENCE, Sandbox, eventually, text};

const VERIFY: &str = "--verify --genesis node0/genesis.json";

fn peer_of(sandbox: &Sandbox, node: usize) -> (PublicKey, SocketAddr) {
    let file = |name| sandbox.path(format!("node{node}/{name}"));
    let key = SecretKey::read(&file("node.key")).unwrap().public_key();
    (key, Config::read(&file("config.toml")).unwrap().network.listen)
}

/// The command that makes the home of `node`, on free ports.
fn join(node: usize, (key, address): (PublicKey, SocketAddr), hash: Digest) -> String {
    let port = free_base_port(1).unwrap();
    format!(
        "init --home node{node} --peer-listen 127.0.0.1:{port} --api-listen 127.0.0.1:{} \
         --join {key}@{address} --genesis-hash {hash}",
        port + 1
    )
}

fn append_to_config(sandbox: &Sandbox, node: usize, lines: &str) {
    let file = File::options().append(true).open(sandbox.path(format!("node{node}/config.toml")));
    file.unwrap().write_all(lines.as_bytes()).unwrap();
}

/// Starts a node that was made after `network`, and waits until it is ready.
fn start_joiner(sandbox: &Sandbox, node: usize) -> Localnet {
    let mut joiner = Localnet::open(BINARY.as_ref(), &sandbox.path(".")).unwrap();
    joiner.start(node).unwrap();
    sandbox.runtime.block_on(joiner.wait_ready(PATIENCE)).unwrap();
    joiner
}

struct Deaf;

impl Inbox for Deaf {
    fn deliver(&self, _: Channel, _: Inbound) {}
    fn link(&self, _: PublicKey, _: bool) {}
}

/// A network with no node behind it.
fn bare_network(
    sandbox: &Sandbox,
    key: &SecretKey,
    genesis: Digest,
    peer: Peer,
    inbox: impl Inbox,
) -> Network {
    let _runtime = sandbox.runtime.enter();
    let (listen, limits) = ((Ipv4Addr::LOCALHOST, 0).into(), PeerLimits::default());
    let config = NetConfig { listen, seed: key.seed(), genesis, peers: vec![peer], limits };
    let network = Network::bind(config).unwrap();
    network.start(Arc::new(inbox));
    network
}

#[test]
fn a_joiner_needs_a_peer_and_a_hash_and_then_serves_all_that_a_validator_does() {
    let sandbox = Sandbox::new();
    let mut network = sandbox.network(|_| {});
    let (hash, host) = (network.genesis().hash(), peer_of(&sandbox, 0));
    for round in 0..12 {
        sandbox.json(&format!("tx put a {round} {DEV0} --node {}", network.url(1)));
    }

    let refused = sandbox.run(&join(4, host, hash)).failed(1, "does not list this node yet");
    append_to_config(&sandbox, 0, "[[peers]]\nkey = 7\n");
    network.signal(0, Signal::HUP).unwrap();
    let log_of = |node| fs::read_to_string(sandbox.path(format!("node{node}.log"))).unwrap();
    eventually("a bad file is refused", || log_of(0).contains("SIGHUP changes nothing"));
    let config = fs::read_to_string(sandbox.path("node0/config.toml")).unwrap();
    let printed = &refused.stderr[refused.stderr.find("[[peers]]").unwrap()..];
    let config = config.replace("[[peers]]\nkey = 7\n", printed);
    fs::write(sandbox.path("node0/config.toml"), config).unwrap();
    network.signal(0, Signal::HUP).unwrap();
    eventually("the joiner is listed", || {
        sandbox.run(&join(4, host, Digest::ZERO)).stderr.contains("is on another chain")
    });
    sandbox.run(&join(4, (peer_of(&sandbox, 1).0, host.1), hash)).failed(1, "another node answers");
    assert!(printed.contains(text(&sandbox.json(&join(4, host, hash))["public_key"])));

    // The second joiner is a guest of the first.
    let path = sandbox.path("node4/config.toml");
    let config = fs::read_to_string(&path).unwrap();
    fs::write(&path, config.replace("max_links = 0", "max_links = 1")).unwrap();
    let _first = start_joiner(&sandbox, 4);
    sandbox.json(&join(5, peer_of(&sandbox, 4), hash));
    let second = start_joiner(&sandbox, 5);
    let there = |line: &str| sandbox.json(&format!("{line} --node {}", second.url(5)));

    let height = there(&format!("tx put b up {DEV0}"))["height"].clone();
    sandbox.json(&format!("tx put b down {DEV0} --node {}", network.url(2)));
    assert_eq!(there(&format!("query kv b --linearizable {VERIFY}"))["value"], "down");
    fs::write(sandbox.path("envelope.json"), there(&format!("query relay 0 {height}")).to_string())
        .unwrap();
    sandbox.json("verify envelope.json --genesis node5/genesis.json");
    let status = there("ops status");
    assert_eq!((text(&status["role"]), status["sync"]["distance"].as_u64()), ("observer", Some(2)));
    assert_eq!(status["sync"]["sources"][0]["key"], peer_of(&sandbox, 4).0.to_string());

    sandbox.runtime.block_on(network.stop(0)).unwrap();
    eventually("it is cut off", || {
        there("ops status")["not_ready"].as_str().is_some_and(|why| why.contains("no quorum"))
    });
    sandbox.start(&mut network);
    eventually("it is ready again", || there("ops status")["ready"] == true);
    for node in 1..6 {
        let log = log_of(node);
        assert!(!log.lines().any(|line| line.contains("WARN quorate_net")), "node{node}: {log}");
    }
}

#[test]
fn a_joiner_takes_no_genesis_but_the_one_of_its_hash() {
    let sandbox = Sandbox::new();
    sandbox.json("testnet --chain-id real --validators 2 --out real");
    let genesis = Genesis::read(&sandbox.path("real/node0/genesis.json")).unwrap();
    let (hash, liar) = (genesis.hash(), SecretKey::generate());

    let silent = UdpSocket::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
    let line = join(0, (liar.public_key(), silent.local_addr().unwrap()), hash);
    sandbox.run(&line).failed(1, "can't reach the peer");
    sandbox.run(line.split(" --genesis-hash").next().unwrap()).failed(2, "--genesis-hash");

    let key = SecretKey::read(&sandbox.path("node0/node.key")).unwrap().public_key();
    let network = bare_network(&sandbox, &liar, hash, Peer { key, address: None }, Deaf);
    network.serve_genesis(sandbox.path("served.json"));
    let line = join(0, (liar.public_key(), network.local_address()), hash);
    let (mut richer, mut unsigned) = (genesis.clone(), genesis.clone());
    richer.accounts[0].balance += 1;
    unsigned.signatures.pop();
    for (served, cause) in [
        (richer.to_json(), "its hash is"),
        (unsigned.to_json(), "lacks the signatures"),
        ("<html>".to_owned(), "not valid JSON"),
    ] {
        fs::write(sandbox.path("served.json"), served).unwrap();
        sandbox.run(&line).failed(1, "served a false genesis").failed(1, cause);
        assert_eq!(fs::read_dir(sandbox.path("node0")).unwrap().count(), 2, "the key and its mark");
    }
    fs::write(sandbox.path("served.json"), genesis.to_json()).unwrap();
    sandbox.json(&line);
    sandbox.json(&line);
    assert_eq!(Genesis::read(&sandbox.path("node0/genesis.json")).unwrap(), genesis);
}

#[test]
fn guests_that_ask_for_all_they_can_stay_within_their_budget_while_commits_go_on() {
    const OUT: f64 = (1 << 20) as f64;
    let sandbox = Sandbox::new();
    let mut network = sandbox.network(|testnet| {
        testnet.application = quorate::home::ApplicationKind::Records;
        let guests = &mut testnet.config.guests;
        (guests.max_links, guests.max_links_per_address) = (16, 16);
        (guests.bytes_out_per_second, guests.transactions_per_second) = (OUT as u32, 100);
    });
    let (genesis, mut nonces) = (network.genesis().clone(), 0..);
    let mut record = |bytes: usize| {
        let nonce = nonces.next().unwrap();
        encode_record(&genesis.chain_id, system_time_ms() + 200_000, nonce, &vec![7; bytes])
    };
    let commit = |network: &Localnet, record| {
        let body = batch::join([record]).into();
        let sent = network.client(0).submit_batch(body, quorate::load::UNTIL_COMMITTED);
        assert_eq!(sandbox.runtime.block_on(sent).unwrap().committed, 1);
    };
    let figure = |network: &Localnet, name: &str| {
        let metrics = sandbox.runtime.block_on(network.client(0).metrics()).unwrap();
        let line = metrics.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(' '));
        line.unwrap().parse::<f64>().unwrap()
    };
    (0..10).for_each(|_| commit(&network, record(200_000)));

    let (start, (host, address)) = (Instant::now(), peer_of(&sandbox, 0));
    let peer = Peer { key: host, address: Some(address.to_string()) };
    let guest =
        |_| bare_network(&sandbox, &SecretKey::generate(), genesis.hash(), peer.clone(), Deaf);
    let guests: Vec<_> = (0..24).map(guest).collect();
    eventually("all places are taken", || figure(&network, "quorate_net_guests") == 16.0);
    sandbox.runtime.block_on(network.stop(1)).unwrap();
    sandbox.start(&mut network);

    let signers: Vec<_> = genesis.validators.iter().map(|validator| validator.key).collect();
    let inquiry = Inquiry { question: Question::High(Digest::ZERO), signers, hops: 8 };
    let flood = Instant::now();
    while flood.elapsed() < Duration::from_secs(4) {
        for guest in &guests {
            let records: Vec<_> = (0..20).map(|_| record(100)).collect();
            let sizes = records.iter().map(|record| record.len() as u32).collect();
            for (channel, frame) in [
                (
                    Channel::Mempool,
                    [to_bytes(&MempoolFrame::Batch(sizes)), records.concat()].concat(),
                ),
                (Channel::Sync, to_bytes(&SyncFrame::Request(1, u16::MAX))),
                (Channel::Sync, to_bytes(&SyncFrame::Inquiry(inquiry.clone()))),
                (Channel::Consensus, vec![9; 1000]),
                (Channel::Payload, vec![9; 1000]),
            ] {
                guest.send(&host, channel, &[frame.into()]);
            }
        }
        commit(&network, record(100));
    }

    let figure = |name| figure(&network, name);
    let sent = figure(r#"quorate_net_guest_bytes_total{flow="sent"}"#);
    let forwarded = figure("quorate_transactions_forwarded_total");
    // A rate allows a second's burst, and two answers are under way before they are counted.
    let seconds = start.elapsed().as_secs_f64() + 1.0;
    assert!(sent > OUT && sent < (seconds + 3.0) * OUT, "{sent} bytes in {seconds} s");
    assert!(
        forwarded >= 100.0 && forwarded <= seconds * 100.0 + 20.0,
        "{forwarded} in {seconds} s"
    );
    assert!(figure("quorate_guest_messages_dropped_total") > 0.0);
    assert_eq!((figure("quorate_peers"), figure("quorate_net_guests")), (3.0, 16.0));
    assert_eq!(figure("quorate_frames_undecodable_total"), 0.0, "no actor saw their junk");
}

#[test]
fn guests_are_turned_away_from_a_chain_with_a_restricted_lane_unless_they_may_see_it() {
    let sandbox = Sandbox::new();
    let mut network = sandbox.network(|testnet| testnet.config.guests.max_links = 4);
    let (hash, host, url) = (network.genesis().hash(), peer_of(&sandbox, 0), network.url(0));
    let enact = |name: &str, change: &str| {
        sandbox.json(&format!("lanes propose {change} --out {name} --node {url}"));
        for node in 0..3 {
            sandbox.run(&format!("lanes approve {name} --key node{node}/node.key")).succeeded();
        }
        sandbox.json(&format!("lanes submit {name} --key node0/node.key --node {url}"));
    };
    let edit_config = |node: usize, old: &str, new: &str| {
        let path = sandbox.path(format!("node{node}/config.toml"));
        fs::write(&path, fs::read_to_string(&path).unwrap().replace(old, new)).unwrap();
    };
    enact("vault.json", "add-dataspace vault");
    eventually("there is a snapshot", || {
        sandbox.json(&format!("ops snapshots --node {url}"))["snapshots"][0].is_object()
    });

    // A node that takes guests itself can still replace its state.
    sandbox.json(&format!("{} --from-snapshot", join(4, host, hash)));
    edit_config(4, "max_links = 0", "max_links = 1");
    let guest = start_joiner(&sandbox, 4);
    let ask = |what: &str| sandbox.json(&format!("ops {what} --node {}", guest.url(4)));
    let is_ready = || ask("status")["ready"] == true;
    assert_eq!(ask("snapshots")["snapshots"][0]["fetched"], true);

    let lane = "provision safe --dataspace vault --visibility restricted --account";
    enact("safe.json", &format!("{lane} {}", host.0));
    eventually("the guest is cut off", || !is_ready());
    sandbox.run(&join(5, host, hash)).failed(1, "does not list this node yet");

    sandbox.runtime.block_on(network.stop(0)).unwrap();
    sandbox.start(&mut network);
    sandbox.run(&join(5, host, hash)).failed(1, "does not list this node yet");

    sandbox.runtime.block_on(network.stop(0)).unwrap();
    edit_config(0, "see_restricted = false", "see_restricted = true");
    sandbox.start(&mut network);
    eventually("the guest is back", is_ready);
}

/// Passes on the frames of the sync channel.
struct Listener(mpsc::Sender<SyncFrame>);

impl Inbox for Listener {
    fn deliver(&self, channel: Channel, inbound: Inbound) {
        if channel == Channel::Sync {
            let _ = self.0.send(wire::open(&inbound.frame).unwrap().0);
        }
    }

    fn link(&self, _: PublicKey, _: bool) {}
}

#[test]
fn an_upstream_cannot_pass_a_linearizable_read_without_fresh_signatures() {
    let sandbox = Sandbox::new();
    let port = free_base_port(2).unwrap();
    sandbox.json(&format!(
        "testnet --chain-id a --validators 1 --observers 1 --base-port {port} --out ."
    ));
    let chain = Genesis::read(&sandbox.path("node0/genesis.json")).unwrap().chain();
    let validator = SecretKey::read(&sandbox.path("node0/node.key")).unwrap();
    let ((observer, address), liar) = (peer_of(&sandbox, 1), SecretKey::generate());
    append_to_config(&sandbox, 1, &format!("[[peers]]\nkey = \"{}\"\n", liar.public_key()));
    let path = sandbox.path("node1/config.toml");
    let config = fs::read_to_string(&path).unwrap();
    let config = config.replace("dial_validators = true", "dial_validators = false");
    fs::write(&path, config.replace("read_wait_ms = 5000", "read_wait_ms = 1500")).unwrap();

    let (sender, frames) = mpsc::channel();
    let peer = Peer { key: observer, address: Some(address.to_string()) };
    let network = bare_network(&sandbox, &liar, chain.genesis, peer, Listener(sender));
    // It signs with another key, then replays the validator's last answer, and then is honest.
    let (stage, mut stale) = (Arc::new(AtomicUsize::new(0)), Digest::ZERO);
    let upstream_stage = stage.clone();
    thread::spawn(move || {
        while let Ok(frame) = frames.recv_timeout(PATIENCE) {
            let reply = match frame {
                SyncFrame::Inquiry(Inquiry {
                    question: question @ Question::High(nonce), ..
                }) => {
                    let (key, signed) = match upstream_stage.load(Ordering::Relaxed) {
                        0 => {
                            stale = nonce;
                            (&liar, nonce)
                        }
                        1 => (&validator, stale),
                        _ => (&validator, nonce),
                    };
                    let message = to_bytes(&(*b"quorate high 1\0\0", &chain, signed, 0u64));
                    let (signer, signature) = (validator.public_key(), key.signer().sign(&message));
                    SyncFrame::Answer(Answer { question, signer, height: 0, signature })
                }
                _ => SyncFrame::Holds(Holdings {
                    first: 1,
                    height: 0,
                    distance: Some(0),
                    current: true,
                }),
            };
            network.send(&observer, Channel::Sync, &[to_bytes(&reply).into()]);
        }
    });

    let node = start_joiner(&sandbox, 1);
    let passes = || {
        let url = format!("http://127.0.0.1:{}/v1/kv/a?consistency=linearizable", port + 3);
        let client = quorate::client::plain_http().no_proxy().build().unwrap();
        sandbox.runtime.block_on(async { client.get(url).send().await }).unwrap().status() == 404
    };
    for _ in 0..2 {
        assert!(!passes());
        stage.fetch_add(1, Ordering::Relaxed);
    }
    eventually("a true answer passes", passes);
    let metrics = sandbox.runtime.block_on(node.client(1).metrics()).unwrap();
    assert!(!metrics.contains("quorate_messages_refused_total 0\n"));
}
