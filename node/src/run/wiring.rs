//! Joins the parts of a node.
//!
//! ```text
//! clients <-> API <-> actors <-> network <-> peers
//!              |        |  \
//!              |       log  application
//!              |        |        |
//!              +-- archive, index, state
//! ```

use std::net::SocketAddr;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use quorate_actors::log::{Log, Retention};
use quorate_actors::snapshot::{self, Shelf};
use quorate_actors::{
    Admission, Application, Fatal, Node, Parts, Placement, Recovered, system_time_ms,
};
use quorate_ledger::{Ledger, Records};
use quorate_net::{NetConfig, Network, Peer, PeerLimits};
use tokio::sync::watch;
use tokio::task::spawn_blocking;

use super::RunOptions;
use super::switchboard::Switchboard;
use crate::api::{Backend, GenesisRoot, Server};
use crate::backup::keep_earlier_blocks;
use crate::home::{ApplicationKind, GENESIS_FILE, Home, HomeLock, PeerConfig};
use crate::storage::{FileDisk, LaneStore, Participation, TransactionIndex, Upkeep};

/// The stored lanes take in new blocks this often, so that many small ones share each write.
const LANE_PAUSE: Duration = Duration::from_millis(100);
/// How often a node that starts again looks whether its old parts have been let go.
const RELEASE_PAUSE: Duration = Duration::from_millis(10);

/// A node that holds its home and both of its ports, and has yet to open its data.
pub struct BoundNode {
    home: Arc<Home>,
    network: Network,
    api: Server,
    configured: watch::Sender<Vec<PeerConfig>>,
    _lock: HomeLock,
}

impl BoundNode {
    /// Does all that can fail quickly. The API answers 503 until [`Self::run`] has started.
    pub async fn bind(home: Home) -> Result<Self> {
        let lock = home.lock()?;
        let peers = home.peers().into_iter();
        let network = Network::bind(NetConfig {
            listen: home.config.network.listen,
            seed: home.key.seed(),
            genesis: home.genesis.hash(),
            peers: peers.map(|peer| Peer { key: peer.key, address: peer.address }).collect(),
            limits: PeerLimits::default(),
        })
        .context("network.listen")?;
        let api = Server::bind(&home).await?;
        network.serve_genesis(home.dir().join(GENESIS_FILE));
        let configured = watch::Sender::new(home.config.peers.clone());
        Ok(Self { home: Arc::new(home), network, api, configured, _lock: lock })
    }

    /// The peers that are listed besides the validators. The node follows changes to them.
    pub fn configured_peers(&self) -> watch::Sender<Vec<PeerConfig>> {
        self.configured.clone()
    }

    /// The API's TCP address.
    pub fn api_address(&self) -> SocketAddr {
        self.api.address()
    }

    /// The UDP address for peers.
    pub fn peer_address(&self) -> SocketAddr {
        self.network.local_address()
    }

    /// Runs until `stop` ends and then stops cleanly, or until a part fails.
    pub async fn run(mut self, options: RunOptions, stop: impl Future<Output = ()>) -> Result<()> {
        let mut stop = pin!(stop);
        let switchboards = Default::default();
        loop {
            let (home, network) = (self.home.clone(), self.network.clone());
            let opened = spawn_blocking(move || open(&home, network, options));
            let (backend, admission) = opened.await.context("the start failed")??;
            let backend = Arc::new(backend);
            let ending = self.serve(&backend, &switchboards, stop.as_mut()).await?;
            if ending == Ending::Stop {
                self.api.stop().await;
                super::drain::pending_transactions(&backend.node).await;
                let stopped = backend.node.stop().await;
                self.network.close().await;
                close(&backend, stopped).await?;
                tracing::info!(height = backend.node.tip().borrow().height, "stopped");
                return Ok(());
            }
            self.api.pause();
            close(&backend, backend.node.stop().await).await?;
            // Requests and jobs that are still under way keep the state's folder locked.
            drop(sole(backend).await);
            let admission = sole(admission).await;
            spawn_blocking(move || drop(admission)).await?;
        }
    }

    /// Puts the network and the API at the service of `backend`, and keeps up its files.
    async fn serve(
        &mut self,
        backend: &Arc<Backend>,
        [switchboard, for_guests]: &[Arc<Switchboard>; 2],
        stop: impl Future<Output = ()>,
    ) -> Result<Ending> {
        let Self { home, network, api, configured, .. } = self;
        let (node, index) = (&backend.node, &backend.index);
        let follow_roster = super::peers::follow(home, backend, configured);
        let watch_guests = super::guests::admit(&home.config.guests, backend, for_guests);
        switchboard.plug(node.inbox());
        network.start(switchboard.clone());
        api.serve(backend.clone());
        tracing::info!(
            chain = %home.genesis.chain_id,
            key = %home.key.public_key(),
            height = node.tip().borrow().height,
            peer_address = %network.local_address(),
            api = %api.url(),
            "started"
        );

        let ending = tokio::select! {
            biased;
            cause = node.failure() => Err(cause.into()),
            cause = index.failure() => Err(cause.into()),
            cause = feed_index(node, index) => Err(cause.into()),
            cause = feed(backend, Backend::store_lanes) => Err(cause),
            cause = feed(backend, |backend| backend.participation.follow()) => Err(cause),
            cause = super::upkeep::free_disk(backend) => Err(cause),
            cause = follow_roster => Err(cause.into()),
            cause = watch_guests => Err(cause.into()),
            () = stop => Ok(Ending::Stop),
            arrived = node.snapshot_arrived() => Ok(arrived.map(|_| Ending::Snapshot)?),
        };
        // Their inbox reads the state, and so keeps its folder locked.
        for_guests.unplug();
        ending
    }
}

/// Why the actors are to stop.
#[derive(PartialEq)]
enum Ending {
    /// For good.
    Stop,
    /// To start again from a snapshot.
    Snapshot,
}

/// Closes the files that follow the log, once the actors have `stopped`.
async fn close(backend: &Arc<Backend>, stopped: Result<(), Fatal>) -> Result<()> {
    let (index, backend) = (backend.index.clone(), backend.clone());
    spawn_blocking(move || index.close()).await?;
    stopped?;
    Ok(spawn_blocking(move || backend.sync_lanes().and(backend.participation.save())).await??)
}

/// Waits until no one else holds `shared`.
async fn sole<T: ?Sized>(shared: Arc<T>) -> Arc<T> {
    while Arc::strong_count(&shared) > 1 {
        tokio::time::sleep(RELEASE_PAUSE).await;
    }
    shared
}

/// Opens the data folder and starts the actors on it. It may take long. The application's state
/// stays open until the backend and the admission are both dropped.
fn open(
    home: &Arc<Home>,
    network: Network,
    options: RunOptions,
) -> Result<(Backend, Arc<dyn Admission>)> {
    let genesis = &home.genesis;
    let chain = genesis.chain();
    let (mut log, recovered) =
        Log::open_with(FileDisk::open(home.log_dir())?, chain.genesis, home.config.log_options())?;
    let settings = home.config.snapshot_settings();
    let snapshots = Shelf::open(FileDisk::open(home.snapshots_dir())?, chain.genesis, settings)?;
    keep_earlier_blocks(home, &snapshots, log.archive().height())?;
    let recovered = snapshot::rebase_log(&snapshots, &mut log, recovered, &genesis.limits)?;
    let archive = log.archive();
    let index = TransactionIndex::open(home.index_dir(), archive.clone())?;
    let lanes = LaneStore::open(&home.data_dir(), archive.clone())?.into();
    let participation =
        Participation::open(&home.data_dir(), archive.clone(), genesis.epoch()?.into());
    let keep_blocks = Some(home.config.storage.keep_blocks).filter(|blocks| *blocks > 0);
    let retention = Retention::new(log.pruner(), keep_blocks, genesis.limits.max_lifetime_ms);
    let engine = Engine { home, options, network: &network, log, recovered, snapshots };
    let (node, admission, ledger) = match genesis.application {
        ApplicationKind::Ledger => {
            let folder = home.state_dir();
            let ledger = snapshot::open_application(
                &engine.snapshots,
                &*archive,
                || genesis.open_ledger(&folder),
                |snapshot| Ledger::import(&folder, &chain, snapshot),
            )?;
            let (admission, reader) = (ledger.admission(), ledger.reader());
            (engine.start(admission.clone(), ledger)?, admission, Some(reader))
        }
        ApplicationKind::Records => {
            let records = Records::new(&chain.id);
            let admission = records.admission();
            (engine.start(admission.clone(), records)?, admission, None)
        }
    };
    let shared_home = home.clone();
    let backend = Backend {
        node,
        network,
        archive,
        index,
        ledger,
        key: home.key.public_key(),
        application: genesis.application,
        replay_window_ms: genesis.limits.max_lifetime_ms,
        lanes,
        participation,
        upkeep: Upkeep::new(home.log_dir(), retention),
        tokens: home.config.tokens.clone(),
        genesis_epoch: Box::new(genesis.epoch()?),
        genesis_addresses: genesis.addresses(),
        genesis_root: GenesisRoot::new(Box::new(move || {
            shared_home.genesis.state_root(&shared_home.data_dir())
        })),
        chain,
    };
    Ok((backend, admission))
}

/// All that the actors need besides an application.
struct Engine<'a> {
    home: &'a Home,
    options: RunOptions,
    network: &'a Network,
    log: Log,
    recovered: Recovered,
    snapshots: Shelf,
}

impl Engine<'_> {
    fn start(self, admission: Arc<dyn Admission>, application: impl Application) -> Result<Node> {
        let Home { genesis, key, .. } = self.home;
        let keys = key.vote_keys(genesis.mode);
        Ok(Node::start(Parts {
            chain: genesis.chain(),
            genesis: genesis.epoch()?,
            limits: genesis.limits,
            settings: self.home.settings(),
            keys: Arc::new(keys),
            application,
            admission,
            archive: self.log.archive(),
            storage: self.log,
            recovered: self.recovered,
            snapshots: self.snapshots,
            transport: Arc::new(self.network.clone()),
            clock: Arc::new(system_time_ms),
            placement: Placement::Threads,
            override_lost_lease: self.options.override_lost_lease,
        })?)
    }
}

/// Tells the index of new blocks, for as long as the actors live.
async fn feed_index(node: &Node, index: &TransactionIndex) -> Fatal {
    let mut tip = node.tip();
    while tip.changed().await.is_ok() {
        index.advance();
    }
    node.failure().await
}

/// Keeps something up with the tip, until that fails. Each `step` gives the height that it reaches.
async fn feed(backend: &Arc<Backend>, step: fn(&Backend) -> Result<u64, Fatal>) -> anyhow::Error {
    let mut tip = backend.node.tip();
    loop {
        let follower = backend.clone();
        let reached = match spawn_blocking(move || step(&follower)).await {
            Ok(Ok(reached)) => reached,
            Ok(Err(cause)) => return cause.into(),
            Err(panic) => return panic.into(),
        };
        if tip.wait_for(|tip| tip.height > reached).await.is_err() {
            return backend.node.failure().await.into();
        }
        tokio::time::sleep(LANE_PAUSE).await;
    }
}
