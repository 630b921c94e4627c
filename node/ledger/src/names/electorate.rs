//! Who votes on names, and by which policy.

use bincode::{Decode, Encode};
use quorate_core::PublicKey;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Threshold;
use crate::{Change, ProposalError};

/// The most voters.
pub const MAX_VOTERS: usize = 256;
pub(super) const ELECTORATE_KEY: &[u8] = b"voters";

/// Decides between claims with equally many votes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Encode, Decode, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum TieBreaker {
    /// The oldest claim, and then the lowest key.
    Timestamp,
    /// The lowest key.
    Claimant,
}

/// How votes decide. It is fixed in genesis.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Encode, Decode, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct NamePolicy {
    /// The share of the voters that a quorum takes, rounded up.
    pub quorum_threshold: Threshold,
    /// The fewest votes that a quorum takes, unless there are fewer voters.
    pub min_votes: u32,
    /// Decides between claims with equally many votes.
    pub tie_breaker: TieBreaker,
    /// Whether only the votes of present voters for existing claims count.
    pub vote_validation: bool,
}

impl Default for NamePolicy {
    fn default() -> Self {
        Self {
            quorum_threshold: Threshold::HALF,
            min_votes: 2,
            tie_breaker: TieBreaker::Timestamp,
            vote_validation: true,
        }
    }
}

/// The policy and the present voters: all that resolving needs besides a domain's records.
#[derive(Clone, Debug, Default, PartialEq, Eq, Encode, Decode)]
pub struct Electorate {
    /// That of genesis.
    pub policy: NamePolicy,
    /// Ascending.
    pub voters: Vec<PublicKey>,
}

impl Electorate {
    /// Whether `key` is a voter.
    pub fn has(&self, key: &PublicKey) -> bool {
        self.voters.binary_search(key).is_ok()
    }

    /// How many counted votes make a quorum. No votes at all never do.
    pub fn quorum(&self) -> u32 {
        let NamePolicy { quorum_threshold, min_votes, .. } = self.policy;
        let voters = self.voters.len() as u32;
        quorum_threshold.of(voters).max(min_votes.min(voters)).max(1)
    }

    /// What it becomes by those of `changes` that concern it.
    pub fn changed_by(mut self, changes: &[Change]) -> Result<Self, ProposalError> {
        let refused = |cause| Err(ProposalError::Roster(cause));
        for change in changes {
            match change {
                Change::AddVoter { key } => match self.voters.binary_search(key) {
                    Ok(_) => return refused(format!("{key} is a voter already")),
                    Err(position) => self.voters.insert(position, *key),
                },
                Change::RemoveVoter { key } => match self.voters.binary_search(key) {
                    Ok(position) => drop(self.voters.remove(position)),
                    Err(_) => return refused(format!("{key} is not a voter")),
                },
                _ => {}
            }
        }
        if self.voters.len() > MAX_VOTERS {
            return refused(format!("there are at most {MAX_VOTERS} voters; remove some"));
        }
        Ok(self)
    }
}
