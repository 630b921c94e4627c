//! Rule 7, write and the lease. Every signature of this node is made in [`Replica::sign`].

use super::{DEPTH, Out, Output, Replica, Sig, Ticket, To};
use crate::{
    Ballot, Digest, Epoch, Lease, Message, Safety, Scheme, Signed, Standing, Statement,
    ValidatorIndex, Verified, View,
};

/// A write leases this many views ahead, so that commit votes' writes are the only ones needed.
const LEASE_AHEAD: u64 = 4;

const NOTHING_SIGNED: Lease = Lease { epoch: Epoch(0), view: View(0) };

/// What this node has asked its disk to keep, and what it knows to be synced.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Journal {
    /// The last write. Without a lease in it, the lease is lost.
    written: Ticket,
    synced: Ticket,
    /// The highest epoch and view in which the key is known or allowed to have signed.
    pub signed_through: Lease,
    /// Commit votes, each with the write that it waits for. The oldest makes way.
    commit_votes: heapless::Vec<(u64, Ballot), DEPTH>,
    /// Whether enough validators have shown their latest signature of this key.
    pub witnessed: bool,
    /// Whether the operator has let the node vote without its lease.
    pub overridden: bool,
    /// The random number by which a mute node knows its own request for readmission.
    pub readmission: Option<Digest>,
    pub owes_restart_vote: bool,
    /// Whether the last attempt to sign found the key still at work.
    pub awaits_key: bool,
    pub stopped: bool,
}

impl Journal {
    pub fn load(lease: Option<Lease>, override_lost_lease: bool) -> Self {
        let overridden = override_lost_lease && lease.is_none();
        let ticket = Ticket { serial: 0, lease: lease.or(overridden.then_some(NOTHING_SIGNED)) };
        Self {
            written: ticket,
            synced: ticket,
            signed_through: lease.unwrap_or(NOTHING_SIGNED),
            commit_votes: heapless::Vec::new(),
            witnessed: false,
            overridden,
            readmission: None,
            owes_restart_vote: false,
            awaits_key: false,
            stopped: false,
        }
    }

    pub fn has_lease(&self) -> bool {
        self.written.lease.is_some()
    }

    pub fn synced(&mut self, ticket: Ticket) {
        if ticket.serial > self.synced.serial {
            self.synced = ticket;
        }
    }

    pub fn hold_commit_vote(&mut self, ticket: Ticket, ballot: Ballot) {
        if self.commit_votes.is_full() {
            self.drop_oldest_commit_vote();
        }
        self.commit_votes.extend([(ticket.serial, ballot)]);
    }

    pub fn synced_commit_vote(&self) -> Option<Ballot> {
        let (serial, ballot) = self.commit_votes.first()?;
        (*serial <= self.synced.serial).then_some(*ballot)
    }

    pub fn drop_oldest_commit_vote(&mut self) {
        self.commit_votes.remove(0);
    }

    pub fn drop_unreleased(&mut self) {
        self.commit_votes.clear();
        self.owes_restart_vote = false;
    }
}

impl<S: Scheme, const N: usize> Replica<S, N> {
    pub(super) fn standing(&self) -> Standing {
        if self.me.is_none() {
            Standing::Observer
        } else if !self.journal.has_lease() || self.journal.stopped {
            Standing::Mute
        } else if !self.journal.witnessed {
            Standing::Starting
        } else if self.divergence.is_some() {
            Standing::Diverged
        } else {
            Standing::Voting
        }
    }

    /// Whether this node may cast at least view-change votes.
    pub(super) fn may_vote(&self) -> bool {
        matches!(self.standing(), Standing::Voting | Standing::Diverged)
    }

    /// Whether a synced lease covers `view`. If none will, this starts the write.
    pub(super) fn secure_lease(&mut self, view: View, out: &mut Out<S, N>) -> bool {
        let epoch = self.epoch();
        let covers =
            |ticket: Ticket| ticket.lease.is_some_and(|lease| lease.view_in(epoch) >= view);
        if !covers(self.journal.written) {
            self.extend_lease(view, out);
        }
        covers(self.journal.synced)
    }

    /// Signs `statement` if a synced lease covers it. A rule that gets `None` changes nothing,
    /// and checks its guards afresh after the sync.
    pub(super) fn sign(
        &mut self,
        statement: Statement,
        out: &mut Out<S, N>,
    ) -> Option<(ValidatorIndex, Verified<Signed<Sig<S>>>)> {
        self.journal.awaits_key = false;
        let me = self.me.filter(|_| self.may_vote())?;
        if !self.secure_lease(statement.view(), out) {
            return None;
        }
        if !self.scheme.can_sign(&self.committee.context().signed_bytes(&statement)) {
            self.journal.awaits_key = true;
            return None;
        }
        let used = Lease { epoch: self.epoch(), view: statement.view() };
        self.journal.signed_through = self.journal.signed_through.max(used);
        Some((me, self.committee.sign(&self.scheme, statement)))
    }

    /// Sends a vote of this node, and only then counts it.
    pub(super) fn cast(
        &mut self,
        (me, vote): (ValidatorIndex, Verified<Signed<Sig<S>>>),
        out: &mut Out<S, N>,
    ) {
        self.submit_vote(&vote, out);
        self.count(me, vote, out);
    }

    pub(super) fn send_vote(&self, to: To, vote: &Signed<Sig<S>>, out: &mut Out<S, N>) {
        let message = match vote.statement {
            Statement::Vote(phase, ballot) => Message::Vote(phase, ballot, vote.signature.clone()),
            Statement::GiveUp(change) => Message::GiveUp(change, vote.signature.clone()),
            // A proposal is of no use without its justification.
            Statement::Propose(_) => return,
        };
        self.send(to, message, out);
    }

    /// Writes `high` with a lease that covers `view`. It counts ahead from the present view, not
    /// from the lease, or every restart would keep the node silent for longer.
    pub(super) fn extend_lease(&mut self, view: View, out: &mut Out<S, N>) -> Ticket {
        let ahead = View(self.view.0.saturating_add(LEASE_AHEAD));
        let wanted = Lease { epoch: self.epoch(), view: view.max(ahead) };
        let lease = self
            .journal
            .written
            .lease
            .map(|lease| lease.max(self.journal.signed_through).max(wanted));
        self.write(lease, out)
    }

    pub(super) fn write(&mut self, lease: Option<Lease>, out: &mut Out<S, N>) -> Ticket {
        let ticket = Ticket { serial: self.journal.written.serial + 1, lease };
        self.journal.written = ticket;
        let safety = Safety { lease, epoch: self.epoch(), high: Some((*self.high).clone()) };
        let chain = self.blocks.chain(self.high.ballot.link(), &self.committed);
        out(Output::Write { ticket, safety: &safety, chain: &chain });
        ticket
    }

    /// Gives back the unused part of the lease, so that the node votes at once after a restart.
    pub(super) fn stop(&mut self, out: &mut Out<S, N>) {
        if self.may_vote() {
            self.write(Some(self.journal.signed_through), out);
        }
        self.journal.stopped = true;
    }
}
