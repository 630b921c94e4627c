//! Drops what was taken in under limits that have since been lowered.

use super::Mempool;
use super::batch::Slot;
use crate::Rejection;

const OVER_LIMITS: &str = "the chain's limits have been lowered, and it is over them";
/// The pool is searched at this many ticks, since batches that are being checked join it later.
const SWEEPS: u8 = 8;

impl Mempool {
    /// Such a transaction would otherwise count as work, and make views time out until it expires.
    pub(super) fn drop_over_limits(&mut self) {
        let limits = self.environment.limits();
        let (known, sweeps) = &mut self.limits;
        if std::mem::replace(known, limits) != limits {
            *sweeps = SWEEPS;
        }
        let Some(left) = sweeps.checked_sub(1) else { return };
        *sweeps = left;
        let now_ms = self.environment.now_ms();
        let pending = self.pool.ready().flat_map(|batch| batch.with(Slot::Owned));
        let over = pending.map(|(_, transaction)| transaction).filter(|transaction| {
            let verdict = limits.check_with_slack(transaction, now_ms, limits.max_clock_drift_ms);
            // What has expired is dropped for that reason, with a grace for its batch.
            !matches!(verdict, Ok(()) | Err(Rejection::Expired { .. }))
        });
        self.drop_pending(over.cloned().collect(), OVER_LIMITS);
    }
}
