//! The recent epochs, as far as their signatures can still be checked as evidence.
//!
//! Only an epoch's first and last blocks touch them.

use bincode::{Decode, Encode};
use quorate_actors::{EpochInfo, Evidence, Validator, ValidatorSet};
use quorate_core::{Anchor, Committee, Digest, Epoch, Header, Offence, PublicKey};
use quorate_state::Draft;

use super::{EvidenceFault, EvidenceRules, Key};
use crate::execution::Unreadable;
use crate::stored::Source;
use crate::{Roster, VoteVerifier};

/// The most epochs that one block forgets. It adds only one, so a backlog shrinks.
const MAX_FORGOTTEN: usize = 8;

/// One epoch.
#[derive(Clone, Copy, Encode, Decode)]
pub(super) struct Term {
    /// The value that began it.
    start: Digest,
    /// The first of the epochs in a row that have its validators, under which they are stored.
    set_since: Epoch,
    /// The time of its last block.
    ended_ms: Option<u64>,
}

/// Evidence that has passed every check but those of its signatures.
pub(super) struct Case<'a> {
    evidence: &'a Evidence,
    start: Digest,
    validators: Vec<Validator>,
    pub offender: PublicKey,
    /// The last block time at which it can be recorded.
    pub deadline_ms: u64,
}

impl Case<'_> {
    /// Checks the signatures, which takes milliseconds with BLS.
    pub fn prove(&self, rules: &EvidenceRules) -> Result<Offence, EvidenceFault> {
        let validators = ValidatorSet::new(self.validators.iter().copied());
        let epoch = EpochInfo {
            number: self.evidence.epoch,
            validators: validators.map_err(|_| EvidenceFault::UnknownEpoch)?,
            // Signatures cover only the value.
            start: Anchor { height: 0, value: self.start, time_ms: 0 },
        };
        let committee = Committee::new(rules.chain.clone(), epoch);
        committee.evidence(&VoteVerifier, self.evidence).map_err(|_| EvidenceFault::Forged)
    }
}

impl EvidenceRules {
    fn term(
        &self,
        state: &mut impl Source,
        epoch: Epoch,
    ) -> Result<Result<Term, EvidenceFault>, Unreadable> {
        Ok(match state.find(Key::Term(epoch))? {
            Some(term) => Ok(term),
            None if epoch < state.load::<Epoch>(Key::Oldest)? => Err(EvidenceFault::TooOld),
            None if epoch == Epoch(0) => {
                Ok(Term { start: self.chain.genesis, set_since: epoch, ended_ms: None })
            }
            None => Err(EvidenceFault::UnknownEpoch),
        })
    }

    fn validators(
        &self,
        state: &mut impl Source,
        term: &Term,
    ) -> Result<Vec<Validator>, Unreadable> {
        match term.set_since {
            Epoch(0) => Ok(self.founders.clone()),
            since => state.load(Key::Set(since)),
        }
    }

    fn deadline_ms(&self, term: &Term) -> u64 {
        term.ended_ms.map_or(u64::MAX, |ended_ms| ended_ms.saturating_add(self.horizon_ms))
    }

    /// Makes the cheap checks of `reporter`'s `evidence`, for a block of this time under `roster`.
    pub(super) fn examine<'a>(
        &self,
        state: &mut impl Source,
        (reporter, evidence): (&PublicKey, &'a Evidence),
        roster: &Roster,
        time_ms: u64,
    ) -> Result<Result<Case<'a>, EvidenceFault>, Unreadable> {
        if Offence::between(&evidence.first.statement, &evidence.second.statement).is_none() {
            return Ok(Err(EvidenceFault::NoOffence));
        }
        if state.find::<u64>(Key::Convicted(evidence.epoch, evidence.offender))?.is_some() {
            return Ok(Err(EvidenceFault::AlreadyRecorded));
        }
        let term = match self.term(state, evidence.epoch)? {
            Ok(term) if time_ms <= self.deadline_ms(&term) => term,
            Ok(_) => return Ok(Err(EvidenceFault::TooOld)),
            Err(fault) => return Ok(Err(fault)),
        };
        let validators = self.validators(state, &term)?;
        if roster.member(reporter).is_none() && validators.iter().all(|it| it.node != *reporter) {
            return Ok(Err(EvidenceFault::NotReporter));
        }
        let Some(offender) = validators.get(usize::from(evidence.offender)).map(|it| it.node)
        else {
            return Ok(Err(EvidenceFault::Forged));
        };
        let (start, deadline_ms) = (term.start, self.deadline_ms(&term));
        Ok(Ok(Case { evidence, start, validators, offender, deadline_ms }))
    }

    /// Before a block's transactions. Only an epoch's first header tells the value that began it.
    pub(super) fn open_term(
        &self,
        draft: &mut Draft<'_>,
        roster: &Roster,
        header: &Header,
    ) -> Result<(), Unreadable> {
        let epoch = roster.epoch;
        if epoch == Epoch(0) || header.height != roster.start + 1 {
            return Ok(());
        }
        let validators: Vec<_> = roster.members.iter().map(|member| member.validator).collect();
        let set_since = match self.term(draft, Epoch(epoch.0 - 1))? {
            Ok(before) if self.validators(draft, &before)? == validators => before.set_since,
            _ => {
                Key::Set(epoch).store(draft, &validators);
                epoch
            }
        };
        Key::Term(epoch).store(draft, &Term { start: header.parent, set_since, ended_ms: None });
        self.forget_old_terms(draft, header.time_ms)
    }

    fn forget_old_terms(&self, draft: &mut Draft<'_>, time_ms: u64) -> Result<(), Unreadable> {
        for _ in 0..MAX_FORGOTTEN {
            let oldest: Epoch = draft.load(Key::Oldest)?;
            let old = self.term(draft, oldest)?.ok().filter(|it| self.deadline_ms(it) < time_ms);
            let Some(old) = old else { break };
            if self.term(draft, oldest.next())?.is_ok_and(|next| next.set_since != old.set_since) {
                Key::Set(old.set_since).remove(draft);
            }
            Key::Term(oldest).remove(draft);
            Key::Oldest.store(draft, &oldest.next());
        }
        Ok(())
    }

    /// After the transactions of the block that ends `epoch`.
    pub(super) fn close_term(
        &self,
        draft: &mut Draft<'_>,
        epoch: Epoch,
        header: &Header,
    ) -> Result<(), Unreadable> {
        if let Ok(term) = self.term(draft, epoch)? {
            Key::Term(epoch).store(draft, &Term { ended_ms: Some(header.time_ms), ..term });
        }
        Ok(())
    }
}
