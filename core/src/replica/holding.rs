//! Coming to hold blocks: which are kept, which are executed next, and which are asked for.

use super::blocks::{Entry, Held, Link, Progress};
use super::{DEPTH, Out, Output, REACH, Recall, Replica, To};
use crate::{Block, Digest, Height, Message, PublicKey, Scheme, ValidatorKey};

/// The pending commit certificates, the pending prepared one, the proposal's, and `high`. The
/// peers' claims follow.
const OWN_TOPS: usize = REACH + 3;

impl<S: Scheme, const N: usize> Replica<S, N> {
    pub(super) fn held(&self, link: Link) -> Option<Held> {
        self.blocks.held(link, &self.committed)
    }

    /// Whether `height` is above the last commit, by no more than `distance`.
    pub(super) fn is_within(&self, height: Height, distance: usize) -> bool {
        height > self.committed.height && height - self.committed.height <= distance as u64
    }

    /// How many certificates may vouch for blocks. They are taken by number, as chained iterators
    /// would be compiled afresh for each use, and firmware has no room for that.
    fn tops(&self) -> usize {
        OWN_TOPS + self.members.len()
    }

    /// The block that the `nth` certificate vouches for, if this node wants to hold it.
    fn certified_top(&self, nth: usize) -> Option<Link> {
        let ballot = match nth.checked_sub(REACH) {
            None => &self.pending_commits[nth].as_ref()?.ballot,
            Some(0) => &self.pending_prepared.as_ref()?.ballot,
            Some(1) => &self.current.as_ref()?.justified.high.ballot,
            Some(2) => &self.high.ballot,
            Some(_) => &self.members[nth - OWN_TOPS].claim.as_ref()?.ballot,
        };
        let distance = if nth < OWN_TOPS { REACH } else { DEPTH };
        self.is_within(ballot.height, distance).then(|| ballot.link())
    }

    /// Drops the blocks that nothing needs, and has the host get and execute the others.
    #[inline(never)]
    pub(super) fn tend_blocks(&mut self, out: &mut Out<S, N>) {
        loop {
            self.drop_unneeded(out);
            if !self.blocks.is_crowded() || !self.forget_least_needed() {
                break;
            }
        }
        for entry in self.blocks.entries_mut().filter(|entry| entry.progress == Progress::New) {
            entry.progress = Progress::Waiting;
            out(Output::Obtain(&entry.header));
        }
        while self.execute_next(out) {}
    }

    /// Forgets a reason to keep blocks, and says whether there was one. Peers repeat certificates,
    /// and a prepare vote promises nothing of its block, so this costs only time.
    fn forget_least_needed(&mut self) -> bool {
        let near = self.committed.height.saturating_add(DEPTH as u64);
        let mut commits = self.pending_commits.iter_mut();
        self.members.iter_mut().any(|member| member.claim.take().is_some())
            || commits.any(|slot| slot.take_if(|pending| pending.ballot.height > near).is_some())
            || self.last_vote.take().is_some()
            || self.pending_prepared.take().is_some()
    }

    fn drop_unneeded(&mut self, out: &mut Out<S, N>) {
        let proposed = self.current.as_ref().and_then(|current| current.child);
        let proposed = proposed.filter(|(header, _)| self.is_within(header.height, REACH));
        if let Some((header, id)) = proposed {
            self.blocks.admit(header, id);
        }
        self.mark_needed(proposed.map(|(_, id)| id));
        self.blocks.retain(|entry| {
            if !entry.needed && entry.progress != Progress::New {
                out(Output::Discard(entry.id));
            }
            entry.needed
        });
    }

    fn mark_needed(&mut self, proposed: Option<Digest>) {
        self.blocks.entries_mut().for_each(|entry| entry.needed = Some(entry.id) == proposed);
        for nth in 0..self.tops() {
            if let Some(top) = self.certified_top(nth) {
                self.blocks.mark_chain(top, &self.committed);
            }
        }
        if let Some(vote) = self.last_vote {
            self.blocks.mark_chain(vote.link(), &self.committed);
        }
    }

    fn execute_next(&mut self, out: &mut Out<S, N>) -> bool {
        let ready = |entry: &Entry| {
            let due =
                entry.progress == Progress::Waiting && self.is_within(entry.header.height, DEPTH);
            Some((entry.id, due.then(|| self.held(entry.header.parent_link()))??))
        };
        let Some((id, parent)) = self.blocks.entries().find_map(ready) else { return false };
        let Some(entry) = self.blocks.get_mut(&id) else { return false };
        let check = entry.certified.is_none();
        if check && (parent.ends_epoch || entry.header.time_ms < parent.time_ms) {
            entry.progress = Progress::Invalid;
        } else {
            entry.progress = Progress::Executing;
            out(Output::Execute { header: &entry.header, check });
        }
        true
    }

    /// The block of the `nth` chain of which not even a presumed header is here.
    fn missing(&self, nth: usize) -> Option<Link> {
        let end = self.blocks.end(self.certified_top(nth)?, &self.committed);
        (end.0 > self.committed.height).then_some(end)
    }

    /// The highest block of the `nth` chain whose header and result are not known for sure.
    fn unknown(&self, nth: usize) -> Option<Link> {
        let top = self.certified_top(nth)?;
        let lowest = self.blocks.ancestry(top, &self.committed).last();
        let end = lowest.map_or(top, |block| block.header.parent_link());
        (end.0 > self.committed.height).then_some(end)
    }

    fn is_missing(&self, value: &Digest) -> bool {
        (0..self.tops()).any(|nth| self.missing(nth).is_some_and(|link| link.1 == *value))
    }

    /// What to ask for when nothing moves: a presumed block may be an equivocator's other one.
    pub(super) fn wanted(&self) -> impl Iterator<Item = Link> {
        (0..2 * self.tops()).filter_map(|nth| match nth.checked_sub(self.tops()) {
            None => self.missing(nth),
            Some(nth) => self.unknown(nth).filter(|link| !self.is_missing(&link.1)),
        })
    }

    /// Asks for what has newly turned out to be missing, and says whether anything is awaited.
    #[inline(never)]
    pub(super) fn request_missing(&mut self, out: &mut Out<S, N>) -> bool {
        let mut asked = core::mem::take(&mut self.asked);
        asked.retain(|value| self.is_missing(value));
        for (height, value) in (0..self.tops()).filter_map(|nth| self.missing(nth)) {
            if !asked.contains(&value) && asked.push(value).is_ok() {
                self.send(To::Everyone, Message::Want(height, value), out);
            }
        }
        self.asked = asked;
        self.ask_for_claimed_certificates(out);
        self.pending_prepared.is_some() || self.pending_commits.iter().any(Option::is_some)
    }

    /// A peer answers a status with its `high`, which can be used now that its block is held.
    fn ask_for_claimed_certificates(&mut self, out: &mut Out<S, N>) {
        for index in 0..self.members.len() {
            let claim = self.members[index].claim.filter(|claim| !claim.asked_again);
            if let Some(mut claim) = claim.filter(|claim| self.held(claim.ballot.link()).is_some())
            {
                claim.asked_again = true;
                self.members[index].claim = Some(claim);
                self.send_status(To::Peer(self.committee.validators().keys()[index].node()), out);
            }
        }
    }

    /// Keeps `block` if a certificate vouches for it and it is not known yet.
    #[inline(never)]
    pub(super) fn receive_block(&mut self, block: &Block) {
        let link = (block.header.height, block.value());
        if self.wanted().any(|wanted| wanted == link) {
            self.blocks.certify(block);
        }
    }

    #[inline(never)]
    pub(super) fn answer_want(&self, from: PublicKey, link: Link, out: &mut Out<S, N>) {
        if let Some(block) = self.blocks.block(link) {
            self.send(To::Peer(from), Message::Block(block), out);
        } else if (1..=self.committed.height).contains(&link.0) {
            out(Output::Recall(from, Recall::Block(link.0)));
        }
    }
}
