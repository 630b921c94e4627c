//! Queries of a `custom` application.

use quorate_core::Height;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Consistency;

/// The query of `GET /v1/app/{path}`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct AppQuery {
    /// Wait until the state has reached this height.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub min_height: Option<Height>,
    /// How new the read must be.
    pub consistency: Consistency,
}

/// The reply to `GET /v1/app/{path}`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct AppReply {
    /// The application's answer, which is any JSON.
    pub value: serde_json::Value,
    /// The last block that it reflects.
    pub height: Height,
}
