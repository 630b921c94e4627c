//! Why the light client refused its input.

use super::ProofError;
use crate::codec::CodecError;
use crate::{Epoch, Height, Refusal};

/// Why a checkpoint or a proof was refused. The client is then as it was.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum LightError {
    /// The bytes do not decode.
    #[error("the bytes are malformed: {0}")]
    Malformed(CodecError),
    /// A list is longer than the client's capacity.
    #[error("a length is over its limit; a client's capacity must hold all of the validators")]
    Capacity,
    /// The validators vote with BLS keys, which the verifier can't check.
    #[error("the chain's certificates are BLS aggregates; build with the feature `bls`")]
    NeedsBls,
    /// The proof may be good, but the client has yet to follow the changes up to its epoch.
    #[error("the certificate is from epoch {found}; follow the changes from epoch {known} first")]
    LaterEpoch {
        /// The client's epoch.
        known: Epoch,
        /// The certificate's.
        found: Epoch,
    },
    /// The proof may be good, but the client no longer has its epoch's validators.
    #[error("the certificate is from epoch {found}, and the client has moved on to epoch {known}")]
    EarlierEpoch {
        /// The client's epoch.
        known: Epoch,
        /// The certificate's.
        found: Epoch,
    },
    /// The certificate is of prepare votes.
    #[error("the certificate is not of commit votes")]
    NotCommit,
    /// A quorum of the validators did not sign the certificate.
    #[error("the commit certificate is not valid: {0}")]
    Certificate(Refusal),
    /// The block at this height does not follow the one before it.
    #[error("block {0} has another parent")]
    OtherParent(Height),
    /// The certificate is for another block.
    #[error("the block is not the one that was certified")]
    NotCertified,
    /// The block does not hand over to the validators that came with it.
    #[error("the block names other validators")]
    OtherValidators,
    /// The block does not hold this transaction with this receipt.
    #[error("the proof does not hold for this transaction and block")]
    OtherTransaction,
    /// The block's state does not hold this of the key.
    #[error("the proof does not hold for this key and state root")]
    OtherState,
}

impl From<CodecError> for LightError {
    fn from(error: CodecError) -> Self {
        match error {
            CodecError::TooLarge => Self::Capacity,
            _ => Self::Malformed(error),
        }
    }
}

impl From<ProofError> for LightError {
    fn from(error: ProofError) -> Self {
        match error {
            ProofError::Malformed(cause) => Self::Malformed(cause),
            ProofError::Mismatch => Self::OtherState,
        }
    }
}
