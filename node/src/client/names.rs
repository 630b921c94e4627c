//! The routes of domain names, and the check of an answer.

use std::time::Duration;

use anyhow::{Context, ensure};
use quorate_ledger::{DomainName, NamePage, NameReading, verify_name};
use reqwest::Method;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::trust::unproved;
use super::{Client, Endpoint, Result, Trust};
use crate::api::json::{NamePageQuery, NameQuery, VotersReply};

/// Well over what a node waits for its readiness by default, so that its reason arrives.
const HYDRATION_TIMEOUT: Duration = Duration::from_secs(90);

impl Client {
    /// `GET /v1/names/{domain}`.
    pub async fn resolve(&self, domain: &DomainName, query: NameQuery) -> Result<NameReading> {
        self.get_hydrated(&format!("/v1/names/{domain}"), &query).await
    }

    /// `GET /v1/names`.
    pub async fn names(&self, query: NamePageQuery) -> Result<NamePage> {
        self.get_hydrated("/v1/names", &query).await
    }

    /// `GET /v1/voters`.
    pub async fn voters(&self) -> Result<VotersReply> {
        self.get_hydrated("/v1/voters", &()).await
    }

    async fn get_hydrated<T: DeserializeOwned>(
        &self,
        path: &str,
        query: &impl Serialize,
    ) -> Result<T> {
        let request = |node: &Endpoint| {
            node.request(Method::GET, path).query(query).timeout(HYDRATION_TIMEOUT)
        };
        self.call(request, |body| serde_json::from_slice(&body)).await
    }
}

impl Trust {
    /// Who owns `domain`. The answer is worked out again, from all of the domain's records and the
    /// voters as a proof shows them under a certified state root.
    pub async fn resolve(
        &self,
        client: &Client,
        domain: &DomainName,
        query: NameQuery,
    ) -> Result<NameReading> {
        let mut reply = client.resolve(domain, NameQuery { proof: true, ..query }).await?;
        let check = async {
            let (height, least) = (reply.height, query.min_height.unwrap_or(0));
            ensure!(height >= least, "it is from height {height}, below {least}");
            let proof = reply.proof.take().context("the reply has no proof")?;
            let root = self.checked_block(client, height).await?.state_root;
            verify_name(&root, domain, &proof, &reply.resolution)
                .context("the answer does not follow from the certified state")
        };
        check.await.map_err(unproved).map(|()| reply)
    }
}
