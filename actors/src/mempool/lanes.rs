//! Following the lanes from epoch to epoch, and reporting on them.

use std::sync::Arc;

use actix::Context;

use super::batch::{Origin, Slot, Source};
use super::{Mempool, dropped};
use crate::messages::AskLanes;
use crate::{ExecutedBlock, Lane, LaneStatus, Routing, ValidatorSet};

impl Mempool {
    pub(super) fn count_lanes(&mut self, block: &ExecutedBlock) {
        for summary in &block.lanes {
            let totals = self.totals.entry(summary.lane).or_default();
            totals.transactions += u64::from(summary.transactions);
            totals.chunks += u64::from(summary.chunks());
            totals.bytes += u64::from(summary.bytes);
            totals.teu += summary.teu;
        }
    }

    /// Routes all that is pending afresh, and drops what the epoch's lanes or limits rule out.
    pub(super) fn begin_epoch(
        &mut self,
        validators: &ValidatorSet,
        routing: Arc<dyn Routing>,
        context: &mut Context<Self>,
    ) {
        self.flush_intake(context);
        self.routing = routing;
        self.validators = validators.nodes().collect();
        self.pool.quotas.share_among(validators.size(), self.routing.lanes().len());
        self.totals.retain(|id, _| self.routing.lanes().iter().any(|lane| lane.id == *id));
        let unroutable = self.pool.reroute(&*self.routing);
        self.drop_pending(unroutable, dropped::UNROUTABLE);
        self.drop_pending(self.over_limits(self.pool.ready()), dropped::OVER_LIMITS);
    }

    pub(super) fn lanes(&mut self, AskLanes { reply }: AskLanes, _: &mut Context<Self>) {
        let status = |&lane: &Lane| LaneStatus {
            lane,
            pending: 0,
            pending_bytes: 0,
            pending_teu: 0,
            queued: self
                .pool
                .quotas
                .load(Origin { source: Source::Clients, lane: lane.id })
                .transactions,
            queue_limit: self.pool.quotas.limit(Source::Clients).transactions,
            totals: self.totals.get(&lane.id).copied().unwrap_or_default(),
        };
        let mut lanes: Vec<_> = self.routing.lanes().iter().map(status).collect();
        for batch in self.pool.ready() {
            for (position, transaction) in batch.with(Slot::Owned) {
                if let Some(route) = batch.routes[position]
                    && let Ok(index) =
                        lanes.binary_search_by_key(&route.lane, |status| status.lane.id)
                {
                    lanes[index].pending += 1;
                    lanes[index].pending_bytes += transaction.bytes.len();
                    lanes[index].pending_teu += u64::from(route.teu);
                }
            }
        }
        let _ = reply.send(lanes);
    }
}
