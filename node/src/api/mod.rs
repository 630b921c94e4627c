//! The HTTP API. `docs/http.md` describes it for clients, and [`json`] holds its types.

mod access;
mod activity;
mod application;
mod blocks;
mod body;
mod collectors;
mod conduct;
mod dashboard;
mod diagnosis;
mod error;
mod events;
mod fate;
mod gate;
mod hosts;
mod hydration;
pub mod json;
mod kept;
mod lanes;
mod light;
mod metrics;
mod names;
mod openapi;
mod page;
mod rbc;
mod reads;
mod relay;
mod routes;
mod server;
mod snapshots;
mod staking;
mod status;
mod tls;
mod transactions;
mod validators;
mod waiters;

use std::sync::{Arc, LazyLock, Mutex};
use std::time::Duration;

use quorate_actors::replace::Queries;
use quorate_actors::{Archive, EpochInfo, Fatal, Node, Tip};
use quorate_core::{Chain, Digest, Height, PublicKey};
use quorate_ledger::{Catalog, LedgerReader};
use tokio::sync::{Semaphore, broadcast, watch};

pub use openapi::description;
pub(crate) use server::Server;

use crate::home::{ApiConfig, ApplicationKind, TokenGrant};
use crate::run::Links;
use crate::storage::{LaneStore, Participation, TransactionIndex, Upkeep};
use error::ApiError;
use json::{Code, ViewChangeEvent};
use waiters::Waiters;

/// View changes kept for an event stream that reads slowly. Past it, the oldest are lost.
const VIEW_CHANGES_KEPT: usize = 256;
/// Threads for reads of blocks and state, and as many again for the index. Others wait their turn.
const READERS: usize = 8;
/// Threads for the small reads behind metrics and health.
const HEALTH_READERS: usize = 2;
/// How long such a read may take, with its wait for a turn, before the reply is 503.
const STORED_READ_MS: u64 = 30_000;

/// The running parts that the API answers from.
pub(crate) struct Backend {
    pub node: Node,
    pub network: Links,
    pub archive: Arc<dyn Archive>,
    pub index: TransactionIndex,
    /// `None` if the application has no state to read.
    pub ledger: Option<LedgerReader>,
    /// Those of a `custom` application.
    pub queries: Option<Arc<dyn Queries>>,
    pub key: PublicKey,
    pub chain: Chain,
    pub application: ApplicationKind,
    /// The longest lifetime that a transaction has ever been allowed.
    pub replay_window_ms: u64,
    pub lanes: Mutex<LaneStore>,
    pub participation: Participation,
    /// `None` if the store is replaced.
    pub upkeep: Option<Upkeep>,
    pub store_dir: std::path::PathBuf,
    pub tokens: Vec<TokenGrant>,
    pub genesis_epoch: Box<EpochInfo>,
    pub genesis_addresses: std::collections::BTreeMap<PublicKey, String>,
    pub genesis_root: GenesisRoot,
}

impl Backend {
    /// The committed catalog. An application without one has the default lane.
    pub fn catalog(&self) -> Arc<Catalog> {
        self.ledger.as_ref().map(LedgerReader::catalog).unwrap_or_default()
    }
}

/// The state root of height 0. Working it out may take long, and few clients ask.
pub(crate) type GenesisRoot =
    LazyLock<Result<Digest, Fatal>, Box<dyn FnOnce() -> Result<Digest, Fatal> + Send>>;

/// What all handlers share.
struct Api {
    backend: Arc<Backend>,
    config: ApiConfig,
    waiters: Waiters,
    activity: activity::Activity,
    /// One permit for each byte of a request body that may be held.
    request_bytes: Semaphore,
    event_streams: Arc<Semaphore>,
    readers: Arc<Semaphore>,
    /// Apart from the others, because a look-up blocks for as long as the index is being rebuilt.
    index_readers: Arc<Semaphore>,
    /// Apart too, so that an operator can still see a node whose clients keep the others busy.
    health_readers: Arc<Semaphore>,
    view_changes: broadcast::Sender<ViewChangeEvent>,
    stopping: watch::Receiver<bool>,
}

type Shared = axum::extract::State<Arc<Api>>;

impl Api {
    /// Also starts the task that passes the node's events on to requests.
    fn start(
        backend: Arc<Backend>,
        config: ApiConfig,
        stopping: watch::Receiver<bool>,
    ) -> Arc<Self> {
        let events = backend.node.events();
        let api = Arc::new(Self {
            backend,
            waiters: Waiters::new(config.max_waiting_transactions),
            activity: activity::Activity::new(),
            request_bytes: Semaphore::new(config.max_request_bytes),
            event_streams: Arc::new(Semaphore::new(config.max_event_streams)),
            readers: Arc::new(Semaphore::new(READERS)),
            index_readers: Arc::new(Semaphore::new(READERS)),
            health_readers: Arc::new(Semaphore::new(HEALTH_READERS)),
            view_changes: broadcast::Sender::new(VIEW_CHANGES_KEPT),
            config,
            stopping,
        });
        tokio::spawn(events::dispatch(api.clone(), events));
        api
    }

    fn tip(&self) -> Tip {
        *self.backend.node.tip().borrow()
    }

    /// The ledger, or an error that ends with what another application `lacks`.
    fn ledger(&self, lacks: &str) -> Result<LedgerReader, ApiError> {
        self.backend.ledger.clone().ok_or_else(|| {
            let detail = format!("the application `{}` {lacks}", self.backend.application);
            ApiError::new(Code::UnknownRoute, detail)
        })
    }

    /// Ends once the node has begun to stop.
    async fn stopped(&self) {
        // An error means that the server is gone, which is as good.
        let _ = self.stopping.clone().wait_for(|stopping| *stopping).await;
    }

    /// Runs `work`, unless `limit_ms` passes or the node begins to stop first.
    async fn within<T>(&self, limit_ms: u64, work: impl Future<Output = T>) -> Option<T> {
        tokio::select! {
            biased;
            done = work => Some(done),
            () = tokio::time::sleep(Duration::from_millis(limit_ms)) => None,
            () = self.stopped() => None,
        }
    }

    /// Waits for the tip to reach `height`, for as long as a read may.
    async fn reach(&self, height: Height) -> Result<(), ApiError> {
        let mut tip = self.backend.node.tip();
        let reached = async { tip.wait_for(|tip| tip.height >= height).await.is_ok() };
        if self.within(self.config.read_wait_ms, reached).await == Some(true) {
            return Ok(());
        }
        let now = self.tip().height;
        let detail = format!("this node is at height {now}, and did not reach {height} in time");
        Err(ApiError::new(Code::Unavailable, detail).at_height(now))
    }

    /// Runs `read`, which may touch the archive's or the state's files, off the async threads.
    async fn read_stored<T: Send + 'static>(
        self: &Arc<Self>,
        read: impl FnOnce(&Backend) -> Result<T, Fatal> + Send + 'static,
    ) -> Result<T, ApiError> {
        self.read_on(&self.readers, read).await
    }

    async fn read_on<T: Send + 'static>(
        self: &Arc<Self>,
        readers: &Arc<Semaphore>,
        read: impl FnOnce(&Backend) -> Result<T, Fatal> + Send + 'static,
    ) -> Result<T, ApiError> {
        let (api, readers) = (self.clone(), readers.clone());
        let read = async {
            let turn = readers.acquire_owned().await.ok()?;
            let read = move || (read(&api.backend), turn).0;
            tokio::task::spawn_blocking(read).await.ok()
        };
        let read = self.within(STORED_READ_MS, read).await.flatten().ok_or_else(|| {
            let detail = "the node is stopping, rebuilding its index, or has too many reads";
            ApiError::new(Code::Unavailable, detail)
        })?;
        read.map_err(|damage| {
            tracing::error!("a request could not be answered: {damage}");
            ApiError::new(Code::Internal, damage)
        })
    }
}
