//! Turns every failure into a [`Problem`].

use axum::Json;
use axum::extract::rejection::{PathRejection, QueryRejection};
use axum::extract::{FromRequestParts, Path, Query};
use axum::http::header::{CONTENT_TYPE, RETRY_AFTER, WWW_AUTHENTICATE};
use axum::http::request::Parts;
use axum::http::{HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};
use quorate_actors::{Fatal, Rejection};
use quorate_core::{Digest, Height};
use serde::de::DeserializeOwned;

use super::json::batch::FramingError;
use super::json::{Code, Problem, StateProof};

/// A reply with a 4xx or 5xx status.
#[derive(Debug)]
pub(super) struct ApiError(Box<Problem>);

impl ApiError {
    pub fn new(code: Code, detail: impl ToString) -> Self {
        let status = code.status();
        let title = http_status(code).canonical_reason().unwrap_or_default().to_owned();
        let detail = detail.to_string();
        Self(Box::new(Problem {
            title,
            status,
            code,
            detail,
            id: None,
            height: None,
            first_height: None,
            proof: None,
        }))
    }

    pub fn about(mut self, id: Digest) -> Self {
        self.0.id = Some(id);
        self
    }

    pub fn at_height(mut self, height: Height) -> Self {
        self.0.height = Some(height);
        self
    }

    pub fn kept_from(mut self, first_height: Height) -> Self {
        self.0.first_height = Some(first_height);
        self
    }

    pub fn with_proof(mut self, proof: Option<StateProof>) -> Self {
        self.0.proof = proof;
        self
    }
}

fn http_status(code: Code) -> StatusCode {
    StatusCode::from_u16(code.status()).expect("every code has a valid status")
}

impl IntoResponse for ApiError {
    fn into_response(self) -> Response {
        let status = http_status(self.0.code);
        let mut response = (status, Json(self.0)).into_response();
        let headers = response.headers_mut();
        headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/problem+json"));
        if matches!(status, StatusCode::TOO_MANY_REQUESTS | StatusCode::SERVICE_UNAVAILABLE) {
            headers.insert(RETRY_AFTER, HeaderValue::from_static("1"));
        }
        if status == StatusCode::UNAUTHORIZED {
            headers.insert(WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
        }
        response
    }
}

pub(super) fn code_of(rejection: &Rejection) -> Code {
    match rejection {
        Rejection::Malformed(_) => Code::Malformed,
        Rejection::ForeignChain(_) => Code::ForeignChain,
        Rejection::BadSignature => Code::BadSignature,
        Rejection::Unwelcome(_) => Code::Unwelcome,
        Rejection::BadFee(_) => Code::BadFee,
        Rejection::TooLarge { .. } => Code::TooLarge,
        Rejection::Expired { .. } => Code::Expired,
        Rejection::ExpiryTooFar { .. } => Code::ExpiryTooFar,
        Rejection::Unroutable(_) => Code::Unroutable,
        Rejection::LaneFull | Rejection::ShareFull => Code::LaneFull,
    }
}

/// The node's methods fail only once it has stopped.
impl From<Fatal> for ApiError {
    fn from(cause: Fatal) -> Self {
        Self::new(Code::Unavailable, format!("the node is stopping: {cause}"))
    }
}

impl From<FramingError> for ApiError {
    fn from(error: FramingError) -> Self {
        match error {
            FramingError::Truncated { .. } => Self::new(Code::BadRequest, error),
            FramingError::TooMany => Self::new(Code::TooLarge, error),
        }
    }
}

impl From<QueryRejection> for ApiError {
    fn from(rejection: QueryRejection) -> Self {
        Self::new(Code::BadRequest, rejection.body_text())
    }
}

impl From<PathRejection> for ApiError {
    fn from(rejection: PathRejection) -> Self {
        Self::new(Code::BadRequest, rejection.body_text())
    }
}

/// [`Query`], failing with a [`Problem`].
pub(super) struct InQuery<T>(pub T);

impl<S: Send + Sync, T: DeserializeOwned> FromRequestParts<S> for InQuery<T> {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, ApiError> {
        Ok(Self(Query::try_from_uri(&parts.uri)?.0))
    }
}

/// [`Path`], failing with a [`Problem`].
pub(super) struct InPath<T>(pub T);

impl<S: Send + Sync, T: DeserializeOwned + Send> FromRequestParts<S> for InPath<T> {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, ApiError> {
        Ok(Self(Path::from_request_parts(parts, state).await?.0))
    }
}

/// The query of a route that takes none. `?proof=true` there must not seem to have worked.
#[derive(serde::Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct NoQuery {}
