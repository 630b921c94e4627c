//! Makes a valid payload out of transactions in any order of preference.

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::HashSet;

use crate::lanes::interleave;
use crate::messages::{Build, Built};
use crate::{LaneId, Limits, Payload, Routing, Transaction};

impl Build {
    /// An answer with as many of `wanted` as may go in, the first first. It passes over those that
    /// an ancestor holds, that are not live at the block's time, or that don't fit the block or
    /// their lane. Each lane keeps the order, and lanes take turns.
    ///
    /// The answer has no runs, so peers fetch the payload through Rbc. Until the block at
    /// `epoch_start` is applied, `routing` may be the old one: want nothing then.
    pub fn fill<'a>(
        &self,
        limits: &Limits,
        routing: &dyn Routing,
        wanted: impl IntoIterator<Item = &'a Transaction>,
    ) -> Built {
        let ancestors = self.exclude.iter().flat_map(|payload| payload.transactions());
        let mut taken: HashSet<_> = ancestors.map(|transaction| transaction.id).collect();
        let mut lanes = BTreeMap::<LaneId, (Vec<Transaction>, u64)>::new();
        let mut room_bytes = limits.max_block_bytes as usize;
        let place = |transaction: &Transaction| {
            let live = limits.admits(transaction, self.draft.time_ms);
            let bytes_left = room_bytes.checked_sub(transaction.bytes.len()).filter(|_| live)?;
            let route = routing.route(&transaction.bytes).ok()?;
            let lane = routing.lanes().iter().find(|lane| lane.id == route.lane)?;
            let (own, teu) = lanes.entry(lane.id).or_default();
            let fits = lane.holds(own.len() as u32 + 1, *teu + u64::from(route.teu));
            (fits && taken.insert(transaction.id)).then(|| {
                own.push(transaction.clone());
                *teu += u64::from(route.teu);
                room_bytes = bytes_left;
            })
        };
        let most = self.draft.max_transactions.min(limits.max_block_transactions);
        wanted.into_iter().filter_map(place).take(most as usize).for_each(drop);
        let transactions = interleave(lanes.into_values().map(|(own, _)| own).collect());
        let payload = Arc::new(Payload::new(transactions));
        Built { draft: self.draft, payload, runs: Arc::default() }
    }
}
