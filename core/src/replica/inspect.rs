//! The uncommitted blocks, for a host that has no room for a table of its own.

use super::blocks::Progress;
use super::{DEPTH, Replica};
use crate::{Block, Digest, Header, Height, Scheme, View};

impl<S: Scheme, const N: usize> Replica<S, N> {
    /// Every header whose payload is needed, or may be soon. One may come twice.
    pub fn headers(&self) -> impl Iterator<Item = &Header> {
        let proposed = self.current.iter().flat_map(|current| &current.child);
        self.blocks.entries().map(|entry| &entry.header).chain(proposed.map(|(header, _)| header))
    }

    /// An [`Output::Execute`](crate::Output::Execute) that has not been answered: the header, its
    /// digest, and whether to check the payload.
    pub fn next_execution(&self) -> Option<(Header, Digest, bool)> {
        let entry = self.blocks.entries().find(|entry| entry.progress == Progress::Executing)?;
        Some((entry.header, entry.id, entry.certified.is_none()))
    }

    /// The blocks above the last commit, oldest first, up to the held one at `height` with `value`.
    pub fn uncommitted(&self, height: Height, value: Digest) -> heapless::Vec<Block, DEPTH> {
        self.blocks.chain((height, value), &self.committed)
    }

    /// The highest view that a quorum is known to have given up, or view 0.
    pub fn abandoned_view(&self) -> View {
        self.votes.given_up_by(self.committee.validators().quorum())
    }
}
