//! Networks of real node processes on one machine, for `quorate devnet`, tests and benchmarks.

mod containers;
mod ports;
mod process;
mod testnet;

use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use quorate_core::{Digest, Height};
pub use rustix::process::Signal;

pub use containers::{Containers, DEFAULT_IMAGE, Platform};
pub use ports::{check_free, free_base_port};
use process::Process;
pub use testnet::{
    DEV_ACCOUNTS, DEV_BALANCE, DEV_BOND, Testnet, account_file, dev_account, node_dir, owner_file,
    token_file,
};

use crate::client::{Client, ClientError, NodeUrl};
use crate::home::{CONFIG_FILE, Config, GENESIS_FILE, Genesis};

const POLL: Duration = Duration::from_millis(25);

/// The nodes of a [`Testnet`], each stopped or running as a child process.
///
/// Dropping this kills them, and they stop by themselves if this process dies.
#[derive(Debug)]
pub struct Localnet {
    binary: PathBuf,
    dir: PathBuf,
    genesis: Genesis,
    nodes: Vec<LocalNode>,
}

#[derive(Debug)]
struct LocalNode {
    peer: SocketAddr,
    api: SocketAddr,
    client: Client,
    process: Option<Process>,
}

impl Localnet {
    /// Writes `testnet` under `dir`, on free ports in place of its own, and starts no node yet.
    pub fn create(binary: &Path, dir: &Path, mut testnet: Testnet) -> Result<Self> {
        testnet.base_port = free_base_port(testnet.size())?;
        testnet.write(dir)?;
        Self::open(binary, dir)
    }

    /// Finds the homes under `dir`, to be run by the `quorate` program at `binary`.
    pub fn open(binary: &Path, dir: &Path) -> Result<Self> {
        let genesis = Genesis::read(&node_dir(dir, 0).join(GENESIS_FILE))?;
        let mut nodes = Vec::new();
        while nodes.len() < genesis.validators.len() || node_dir(dir, nodes.len()).exists() {
            let config = Config::read(&node_dir(dir, nodes.len()).join(CONFIG_FILE))?;
            let (peer, api) = (config.network.listen, config.api.listen);
            let client = Client::new([NodeUrl::of_listener(api)])?;
            nodes.push(LocalNode { peer, api, client, process: None });
        }
        Ok(Self { binary: binary.to_owned(), dir: dir.to_owned(), genesis, nodes })
    }

    /// How many nodes there are, running or not.
    pub fn size(&self) -> usize {
        self.nodes.len()
    }

    /// The chain's genesis.
    pub fn genesis(&self) -> &Genesis {
        &self.genesis
    }

    /// The home of `node`.
    pub fn home(&self, node: usize) -> PathBuf {
        node_dir(&self.dir, node)
    }

    /// The file to which the output of `node` is appended.
    pub fn log_file(&self, node: usize) -> PathBuf {
        self.home(node).with_extension("log")
    }

    /// The API of `node`.
    pub fn url(&self, node: usize) -> NodeUrl {
        NodeUrl::of_listener(self.nodes[node].api)
    }

    /// A client of `node` alone.
    pub fn client(&self, node: usize) -> &Client {
        &self.nodes[node].client
    }

    /// A client of all nodes.
    pub fn client_of_all(&self) -> Result<Client> {
        Client::new((0..self.size()).map(|node| self.url(node)))
    }

    /// The process id of `node`, if it was started and has not been seen to end.
    pub fn pid(&self, node: usize) -> Option<u32> {
        self.nodes[node].process.as_ref().map(Process::pid)
    }

    /// The nodes that have a [`pid`](Self::pid).
    pub fn running(&self) -> Vec<usize> {
        (0..self.size()).filter(|node| self.pid(*node).is_some()).collect()
    }

    /// Starts every node that is not running.
    pub fn start_all(&mut self) -> Result<()> {
        let running = self.running();
        (0..self.size())
            .filter(|node| !running.contains(node))
            .try_for_each(|node| self.start(node))
    }

    /// Starts `node`, or starts it again.
    pub fn start(&mut self, node: usize) -> Result<()> {
        self.start_with(node, &[])
    }

    /// Starts `node` with further flags for `quorate run`.
    pub fn start_with(&mut self, node: usize, flags: &[&str]) -> Result<()> {
        ensure!(self.pid(node).is_none(), "node{node} is running already");
        let home = self.home(node);
        // Otherwise whatever holds the port could pass for the node.
        check_free(self.nodes[node].peer, self.nodes[node].api).with_context(|| {
            let config = home.join(CONFIG_FILE);
            format!(
                "node{node} can't start; stop what holds its port, or edit {}",
                config.display()
            )
        })?;
        let process = Process::spawn(&self.binary, &home, &self.log_file(node), flags)?;
        self.nodes[node].process = Some(process);
        Ok(())
    }

    /// Ends `node` with SIGKILL, and waits until it is gone.
    pub fn kill(&mut self, node: usize) {
        self.nodes[node].process = None;
    }

    /// Sends `node` a signal, such as STOP or CONT.
    pub fn signal(&mut self, node: usize, signal: Signal) -> Result<()> {
        let process = self.nodes[node].process.as_mut();
        process.with_context(|| format!("node{node} is not running"))?.signal(signal)
    }

    /// Ends `node` with SIGTERM, and fails unless it stops cleanly.
    pub async fn stop(&mut self, node: usize) -> Result<()> {
        let Some(process) = self.nodes[node].process.take() else { return Ok(()) };
        process.stop().await.with_context(|| format!("node{node} did not stop cleanly"))
    }

    /// [Stops](Self::stop) all nodes at once, and gives the first failure.
    pub async fn stop_all(&mut self) -> Result<()> {
        let stops = self.nodes.iter_mut().enumerate().filter_map(|(node, local)| {
            let stop = local.process.take()?.stop();
            Some(async move { stop.await.context(format!("node{node} did not stop cleanly")) })
        });
        futures_util::future::join_all(stops).await.into_iter().collect()
    }

    /// Fails, with the cause, if a node has ended by itself. That node then counts as stopped.
    pub fn check_running(&mut self) -> Result<()> {
        for (node, LocalNode { process, .. }) in self.nodes.iter_mut().enumerate() {
            if let Some(Err(cause)) = process.as_mut().map(Process::check_running) {
                *process = None;
                return Err(cause.context(format!("node{node} died")));
            }
        }
        Ok(())
    }

    /// Waits until every running node is ready.
    pub async fn wait_ready(&mut self, timeout: Duration) -> Result<()> {
        self.ask_each("ready", timeout, async |client| client.ready().await).await.map(drop)
    }

    /// Waits until every running node has the block at `height`, and gives its hash. It fails if
    /// they disagree.
    pub async fn agreed_hash(&mut self, height: Height, timeout: Duration) -> Result<Digest> {
        let goal = format!("at height {height}");
        let ask = async |client: &Client| Ok(client.block(height).await?.hash);
        let hashes = self.ask_each(&goal, timeout, ask).await?;
        let first = *hashes.first().context("no node is running")?;
        let agreed = hashes.iter().all(|hash| *hash == first);
        ensure!(agreed, "nodes {:?} disagree on block {height}: {hashes:?}", self.running());
        Ok(first)
    }

    /// Asks each running node until it has an answer.
    async fn ask_each<T>(
        &mut self,
        goal: &str,
        timeout: Duration,
        ask: impl AsyncFn(&Client) -> Result<T, ClientError>,
    ) -> Result<Vec<T>> {
        let start = Instant::now();
        let mut answers = Vec::new();
        for node in self.running() {
            answers.push(loop {
                self.check_running()?;
                match ask(self.client(node)).await {
                    Ok(answer) => break answer,
                    Err(error) if start.elapsed() > timeout => bail!(
                        "node{node} is not {goal} after {timeout:?}: {error}; see {}",
                        self.log_file(node).display()
                    ),
                    Err(_) => tokio::time::sleep(POLL).await,
                }
            });
        }
        Ok(answers)
    }
}
