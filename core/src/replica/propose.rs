//! Rule 1, propose.

use super::prepare::Current;
use super::{DEPTH, Draft, Out, Output, Replica, Sig, To};
use crate::{
    Header, Justified, Message, PayloadCommitment, Proposal, Scheme, Standing, Statement, Subject,
    ViewChangeCertificate,
};

/// What a node remembers about making blocks.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Leading {
    /// The last draft, and whether the host has answered it.
    draft: Option<(Draft, bool)>,
    /// Whether the host may have more to offer than when it was given that draft.
    refreshed: bool,
    max_transactions: u32,
}

impl Default for Leading {
    fn default() -> Self {
        Self { draft: None, refreshed: false, max_transactions: u32::MAX }
    }
}

impl Leading {
    pub fn try_again(&mut self) {
        self.refreshed = true;
    }

    pub fn own_block_committed(&mut self) {
        self.max_transactions = self.max_transactions.saturating_mul(2);
    }
}

impl<S: Scheme, const N: usize> Replica<S, N> {
    fn may_propose(&self) -> bool {
        self.standing() == Standing::Voting
            && self.me == Some(self.committee.validators().leader(self.view))
            && self.view > self.gave_up
            && self.current.is_none()
    }

    fn view_change_certificate(&self) -> Option<ViewChangeCertificate<Sig<S>, N>> {
        let quorum = self.committee.validators().quorum();
        self.votes.justification(self.view, self.high.ballot.view, quorum)
    }

    /// The view-change votes to attach, which are none if `high` is from the view just before.
    fn justification(&self) -> Option<ViewChangeCertificate<Sig<S>, N>> {
        if self.high.ballot.view.next() == self.view {
            return Some(ViewChangeCertificate::default());
        }
        self.view_change_certificate()
    }

    fn fits(&self, draft: &Draft) -> bool {
        draft.view == self.view && draft.parent == self.high.ballot.value
    }

    #[inline(never)]
    pub(super) fn propose(&mut self, out: &mut Out<S, N>) -> bool {
        if !self.may_propose() || !self.has_work() || self.justification().is_none() {
            return false;
        }
        let high = self.high.ballot;
        let Some(parent) = self.held(high.link()) else { return false };
        let answered =
            self.leading.draft.filter(|(draft, _)| self.fits(draft)).map(|(_, done)| done);
        if answered == Some(false) {
            return false;
        }

        let has_new_transactions =
            self.has_transactions && (answered.is_none() || self.leading.refreshed);
        let wants_child = has_new_transactions || self.heartbeat_due == self.next_height();
        if wants_child && !parent.ends_epoch && self.is_within(self.next_height(), DEPTH) {
            if self.block_due == self.next_height() && self.secure_lease(self.view, out) {
                self.request_payload(parent.time_ms, out);
            }
            return false;
        }
        // Without a view change the commit votes for `high` may just be slow, and a new view for
        // the same block would push them out of the window for ever.
        high.height > self.committed.height
            && self.view_change_certificate().is_some()
            && self.send_proposal(Subject::Again { height: high.height, value: high.value }, out)
    }

    #[inline(never)]
    fn request_payload(&mut self, parent_time_ms: u64, out: &mut Out<S, N>) {
        let draft = Draft {
            view: self.view,
            parent: self.high.ballot.value,
            time_ms: self.now_ms.max(parent_time_ms),
            max_transactions: self.leading.max_transactions,
        };
        self.leading.draft = Some((draft, false));
        self.leading.refreshed = false;
        out(Output::Build(draft, &self.blocks.chain(self.high.ballot.link(), &self.committed)));
    }

    pub(super) fn built(&mut self, draft: Draft, payload: PayloadCommitment, out: &mut Out<S, N>) {
        if self.leading.draft != Some((draft, false)) {
            return;
        }
        self.leading.draft = Some((draft, true));
        let height = self.next_height();
        let worthwhile = payload.count > 0 || self.heartbeat_due == height;
        if let Some(proposer) = self.me
            && worthwhile
            && self.fits(&draft)
            && self.may_propose()
        {
            let header =
                Header { height, parent: draft.parent, time_ms: draft.time_ms, proposer, payload };
            self.journal.awaits_key = false;
            self.send_proposal(Subject::Child(header), out);
            // A new draft would have another time, and so need another signature.
            self.leading.draft = Some((draft, !self.journal.awaits_key));
        }
    }

    #[inline(never)]
    fn send_proposal(&mut self, subject: Subject, out: &mut Out<S, N>) -> bool {
        let Some(view_changes) = self.justification() else { return false };
        let proposal = Proposal { view: self.view, subject, commit_height: self.committed.height };
        let Some((me, signed)) = self.sign(Statement::Propose(proposal.ballot()), out) else {
            return false;
        };
        let signature = signed.signature.clone();
        let justified = Justified { proposal, signature, high: (*self.high).clone(), view_changes };
        self.send(To::Everyone, Message::Proposal(justified.clone()), out);
        self.file(me, signed, out);
        self.current = Some(Current::new(justified, me));
        true
    }

    /// On leaving a view with its proposal still uncertified: if this node made the block and
    /// someone computed another value for it, narrow down the transaction that is to blame.
    pub(super) fn shrink_after_disagreement(&mut self, out: &mut Out<S, N>) {
        if let Some((header, _)) = self.current.as_ref().and_then(|current| current.child)
            && Some(header.proposer) == self.me
            && let Some(vote) = self.last_vote.filter(|vote| vote.view == self.view)
            && let rivals @ 1.. = self.votes.rivals(vote)
        {
            self.leading.max_transactions = (header.payload.count / 2).max(1);
            // On the word of f or fewer, Byzantine validators could have any transaction dropped.
            if header.payload.count == 1 && rivals > self.committee.validators().max_faulty() {
                out(Output::Poisoned(&header));
            }
        }
    }
}
