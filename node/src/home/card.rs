//! A validator's card: all that others need to know of it, and nothing secret.

use std::net::SocketAddr;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use quorate_core::{BlsKey, PublicKey};
use quorate_ledger::Possession;
use serde::{Deserialize, Serialize};

use super::config::check_address;
use super::{GenesisValidator, Mode, SecretKey, check_public_key, files, json_file};

const VERSION: u32 = 1;
const MAX_FILE_BYTES: u64 = 16 << 10;

/// The public half of a node. One card serves either mode, and any chain.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ValidatorCard {
    version: u32,
    /// Its node's key.
    pub key: PublicKey,
    /// Its `host:port` for peers. Without one, it dials the others.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub address: Option<String>,
    /// The key of its votes under stake.
    pub bls_key: BlsKey,
    /// The proof that both keys are its own.
    pub possession: Possession,
}

impl ValidatorCard {
    /// The card of the node with this key.
    pub fn of(key: &SecretKey, address: Option<String>) -> Self {
        let (bls_key, possession) =
            Possession::prove(key.seed()).expect("a SecretKey is never all zeros");
        Self { version: VERSION, key: key.public_key(), address, bls_key, possession }
    }

    /// Reads a file and [checks](Self::check) it.
    pub fn read(path: &Path) -> Result<Self> {
        let text = files::read_text(path, MAX_FILE_BYTES)?;
        Self::parse(&text).with_context(|| format!("{} is not a valid card", path.display()))
    }

    fn parse(text: &str) -> Result<Self> {
        ensure!(
            !text.contains("\"secret_key\""),
            "it is a secret key, which must stay on its machine; `quorate card` makes the card"
        );
        let card: Self = json_file::parse_versioned(text, VERSION)?;
        card.check()?;
        Ok(card)
    }

    /// Writes a file. It never overwrites.
    pub fn write_new(&self, path: &Path) -> Result<()> {
        json_file::write_new(path, self)
    }

    /// Checks the keys, the proof and the address.
    pub fn check(&self) -> Result<()> {
        check_public_key(&self.key)?;
        check_possession(&self.key, &self.bls_key, &self.possession)?;
        let Some(address) = &self.address else { return Ok(()) };
        ensure!(
            !address.parse().is_ok_and(|numeric: SocketAddr| numeric.ip().is_unspecified()),
            "{address} is an address to listen on; give the one that other machines dial"
        );
        check_address(address)
    }

    /// Its entry in a genesis of `mode`.
    pub fn founder(self, mode: Mode) -> GenesisValidator {
        let Self { key, address, bls_key, possession, .. } = self;
        let (bls_key, possession) = (mode == Mode::Npos).then_some((bls_key, possession)).unzip();
        GenesisValidator { key, address, bls_key, possession }
    }
}

pub(super) fn check_possession(node: &PublicKey, bls: &BlsKey, proof: &Possession) -> Result<()> {
    ensure!(
        proof.verify(node, bls),
        "the proof of possession of {node} is not valid for that key and `bls_key`; have its \
         operator run `quorate card` again"
    );
    Ok(())
}
