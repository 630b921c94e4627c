//! Reads of the ledger's state.

use quorate_actors::DataspaceId;
use quorate_core::{Digest, Height, PublicKey};
use quorate_ledger::{Catalog, Settlement, UNIVERSAL};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::amount;

/// How new a read must be.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Consistency {
    /// As new as this node's last block.
    #[default]
    Local,
    /// At least as new as every block that any node had committed when the request came.
    Linearizable,
}

/// The query of `GET /v1/kv/{key}` and `/v1/accounts/{id}`. A node reads the dataspace as
/// text, which may also be an alias.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(bound = "Name: JsonSchema + Default + Serialize")]
pub struct ReadQuery<Name = DataspaceId> {
    /// The key's or account's dataspace, if it is not `universal`. An unknown one is an error.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub dataspace: Option<Name>,
    /// Whether to prove the entry's presence or absence.
    pub proof: bool,
    /// Wait until the state has reached this height.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub min_height: Option<Height>,
    /// How new the read must be.
    pub consistency: Consistency,
}

/// The query of `GET /v1/catalog`, which is one for all dataspaces.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct CatalogQuery {
    /// Whether to prove the catalog.
    pub proof: bool,
    /// Wait until the state has reached this height.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub min_height: Option<Height>,
    /// How new the read must be.
    pub consistency: Consistency,
}

impl ReadQuery {
    /// The dataspace that it reads.
    pub fn dataspace_id(&self) -> DataspaceId {
        self.dataspace.unwrap_or(UNIVERSAL)
    }
}

/// Shows that an entry is in the state at some height, or that it is not.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct StateProof {
    /// The root that it leads to. Trust it only once it matches a certified block's.
    pub state_root: Digest,
    /// The proof, in the state tree's encoding.
    #[serde(with = "hex")]
    #[schemars(with = "super::HexText")]
    pub hex: Vec<u8>,
}

/// The reply to `GET /v1/kv/{key}`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct KvReply {
    /// The key.
    pub key: String,
    /// The value, if it is UTF-8.
    pub value: Option<String>,
    /// The value in hex, if it is not UTF-8.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub value_hex: Option<String>,
    /// What a compare-and-set must name.
    pub version: u64,
    /// The account that made the key.
    pub owner: PublicKey,
    /// The height that the read reflects.
    pub height: Height,
    /// The proof of presence, if one was asked for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub proof: Option<StateProof>,
}

impl KvReply {
    /// The value, from whichever field holds it; `None` if the reply is malformed.
    pub fn value_bytes(&self) -> Option<Vec<u8>> {
        match (&self.value, &self.value_hex) {
            (Some(text), None) => Some(text.clone().into_bytes()),
            (None, Some(digits)) => hex::decode(digits).ok(),
            _ => None,
        }
    }
}

/// The reply to `GET /v1/accounts/{id}`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct AccountReply {
    /// The account's key.
    pub id: PublicKey,
    /// What it holds.
    #[serde(with = "amount")]
    #[schemars(with = "amount::Amount")]
    pub balance: u64,
    /// The height that the read reflects.
    pub height: Height,
    /// The proof of presence, if one was asked for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub proof: Option<StateProof>,
}

/// The reply to `GET /v1/catalog`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct CatalogReply {
    /// The lanes, the dataspaces and the routing policy.
    pub catalog: Catalog,
    /// Those of whom a quorum may change it.
    pub validators: Vec<PublicKey>,
    /// The height that the read reflects.
    pub height: Height,
    /// The proof of the catalog, if one was asked for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub proof: Option<StateProof>,
}

/// Funds that one instruction moved from one dataspace to another: a [`Settlement`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SettlementJson {
    /// The instruction's position in its transaction, from 0.
    pub instruction: u16,
    /// The dataspace that they left.
    pub source: DataspaceId,
    /// The account that they left.
    pub from: PublicKey,
    /// The dataspace that they reached.
    pub destination: DataspaceId,
    /// The account that they reached.
    pub to: PublicKey,
    /// How much.
    #[serde(with = "amount")]
    #[schemars(with = "amount::Amount")]
    pub amount: u64,
}

impl From<Settlement> for SettlementJson {
    fn from(settlement: Settlement) -> Self {
        let Settlement { instruction, source, from, destination, to, amount } = settlement;
        Self { instruction, source, from, destination, to, amount }
    }
}

impl From<SettlementJson> for Settlement {
    fn from(settlement: SettlementJson) -> Self {
        let SettlementJson { instruction, source, from, destination, to, amount } = settlement;
        Self { instruction, source, from, destination, to, amount }
    }
}
