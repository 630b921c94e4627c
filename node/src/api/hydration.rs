//! Holds reads of names until the node is ready. A node that is behind would call a name unclaimed,
//! or give it to a former owner.

use std::env;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use anyhow::Context;
use axum::extract::FromRequestParts;
use axum::http::request::Parts;
use axum::http::{Method, Request};
use tokio::sync::watch;
use tokio::time::{Instant, sleep, timeout_at};

use super::error::ApiError;
use super::json::Code;
use super::{Api, status};
use crate::home::ApiConfig;

/// Goes before `api.init_timeout_ms`.
const TIMEOUT_VARIABLE: &str = "CONSENSUS_INIT_TIMEOUT_MS";
const MAX_TIMEOUT_MS: u64 = 3_600_000;
/// How long the node's word on its readiness is taken, so that reads put no load on consensus.
const VERDICT_LIFETIME: Duration = Duration::from_millis(100);

/// Where reads of names wait. The bound on connections bounds them.
pub(super) struct WaitingRoom {
    timeout: Duration,
    /// Whether the data folder is open.
    open: watch::Sender<bool>,
    /// When the node was last asked, and why it was not ready then.
    verdict: Mutex<Option<(Instant, Option<String>)>>,
}

/// One read's wait.
#[derive(Clone)]
pub(super) struct Hydration {
    room: Arc<WaitingRoom>,
    deadline: Instant,
}

impl WaitingRoom {
    pub fn new(config: &ApiConfig) -> anyhow::Result<Arc<Self>> {
        let timeout_ms = match env::var_os(TIMEOUT_VARIABLE).filter(|text| !text.is_empty()) {
            None => config.init_timeout_ms,
            Some(text) => {
                let number = text.to_str().and_then(|text| text.trim().parse().ok());
                number.filter(|ms| *ms <= MAX_TIMEOUT_MS).with_context(|| {
                    format!(
                        "{TIMEOUT_VARIABLE} is {text:?}; give milliseconds from 0 to {MAX_TIMEOUT_MS}"
                    )
                })?
            }
        };
        let timeout = Duration::from_millis(timeout_ms);
        Ok(Arc::new(Self { timeout, open: watch::Sender::new(false), verdict: Mutex::default() }))
    }

    /// If `request` reads names, starts its wait, and holds it while the data folder is not open.
    pub async fn admit<B>(self: &Arc<Self>, request: &mut Request<B>) {
        let path = request.uri().path();
        let is_of_names = path.starts_with("/v1/names") || path == "/v1/voters";
        if is_of_names && matches!(*request.method(), Method::GET | Method::HEAD) {
            let deadline = Instant::now() + self.timeout;
            request.extensions_mut().insert(Hydration { room: self.clone(), deadline });
            // After that, the routes of a node that is starting give the reason.
            let mut open = self.open.subscribe();
            let _ = timeout_at(deadline, async { open.wait_for(|open| *open).await.is_ok() }).await;
        }
    }

    /// Says whether the data folder is open, and forgets what was known of the node before.
    pub fn set_open(&self, open: bool) {
        *self.verdict.lock().unwrap_or_else(PoisonError::into_inner) = None;
        self.open.send_replace(open);
    }

    async fn not_ready(&self, api: &Api) -> Result<Option<String>, ApiError> {
        let verdict = || self.verdict.lock().unwrap_or_else(PoisonError::into_inner);
        let known = verdict().clone().filter(|(asked, _)| asked.elapsed() < VERDICT_LIFETIME);
        if let Some((_, reason)) = known {
            return Ok(reason);
        }
        let (asked, node) = (Instant::now(), &api.backend.node);
        let reason = status::explain(node, node.status().await?.ready).await?;
        *verdict() = Some((asked, reason.clone()));
        Ok(reason)
    }
}

impl Hydration {
    /// Ends once the node is ready, or at the deadline with the reason why it is not.
    pub async fn wait(self, api: &Api) -> Result<(), ApiError> {
        while let Some(reason) = self.room.not_ready(api).await? {
            let left = self.deadline.saturating_duration_since(Instant::now());
            if left.is_zero() || *api.stopping.borrow() {
                let detail = format!(
                    "{reason}; a read of names waits at most {} ms for that ({TIMEOUT_VARIABLE})",
                    self.room.timeout.as_millis()
                );
                return Err(ApiError::new(Code::Unavailable, detail));
            }
            sleep(left.min(VERDICT_LIFETIME)).await;
        }
        Ok(())
    }
}

impl<S: Sync> FromRequestParts<S> for Hydration {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, ApiError> {
        let unheld = || ApiError::new(Code::Internal, "this route is not among those of names");
        parts.extensions.remove().ok_or_else(unheld)
    }
}
