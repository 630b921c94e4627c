//! The validators and limits of one epoch, as the state holds them.

use bincode::{Decode, Encode};
use quorate_actors::{Limits, Validator, ValidatorSet};
use quorate_core::codec::{self, CodecError};
use quorate_core::{Digest, Epoch, Height, PublicKey};
use quorate_state::Value;

/// Absent during epoch 0, whose roster follows from genesis.
pub(crate) const ROSTER_KEY: &[u8] = b"roster";

/// A validator.
#[derive(Clone, Debug, PartialEq, Eq, Encode, Decode)]
pub struct Member {
    /// Its keys.
    pub validator: Validator,
    /// Its `host:port`, if a transaction has given one. The addresses in genesis are no part of
    /// its hash, so they never enter the state.
    pub address: Option<String>,
}

impl Member {
    /// Its node's key.
    pub fn node(&self) -> PublicKey {
        self.validator.node
    }

    /// How to reach it.
    pub fn contact(&self) -> Contact {
        Contact { key: self.node(), address: self.address.clone() }
    }
}

/// A node, and how to reach it.
#[derive(Clone, Debug, PartialEq, Eq, Encode, Decode, serde::Serialize, serde::Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Contact {
    /// Its key.
    pub key: PublicKey,
    /// Its `host:port`. Without one, it dials the others.
    #[serde(default)]
    pub address: Option<String>,
}

/// A node that has lately ceased to be a validator.
#[derive(Clone, Debug, PartialEq, Eq, Encode, Decode)]
pub struct Leaver {
    /// The node.
    pub contact: Contact,
    /// When every transaction that it took in as a validator has committed or expired.
    pub until_ms: u64,
}

/// A validator's request to vote again, which has taken effect.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Encode, Decode)]
pub struct Readmitted {
    /// The validator.
    pub validator: PublicKey,
    /// The number that its node drew.
    pub number: Digest,
    /// The epoch that the request began.
    pub epoch: Epoch,
    /// When the validator may ask again.
    pub until_ms: u64,
}

/// Who validates in one epoch, and under which limits.
#[derive(Clone, Debug, PartialEq, Eq, Encode, Decode)]
pub struct Roster {
    /// The epoch.
    pub epoch: Epoch,
    /// The height of the block that began it; 0 for genesis.
    pub start: Height,
    /// Whether stake elects the validators, so that no proposal may change them.
    pub elected: bool,
    /// The validators, in the order in which they lead. Only a ledger that was
    /// [opened](crate::Ledger::open) without any has none.
    pub members: Vec<Member>,
    /// Nodes that all others link to although they have no vote, as before they are added.
    pub standby: Vec<Contact>,
    /// Former validators that still hand over, oldest first.
    pub leaving: Vec<Leaver>,
    /// The latest readmissions; at most one for each member.
    pub readmitted: Vec<Readmitted>,
    /// The chain's limits.
    pub limits: Limits,
    /// Those of epoch 0.
    pub genesis_limits: Limits,
}

impl Roster {
    /// The roster of epoch 0.
    pub fn first(validators: Option<&ValidatorSet>, limits: Limits) -> Self {
        let keys = validators.map_or(&[][..], ValidatorSet::keys).iter();
        Self {
            epoch: Epoch(0),
            start: 0,
            elected: false,
            members: keys.map(|&validator| Member { validator, address: None }).collect(),
            standby: Vec::new(),
            leaving: Vec::new(),
            readmitted: Vec::new(),
            limits,
            genesis_limits: limits,
        }
    }

    /// The members as a set, unless there are none.
    pub fn validators(&self) -> Option<ValidatorSet> {
        ValidatorSet::new(self.members.iter().map(|member| member.validator)).ok()
    }

    /// The member with this node key.
    pub fn member(&self, node: &PublicKey) -> Option<&Member> {
        self.members.iter().find(|member| member.node() == *node)
    }

    /// The former validators that are still linked to: all of them until a quorum of the members
    /// has the epoch on disk, and then those whose clients may still be waiting.
    pub fn still_leaving(&self, handed_over: bool, now_ms: u64) -> impl Iterator<Item = &Contact> {
        let leaving = self.leaving.iter();
        leaving.filter(move |it| !handed_over || now_ms <= it.until_ms).map(|it| &it.contact)
    }

    pub(crate) fn from_value(stored: Option<Value>) -> Result<Option<Self>, CodecError> {
        stored.map(|bytes| codec::decode::<_, { Value::MAX_BYTES }>(&bytes)).transpose()
    }
}
