//! Queries of a `custom` application.

use axum::Json;
use axum::extract::State;
use quorate_actors::replace::Reading;

use super::error::{ApiError, InPath, InQuery};
use super::json::{AppQuery, AppReply, Code};
use super::{Shared, reads};

/// `GET /v1/app/{path}`
pub(super) async fn query(
    State(api): Shared,
    InPath(path): InPath<String>,
    InQuery(query): InQuery<AppQuery>,
) -> Result<Json<AppReply>, ApiError> {
    let queries = api.backend.queries.clone().ok_or_else(|| {
        let detail = format!("the application `{}` has no queries here", api.backend.application);
        ApiError::new(Code::UnknownRoute, detail)
    })?;
    reads::wait_until_fresh(&api, query.consistency, query.min_height).await?;
    let wanted = path.clone();
    let Reading { height, json } = api.read_stored(move |_| queries.query(&wanted)).await?;
    api.reach(height).await?;
    let Some(json) = json else {
        let detail = format!("the application has nothing at {path:?} at height {height}");
        return Err(ApiError::new(Code::NotFound, detail).at_height(height));
    };
    let value = serde_json::from_str(&json).map_err(|cause| {
        ApiError::new(Code::Internal, format!("the application's answer is not JSON: {cause}"))
    })?;
    Ok(Json(AppReply { value, height }))
}
