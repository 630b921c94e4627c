//! Reads request bodies within their bounds of size, memory and time.

use std::convert::Infallible;
use std::marker::PhantomData;

use axum::body::{Body, HttpBody};
use axum::extract::{FromRequest, Request};
use bytes::Bytes;
use futures_util::StreamExt;
use serde::de::DeserializeOwned;
use tokio::sync::SemaphorePermit;

use super::Api;
use super::error::ApiError;
use super::json::Code;
use crate::home::json_file;

/// A whole body, and its share of `max_request_bytes`.
pub(super) struct HeldBody<'a> {
    pub bytes: Bytes,
    pub share: SemaphorePermit<'a>,
}

/// A body that is to be a `T` in JSON, and has yet to be read.
pub(super) struct JsonBody<T>(Body, PhantomData<fn() -> T>);

impl<S: Sync, T> FromRequest<S> for JsonBody<T> {
    type Rejection = Infallible;

    async fn from_request(request: Request, _: &S) -> Result<Self, Infallible> {
        Ok(Self(request.into_body(), PhantomData))
    }
}

impl<T: DeserializeOwned> JsonBody<T> {
    /// Reads at most `limit` bytes.
    pub async fn read(self, api: &Api, limit: usize) -> Result<T, ApiError> {
        let body = read(api, self.0, limit, "request").await?;
        let text = str::from_utf8(&body.bytes).map_err(anyhow::Error::new);
        let parsed = text.and_then(json_file::parse);
        parsed.map_err(|cause| ApiError::new(Code::Malformed, format!("{cause:#}")))
    }
}

/// Reads a body of at most `limit` bytes. `what` names it in errors.
pub(super) async fn read<'a>(
    api: &'a Api,
    body: Body,
    limit: usize,
    what: &str,
) -> Result<HeldBody<'a>, ApiError> {
    let too_large = |size: String| {
        ApiError::new(
            Code::TooLarge,
            format!("the {what} has {size} bytes, and the limit is {limit}"),
        )
    };
    let declared = body.size_hint().lower();
    if declared > limit as u64 {
        return Err(too_large(declared.to_string()));
    }
    let collect = async {
        // Bytes are charged as they come, so that a client can't claim memory by a header alone.
        let mut share = claim(api, 0)?;
        let mut bytes = Vec::new();
        let mut chunks = body.into_data_stream();
        while let Some(chunk) = chunks.next().await {
            let chunk = chunk.map_err(|cause| {
                ApiError::new(Code::BadRequest, format!("the body broke off: {cause}"))
            })?;
            if bytes.len() + chunk.len() > limit {
                return Err(too_large(format!("over {limit}")));
            }
            share.merge(claim(api, chunk.len())?);
            bytes.reserve_exact((declared as usize).saturating_sub(bytes.len()));
            bytes.extend_from_slice(&chunk);
        }
        Ok(HeldBody { bytes: bytes.into(), share })
    };
    let limit_ms = api.config.request_timeout_ms;
    api.within(limit_ms, collect).await.unwrap_or_else(|| match *api.stopping.borrow() {
        true => Err(ApiError::new(Code::Unavailable, "the node is stopping")),
        false => Err(ApiError::new(
            Code::RequestTimeout,
            format!("the body did not arrive within {limit_ms} ms (api.request_timeout_ms)"),
        )),
    })
}

fn claim(api: &Api, bytes: usize) -> Result<SemaphorePermit<'_>, ApiError> {
    api.request_bytes.try_acquire_many(bytes as u32).map_err(|_| {
        let detail = "this node holds too many request bodies (api.max_request_bytes); try again";
        ApiError::new(Code::Busy, detail)
    })
}
