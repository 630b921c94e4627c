//! What a light client asks for.

use quorate_actors::DataspaceId;
use quorate_core::Height;
use serde::{Deserialize, Serialize};

/// The query of `GET /v1/light/kv/{key}` and `/v1/light/accounts/{id}`.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema,
)]
#[serde(default, deny_unknown_fields)]
pub struct ProofQuery {
    /// The id of the key's or account's dataspace, if it is not `universal`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub dataspace: Option<DataspaceId>,
    /// Wait until the state has reached this height.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub min_height: Option<Height>,
}
