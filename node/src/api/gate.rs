//! Which requests get in at all, by their host, their origin and their token.
//!
//! Loopback keeps other machines out, but not the pages that a browser on this one shows. A page
//! can send a request across sites, or point its own name at 127.0.0.1 and then read the replies
//! too. The first shows in `Origin` or `Sec-Fetch-Site`, and the second in `Host`.

use std::collections::HashSet;
use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::extract::{Request, State};
use axum::http::header::{
    AUTHORIZATION, CONTENT_TYPE, HOST, ORIGIN, RETRY_AFTER, WWW_AUTHENTICATE,
    X_CONTENT_TYPE_OPTIONS,
};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, HeaderName, HeaderValue, Method};
use axum::middleware::{Next, from_fn_with_state};
use axum::response::{IntoResponse, Response};
use quorate_core::Digest;
use tower_http::cors::{AllowOrigin, CorsLayer};

use super::error::ApiError;
use super::json::Code;
use crate::home::{Config, Token};

/// How long a browser may remember the answer to a preflight.
const PREFLIGHT_LIFETIME: Duration = Duration::from_secs(600);

pub(super) struct Gate {
    /// The hashes of the tokens that get in; `None` if it takes none.
    tokens: Option<HashSet<Digest>>,
    /// The names that it answers to besides addresses and `localhost`; `None` for any.
    hosts: Option<Vec<String>>,
    origins: Vec<HeaderValue>,
}

/// Whether `path` is served without a token: probes, and files that are the same on every node.
pub(super) fn is_open(path: &str) -> bool {
    matches!(path, "/livez" | "/readyz" | "/openapi.json" | "/") || path.starts_with("/dashboard/")
}

/// What follows `Authorization: Bearer`.
pub(super) fn bearer(headers: &HeaderMap) -> Option<&str> {
    let (scheme, token) = headers.get(AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| token.trim())
}

/// Only hashes are ever compared, so the time that it takes tells nothing of a token.
pub(super) fn hash_of(token: &str) -> Option<Digest> {
    token.parse().ok().map(|token: Token| token.hash())
}

pub(super) fn unlisted_token() -> ApiError {
    ApiError::new(Code::Unauthorized, "this node's configuration does not list that token")
}

impl Gate {
    pub fn new(Config { api, tokens: grants, .. }: &Config) -> Arc<Self> {
        // A request has room for one token, so that of a dataspace must open the gate too.
        let all = api.token_hashes.iter().copied().chain(grants.iter().map(|grant| grant.hash));
        let tokens = (!api.token_hashes.is_empty()).then(|| all.collect());
        // A page under a false name has no token, and gains nothing where anyone may ask.
        let any_host = (tokens.is_some() || api.allow_anonymous) && api.allowed_hosts.is_empty();
        let origins = api.allowed_origins.iter().filter_map(|origin| origin.parse().ok()).collect();
        Arc::new(Self { tokens, hosts: (!any_host).then(|| api.allowed_hosts.clone()), origins })
    }

    /// Puts the gate before all of `router`.
    pub fn guard(self: &Arc<Self>, router: Router) -> Router {
        let guarded = router.layer(from_fn_with_state(self.clone(), pass));
        if self.origins.is_empty() {
            return guarded;
        }
        // Outermost, because a preflight has no token, and a page must be able to read a refusal.
        guarded.layer(
            CorsLayer::new()
                .allow_origin(AllowOrigin::list(self.origins.clone()))
                .allow_methods([Method::GET, Method::POST])
                .allow_headers([
                    AUTHORIZATION,
                    CONTENT_TYPE,
                    HeaderName::from_static("last-event-id"),
                ])
                .expose_headers([RETRY_AFTER, WWW_AUTHENTICATE])
                .max_age(PREFLIGHT_LIFETIME),
        )
    }

    fn check(&self, request: &Request) -> Result<(), ApiError> {
        let headers = request.headers();
        self.check_host(headers)?;
        if is_open(request.uri().path()) {
            return Ok(());
        }
        self.check_origin(headers)?;
        self.check_token(headers)
    }

    fn check_host(&self, headers: &HeaderMap) -> Result<(), ApiError> {
        // A browser always sends the header.
        let (Some(names), Some(host)) = (&self.hosts, headers.get(HOST)) else { return Ok(()) };
        let authority = Authority::try_from(host.as_bytes()).ok();
        let name = authority.as_ref().map_or("", Authority::host);
        let mut names = names.iter().map(String::as_str).chain(["localhost"]);
        if name.trim_matches(['[', ']']).parse::<IpAddr>().is_ok()
            || names.any(|listed| listed.eq_ignore_ascii_case(name))
        {
            return Ok(());
        }
        let detail = format!(
            "this node does not answer to the name {name:?}; use its IP address, or add the name \
             to api.allowed_hosts"
        );
        Err(ApiError::new(Code::Forbidden, detail))
    }

    fn check_origin(&self, headers: &HeaderMap) -> Result<(), ApiError> {
        let text = |name: &str| headers.get(name).and_then(|value| value.to_str().ok());
        let site = text("sec-fetch-site");
        let allowed = match headers.get(ORIGIN) {
            // Behind a proxy that rewrites `Host`, only the browser knows the node's own origin.
            Some(origin) => {
                let authority = text("origin").and_then(|origin| origin.split_once("://"));
                self.origins.contains(origin)
                    || site == Some("same-origin")
                    || site.is_none() && authority.is_some_and(|(_, it)| Some(it) == text("host"))
            }
            // An image, a script or a frame names no origin. A link that is followed may pass.
            None => {
                !matches!(site, Some("cross-site" | "same-site"))
                    || text("sec-fetch-dest") == Some("document")
            }
        };
        allowed.then_some(()).ok_or_else(|| {
            let detail = "the request comes from a page of another origin; add that origin to \
                          api.allowed_origins, and fetch with CORS";
            ApiError::new(Code::Forbidden, detail)
        })
    }

    fn check_token(&self, headers: &HeaderMap) -> Result<(), ApiError> {
        let Some(listed) = &self.tokens else { return Ok(()) };
        let token = bearer(headers).ok_or_else(|| {
            let detail = "this node takes a token; send it as `Authorization: Bearer TOKEN`, or \
                          with --token FILE";
            ApiError::new(Code::Unauthorized, detail)
        })?;
        hash_of(token).filter(|hash| listed.contains(hash)).map(drop).ok_or_else(unlisted_token)
    }
}

async fn pass(State(gate): State<Arc<Gate>>, request: Request, next: Next) -> Response {
    let mut response = match gate.check(&request) {
        Ok(()) => next.run(request).await,
        Err(refusal) => refusal.into_response(),
    };
    // Replies hold users' text, which no browser may take for a page or a script.
    response.headers_mut().insert(X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    response
}
