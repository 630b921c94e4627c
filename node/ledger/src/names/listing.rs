//! All that is known of one domain, as it is imported and exported.

use bincode::{Decode, Encode};
use quorate_core::PublicKey;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{ClaimDetails, DomainName};

/// A domain's claims and votes.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Listing {
    /// The name.
    pub domain: DomainName,
    /// By ascending claimant.
    pub claims: Vec<ListedClaim>,
    /// By ascending voter.
    pub votes: Vec<NameVote>,
}

/// A claim, with what it says.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ListedClaim {
    /// Whose it is.
    pub claimant: PublicKey,
    /// Its age: the block time of its first upsert, or the time that it was imported with.
    pub timestamp: u64,
    /// What it says.
    #[serde(flatten)]
    pub details: ClaimDetails,
}

/// A vote on a name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Encode, Decode, Serialize, Deserialize, JsonSchema)]
pub struct NameVote {
    /// Whose it is.
    pub voter: PublicKey,
    /// Whom it is for.
    pub claimant: PublicKey,
    /// The block time at which it was cast, or the time that it was imported with.
    pub timestamp: u64,
}
