//! A server's secret keys.

use std::sync::Arc;

use quorate_core::{Aggregator, Scheme, Signature, Verifier};
pub use quorate_core::{Validator, VoteSignature};

use crate::Keys;

/// A node's secret keys, with the verifier for votes.
pub trait Keyring: Scheme<Key = Validator, Signature = VoteSignature> + Send + Sync {
    /// Signs with the node's Ed25519 key, whatever it votes with.
    fn sign_as_node(&self, message: &[u8]) -> Signature;
}

/// Shared [`Keys`], as the sized type that the core takes.
pub(crate) struct NodeKeys(pub Arc<Keys>);

impl Verifier for NodeKeys {
    type Key = Validator;
    type Signature = VoteSignature;

    fn verify(&self, key: &Validator, message: &[u8], signature: &VoteSignature) -> bool {
        self.0.verify(key, message, signature)
    }

    fn aggregator(&self, key: &Validator) -> Option<&dyn Aggregator<Validator, VoteSignature>> {
        self.0.aggregator(key)
    }
}

impl Scheme for NodeKeys {
    fn public_key(&self) -> Validator {
        self.0.public_key()
    }

    fn sign(&self, message: &[u8]) -> VoteSignature {
        self.0.sign(message)
    }
}
