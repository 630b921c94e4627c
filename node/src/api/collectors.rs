//! `GET /v1/consensus/collectors`

use axum::Json;
use axum::extract::State;
use quorate_core::View;

use super::Shared;
use super::error::{ApiError, InQuery, NoQuery};
use super::json::{CollectorsReply, ViewCollectors};

/// The reply names the collectors of this many views, from the present one.
const VIEWS_SHOWN: usize = 4;

pub(super) async fn status(
    State(api): Shared,
    _: InQuery<NoQuery>,
) -> Result<Json<CollectorsReply>, ApiError> {
    let status = api.backend.node.status().await?;
    let (settings, validators) = (api.backend.node.limits().collectors(), &status.validators);
    let of_view = |view| {
        let indices = settings.of(View(view), validators.len());
        ViewCollectors {
            view,
            collectors: indices.map(|index| validators[usize::from(index)]).collect(),
        }
    };
    let views: Vec<_> = (status.view.0..).take(VIEWS_SHOWN).map(of_view).collect();
    Ok(Json(CollectorsReply {
        in_use: !views[0].collectors.is_empty(),
        collectors: settings.count,
        collectors_from_validators: settings.from_validators,
        validators: validators.len(),
        epoch: status.epoch.0,
        views,
    }))
}
