//! Checks a server's votes with no allocator.

use crate::{Ed25519Verifier, Validator, Verifier, VoteSignature};

/// Accepts the votes that a `quorate` node accepts: Ed25519, and BLS with the feature `bls`.
#[derive(Clone, Copy, Debug, Default)]
pub struct PortableVerifier;

impl Verifier for PortableVerifier {
    type Key = Validator;
    type Signature = VoteSignature;

    fn verify(&self, key: &Validator, message: &[u8], signature: &VoteSignature) -> bool {
        if let Some(aggregator) = self.aggregator(key) {
            return aggregator.verify_sum(&mut [key].into_iter(), message, signature);
        }
        match (key.bls, signature) {
            (None, VoteSignature::Ed25519(signature)) => {
                Ed25519Verifier.verify(&key.node, message, signature)
            }
            _ => false,
        }
    }

    #[cfg(feature = "bls")]
    fn aggregator(
        &self,
        key: &Validator,
    ) -> Option<&dyn crate::Aggregator<Validator, VoteSignature>> {
        key.bls.and(Some(&super::bls::Bls as _))
    }
}
