//! `GET /metrics`. Nearly every figure is read when it is asked for, and costs nothing in between.
//!
//! Label values are names from the code or keys from the configuration, never a client's text.

use axum::extract::State;
use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;
use prometheus_client::encoding::prometheus_text;
use prometheus_client::metrics::counter::{ConstCounter, Counter};
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::{ConstGauge, Gauge};
use prometheus_client::registry::Registry;
use quorate_actors::{LaneStatus, Role, SyncStatus};
use quorate_net::NetStats;

use super::Shared;
use super::error::ApiError;
use crate::doctor::Symptoms;

pub(super) type Labelled<M> = Family<Vec<(&'static str, String)>, M>;
type FloatGauge = Gauge<f64, std::sync::atomic::AtomicU64>;

pub(super) async fn scrape(State(api): Shared) -> Result<impl IntoResponse, ApiError> {
    let (node, archive) = (&api.backend.node, &api.backend.archive);
    let symptoms = super::diagnosis::symptoms(&api).await?;
    let (status, pending) = (&symptoms.status, symptoms.pending);
    let (tip, config) = (api.tip(), &api.config);
    let request_bytes = config.max_request_bytes - api.request_bytes.available_permits();
    let streams = config.max_event_streams - api.event_streams.available_permits();
    let waiting = api.waiters.transactions();

    let mut registry = Registry::with_prefix("quorate");
    // The registry ends each description with a full stop of its own.
    for (name, help, total) in node.counters().all() {
        let help = help.trim_end_matches('.');
        match name.strip_suffix("_micros") {
            Some(name) => registry.register(
                format!("{name}_seconds"),
                help.replace("Microseconds", "Seconds"),
                ConstCounter::new(total as f64 / 1e6),
            ),
            None => registry.register(name, help, ConstCounter::new(total)),
        }
    }
    for (name, help, value) in [
        ("height", "The last block's height", tip.height as f64),
        ("first_height", "The first height that is kept", archive.first_summary() as f64),
        ("first_whole_height", "The first that is kept whole", archive.first_height() as f64),
        ("block_time_seconds", "The last block's time, since 1970", tip.time_ms as f64 / 1e3),
        ("epoch", "The epoch", status.epoch.0 as f64),
        ("view", "The view", status.view.0 as f64),
        ("view_timeout_seconds", "The view timeout", status.view_timeout_ms as f64 / 1e3),
        ("ready", "1 if /readyz answers 200", status.ready.is_ok().into()),
        ("voting", "1 for a validator with a lease", (status.role == Role::Validator).into()),
        ("validators", "Validators in the epoch", status.validators.len() as f64),
        ("peers", "Peers that this node has links to", status.peers.len() as f64),
        ("offenders", "Validators proved to misbehave", status.evidence.len() as f64),
        ("warnings", "Warnings in /v1/consensus/status", status.warnings.len() as f64),
        ("pending_transactions", "Transactions that wait for a block", pending as f64),
        ("api_waiting_transactions", "Transactions that requests wait for", waiting as f64),
        ("api_request_bytes", "Bytes of request bodies held", request_bytes as f64),
        ("api_event_streams", "Open event streams", streams as f64),
    ] {
        registry.register(name, help, ConstGauge::new(value));
    }
    register_health(&mut registry, &symptoms);
    api.activity.register(&mut registry);
    super::conduct::register(&mut registry, &api).await?;
    register_lanes(registry.sub_registry_with_prefix("lane"), &node.lanes().await?);
    super::rbc::register(registry.sub_registry_with_prefix("rbc"), &node.broadcast().await?);
    super::snapshots::register(
        registry.sub_registry_with_prefix("snapshot"),
        node.snapshots(),
        status,
    );
    super::staking::register(registry.sub_registry_with_prefix("staking"), &api).await?;
    super::names::register(registry.sub_registry_with_prefix("names"), &api).await?;
    register_sync(registry.sub_registry_with_prefix("sync"), &node.sync().await?);
    register_network(registry.sub_registry_with_prefix("net"), &api.backend.network.stats());

    let mut body = String::new();
    prometheus_text::encode(&mut body, &registry).expect("writing to a string can't fail");
    Ok(([(CONTENT_TYPE, prometheus_text::CONTENT_TYPE)], body))
}

fn register_health(registry: &mut Registry, symptoms: &Symptoms) {
    let drift = symptoms.max_clock_drift_ms as f64 / 1e3;
    let disk = symptoms.disk.into_iter().flat_map(|disk| {
        [
            ("disk_free_bytes", "Room left on the disk of the log", disk.free_bytes as f64),
            ("disk_size_bytes", "That disk's size", disk.total_bytes as f64),
        ]
    });
    let gauges = [
        ("quorum", "Validators whose votes a block needs", symptoms.quorum as f64),
        ("validators_voting", "Voting validators in reach, with itself", symptoms.voting() as f64),
        ("has_quorum", "1 if those make a quorum", symptoms.status.has_quorum.into()),
        (
            "seated",
            "1 if it is in the validator set",
            (symptoms.status.role != Role::Observer).into(),
        ),
        ("diverged", "1 if it can't reproduce a committed block", symptoms.has_diverged().into()),
        ("max_clock_drift_seconds", "How far ahead a block may be dated", drift),
    ];
    for (name, help, value) in gauges.into_iter().chain(disk) {
        registry.register(name, help, ConstGauge::new(value));
    }
    let offsets = Labelled::<FloatGauge>::default();
    for peer in &symptoms.status.peers {
        let labels = vec![("peer", peer.key.to_string())];
        offsets.get_or_create(&labels).set(peer.clock_offset_ms as f64 / 1e3);
    }
    registry.register("peer_clock_offset_seconds", "How far the peer's clock is ahead", offsets);
    let build = Labelled::<Gauge>::default();
    build.get_or_create(&vec![("version", env!("CARGO_PKG_VERSION").to_owned())]).set(1);
    registry.register("build_info", "1, with the release as a label", build);
}

fn register_lanes(registry: &mut Registry, lanes: &[LaneStatus]) {
    type Figure = (&'static str, &'static str, fn(&LaneStatus) -> u64);
    let gauges: [Figure; 5] = [
        ("capacity_teu", "The most TEU that it gets in a block", |it| it.lane.capacity),
        ("pending_transactions", "Its transactions that wait for a block", |it| it.pending as u64),
        ("pending_teu", "Their TEU", |it| it.pending_teu),
        ("queued", "Transactions of this node's clients in its queue", |it| it.queued as u64),
        ("queue_limit", "How many of those it may hold", |it| it.queue_limit as u64),
    ];
    let counters: [Figure; 6] = [
        ("transactions", "Its transactions committed", |it| it.totals.transactions),
        ("chunks", "Their chunks", |it| it.totals.chunks),
        ("bytes", "Their bytes", |it| it.totals.bytes),
        ("teu", "Their TEU", |it| it.totals.teu),
        ("deferrals", "Payloads built here that its capacity cut short", |it| it.totals.deferrals),
        ("refused", "Transactions refused for want of room in its queue", |it| it.totals.refused),
    ];
    let labels = |status: &LaneStatus| {
        vec![("lane", status.lane.id.to_string()), ("dataspace", status.lane.dataspace.to_string())]
    };
    for (name, help, read) in gauges {
        let family = Labelled::<FloatGauge>::default();
        for status in lanes {
            family.get_or_create(&labels(status)).set(read(status) as f64);
        }
        registry.register(name, help, family);
    }
    for (name, help, read) in counters {
        let family = Labelled::<Counter>::default();
        for status in lanes {
            family.get_or_create(&labels(status)).inc_by(read(status));
        }
        registry.register(name, help, family);
    }
}

fn register_sync(registry: &mut Registry, sync: &SyncStatus) {
    let asked = sync.sources.iter().filter(|source| source.requests > 0).count();
    let left = sync.seconds_left.map(|left| left as f64);
    let left = left.unwrap_or(if sync.target > sync.height { f64::NAN } else { 0.0 });
    for (name, help, value) in [
        ("target_height", "The height that peers claim, or else its own", sync.target as f64),
        ("blocks_per_second", "Blocks applied, over the last ten seconds", sync.blocks_per_second),
        ("seconds_left", "The time to the target at that rate", left),
        ("sources", "Peers that are being asked for blocks", asked as f64),
    ] {
        registry.register(name, help, ConstGauge::new(value));
    }
}

fn register_network(registry: &mut Registry, stats: &NetStats) {
    let [frames, bytes, refused] = std::array::from_fn(|_| Labelled::<Counter>::default());
    let (up, rtt) = (Labelled::<Gauge>::default(), Labelled::<FloatGauge>::default());
    for peer in &stats.peers {
        let labels = vec![("peer", peer.key.to_string())];
        up.get_or_create(&labels).set(peer.up.into());
        if let Some(time) = peer.rtt {
            rtt.get_or_create(&labels).set(time.as_secs_f64());
        }
        // Summed over peers: a series for each would grow with the square of the network.
        for stats in &peer.channels {
            let flows =
                [("sent", stats.sent), ("received", stats.received), ("dropped", stats.dropped)];
            for (flow, traffic) in flows {
                let labels = vec![("channel", stats.channel.name().into()), ("flow", flow.into())];
                frames.get_or_create(&labels).inc_by(traffic.frames);
                bytes.get_or_create(&labels).inc_by(traffic.bytes);
            }
        }
    }
    if let Some(guests) = &stats.guests {
        // Anyone can make a key, so a guest's is never a label.
        let guest_bytes = Labelled::<Counter>::default();
        for stats in &guests.channels {
            for (flow, traffic) in [("sent", stats.sent), ("received", stats.received)] {
                guest_bytes.get_or_create(&vec![("flow", flow.into())]).inc_by(traffic.bytes);
            }
        }
        registry.register(
            "guests",
            "Guests that are linked",
            ConstGauge::new(guests.linked as f64),
        );
        registry.register("guest_bytes", "Bytes in the frames of all guests", guest_bytes);
    }
    for (cause, count) in &stats.refused {
        refused.get_or_create(&vec![("cause", cause.name().into())]).inc_by(*count);
    }
    registry.register("link_up", "1 if there is a link to the peer", up);
    registry.register("link_rtt_seconds", "The link's round-trip time", rtt);
    registry.register("frames", "Frames sent, received, or dropped before sending", frames);
    registry.register("bytes", "Bytes in those frames", bytes);
    registry.register("handshakes_refused", "Handshakes that made no link", refused);
}
