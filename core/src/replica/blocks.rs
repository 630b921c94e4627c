//! The uncommitted blocks that a node knows of, and how far each has got.

use super::{BARE_METAL, DEPTH, Divergence, REACH};
use crate::{Anchor, Ballot, Block, BlockResult, Digest, Header, Height};

/// Room for the chains of `high`, the last vote, the proposal and the pending certificates.
const OWN_CAPACITY: usize = if BARE_METAL { FEW_BLOCKS } else { 2 * DEPTH + 3 * REACH + 1 };
const PER_PEER: usize = if BARE_METAL { 0 } else { DEPTH };

/// The least room that keeps a node live: the chains of `high`, of the next commit and of the
/// proposal, the proposal itself, and one block on its way in.
pub const FEW_BLOCKS: usize = 2 * DEPTH + REACH + 2;

/// A height and the value at it.
pub(super) type Link = (Height, Digest);

impl Ballot {
    pub(super) fn link(&self) -> Link {
        (self.height, self.value)
    }
}

impl Header {
    pub(super) fn parent_link(&self) -> Link {
        (self.height.saturating_sub(1), self.parent)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Progress {
    /// The host has not been told of it yet.
    New,
    /// Its parent is not held, or it lies too far above the last commit.
    Waiting,
    Executing,
    Executed(Outcome),
    Invalid,
}

/// A result, and the value that it gives its header.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Outcome {
    pub result: BlockResult,
    pub value: Digest,
}

impl Outcome {
    fn of(block: &Block) -> Self {
        Self { result: block.result, value: block.value() }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Entry {
    pub header: Header,
    /// The header's digest.
    pub id: Digest,
    pub progress: Progress,
    /// What a certificate vouches for, directly or through a descendant.
    pub certified: Option<Outcome>,
    /// The value certified in the view that proposed this header. Unless the leader equivocated
    /// it is this block's, so a node that is still executing need not fetch anything.
    pub presumed: Option<Digest>,
    pub needed: bool,
}

impl Entry {
    pub fn executed(&self) -> Option<Outcome> {
        match self.progress {
            Progress::Executed(outcome) => Some(outcome),
            _ => None,
        }
    }

    /// The block behind `value`, if this is known to be it.
    pub fn block(&self, value: &Digest) -> Option<Block> {
        let mut outcomes = self.executed().into_iter().chain(self.certified);
        let outcome = outcomes.find(|outcome| outcome.value == *value)?;
        Some(Block { header: self.header, result: outcome.result })
    }

    fn is_decided(&self) -> bool {
        matches!(self.progress, Progress::Executed(_) | Progress::Invalid)
    }

    fn is_presumed(&self, value: &Digest) -> bool {
        !self.is_decided() && self.presumed == Some(*value)
    }

    /// Whether it has turned out not to be the block that it was presumed to be.
    pub fn is_refuted(&self) -> bool {
        self.is_decided() && self.presumed.is_some_and(|value| self.block(&value).is_none())
    }
}

/// A block that is held, or the last commit.
#[derive(Clone, Copy)]
pub(super) struct Held {
    pub time_ms: u64,
    pub ends_epoch: bool,
}

/// Room for this node's own chains and one chain per peer. When it is full a block is not kept,
/// and is asked for again later.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct BlockTable<const N: usize> {
    own: heapless::Vec<Entry, OWN_CAPACITY>,
    /// More of the same: stable Rust can't yet name a capacity of `OWN_CAPACITY + PER_PEER * N`.
    more: [heapless::Vec<Entry, N>; PER_PEER],
    /// Whether to make room as if there were only [`FEW_BLOCKS`] places.
    pub keeps_few: bool,
}

impl<const N: usize> BlockTable<N> {
    pub const fn new() -> Self {
        let more = [const { heapless::Vec::new() }; PER_PEER];
        Self { own: heapless::Vec::new(), more, keeps_few: false }
    }

    /// Whether the next block would find no place among the few.
    pub fn is_crowded(&self) -> bool {
        (BARE_METAL || self.keeps_few) && self.entries().count() >= FEW_BLOCKS
    }

    pub fn entries(&self) -> impl Iterator<Item = &Entry> {
        self.own.iter().chain(self.more.iter().flatten())
    }

    pub fn entries_mut(&mut self) -> impl Iterator<Item = &mut Entry> {
        self.own.iter_mut().chain(self.more.iter_mut().flatten())
    }

    pub fn retain(&mut self, mut keep: impl FnMut(&Entry) -> bool) {
        self.own.retain(&mut keep);
        self.more.iter_mut().for_each(|entries| entries.retain(&mut keep));
    }

    pub fn get(&self, id: &Digest) -> Option<&Entry> {
        self.entries().find(|entry| entry.id == *id)
    }

    pub fn get_mut(&mut self, id: &Digest) -> Option<&mut Entry> {
        self.entries_mut().find(|entry| entry.id == *id)
    }

    /// The entry for `header`, whose digest is `id`; made if need be.
    pub fn admit(&mut self, header: Header, id: Digest) -> Option<&mut Entry> {
        if self.get(&id).is_none() {
            let progress = Progress::New;
            let entry =
                Entry { header, id, progress, certified: None, presumed: None, needed: true };
            if let Err(entry) = self.own.push(entry) {
                self.more.iter_mut().find(|entries| !entries.is_full())?.push(entry).ok()?;
            }
        }
        self.get_mut(&id)
    }

    /// Keeps a block that a certificate vouches for. It is no longer subject to any check.
    pub fn certify(&mut self, block: &Block) {
        if let Some(entry) = self.admit(block.header, block.header.digest()) {
            entry.certified = Some(Outcome::of(block));
            if entry.progress == Progress::Invalid {
                entry.progress = Progress::Waiting;
            }
        }
    }

    pub fn executed(&mut self, id: &Digest, result: Option<BlockResult>) {
        let Some(entry) = self.get_mut(id).filter(|entry| entry.progress == Progress::Executing)
        else {
            return;
        };
        entry.progress = match result {
            Some(result) => {
                Progress::Executed(Outcome::of(&Block { header: entry.header, result }))
            }
            // It was certified while it was being checked.
            None if entry.certified.is_some() => Progress::Waiting,
            None => Progress::Invalid,
        };
    }

    /// The block at `link`, if its header and result are known.
    pub fn block(&self, (height, value): Link) -> Option<Block> {
        self.at(height).find_map(|entry| entry.block(&value))
    }

    fn at(&self, height: Height) -> impl Iterator<Item = &Entry> {
        self.entries().filter(move |entry| entry.header.height == height)
    }

    /// The entry that is the block at `link`, or else is presumed to be.
    fn find(&self, (height, value): Link) -> Option<&Entry> {
        let known = self.at(height).find(|entry| entry.block(&value).is_some());
        known.or_else(|| self.at(height).find(|entry| entry.is_presumed(&value)))
    }

    /// The entries from `top` down, as far as they are here and lie above `base`.
    pub fn descend(&self, top: Link, base: &Anchor) -> impl Iterator<Item = &Entry> {
        let floor = base.height;
        let above_base = move |link: Link| self.find(link).filter(|_| link.0 > floor);
        core::iter::successors(above_base(top), move |entry| above_base(entry.header.parent_link()))
    }

    /// The first link from `top` down that has no entry.
    pub fn end(&self, top: Link, base: &Anchor) -> Link {
        self.descend(top, base).last().map_or(top, |entry| entry.header.parent_link())
    }

    /// Marks the entries from `top` down as needed, unless they lead past `base` to a rival of it.
    pub fn mark_chain(&mut self, top: Link, base: &Anchor) {
        let end = self.end(top, base);
        if end.0 <= base.height && end.1 != base.value {
            return;
        }
        let unmarked = self.descend(top, base).filter(|entry| !entry.needed);
        let ids: heapless::Vec<Digest, REACH> = unmarked.map(|entry| entry.id).collect();
        for id in &ids {
            if let Some(entry) = self.get_mut(id) {
                entry.needed = true;
            }
        }
    }

    /// Whether every block from `base` up to `ballot` is here.
    pub fn reaches(&self, ballot: &Ballot, base: &Anchor) -> bool {
        self.end(ballot.link(), base) == (base.height, base.value)
    }

    /// The blocks from `top` down, as far as they are known for sure and lie above `base`.
    pub fn ancestry(&self, top: Link, base: &Anchor) -> impl Iterator<Item = Block> {
        let floor = base.height;
        let above_base = move |link: Link| self.block(link).filter(|_| link.0 > floor);
        core::iter::successors(above_base(top), move |block| above_base(block.header.parent_link()))
    }

    /// The blocks above `base` up to `top`, which is held or was before a restart; oldest first.
    pub fn chain(&self, top: Link, base: &Anchor) -> heapless::Vec<Block, DEPTH> {
        let mut chain: heapless::Vec<Block, DEPTH> = self.ancestry(top, base).take(DEPTH).collect();
        chain.reverse();
        chain
    }

    /// A block at or below `top` whose header gave another result here.
    pub fn contradiction(&self, top: Link, base: &Anchor) -> Option<Divergence> {
        self.ancestry(top, base).find_map(|Block { header, result: certified }| {
            let entry = self.entries().find(|entry| entry.header == header)?;
            let computed = entry.executed()?.result;
            (computed != certified).then_some(Divergence {
                height: header.height,
                certified,
                computed,
            })
        })
    }

    /// Whether the block at `link` has been executed to that value. Its ancestors then have too:
    /// a block is executed only on a held parent, and chains are kept or dropped whole.
    pub fn held(&self, (height, value): Link, base: &Anchor) -> Option<Held> {
        if height <= base.height {
            let held = Held { time_ms: base.time_ms, ends_epoch: false };
            return ((height, value) == (base.height, base.value)).then_some(held);
        }
        self.at(height).find_map(|entry| {
            let outcome = entry.executed().filter(|outcome| outcome.value == value)?;
            let ends_epoch = outcome.result.next_validators.is_some();
            Some(Held { time_ms: entry.header.time_ms, ends_epoch })
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::PayloadCommitment;

    fn admits(table: &mut BlockTable<3>, time_ms: u64) -> bool {
        let payload = PayloadCommitment::EMPTY;
        let header = Header { height: 1, parent: Digest::ZERO, time_ms, proposer: 0, payload };
        table.admit(header, header.digest()).is_some_and(|entry| entry.header == header)
    }

    #[test]
    fn the_table_holds_33_blocks_and_4_for_each_peer_and_then_refuses_new_ones() {
        let (mut table, capacity) = (BlockTable::new(), 33 + 4 * 3);
        assert!((0..capacity).all(|nth| admits(&mut table, nth)));
        assert!(!admits(&mut table, capacity));
        assert!((0..capacity).all(|nth| admits(&mut table, nth)), "a kept block was pushed out");

        for leaving in [0, capacity - 1] {
            table.retain(|entry| entry.header.time_ms != leaving);
            assert!(admits(&mut table, capacity + leaving));
            assert!(!admits(&mut table, leaving));
        }
    }
}
