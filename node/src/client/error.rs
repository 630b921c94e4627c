//! Why a request failed.

use std::time::Duration;

use super::{Digest, MAX_DEFAULT_FEE, NodeUrl};
use crate::api::json::{Code, Problem};

/// Why a request failed, at the last node that was tried.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ClientError {
    /// No whole reply came. A transaction may have arrived all the same.
    #[error(
        "no answer from {node}: {cause}; check that the node runs and that --node names its API, \
         with https:// if it has TLS"
    )]
    Unreachable {
        /// The node.
        node: String,
        /// The innermost error.
        cause: String,
    },
    /// The other end did not prove that it is the node, so nothing was sent.
    #[error(
        "can't trust {node}: {cause}; its certificate must name that host, and come from an \
         authority of the system's or in --ca FILE"
    )]
    Untrusted {
        /// The node.
        node: String,
        /// What is wrong with its certificate.
        cause: String,
    },
    /// The node answered with an error.
    #[error("{problem}")]
    Refused {
        /// Its answer.
        problem: Box<Problem>,
        /// How long it asked the client to wait.
        retry_after: Option<Duration>,
    },
    /// The reply is not one that the API gives.
    #[error("{node} does not answer as a quorate node does: {cause}; check --node")]
    Unintelligible {
        /// The node.
        node: String,
        /// What is wrong with the reply.
        cause: String,
    },
    /// The time to wait for a commit has passed. Signing another transaction may do the work twice.
    #[error(
        "transaction {id} was not confirmed in {timeout:?}: {obstacle}\nIt may commit until it \
         expires, so ask with `quorate query tx {id}` before you sign another."
    )]
    Unconfirmed {
        /// The transaction.
        id: Digest,
        /// How long the client waited.
        timeout: Duration,
        /// The last thing that stood in the way.
        obstacle: String,
    },
    /// The reply does not follow from the trusted genesis.
    #[error("the node's reply is not proved; check --genesis, or ask another node: {0}")]
    Unproved(String),
    /// The node's least price of a TEU is over [`MAX_DEFAULT_FEE`], so nothing was signed.
    #[error(
        "the node asks a fee of {0} for each TEU, and at most {MAX_DEFAULT_FEE} is paid on its \
         word; if that is the `min_fee` of the chain's genesis, give --fee {0}"
    )]
    HighFee(u64),
    /// The instructions break a limit of the ledger, so nothing was sent.
    #[error(transparent)]
    OverLimit(#[from] quorate_ledger::OverLimit),
    /// URLs take these keys for steps along the path, however they are escaped.
    #[error("the keys \".\" and \"..\" can't be named in a URL; store the value under another key")]
    DotKey,
}

impl ClientError {
    /// The node's own account of the error, if it gave one.
    pub fn problem(&self) -> Option<&Problem> {
        match self {
            Self::Refused { problem, .. } => Some(problem),
            _ => None,
        }
    }

    /// Whether the same request may succeed later, or at another node.
    pub fn is_transient(&self) -> bool {
        let passing = |code| matches!(code, Code::LaneFull | Code::Busy | Code::Unavailable);
        matches!(self, Self::Unreachable { .. })
            || self.problem().is_some_and(|problem| passing(problem.code))
    }

    pub(super) fn unreachable(node: &NodeUrl, error: reqwest::Error) -> Self {
        let cause = anyhow::Error::new(error).root_cause().to_string();
        // The libraries between rustls and here pass its error on only as text.
        match cause.starts_with("invalid peer certificate") {
            true => Self::Untrusted { node: node.to_string(), cause },
            false => Self::Unreachable { node: node.to_string(), cause },
        }
    }

    pub(super) fn unintelligible(node: &NodeUrl, cause: impl ToString) -> Self {
        Self::Unintelligible { node: node.to_string(), cause: cause.to_string() }
    }
}
