//! The paged lists of blocks and of their transactions.

use quorate_core::Height;

use super::{Client, Result};
use crate::api::json::{BlockTransactionsReply, BlocksQuery, BlocksReply, PageQuery};

impl Client {
    /// `GET /v1/blocks`. The reply's `next` is the `before` of the next page.
    pub async fn blocks(&self, query: BlocksQuery) -> Result<BlocksReply> {
        self.get("/v1/blocks", &query).await
    }

    /// `GET /v1/blocks/{height}/transactions`. The reply's `next` is the `from` of the next page.
    pub async fn block_transactions(
        &self,
        height: Height,
        query: PageQuery,
    ) -> Result<BlockTransactionsReply> {
        self.get(&format!("/v1/blocks/{height}/transactions"), &query).await
    }
}
