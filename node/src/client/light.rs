//! The routes under `/v1/light`, whose bytes a [`LightClient`](quorate_core::light::LightClient)
//! checks. Nothing is checked here.

use std::convert::Infallible;

use quorate_core::{Digest, Height, PublicKey};
use reqwest::Method;
use serde::Serialize;

use super::{Client, Endpoint, Result, key_segment};
use crate::api::json::ProofQuery;

impl Client {
    /// `GET /v1/light/epochs/{epoch}`: how `epoch` began.
    pub async fn epoch_proof(&self, epoch: u64) -> Result<Vec<u8>> {
        self.get_bytes(&format!("/v1/light/epochs/{epoch}"), &()).await
    }

    /// `GET /v1/light/blocks/{height}`; without a height, the node's latest block.
    pub async fn block_proof(&self, height: Option<Height>) -> Result<Vec<u8>> {
        let height = height.map_or("latest".to_owned(), |height| height.to_string());
        self.get_bytes(&format!("/v1/light/blocks/{height}"), &()).await
    }

    /// `GET /v1/light/transactions/{id}`: a committed transaction, with its receipt.
    pub async fn transaction_proof(&self, id: Digest) -> Result<Vec<u8>> {
        self.get_bytes(&format!("/v1/light/transactions/{id}"), &()).await
    }

    /// `GET /v1/light/kv/{key}`: a key's value, or its absence.
    pub async fn kv_proof(&self, key: &str, query: ProofQuery) -> Result<Vec<u8>> {
        self.get_bytes(&format!("/v1/light/kv/{}", key_segment(key)?), &query).await
    }

    /// `GET /v1/light/accounts/{id}`: an account's balance, or its absence.
    pub async fn account_proof(&self, id: PublicKey, query: ProofQuery) -> Result<Vec<u8>> {
        self.get_bytes(&format!("/v1/light/accounts/{id}"), &query).await
    }

    async fn get_bytes(&self, path: &str, query: &impl Serialize) -> Result<Vec<u8>> {
        let request = |node: &Endpoint| node.request(Method::GET, path).query(query);
        self.call(request, Ok::<_, Infallible>).await
    }
}
