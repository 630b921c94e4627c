//! Status and health.

use axum::Json;
use axum::extract::State;
use quorate_actors::{Accusation, Node, NotReady, PeerStatus, Role, system_time_ms, to_bytes};

use super::Shared;
use super::error::{ApiError, InQuery, NoQuery};
use super::json::{
    Code, ConsensusReply, EvidenceReply, HealthReply, PeerReply, ReadyQuery, StatusReply,
};

const MUTE: &str = "mute: this validator has lost its lease; make sure that its key runs nowhere \
    else, then run `quorate validators readmit`";

/// `GET /v1/status`
pub(super) async fn node(
    State(api): Shared,
    _: InQuery<NoQuery>,
) -> Result<Json<StatusReply>, ApiError> {
    let backend = &api.backend;
    let (consensus, pending) = tokio::try_join!(backend.node.status(), backend.node.pending())?;
    let tip = api.tip();
    Ok(Json(StatusReply {
        chain_id: backend.chain.id.clone(),
        genesis_hash: backend.chain.genesis,
        application: backend.application,
        node: backend.key,
        version: env!("CARGO_PKG_VERSION").to_owned(),
        role: consensus.role.into(),
        ready: consensus.ready.is_ok(),
        epoch: consensus.epoch.0,
        view: consensus.view.0,
        height: tip.height,
        first_height: backend.archive.first_summary(),
        first_whole_height: backend.archive.first_height(),
        hash: tip.value,
        state_root: tip.state_root,
        time_ms: tip.time_ms,
        now_ms: system_time_ms(),
        validators: consensus.validators.len(),
        peers: consensus.peers.len(),
        pending,
        min_fee: backend.staking().map_or(0, |staking| staking.rules().min_fee),
        limits: backend.node.limits(),
    }))
}

/// `GET /v1/consensus/status`
pub(super) async fn consensus(
    State(api): Shared,
    _: InQuery<NoQuery>,
) -> Result<Json<ConsensusReply>, ApiError> {
    let (status, sync) = tokio::try_join!(api.backend.node.status(), api.backend.node.sync())?;
    Ok(Json(ConsensusReply {
        role: status.role.into(),
        ready: status.ready.is_ok(),
        not_ready: explain(&api.backend.node, status.ready).await?,
        epoch: status.epoch.0,
        view: status.view.0,
        height: api.tip().height,
        lag: sync.target.saturating_sub(sync.height),
        names: super::names::counts(&api).await?,
        leader: status.leader,
        high_view: status.high_view.0,
        view_timeout_ms: status.view_timeout_ms,
        validators: status.validators,
        peers: status.peers.into_iter().map(peer).collect(),
        guests: api.backend.network.stats().guests.map_or(0, |guests| guests.linked),
        sync: sync.into(),
        evidence: status.evidence.into_iter().map(evidence).collect(),
        warnings: status.warnings,
    }))
}

fn peer(PeerStatus { key, height, view, voting, clock_offset_ms, .. }: PeerStatus) -> PeerReply {
    PeerReply { key, height, view: view.0, voting, clock_offset_ms }
}

fn evidence(Accusation { offender, offence, evidence }: Accusation) -> EvidenceReply {
    EvidenceReply {
        offender,
        offence: offence.name().to_owned(),
        epoch: evidence.epoch.0,
        view: evidence.first.statement.view().0,
        hex: to_bytes(&evidence),
    }
}

/// `GET /livez`. A dead engine ends the process, so an answer is all that it takes.
pub(super) async fn live() -> Json<HealthReply> {
    Json(HealthReply { status: "live".to_owned() })
}

/// `GET /readyz`
pub(super) async fn ready(
    State(api): Shared,
    InQuery(ReadyQuery { voting }): InQuery<ReadyQuery>,
) -> Result<Json<HealthReply>, ApiError> {
    let node = &api.backend.node;
    let status = node.status().await?;
    let mute = (voting && status.role == Role::Mute).then(|| MUTE.to_owned());
    match explain(node, status.ready).await?.or(mute) {
        Some(reason) => Err(ApiError::new(Code::Unavailable, reason)),
        None => Ok(Json(HealthReply { status: "ready".to_owned() })),
    }
}

/// Why the node is not ready, with its progress if it is behind.
pub(super) async fn explain(
    node: &Node,
    ready: Result<(), NotReady>,
) -> Result<Option<String>, ApiError> {
    Ok(match ready {
        Ok(()) => None,
        Err(behind @ NotReady::Behind { .. }) => Some(format!("{behind}; {}", node.sync().await?)),
        Err(reason) => Some(reason.to_string()),
    })
}
