//! Evidence of misbehaviour: which reports the ledger takes, and what it keeps of them.
//!
//! `docs/evidence.md` gives the rules.

mod court;
mod epochs;
mod intake;
mod records;

use bincode::{Decode, Encode};
use quorate_actors::{Validator, to_bytes};
use quorate_core::{Chain, Epoch, ValidatorIndex};
use quorate_state::{Draft, KeyHash};

pub(crate) use court::Court;
pub(crate) use intake::ReportIntake;
pub use records::Conviction;

use crate::stored::{StateKey, to_value};

/// Why the ledger does not take a report.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Encode, Decode, thiserror::Error)]
pub enum EvidenceFault {
    /// An honest validator may sign both statements, as when they are the same.
    #[error("the two statements prove no offence")]
    NoOffence,
    /// The epoch has no block yet.
    #[error("the evidence is for an epoch that has no block yet")]
    UnknownEpoch,
    /// The epoch ended more than the evidence horizon ago.
    #[error("the evidence is too old: its epoch ended more than the evidence horizon before")]
    TooOld,
    /// The offender has a record for that epoch.
    #[error("an offence of that validator in that epoch is recorded already")]
    AlreadyRecorded,
    /// The transaction's signer may not report.
    #[error("only a present validator, or one of the offence's epoch, reports evidence")]
    NotReporter,
    /// A statement is not signed by the offender, on this chain and in that epoch.
    #[error("a statement is not signed by that validator, on this chain and in that epoch")]
    Forged,
    /// The signer has just reported forged evidence, so its signatures are not checked.
    #[error("the signer has just reported forged evidence, and is not heard for a while")]
    Discredited,
}

impl EvidenceFault {
    /// A stable name for programs to match on.
    pub fn code(&self) -> &'static str {
        match self {
            Self::NoOffence => "no_offence",
            Self::UnknownEpoch => "unknown_epoch",
            Self::TooOld => "evidence_too_old",
            Self::AlreadyRecorded => "already_recorded",
            Self::NotReporter => "not_reporter",
            Self::Forged => "forged_evidence",
            Self::Discredited => "reporter_discredited",
        }
    }
}

/// What genesis says about evidence.
pub(crate) struct EvidenceRules {
    pub chain: Chain,
    /// The validators of epoch 0.
    pub founders: Vec<Validator>,
    /// How long after an epoch's end its offences can be reported.
    pub horizon_ms: u64,
}

/// The keys in the state.
#[derive(Clone, Copy, Encode)]
pub(crate) enum Key {
    /// The first epoch that is kept; absent while it is 0.
    Oldest,
    /// An epoch's start and end; absent while epoch 0 lasts.
    Term(Epoch),
    /// The validators since this epoch, which is not 0.
    Set(Epoch),
    /// How many convictions there are; absent while there is none.
    Count,
    /// A conviction, by its number from 0.
    Conviction(u64),
    /// The number of the conviction of an epoch's validator.
    Convicted(Epoch, ValidatorIndex),
}

impl StateKey for Key {
    fn bytes(self) -> Vec<u8> {
        to_bytes(&(*b"evidence", self))
    }
}

impl Key {
    fn store(self, draft: &mut Draft<'_>, value: &impl Encode) {
        draft.set(KeyHash::of(&self.bytes()), Some(to_value(value)));
    }

    fn remove(self, draft: &mut Draft<'_>) {
        draft.set(KeyHash::of(&self.bytes()), None);
    }
}
