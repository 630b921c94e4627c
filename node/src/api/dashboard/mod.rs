//! The dashboard: the files in `site`, served as they are.

use axum::http::header::{
    CACHE_CONTROL, CONTENT_SECURITY_POLICY, CONTENT_TYPE, REFERRER_POLICY, X_CONTENT_TYPE_OPTIONS,
};
use axum::response::IntoResponse;

use super::error::{ApiError, InPath};
use super::json::Code;

/// The page loads and calls only this node. Trusted types, with no policy to make one, turn any
/// attempt to parse a string as markup into an error.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
    connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
    require-trusted-types-for 'script'; trusted-types 'none'";

const SCRIPT: &str = "text/javascript; charset=utf-8";

macro_rules! asset {
    ($name:literal, $type:expr) => {
        ($name, $type, include_str!(concat!("site/", $name)))
    };
}

/// Each file's name, type and text.
const FILES: &[(&str, &str, &str)] = &[
    asset!("style.css", "text/css; charset=utf-8"),
    asset!("icon.svg", "image/svg+xml"),
    asset!("api.js", SCRIPT),
    asset!("dom.js", SCRIPT),
    asset!("format.js", SCRIPT),
    asset!("lookup.js", SCRIPT),
    asset!("main.js", SCRIPT),
    asset!("panels.js", SCRIPT),
    asset!("plots.js", SCRIPT),
];

/// `GET /`. The files hold nothing of the chain, so they need neither a token nor a started node.
pub(super) async fn page() -> impl IntoResponse {
    reply("text/html; charset=utf-8", include_str!("site/index.html"))
}

/// `GET /dashboard/{file}`
pub(super) async fn file(InPath(name): InPath<String>) -> Result<impl IntoResponse, ApiError> {
    let found = FILES.iter().find(|(known, ..)| *known == name);
    let absent = || ApiError::new(Code::NotFound, format!("the dashboard has no file {name:?}"));
    found.map(|&(_, content_type, text)| reply(content_type, text)).ok_or_else(absent)
}

fn reply(content_type: &'static str, text: &'static str) -> impl IntoResponse {
    let headers = [
        (CONTENT_TYPE, content_type),
        (CONTENT_SECURITY_POLICY, POLICY),
        (X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (REFERRER_POLICY, "no-referrer"),
        // After an upgrade, old scripts must not meet the new API.
        (CACHE_CONTROL, "no-cache"),
    ];
    (headers, text)
}
