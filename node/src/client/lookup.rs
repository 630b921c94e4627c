//! Reads of something that may not exist.

use super::{ClientError, Height, Result};
use crate::api::json::{Code, Problem, StateProof};

/// What the state has of a key or an account.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Lookup<T> {
    /// It exists.
    Present(T),
    /// It does not.
    Absent {
        /// The height that the read reflects.
        height: Height,
        /// The proof of absence, if one was asked for.
        proof: Option<StateProof>,
    },
}

impl<T> Lookup<T> {
    /// Tells absence from the other errors of [`Client::kv`](super::Client::kv) and
    /// [`Client::account`](super::Client::account).
    pub fn of(read: Result<T>) -> Result<Self> {
        match read.as_ref().err().and_then(ClientError::problem) {
            Some(Problem { code: Code::NotFound, height: Some(height), proof, .. }) => {
                Ok(Self::Absent { height: *height, proof: proof.clone() })
            }
            _ => read.map(Self::Present),
        }
    }

    /// The reply, unless it is absent.
    pub fn present(self) -> Option<T> {
        match self {
            Self::Present(reply) => Some(reply),
            Self::Absent { .. } => None,
        }
    }
}
