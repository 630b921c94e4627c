//! A server's secret keys.

use quorate_core::{Scheme, Signature};
pub use quorate_core::{Validator, VoteSignature};

/// A node's secret keys, with the verifier for votes.
pub trait Keyring: Scheme<Key = Validator, Signature = VoteSignature> + Send + Sync {
    /// Signs with the node's Ed25519 key, whatever it votes with.
    fn sign_as_node(&self, message: &[u8]) -> Signature;
}
