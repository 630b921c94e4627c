//! The reliable broadcast's routes and metrics.

use std::collections::BTreeSet;

use axum::Json;
use axum::extract::State;
use prometheus_client::metrics::gauge::{ConstGauge, Gauge};
use prometheus_client::registry::Registry;
use quorate_actors::wire::LaneShare;
use quorate_actors::{BroadcastStatus, SessionStatus};

use super::error::{ApiError, InQuery, NoQuery};
use super::json::{
    Backlog, DataspaceBacklog, LaneBacklog, PageQuery, RbcReply, RbcSession, RbcSessionsReply,
    RbcStage, SessionLane,
};
use super::metrics::Labelled;
use super::{Shared, page};

/// `GET /v1/consensus/rbc`
pub(super) async fn status(
    State(api): Shared,
    _: InQuery<NoQuery>,
) -> Result<Json<RbcReply>, ApiError> {
    let node = &api.backend.node;
    let own = |(name, _, total): (&str, _, _)| Some((name.strip_prefix("rbc_")?.to_owned(), total));
    let summary = summarise(&node.broadcast().await?);
    let counters = node.counters().all().into_iter().filter_map(own).collect();
    Ok(Json(RbcReply { counters, ..summary }))
}

/// `GET /v1/consensus/rbc/sessions`
pub(super) async fn sessions(
    State(api): Shared,
    InQuery(query): InQuery<PageQuery>,
) -> Result<Json<RbcSessionsReply>, ApiError> {
    let status = api.backend.node.broadcast().await?;
    let (sessions, next) = page::cut(describe_all(&status), query.from, page::size(query.limit)?);
    Ok(Json(RbcSessionsReply { sessions, next }))
}

fn describe_all(status: &BroadcastStatus) -> Vec<RbcSession> {
    // A hint may name any lane, and only real ones are shown.
    let lane = |&LaneShare { lane, transactions, bytes }: &LaneShare| {
        let (_, dataspace) = *status.lanes.iter().find(|(id, _)| *id == lane)?;
        Some(SessionLane { lane, dataspace, transactions, bytes })
    };
    let describe = |session: &SessionStatus| RbcSession {
        height: session.id.height,
        epoch: session.id.epoch.0,
        view: session.view.0,
        payload_root: session.id.root,
        transactions: session.id.count,
        bytes: session.id.bytes,
        age_ms: session.age.as_millis() as u64,
        stage: match session {
            SessionStatus { delivered: true, .. } => RbcStage::Delivered,
            SessionStatus { held: true, .. } => RbcStage::Held,
            SessionStatus { needed: true, .. } => RbcStage::Recovering,
            _ => RbcStage::Abandoned,
        },
        backlog: session.backlog,
        chunk_root: session.chunk_root,
        chunks: session.chunks,
        chunks_needed: session.chunks_needed,
        chunks_total: session.chunks_total,
        ready: session.ready,
        ready_needed: session.ready_needed,
        lanes: session.lanes.iter().filter_map(lane).collect(),
    };
    status.sessions.iter().map(describe).collect()
}

/// What the lanes that are `chosen` have in the backlog.
fn backlog_of(open: &[RbcSession], chosen: impl Fn(&SessionLane) -> bool) -> Backlog {
    let shares = || open.iter().flat_map(|session| &session.lanes).filter(|lane| chosen(lane));
    Backlog {
        sessions: open.iter().filter(|session| session.lanes.iter().any(&chosen)).count() as u64,
        transactions: shares().map(|lane| u64::from(lane.transactions)).sum(),
        bytes: shares().map(|lane| u64::from(lane.bytes)).sum(),
    }
}

/// All but the counters.
fn summarise(status: &BroadcastStatus) -> RbcReply {
    let open: Vec<_> = describe_all(status).into_iter().filter(|it| it.backlog).collect();
    let recovering = open.iter().filter(|session| session.stage == RbcStage::Recovering);
    let lanes = status.lanes.iter().map(|&(lane, dataspace)| LaneBacklog {
        lane,
        dataspace,
        backlog: backlog_of(&open, |share| share.lane == lane),
    });
    let dataspaces: BTreeSet<_> = status.lanes.iter().map(|(_, dataspace)| *dataspace).collect();
    let dataspaces = dataspaces.into_iter().map(|dataspace| DataspaceBacklog {
        dataspace,
        backlog: backlog_of(&open, |share| share.dataspace == dataspace),
    });
    RbcReply {
        sessions: status.sessions.len(),
        max_sessions: status.max_sessions,
        stored_bytes: status.stored_bytes,
        max_bytes: status.max_bytes,
        store_pressure: status.pressure,
        session_lifetime_ms: status.lifetime.as_millis() as u64,
        early_messages: status.early_messages,
        missing_chunks: recovering.map(|it| it.chunks_needed.saturating_sub(it.chunks)).sum(),
        backlog: Backlog {
            sessions: open.len() as u64,
            transactions: open.iter().map(|session| u64::from(session.transactions)).sum(),
            bytes: open.iter().map(|session| u64::from(session.bytes)).sum(),
        },
        lanes: lanes.collect(),
        dataspaces: dataspaces.collect(),
        counters: Default::default(),
    }
}

/// Adds the gauges. The counters are among the node's.
pub(super) fn register(registry: &mut Registry, status: &BroadcastStatus) {
    let it = summarise(status);
    for (name, help, value) in [
        (
            "store_pressure",
            "The share of the store that unfinished sessions take",
            it.store_pressure,
        ),
        ("store_sessions", "Stored sessions", it.sessions as f64),
        ("store_bytes", "Bytes of their payloads and chunks", it.stored_bytes as f64),
        ("early_messages", "Messages that wait for their session", it.early_messages as f64),
        ("backlog_chunks", "Chunks that this node still needs", it.missing_chunks as f64),
    ] {
        registry.register(name, help, ConstGauge::new(value));
    }
    register_backlog(registry, [(Vec::new(), it.backlog)]);
    let lanes = it.lanes.iter().map(|it| {
        (vec![("lane", it.lane.to_string()), ("dataspace", it.dataspace.to_string())], it.backlog)
    });
    register_backlog(registry.sub_registry_with_prefix("lane"), lanes);
    let dataspaces =
        it.dataspaces.iter().map(|it| (vec![("dataspace", it.dataspace.to_string())], it.backlog));
    register_backlog(registry.sub_registry_with_prefix("dataspace"), dataspaces);
}

fn register_backlog(
    registry: &mut Registry,
    series: impl IntoIterator<Item = (Vec<(&'static str, String)>, Backlog)>,
) {
    let [sessions, transactions, bytes] = std::array::from_fn(|_| Labelled::<Gauge>::default());
    for (labels, backlog) in series {
        sessions.get_or_create(&labels).set(backlog.sessions as i64);
        transactions.get_or_create(&labels).set(backlog.transactions as i64);
        bytes.get_or_create(&labels).set(backlog.bytes as i64);
    }
    registry.register("backlog_sessions", "Sessions that are not finished", sessions);
    registry.register("backlog_transactions", "Transactions in those", transactions);
    registry.register("backlog_bytes", "Bytes of those", bytes);
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use quorate_actors::wire::SessionId;
    use quorate_core::{Digest, Epoch, View};

    use super::*;

    fn session(backlog: bool, lanes: &[u16]) -> SessionStatus {
        let share = |lane: &u16| LaneShare { lane: *lane, transactions: 2, bytes: 100 };
        SessionStatus {
            id: SessionId { height: 1, epoch: Epoch(0), root: Digest::ZERO, count: 6, bytes: 300 },
            view: View(1),
            age: Duration::ZERO,
            needed: backlog,
            held: !backlog,
            delivered: !backlog,
            backlog,
            chunk_root: None,
            chunks: 1,
            chunks_needed: 3,
            chunks_total: 7,
            ready: 0,
            ready_needed: 5,
            lanes: lanes.iter().map(share).collect(),
        }
    }

    #[test]
    fn the_backlog_adds_up_by_lane_and_dataspace() {
        let summary = summarise(&BroadcastStatus {
            sessions: vec![session(true, &[0, 1, 2]), session(true, &[2, 9]), session(false, &[0])],
            max_sessions: 64,
            stored_bytes: 0,
            max_bytes: 1,
            pressure: 0.0,
            lifetime: Duration::ZERO,
            early_messages: 0,
            lanes: vec![(0, 0), (1, 5), (2, 5)],
        });
        let backlog = |sessions, shares: u64| Backlog {
            sessions,
            transactions: 2 * shares,
            bytes: 100 * shares,
        };
        assert_eq!((summary.backlog, summary.missing_chunks), (backlog(2, 6), 4));
        let lanes: Vec<_> = summary.lanes.iter().map(|it| it.backlog).collect();
        assert_eq!(lanes, [backlog(1, 1), backlog(1, 1), backlog(2, 2)]);
        let dataspaces: Vec<_> =
            summary.dataspaces.iter().map(|it| (it.dataspace, it.backlog)).collect();
        assert_eq!(dataspaces, [(0, backlog(1, 1)), (5, backlog(2, 3))]);
    }
}
