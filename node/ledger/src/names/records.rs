//! One domain's claims and votes, and what the events do to them.
//!
//! They are one value in the state, so one proof shows that none is left out. What a long claim
//! says lies apart, named by its hash, so that an event copies few of its rivals' bytes.

use bincode::{Decode, Encode};
use quorate_actors::to_bytes;
use quorate_core::codec::{self, CodecError};
use quorate_core::{Digest, Height, PublicKey};
use quorate_state::{KeyHash, Value};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{ClaimDetails, DomainName, Electorate, MAX_VOTERS, NameVote};
use crate::stored::to_value;

/// With this many claims on a domain that no voter votes for, another such claim is refused.
pub const OPEN_CLAIMS: usize = 64;
/// With this many votes on a domain by others than voters, another such vote is refused.
pub const OPEN_VOTES: usize = 64;
/// The most claims on a domain. It leaves each voter room to back one.
pub const MAX_CLAIMS: usize = OPEN_CLAIMS + MAX_VOTERS;
/// The most votes on a domain. It leaves each voter room for one.
pub const MAX_VOTES: usize = OPEN_VOTES + MAX_VOTERS;

pub(super) const COUNTS_KEY: &[u8] = b"counts";
const RECORDS_TAG: u8 = b'n';
const DETAILS_TAG: u8 = b'd';
/// Room for a connection key with no clients, so that most domains take one read.
const INLINE_BYTES: usize = 128;

/// Why an event was refused.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Encode, Decode, thiserror::Error)]
pub enum NameFailure {
    /// The places that anyone may take are taken.
    #[error(
        "the domain has {OPEN_CLAIMS} claims that no voter backs; have a voter vote for you, and \
         then claim it"
    )]
    TooManyClaims,
    /// Likewise for votes.
    #[error("the domain has {OPEN_VOTES} votes from outside the voters, and now takes only theirs")]
    TooManyVotes,
}

impl NameFailure {
    /// A stable name for programs to match on.
    pub fn code(&self) -> &'static str {
        match self {
            Self::TooManyClaims => "too_many_claims",
            Self::TooManyVotes => "too_many_votes",
        }
    }
}

/// How many names the state holds.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Encode, Decode, Serialize, Deserialize, JsonSchema,
)]
pub struct NameCounts {
    /// Domains with a claim or a vote.
    pub domains: u64,
    /// Claims.
    pub claims: u64,
    /// Votes, whether or not they count.
    pub votes: u64,
}

impl NameCounts {
    pub(super) fn of_domain(claims: usize, votes: usize) -> Self {
        Self { domains: (claims + votes > 0).into(), claims: claims as u64, votes: votes as u64 }
    }

    /// These totals, with one domain's part replaced.
    pub(super) fn changed(self, before: Self, after: Self) -> Self {
        Self {
            domains: self.domains + after.domains - before.domains,
            claims: self.claims + after.claims - before.claims,
            votes: self.votes + after.votes - before.votes,
        }
    }
}

/// Where a claim's details are.
#[derive(Clone, Debug, PartialEq, Eq, Encode, Decode)]
pub(super) enum Kept {
    Inline(ClaimDetails),
    /// Under a key of their own, in a value with this hash.
    Apart(Digest),
}

impl Kept {
    pub fn of(details: &ClaimDetails) -> Self {
        match to_bytes(details) {
            bytes if bytes.len() <= INLINE_BYTES => Self::Inline(details.clone()),
            bytes => Self::Apart(Digest::of(&bytes)),
        }
    }

    pub fn is_apart(&self) -> bool {
        matches!(self, Self::Apart(_))
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Encode, Decode)]
pub(super) struct Claim {
    pub claimant: PublicKey,
    /// The block of its first upsert; 0 if it was imported.
    pub height: Height,
    pub timestamp: u64,
    pub details: Kept,
}

impl Claim {
    /// The oldest is the least. Two blocks may have one time, and an imported time may lie ahead,
    /// so the height goes first: without it a late rival could still pass for the older.
    pub fn seniority(&self) -> (Height, u64, PublicKey) {
        (self.height, self.timestamp, self.claimant)
    }
}

impl ClaimDetails {
    pub(super) fn state_key(domain: &DomainName, claimant: &PublicKey) -> Vec<u8> {
        [&[DETAILS_TAG][..], &claimant.0, domain.as_str().as_bytes()].concat()
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Encode, Decode)]
pub(super) struct Records {
    /// The state knows keys only by their hashes, so an export finds the name here.
    pub domain: DomainName,
    /// By ascending claimant.
    pub claims: Vec<Claim>,
    /// By ascending voter.
    pub votes: Vec<NameVote>,
}

impl Records {
    pub fn state_key(domain: &DomainName) -> Vec<u8> {
        [&[RECORDS_TAG], domain.as_str().as_bytes()].concat()
    }

    pub fn from_value(domain: &DomainName, stored: Option<Value>) -> Result<Self, CodecError> {
        let none = || Ok(Self { domain: domain.clone(), claims: Vec::new(), votes: Vec::new() });
        stored.map_or_else(none, |bytes| codec::decode::<_, { Value::MAX_BYTES }>(&bytes))
    }

    pub fn to_value(&self) -> Option<Value> {
        (self.counts().domains > 0).then(|| to_value(self))
    }

    /// The records in an entry of the state, if that is what it holds.
    pub fn in_entry(key: &KeyHash, value: &[u8]) -> Option<Self> {
        let records: Self = codec::decode::<_, { Value::MAX_BYTES }>(value).ok()?;
        (KeyHash::of(&Self::state_key(&records.domain)) == *key).then_some(records)
    }

    pub fn counts(&self) -> NameCounts {
        NameCounts::of_domain(self.claims.len(), self.votes.len())
    }

    pub fn find_claim(&self, claimant: &PublicKey) -> Result<usize, usize> {
        self.claims.binary_search_by_key(claimant, |claim| claim.claimant)
    }

    /// Whether `claimant` has a claim whose details lie apart.
    pub fn has_apart(&self, claimant: &PublicKey) -> bool {
        self.find_claim(claimant).is_ok_and(|position| self.claims[position].details.is_apart())
    }

    fn find_vote(&self, voter: &PublicKey) -> Result<usize, usize> {
        self.votes.binary_search_by_key(voter, |vote| vote.voter)
    }

    /// A claim that is there keeps its age. Gives the claimant that had to make way, if any.
    pub fn upsert_claim(
        &mut self,
        claim: Claim,
        electorate: &Electorate,
    ) -> Result<Option<PublicKey>, NameFailure> {
        if let Ok(position) = self.find_claim(&claim.claimant) {
            self.claims[position].details = claim.details;
            return Ok(None);
        }
        let displaced = self.room_for_claim(&claim.claimant, electorate)?;
        displaced.iter().for_each(|claimant| self.remove_claim(claimant));
        let position = self.claims.partition_point(|other| other.claimant < claim.claimant);
        self.claims.insert(position, claim);
        Ok(displaced)
    }

    /// Squatters can fill only the open places, and a claim with a voter's vote always finds room.
    fn room_for_claim(
        &self,
        claimant: &PublicKey,
        electorate: &Electorate,
    ) -> Result<Option<PublicKey>, NameFailure> {
        if self.claims.len() < OPEN_CLAIMS {
            return Ok(None);
        }
        let of_voters = self.votes.iter().filter(|vote| electorate.has(&vote.voter));
        let mut backed: Vec<_> = of_voters.map(|vote| vote.claimant).collect();
        backed.sort_unstable();
        let is_backed = |claimant: &PublicKey| backed.binary_search(claimant).is_ok();
        let unbacked = || self.claims.iter().filter(|claim| !is_backed(&claim.claimant));
        if !is_backed(claimant) && unbacked().count() >= OPEN_CLAIMS {
            return Err(NameFailure::TooManyClaims);
        }
        let newest = unbacked().max_by_key(|claim| claim.seniority());
        Ok(newest.filter(|_| self.claims.len() >= MAX_CLAIMS).map(|claim| claim.claimant))
    }

    pub fn remove_claim(&mut self, claimant: &PublicKey) {
        self.claims.retain(|claim| claim.claimant != *claimant);
        self.votes.retain(|vote| vote.claimant != *claimant);
    }

    pub fn upsert_vote(
        &mut self,
        vote: NameVote,
        electorate: &Electorate,
    ) -> Result<(), NameFailure> {
        if let Ok(position) = self.find_vote(&vote.voter) {
            self.votes[position] = vote;
            return Ok(());
        }
        let outside = || self.votes.iter().filter(|vote| !electorate.has(&vote.voter));
        if !electorate.has(&vote.voter) && outside().count() >= OPEN_VOTES {
            return Err(NameFailure::TooManyVotes);
        }
        if self.votes.len() >= MAX_VOTES {
            let newest = outside().map(|vote| (vote.timestamp, vote.voter)).max();
            self.votes.retain(|vote| Some((vote.timestamp, vote.voter)) != newest);
        }
        let position = self.votes.partition_point(|other| other.voter < vote.voter);
        self.votes.insert(position, vote);
        Ok(())
    }

    pub fn remove_vote(&mut self, voter: &PublicKey, claimant: &PublicKey) {
        self.votes.retain(|vote| (vote.voter, vote.claimant) != (*voter, *claimant));
    }
}
