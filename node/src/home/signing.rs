//! The validators' signatures on a genesis.

use std::collections::HashSet;

use anyhow::{Result, ensure};
use quorate_actors::to_bytes;
use quorate_core::{Ed25519Verifier, PublicKey, Scheme, Signature, Verifier};
use serde::{Deserialize, Serialize};

use super::{Genesis, SecretKey};

/// Keeps these signatures apart from votes and transactions.
const SIGNED_PREFIX: [u8; 17] = *b"quorate genesis 1";

/// A validator's consent to a genesis.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct GenesisSignature {
    /// The validator.
    pub key: PublicKey,
    /// Its signature over the hash.
    pub signature: Signature,
}

impl Genesis {
    /// Adds a validator's signature, in place of any earlier one of its own.
    pub fn sign(&mut self, key: &SecretKey) -> Result<()> {
        let signature = key.signer().sign(&self.signed_bytes());
        let key = key.public_key();
        ensure!(self.has_validator(&key), "{key} is not a validator of this genesis");
        self.signatures.retain(|earlier| earlier.key != key);
        self.signatures.push(GenesisSignature { key, signature });
        Ok(())
    }

    /// The validators that have yet to sign. Any signature that is there must be valid.
    pub fn unsigned(&self) -> Result<Vec<PublicKey>> {
        let message = self.signed_bytes();
        let mut signers = HashSet::new();
        for GenesisSignature { key, signature } in &self.signatures {
            ensure!(self.has_validator(key), "signatures: {key} is not a validator");
            ensure!(signers.insert(key), "signatures: {key} is listed twice");
            ensure!(
                Ed25519Verifier.verify(key, &message, signature),
                "the signature of validator {key} is not valid: the file has changed since it was \
                 signed; restore it, or empty `signatures` and have every validator sign again"
            );
        }
        let keys = self.validators.iter().map(|validator| validator.key);
        Ok(keys.filter(|key| !signers.contains(key)).collect())
    }

    /// Checks that every validator has signed.
    pub fn check_signed(&self) -> Result<()> {
        let missing: Vec<_> = self.unsigned()?.iter().map(PublicKey::to_string).collect();
        ensure!(
            missing.is_empty(),
            "the genesis lacks the signatures of {}; each must run `quorate genesis sign`",
            missing.join(", ")
        );
        Ok(())
    }

    fn has_validator(&self, key: &PublicKey) -> bool {
        self.validators.iter().any(|validator| validator.key == *key)
    }

    fn signed_bytes(&self) -> Vec<u8> {
        to_bytes(&(SIGNED_PREFIX, self.hash()))
    }
}
