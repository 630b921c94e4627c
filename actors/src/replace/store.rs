//! The store's seat.

use std::sync::Arc;

use quorate_core::Digest;

use super::Replacements;
use crate::log::Disk;
use crate::{Archive, Fatal, Recovered, Safety, Storage};

/// A store that has been opened.
pub struct OpenStore {
    /// The writing side.
    pub storage: Box<dyn Storage>,
    /// The reading side.
    pub archive: Arc<dyn Archive>,
    /// What it held.
    pub recovered: Recovered,
}

type OpenLog<'a> = Box<dyn FnOnce() -> Result<OpenStore, Fatal> + 'a>;
type OpenDisk<'a> = &'a dyn Fn() -> Result<Arc<dyn Disk>, Fatal>;

/// A store's seat. [`Storage`] and [`Archive`] give its duties. A store that loses a write which it
/// has called synced may make its validator contradict itself, and so counts among the faulty.
pub struct StoreSeat<'a> {
    /// The hash of the chain's genesis.
    pub genesis: Digest,
    disk: OpenDisk<'a>,
    log: OpenLog<'a>,
    keeps_log: &'a mut bool,
}

impl StoreSeat<'_> {
    /// A folder for the store's own files. In the simulator it loses power with its machine.
    pub fn disk(&self) -> Result<Arc<dyn Disk>, Fatal> {
        (self.disk)()
    }

    /// Opens the stock log, for a layer that passes every write on to it. Only then does the node
    /// prune, or start from a peer's snapshot.
    pub fn stock(self) -> Result<OpenStore, Fatal> {
        *self.keeps_log = true;
        (self.log)()
    }

    /// Moves the lease out of the stock log, for a store that is empty. Write and sync the record
    /// before starting from it. A lease is given once, so a store that has lost its data gets
    /// `None`, and its node follows the chain without voting.
    pub fn take_lease(self) -> Result<Option<Box<Safety>>, Fatal> {
        let OpenStore { mut storage, archive, recovered } = (self.log)()?;
        if archive.height() > 0 || !recovered.chain.is_empty() {
            let cause = "this node has blocks in its stock log, so it can't change stores; go on \
                         with that log, or give the new store a new home";
            return Err(Fatal(cause.into()));
        }
        let Some(safety) = recovered.safety.filter(|safety| safety.lease.is_some()) else {
            return Ok(None);
        };
        storage.write_safety(&Safety { lease: None, ..(*safety).clone() }, &[])?;
        storage.sync()?;
        Ok(Some(safety))
    }
}

impl Replacements {
    /// Opens the store, and says whether its blocks are in the stock `log`.
    pub fn open_store(
        &self,
        genesis: Digest,
        disk: impl Fn() -> Result<Arc<dyn Disk>, Fatal>,
        log: impl FnOnce() -> Result<OpenStore, Fatal>,
    ) -> Result<(OpenStore, bool), Fatal> {
        let mut keeps_log = false;
        let seat =
            StoreSeat { genesis, disk: &disk, log: Box::new(log), keeps_log: &mut keeps_log };
        let store = match &self.store {
            Some(open) => open(seat)?,
            None => seat.stock()?,
        };
        Ok((store, keeps_log))
    }
}
