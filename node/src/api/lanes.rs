//! Lanes: how they are doing, and each one's own history.

use std::sync::{MutexGuard, PoisonError};

use axum::Json;
use axum::extract::State;
use quorate_actors::{Fatal, LaneId, LaneStatus, LaneTotals};
use quorate_core::Height;
use quorate_ledger::Catalog;

use super::access::Viewer;
use super::error::{ApiError, InPath, InQuery, NoQuery};
use super::json::{Code, LaneBlockReply, LaneBlocksQuery, LaneBlocksReply, LaneReport, LanesReply};
use super::{Backend, Shared, kept, page};
use crate::storage::{LaneBlock, LaneStore, PAGE_IDS};

/// `GET /v1/consensus/lanes`
pub(super) async fn status(
    State(api): Shared,
    _: InQuery<NoQuery>,
) -> Result<Json<LanesReply>, ApiError> {
    let statuses = api.backend.node.lanes().await?;
    let catalog = api.backend.catalog();
    let report = |status: LaneStatus| {
        let LaneStatus { lane, pending, pending_bytes, pending_teu, queued, queue_limit, totals } =
            status;
        let LaneTotals { transactions, chunks, bytes, teu, deferrals, refused } = totals;
        Some(LaneReport {
            lane: catalog.lane(lane.id)?.clone(),
            pending,
            pending_bytes,
            pending_teu,
            queued,
            queue_limit,
            transactions,
            chunks,
            bytes,
            teu,
            deferrals,
            refused,
        })
    };
    Ok(Json(LanesReply {
        revision: catalog.revision,
        lanes: statuses.into_iter().filter_map(report).collect(),
        retired: catalog.retired.clone(),
        dataspaces: catalog.dataspaces.clone(),
    }))
}

/// The lane with this alias or id, if `viewer` may see it. A retired lane has only its id.
pub(super) fn visible(catalog: &Catalog, viewer: &Viewer, name: &str) -> Result<LaneId, ApiError> {
    let retired = name.parse().ok().filter(|id| catalog.retired_lane(*id).is_some());
    let lane = retired.map_or_else(|| catalog.lane_named(name).map(|lane| lane.id), Ok);
    let lane = lane.map_err(|cause| ApiError::new(Code::NotFound, cause))?;
    viewer.check_lane(catalog, lane).map(|()| lane)
}

/// `GET /v1/lanes/{lane}/blocks`
pub(super) async fn blocks(
    State(api): Shared,
    viewer: Viewer,
    InPath(name): InPath<String>,
    InQuery(query): InQuery<LaneBlocksQuery>,
) -> Result<Json<LaneBlocksReply>, ApiError> {
    let lane = visible(&api.backend.catalog(), &viewer, &name)?;
    let limit = page::size(query.limit)? as usize;
    let read = move |backend: &Backend| {
        backend.store_lanes()?;
        let mut store = backend.lane_store();
        Ok(store.blocks(lane, query.from, limit)?.map(|blocks| (store.height(), blocks)))
    };
    let (height, blocks) = api.read_on(&api.index_readers, read).await?.ok_or_else(|| {
        ApiError::new(Code::Unavailable, "the lane's files were damaged, and are being rebuilt")
    })?;
    let first_height = api.backend.archive.first_summary();
    kept::check(&api, query.from)?;
    let ids: usize = blocks.iter().map(|block| block.transactions.len()).sum();
    let cut_short = blocks.len() == limit || ids >= PAGE_IDS;
    let next =
        blocks.last().filter(|last| cut_short && last.height < height).map(|it| it.height + 1);
    let reply = |LaneBlock { height, value, summary, transactions }| LaneBlockReply {
        height,
        hash: value,
        totals: summary.into(),
        transactions,
    };
    Ok(Json(LaneBlocksReply {
        lane,
        first_height,
        height,
        blocks: blocks.into_iter().map(reply).collect(),
        next,
    }))
}

impl Backend {
    fn lane_store(&self) -> MutexGuard<'_, LaneStore> {
        self.lanes.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The last block that the stored lanes have followed.
    pub fn lanes_height(&self) -> Height {
        self.lane_store().height()
    }

    /// Spares the next start from following the last blocks again.
    pub fn sync_lanes(&self) -> Result<(), Fatal> {
        self.lane_store().sync()
    }

    /// Takes the stored lanes a step towards the tip, and gives the height that they reach.
    pub fn store_lanes(&self) -> Result<Height, Fatal> {
        let mut store = self.lane_store();
        // The tip is read first, so that the catalog has every lane of the blocks up to it.
        let tip = self.node.tip().borrow().height;
        let catalog = self.catalog();
        let live = catalog.lanes.iter().map(|lane| (lane.id, lane.alias.clone()));
        let aliases: Vec<_> =
            live.chain(catalog.retired.iter().map(|lane| (lane.id, lane.alias.clone()))).collect();
        store.follow(tip, &aliases).map(|()| store.height())
    }
}
