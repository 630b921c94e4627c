//! Rule 2, prepare.

use super::blocks::Progress;
use super::{Out, Replica, Sig, To};
use crate::{
    Ballot, Certificate, Digest, Header, Justified, Phase, PublicKey, Refusal, Scheme, Signed,
    Standing, Statement, Subject, ValidatorIndex, View,
};

/// The justified proposal of the present view.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Current<G, const N: usize> {
    pub justified: Justified<G, N>,
    /// The new block and its header's digest, if it proposes one that is well formed.
    pub child: Option<(Header, Digest)>,
    /// Whether the leader signed something that can't follow its justification.
    malformed: bool,
}

impl<G, const N: usize> Current<G, N> {
    pub fn new(justified: Justified<G, N>, leader: ValidatorIndex) -> Self {
        let high = justified.high.ballot;
        let (child, malformed) = match justified.proposal.subject {
            Subject::Child(header)
                if header.height == high.height + 1 && header.proposer == leader =>
            {
                (Some((header, header.digest())), false)
            }
            Subject::Child(_) => (None, true),
            Subject::Again { height, .. } => (None, height != high.height || high.view == View(0)),
        };
        Self { justified, child, malformed }
    }

    pub fn view(&self) -> View {
        self.justified.proposal.view
    }
}

/// What this node makes of the present proposal.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Verdict {
    /// There is none, or it waits for a block, a payload, a commit or its execution.
    Undecided,
    Valid(Ballot),
    Invalid,
}

impl<S: Scheme, const N: usize> Replica<S, N> {
    #[inline(never)]
    pub(super) fn prepare(&mut self, out: &mut Out<S, N>) -> bool {
        if self.standing() == Standing::Voting
            && self.view > self.voted
            && self.view > self.gave_up
            && let Verdict::Valid(ballot) = self.verdict()
            && let Some(vote) = self.sign(Statement::Vote(Phase::Prepare, ballot), out)
        {
            self.voted = self.view;
            self.last_vote = Some(ballot);
            self.cast(vote, out);
            return true;
        }
        false
    }

    pub(super) fn verdict(&self) -> Verdict {
        let Some(current) = &self.current else { return Verdict::Undecided };
        if current.malformed {
            return Verdict::Invalid;
        }
        let high = current.justified.high.ballot;
        let Some(parent) = self.held(high.link()) else { return Verdict::Undecided };
        let Some((header, id)) = &current.child else {
            return Verdict::Valid(Ballot { view: self.view, ..high });
        };
        if header.time_ms > parent.time_ms.max(self.now_ms.saturating_add(self.max_clock_drift_ms))
        {
            return Verdict::Invalid;
        }
        match self.blocks.get(id).map(|entry| entry.progress) {
            Some(Progress::Executed(outcome)) => Verdict::Valid(Ballot {
                view: self.view,
                height: header.height,
                value: outcome.value,
            }),
            Some(Progress::Invalid) => Verdict::Invalid,
            _ => Verdict::Undecided,
        }
    }

    #[inline(never)]
    pub(super) fn receive_proposal(
        &mut self,
        from: PublicKey,
        justified: &Justified<Sig<S>, N>,
        out: &mut Out<S, N>,
    ) -> Result<(), Refusal> {
        let proposal = justified.proposal;
        let leader = self.committee.validators().leader(proposal.view);
        let statement = Statement::Propose(proposal.ballot());
        let is_new = |replica: &Self| {
            proposal.view > replica.view
                || (proposal.view == replica.view && replica.current.is_none())
        };
        if !is_new(self) && !self.incriminates(leader, &statement) {
            return Ok(());
        }
        let signed = Signed { statement, signature: justified.signature.clone() };
        let signed = self.committee.signed(&self.scheme, leader, signed)?;
        let checked = is_new(self).then(|| self.check_justification(justified, out));
        self.file(leader, signed, out);

        // The justification may have carried this node past the proposal's own view.
        if checked.transpose()?.is_some() && is_new(self) {
            self.adopt(justified, leader);
        }
        // One commit behind the leader is usual: the votes are on their way.
        if proposal.commit_height > self.committed.height + 1
            && self.pending_commits.iter().all(Option::is_none)
        {
            self.send_status(To::Peer(from), out);
        }
        Ok(())
    }

    /// The votes of its `high` were checked only if no certificate for that ballot was at hand, so
    /// one that is takes their place.
    #[inline(never)]
    fn adopt(&mut self, justified: &Justified<Sig<S>, N>, leader: ValidatorIndex) {
        let mut justified = justified.clone();
        let start = Certificate::of_start(&self.committee.epoch().start);
        if let Some(known) = self.known_certificate(&justified.high.ballot) {
            justified.high.clone_from(known);
        } else if justified.high.ballot == start.ballot {
            justified.high = start;
        }
        self.current = Some(Current::new(justified, leader));
    }

    /// Checks the attachments, and enters the proposal's view. The leader did not sign them, so a
    /// fault here only drops this copy of the proposal.
    #[inline(never)]
    fn check_justification(
        &mut self,
        justified: &Justified<Sig<S>, N>,
        out: &mut Out<S, N>,
    ) -> Result<(), Refusal> {
        let (view, high) = (justified.proposal.view, justified.high.ballot);
        let builds_on = match justified.proposal.subject {
            Subject::Child(header) => header.parent,
            Subject::Again { value, .. } => value,
        };
        if builds_on != high.value || high.view >= view {
            return Err(Refusal::Unjustified);
        }
        if high.view.next() < view {
            self.check_view_changes(justified, out)?;
        } else if !justified.view_changes.is_empty() {
            return Err(Refusal::Unjustified);
        }

        let start = self.committee.epoch().start;
        let is_start = high == Ballot { view: View(0), height: start.height, value: start.value };
        if self.known_certificate(&high).is_none() && !is_start {
            let verified = self.check_certificate(&justified.high, out)?;
            self.accept_certificate(verified, out);
        }
        self.enter(view, out);
        Ok(())
    }

    #[inline(never)]
    fn check_view_changes(
        &mut self,
        justified: &Justified<Sig<S>, N>,
        out: &mut Out<S, N>,
    ) -> Result<(), Refusal> {
        self.committee.quorum(&justified.view_changes)?;
        for (signer, (change, signature)) in justified.view_changes.iter() {
            if !change.justifies(justified.proposal.view, justified.high.ballot.view) {
                return Err(Refusal::Unjustified);
            }
            let signed =
                Signed { statement: Statement::GiveUp(*change), signature: signature.clone() };
            if !self.votes.contains(*signer, &signed) {
                self.file(*signer, self.committee.signed(&self.scheme, *signer, signed)?, out);
            }
        }
        Ok(())
    }
}
