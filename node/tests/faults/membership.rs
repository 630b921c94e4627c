//! Validators and limits that change on a running chain.

use std::fs;
use std::net::SocketAddr;
use std::ops::Range;

use quorate::api::json::{Role, ValidatorsReply};
use quorate::client::Client;
use quorate::home::{
    ApplicationKind, CONFIG_FILE, Config, GENESIS_FILE, KEY_FILE, Mode, PeerConfig, SecretKey,
};
use quorate::localnet::Testnet;
use quorate_core::{Height, PublicKey};

use crate::cluster::{Cluster, assert_has};
use crate::harness::{Ended, eventually};
use crate::traffic::{GENTLE, Load, Pace};

impl Cluster {
    /// Four running validators, and stopped nodes that no configuration names.
    fn with_strangers(strangers: usize, shape: impl FnOnce(&mut Testnet)) -> Self {
        let mut cluster = Self::written(|testnet| {
            testnet.observers = strangers;
            shape(testnet);
        });
        (0..4 + strangers).for_each(|node| cluster.configure(node, |it| it.peers.clear()));
        cluster.start_ready(0..4);
        cluster
    }

    fn configure(&self, node: usize, edit: impl FnOnce(&mut Config)) {
        crate::twins::configure(&self.network.home(node), edit);
    }

    fn start_ready(&mut self, nodes: Range<usize>) {
        nodes.clone().for_each(|node| self.network.start(node).unwrap());
        nodes.for_each(|node| self.ask(node, async |client| client.ready().await).unwrap());
    }

    fn key(&self, node: usize) -> PublicKey {
        SecretKey::read(&self.network.home(node).join(KEY_FILE)).unwrap().public_key()
    }

    fn address(&self, node: usize) -> SocketAddr {
        Config::read(&self.network.home(node).join(CONFIG_FILE)).unwrap().network.listen
    }

    /// `flag`, once for each of `nodes`.
    fn naming(&self, flag: &str, nodes: Range<usize>) -> String {
        let name = |node| match flag {
            "--remove" => format!("{flag} {} ", self.key(node)),
            _ => format!("{flag} {}@{} ", self.key(node), self.address(node)),
        };
        nodes.map(name).collect()
    }

    fn roster(&self, node: usize) -> ValidatorsReply {
        self.ask(node, async |client| client.validators().await).unwrap()
    }

    fn await_online(&self, viewer: usize, nodes: Range<usize>) {
        for key in nodes.map(|node| self.key(node)) {
            let online = || self.roster(viewer).nodes().any(|it| it.key == key && it.online);
            eventually("a node that is online", online);
        }
    }

    fn run_at(&self, node: usize, line: &str) -> Ended {
        self.sandbox.run(&format!("{line} --node {} --output json", self.network.url(node)))
    }

    /// Proposes `changes`, and has `operators` approve them.
    #[track_caller]
    fn approved(&self, operators: Range<usize>, changes: &str) {
        let _ = fs::remove_file(self.sandbox.path("proposal.json"));
        self.run_at(operators.start, &format!("validators propose {changes}")).succeeded();
        for node in operators {
            self.sandbox
                .json(&format!("validators approve proposal.json --key node{node}/node.key"));
        }
    }

    fn submit(&self, node: usize, flags: &str) -> Ended {
        self.run_at(
            node,
            &format!("validators submit proposal.json --key node{node}/node.key {flags}"),
        )
    }

    /// Gives the height of the block that ended the epoch.
    #[track_caller]
    fn enact(&mut self, operators: Range<usize>, changes: &str) -> Height {
        self.approved(operators.clone(), changes);
        // The command signs anew each time, and a short lifetime may pass before the commit.
        let mut last = None;
        eventually("a submission that does not expire", || {
            let ended = last.insert(self.submit(operators.start, ""));
            !ended.stderr.contains("the transaction expired")
        });
        self.count_governed(last.unwrap())
    }

    #[track_caller]
    fn count_governed(&mut self, command: Ended) -> Height {
        self.governed += 1;
        command.succeeded().json()["height"].as_u64().unwrap()
    }

    /// Readmits `node`, and stops another, so that the audit's block needs its vote.
    #[track_caller]
    pub fn readmit_and_audit(&mut self, node: usize) {
        eventually("a mute node", || self.consensus(node).role == Role::Mute);
        assert_has(&self.consensus(node).warnings.join("\n"), &["quorate validators readmit"]);
        let readmit = format!("validators readmit --key node{node}/node.key");
        self.count_governed(self.run_at(node, &readmit));
        self.stop((node + 1) % 4);
        self.audit(&[]);
    }

    fn load_on(&self, nodes: Range<usize>, pace: Pace) -> Load {
        let client = Client::new(nodes.map(|node| self.network.url(node))).unwrap();
        Load(self.sandbox.runtime.spawn(self.traffic.clone().send_forever(client, pace)))
    }

    fn time_of(&self, node: usize, height: Height) -> u64 {
        self.ask(node, async |client| client.block(height).await).unwrap().time_ms
    }
}

#[test]
fn four_validators_become_seven_and_then_four_others_under_load() {
    let mut cluster = Cluster::with_strangers(8, |_| {});
    let old_load = cluster.load_on(0..4, GENTLE);
    cluster.progress(3);
    let first = cluster.enact(0..3, &cluster.naming("--invite", 4..12));
    cluster.start_ready(4..11);
    cluster.await_online(0, 4..11);
    let new_load = cluster.load_on(7..11, GENTLE);

    let grown = cluster.enact(0..3, &cluster.naming("--add", 4..7));
    cluster.progress(8);
    assert_eq!(cluster.roster(0).validators.len(), 7);
    cluster.await_online(0, 4..11);
    let swapped =
        cluster.enact(0..5, &(cluster.naming("--add", 7..11) + &cluster.naming("--remove", 0..7)));

    // A removed node still answers its clients, and says when it may stop.
    cluster.commit(6, 2);
    for node in 0..7 {
        eventually("the handover", || cluster.log(node).contains("this node may stop"));
        assert!(cluster.roster(node).handed_over);
    }
    drop(old_load);
    (0..7).for_each(|node| cluster.stop(node));
    cluster.progress(8);
    drop(new_load);
    cluster.audit(&[]);

    let times: Vec<_> = (first..=swapped + 8).map(|height| cluster.time_of(7, height)).collect();
    let gaps: Vec<_> = times.windows(2).map(|pair| pair[1] - pair[0]).collect();
    let after = [grown, swapped].map(|height| gaps[(height - first) as usize]);
    println!("longest gap: {} ms; after the changes: {after:?} ms", gaps.iter().max().unwrap());
    let verify = "query kv 0 --linearizable --verify --genesis node0/genesis.json";
    cluster.run_at(8, verify).succeeded();

    // A node that has been off all along knows only peers that are gone. One new peer is enough.
    let (key, address) = (cluster.key(9), Some(cluster.address(9).to_string()));
    cluster.configure(11, |config| config.peers.push(PeerConfig { key, address }));
    cluster.network.start(11).unwrap();
    cluster.await_online(7, 11..12);
    cluster.commit(11, 1);
}

#[test]
fn an_offline_validator_is_added_and_started_and_the_leader_is_removed() {
    let mut cluster = Cluster::with_strangers(1, |_| {});
    let _load = cluster.load_on(0..4, GENTLE);
    cluster.enact(0..3, &cluster.naming("--add", 4..5));
    cluster.progress(6);
    cluster.start_ready(4..5);
    cluster.progress(6);
    // Node 1 leads the first view of every epoch.
    cluster.enact(0..4, &cluster.naming("--remove", 1..2));
    cluster.progress(6);
    [1, 2].into_iter().for_each(|node| cluster.stop(node));
    cluster.progress(3);
    cluster.audit(&[]);
}

#[test]
fn an_empty_set_is_refused_and_a_set_without_a_quorum_online_takes_a_flag() {
    let mut cluster = Cluster::with_strangers(2, |_| {});
    let everyone = format!("validators propose {}", cluster.naming("--remove", 0..4));
    cluster.run_at(0, &everyone).failed(1, "the validator set would be empty");
    cluster.commit(0, 1);

    cluster.await_online(0, 0..4);
    cluster.approved(0..3, &cluster.naming("--add", 4..6));
    let refusal = cluster.submit(0, "").failed(1, "only 4 of the 6 new validators are online");
    assert_has(&refusal.stderr, &[&cluster.key(5).to_string(), "--allow-offline"]);
    cluster.count_governed(cluster.submit(0, "--allow-offline"));
    cluster.not_ready(0, "and 5 are needed");
    assert!(!cluster.roster(0).handed_over);
    cluster.start_ready(4..5);
    cluster.audit(&[]);
    cluster.submit(0, "").failed(1, "is at revision 1");
}

#[test]
fn newcomers_that_could_not_dial_each_other_take_a_flag() {
    let mut cluster = Cluster::with_strangers(2, |_| {});
    let (first, second) = (cluster.key(4), cluster.key(5));
    cluster.enact(0..3, &format!("--invite {first} --invite {second}"));
    cluster.start_ready(4..6);
    cluster.await_online(0, 0..6);
    let leave = cluster.naming("--remove", 0..4);
    cluster.approved(0..3, &format!("--add {first} --add {second} {leave}"));
    cluster.submit(0, "").failed(1, "have no address");

    // One address is enough for two.
    let changes = format!("{} --add {second} {leave}", cluster.naming("--add", 4..5));
    cluster.enact(0..3, &changes);
    cluster.commit(5, 1);
}

#[test]
fn a_key_is_rotated_and_the_old_one_is_cut_off() {
    let mut cluster = Cluster::with_strangers(1, |_| {});
    cluster.enact(0..3, &cluster.naming("--invite", 4..5));
    cluster.start_ready(4..5);
    cluster.await_online(0, 0..5);
    // Leavers are linked to for as long as a transaction lives.
    cluster.enact(0..3, "--limit max_lifetime_ms=8000");
    cluster.enact(0..3, &format!("--rotate {}={}", cluster.key(3), cluster.key(4)));
    assert_eq!(cluster.roster(0).validators[3].key, cluster.key(4));

    eventually("the old key's links to end", || cluster.consensus(3).peers.is_empty());
    let client = cluster.network.client(3);
    let refusal = cluster.block_on(client.submit(cluster.traffic.transaction(1), None));
    assert_has(&refusal.unwrap_err().to_string(), &["no longer a validator"]);
    cluster.stop(3);

    cluster.enact(0..3, "--limit max_lifetime_ms=300000");
    cluster.stop(2);
    cluster.audit(&[]);
}

#[test]
fn a_key_is_replaced_in_its_home() {
    let mut cluster = Cluster::new();
    let (old, new) = (cluster.key(3), SecretKey::generate());
    cluster.await_online(0, 0..4);
    cluster.enact(0..3, &format!("--rotate {old}={}", new.public_key()));
    cluster.stop(3);
    let key_file = cluster.network.home(3).join(KEY_FILE);
    fs::remove_file(&key_file).unwrap();
    new.write_new(&key_file).unwrap();
    cluster.start_ready(3..4);
    cluster.stop(2);
    cluster.audit(&[]);
}

#[test]
fn the_others_dial_a_validator_at_its_new_address() {
    let mut cluster = Cluster::new();
    cluster.stop(3);
    let mut moved = cluster.address(3);
    moved.set_port(moved.port() + 2);
    cluster.configure(3, |config| config.network.listen = moved);
    // It knows no address, so it can't dial. Its state root is the same all the same.
    let mut genesis = cluster.network.genesis().clone();
    genesis.validators.iter_mut().for_each(|validator| validator.address = None);
    fs::write(cluster.network.home(3).join(GENESIS_FILE), genesis.to_json()).unwrap();
    fs::remove_dir_all(cluster.data(3, "state")).unwrap();
    cluster.network.start(3).unwrap();
    cluster.not_ready(3, "waiting to hear");

    cluster.enact(0..3, &cluster.naming("--address", 3..4));
    assert_eq!(cluster.roster(0).validators[3].address, Some(moved.to_string()));
    cluster.stop(0);
    cluster.audit(&[]);
}

#[test]
fn new_limits_hold_from_the_next_block_on_through_restarts_replay_and_sync() {
    let mut cluster = Cluster::shaped(|testnet| testnet.limits.max_transaction_bytes = 8 << 10);
    cluster.stop(3);
    let submit = |cluster: &Cluster, node, transaction: &bytes::Bytes| {
        cluster.ask(node, async |client| client.submit(transaction.clone(), None).await)
    };
    let large = cluster.traffic.transaction(20 << 10);
    assert_has(&submit(&cluster, 0, &large).unwrap_err().to_string(), &["8192"]);
    cluster.enact(0..3, "--limit max_transaction_bytes=32768");
    cluster.send(0, &large);

    let load = cluster.load_on(0..3, Pace { transactions: 12, ..GENTLE });
    let lower = "--limit max_transaction_bytes=4096 --limit max_block_transactions=2";
    let changed = cluster.enact(0..3, lower);
    cluster.progress(12);
    drop(load);

    // One node replays its log, one restarts, and one downloads blocks of all three epochs.
    [1, 2].into_iter().for_each(|node| cluster.stop(node));
    fs::remove_dir_all(cluster.data(1, "state")).unwrap();
    cluster.start_all();
    let load = cluster.load(Pace { transactions: 12, ..GENTLE });
    cluster.progress(12);
    drop(load);
    cluster.audit(&[]);
    for node in 0..4 {
        let refusal = submit(&cluster, node, &cluster.traffic.transaction(5000)).unwrap_err();
        assert_has(&refusal.to_string(), &["4096"]);
    }
    let size =
        |height| cluster.ask(3, async |it| it.block(height).await).unwrap().transactions.len();
    assert_eq!((changed + 1..=cluster.traffic.height()).map(size).max(), Some(2));
}

#[test]
fn a_shorter_lifetime_lets_nothing_run_twice() {
    let mut cluster = Cluster::new();
    let early = cluster.traffic.transaction(1);
    let ran_at = cluster.send(0, &early).height;
    let shortened = cluster.enact(0..3, "--limit max_lifetime_ms=6000");
    let then_ms = cluster.time_of(0, shortened);
    eventually("the short lifetime's end", || quorate_actors::system_time_ms() > then_ms + 6000);
    cluster.enact(0..3, "--limit collectors=1");

    // The nodes start with a lifetime that does not reach back to the transaction's block.
    (0..4).for_each(|node| cluster.stop(node));
    cluster.start_all();
    cluster.enact(0..3, "--limit max_lifetime_ms=300000");
    assert_eq!(cluster.send(0, &early).height, ran_at);
    cluster.audit(&[]);
}

#[test]
fn only_its_own_key_and_its_present_number_readmit_a_validator() {
    let mut cluster = Cluster::new();
    cluster
        .run_at(3, "validators readmit --key node3/node.key")
        .failed(1, "is not a mute validator");
    let number = |cluster: &Cluster| cluster.ask(3, async |it| it.readmission().await).unwrap();
    cluster.stop(3);
    fs::remove_dir_all(cluster.data(3, "")).unwrap();
    cluster.start_all();
    let stale = number(&cluster).number;
    assert_eq!(number(&cluster).number, stale);
    cluster
        .run_at(3, "validators readmit --key node2/node.key")
        .failed(1, "not the key of the mute");

    cluster.stop(3);
    cluster.start_all();
    let present = number(&cluster).number;
    for (node, number) in [(3, stale), (2, present)] {
        let key = SecretKey::read(&cluster.network.home(node).join(KEY_FILE)).unwrap();
        let signer = quorate_ledger::Signer::from_seed(key.seed()).unwrap();
        let request = [quorate_ledger::Instruction::Readmit { number }];
        let (chain, expiry_ms) =
            (&cluster.network.genesis().chain_id, quorate_actors::system_time_ms() + 200_000);
        cluster.send(
            3,
            &quorate_ledger::sign_transaction(&signer, chain, expiry_ms, 0, &request).into(),
        );
        cluster.governed += 1;
    }
    assert_eq!(cluster.consensus(3).epoch, 2);
    cluster.audit(&[3]);
}

#[test]
fn under_stake_limits_are_governed_and_a_validator_is_readmitted() {
    let mut cluster =
        Cluster::shaped(|testnet| (testnet.mode, testnet.staking.min_fee) = (Mode::Npos, 0));
    let removal = format!("validators propose {}", cluster.naming("--remove", 0..1));
    cluster.run_at(0, &removal).failed(1, "in npos mode stake elects the validators");
    cluster.enact(0..3, "--limit max_block_transactions=100");
    cluster.stop(3);
    fs::remove_dir_all(cluster.data(3, "")).unwrap();
    cluster.start_all();
    cluster.readmit_and_audit(3);
    assert_eq!(cluster.roster(3).limits.max_block_transactions, 100);
}

#[test]
fn a_chain_of_records_lists_its_validators_and_says_that_they_are_fixed() {
    let cluster = Cluster::shaped(|testnet| testnet.application = ApplicationKind::Records);
    assert_eq!(cluster.run_at(0, "validators list").succeeded().json()["quorum"], 3);
    cluster.run_at(0, "validators propose --limit collectors=1").failed(1, "of genesis for good");
    cluster.run_at(0, "validators readmit --key node0/node.key").failed(1, "readmits nobody");
}
