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

use crate::home::{LOG_DIR, SNAPSHOTS_DIR};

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

/// The names in `folder`, in order; none if it does not exist.
fn names_in(folder: &Path) -> Result<Vec<String>> {
    if !folder.exists() {
        return Ok(Vec::new());
    }
    let name = |entry: std::fs::DirEntry| entry.file_name().to_string_lossy().into_owned();
    let names = folder.read_dir().and_then(|entries| entries.map(|it| it.map(name)).collect());
    let mut names: Vec<_> = names.with_context(|| format!("can't list {}", folder.display()))?;
    // The root of a file system of its own has this.
    names.retain(|name| name != "lost+found");
    names.sort();
    Ok(names)
}
