//! Rule 8, repeat: nothing relies on a message having arrived.

use super::{Out, Output, Recall, Replica, To};
use crate::{Epoch, Message, Phase, PublicKey, Scheme, Standing, Statement, Status, View};

impl<S: Scheme, const N: usize> Replica<S, N> {
    #[inline(never)]
    pub(super) fn send_status(&self, to: To, out: &mut Out<S, N>) {
        self.send(to, Message::Status(self.status()), out);
    }

    #[inline(never)]
    pub(super) fn repeat(&mut self, out: &mut Out<S, N>) {
        self.send_status(To::Everyone, out);
        self.leading.try_again();
        let status = Some(self.status());
        let stalled = core::mem::replace(&mut self.repeated, status) == status;
        if stalled {
            self.repeat_votes(To::Everyone, out);
        }
        for (nth, link) in self.wanted().enumerate() {
            if self.wanted().take(nth).all(|earlier| earlier != link) {
                self.send(To::Everyone, Message::Want(link.0, link.1), out);
            }
        }
    }

    /// Sends again the proposal, and the votes that no certificate has overtaken.
    fn repeat_votes(&self, to: To, out: &mut Out<S, N>) {
        if let Some(current) = &self.current {
            self.send(to, Message::Proposal(current.justified.clone()), out);
        }
        let own = self.me.filter(|_| self.may_vote()).into_iter().flat_map(|me| self.votes.of(me));
        let open = own.filter(|vote| match vote.statement {
            Statement::Vote(Phase::Commit, ballot) => ballot.height > self.committed.height,
            other => other.view() > self.high.ballot.view,
        });
        open.for_each(|vote| self.send_vote(to, vote, out));
    }

    pub(super) fn link(&mut self, peer: PublicKey, up: bool, out: &mut Out<S, N>) {
        if let Some(member) = self.member_mut(&peer) {
            member.linked = up;
        }
        if up {
            self.send_status(To::Peer(peer), out);
            self.show_witness(peer, out);
            self.repeat_votes(To::Peer(peer), out);
        }
    }

    #[inline(never)]
    pub(super) fn answer_status(
        &mut self,
        from: PublicKey,
        epoch: Epoch,
        status: &Status,
        out: &mut Out<S, N>,
    ) {
        let same_epoch = epoch == self.epoch();
        if let Some(member) = self.member_mut(&from).filter(|_| same_epoch) {
            member.standing = status.standing;
            member.high_view = status.high_view;
        }
        if status.standing == Standing::Starting {
            self.show_witness(from, out);
        }
        // A validator that enters an epoch late has dropped what was sent in it so far.
        let has_just_entered = same_epoch && epoch > Epoch(0) && status.view == View(1);
        if has_just_entered && self.member_mut(&from).is_some() {
            self.repeat_votes(To::Peer(from), out);
        }
        // The first certificate that it lacks, not the newest, which may be out of its reach.
        if status.commit_height < self.committed.height {
            out(Output::Recall(from, Recall::Certificate(status.commit_height + 1)));
        } else if status.commit_height > self.committed.height {
            self.ahead = Some((from, status.commit_height));
            self.ask_for_next_commit(out);
        }
        if same_epoch && status.high_view < self.high.ballot.view {
            self.send(To::Peer(from), Message::Certificate((*self.high).clone()), out);
        }
    }

    /// Keeps catch-up at the pace of round trips rather than of repeats.
    pub(super) fn ask_for_next_commit(&mut self, out: &mut Out<S, N>) {
        self.ahead.take_if(|(_, height)| *height <= self.committed.height);
        if let Some((peer, _)) = self.ahead
            && self.pending_commits.iter().all(Option::is_none)
        {
            self.send_status(To::Peer(peer), out);
        }
    }
}
