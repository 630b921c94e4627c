//! The state, as the thread that executes blocks sees it.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use quorate_core::{Digest, Height};

use crate::committed::Shared;
use crate::disk::Disk;
use crate::write_behind::WriteBehind;
use crate::{Cause, Changes, Draft, Export, Identity, KeyHash, Reader, StateError, Tip, Value};

/// Bounds on memory and on the cost of a restart. They never affect a root.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Budget {
    /// For pages that are on disk. The least used make way.
    pub cache_bytes: usize,
    /// Changed pages are written once they take this much. One more such batch may be under way.
    pub batch_bytes: usize,
    /// How much work, by estimate, a crash may leave to be run again.
    pub replay: Duration,
}

impl Default for Budget {
    fn default() -> Self {
        Self { cache_bytes: 192 << 20, batch_bytes: 48 << 20, replay: Duration::from_secs(1) }
    }
}

/// An authenticated key-value store. After an error from any method, only drop it.
pub struct State {
    shared: Arc<Shared>,
    behind: WriteBehind,
}

impl State {
    /// Opens the state in `folder`. If there is none, it is made with what `genesis` writes.
    pub fn open(
        folder: &Path,
        identity: Identity,
        budget: Budget,
        genesis: impl FnOnce(&mut Draft<'_>),
    ) -> Result<Self, StateError> {
        Self::open_with_bulk(folder, identity, budget, genesis, std::iter::empty())
    }

    /// As [`Self::open`], for a genesis that also has the entries of `bulk`. They are written in
    /// batches, so they need not fit in memory. If their keys ascend, few pages are written twice.
    pub fn open_with_bulk(
        folder: &Path,
        identity: Identity,
        budget: Budget,
        genesis: impl FnOnce(&mut Draft<'_>),
        bulk: impl Iterator<Item = (KeyHash, Value)>,
    ) -> Result<Self, StateError> {
        let create = |disk| {
            let made = Shared::new(folder.into(), disk, Tip { height: 0, root: Digest::ZERO }, 0);
            let write = |draft: Draft<'_>| {
                let changes = draft.finish().map_err(|error| error.cause)?;
                let tip = Tip { height: 0, root: changes.root };
                made.disk.write(tip, &changes.pages).map(|()| made.commit(tip, &Default::default()))
            };
            let (mut draft, mut bytes) = (Draft::new(&made, &[])?, 0);
            genesis(&mut draft);
            for (key, value) in bulk {
                if bytes >= budget.batch_bytes {
                    write(draft)?;
                    (draft, bytes) = (Draft::new(&made, &[])?, 0);
                }
                bytes += size_of::<(KeyHash, Value)>() + value.len();
                draft.set(key, Some(value));
            }
            write(draft)
        };
        let (disk, tip) = Disk::open_or_create(folder, identity, create)
            .map_err(|cause| StateError { folder: folder.into(), cause })?;
        let shared = Arc::new(Shared::new(folder.into(), disk, tip, budget.cache_bytes));
        Ok(Self { behind: WriteBehind::new(shared.clone(), budget), shared })
    }

    /// The last committed block. After opening, it is the last that was written.
    pub fn tip(&self) -> Tip {
        self.shared.committed().tip
    }

    /// A reader of whatever is committed at the time of each read.
    pub fn reader(&self) -> Reader {
        Reader(self.shared.clone())
    }

    /// The committed state as chunks, for any thread to read. Later commits do not alter them.
    pub fn export(&self) -> Export {
        Export::new(self.shared.clone())
    }

    /// Starts a block on the committed state plus its uncommitted `ancestors`, oldest first.
    pub fn draft<'a>(&'a self, ancestors: &'a [&'a Changes]) -> Result<Draft<'a>, StateError> {
        Draft::new(&self.shared, ancestors).map_err(|cause| self.shared.error(cause))
    }

    /// Makes the next block's changes visible to readers. They stay in memory until durable.
    pub fn commit(&mut self, height: Height, changes: Changes) -> Result<(), StateError> {
        let tip = self.tip();
        if height != tip.height + 1 || changes.parent_root != tip.root {
            let cause = format!("block {height} is not a child of block {}", tip.height);
            return Err(self.shared.error(Cause::Misused(cause)));
        }
        self.shared.commit(Tip { height, root: changes.root }, &changes.pages);
        self.behind.committed(height, changes).map_err(|cause| self.shared.error(cause))
    }

    /// Allows blocks up to `height` to be written, including those yet to be committed here.
    pub fn durable(&mut self, height: Height) -> Result<(), StateError> {
        self.behind.durable(height).map_err(|cause| self.shared.error(cause))
    }

    /// Has the committed state written once it is durable and no write is under way. The next call
    /// that can fail reports an error.
    pub fn write_soon(&mut self) {
        self.behind.write_soon();
    }

    /// Writes every block that is committed and durable, and waits for the sync.
    pub fn flush(&mut self) -> Result<(), StateError> {
        self.behind.flush().map_err(|cause| self.shared.error(cause))
    }
}
