//! Proofs that a key has a value, or has none, under a state root.

use bincode::{BorrowDecode, Decode, Encode};

use super::split_list;
use super::trie::{Content, KeyHash, MAX_VALUE_BYTES, fork};
use crate::Digest;
use crate::codec::{self, CodecError};

const VERSION: u8 = 1;
/// A path forks at most once for each bit of a key's hash.
const MAX_STEPS: usize = 256;
const STEP_BYTES: usize = 33;

/// Why a state proof was refused.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ProofError {
    /// The bytes are not a proof.
    #[error("the proof is malformed: {0}")]
    Malformed(#[from] CodecError),
    /// It is for another key or another root, or was altered.
    #[error("the proof does not hold for this key and state root")]
    Mismatch,
}

/// A fork on the way down.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Encode, Decode)]
pub struct Step {
    /// The bit at which the keys below it part.
    pub bit: u8,
    /// The hash of the side that is not taken.
    pub sibling: Digest,
}

/// Where the way ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Encode, BorrowDecode)]
pub enum Ending<'a> {
    /// The trie has no keys.
    Empty,
    /// At the key's own leaf, with this value.
    Present(&'a [u8]),
    /// At another key's leaf.
    Other(KeyHash, Content),
}

/// The forks from the root down to the leaf that a key's bits lead to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct StateProof<'a> {
    steps: &'a [[u8; STEP_BYTES]],
    ending: Ending<'a>,
}

impl<'a> StateProof<'a> {
    /// No proof's encoding is longer.
    pub const MAX_BYTES: usize = MAX_VALUE_BYTES + STEP_BYTES * MAX_STEPS + 15;

    /// Passes the proof's one encoding to `sink`, piece by piece.
    pub fn encode(steps: &[Step], ending: Ending<'_>, mut sink: impl FnMut(&[u8])) {
        codec::encode(&(VERSION, steps.len() as u16), &mut sink);
        steps.iter().for_each(|step| codec::encode(step, &mut sink));
        codec::encode(&ending, sink);
    }

    /// Reads what [`Self::encode`] gave, and nothing else.
    pub fn decode(bytes: &'a [u8]) -> Result<Self, ProofError> {
        let bytes = codec::strip_version(bytes, VERSION)?;
        if usize::from(codec::decode_prefix::<u16, 2>(bytes)?.0) > MAX_STEPS {
            return Err(CodecError::TooLarge.into());
        }
        let (steps, rest) = split_list(bytes)?;
        let ending = codec::decode::<_, { StateProof::MAX_BYTES }>(rest)?;
        if matches!(ending, Ending::Present(value) if value.len() > MAX_VALUE_BYTES) {
            return Err(CodecError::TooLarge.into());
        }
        let proof = Self { steps, ending };
        // An empty sibling would add nothing to the hash, and so give a second proof.
        if proof.steps().any(|step| step.sibling == Digest::ZERO)
            || !proof.steps().is_sorted_by(|above, below| above.bit < below.bit)
        {
            return Err(CodecError::Malformed.into());
        }
        Ok(proof)
    }

    /// The forks, from the root down.
    pub fn steps(&self) -> impl DoubleEndedIterator<Item = Step> + use<'a> {
        self.steps.iter().map(|&[bit, sibling @ ..]| Step { bit, sibling: Digest(sibling) })
    }

    /// Where they lead. It is only a claim until [`Self::verify`] has passed.
    pub fn ending(&self) -> Ending<'a> {
        self.ending
    }

    /// Returns the value that `key` has under `root`, or `None` if it is proved absent.
    pub fn verify(&self, root: &Digest, key: &KeyHash) -> Result<Option<&'a [u8]>, ProofError> {
        let (leaf, value) = match self.ending {
            Ending::Empty if self.steps.is_empty() => (Digest::ZERO, None),
            Ending::Present(value) => (Content::of(value).leaf_hash(key), Some(value)),
            Ending::Other(other, content) if other != *key => (content.leaf_hash(&other), None),
            _ => return Err(ProofError::Mismatch),
        };
        let top = self.steps().rev().fold(leaf, |below, Step { bit, sibling }| {
            if key.bit(bit) { fork(bit, &sibling, &below) } else { fork(bit, &below, &sibling) }
        });
        if top == *root { Ok(value) } else { Err(ProofError::Mismatch) }
    }
}
