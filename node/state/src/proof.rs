//! Proofs that a key has a value, or has none, under a root. The core checks them.

use quorate_core::Digest;
pub use quorate_core::light::ProofError;
pub(crate) use quorate_core::light::Step;
use quorate_core::light::{self, StateProof};

use crate::hashing::Content;
use crate::{KeyHash, Value};

/// Where the way ends.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Ending {
    /// The trie has no keys.
    Empty,
    Present(Value),
    /// At another key's leaf.
    Other(KeyHash, Content),
}

/// The forks from the root down to the leaf that a key's bits lead to.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Proof {
    pub(crate) steps: Vec<Step>,
    pub(crate) ending: Ending,
}

impl Proof {
    /// No proof's encoding is longer.
    pub const MAX_BYTES: usize = StateProof::MAX_BYTES;

    /// Returns the value that `key` has under `root`, or `None` if it is proved absent.
    pub fn verify(&self, root: &Digest, key: &[u8]) -> Result<Option<Value>, ProofError> {
        let bytes = self.to_bytes();
        Ok(StateProof::decode(&bytes)?.verify(root, &KeyHash::of(key))?.map(Value::from))
    }

    /// The proof's one encoding.
    pub fn to_bytes(&self) -> Vec<u8> {
        let ending = match &self.ending {
            Ending::Empty => light::Ending::Empty,
            Ending::Present(value) => light::Ending::Present(value),
            Ending::Other(key, content) => light::Ending::Other(*key, *content),
        };
        let mut bytes = Vec::with_capacity(1024);
        StateProof::encode(&self.steps, ending, |piece| bytes.extend_from_slice(piece));
        bytes
    }

    /// Reads what [`Self::to_bytes`] gave.
    pub fn decode(bytes: &[u8]) -> Result<Self, ProofError> {
        let proof = StateProof::decode(bytes)?;
        let ending = match proof.ending() {
            light::Ending::Empty => Ending::Empty,
            light::Ending::Present(value) => Ending::Present(value.into()),
            light::Ending::Other(key, content) => Ending::Other(key, content),
        };
        Ok(Self { steps: proof.steps().collect(), ending })
    }
}
