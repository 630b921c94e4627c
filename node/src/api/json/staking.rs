//! The queries of `/v1/staking`. Its replies are types of `quorate-ledger`.

use quorate_core::Height;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The query of each route but the list of candidates.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct StakingQuery {
    /// Wait until the node has this block.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub min_height: Option<Height>,
}

/// The query of `GET /v1/staking/candidates`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct CandidatesQuery {
    /// The first position, from 0.
    #[serde(default)]
    pub from: u32,
    /// The most candidates in the reply.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1, max = super::MAX_PAGE))]
    pub limit: Option<u32>,
    /// Wait until the node has this block.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub min_height: Option<Height>,
}
