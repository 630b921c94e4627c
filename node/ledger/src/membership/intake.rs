//! Requests for readmission before they are ordered. They are free and go first, and one that comes
//! too soon fails only in its block. The mempool bounds how many are pending at once; this bounds
//! how fast a faulty validator can replace them, which would keep a small lane full for good.

use std::collections::HashMap;
use std::sync::{Mutex, PoisonError};

use quorate_actors::{Rejection, Transaction};
use quorate_core::{Digest, PublicKey};

use super::Roster;

/// A validator's next request for readmission must expire this much later than its last. Expiries
/// lie within the chain's lifetime, so this bounds how many it gets in.
const RENEWAL_MS: u64 = 1_000;

#[derive(Default)]
pub(crate) struct ReadmissionIntake {
    /// The id and expiry of each validator's last request for readmission.
    requests: Mutex<HashMap<PublicKey, (Digest, u64)>>,
}

impl ReadmissionIntake {
    /// For a request that the validator `signer` has really signed.
    pub fn vet(
        &self,
        signer: PublicKey,
        request: &Transaction,
        roster: &Roster,
    ) -> Result<(), Rejection> {
        let &Transaction { id, expiry_ms, .. } = request;
        let mut requests = self.requests.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(&(last, last_ms)) = requests.get(&signer)
            && last != id
            && expiry_ms < last_ms.saturating_add(RENEWAL_MS)
        {
            return Err(Rejection::Unwelcome(format!(
                "the signer has just asked for readmission, in {last}; its next request must \
                 expire at least {RENEWAL_MS} ms after that one"
            )));
        }
        requests.retain(|validator, _| roster.member(validator).is_some());
        requests.insert(signer, (id, expiry_ms));
        Ok(())
    }
}
