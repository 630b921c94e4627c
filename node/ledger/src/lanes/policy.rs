//! The rules that give each transaction its lane.

use bincode::{Decode, Encode};
use quorate_actors::{DataspaceId, LaneId};
use quorate_core::PublicKey;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Rules, in the order in which they are tried. Each applies only to the transactions of its
/// lane's dataspace.
#[derive(
    Clone, Debug, Default, PartialEq, Eq, Encode, Decode, Serialize, Deserialize, JsonSchema,
)]
#[serde(default, deny_unknown_fields)]
pub struct Policy {
    /// Lanes that take all of a dataspace's transactions.
    pub dataspaces: Vec<DataspaceRule>,
    /// Lanes that take the transfers out of their dataspaces; at most one in each.
    pub settlement: Vec<LaneId>,
    /// Lanes that take all of a signer's transactions.
    pub accounts: Vec<AccountRule>,
    /// The first of these that matches any instruction decides.
    pub instructions: Vec<InstructionRule>,
    /// Lanes that take the rest of their dataspaces, in place of the lane with the lowest id.
    pub defaults: Vec<LaneId>,
}

/// Sends all of a dataspace to one lane.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Encode, Decode, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct DataspaceRule {
    /// The dataspace.
    pub dataspace: DataspaceId,
    /// One of its lanes.
    pub lane: LaneId,
}

/// Sends what an account signs to one lane.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Encode, Decode, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct AccountRule {
    /// The signer.
    pub account: PublicKey,
    /// The lane.
    pub lane: LaneId,
}

/// What an instruction does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Encode, Decode, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum InstructionKind {
    /// Moves funds, within a dataspace or out of it.
    Transfer,
    /// Sets a key.
    Put,
    /// Removes a key.
    Delete,
    /// Acts on the signer's stake.
    Stake,
    /// Claims a domain name or votes on one.
    Name,
}

/// Sends a transaction to a lane if one of its instructions meets every condition given.
#[derive(Clone, Debug, PartialEq, Eq, Encode, Decode, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct InstructionRule {
    /// What the instruction must do.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub kind: Option<InstructionKind>,
    /// What its key must begin with. A transfer has no key.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub key_prefix: Option<String>,
    /// The lane.
    pub lane: LaneId,
}

impl InstructionRule {
    pub(super) fn matches(&self, kind: InstructionKind, key: &[u8]) -> bool {
        self.kind.is_none_or(|wanted| wanted == kind)
            && self.key_prefix.as_ref().is_none_or(|prefix| key.starts_with(prefix.as_bytes()))
    }
}
