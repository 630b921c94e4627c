//! Pages of lists.

use quorate_actors::LaneId;
use quorate_core::{Digest, Height, ValidatorIndex};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::TransactionReply;

/// The items in a page, unless `limit` says otherwise.
pub const DEFAULT_PAGE: u32 = 100;
/// The greatest `limit`.
pub const MAX_PAGE: u32 = 1000;

/// The query of a list that is paged by position.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct PageQuery {
    /// The first position, from 0.
    pub from: u32,
    /// The most to give.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1, max = super::MAX_PAGE))]
    pub limit: Option<u32>,
}

/// The query of `GET /v1/blocks`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct BlocksQuery {
    /// Give only blocks below this height. Without it, the page starts with the latest.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub before: Option<Height>,
    /// The most to give.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1, max = super::MAX_PAGE))]
    pub limit: Option<u32>,
}

/// A block in a list.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ListedBlock {
    /// Its height.
    pub height: Height,
    /// Its value.
    pub hash: Digest,
    /// Milliseconds since 1970.
    pub time_ms: u64,
    /// The leader that made it, by position in its epoch's set.
    pub proposer: ValidatorIndex,
    /// The epoch of its certificate. A block that came with a snapshot has none.
    pub epoch: Option<u64>,
    /// The view of that certificate.
    pub view: Option<u64>,
    /// How many transactions it has.
    pub transaction_count: u32,
    /// Their sizes, added up.
    pub bytes: u32,
}

/// The reply to `GET /v1/blocks`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct BlocksReply {
    /// The last block's height.
    pub height: Height,
    /// The first height that the node keeps.
    pub first_height: Height,
    /// The blocks, newest first. Genesis is not among them.
    pub blocks: Vec<ListedBlock>,
    /// The `before` of the next page, unless this is the last.
    pub next: Option<Height>,
}

/// A transaction in its block.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ListedTransaction {
    /// Its lane.
    pub lane: LaneId,
    /// Its id and receipt.
    #[serde(flatten)]
    pub transaction: TransactionReply,
}

/// The reply to `GET /v1/blocks/{height}/transactions`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct BlockTransactionsReply {
    /// In the block's order, without those of a restricted dataspace that the request can't see.
    pub transactions: Vec<ListedTransaction>,
    /// The `from` of the next page, unless this is the last.
    pub next: Option<u32>,
}
