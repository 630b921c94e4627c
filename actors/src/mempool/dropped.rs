//! Transactions that left the pool without a commit, so that clients can learn why.

use std::collections::{BTreeMap, VecDeque};

use foldhash::HashMap;
use quorate_core::Digest;

use crate::{LaneId, PoolStatus, Transaction};

/// The oldest is forgotten, and is then unknown.
const MAX_REMEMBERED: usize = 100_000;

pub(super) const EXPIRED: &str = "its expiry has passed on this node's clock";
pub(super) const UNROUTABLE: &str = "the lanes have changed, and none takes it";
pub(super) const OVER_LIMITS: &str = "the chain's limits have been lowered, and it is over them";
pub(super) const OUTBID: &str = "its queue was full, and a transaction with a higher fee came";
pub(super) const POISONED: &str = "validators disagree on its result";

#[derive(Default)]
pub(super) struct Dropped {
    reasons: HashMap<Digest, (u64, LaneId, &'static str)>,
    order: VecDeque<Digest>,
    /// Refused until their expiry. At most one is added per view.
    poisoned: BTreeMap<Digest, u64>,
}

impl Dropped {
    pub fn insert(&mut self, transaction: &Transaction, lane: LaneId, reason: &'static str) {
        if self.order.len() == MAX_REMEMBERED {
            self.order.pop_front().and_then(|oldest| self.reasons.remove(&oldest));
        }
        self.order.push_back(transaction.id);
        self.reasons.insert(transaction.id, (transaction.expiry_ms, lane, reason));
    }

    pub fn committed(&mut self, transactions: &[Transaction]) {
        if !self.reasons.is_empty() {
            transactions.iter().for_each(|it| _ = self.reasons.remove(&it.id));
        }
    }

    /// Only a committed block's time makes expiry final.
    pub fn status(&self, id: &Digest, block_time_ms: u64) -> Option<(PoolStatus, LaneId)> {
        let (expiry_ms, lane, reason) = *self.reasons.get(id)?;
        let expired = expiry_ms < block_time_ms;
        Some((if expired { PoolStatus::Expired } else { PoolStatus::Dropped(reason) }, lane))
    }

    pub fn poison(&mut self, transaction: &Transaction, now_ms: u64) {
        self.poisoned.retain(|_, expiry_ms| *expiry_ms >= now_ms);
        self.poisoned.insert(transaction.id, transaction.expiry_ms);
    }

    pub fn is_poisoned(&self, id: &Digest) -> bool {
        self.poisoned.contains_key(id)
    }
}
