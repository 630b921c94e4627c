//! The limits that a chain shares.

use bincode::{Decode, Encode};
use quorate_core::{Collectors, PayloadCommitment};

use crate::{Rejection, Transaction};

/// Limits on what is valid, and who receives votes. All nodes must agree on them, so they are part
/// of genesis, and change only between epochs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Encode, Decode)]
pub struct Limits {
    /// The largest transaction.
    pub max_transaction_bytes: u32,
    /// The most transaction bytes in a block.
    pub max_block_bytes: u32,
    /// The most transactions in a block.
    pub max_block_transactions: u32,
    /// How far a transaction's expiry may lie ahead of its block's time.
    pub max_lifetime_ms: u64,
    /// How far a block's time may lie ahead of a validator's clock.
    pub max_clock_drift_ms: u64,
    /// How many validators collect each view's votes; 0 has them go to everyone.
    pub collectors: u16,
    /// The smallest validator set that has collectors.
    pub collectors_from_validators: u16,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            max_transaction_bytes: 256 << 10,
            max_block_bytes: 4 << 20,
            max_block_transactions: 20_000,
            max_lifetime_ms: 300_000,
            max_clock_drift_ms: 2_000,
            collectors: 2,
            collectors_from_validators: 10,
        }
    }
}

impl Limits {
    /// What no chain's limits exceed, which keeps a block in one frame. It bounds input whose epoch
    /// is not yet known.
    pub const CEILING: Self = Self {
        max_transaction_bytes: 1 << 20,
        max_block_bytes: 16 << 20,
        max_block_transactions: 200_000,
        max_lifetime_ms: 3_600_000,
        max_clock_drift_ms: 60_000,
        collectors: 16,
        collectors_from_validators: u16::MAX,
    };

    /// Who receives votes.
    pub fn collectors(&self) -> Collectors {
        Collectors { count: self.collectors, from_validators: self.collectors_from_validators }
    }

    /// Whether a block may hold a payload of this size.
    pub fn allows(&self, payload: &PayloadCommitment) -> bool {
        payload.count <= self.max_block_transactions && payload.bytes <= self.max_block_bytes
    }

    /// Refuses a transaction of more `bytes` than one may have.
    pub(crate) fn check_size(&self, bytes: usize) -> Result<(), Rejection> {
        let limit = self.max_transaction_bytes as usize;
        if bytes > limit { Err(Rejection::TooLarge { bytes, limit }) } else { Ok(()) }
    }

    /// Refuses a transaction that is too large, or could not run in a block made at `now_ms`.
    pub fn check_transaction(
        &self,
        transaction: &Transaction,
        now_ms: u64,
    ) -> Result<(), Rejection> {
        self.check_size(transaction.bytes.len())?;
        self.check_expiry(transaction.expiry_ms, now_ms, 0)
    }

    /// Refuses an expiry that has passed, or is too far for a sender whose clock may be `slack_ms` ahead.
    pub(crate) fn check_expiry(
        &self,
        expiry_ms: u64,
        now_ms: u64,
        slack_ms: u64,
    ) -> Result<(), Rejection> {
        let limit_ms = self.max_lifetime_ms;
        match expiry_ms.checked_sub(now_ms) {
            None => Err(Rejection::Expired { expiry_ms, now_ms }),
            Some(ahead_ms) if ahead_ms > limit_ms + slack_ms => {
                Err(Rejection::ExpiryTooFar { ahead_ms, limit_ms })
            }
            Some(_) => Ok(()),
        }
    }

    /// Whether a block of this time may hold `transaction`.
    pub fn admits(&self, transaction: &Transaction, block_time_ms: u64) -> bool {
        let ahead_ms = transaction.expiry_ms.checked_sub(block_time_ms);
        ahead_ms.is_some_and(|ahead_ms| ahead_ms <= self.max_lifetime_ms)
            && transaction.bytes.len() <= self.max_transaction_bytes as usize
    }

    /// As [`Self::check`], for a later epoch of a chain that began with `genesis`. The replay window
    /// and all that is kept for it reach back by the lifetime of genesis, so none may be longer.
    pub fn check_after(&self, genesis: &Self) -> Result<(), String> {
        match (self.max_lifetime_ms, genesis.max_lifetime_ms) {
            (wanted, first) if wanted > first => Err(format!(
                "max_lifetime_ms is {wanted}; it can't be raised above the {first} of genesis"
            )),
            _ => self.check(),
        }
    }

    /// Names the first limit that is out of range.
    pub fn check(&self) -> Result<(), String> {
        let transaction = u64::from(self.max_transaction_bytes);
        let top = Self::CEILING;
        let ranges = [
            // No lower, or a report of evidence would not fit.
            ("max_transaction_bytes", transaction, 1024..=top.max_transaction_bytes.into()),
            (
                "max_block_bytes",
                self.max_block_bytes.into(),
                transaction..=top.max_block_bytes.into(),
            ),
            (
                "max_block_transactions",
                self.max_block_transactions.into(),
                1..=top.max_block_transactions.into(),
            ),
            ("max_lifetime_ms", self.max_lifetime_ms, 1_000..=top.max_lifetime_ms),
            ("max_clock_drift_ms", self.max_clock_drift_ms, 100..=top.max_clock_drift_ms),
            ("collectors", self.collectors.into(), 0..=top.collectors.into()),
        ];
        match ranges.into_iter().find(|(_, value, range)| !range.contains(value)) {
            Some((name, value, range)) => Err(format!(
                "{name} is {value}; it must be from {} to {}",
                range.start(),
                range.end()
            )),
            None => Ok(()),
        }
    }
}
