//! A typed client of the HTTP API, and checks on what a node tells it.
//!
//! [`Client`] has a method for each route, and [`Trust`] believes only what the validators have
//! committed. Requests and replies are the types of [`api::json`](crate::api::json).
//! `docs/client.md` is the guide.
//!
//! ```no_run
//! # use quorate::api::json::ReadQuery;
//! # use quorate::client::{Client, Instruction, Trust};
//! # use quorate::home::{Genesis, SecretKey};
//! # async fn run(key: SecretKey, genesis: Genesis) -> anyhow::Result<()> {
//! let client = Client::new(["127.0.0.1:7401".parse()?])?;
//! let put = Instruction::Put { key: "door".into(), value: b"open".into(), if_version: None };
//! let reply = client.execute(&key, &[put]).await?;
//!
//! let query = ReadQuery { min_height: reply.height, ..ReadQuery::default() };
//! println!("{:?}", Trust::new(genesis)?.kv(&client, "door", query).await?);
//! # Ok(())
//! # }
//! ```

mod address;
mod error;
mod events;
mod light;
mod lineage;
mod lookup;
mod names;
mod reads;
mod relay;
mod submit;
mod tls;
mod trust;

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, ensure};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use reqwest::header::RETRY_AFTER;
use reqwest::{Method, RequestBuilder, Response, redirect};
use serde::Serialize;
use serde::de::DeserializeOwned;

pub use address::{BadNodeUrl, NodeUrl};
pub use error::ClientError;
pub use events::{Event, Events};
pub(crate) use lineage::{Lineage, block_proof};
pub use lookup::Lookup;
pub use quorate_core::{Digest, Height, PublicKey};
pub use quorate_ledger::{Instruction, Target};
pub(crate) use relay::relay_claim;
pub use relay::verify_relay;
pub use submit::MAX_DEFAULT_FEE;
pub(crate) use submit::{DEFAULT_LIFETIME_MS, default_expiry_ms, default_fee, signer_of};
pub use tls::{Authorities, plain_http};
pub use trust::Trust;

use crate::home::Token;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
const READ_TIMEOUT: Duration = Duration::from_secs(20);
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

    async fn get<T: DeserializeOwned>(&self, path: &str, query: &impl Serialize) -> Result<T> {
        let request = |node: &Endpoint| node.request(Method::GET, path).query(query);
        self.call(request, |body| serde_json::from_slice(&body)).await
    }

    async fn call<T, E: ToString>(
        &self,
        request: impl Fn(&Endpoint) -> RequestBuilder,
        parse: impl Fn(Vec<u8>) -> std::result::Result<T, E>,
    ) -> Result<T> {
        let mut turns = self.turns();
        loop {
            let node = turns.node();
            match node.exchange(self.authorized(request(node))).await {
                Ok(body) => {
                    return parse(body).map_err(|why| ClientError::unintelligible(&node.url, why));
                }
                Err(error) => turns.pass(error)?,
            }
        }
    }

    fn authorized(&self, request: RequestBuilder) -> RequestBuilder {
        self.token.iter().fold(request, |request, token| request.bearer_auth(token.secret()))
    }

    fn turns(&self) -> Turns<'_> {
        Turns { client: self, failed: 0 }
    }
}

/// The order in which one request tries the nodes.
struct Turns<'a> {
    client: &'a Client,
    failed: usize,
}

impl<'a> Turns<'a> {
    fn node(&self) -> &'a Endpoint {
        &self.client.nodes[(self.client.first + self.failed) % self.client.nodes.len()]
    }

    /// Moves on to the next node, unless there is none or it would answer the same.
    fn pass(&mut self, error: ClientError) -> Result<()> {
        self.failed += 1;
        let local = error.is_transient() || matches!(error, ClientError::Untrusted { .. });
        if local && self.failed < self.client.nodes.len() { Ok(()) } else { Err(error) }
    }
}

fn key_segment(key: &str) -> Result<String> {
    if matches!(key, "." | "..") {
        return Err(ClientError::DotKey);
    }
    Ok(utf8_percent_encode(key, NON_ALPHANUMERIC).to_string())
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
        self.body(&mut self.open(request).await?).await
    }

    async fn body(&self, response: &mut Response) -> Result<Vec<u8>> {
        let unreachable = |error| ClientError::unreachable(&self.url, error);
        let mut body = Vec::new();
        while let Some(chunk) = response.chunk().await.map_err(unreachable)? {
            if body.len() + chunk.len() > MAX_REPLY_BYTES {
                let cause = format!("its reply is over {MAX_REPLY_BYTES} bytes");
                return Err(ClientError::unintelligible(&self.url, cause));
            }
            body.extend_from_slice(&chunk);
        }
        Ok(body)
    }

    /// A successful reply, whose body is yet to be read.
    async fn open(&self, request: RequestBuilder) -> Result<Response> {
        let sent = request.send().await;
        let mut response = sent.map_err(|error| ClientError::unreachable(&self.url, error))?;
        let status = response.status();
        if status.is_success() {
            return Ok(response);
        }
        let body = self.body(&mut response).await?;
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
