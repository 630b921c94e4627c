//! The validators, and the nodes around them.

use quorate_actors::{Limits, Validator};
use quorate_core::{BlsKey, Digest, Epoch, Height, PublicKey};
use quorate_ledger::{Contact, Member, Roster};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::home::{ChainLimits, Mode};

/// The reply to `GET /v1/validators`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ValidatorsReply {
    /// How the validators are chosen.
    pub mode: Mode,
    /// The epoch.
    pub epoch: u64,
    /// The height of the block that began it.
    pub epoch_start: Height,
    /// How many validators make a quorum.
    pub quorum: usize,
    /// Whether a quorum of them has the epoch on disk, so that those leaving may stop.
    pub handed_over: bool,
    /// The validators, in the order in which they lead.
    pub validators: Vec<NodeReport>,
    /// Nodes that the chain has invited to follow it.
    pub standby: Vec<NodeReport>,
    /// Former validators that are still linked to.
    pub leaving: Vec<NodeReport>,
    /// The other nodes that this one knows of: its linked peers, and perhaps itself.
    pub observers: Vec<NodeReport>,
    /// The epoch's limits.
    #[serde(with = "ChainLimits")]
    pub limits: Limits,
    /// Those of epoch 0.
    #[serde(with = "ChainLimits")]
    pub genesis_limits: Limits,
}

/// One node, as the answering node sees it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct NodeReport {
    /// Its key.
    pub key: PublicKey,
    /// The key of a validator's votes, under stake.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub bls_key: Option<BlsKey>,
    /// Its address by the chain, or else by genesis.
    pub address: Option<String>,
    /// Whether it is linked and caught up, and if it is a validator, also voting.
    pub online: bool,
}

impl ValidatorsReply {
    /// Every node that it lists.
    pub fn nodes(&self) -> impl Iterator<Item = &NodeReport> {
        [&self.validators, &self.standby, &self.leaving, &self.observers].into_iter().flatten()
    }

    /// As much of the chain's roster as it takes to try a proposal out.
    pub fn roster(&self) -> Roster {
        let member = |node: &NodeReport| Member {
            validator: Validator { node: node.key, bls: node.bls_key },
            address: node.address.clone(),
        };
        let contact = |node: &NodeReport| Contact { key: node.key, address: node.address.clone() };
        Roster {
            epoch: Epoch(self.epoch),
            start: self.epoch_start,
            elected: self.mode == Mode::Npos,
            members: self.validators.iter().map(member).collect(),
            standby: self.standby.iter().map(contact).collect(),
            limits: self.limits,
            ..Roster::first(None, self.genesis_limits)
        }
    }
}

/// The reply to `GET /v1/validators/readmission`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ReadmissionReply {
    /// The mute validator, whose key must sign the request.
    pub validator: PublicKey,
    /// The number that the request must carry.
    pub number: Digest,
}
