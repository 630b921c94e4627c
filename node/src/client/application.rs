//! The route of a `custom` application.

use super::{Client, Result, key_segment};
use crate::api::json::{AppQuery, AppReply};

impl Client {
    /// `GET /v1/app/{path}`. A path with no answer is as an [absent key](Self::kv).
    pub async fn app(&self, path: &str, query: AppQuery) -> Result<AppReply> {
        self.get(&format!("/v1/app/{}", key_segment(path)?), &query).await
    }
}
