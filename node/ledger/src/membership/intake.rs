//! Proposals and requests for readmission before they are ordered. They are free and go first, so
//! one faulty validator could otherwise fill every block with them.

use std::collections::HashMap;
use std::sync::{Mutex, PoisonError};

use quorate_actors::{Rejection, Transaction};
use quorate_core::{Chain, Digest, PublicKey};

use crate::reader::Regime;
use crate::{Instruction, LedgerReader, LedgerTransaction};

/// A validator's next request for readmission must expire this much later than its last. Expiries
/// lie within the chain's lifetime, so this bounds how many it gets in.
const RENEWAL_MS: u64 = 1_000;

#[derive(Default)]
pub(crate) struct OperatorIntake {
    /// The id and expiry of each validator's last request for readmission.
    requests: Mutex<HashMap<PublicKey, (Digest, u64)>>,
}

impl OperatorIntake {
    /// For a transaction that a validator has really signed.
    pub fn vet(
        &self,
        chain: &Chain,
        reader: &LedgerReader,
        transaction: &Transaction,
    ) -> Result<(), Rejection> {
        let Regime { router, roster } = &reader.regime();
        let &Transaction { id, expiry_ms, .. } = transaction;
        let LedgerTransaction { signer, instructions, .. } =
            LedgerTransaction::decode(&transaction.bytes, &chain.id)?;
        if let [Instruction::Govern(proposal)] = instructions.as_slice() {
            let mut verdict = proposal.enact(chain, &router.catalog, roster).map(drop);
            // An unreadable state is not the sender's fault.
            if let Ok((electorate, _)) = reader.names().electorate() {
                verdict = verdict.and_then(|()| electorate.changed_by(&proposal.changes).map(drop));
            }
            return verdict.map_err(|cause| Rejection::Unwelcome(cause.to_string()));
        }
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
