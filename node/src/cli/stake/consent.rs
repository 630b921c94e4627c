//! The file that a node's operator hands to its owner, so that neither's secret key travels.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use quorate_core::{ChainId, PublicKey, Signature};
use quorate_ledger::{Registration, consent_to};
use serde::{Deserialize, Serialize};

use crate::cli::wrong_call;
use crate::client::signer_of;
use crate::home::{Home, Mode, ValidatorCard, json_file, read_text};

const VERSION: u32 = 1;
const MAX_FILE_BYTES: u64 = 16 << 10;

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Consent {
    version: u32,
    pub chain_id: ChainId,
    pub owner: PublicKey,
    card: ValidatorCard,
    signature: Signature,
}

impl Consent {
    /// Writes the consent of the node in `home` to `out`.
    pub fn write(
        home: &Path,
        owner: PublicKey,
        address: Option<String>,
        out: &Path,
    ) -> Result<Self> {
        let Home { key, genesis, .. } = Home::load(home)?;
        let chain_id = genesis.chain_id;
        ensure!(genesis.mode == Mode::Npos, "{chain_id} is permissioned, and has no staking");
        let card = ValidatorCard::of(&key, address);
        card.check().map_err(wrong_call)?;
        let signature = consent_to(&signer_of(&key), &chain_id, &owner);
        let consent = Self { version: VERSION, chain_id, owner, card, signature };
        json_file::write_new(out, &consent).map(|()| consent)
    }

    /// Reads a file, and checks all that the chain would charge a fee to find wrong with it.
    pub fn read(path: &Path) -> Result<Self> {
        let text = read_text(path, MAX_FILE_BYTES)?;
        let parse = || {
            let consent: Self = json_file::parse_versioned(&text, VERSION)?;
            consent.card.check()?;
            ensure!(
                consent.registration(0).has_consent(&consent.chain_id, &consent.owner),
                "the signature is not the node's, for this owner and chain"
            );
            Ok(consent)
        };
        parse().with_context(|| {
            format!("{} is not what `quorate stake consent` writes", path.display())
        })
    }

    pub fn registration(&self, commission_bps: u16) -> Registration {
        Registration {
            node: self.card.key,
            bls: self.card.bls_key,
            possession: self.card.possession,
            consent: self.signature,
            address: self.card.address.clone(),
            commission_bps,
        }
    }
}
