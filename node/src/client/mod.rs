//! A client of the HTTP API, and checks on what a node tells it.

mod address;
mod error;
mod lineage;
mod relay;
mod staking;
mod tls;
mod trust;

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, anyhow, ensure};
use bytes::Bytes;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use quorate_core::{Digest, Height, PublicKey};
use reqwest::header::{CONTENT_TYPE, RETRY_AFTER};
use reqwest::{Method, RequestBuilder, redirect};
use serde::Serialize;
use serde::de::DeserializeOwned;

pub use address::NodeUrl;
pub use error::ClientError;
pub(crate) use lineage::Lineage;
pub(crate) use relay::relay_claim;
pub use relay::verify_relay;
pub use tls::{Authorities, plain_http};
pub use trust::{Subject, Trust};

use crate::api::json::{
    AccountReply, BatchQuery, BatchReply, BlockReply, CatalogReply, Code, CollectorsReply,
    ConsensusReply, EpochChange, HealthReply, KvReply, LaneBlocksQuery, LaneBlocksReply,
    LanesReply, OffencesQuery, OffencesReply, ParticipationQuery, ParticipationReply, RbcReply,
    RbcSessionsReply, ReadQuery, ReadmissionReply, RelayEnvelope, StatusReply, SubmitQuery,
    TransactionReply, TransactionStatus, ValidatorsReply, Wait,
};
use crate::home::Token;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
const READ_TIMEOUT: Duration = Duration::from_secs(20);
/// Longer than a node waits for a commit by default.
const SUBMIT_TIMEOUT: Duration = Duration::from_secs(45);
/// The pause before a transaction is sent again, unless a node asks for another.
const RETRY_PAUSE: Duration = Duration::from_millis(250);
/// Room for the ids of the largest block. A longer reply is refused.
const MAX_REPLY_BYTES: usize = 64 << 20;

type Result<T> = std::result::Result<T, ClientError>;

/// Talks to one or more nodes of a chain. Clones share their connections.
///
/// A request goes to the first node, and after a [transient](ClientError::is_transient) error to
/// each of the others in turn.
#[derive(Clone, Debug)]
pub struct Client {
    nodes: Arc<[Endpoint]>,
    first: usize,
    token: Option<Token>,
}

#[derive(Debug)]
struct Endpoint {
    url: NodeUrl,
    http: reqwest::Client,
}

impl Client {
    /// A client of `nodes`. It obeys `HTTP_PROXY`, `HTTPS_PROXY` and `NO_PROXY`, except on loopback.
    pub fn new(nodes: impl IntoIterator<Item = NodeUrl>) -> anyhow::Result<Self> {
        Self::trusting(nodes, &Authorities::default())
    }

    /// As [`Self::new`], with other `authorities` for `https` URLs than the system's.
    pub fn trusting(
        nodes: impl IntoIterator<Item = NodeUrl>,
        authorities: &Authorities,
    ) -> anyhow::Result<Self> {
        let nodes = nodes.into_iter().map(|url| Endpoint::new(url, authorities));
        let nodes: Arc<[_]> = nodes.collect::<anyhow::Result<_>>()?;
        ensure!(!nodes.is_empty(), "a client needs at least one node");
        Ok(Self { nodes, first: 0, token: None })
    }

    /// The same client, but showing `token` to open the API, or a restricted dataspace.
    #[must_use]
    pub fn with_token(self, token: Option<Token>) -> Self {
        Self { token, ..self }
    }

    /// How many nodes it knows.
    pub fn node_count(&self) -> usize {
        self.nodes.len()
    }

    /// The same client, but starting `steps` nodes further on. This is how load is spread.
    #[must_use]
    pub fn rotated(&self, steps: usize) -> Self {
        Self { first: (self.first + steps) % self.nodes.len(), ..self.clone() }
    }

    /// `GET /v1/status`.
    pub async fn status(&self) -> Result<StatusReply> {
        self.get("/v1/status", &()).await
    }

    /// `GET /v1/consensus/status`.
    pub async fn consensus(&self) -> Result<ConsensusReply> {
        self.get("/v1/consensus/status", &()).await
    }

    /// `GET /v1/snapshots`.
    pub async fn snapshots(&self) -> Result<crate::api::json::SnapshotsReply> {
        self.get("/v1/snapshots", &()).await
    }

    /// `GET /v1/consensus/collectors`.
    pub async fn collectors(&self) -> Result<CollectorsReply> {
        self.get("/v1/consensus/collectors", &()).await
    }

    /// `GET /v1/consensus/participation`.
    pub async fn participation(&self, query: ParticipationQuery) -> Result<ParticipationReply> {
        self.get("/v1/consensus/participation", &query).await
    }

    /// `GET /v1/evidence`.
    pub async fn offences(&self, query: OffencesQuery) -> Result<OffencesReply> {
        self.get("/v1/evidence", &query).await
    }

    /// `GET /v1/consensus/lanes`.
    pub async fn lanes(&self) -> Result<LanesReply> {
        self.get("/v1/consensus/lanes", &()).await
    }

    /// `GET /v1/lanes/{lane}/blocks`, by the lane's alias or id.
    pub async fn lane_blocks(&self, lane: &str, query: LaneBlocksQuery) -> Result<LaneBlocksReply> {
        self.get(
            &format!("/v1/lanes/{}/blocks", utf8_percent_encode(lane, NON_ALPHANUMERIC)),
            &query,
        )
        .await
    }

    /// `GET /v1/lanes/{lane}/relay/{height}`, by the lane's alias or id.
    pub async fn relay(&self, lane: &str, height: Height) -> Result<RelayEnvelope> {
        self.get(
            &format!("/v1/lanes/{}/relay/{height}", utf8_percent_encode(lane, NON_ALPHANUMERIC)),
            &(),
        )
        .await
    }

    /// `GET /v1/validators`.
    pub async fn validators(&self) -> Result<ValidatorsReply> {
        self.get("/v1/validators", &()).await
    }

    /// `GET /v1/validators/readmission`.
    pub async fn readmission(&self) -> Result<ReadmissionReply> {
        self.get("/v1/validators/readmission", &()).await
    }

    /// `GET /v1/epochs/{epoch}`.
    pub async fn epoch(&self, epoch: u64) -> Result<EpochChange> {
        self.get(&format!("/v1/epochs/{epoch}"), &()).await
    }

    /// `GET /v1/consensus/rbc`.
    pub async fn rbc(&self) -> Result<RbcReply> {
        self.get("/v1/consensus/rbc", &()).await
    }

    /// `GET /v1/consensus/rbc/sessions`.
    pub async fn rbc_sessions(&self) -> Result<RbcSessionsReply> {
        self.get("/v1/consensus/rbc/sessions", &()).await
    }

    /// `GET /readyz`. The error says why a node is not ready.
    pub async fn ready(&self) -> Result<()> {
        self.get::<HealthReply>("/readyz", &()).await.map(drop)
    }

    /// `GET /metrics`.
    pub async fn metrics(&self) -> Result<String> {
        let request = |node: &Endpoint| node.request(Method::GET, "/metrics");
        self.call(request, String::from_utf8).await
    }

    /// `GET /v1/blocks/{height}`.
    pub async fn block(&self, height: Height) -> Result<BlockReply> {
        self.get(&format!("/v1/blocks/{height}"), &()).await
    }

    /// `GET /v1/transactions/{id}`.
    pub async fn transaction(&self, id: Digest) -> Result<TransactionReply> {
        self.get(&format!("/v1/transactions/{id}"), &()).await
    }

    /// `GET /v1/kv/{key}`. An absent key gives a problem with [`Code::NotFound`].
    pub async fn kv(&self, key: &str, query: ReadQuery) -> Result<KvReply> {
        if matches!(key, "." | "..") {
            return Err(ClientError::DotKey);
        }
        self.get(&format!("/v1/kv/{}", utf8_percent_encode(key, NON_ALPHANUMERIC)), &query).await
    }

    /// `GET /v1/accounts/{id}`. An absent account gives a problem with [`Code::NotFound`].
    pub async fn account(&self, id: PublicKey, query: ReadQuery) -> Result<AccountReply> {
        self.get(&format!("/v1/accounts/{id}"), &query).await
    }

    /// `GET /v1/catalog`.
    pub async fn catalog(&self, query: ReadQuery) -> Result<CatalogReply> {
        self.get("/v1/catalog", &query).await
    }

    /// `POST /v1/transactions`.
    pub async fn submit(&self, transaction: Bytes, wait: Option<Wait>) -> Result<TransactionReply> {
        self.post("/v1/transactions", &SubmitQuery { wait }, transaction).await
    }

    /// `POST /v1/transactions/batch`, with a body made by [`batch`](crate::api::json::batch).
    pub async fn submit_batch(&self, body: Bytes, query: BatchQuery) -> Result<BatchReply> {
        self.post("/v1/transactions/batch", &query, body).await
    }

    /// Sends the same bytes, to one node after another, until they have committed or expired.
    /// That is safe because a transaction runs at most once.
    pub async fn commit(
        &self,
        transaction: Bytes,
        timeout: Duration,
    ) -> anyhow::Result<TransactionReply> {
        let id = Digest::of(&transaction);
        let mut obstacle = "no block has included it; is a quorum of validators up?".to_owned();
        let attempts = self.send_until_final(transaction, &mut obstacle);
        match tokio::time::timeout(timeout, attempts).await {
            Ok(outcome) => outcome.with_context(|| format!("transaction {id}")),
            Err(_) => Err(anyhow!(
                "transaction {id} was not confirmed in {timeout:?}: {obstacle}\nIt may commit \
                 until it expires, so ask with `quorate query tx {id}` before you sign another."
            )),
        }
    }

    async fn send_until_final(
        &self,
        transaction: Bytes,
        obstacle: &mut String,
    ) -> Result<TransactionReply> {
        use TransactionStatus::{Committed, Expired};
        let mut client = self.clone();
        loop {
            let mut pause = RETRY_PAUSE;
            match client.submit(transaction.clone(), Some(Wait::Commit)).await {
                Ok(reply) if matches!(reply.status, Committed | Expired) => return Ok(reply),
                Ok(TransactionReply { reason: Some(reason), .. }) => *obstacle = reason,
                Ok(_) => {}
                Err(error) if error.is_transient() => {
                    if let ClientError::Refused { retry_after: Some(asked), .. } = error {
                        pause = asked.max(RETRY_PAUSE);
                    }
                    *obstacle = error.to_string();
                }
                // An earlier attempt, whose reply was lost, may have committed in time.
                Err(error) if error.problem().is_some_and(|why| why.code == Code::Expired) => {
                    let known = client.transaction(Digest::of(&transaction)).await;
                    return known.ok().filter(|reply| reply.status == Committed).ok_or(error);
                }
                Err(error) => return Err(error),
            }
            tokio::time::sleep(pause).await;
            client = client.rotated(1);
        }
    }

    async fn get<T: DeserializeOwned>(&self, path: &str, query: &impl Serialize) -> Result<T> {
        let request = |node: &Endpoint| node.request(Method::GET, path).query(query);
        self.call(request, |body| serde_json::from_slice(&body)).await
    }

    async fn post<T: DeserializeOwned>(
        &self,
        path: &str,
        query: &impl Serialize,
        body: Bytes,
    ) -> Result<T> {
        let request = |node: &Endpoint| {
            let request = node.request(Method::POST, path).query(query).timeout(SUBMIT_TIMEOUT);
            request.header(CONTENT_TYPE, "application/octet-stream").body(body.clone())
        };
        self.call(request, |body| serde_json::from_slice(&body)).await
    }

    async fn call<T, E: ToString>(
        &self,
        request: impl Fn(&Endpoint) -> RequestBuilder,
        parse: impl Fn(Vec<u8>) -> std::result::Result<T, E>,
    ) -> Result<T> {
        let mut tried = 0;
        loop {
            let node = &self.nodes[(self.first + tried) % self.nodes.len()];
            tried += 1;
            let request = self
                .token
                .iter()
                .fold(request(node), |request, token| request.bearer_auth(token.secret()));
            match node.exchange(request).await {
                Err(error) if error.is_transient() && tried < self.nodes.len() => {}
                Err(ClientError::Untrusted { .. }) if tried < self.nodes.len() => {}
                body => {
                    return parse(body?).map_err(|why| ClientError::unintelligible(&node.url, why));
                }
            }
        }
    }
}

impl Endpoint {
    fn new(url: NodeUrl, authorities: &Authorities) -> anyhow::Result<Self> {
        let builder = authorities
            .builder_for(&url)
            .connect_timeout(CONNECT_TIMEOUT)
            .timeout(READ_TIMEOUT)
            .redirect(redirect::Policy::none());
        let builder = if url.is_loopback() { builder.no_proxy() } else { builder };
        Ok(Self { url, http: builder.build().context("can't set up an HTTP client")? })
    }

    fn request(&self, method: Method, path: &str) -> RequestBuilder {
        self.http.request(method, format!("{}{path}", self.url))
    }

    /// The body of a successful reply.
    async fn exchange(&self, request: RequestBuilder) -> Result<Vec<u8>> {
        let unreachable = |error| ClientError::unreachable(&self.url, error);
        let mut response = request.send().await.map_err(unreachable)?;
        let mut body = Vec::new();
        while let Some(chunk) = response.chunk().await.map_err(unreachable)? {
            if body.len() + chunk.len() > MAX_REPLY_BYTES {
                let cause = format!("its reply is over {MAX_REPLY_BYTES} bytes");
                return Err(ClientError::unintelligible(&self.url, cause));
            }
            body.extend_from_slice(&chunk);
        }
        let status = response.status();
        if status.is_success() {
            return Ok(body);
        }
        let header = response.headers().get(RETRY_AFTER);
        let seconds = header.and_then(|value| value.to_str().ok()?.parse().ok());
        let retry_after = seconds.map(Duration::from_secs);
        Err(match serde_json::from_slice(&body) {
            Ok(problem) => ClientError::Refused { problem, retry_after },
            // A proxy speaks for a node that is down or busy.
            Err(_) if matches!(status.as_u16(), 429 | 502..=504) => {
                ClientError::Unreachable { node: self.url.to_string(), cause: status.to_string() }
            }
            Err(_) => ClientError::unintelligible(&self.url, status),
        })
    }
}
