//! Several reads of one committed state, and walks over its entries.

use std::sync::RwLockReadGuard;

use quorate_core::Digest;

use crate::committed::{Committed, Shared};
use crate::page::{BRANCH_BITS, FANOUT, Page, Place};
use crate::proof::Ending;
use crate::tree::{Tree, misplaced};
use crate::{Cause, KeyHash, Reader, Reading, StateError, Tip, Value};

/// A scan ends with the bucket that takes it past either of these.
const SCAN_ENTRIES: usize = 256;
const SCAN_BYTES: usize = 256 << 10;

/// The committed state, held still. Commits wait for it, so keep it briefly, and make no other
/// read on its thread meanwhile.
pub struct View<'a> {
    shared: &'a Shared,
    committed: RwLockReadGuard<'a, Committed>,
}

/// A stretch of the state's entries.
#[derive(Debug, Default)]
pub struct Scan {
    /// By ascending hash of the key.
    pub entries: Vec<(KeyHash, Value)>,
    /// The position to go on from, unless these are the last.
    pub next: Option<u64>,
}

impl Reader {
    /// Holds the committed state for several reads.
    pub fn view(&self) -> View<'_> {
        View { shared: &self.0, committed: self.0.committed() }
    }
}

impl View<'_> {
    fn tree(&self) -> Tree<'_> {
        Tree { shared: self.shared, committed: &self.committed, ancestors: &[] }
    }

    /// The last block that it reflects.
    pub fn tip(&self) -> Tip {
        self.committed.tip
    }

    /// As [`Reader::read`].
    pub fn read(&self, key: &[u8], with_proof: bool) -> Result<Reading, StateError> {
        let key = KeyHash::of(key);
        let tree = self.tree();
        let found = if with_proof {
            tree.prove(&key).map(|proof| match &proof.ending {
                Ending::Present(value) => (Some(value.clone()), Some(proof)),
                _ => (None, Some(proof)),
            })
        } else {
            tree.get(&key).map(|value| (value, None))
        };
        let (value, proof) = found.map_err(|cause| self.shared.error(cause))?;
        Ok(Reading { tip: self.tip(), value, proof })
    }

    /// A few hundred entries from position `from` on. An entry's position is the first 64 bits of
    /// its key's hash, so a later scan, on any node, can go on where this one ends.
    pub fn scan(&self, from: u64) -> Result<Scan, StateError> {
        self.walk(from).map_err(|cause| self.shared.error(cause))
    }

    fn walk(&self, from: u64) -> Result<Scan, Cause> {
        let tree = self.tree();
        let (mut scan, mut bytes) = (Scan::default(), 0);
        // Each with its first position; the leftmost is last.
        let mut waiting = vec![(Place::ROOT, tree.root(), 0u64)];
        while let Some((place, hash, start)) = waiting.pop() {
            if hash == Digest::ZERO || start | below(u64::MAX, place.depth) < from {
                continue;
            }
            if (scan.entries.len() >= SCAN_ENTRIES || bytes >= SCAN_BYTES)
                && scan.entries.last().is_some_and(|(key, _)| position(key) < start)
            {
                scan.next = Some(start);
                break;
            }
            match &*tree.page(&place, &hash)? {
                Page::Branch(branch) => waiting.extend((0..FANOUT).rev().map(|slot| {
                    let offset = below((slot as u64) << (64 - BRANCH_BITS), place.depth);
                    (place.child(slot), *branch.child(slot), start | offset)
                })),
                Page::Bucket(leaves) => {
                    for leaf in leaves.iter().filter(|leaf| position(&leaf.key) >= from) {
                        let value = tree.value(leaf)?;
                        bytes += value.len();
                        scan.entries.push((leaf.key, value));
                    }
                }
                Page::Value(_) => return Err(misplaced(&place)),
            }
        }
        Ok(scan)
    }
}

fn below(bits: u64, depth: u8) -> u64 {
    bits.checked_shr(depth.into()).unwrap_or(0)
}

fn position(key: &KeyHash) -> u64 {
    u64::from_be_bytes(key.0.as_chunks().0[0])
}
