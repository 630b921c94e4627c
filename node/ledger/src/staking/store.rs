//! Where staking lies in the state, which can't be iterated: every list is numbered.

use std::ops::Range;

use bincode::{Decode, Encode};
use quorate_actors::to_bytes;
use quorate_core::{BlsKey, Height, PublicKey};
use quorate_state::{Draft, KeyHash, Value};

use super::StakingRules;
use super::table::Table;
use crate::execution::Unreadable;
use crate::stored::{Source, StateKey, to_value};
use crate::{Account, UNIVERSAL};

const TAG: u8 = b's';

/// The number of a term, from 0.
pub(super) type TermNumber = u64;

/// Each key, with the type of its value.
#[derive(Clone, Copy, Encode)]
pub(super) enum Key {
    /// [`Head`].
    Head,
    /// `Staker`, by account.
    Staker(PublicKey),
    /// The account that first registered a node. It is kept for good.
    NodeOwner(PublicKey),
    /// The same for a BLS key.
    BlsOwner(BlsKey),
    /// `Index`.
    Index(Table),
    /// `Page`.
    Page(Table, u32),
    /// `Page`, as it was at the latest snapshot that it has changed since.
    FrozenPage(Table, u32),
    /// `Snapshot`, from when it is taken until its election.
    Snapshot,
    /// `Term`.
    Term(TermNumber),
    /// A page of a term's `Backer`s.
    Backers(TermNumber, u32),
    /// The block time at which a term ended.
    Ended(TermNumber),
    /// The fees of the blocks that a node has proposed since its last payout.
    Pot(PublicKey),
    /// `Payout`, by its place in the queue.
    Payout(u64),
    /// `Slash`, by its place in the queue.
    Slash(u64),
}

impl StateKey for Key {
    fn bytes(self) -> Vec<u8> {
        to_bytes(&(TAG, self))
    }
}

/// The counters. This is all that a block without staking reads.
#[derive(Clone, Debug, Default, PartialEq, Eq, Encode, Decode)]
pub(super) struct Head {
    pub term: TermNumber,
    /// Whether any stake has changed since the last snapshot.
    pub changed: bool,
    /// Counts those changes for good, to tell when a forecast is stale.
    pub revision: u64,
    /// The height of the snapshot that waits for its election.
    pub snapshot: Option<Height>,
    /// How many accounts have ever registered.
    pub registered: u64,
    pub bonded: u64,
    pub unbonding: u64,
    /// What the queued payouts have yet to pay.
    pub owed: u64,
    pub burnt: u64,
    pub payouts: Range<u64>,
    /// How many accounts each block pays.
    pub payout_pace: u32,
    pub slashes: Range<u64>,
    /// The first term whose backing is kept, and how many of its pages are gone.
    pub oldest_backed: (TermNumber, u32),
    /// The pages of all those terms.
    pub kept_pages: u64,
    /// The first term whose end is kept. Stake of earlier ones is free.
    pub oldest_ended: TermNumber,
}

/// Staking in one block's draft. [`Self::close`] stores the head.
pub(super) struct Books<'a, 'd> {
    pub draft: &'a mut Draft<'d>,
    pub rules: &'a StakingRules,
    pub height: Height,
    pub time_ms: u64,
    pub head: Head,
    opening: Head,
}

impl<'a, 'd> Books<'a, 'd> {
    pub fn open(
        draft: &'a mut Draft<'d>,
        rules: &'a StakingRules,
        (height, time_ms): (Height, u64),
    ) -> Result<Self, Unreadable> {
        let head: Head = draft.load(Key::Head)?;
        Ok(Self { draft, rules, height, time_ms, opening: head.clone(), head })
    }

    pub fn close(self) {
        if self.head != self.opening {
            self.draft.set(KeyHash::of(&Key::Head.bytes()), Some(to_value(&self.head)));
        }
    }

    pub fn save(&mut self, key: Key, value: &impl Encode) {
        self.set(key, Some(to_value(value)));
    }

    pub fn set(&mut self, key: Key, value: Option<Value>) {
        self.draft.set(KeyHash::of(&key.bytes()), value);
    }

    pub fn note_change(&mut self) {
        self.head.changed = true;
        self.head.revision += 1;
    }

    /// Adds to a balance in `universal`, which is public under stake and so needs no salt.
    pub fn credit(&mut self, account: &PublicKey, amount: u64) -> Result<(), Unreadable> {
        if amount > 0 {
            let key = KeyHash::of(&Account::state_key(UNIVERSAL, account));
            let held = Account::decode(self.draft.get(&key)?)?.map_or(0, |held| held.balance);
            // Genesis keeps the whole supply within 64 bits.
            self.draft.set(key, Some(Account { balance: held + amount }.encode()));
        }
        Ok(())
    }
}

/// `amount` times `part` out of `whole`, rounded down.
pub(super) fn share(amount: u64, part: u64, whole: u64) -> u64 {
    (u128::from(amount) * u128::from(part)).checked_div(whole.into()).unwrap_or(0) as u64
}
