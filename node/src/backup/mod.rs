//! Backups: a folder with a node's log and latest snapshot, and without its lease.
//!
//! `docs/backup.md` describes them.

mod check;
mod earlier;
mod make;
mod manifest;
mod restore;

use std::path::Path;

use anyhow::{Context, Result};

pub(crate) use earlier::keep_earlier_blocks;
pub use make::make;
pub use manifest::Summary;
pub use restore::restore;

use crate::home::{LOG_DIR, SNAPSHOTS_DIR, names_in};

/// Is told how far a backup or a restore is.
pub trait Progress {
    /// The next stage has begun.
    fn stage(&mut self, what: &str);

    /// The stage has got through `done` of its `total` bytes.
    fn bytes(&mut self, done: u64, total: u64);
}

fn sync_folder(folder: &Path) -> Result<()> {
    crate::home::sync_folder(folder).with_context(|| format!("can't sync {}", folder.display()))
}
