//! The ledger's checks on transactions before they are ordered.

use std::ops::RangeInclusive;

use bytes::Bytes;
use quorate_actors::{Accusation, Admission, Keys, Rejection, Route, Routing, Transaction};
use quorate_core::Chain;

use crate::envelope::malformed;
use crate::evidence::ReportIntake;
use crate::membership::ReadmissionIntake;
use crate::outline::{Outline, Step};
use crate::reader::Regime;
use crate::staking::check_fee;
use crate::transaction::{claim_of, stakes};
use crate::{BatchVerifier, Instruction, LedgerReader, LedgerTransaction, Reading, StakeFailure};

pub(crate) struct LedgerAdmission {
    pub chain: Chain,
    pub verifier: BatchVerifier,
    pub reader: LedgerReader,
    pub reports: ReportIntake,
    pub readmissions: ReadmissionIntake,
}

impl LedgerAdmission {
    /// Only for a transaction whose signature is good, or forgeries could probe a hidden balance.
    fn vet_funds(&self, transaction: &Transaction) -> Result<(), Rejection> {
        let funds = self.funds(transaction);
        if funds == u64::MAX {
            return Ok(());
        }
        let Route { fee, teu, .. } = self.reader.regime().router.route(&transaction.bytes)?;
        match fee.saturating_mul(teu.into()) {
            due if due > funds => Err(Rejection::Unwelcome(format!(
                "the signer's balance is less than the fee of {due} ({fee} for each of {teu} TEU)"
            ))),
            _ => Ok(()),
        }
    }

    /// Only the cheap checks: the transaction may be forged, and blocks wait meanwhile.
    fn welcome_proposal(&self, transaction: &[u8]) -> Result<(), Rejection> {
        let instructions = LedgerTransaction::decode(transaction, &self.chain.id)?.instructions;
        match (instructions.as_slice(), self.reader.roster().validators()) {
            ([Instruction::Govern(proposal)], Some(validators)) => proposal
                .check_ripe(&self.reader.catalog(), &validators)
                .map_err(|cause| Rejection::Unwelcome(cause.to_string())),
            _ => Ok(()),
        }
    }

    /// A proposal is free and goes first, so it becomes pending only if it would take effect.
    fn vet_governing(&self, transaction: &Transaction) -> Result<(), Rejection> {
        let Regime { router, roster } = &self.reader.regime();
        let LedgerTransaction { signer, instructions, .. } =
            LedgerTransaction::decode(&transaction.bytes, &self.chain.id)?;
        let [Instruction::Govern(proposal)] = instructions.as_slice() else {
            return self.readmissions.vet(signer, transaction, roster);
        };
        let mut verdict = proposal.enact(&self.chain, &router.catalog, roster).map(drop);
        // An unreadable state is not the sender's fault.
        if let Ok((electorate, _)) = self.reader.names().electorate() {
            verdict = verdict.and_then(|()| electorate.changed_by(&proposal.changes).map(drop));
        }
        verdict.map_err(|cause| Rejection::Unwelcome(cause.to_string()))
    }
}

impl Admission for LedgerAdmission {
    fn expiry(&self, transaction: &[u8]) -> Result<u64, Rejection> {
        let LedgerTransaction { expiry_ms, target, instructions, .. } =
            LedgerTransaction::decode(transaction, &self.chain.id)?;
        match self.reader.staking() {
            Some(staking) if Outline::of(transaction)?.pays() => {
                check_fee(Some(staking.rules()), target.fee)?
            }
            Some(_) => {}
            None if stakes(&instructions) => return Err(malformed(StakeFailure::NoStaking)),
            None => check_fee(None, target.fee)?,
        }
        Ok(expiry_ms)
    }

    fn forged(&self, transactions: &[Transaction]) -> Vec<usize> {
        self.verifier.forged(transactions.iter().map(|transaction| claim_of(&transaction.bytes)))
    }

    fn welcome(&self, transaction: &Transaction) -> Result<(), Rejection> {
        let mut outline = Outline::of(&transaction.bytes)?;
        let Outline { signer, target, .. } = outline;
        match outline.step()? {
            Step::Govern { .. } => return self.welcome_proposal(&transaction.bytes),
            Step::Report { .. } => return self.reports.welcome(transaction),
            _ => {}
        }
        match self.reader.account_in(target.dataspace, &signer, false) {
            Ok(Reading { value: None, height, .. }) => Err(Rejection::Unwelcome(format!(
                "the signer {signer} has no account at height {height} in dataspace {}; a \
                 transfer to it makes one",
                target.dataspace
            ))),
            // An unreadable state is not the sender's fault. Execution meets it, and stops the node.
            Ok(_) | Err(_) => Ok(()),
        }
    }

    fn vet(&self, transaction: &Transaction) -> Result<(), Rejection> {
        match Outline::of(&transaction.bytes)?.step()? {
            Step::Report { .. } => self.reports.vet(transaction),
            Step::Govern { .. } => self.vet_governing(transaction),
            _ => self.vet_funds(transaction),
        }
    }

    fn funds(&self, transaction: &Transaction) -> u64 {
        let payer =
            Outline::of(&transaction.bytes).ok().filter(|it| it.pays() && it.target.fee > 0);
        let Some(payer) = payer else { return u64::MAX };
        let account = self.reader.account_in(payer.target.dataspace, &payer.signer, false);
        let staking = self.reader.staking().filter(|_| payer.releases_stake());
        match (account, staking.map_or(Ok(0), |staking| staking.locked(&payer.signer))) {
            (Ok(reading), Ok(locked)) => {
                reading.value.map_or(0, |account| account.balance.saturating_add(locked))
            }
            // An unreadable state is not the sender's fault.
            _ => u64::MAX,
        }
    }

    fn report(
        &self,
        accusation: &Accusation,
        keys: &Keys,
        lifetime_ms: RangeInclusive<u64>,
    ) -> Option<Bytes> {
        self.reports.report(&accusation.evidence, keys, lifetime_ms).map(Bytes::from)
    }
}
