//! Checks what peers send, and files it for the rules.

use super::{Certified, Claim, Out, Output, REACH, Replica, Sig, To};
use crate::{
    Ballot, Block, Certificate, Envelope, Epoch, Evidence, Message, Phase, PublicKey, Refusal,
    Scheme, Signed, Statement, ValidatorIndex, Verified,
};

impl<S: Scheme, const N: usize> Replica<S, N> {
    pub(super) fn receive(
        &mut self,
        from: PublicKey,
        envelope: &Envelope<Sig<S>, N>,
        out: &mut Out<S, N>,
    ) -> Result<(), Refusal> {
        if let Some(member) = self.member_mut(&from) {
            member.silent = false;
        }
        match &envelope.message {
            Message::Status(status) => self.answer_status(from, envelope.epoch, status, out),
            Message::Want(height, value) => self.answer_want(from, (*height, *value), out),
            Message::Block(block) => self.receive_block(block),
            Message::Witness(witness) => self.receive_witness(from, witness.as_ref(), out)?,
            _ if envelope.epoch != self.epoch() => {}
            Message::Proposal(justified) => self.receive_proposal(from, justified, out)?,
            Message::Vote(phase, ballot, signature) => {
                self.receive_vote(from, Statement::Vote(*phase, *ballot), signature, out)?;
            }
            Message::GiveUp(change, signature) => {
                self.receive_vote(from, Statement::GiveUp(*change), signature, out)?;
            }
            Message::Certificate(certificate)
                if self.can_use(certificate.phase, &certificate.ballot) =>
            {
                self.receive_certificate(Some(from), certificate, out)?;
            }
            Message::Certificate(_) => {}
            Message::PassedOn(signer, signed) => self.receive_passed_on(*signer, signed, out)?,
        }
        Ok(())
    }

    #[inline(never)]
    fn receive_vote(
        &mut self,
        from: PublicKey,
        statement: Statement,
        signature: &Sig<S>,
        out: &mut Out<S, N>,
    ) -> Result<(), Refusal> {
        let signer = self.committee.validators().index_of(&from).ok_or(Refusal::NotValidator)?;
        self.answer_rival_vote((from, signer), &statement, out);
        if self.defer_check(signer, statement, signature, out) {
            return Ok(());
        }
        let needed = match statement {
            Statement::Vote(phase, ballot) => self.lacks_certificate(phase, &ballot),
            _ => true,
        };
        let counts = needed && self.votes.has_room(signer, &statement, self.view);
        let signed = Signed { statement, signature: signature.clone() };
        // A signature check is the cost of a vote, so one that would change nothing gets none.
        if !counts && !self.incriminates(signer, &statement) {
            if !needed {
                self.keep_late_vote(signer, &signed);
            }
            return Ok(());
        }
        self.count(signer, self.committee.signed(&self.scheme, signer, signed)?, out);
        if let Statement::GiveUp(change) = statement {
            self.check_report(signer, out);
            if change.report > self.high.ballot.view {
                self.send_status(To::Peer(from), out);
            }
        }
        Ok(())
    }

    /// Files a vote, and acts on the certificate that it may complete.
    pub(super) fn count(
        &mut self,
        signer: ValidatorIndex,
        signed: Verified<Signed<Sig<S>>>,
        out: &mut Out<S, N>,
    ) {
        let statement = signed.statement;
        if self.file(signer, signed, out) {
            self.tally(statement, out);
        }
    }

    /// Acts on the certificate that a vote saying `statement` may have completed.
    #[inline(never)]
    pub(super) fn tally(&mut self, statement: Statement, out: &mut Out<S, N>) {
        let Statement::Vote(phase, ballot) = statement else { return };
        if phase == Phase::Prepare {
            self.check_disputed(ballot);
        }
        if self.lacks_certificate(phase, &ballot)
            && let Some(certificate) = self.certify(phase, ballot)
        {
            self.publish(&certificate, out);
            self.accept_certificate(certificate, out);
        }
    }

    pub(super) fn incriminates(&self, signer: ValidatorIndex, statement: &Statement) -> bool {
        !self.members[usize::from(signer)].accused
            && (self.votes.conflict(signer, statement).is_some()
                || self.may_conflict(signer, statement))
    }

    /// Looks for an offence in `signed`, keeps it if there is room, and says whether there was.
    pub(super) fn file(
        &mut self,
        signer: ValidatorIndex,
        signed: Verified<Signed<Sig<S>>>,
        out: &mut Out<S, N>,
    ) -> bool {
        self.check_conflicting(signer, &signed.statement);
        self.accuse(signer, &signed, out);
        self.remember_for_signer(signer, &signed);
        self.votes.insert(signer, signed, self.view)
    }

    #[inline(never)]
    fn accuse(
        &mut self,
        signer: ValidatorIndex,
        signed: &Verified<Signed<Sig<S>>>,
        out: &mut Out<S, N>,
    ) {
        let epoch = self.epoch();
        let member = &mut self.members[usize::from(signer)];
        if !member.accused
            && let Some((offence, first)) = self.votes.conflict(signer, &signed.statement)
        {
            member.accused = true;
            let (first, second) = (first.clone(), (**signed).clone());
            out(Output::Evidence(offence, &Evidence { epoch, offender: signer, first, second }));
        }
    }

    /// A certificate for `ballot` that has been checked already.
    pub(super) fn known_certificate(&self, ballot: &Ballot) -> Option<&Certified<Sig<S>, N>> {
        let pending = self.pending_prepared.iter().chain(self.pending_commits.iter().flatten());
        pending.chain([&self.high]).find(|certificate| certificate.ballot == *ballot)
    }

    fn commit_slot(ballot: &Ballot) -> usize {
        (ballot.height % REACH as u64) as usize
    }

    fn lacks_certificate(&self, phase: Phase, ballot: &Ballot) -> bool {
        let as_prepared =
            ballot.view > self.high.ballot.view && self.known_certificate(ballot).is_none();
        as_prepared || (phase == Phase::Commit && self.lacks_commit_certificate(ballot))
    }

    fn lacks_commit_certificate(&self, ballot: &Ballot) -> bool {
        self.is_within(ballot.height, REACH)
            && self.pending_commits[Self::commit_slot(ballot)].is_none()
    }

    /// Unlike votes, a known certificate is of use again: it tells who has the block.
    fn can_use(&self, phase: Phase, ballot: &Ballot) -> bool {
        ballot.view > self.high.ballot.view || self.lacks_certificate(phase, ballot)
    }

    #[inline(never)]
    pub(super) fn receive_certificate(
        &mut self,
        from: Option<PublicKey>,
        certificate: &Certificate<Sig<S>, N>,
        out: &mut Out<S, N>,
    ) -> Result<(), Refusal> {
        let ballot = certificate.ballot;
        if self.lacks_certificate(certificate.phase, &ballot) {
            let verified = self.check_certificate(certificate, out)?;
            self.accept_certificate(verified, out);
        }
        if ballot.view > self.high.ballot.view
            && let Some(member) = from.and_then(|from| self.member_mut(&from))
            && member.claim.is_none_or(|claim| claim.ballot != ballot)
        {
            member.claim = Some(Claim { ballot, asked_again: false });
        }
        Ok(())
    }

    pub(super) fn check_certificate(
        &mut self,
        certificate: &Certificate<Sig<S>, N>,
        out: &mut Out<S, N>,
    ) -> Result<Certified<Sig<S>, N>, Refusal> {
        let checked = |signer, signed: &Signed<Sig<S>>| self.votes.contains(signer, signed);
        let verified = self.committee.certificate_given(&self.scheme, certificate, checked)?;
        self.look_for_own_vote(&verified, out);
        for (signer, signed) in verified.signed_votes() {
            self.file(signer, Verified::trusted(signed), out);
        }
        Ok(verified)
    }

    /// The first half of rules 3 and 5: enter the next view, and wait for the block.
    pub(super) fn accept_certificate(
        &mut self,
        certificate: Certified<Sig<S>, N>,
        out: &mut Out<S, N>,
    ) {
        let ballot = certificate.ballot;
        if let Some(current) = self.current.take_if(|current| current.view() == ballot.view)
            && let Some((_, id)) = current.child
            && let Some(entry) = self.blocks.get_mut(&id)
        {
            entry.presumed = Some(ballot.value);
            self.check_presumption(&id, out);
        }
        self.enter(ballot.view.next(), out);

        if certificate.phase == Phase::Commit && self.lacks_commit_certificate(&ballot) {
            self.pending_commits[Self::commit_slot(&ballot)] = Some(certificate.clone());
        }
        if ballot.view <= self.high.ballot.view {
            return;
        }
        if self.held(ballot.link()).is_some() {
            self.raise_high(certificate, out);
        } else if self
            .pending_prepared
            .as_ref()
            .is_none_or(|pending| pending.ballot.view < ballot.view)
        {
            self.pending_prepared = Some(certificate);
        }
    }

    pub(super) fn receive_segment(
        &mut self,
        epoch: Epoch,
        certificate: &Certificate<Sig<S>, N>,
        blocks: &[Block],
        out: &mut Out<S, N>,
    ) -> Result<(), Refusal> {
        let mut link = certificate.ballot.link();
        for block in blocks.iter().rev() {
            if (block.header.height, block.value()) != link {
                return Err(Refusal::BrokenChain);
            }
            link = block.header.parent_link();
        }
        if certificate.phase != Phase::Commit {
            return Err(Refusal::BrokenChain);
        }
        if epoch == self.epoch() {
            self.receive_certificate(None, certificate, out)?;
            blocks.iter().rev().for_each(|block| self.receive_block(block));
        }
        Ok(())
    }
}
