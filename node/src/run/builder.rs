//! Starts a node inside a program, with any of its parts replaced.

use std::net::SocketAddr;
use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use bytes::Bytes;
use quorate_actors::messages::Fates;
use quorate_actors::replace::{Replace, Replacements};
use quorate_actors::{ConsensusStatus, Event, Fatal, Node, Tip};
use tokio::sync::{broadcast, oneshot, watch};
use tokio::task::JoinHandle;

use super::{BoundNode, RunOptions};
use crate::api::Server;
use crate::home::{CONFIG_FILE, Config, Home, take_first_lease};

/// A node that has yet to start. The calls of [`Replace`] put your own parts in it.
///
/// ```no_run
/// # fn main() -> anyhow::Result<()> {
/// quorate::NodeBuilder::new("net/node0").run()
/// # }
/// ```
#[derive(Debug)]
pub struct NodeBuilder {
    home: PathBuf,
    pub(super) options: RunOptions,
    parts: Replacements,
}

impl Replace for NodeBuilder {
    fn replacements(&mut self) -> &mut Replacements {
        &mut self.parts
    }
}

impl NodeBuilder {
    /// The stock node of `home`, which `quorate init` or `quorate testnet` has made.
    pub fn new(home: impl Into<PathBuf>) -> Self {
        Self { home: home.into(), options: RunOptions::default(), parts: Replacements::default() }
    }

    /// Sets the choices for this one start.
    #[must_use]
    pub fn options(self, options: RunOptions) -> Self {
        Self { options, ..self }
    }

    /// Runs until SIGTERM or SIGINT, or until a part fails, as `quorate run` does.
    ///
    /// It takes over the process: it makes its own runtime, and a panic on any thread, or SIGINT
    /// during a stop, exits with 1.
    pub fn run(self) -> Result<()> {
        super::run_as_process(self)
    }

    /// Starts the node on the caller's tokio runtime, and returns once its data is open and its API
    /// answers. It touches no signal, panic hook or limit of the process.
    pub async fn start(self) -> Result<RunningNode> {
        let options = self.options;
        let bound = self.bind().await?;
        let (api_address, mut actors) = (bound.api_address(), bound.actors());
        let (stop, stopped) = oneshot::channel();
        let task = tokio::spawn(bound.run(options, async { drop(stopped.await) }));
        if actors.wait_for(Option::is_some).await.is_err() {
            task.await.context("the start failed")??;
            bail!("the node stopped before it had started");
        }
        Ok(RunningNode { api_address, actors, stop, task })
    }

    pub(super) async fn bind(self) -> Result<BoundNode> {
        let Self { home, parts, .. } = self;
        // A genesis with many names takes seconds to read, so the API listens first. What fails here
        // is tried again below, where a home that is in use is reported ahead of its busy port.
        let api = match Config::read(&home.join(CONFIG_FILE)) {
            Ok(config) => Server::bind(&home, &config).await.ok(),
            Err(_) => None,
        };
        let load = move || take_first_lease(&home).and_then(|()| Home::load(&home));
        let home = tokio::task::spawn_blocking(load).await.context("the start failed")??;
        BoundNode::bind_with(home, parts, api).await
    }
}

/// A node that runs in this program. Dropping it begins a clean stop, and does not wait for it.
pub struct RunningNode {
    api_address: SocketAddr,
    /// No handle to them is given out: it would keep a restart from opening the state again.
    actors: watch::Receiver<Option<Node>>,
    stop: oneshot::Sender<()>,
    task: JoinHandle<Result<()>>,
}

impl RunningNode {
    /// Where its HTTP API listens.
    pub fn api_address(&self) -> SocketAddr {
        self.api_address
    }

    /// Waits out a restart from a snapshot.
    async fn node(&self) -> Result<Node, Fatal> {
        let mut actors = self.actors.clone();
        let node = actors.wait_for(Option::is_some).await.ok().and_then(|node| node.clone());
        node.ok_or_else(|| Fatal("the node has ended; RunningNode::stop gives the cause".into()))
    }

    /// Offers transactions without going through HTTP, and gives each one's id and fate, in order.
    pub async fn submit(&self, transactions: Vec<Bytes>) -> Result<Fates, Fatal> {
        self.node().await?.submit(transactions).await
    }

    /// The last applied block.
    pub async fn tip(&self) -> Result<Tip, Fatal> {
        let tip = self.node().await?.tip();
        Ok(*tip.borrow())
    }

    /// Where consensus stands.
    pub async fn status(&self) -> Result<ConsensusStatus, Fatal> {
        self.node().await?.status().await
    }

    /// Committed blocks and view changes from now on. A receiver that lags loses some. It closes
    /// when the node ends, and when it jumps to a peer's snapshot.
    pub async fn events(&self) -> Result<broadcast::Receiver<Event>, Fatal> {
        Ok(self.node().await?.events())
    }

    /// Waits until the node has ended by itself, which it does only when a part fails.
    pub async fn ended(&self) {
        let _ = self.actors.clone().wait_for(|_| false).await;
    }

    /// Stops cleanly, and frees the home and the ports. If the node had failed, this says why.
    pub async fn stop(self) -> Result<()> {
        drop((self.stop, self.actors));
        self.task.await.context("the node panicked")?
    }
}
