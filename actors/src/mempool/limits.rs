//! Finds what was taken in under limits that have since been lowered. Such a transaction would
//! otherwise count as work, and make views time out until it expires.

use super::Mempool;
use super::batch::{Batch, Slot};
use crate::{Rejection, Transaction};

impl Mempool {
    /// The transactions of `batches` that are over the present limits. What has expired is not
    /// among them: it is dropped for that reason, with a grace for its batch.
    pub(super) fn over_limits<'a>(
        &self,
        batches: impl IntoIterator<Item = &'a Batch>,
    ) -> Vec<Transaction> {
        let (limits, now_ms) = (self.environment.limits(), self.environment.now_ms());
        // If not, an expiry is too far off only because this node's clock has been set back.
        let shortened = limits.max_lifetime_ms < self.environment.genesis_limits.max_lifetime_ms;
        let is_over = |transaction: &&Transaction| {
            let expiry =
                limits.check_expiry(transaction.expiry_ms, now_ms, limits.max_clock_drift_ms);
            limits.check_size(transaction.bytes.len()).is_err()
                || shortened && matches!(expiry, Err(Rejection::ExpiryTooFar { .. }))
        };
        let owned = batches.into_iter().flat_map(|batch| batch.with(Slot::Owned));
        owned.map(|(_, transaction)| transaction).filter(is_over).cloned().collect()
    }
}
