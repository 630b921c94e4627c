//! Who owns a domain, from its records and the electorate alone.

use std::cmp::Reverse;

use quorate_core::{Height, PublicKey};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::records::Records;
use super::{ClaimDetails, DomainName, Electorate, NamePolicy, NameVote, TieBreaker};

/// How a domain's owner came to be.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum NameStatus {
    /// A quorum has voted, and the owner has the most votes.
    Resolved,
    /// There is no quorum, and the owner has the oldest claim.
    Provisional,
    /// There is no claim.
    Unclaimed,
}

/// A domain's owner, with all that decided it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Resolution {
    /// The name, in its normal form.
    pub domain: DomainName,
    /// The name as people write it.
    pub unicode: String,
    /// How the owner came to be.
    pub status: NameStatus,
    /// The claimant that owns it, unless it is unclaimed.
    pub owner: Option<PublicKey>,
    /// The `hash` of the owner's claim.
    pub hash: Option<String>,
    /// Every claim, the oldest first.
    pub claims: Vec<TalliedClaim>,
    /// Every vote, by ascending voter.
    pub votes: Vec<TalliedVote>,
    /// How far the votes are from a quorum.
    pub quorum: NameQuorum,
    /// The chain's policy.
    pub policy: NamePolicy,
}

/// A claim, with its votes.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct TalliedClaim {
    /// Whose it is.
    pub claimant: PublicKey,
    /// What it says.
    #[serde(flatten)]
    pub details: ClaimDetails,
    /// Its age: the block time of its first upsert, or the time that it was imported with.
    pub timestamp: u64,
    /// The block of its first upsert; 0 if it was imported.
    pub height: Height,
    /// The counted votes for it.
    pub votes: u32,
}

/// A vote, and whether it counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct TalliedVote {
    /// The vote.
    #[serde(flatten)]
    pub vote: NameVote,
    /// Under vote validation, only a present voter's vote for an existing claim does.
    pub counted: bool,
}

/// The votes that a domain has, and those that it needs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct NameQuorum {
    /// How many voters there are.
    pub voters: u32,
    /// How many counted votes make a quorum.
    pub needed: u32,
    /// How many count.
    pub counted: u32,
}

impl Records {
    /// `details` are those of the claims, in their order.
    pub fn resolve(self, details: Vec<ClaimDetails>, electorate: &Electorate) -> Resolution {
        let policy = electorate.policy;
        let mut tallies = vec![0; self.claims.len()];
        let mut votes = Vec::with_capacity(self.votes.len());
        for &vote in &self.votes {
            let claim = self.find_claim(&vote.claimant).ok();
            let counted = !policy.vote_validation || claim.is_some() && electorate.has(&vote.voter);
            if let Some(position) = claim {
                tallies[position] += u32::from(counted);
            }
            votes.push(TalliedVote { vote, counted });
        }
        let quorum = NameQuorum {
            voters: electorate.voters.len() as u32,
            needed: electorate.quorum(),
            counted: votes.iter().filter(|vote| vote.counted).count() as u32,
        };

        let mut claims: Vec<_> = self.claims.into_iter().zip(details).zip(tallies).collect();
        claims.sort_unstable_by_key(|((claim, _), _)| claim.seniority());
        let claims: Vec<_> = (claims.into_iter())
            .map(|((claim, details), votes)| TalliedClaim {
                claimant: claim.claimant,
                details,
                timestamp: claim.timestamp,
                height: claim.height,
                votes,
            })
            .collect();

        let (status, owner) = decide(&claims, quorum, policy.tie_breaker);
        Resolution {
            unicode: self.domain.to_unicode(),
            domain: self.domain,
            status,
            owner: owner.map(|claim| claim.claimant),
            hash: owner.map(|claim| claim.details.hash.clone()),
            claims,
            votes,
            quorum,
            policy,
        }
    }
}

/// `claims` has the oldest first, and `min_by_key` takes the first of equals.
fn decide(
    claims: &[TalliedClaim],
    quorum: NameQuorum,
    tie_breaker: TieBreaker,
) -> (NameStatus, Option<&TalliedClaim>) {
    let rank = |claim: &&TalliedClaim| {
        (Reverse(claim.votes), (tie_breaker == TieBreaker::Claimant).then_some(claim.claimant))
    };
    match claims {
        [] => (NameStatus::Unclaimed, None),
        [oldest, ..] if quorum.counted < quorum.needed => (NameStatus::Provisional, Some(oldest)),
        _ => (NameStatus::Resolved, claims.iter().min_by_key(rank)),
    }
}
