//! The offences that the chain has recorded. They are kept for good.

use bincode::{Decode, Encode};
use quorate_actors::{Evidence, Fatal};
use quorate_core::{Height, Offence, PublicKey};
use quorate_state::Draft;

use super::Key;
use crate::LedgerReader;
use crate::execution::Unreadable;
use crate::stored::Source;

/// An offence that the chain has recorded.
#[derive(Clone, Debug, PartialEq, Eq, Encode, Decode)]
pub struct Conviction {
    /// The validator's node.
    pub offender: PublicKey,
    /// The proof, which names the epoch.
    pub evidence: Evidence,
    /// The validator that reported it.
    pub reporter: PublicKey,
    /// The block that recorded it.
    pub height: Height,
    /// That block's time.
    pub time_ms: u64,
    /// The stake that the offender and its backers lost; `None` on a permissioned chain.
    pub slashed: Option<u64>,
}

impl Conviction {
    /// What [`Offence::name`] calls it.
    pub fn offence(&self) -> &'static str {
        let Evidence { first, second, .. } = &self.evidence;
        Offence::between(&first.statement, &second.statement).map_or("none", Offence::name)
    }

    pub(super) fn record(&self, draft: &mut Draft<'_>) -> Result<(), Unreadable> {
        let number: u64 = draft.load(Key::Count)?;
        Key::Conviction(number).store(draft, self);
        Key::Convicted(self.evidence.epoch, self.evidence.offender).store(draft, &number);
        Key::Count.store(draft, &(number + 1));
        Ok(())
    }

    /// Once its block has committed.
    pub(crate) fn log(&self) {
        tracing::warn!(
            offender = %self.offender,
            epoch = %self.evidence.epoch,
            offence = self.offence(),
            height = self.height,
            slashed = self.slashed,
            "the chain has recorded an offence"
        );
    }
}

impl LedgerReader {
    /// How many offences the chain has recorded.
    pub fn convictions(&self) -> Result<u64, Fatal> {
        self.state().load(Key::Count).map_err(|why| self.unreadable(why))
    }

    /// One of them, by its number from 0.
    pub fn conviction(&self, number: u64) -> Result<Option<Conviction>, Fatal> {
        self.state().find(Key::Conviction(number)).map_err(|why| self.unreadable(why))
    }
}
