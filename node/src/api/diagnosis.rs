//! `GET /v1/diagnosis`, which `quorate doctor` and the dashboard both show.

use std::sync::Arc;

use axum::Json;
use axum::extract::State;

use super::error::{ApiError, InQuery, NoQuery};
use super::json::DiagnosisReply;
use super::{Api, Backend, Shared};
use crate::doctor::Symptoms;
use crate::storage::DiskSpace;

pub(super) async fn findings(
    State(api): Shared,
    _: InQuery<NoQuery>,
) -> Result<Json<DiagnosisReply>, ApiError> {
    Ok(Json(DiagnosisReply { findings: symptoms(&api).await?.diagnose() }))
}

pub(super) async fn symptoms(api: &Arc<Api>) -> Result<Symptoms, ApiError> {
    let backend = &api.backend;
    let (status, pending) = tokio::try_join!(backend.node.status(), backend.node.pending())?;
    let disk = |backend: &Backend| Ok(DiskSpace::at(&backend.store_dir).ok());
    Ok(Symptoms {
        key: backend.key,
        status,
        quorum: backend.roster().validators().map_or(0, |validators| validators.quorum()),
        max_clock_drift_ms: backend.node.limits().max_clock_drift_ms,
        links: backend.network.stats().peers,
        pending,
        fruitless_views: api.activity.fruitless_views(),
        disk: api.read_on(&api.health_readers, disk).await?,
    })
}
