//! The transactions that have run and have not expired, so that none runs twice.

use std::collections::BTreeMap;

use foldhash::HashSet;
use quorate_core::Digest;

/// Half of an id. Barring someone else's transaction would take a second preimage of 128 bits.
pub(super) type Fingerprint = u128;

pub(super) fn fingerprint(id: &Digest) -> Fingerprint {
    let (halves, _) = id.0.as_chunks();
    u128::from_le_bytes(halves[0])
}

/// Stands for the expiry of a transaction that ran before the snapshot that the node started from.
/// No header covers expiries, so a peer's word is not taken for them.
pub(crate) const UNKNOWN_EXPIRY: u64 = u64::MAX;

/// Bounded by the chain's throughput times its longest lifetime. Grouping by the second of expiry
/// makes pruning cheap, and keeps the lookups of the moment in a few small tables.
#[derive(Default)]
pub(super) struct ReplayWindow {
    by_second: BTreeMap<u64, HashSet<Fingerprint>>,
    /// Those of unknown expiry, and the latest expiry that any of them can have.
    undated: (HashSet<Fingerprint>, u64),
}

impl ReplayWindow {
    pub fn insert(&mut self, id: &Digest, expiry_ms: u64) {
        self.by_second.entry(expiry_ms / 1000).or_default().insert(fingerprint(id));
    }

    pub fn insert_undated(&mut self, id: &Digest, latest_expiry_ms: u64) {
        self.undated.0.insert(fingerprint(id));
        self.undated.1 = self.undated.1.max(latest_expiry_ms);
    }

    pub fn contains(&self, id: &Digest, expiry_ms: u64) -> bool {
        let print = fingerprint(id);
        self.by_second.get(&(expiry_ms / 1000)).is_some_and(|ids| ids.contains(&print))
            || self.undated.0.contains(&print)
    }

    /// Forgets what no block after one committed at `time_ms` can hold.
    pub fn prune(&mut self, time_ms: u64) {
        if self.undated.1 < time_ms && !self.undated.0.is_empty() {
            self.undated = Default::default();
        }
        while let Some(oldest) =
            self.by_second.first_entry().filter(|oldest| *oldest.key() < time_ms / 1000)
        {
            oldest.remove();
        }
    }
}
