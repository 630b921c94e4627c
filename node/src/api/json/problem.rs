//! Errors, as `application/problem+json` (RFC 9457).

use std::fmt;

use quorate_core::{Digest, Height};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::StateProof;

/// The kind of an error, for programs to match on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Code {
    /// The transaction does not decode, or breaks a rule that needs no state.
    Malformed,
    /// The transaction was made for another chain.
    ForeignChain,
    /// The transaction's signature is not its signer's.
    BadSignature,
    /// The state does not allow the transaction, as when its signer has no account.
    Unwelcome,
    /// The transaction's fee is below the chain's minimum, or the chain takes none.
    BadFee,
    /// The transaction's expiry has passed.
    Expired,
    /// The transaction's expiry is too far ahead.
    ExpiryTooFar,
    /// The transaction or request is too large.
    TooLarge,
    /// No lane takes the transaction.
    Unroutable,
    /// It takes a token that the request lacks.
    Unauthorized,
    /// The request names a host, or comes from a page, that the node does not list.
    Forbidden,
    /// The mempool has no room; try again.
    LaneFull,
    /// The API is at one of its limits; try again.
    Busy,
    /// The path, query, headers or framing can't be understood.
    BadRequest,
    /// The route exists, and what it names does not.
    NotFound,
    /// It takes a block that this node does not keep.
    Pruned,
    /// There is no such route, at least in this chain's application.
    UnknownRoute,
    /// The route takes other methods.
    MethodNotAllowed,
    /// The body came too slowly.
    RequestTimeout,
    /// The node is not ready, is stopping, or did not reach the height that a read asked for.
    Unavailable,
    /// The node could not read its own data.
    Internal,
    /// A code of a later release.
    #[serde(other)]
    #[schemars(skip)]
    Other,
}

impl Code {
    /// The HTTP status that goes with it.
    pub const fn status(self) -> u16 {
        match self {
            Self::Malformed
            | Self::ForeignChain
            | Self::BadSignature
            | Self::Unwelcome
            | Self::BadFee
            | Self::Expired
            | Self::ExpiryTooFar
            | Self::Unroutable
            | Self::BadRequest => 400,
            Self::Unauthorized => 401,
            Self::Forbidden => 403,
            Self::NotFound | Self::UnknownRoute => 404,
            Self::MethodNotAllowed => 405,
            Self::RequestTimeout => 408,
            Self::Pruned => 410,
            Self::TooLarge => 413,
            Self::LaneFull | Self::Busy => 429,
            Self::Internal | Self::Other => 500,
            Self::Unavailable => 503,
        }
    }
}

/// The body of every 4xx and 5xx reply.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Problem {
    /// The name of the HTTP status.
    pub title: String,
    /// The HTTP status.
    pub status: u16,
    /// The kind of error.
    pub code: Code,
    /// The cause, for people.
    pub detail: String,
    /// The id of a rejected transaction.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub id: Option<Digest>,
    /// The height at which something was not found.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub height: Option<Height>,
    /// The first height that the node keeps, if it lacks earlier ones.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub first_height: Option<Height>,
    /// The proof of absence, if a read asked for a proof.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub proof: Option<StateProof>,
}

impl fmt::Display for Problem {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.detail)
    }
}

impl std::error::Error for Problem {}
