//! The fees that each signer's pending transactions promise. Without this count, one balance
//! could put any number of transactions ahead of others, and pay for only the first. Those that go
//! first for free are rationed for the same reason.

use std::collections::hash_map::Entry;

use foldhash::HashMap;
use quorate_core::Digest;

use crate::{LaneId, Rejection, Route};

/// With this many TEU pending in a lane at [`Route::FREE`], a signer's next such is refused.
const FREE_TEU: u64 = 1024;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Tally {
    Fees(LaneId, u64),
    FreeTeu(LaneId, Option<u64>),
}

/// Bounded by the pending transactions.
#[derive(Default)]
pub(super) struct Promises {
    each: HashMap<Digest, (Tally, u64)>,
    totals: HashMap<Tally, u64>,
}

impl Promises {
    /// Counts the fee of `id`, unless its signer's `funds` can't cover that too.
    pub fn add(&mut self, id: Digest, route: Route, funds: u64) -> Result<(), Rejection> {
        let fee = route.fee.saturating_mul(route.teu.into());
        let pays = fee > 0 && route.fee != Route::FREE;
        let Some(signer) = route.signer.filter(|_| pays) else { return Ok(()) };
        let payer = Tally::Fees(route.lane, signer);
        let before = self.totals.get(&payer).copied().unwrap_or(0);
        let Some(total) = before.checked_add(fee).filter(|total| *total <= funds) else {
            // Whoever holds the transaction can see this, and a balance may be restricted.
            return Err(Rejection::Unwelcome(format!(
                "the signer's balance does not cover this fee of {fee} and those that its pending \
                 transactions offer"
            )));
        };
        self.totals.insert(payer, total);
        self.each.insert(id, (payer, fee));
        Ok(())
    }

    /// Counts `id`, which is free, unless its signer has enough of those pending.
    pub fn add_free(&mut self, id: Digest, route: Route) -> Result<(), Rejection> {
        let (tally, teu) = (Tally::FreeTeu(route.lane, route.signer), route.teu.max(1).into());
        let total = self.totals.entry(tally).or_default();
        if *total >= FREE_TEU {
            return Err(Rejection::Unwelcome(format!(
                "the signer has {total} TEU of free transactions pending, and the limit is \
                 {FREE_TEU}; send this one again once they have committed"
            )));
        }
        *total += teu;
        self.each.insert(id, (tally, teu));
        Ok(())
    }

    pub fn release(&mut self, id: &Digest) {
        if !self.each.is_empty()
            && let Some((tally, amount)) = self.each.remove(id)
            && let Entry::Occupied(mut total) = self.totals.entry(tally)
        {
            *total.get_mut() -= amount;
            if *total.get() == 0 {
                total.remove();
            }
        }
    }
}
