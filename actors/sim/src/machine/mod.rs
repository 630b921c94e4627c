//! One machine: its files, clock and speed, and the node that runs on it.

mod application;
mod lanes;
mod launch;
mod taps;
mod threads;

use std::sync::atomic::{AtomicBool, AtomicI64, Ordering};
use std::sync::{Arc, Mutex};

use application::{State, Tally};
pub use launch::Launch;
use quorate_actors::log::{Log, LogOptions, MemoryDisk, Pruner};
use quorate_actors::replace::{
    ApplicationSeat, Installed, OpenStore, PeerAddress, Replacements, Switchboard,
};
use quorate_actors::snapshot::{self, Join, Shelf, Snapshot, SnapshotSettings};
use quorate_actors::{Archive, Fatal, Inbox, Node, Tip};
use quorate_core::{Digest, Height};
use quorate_core_sim::dice::Dice;
use quorate_core_sim::keys::NodeId;
use taps::Drive;
pub use taps::{StandIn, sign};
use tempfile::TempDir;
use threads::Scheduler;
pub use threads::{Speed, Thread};
use tokio::sync::watch;
use tokio::time::Instant;

use crate::program::Cast;
use crate::report::{Answer, Life, Promise, Report, Reporter};
use crate::transaction::Gate;
use crate::{Setup, trace};

/// The time of day at which every run begins, in milliseconds since 1970.
pub const DAWN_MS: u64 = 1_800_000_000_000;
/// Small, so that every run fills several.
const LOG: LogOptions = LogOptions { segment_bytes: 32 << 10 };

/// A machine's data folder.
pub struct Files {
    pub(crate) disk: MemoryDisk,
    pub(crate) snapshots: MemoryDisk,
    /// For a replaced store.
    pub(crate) store: MemoryDisk,
    state: Arc<Mutex<State>>,
}

impl Files {
    pub(crate) fn empty(setup: &Setup) -> Self {
        let state =
            State { height: 0, root: Digest::ZERO, ran: Digest::ZERO, members: setup.founders() };
        Self {
            disk: MemoryDisk::new(),
            snapshots: MemoryDisk::new(),
            store: MemoryDisk::new(),
            state: Arc::new(Mutex::new(state)),
        }
    }

    pub(crate) fn state(&self) -> State {
        self.state.lock().expect("nothing panics under this lock").clone()
    }

    fn import(&self, snapshot: &Snapshot) -> Result<(), Fatal> {
        *self.state.lock().expect("nothing panics under this lock") = State::of(snapshot)?;
        Ok(())
    }

    pub(crate) fn copy(&self) -> Self {
        Self {
            disk: self.disk.deep_copy(),
            snapshots: self.snapshots.deep_copy(),
            store: self.store.deep_copy(),
            state: Arc::new(Mutex::new(self.state())),
        }
    }

    /// The committed chain, read back from a copy of the disk.
    pub(crate) fn archive(&self, genesis: Digest) -> Result<Arc<dyn Archive>, Fatal> {
        Log::open_with(self.disk.deep_copy(), genesis, LOG).map(|(log, _)| log.archive())
    }
}

pub struct Running {
    pub node: Node,
    pub inbox: Arc<dyn Inbox>,
    pub scheduler: Scheduler,
    pub reporter: Reporter,
    /// Whether it has been told to stop.
    pub stopping: bool,
    /// Whether it starts again once it has stopped.
    pub restarts: bool,
    pub archive: Arc<dyn Archive>,
    pub pruner: Option<Pruner>,
    /// A replaced transport takes its closing for the end of the node.
    _peers: watch::Sender<Vec<PeerAddress>>,
}

pub struct Machine {
    pub key: NodeId,
    pub files: Files,
    pub running: Option<Running>,
    pub lives: u64,
    pub speed: Speed,
    pub clock_offset_ms: Arc<AtomicI64>,
    pub storage_panics: Arc<AtomicBool>,
    pub override_lost_lease: bool,
    pub snapshot_settings: SnapshotSettings,
    /// Part of the cause with which its node is allowed to fail.
    pub excuse: Option<&'static str>,
    /// Whether its blocks are in the stock log.
    pub keeps_log: bool,
    /// Real folders, for a replaced application.
    scratch: Option<TempDir>,
}

impl Machine {
    pub fn new(key: NodeId, setup: &Setup, cast: &Cast) -> Self {
        let files = Files::empty(setup);
        Log::create_with(files.disk.clone(), cast.chain.genesis, LOG).expect("the disk is empty");
        Self {
            key,
            files,
            running: None,
            lives: 0,
            speed: Speed::default(),
            clock_offset_ms: Arc::default(),
            storage_panics: Arc::default(),
            override_lost_lease: false,
            snapshot_settings: setup.snapshots,
            excuse: None,
            keeps_log: true,
            scratch: None,
        }
    }

    pub fn is_living(&self, life: Life) -> bool {
        self.running.is_some() && life.number == self.lives
    }

    fn open_store(
        &self,
        setup: &Setup,
        cast: &Cast,
        parts: &Replacements,
    ) -> Result<(OpenStore, Shelf, Option<Pruner>), Fatal> {
        let (genesis, Files { disk, snapshots, store, .. }) = (cast.chain.genesis, &self.files);
        let open_shelf = |settings| Shelf::open(snapshots.clone(), genesis, settings);
        let mut stock = None;
        let open_log = || {
            let (mut log, recovered) = Log::open_with(disk.clone(), genesis, LOG)?;
            let shelf = open_shelf(self.snapshot_settings)?;
            let recovered = snapshot::rebase_log(&shelf, &mut log, recovered, &setup.limits)?;
            stock = Some((shelf, log.pruner()));
            Ok(OpenStore { archive: log.archive(), storage: Box::new(log), recovered })
        };
        let (store, keeps_log) =
            parts.open_store(genesis, || Ok(Arc::new(store.clone())), open_log)?;
        Ok(match stock.filter(|_| keeps_log) {
            Some((shelf, pruner)) => (store, shelf, Some(pruner)),
            None => {
                let settings = SnapshotSettings { join: Join::Never, ..self.snapshot_settings };
                (store, open_shelf(settings)?, None)
            }
        })
    }

    /// Each start gets an empty folder, since a killed node's state may still be locked.
    fn open_application(
        &mut self,
        parts: &Replacements,
        cast: &Cast,
        snapshots: &Shelf,
        archive: &dyn Archive,
    ) -> Result<Option<Installed>, Fatal> {
        if !parts.has_application() {
            return Ok(None);
        }
        let scratch = self.scratch.get_or_insert_with(|| TempDir::new().expect("a folder is made"));
        let folder = &scratch.path().join(self.lives.to_string());
        parts.open_application(ApplicationSeat { chain: &cast.chain, folder, snapshots, archive })
    }

    /// Starts the node, and gives the promise and the height that its log held.
    pub fn start(
        &mut self,
        setup: &Setup,
        cast: &Cast,
        dawn: Instant,
        dice: Dice,
        reporter: Reporter,
    ) -> Result<(Promise, Height), Fatal> {
        let parts = setup.parts_of(self.key);
        let (OpenStore { storage: log, archive, recovered }, snapshots, pruner) =
            trace::logging_to(&reporter, || self.open_store(setup, cast, &parts))?;
        self.keeps_log = pruner.is_some();
        let switchboard = Arc::new(Switchboard::default());
        let others = setup.keys_with(|_| true).filter(|node| *node != self.key);
        let peers = others.map(|node| PeerAddress { key: cast.key(node), address: None });
        let (peers, listed) = watch::channel(peers.collect());
        // A transport that never opens the stock one hears nothing.
        let mut inbox: Arc<dyn Inbox> = Arc::new(Switchboard::default());
        let transport =
            parts.open_transport(cast.key(self.key), switchboard.clone(), listed, |below| {
                inbox = below;
                Ok(Arc::new(reporter.clone()))
            })?;
        let installed = self.open_application(&parts, cast, &snapshots, &*archive)?;
        let promise = recovered.safety.as_deref().map(Promise::of).unwrap_or_default();
        let (height, scheduler) = (archive.height(), Scheduler::new(self.speed, dice));
        let (panics, offset) = (self.storage_panics.clone(), self.clock_offset_ms.clone());
        let launch = Launch {
            setup,
            cast,
            node: self.key,
            drive: Drive { log, panics, scheduler: scheduler.clone(), reporter: reporter.clone() },
            archive: archive.clone(),
            transport,
            replacements: parts,
            recovered,
            snapshots,
            clock: Arc::new(move || {
                let true_ms = DAWN_MS + dawn.elapsed().as_millis() as u64;
                true_ms.saturating_add_signed(offset.load(Ordering::Relaxed))
            }),
            override_lost_lease: self.override_lost_lease,
        };
        let node = match (installed, &cast.program) {
            (Some(installed), _) => {
                with_tips_reported(launch.start_installed(installed)?, &reporter)
            }
            (None, Some(program)) => {
                with_tips_reported(program.start(self.key, launch)?, &reporter)
            }
            (None, None) => {
                let open = || {
                    Ok(Tally {
                        node: self.key,
                        smallest_set: setup.smallest_set,
                        lane_capacities: setup.lane_capacities.clone(),
                        committed: self.files.state(),
                        unsaved: Default::default(),
                        durable: 0,
                        saved: self.files.state.clone(),
                        scheduler: scheduler.clone(),
                        reporter: reporter.clone(),
                    })
                };
                let tally = launch.open(open, |snapshot| self.files.import(snapshot))?;
                launch.start(tally, Arc::new(Gate(reporter.clone())))?
            }
        };
        scheduler.run_placed(&reporter);
        let (watched, watcher) = (node.clone(), reporter.clone());
        actix::spawn(async move {
            if watched.snapshot_arrived().await.is_ok() {
                watcher.send(Report::SnapshotArrived);
            }
            watcher.send(Report::Failed(watched.failure().await));
        });
        switchboard.plug(node.inbox());
        self.running = Some(Running {
            inbox,
            _peers: peers,
            node,
            scheduler,
            reporter,
            stopping: false,
            restarts: false,
            archive,
            pruner,
        });
        Ok((promise, height))
    }
}

/// Another application does not report to the checker, so its node's tip does.
fn with_tips_reported(node: Node, reporter: &Reporter) -> Node {
    actix::spawn(report_tips(node.tip(), reporter.clone()));
    node
}

async fn report_tips(mut tip: watch::Receiver<Tip>, reporter: Reporter) {
    while tip.changed().await.is_ok() {
        let Tip { height, state_root, .. } = *tip.borrow();
        reporter.send(Report::Answered(Answer::Tip(height, state_root)));
    }
}
