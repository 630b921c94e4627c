//! A server's keys and vote signatures, which are Ed25519 or BLS as the chain's mode says.

use bincode::{Decode, Encode};

use crate::{BlsKey, BlsSignature, PublicKey, Signature, ValidatorKey};

/// A validator's public keys.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Encode, Decode)]
pub struct Validator {
    /// Names its node, and signs its votes unless there is `bls`.
    pub node: PublicKey,
    /// Signs its votes. Whoever puts it in a set must have checked its proof of possession.
    pub bls: Option<BlsKey>,
}

impl From<PublicKey> for Validator {
    fn from(node: PublicKey) -> Self {
        Self { node, bls: None }
    }
}

impl ValidatorKey for Validator {
    fn node(&self) -> PublicKey {
        self.node
    }

    fn bls(&self) -> Option<BlsKey> {
        self.bls
    }
}

/// A signature on a proposal or a vote. Only the kind that the signer's [`Validator`] calls for is
/// valid.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Encode, Decode)]
pub enum VoteSignature {
    /// By the node's key.
    Ed25519(Signature),
    /// By the BLS key.
    Bls(BlsSignature),
}

impl From<Signature> for VoteSignature {
    fn from(signature: Signature) -> Self {
        Self::Ed25519(signature)
    }
}

impl VoteSignature {
    /// The signature without its kind.
    pub fn bytes(&self) -> &[u8] {
        match self {
            Self::Ed25519(signature) => &signature.0,
            Self::Bls(signature) => &signature.0,
        }
    }

    /// The kind follows from the length.
    pub fn from_bytes(bytes: &[u8]) -> Option<Self> {
        let ed25519 = bytes.try_into().map(Signature).map(Self::Ed25519);
        ed25519.or_else(|_| bytes.try_into().map(BlsSignature).map(Self::Bls)).ok()
    }
}
