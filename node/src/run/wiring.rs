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

use anyhow::{Context, Result};
use quorate_actors::replace::{ApplicationSeat, OpenStore, Replacements, Switchboard};
use quorate_actors::{Admission, Fatal, Node, Parts, Placement, system_time_ms};
use tokio::sync::watch;
use tokio::task::spawn_blocking;
use tokio::time::timeout;

use super::release::{JOB_WAIT, RELEASE_WAIT, release};
use super::upkeep::{feed, feed_index, free_disk};
use super::{Links, RunOptions, parts};
use crate::api::{Backend, GenesisRoot, Server};
use crate::home::{ApplicationKind, Home, HomeLock, PeerConfig};
use crate::storage::{LaneStore, Participation, TransactionIndex};

/// A node that holds its home and both of its ports, and has yet to open its data.
pub struct BoundNode {
    pub(super) home: Arc<Home>,
    parts: Replacements,
    /// The actors, while they serve.
    actors: watch::Sender<Option<Node>>,
    network: Links,
    api: Server,
    configured: watch::Sender<Vec<PeerConfig>>,
    _lock: HomeLock,
}

impl BoundNode {
    /// Does all that can fail quickly. The API answers 503 until [`Self::run`] has started.
    pub async fn bind(home: Home) -> Result<Self> {
        Self::bind_with(home, Replacements::default(), None).await
    }

    /// `api` is the home's API, if that listens already.
    pub(super) async fn bind_with(
        home: Home,
        parts: Replacements,
        api: Option<Server>,
    ) -> Result<Self> {
        parts::check_application(&home, &parts)?;
        let lock = home.lock()?;
        let network = Links::open(&home, &parts)?;
        let api = match api {
            Some(api) => api,
            None => Server::bind(home.dir(), &home.config).await?,
        };
        let configured = watch::Sender::new(home.config.peers.clone());
        let (home, actors) = (Arc::new(home), watch::Sender::default());
        Ok(Self { home, parts, actors, network, api, configured, _lock: lock })
    }

    pub(super) fn actors(&self) -> watch::Receiver<Option<Node>> {
        self.actors.subscribe()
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
        self.network.quic_address().unwrap_or(self.home.config.network.listen)
    }

    /// Runs until `stop` ends and then stops cleanly, or until a part fails.
    pub async fn run(mut self, options: RunOptions, stop: impl Future<Output = ()>) -> Result<()> {
        let mut stop = pin!(stop);
        let for_guests = Arc::default();
        loop {
            let (home, parts) = (self.home.clone(), self.parts.clone());
            let network = self.network.clone();
            let opened = spawn_blocking(move || open(&home, &parts, network, options));
            let (backend, admission) = opened.await.context("the start failed")??;
            let backend = Arc::new(backend);
            let ending = match self.serve(&backend, &for_guests, stop.as_mut()).await {
                Ok(ending) => ending,
                Err(cause) => {
                    self.abandon(backend, admission).await;
                    return Err(cause);
                }
            };
            if ending == Ending::Stop {
                self.api.stop().await;
                super::drain::pending_transactions(&backend.node).await;
                let stopped = backend.node.stop().await;
                self.network.close().await;
                close(&backend, stopped).await?;
                tracing::info!(height = backend.node.tip().borrow().height, "stopped");
                // The program may go on to open the home again.
                let _ = timeout(RELEASE_WAIT, release(backend, admission)).await;
                return Ok(());
            }
            self.api.pause();
            close(&backend, backend.node.stop().await).await?;
            release(backend, admission).await?;
        }
    }

    /// Ends a node that has failed. It keeps the home's lock until the actors are gone, since the
    /// program may go on to open the home again.
    async fn abandon(self, backend: Arc<Backend>, admission: Arc<dyn Admission>) {
        backend.node.kill();
        self.api.stop().await;
        self.network.close().await;
        let _ = timeout(JOB_WAIT, backend.node.stop()).await;
        let _ = timeout(RELEASE_WAIT, release(backend, admission)).await;
    }

    /// Puts the network and the API at the service of `backend`, and keeps up its files.
    async fn serve(
        &mut self,
        backend: &Arc<Backend>,
        for_guests: &Arc<Switchboard>,
        stop: impl Future<Output = ()>,
    ) -> Result<Ending> {
        let peer_address = self.peer_address();
        let Self { home, network, api, configured, actors, .. } = self;
        let (node, index) = (&backend.node, &backend.index);
        let follow_roster = super::peers::follow(home, backend, configured);
        let watch_guests = super::guests::admit(&home.config.guests, backend, for_guests);
        network.deliver_to(node.inbox());
        api.serve(backend.clone());
        actors.send_replace(Some(node.clone()));
        tracing::info!(
            chain = %home.genesis.chain_id,
            key = %home.key.public_key(),
            height = node.tip().borrow().height,
            %peer_address,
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
            cause = free_disk(backend) => Err(cause),
            cause = follow_roster => Err(cause.into()),
            cause = watch_guests => Err(cause.into()),
            () = stop => Ok(Ending::Stop),
            arrived = node.snapshot_arrived() => Ok(arrived.map(|_| Ending::Snapshot)?),
        };
        // Their inbox reads the state, and so keeps its folder locked.
        for_guests.unplug();
        actors.send_replace(None);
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

/// Opens the data folder and starts the actors on it. It may take long. The application's state
/// stays open until the backend and the admission are both dropped.
fn open(
    home: &Arc<Home>,
    parts: &Replacements,
    network: Links,
    options: RunOptions,
) -> Result<(Backend, Arc<dyn Admission>)> {
    let genesis = &home.genesis;
    let chain = genesis.chain();
    let (OpenStore { storage, archive, recovered }, snapshots, upkeep) =
        parts::open_store(home, parts)?;
    let index = TransactionIndex::open(home.index_dir(), archive.clone())?;
    let lanes = LaneStore::open(&home.data_dir(), archive.clone())?.into();
    let participation =
        Participation::open(&home.data_dir(), archive.clone(), genesis.epoch()?.into());
    let folder = &home.state_dir();
    let seat = ApplicationSeat { chain: &chain, folder, snapshots: &snapshots, archive: &*archive };
    let (application, ledger) = parts::open_application(home, parts, seat)?;
    let (admission, queries) = (application.admission.clone(), application.queries.clone());
    let custom_root = application.genesis_root;
    let node = application.start(Parts {
        chain: chain.clone(),
        genesis: genesis.epoch()?,
        limits: genesis.limits,
        settings: home.settings(),
        keys: Arc::new(home.key.vote_keys(genesis.mode)),
        application: (),
        admission: admission.clone(),
        storage,
        archive: archive.clone(),
        recovered,
        snapshots,
        transport: network.transport.clone(),
        clock: Arc::new(system_time_ms),
        placement: Placement::Threads,
        override_lost_lease: options.override_lost_lease,
        replacements: parts.clone(),
    })?;
    let shared_home = home.clone();
    // Building a genesis of many names again takes long.
    let first_tip = ledger.as_ref().map(|ledger| ledger.tip()).filter(|tip| tip.height == 0);
    let backend = Backend {
        node,
        network,
        archive,
        index,
        ledger,
        queries,
        key: home.key.public_key(),
        application: genesis.application,
        replay_window_ms: genesis.limits.max_lifetime_ms,
        lanes,
        participation,
        store_dir: if upkeep.is_some() { home.log_dir() } else { home.data_dir() },
        upkeep,
        tokens: home.config.tokens.clone(),
        genesis_epoch: Box::new(genesis.epoch()?),
        genesis_addresses: genesis.addresses(),
        genesis_root: GenesisRoot::new(Box::new(move || match shared_home.genesis.application {
            ApplicationKind::Custom => Ok(custom_root),
            _ => match first_tip {
                Some(tip) => Ok(tip.state_root),
                None => shared_home.genesis.state_root(&shared_home.data_dir()),
            },
        })),
        chain,
    };
    Ok((backend, admission))
}
