//! Coming to hold blocks: which are kept, which are executed next, and which are asked for.

use super::blocks::{Entry, Held, Link, Progress};
use super::{DEPTH, Out, Output, REACH, Recall, Replica, To};
use crate::{Block, Digest, Height, Message, PublicKey, Scheme, ValidatorKey};

impl<S: Scheme, const N: usize> Replica<S, N> {
    pub(super) fn held(&self, link: Link) -> Option<Held> {
        self.blocks.held(link, &self.committed)
    }

    /// Whether `height` is above the last commit, by no more than `distance`.
    pub(super) fn is_within(&self, height: Height, distance: usize) -> bool {
        height > self.committed.height && height - self.committed.height <= distance as u64
    }

    /// The blocks that certificates vouch for and that this node wants to hold.
    fn certified_tops(&self) -> impl Iterator<Item = Link> {
        let pending = self.pending_commits.iter().flatten().chain(&self.pending_prepared);
        let justification = self.current.as_ref().map(|current| current.justified.high.ballot);
        let own = pending.map(|certificate| certificate.ballot).chain(justification);
        let claims = self.members.iter().filter_map(|member| Some(member.claim?.ballot));
        own.chain([self.high.ballot])
            .filter(|ballot| self.is_within(ballot.height, REACH))
            .chain(claims.filter(|ballot| self.is_within(ballot.height, DEPTH)))
            .map(|ballot| ballot.link())
    }

    /// Drops the blocks that nothing needs, and has the host get and execute the others.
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
        let base = self.committed;
        // Marking is tracked in the entries, so each turn takes the first chain that lacks it.
        loop {
            let tops = self.certified_tops().chain(self.last_vote.map(|ballot| ballot.link()));
            let unmarked = tops
                .filter(|top| {
                    let end = self.blocks.end(*top, &base);
                    end.0 > base.height || end.1 == base.value
                })
                .map(|top| self.blocks.descend(top, &base).filter(|entry| !entry.needed))
                .map(|chain| chain.map(|entry| entry.id).collect::<heapless::Vec<_, REACH>>())
                .find(|ids| !ids.is_empty());
            let Some(ids) = unmarked else { return };
            for entry in self.blocks.entries_mut().filter(|entry| ids.contains(&entry.id)) {
                entry.needed = true;
            }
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

    /// Certified blocks of which not even a presumed header is here.
    fn missing(&self) -> impl Iterator<Item = Link> {
        let ends = self.certified_tops().map(|top| self.blocks.end(top, &self.committed));
        ends.filter(|(height, _)| *height > self.committed.height)
    }

    /// Certified blocks whose header and result are not known for sure, the highest of each chain.
    fn unknown(&self) -> impl Iterator<Item = Link> {
        let ends = self.certified_tops().map(|top| {
            let lowest = self.blocks.ancestry(top, &self.committed).last();
            lowest.map_or(top, |block| block.header.parent_link())
        });
        ends.filter(|(height, _)| *height > self.committed.height)
    }

    /// What to ask for when nothing moves: a presumed block may be an equivocator's other one.
    pub(super) fn wanted(&self) -> impl Iterator<Item = Link> {
        let presumed = self.unknown().filter(|link| self.missing().all(|other| other != *link));
        self.missing().chain(presumed)
    }

    /// Asks for what has newly turned out to be missing, and says whether anything is awaited.
    pub(super) fn request_missing(&mut self, out: &mut Out<S, N>) -> bool {
        let mut asked = core::mem::take(&mut self.asked);
        asked.retain(|value| self.missing().any(|link| link.1 == *value));
        for (height, value) in self.missing() {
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
    pub(super) fn receive_block(&mut self, block: &Block) {
        let link = (block.header.height, block.value());
        if self.wanted().any(|wanted| wanted == link) {
            self.blocks.certify(block);
        }
    }

    pub(super) fn answer_want(&self, from: PublicKey, link: Link, out: &mut Out<S, N>) {
        if let Some(block) = self.blocks.block(link) {
            self.send(To::Peer(from), Message::Block(block), out);
        } else if (1..=self.committed.height).contains(&link.0) {
            out(Output::Recall(from, Recall::Block(link.0)));
        }
    }
}
