//! Bringing two statements together that their signer showed to different nodes.
//!
//! A node passes one on only if it does not fit what the node itself signed or computed, so views
//! that go well cost no message and no signature check.

use super::{Out, REACH, Replica, Sig, To};
use crate::{
    Ballot, Digest, Message, Offence, Phase, PublicKey, Refusal, Scheme, Signed, Statement,
    ValidatorIndex,
};

impl<S: Scheme, const N: usize> Replica<S, N> {
    fn is_beyond_suspicion(&self, validator: ValidatorIndex) -> bool {
        self.me == Some(validator)
            || self.members.get(usize::from(validator)).is_none_or(|member| member.accused)
    }

    #[inline(never)]
    fn pass_on_proposals(
        &self,
        leader: ValidatorIndex,
        wanted: impl Fn(&Ballot) -> bool,
        to: To,
        out: &mut Out<S, N>,
    ) {
        for signed in self.votes.of(leader).filter(|_| !self.is_beyond_suspicion(leader)) {
            if matches!(&signed.statement, Statement::Propose(ballot) if wanted(ballot)) {
                self.send(to, Message::PassedOn(leader, signed.clone()), out);
            }
        }
    }

    /// A voter for another value may have been given another proposal, so it is shown this node's.
    /// That is one answer for one vote, which therefore needs no check.
    pub(super) fn answer_rival_vote(
        &self,
        (from, voter): (PublicKey, ValidatorIndex),
        vote: &Statement,
        out: &mut Out<S, N>,
    ) {
        let leader = self.committee.validators().leader(vote.view());
        let against_own = self.me.and_then(|me| self.votes.conflict(me, vote));
        if voter != leader && matches!(against_own, Some((Offence::DoublePrepare, _))) {
            self.pass_on_proposals(leader, |it| it.view == vote.view(), To::Peer(from), out);
        }
    }

    /// If the header `id` has not led to the value that was certified in its view, then others
    /// were given another one.
    pub(super) fn check_presumption(&self, id: &Digest, out: &mut Out<S, N>) {
        if let Some(entry) = self.blocks.get(id).filter(|entry| entry.is_refuted()) {
            let header = entry.header;
            self.pass_on_proposals(
                header.proposer,
                |it| it.height == header.height,
                To::Everyone,
                out,
            );
        }
    }

    /// If `signer` has given up views in which this node cast commit votes, it may have shown others
    /// a commit vote too. Its view-change vote goes, once, wherever those would have gone.
    #[inline(never)]
    pub(super) fn check_report(&mut self, signer: ValidatorIndex, out: &mut Out<S, N>) {
        let (Some(me), Some(vote)) = (self.me, self.votes.view_change_of(signer)) else { return };
        let given_up = vote.statement.view();
        if given_up <= self.members[usize::from(signer)].passed_on
            || self.is_beyond_suspicion(signer)
        {
            return;
        }
        let hidden = |own: &Statement| Offence::between(own, &vote.statement).is_some();
        let views = self.votes.of(me).map(|own| own.statement).filter(hidden).map(|own| own.view());
        if views.clone().next().is_some() {
            self.send_to_collectors(views, &Message::PassedOn(signer, vote.clone()), out);
            self.members[usize::from(signer)].passed_on = given_up;
        }
    }

    /// Keeps, unchecked, a commit vote that no certificate will ever need. Otherwise an offender
    /// that is slower than a quorum would never be caught.
    pub(super) fn keep_late_vote(&mut self, signer: ValidatorIndex, vote: &Signed<Sig<S>>) {
        if let Statement::Vote(Phase::Commit, ballot) = vote.statement
            && ballot.view <= self.high.ballot.view
            && ballot.height <= self.committed.height + REACH as u64
            && self.me != Some(signer)
        {
            self.votes.defer(signer, vote, self.view);
        }
    }

    /// After this node's commit vote for `ballot`.
    pub(super) fn check_reports(&mut self, ballot: &Ballot, out: &mut Out<S, N>) {
        if self.votes.given_up_by(1) >= ballot.view {
            (0..self.members.len()).for_each(|signer| self.check_report(signer as _, out));
        }
    }

    /// A view-change vote is kept like any other, since the commit vote may still be on its way.
    #[inline(never)]
    pub(super) fn receive_passed_on(
        &mut self,
        signer: ValidatorIndex,
        signed: &Signed<Sig<S>>,
        out: &mut Out<S, N>,
    ) -> Result<(), Refusal> {
        self.committee.validators().get(signer).ok_or(Refusal::NotValidator)?;
        let statement = &signed.statement;
        let counts = matches!(statement, Statement::GiveUp(_))
            && self.votes.has_room(signer, statement, self.view);
        if self.me != Some(signer) && (counts || self.incriminates(signer, statement)) {
            self.file(signer, self.committee.signed(&self.scheme, signer, signed.clone())?, out);
        }
        Ok(())
    }
}
