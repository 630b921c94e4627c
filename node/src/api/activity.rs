//! What the node has been doing: how long blocks took, and which views it gave up.

use std::collections::VecDeque;
use std::sync::{Mutex, MutexGuard, PoisonError};

use axum::Json;
use axum::extract::State;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;
use quorate_actors::{Event, system_time_ms};
use quorate_core::{Epoch, Reason, View};

use super::Shared;
use super::error::{InQuery, NoQuery};
use super::json::{ActivityReply, PastViewChange};
use super::metrics::Labelled;

/// Past this many, the oldest view change is forgotten.
const RECENT_VIEW_CHANGES: usize = 64;
const REASONS: [Reason; 6] = [
    Reason::Timeout,
    Reason::InvalidProposal,
    Reason::LeaderGone,
    Reason::NoQuorum,
    Reason::Joined,
    Reason::Restart,
];

pub(super) struct Activity {
    since_ms: u64,
    latency: Histogram,
    reasons: Labelled<Counter>,
    tally: Mutex<Tally>,
}

#[derive(Clone, Default)]
struct Tally {
    timed_blocks: u64,
    latency_ms: u64,
    /// View changes with their times, newest first.
    recent: VecDeque<(u64, Epoch, View, Reason)>,
    /// Those since the last commit that no missing link explains.
    fruitless: usize,
}

fn label(reason: Reason) -> Vec<(&'static str, String)> {
    vec![("reason", reason.name().to_owned())]
}

impl Activity {
    pub fn new() -> Self {
        let reasons = Labelled::<Counter>::default();
        // A series that first appears at 1 has no increase to alert on.
        for reason in REASONS {
            reasons.get_or_create(&label(reason)).inc_by(0);
        }
        let latency = Histogram::new(exponential_buckets(0.002, 2.0, 14));
        Self { since_ms: system_time_ms(), latency, reasons, tally: Mutex::default() }
    }

    fn tally(&self) -> MutexGuard<'_, Tally> {
        self.tally.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn note(&self, event: &Event) {
        let mut tally = self.tally();
        match *event {
            Event::Committed(ref executed) => {
                tally.fruitless = 0;
                let made_ms = executed.block.header.time_ms;
                // The age of an earlier block tells only how long this node was away.
                if made_ms >= self.since_ms {
                    let latency_ms = system_time_ms().saturating_sub(made_ms);
                    self.latency.observe(latency_ms as f64 / 1e3);
                    tally.timed_blocks += 1;
                    tally.latency_ms += latency_ms;
                }
            }
            Event::ViewChange { epoch, view, reason } => {
                self.reasons.get_or_create(&label(reason)).inc();
                tally.recent.truncate(RECENT_VIEW_CHANGES - 1);
                tally.recent.push_front((system_time_ms(), epoch, view, reason));
                if matches!(reason, Reason::Timeout | Reason::InvalidProposal | Reason::Joined) {
                    tally.fruitless += 1;
                }
            }
            Event::Dropped(_) => {}
        }
    }

    /// How many views since the last commit have ended although their leader was in reach.
    pub fn fruitless_views(&self) -> usize {
        self.tally().fruitless
    }

    pub fn register(&self, registry: &mut Registry) {
        let help = "The time from a block's making, by its leader's clock, to its commit here";
        registry.register("block_latency_seconds", help, self.latency.clone());
        let help = "Views that this node gave up, by reason";
        registry.register("view_change_reasons", help, self.reasons.clone());
    }
}

/// `GET /v1/consensus/activity`
pub(super) async fn totals(State(api): Shared, _: InQuery<NoQuery>) -> Json<ActivityReply> {
    let (activity, counters) = (&api.activity, api.backend.node.counters());
    let roster = api.backend.roster();
    let validators = roster.validators();
    let past = |(time_ms, epoch, view, reason): (u64, Epoch, View, Reason)| {
        let validators = validators.as_ref().filter(|_| epoch == roster.epoch);
        let leader = validators.map(|set| set.keys()[usize::from(set.leader(view))].node);
        let reason = reason.name().to_owned();
        PastViewChange { time_ms, epoch: epoch.0, view: view.0, leader, reason }
    };
    let Tally { timed_blocks, latency_ms, recent, .. } = activity.tally().clone();
    Json(ActivityReply {
        now_ms: system_time_ms(),
        since_ms: activity.since_ms,
        blocks: counters.blocks_committed.get(),
        transactions: counters.transactions_committed.get(),
        timed_blocks,
        latency_ms,
        view_changes: counters.view_changes.get(),
        recent_view_changes: recent.into_iter().map(past).collect(),
    })
}
