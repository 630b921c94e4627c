//! The ledger's first state.

use std::collections::HashSet;
use std::sync::Arc;

use quorate_actors::{DataspaceId, Fatal, Limits, ValidatorSet};
use quorate_core::PublicKey;
use quorate_state::{Draft, KeyHash};

use crate::layout::CATALOG_KEY;
use crate::stored::to_value;
use crate::{Account, Catalog, NamesGenesis, StakingGenesis};

/// What a ledger starts from.
#[derive(Clone, Debug, Default)]
pub struct LedgerGenesis {
    /// Each account's dataspace, key and balance.
    pub accounts: Vec<(DataspaceId, PublicKey, u64)>,
    /// The first catalog.
    pub catalog: Catalog,
    /// The validators of epoch 0. Without them, nothing is governed and the epoch never ends.
    pub validators: Option<Arc<ValidatorSet>>,
    /// The rules and first bonds, on a chain under stake.
    pub staking: Option<StakingGenesis>,
    /// The policy and voters of domain names, and the first claims and votes.
    pub names: NamesGenesis,
    /// The limits of epoch 0.
    pub limits: Limits,
}

impl LedgerGenesis {
    /// How long after an epoch's end its offences can be proved.
    pub fn evidence_horizon_ms(&self) -> u64 {
        self.staking.as_ref().map(|staking| staking.rules).unwrap_or_default().evidence_horizon_ms
    }

    pub(crate) fn check(&self) -> Result<(), Fatal> {
        let validators = self.validators.as_ref().map_or(0, |validators| validators.size());
        self.catalog.check(validators).map_err(|cause| Fatal(format!("genesis: {cause}")))?;
        if let Some(staking) = &self.staking {
            let nodes: Vec<_> = self.validators.iter().flat_map(|set| set.nodes()).collect();
            let balances = self.accounts.iter().fold(0, |sum, (.., held)| held.saturating_add(sum));
            let checked = staking.check(&nodes, balances, &self.catalog);
            checked.map_err(|cause| Fatal(format!("genesis: staking: {cause}")))?;
        }
        self.names.check().map_err(|cause| Fatal(format!("genesis: names: {cause}")))?;
        let mut seen = HashSet::new();
        match self.accounts.iter().find(|(dataspace, id, _)| !seen.insert((dataspace, id))) {
            Some((_, id, _)) => {
                Err(Fatal(format!("genesis lists account {id} twice; keep one of the two")))
            }
            None => Ok(()),
        }
    }

    pub(crate) fn write(&self, draft: &mut Draft<'_>) {
        for &(dataspace, id, balance) in &self.accounts {
            let key = KeyHash::of(&Account::state_key(dataspace, &id));
            draft.set(key, Some(Account { balance }.encode()));
        }
        if let (Some(staking), Some(validators)) = (&self.staking, &self.validators) {
            staking.write(draft, validators);
        }
        self.names.write(draft);
        if self.catalog != Catalog::default() {
            draft.set(KeyHash::of(CATALOG_KEY), Some(to_value(&self.catalog.clone().sorted())));
        }
    }
}
