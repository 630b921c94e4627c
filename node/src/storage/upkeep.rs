//! Frees the disk as far as the node's snapshots allow, unless a backup is being made.

use std::fs::{File, TryLockError};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use quorate_actors::log::Retention;
use quorate_actors::{Fatal, LaneId, system_time_ms};
use quorate_core::Height;
use quorate_ledger::{Catalog, StorageProfile};

/// The [`Retention`] of the log in one folder.
pub struct Upkeep {
    folder: PathBuf,
    retention: Mutex<Retention>,
}

/// While it lives, no process removes or rewrites anything in a log.
pub struct PruningHold {
    _folder: File,
}

fn failed(folder: &Path, cause: std::io::Error) -> Fatal {
    Fatal::during(format_args!("locking {}", folder.display()), cause)
}

impl PruningHold {
    /// Waits for a step that is under way in the log in `folder`.
    pub fn take(folder: &Path) -> Result<Self, Fatal> {
        let locked = File::open(folder).and_then(|file| file.lock_shared().map(|()| file));
        locked.map(|_folder| Self { _folder }).map_err(|cause| failed(folder, cause))
    }
}

impl Upkeep {
    /// `retention` is that of the log in `folder`.
    pub fn new(folder: PathBuf, retention: Retention) -> Self {
        Self { folder, retention: retention.into() }
    }

    /// As [`Retention::step`]. It does nothing under a [`PruningHold`].
    pub fn step(&self, covered: Height, catalog: &Catalog) -> Result<bool, Fatal> {
        let folder = File::open(&self.folder).map_err(|cause| failed(&self.folder, cause))?;
        match folder.try_lock() {
            Ok(()) => {}
            Err(TryLockError::WouldBlock) => return Ok(false),
            Err(TryLockError::Error(cause)) => return Err(failed(&self.folder, cause)),
        }
        let mut retention = self.retention.lock().unwrap_or_else(PoisonError::into_inner);
        retention.step(covered, &bodiless(catalog), system_time_ms())
    }
}

fn bodiless(catalog: &Catalog) -> Vec<LaneId> {
    let live = catalog.lanes.iter().map(|lane| (lane.id, lane.storage));
    let all = live.chain(catalog.retired.iter().map(|lane| (lane.id, lane.storage)));
    all.filter(|(_, storage)| *storage == StorageProfile::CommitmentOnly).map(|it| it.0).collect()
}
