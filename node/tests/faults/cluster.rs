//! A network under test, and what must hold of it after any fault.

use std::collections::HashMap;
use std::fs;
use std::net::Ipv4Addr;
use std::path::PathBuf;
use std::sync::Arc;
use std::thread;

use bytes::Bytes;
use quorate::api::json::{ConsensusReply, Consistency, ReadQuery, Role, TransactionReply};
use quorate::client::{Client, ClientError};
use quorate::home::{ApplicationKind, SecretKey};
use quorate::localnet::{Localnet, Signal, Testnet, account_file};
use quorate_core::{Digest, Height};
use quorate_ledger::Signer;
use tokio::sync::{Semaphore, SemaphorePermit};

use crate::harness::{Ended, PATIENCE, Sandbox, eventually};
use crate::traffic::{Load, Pace, Traffic, counter};

/// How many networks run at once, however many tests do.
static NETWORKS: Semaphore = Semaphore::const_new(3);
pub const VIEW_TIMEOUT_MS: u64 = 200;
pub const ALL: [usize; 4] = [0, 1, 2, 3];

pub struct Cluster {
    pub network: Localnet,
    pub traffic: Arc<Traffic>,
    pub sandbox: Sandbox,
    /// How many committed transactions were not the traffic's.
    pub governed: u64,
    _turn: SemaphorePermit<'static>,
}

impl Cluster {
    /// Four validators of a ledger, all ready.
    pub fn new() -> Self {
        Self::shaped(|_| {})
    }

    pub fn shaped(shape: impl FnOnce(&mut Testnet)) -> Self {
        let mut cluster = Self::written(shape);
        cluster.start_all();
        cluster
    }

    /// The homes, with no node started.
    pub fn written(shape: impl FnOnce(&mut Testnet)) -> Self {
        let sandbox = Sandbox::new();
        let _turn = sandbox.runtime.block_on(NETWORKS.acquire()).unwrap();
        let network = sandbox.homes(|testnet| {
            testnet.config.consensus.view_timeout_ms = VIEW_TIMEOUT_MS;
            testnet.config.consensus.max_view_timeout_ms = 5_000;
            shape(testnet);
            // On an address of its own, no other network can take the ports of a stopped node.
            let host = Ipv4Addr::new(127, rand::random_range(1..255), rand::random(), 1);
            testnet.hosts = vec![host.to_string(); testnet.size()];
        });
        let signer = (network.genesis().application == ApplicationKind::Ledger).then(|| {
            let key = SecretKey::read(&account_file(&sandbox.path(""), 0)).unwrap();
            Signer::from_seed(key.seed()).unwrap()
        });
        let traffic = Traffic::new(network.genesis(), signer);
        Self { network, traffic, sandbox, governed: 0, _turn }
    }

    pub fn block_on<T>(&self, future: impl Future<Output = T>) -> T {
        self.sandbox.runtime.block_on(future)
    }

    /// Asks `node` until it gives an answer or an error that will not pass.
    #[track_caller]
    pub fn ask<T>(
        &self,
        node: usize,
        request: impl AsyncFn(&Client) -> Result<T, ClientError>,
    ) -> Result<T, ClientError> {
        let mut answer = None;
        eventually(&format!("an answer from node{node}"), || {
            let reply = self.block_on(request(self.network.client(node)));
            !answer.insert(reply).as_ref().is_err_and(ClientError::is_transient)
        });
        answer.unwrap()
    }

    #[track_caller]
    pub fn consensus(&self, node: usize) -> ConsensusReply {
        self.ask(node, async |client| client.consensus().await).unwrap()
    }

    /// Waits until `node` acknowledges `transaction`.
    #[track_caller]
    pub fn send(&self, node: usize, transaction: &Bytes) -> TransactionReply {
        let commit = self.network.client(node).commit(transaction.clone(), PATIENCE);
        let reply = self.block_on(commit).unwrap();
        assert!(reply.receipt.as_ref().is_some_and(|receipt| receipt.success), "{reply:?}");
        self.traffic.note(&reply);
        reply
    }

    /// Signs anew until a transaction commits, since a short lifetime may pass first.
    #[track_caller]
    pub fn commit_within_lifetime(
        &self,
        node: usize,
        sign: impl Fn() -> Bytes,
    ) -> (Bytes, TransactionReply) {
        let mut committed = None;
        eventually("a commit", || {
            let transaction = sign();
            let reply =
                self.block_on(self.network.client(node).commit(transaction.clone(), PATIENCE));
            committed = reply.ok().filter(|it| it.height.is_some()).map(|it| (transaction, it));
            committed.is_some()
        });
        committed.unwrap()
    }

    /// Commits `count` new blocks through `node`, and gives the last one's height.
    #[track_caller]
    pub fn commit(&self, node: usize, count: usize) -> Height {
        for _ in 0..count {
            self.send(node, &self.traffic.transaction(100));
        }
        self.traffic.height()
    }

    pub fn load(&self, pace: Pace) -> Load {
        let sending =
            self.traffic.clone().send_forever(self.network.client_of_all().unwrap(), pace);
        Load(self.sandbox.runtime.spawn(sending))
    }

    /// Waits until the load has been acknowledged at `blocks` more heights than now.
    #[track_caller]
    pub fn progress(&mut self, blocks: Height) {
        let goal = self.traffic.height() + blocks;
        eventually("more blocks", || {
            self.network.check_running().unwrap();
            self.traffic.height() >= goal
        });
    }

    /// Sends SIGKILL to all of `nodes` before it waits for any.
    pub fn kill(&mut self, nodes: &[usize]) {
        self.network.check_running().unwrap();
        nodes.iter().for_each(|&node| self.network.signal(node, Signal::KILL).unwrap());
        nodes.iter().for_each(|&node| self.network.kill(node));
    }

    /// Sends SIGTERM, and waits for the exit itself: `Localnet::stop` has less patience than a test.
    #[track_caller]
    pub fn stop(&mut self, node: usize) {
        if let Some(pid) = self.network.pid(node) {
            self.network.signal(node, Signal::TERM).unwrap();
            let status = || fs::read_to_string(format!("/proc/{pid}/status"));
            eventually("an exit", || status().ok().is_none_or(|it| it.contains("Z (zombie)")));
        }
        self.sandbox.runtime.block_on(self.network.stop(node)).unwrap();
    }

    /// Starts every stopped node, and waits until all are ready.
    pub fn start_all(&mut self) {
        self.sandbox.start(&mut self.network);
    }

    /// Waits for a node to end by itself, with status 1 and its API gone. Gives the end of its log.
    #[track_caller]
    pub fn death(&mut self, node: usize) -> String {
        let mut cause = String::new();
        eventually("a node's end", || {
            self.network.check_running().inspect_err(|error| cause = format!("{error:#}")).is_err()
        });
        assert_has(&cause, &[&format!("node{node} died"), "exit status: 1"]);
        let status = self.block_on(self.network.client(node).status());
        assert!(matches!(status, Err(ClientError::Unreachable { .. })), "{status:?}");
        cause
    }

    /// What a node says that must refuse to start.
    #[track_caller]
    pub fn refusal(&mut self, node: usize) -> String {
        self.network.start(node).unwrap();
        self.death(node)
    }

    /// Waits until `/readyz` of `node` gives 503 with `reason`, and returns all that it says.
    #[track_caller]
    pub fn not_ready(&self, node: usize, reason: &str) -> String {
        let mut detail = None;
        eventually(&format!("/readyz saying {reason:?}"), || {
            let error = self.block_on(self.network.client(node).ready()).err();
            let problem = error.as_ref().and_then(ClientError::problem);
            detail = problem.filter(|it| it.status == 503).map(|it| it.detail.clone());
            detail.as_ref().is_some_and(|detail| detail.contains(reason))
        });
        detail.unwrap()
    }

    pub fn data(&self, node: usize, name: &str) -> PathBuf {
        self.network.home(node).join("data").join(name)
    }

    pub fn log(&self, node: usize) -> String {
        fs::read_to_string(self.network.log_file(node)).unwrap_or_default()
    }

    /// The text of `file` in the `/proc` folder of each of the node's threads.
    pub fn of_each_thread(&self, node: usize, file: &str) -> Vec<String> {
        let threads = fs::read_dir(format!("/proc/{}/task", self.network.pid(node).unwrap()));
        let paths = threads.unwrap().flatten().map(|thread| thread.path().join(file));
        paths.flat_map(fs::read_to_string).collect()
    }

    pub fn verify(&self, node: usize) -> Ended {
        Ended::of(
            self.sandbox.command("ops verify --output json --home").arg(self.network.home(node)),
        )
    }

    /// As [`Self::audit_chain`]. Also, just `mute` have lost their leases, and nobody is accused.
    #[track_caller]
    pub fn audit(&mut self, mute: &[usize]) {
        self.audit_chain();
        for node in self.network.running() {
            let status = self.consensus(node);
            assert_eq!(status.role == Role::Mute, mute.contains(&node), "node{node}: {status:?}");
            assert!(!self.log(node).contains("misbehaved") && status.evidence.is_empty());
        }
    }

    /// The chain still commits, and all running nodes have the same one. It holds each acknowledged
    /// transaction at the height that was given, and each transaction in it ran once.
    #[track_caller]
    pub fn audit_chain(&mut self) {
        self.network.check_running().unwrap();
        let running = self.network.running();
        self.commit(running[0], 1);
        let acknowledged = self.traffic.acknowledged();
        let height = self.traffic.height();
        self.sandbox.runtime.block_on(self.network.agreed_hash(height, PATIENCE)).unwrap();
        let is_ledger = self.network.genesis().application == ApplicationKind::Ledger;
        for node in running {
            let query = ReadQuery { consistency: Consistency::Linearizable, ..Default::default() };
            let read = async |client: &Client| client.account(counter(), query).await;
            let counted = is_ledger.then(|| self.ask(node, read).unwrap());
            let heights = self.heights(node, counted.as_ref().map_or(height, |it| it.height));
            for (id, height) in &acknowledged {
                assert_eq!(heights.get(id), Some(height), "transaction {id} on node{node}");
            }
            if let Some(counted) = counted {
                assert_eq!(
                    counted.balance + self.governed,
                    heights.len() as u64,
                    "runs on node{node}"
                );
            }
        }
    }

    /// Where each transaction is, in the blocks up to `last`.
    fn heights(&self, node: usize, last: Height) -> HashMap<Digest, Height> {
        let mut heights = HashMap::new();
        for height in 1..=last {
            let block = self.ask(node, async |client| client.block(height).await).unwrap();
            for id in block.transactions {
                assert_eq!(heights.insert(id, height), None, "{id} is in block {height} too");
            }
        }
        heights
    }
}

/// The sandbox takes the logs with it, so a failing test shows their ends.
impl Drop for Cluster {
    fn drop(&mut self) {
        for node in (0..self.network.size()).filter(|_| thread::panicking()) {
            let log = self.log(node);
            let older = log.lines().count().saturating_sub(15);
            log.lines().skip(older).for_each(|line| println!("node{node}: {line}"));
        }
    }
}

#[track_caller]
pub fn assert_has(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "no {part:?} in: {text}");
    }
}
