//! Rule 3, commit vote; rule 5, commit; rule 6, change epoch.

use super::{Certified, Member, Out, Output, Replica, Sig, To};
use crate::{
    Certificate, Committee, EpochInfo, Pace, Phase, Refusal, Scheme, Standing, Statement,
    ValidatorKey, ValidatorSet, Verified, View,
};

impl<S: Scheme, const N: usize> Replica<S, N> {
    /// Rule 3, for a certificate that came before its block was held.
    #[inline(never)]
    pub(super) fn commit_vote(&mut self, out: &mut Out<S, N>) -> bool {
        let pending = self.pending_prepared.as_ref();
        if pending.is_some_and(|pending| self.held(pending.ballot.link()).is_some())
            && let Some(certificate) = self.pending_prepared.take()
        {
            // Afresh, since it may be a commit certificate that was out of reach when it came.
            self.accept_certificate(certificate, out);
            return true;
        }
        false
    }

    /// `certificate` is from a view above `high`, and its block is held.
    #[inline(never)]
    pub(super) fn raise_high(&mut self, certificate: Certified<Sig<S>, N>, out: &mut Out<S, N>) {
        let (phase, ballot) = (certificate.phase, certificate.ballot);
        self.high = certificate;
        self.pending_prepared.take_if(|pending| pending.ballot.view <= ballot.view);
        self.last_vote.take_if(|vote| vote.view <= ballot.view);
        for member in &mut self.members {
            member.claim.take_if(|claim| claim.ballot.view <= ballot.view);
        }
        // With a commit certificate at hand, one more vote is not worth a sync.
        if phase == Phase::Prepare
            && ballot.view > self.gave_up
            && self.standing() == Standing::Voting
        {
            let ticket = self.extend_lease(ballot.view, out);
            self.journal.hold_commit_vote(ticket, ballot);
        }
    }

    #[inline(never)]
    pub(super) fn release_commit_vote(&mut self, out: &mut Out<S, N>) -> bool {
        let Some(ballot) = self.journal.synced_commit_vote() else { return false };
        let vote = self.sign(Statement::Vote(Phase::Commit, ballot), out);
        if self.journal.awaits_key {
            return false;
        }
        self.journal.drop_oldest_commit_vote();
        if let Some(vote) = vote {
            self.cast(vote, out);
            self.check_reports(&ballot, out);
        }
        true
    }

    #[inline(never)]
    pub(super) fn commit(&mut self, out: &mut Out<S, N>) -> bool {
        if self.divergence.is_some() {
            return false;
        }
        let pending = self.pending_commits.iter().flatten();
        let held = pending.filter(|certificate| self.held(certificate.ballot.link()).is_some());
        let Some(certificate) = held.min_by_key(|certificate| certificate.ballot.height).cloned()
        else {
            return self.notice_divergence(out);
        };
        let chain = self.blocks.chain(certificate.ballot.link(), &self.committed);
        let Some(last) = chain.last() else { return false };

        out(Output::Commit(&chain, &certificate));
        self.committed = last.anchor();
        self.next_validators = last.result.next_validators;
        self.blocks.retain(|entry| chain.iter().all(|block| block.header != entry.header));
        for slot in &mut self.pending_commits {
            slot.take_if(|pending| pending.ballot.height <= last.header.height);
        }
        if certificate.ballot.view > self.high.ballot.view {
            self.raise_high(certificate, out);
        }

        let max_faulty = self.committee.validators().max_faulty();
        for proposer in chain.iter().map(|block| block.header.proposer) {
            if Some(proposer) == self.me {
                self.leading.own_block_committed();
            }
            out(Output::Pace(Pace::Committed { proposer, max_faulty }));
        }
        self.ask_for_next_commit(out);
        true
    }

    /// Only the header behind a committed value counts, so an equivocating leader can't cause this.
    #[inline(never)]
    fn notice_divergence(&mut self, out: &mut Out<S, N>) -> bool {
        let tops =
            self.pending_commits.iter().flatten().map(|certificate| certificate.ballot.link());
        self.divergence =
            tops.filter_map(|top| self.blocks.contradiction(top, &self.committed)).next();
        let Some(divergence) = self.divergence else { return false };
        out(Output::Diverged(divergence));
        self.send_status(To::Everyone, out);
        true
    }

    #[inline(never)]
    pub(super) fn change_epoch(
        &mut self,
        validators: &ValidatorSet<S::Key, N>,
        out: &mut Out<S, N>,
    ) -> Result<(), Refusal> {
        self.next_validators
            .take_if(|digest| *digest == validators.digest())
            .ok_or(Refusal::WrongValidators)?;
        let members = validators.keys().iter().map(|key| {
            let known = self.member_mut(&key.node()).map(core::mem::take).unwrap_or_default();
            Member {
                linked: known.linked,
                latest: known.latest,
                answered: known.answered,
                ..Member::default()
            }
        });
        self.members = members.collect();
        let epoch = EpochInfo {
            number: self.epoch().next(),
            validators: validators.clone(),
            start: self.committed,
        };
        self.committee = Committee::new(self.committee.context().chain.clone(), epoch);
        self.me = validators.seat_of(&self.scheme.public_key());

        self.view = View(1);
        self.voted = View(0);
        self.gave_up = View(0);
        self.timed_out = View(0);
        self.high = Verified::trusted(Certificate::of_start(&self.committed));
        self.votes.reset(validators.size());
        self.current = None;
        self.last_vote = None;
        self.pending_prepared = None;
        self.pending_commits.fill(None);
        self.journal.drop_unreleased();
        self.send_status(To::Everyone, out);
        Ok(())
    }
}
