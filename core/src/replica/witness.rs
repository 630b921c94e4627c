//! The net under an old disk: validators show a starting one its own latest signature.

use super::{Certified, Out, Output, Replica, Sig, To};
use crate::{
    Context, Lease, Message, PublicKey, Refusal, Scheme, Signed, Standing, ValidatorIndex, View,
    Witness,
};

impl<G> Witness<G> {
    fn position(&self) -> Lease {
        Lease { epoch: self.epoch, view: self.signed.statement.view() }
    }
}

impl<S: Scheme, const N: usize> Replica<S, N> {
    #[inline(never)]
    pub(super) fn remember_for_signer(&mut self, signer: ValidatorIndex, signed: &Signed<Sig<S>>) {
        let Context { epoch, epoch_digest, .. } = *self.committee.context();
        let witness = Witness { epoch, epoch_digest, signed: signed.clone() };
        let latest = &mut self.members[usize::from(signer)].latest;
        if latest.as_ref().is_none_or(|latest| latest.position() < witness.position()) {
            *latest = Some(witness);
        }
    }

    #[inline(never)]
    pub(super) fn show_witness(&mut self, peer: PublicKey, out: &mut Out<S, N>) {
        let latest = self.member_mut(&peer).and_then(|member| member.latest.clone());
        // A vote that came only as part of an aggregate can be shown in no other way.
        let high = Lease { epoch: self.epoch(), view: self.high.ballot.view };
        if self.is_in_aggregate(self.committee.validators().index_of(&peer), &self.high)
            && latest.as_ref().is_none_or(|latest| latest.position() < high)
        {
            self.send(To::Peer(peer), Message::Certificate((*self.high).clone()), out);
        }
        self.send(To::Peer(peer), Message::Witness(latest), out);
    }

    #[inline(never)]
    pub(super) fn receive_witness(
        &mut self,
        from: PublicKey,
        witness: Option<&Witness<Sig<S>>>,
        out: &mut Out<S, N>,
    ) -> Result<(), Refusal> {
        let unremembered =
            witness.filter(|witness| witness.position() > self.journal.signed_through);
        if let Some(witness) = unremembered.filter(|_| self.journal.has_lease()) {
            let chain = self.committee.context().chain.clone();
            let context =
                Context { chain, epoch: witness.epoch, epoch_digest: witness.epoch_digest };
            let message = context.signed_bytes(&witness.signed.statement);
            if !self.scheme.verify(&self.scheme.public_key(), &message, &witness.signed.signature) {
                return Err(Refusal::BadSignature);
            }
            self.found_own_signature(witness.position(), out);
        }
        if let Some(member) = self.member_mut(&from) {
            member.answered = true;
        }
        Ok(())
    }

    fn is_in_aggregate(
        &self,
        validator: Option<ValidatorIndex>,
        certificate: &Certified<Sig<S>, N>,
    ) -> bool {
        self.aggregates() && certificate.votes.signers().any(|signer| Some(signer) == validator)
    }

    /// An aggregate that names a starting validator is as good a witness as its vote.
    pub(super) fn look_for_own_vote(
        &mut self,
        certificate: &Certified<Sig<S>, N>,
        out: &mut Out<S, N>,
    ) {
        let position = Lease { epoch: self.epoch(), view: certificate.ballot.view };
        if self.standing() == Standing::Starting
            && position > self.journal.signed_through
            && self.is_in_aggregate(self.me, certificate)
        {
            self.found_own_signature(position, out);
        }
    }

    fn found_own_signature(&mut self, position: Lease, out: &mut Out<S, N>) {
        self.journal.signed_through = position;
        self.journal.drop_unreleased();
        if self.journal.overridden {
            self.journal.witnessed = false;
        } else {
            self.write(None, out);
            out(Output::LeaseLost(position));
            self.send_status(To::Everyone, out);
        }
    }

    /// Once q - 1 others have answered, the node takes every view of its lease for signed in and
    /// given up, and says so.
    pub(super) fn begin_voting(&mut self, out: &mut Out<S, N>) -> bool {
        if self.standing() != Standing::Starting || self.journal.signed_through.epoch > self.epoch()
        {
            return false;
        }
        let validators = self.committee.validators();
        let others = || (0..).zip(&self.members).filter(|(index, _)| Some(*index) != self.me);
        let answers = others().filter(|(_, member)| member.answered).count();
        // A node without its disk catches up first, which makes a false report unlikely.
        let ahead = others().filter(|(_, member)| member.high_view > self.high.ballot.view).count();
        if answers + 1 < validators.quorum()
            || (self.journal.overridden && ahead > validators.max_faulty())
        {
            return false;
        }
        let leased = self.journal.signed_through.view_in(self.epoch());
        self.voted = leased;
        self.gave_up = leased;
        self.journal.witnessed = true;
        self.journal.owes_restart_vote = leased > View(0);
        self.send_status(To::Everyone, out);
        true
    }
}
