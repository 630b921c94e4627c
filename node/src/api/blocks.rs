//! Committed blocks.

use axum::Json;
use axum::extract::State;
use quorate_actors::{BlockSummary, Fatal, Outcome, lane_of_each, transaction_receipts_root};
use quorate_core::Height;

use super::access::Viewer;
use super::error::{ApiError, InPath, InQuery, NoQuery};
use super::fate::Fate;
use super::json::{
    BlockReply, BlockTransactionsReply, BlocksQuery, BlocksReply, Code, DataspacePart, ListedBlock,
    ListedTransaction, PageQuery,
};
use super::{Api, Backend, Shared, kept, page};

/// A page of blocks ends early once they hold this many transactions, a full block by default. A
/// header shares its record and checksum with the block's receipts, so those are all read.
const PAGE_TRANSACTIONS: u64 = 20_000;

/// `GET /v1/blocks`
pub(super) async fn list(
    State(api): Shared,
    InQuery(BlocksQuery { before, limit }): InQuery<BlocksQuery>,
) -> Result<Json<BlocksReply>, ApiError> {
    let (size, height) = (page::size(limit)? as usize, api.tip().height);
    let end = before.unwrap_or(Height::MAX).min(height + 1);
    let read = move |backend: &Backend| {
        let (mut blocks, mut transactions) = (Vec::new(), 0);
        for height in (backend.archive.first_summary()..end).rev().take(size) {
            let block = match listed(backend, height) {
                // It was pruned a moment ago.
                Err(_) if height < backend.archive.first_summary() => break,
                block => block?,
            };
            blocks.push(block);
            transactions += u64::from(block.transaction_count);
            if transactions >= PAGE_TRANSACTIONS {
                break;
            }
        }
        let first_height = backend.archive.first_summary();
        let next = blocks.last().map(|last| last.height).filter(|last| *last > first_height);
        Ok(BlocksReply { height, first_height, blocks, next })
    };
    api.read_stored(read).await.map(Json)
}

fn listed(backend: &Backend, height: Height) -> Result<ListedBlock, Fatal> {
    let (block, proof) = (summary(backend, height)?.block, backend.archive.proof(height)?);
    Ok(ListedBlock {
        height,
        hash: block.value(),
        time_ms: block.header.time_ms,
        proposer: block.header.proposer,
        epoch: proof.as_ref().map(|proof| proof.epoch.0),
        view: proof.map(|proof| proof.certificate.ballot.view.0),
        transaction_count: block.header.payload.count,
        bytes: block.header.payload.bytes,
    })
}

/// `GET /v1/blocks/{height}/transactions`
pub(super) async fn transactions(
    State(api): Shared,
    viewer: Viewer,
    InPath(height): InPath<Height>,
    InQuery(PageQuery { from, limit }): InQuery<PageQuery>,
) -> Result<Json<BlockTransactionsReply>, ApiError> {
    let size = page::size(limit)?;
    check_reached(&api, height)?;
    let read = move |backend: &Backend| {
        if height == 0 {
            return Ok(BlockTransactionsReply { transactions: Vec::new(), next: None });
        }
        let BlockSummary { outcomes, lanes, .. } = summary(backend, height)?;
        let catalog = backend.catalog();
        let all = outcomes.into_iter().zip(lane_of_each(&lanes).map(|summary| summary.lane));
        let shown = all.filter(|(_, lane)| viewer.sees_lane(&catalog, *lane));
        let (outcomes, next) = page::cut(shown, from, size);
        let describe = |(Outcome { id, receipt, .. }, lane)| ListedTransaction {
            lane,
            transaction: Fate::Committed { height, lane, receipt }.reply(id),
        };
        Ok(BlockTransactionsReply {
            transactions: outcomes.into_iter().map(describe).collect(),
            next,
        })
    };
    kept::read(&api, height, read).await.map(Json)
}

/// `GET /v1/blocks/{height}`
pub(super) async fn block(
    State(api): Shared,
    viewer: Viewer,
    InPath(height): InPath<Height>,
    _: InQuery<NoQuery>,
) -> Result<Json<BlockReply>, ApiError> {
    check_reached(&api, height)?;
    let read = move |backend: &Backend| {
        let certificate = backend.archive.proof(height)?.as_ref().map(Into::into);
        Ok(BlockReply { certificate, ..uncertified(backend, &viewer, height)? })
    };
    kept::read(&api, height, read).await.map(Json)
}

pub(super) fn check_reached(api: &Api, height: Height) -> Result<(), ApiError> {
    let tip = api.tip().height;
    if height > tip {
        let detail = format!("there is no block {height} yet; this node is at height {tip}");
        return Err(ApiError::new(Code::NotFound, detail).at_height(tip));
    }
    Ok(())
}

/// The block at `height`, which is at most the tip's, without its certificate.
pub(super) fn uncertified(
    backend: &Backend,
    viewer: &Viewer,
    height: Height,
) -> Result<BlockReply, Fatal> {
    if height == 0 {
        return Ok(BlockReply::genesis(backend.genesis_epoch.start, backend.genesis_root.clone()?));
    }
    let BlockSummary { block, outcomes, lanes } = summary(backend, height)?;
    let catalog = backend.catalog();
    let hidden_lanes: Vec<_> = lanes
        .iter()
        .map(|summary| summary.lane)
        .filter(|lane| !viewer.sees_lane(&catalog, *lane))
        .collect();
    let shown = outcomes
        .iter()
        .zip(lane_of_each(&lanes))
        .filter(|(_, summary)| !hidden_lanes.contains(&summary.lane));
    let transactions = shown.map(|(outcome, _)| outcome.id).collect();
    let mut dropped_lanes = Vec::new();
    for summary in &lanes {
        if height <= backend.archive.dropped_through(summary.lane)? {
            dropped_lanes.push(summary.lane);
        }
    }
    let receipts: Vec<_> = outcomes.into_iter().map(|outcome| outcome.receipt).collect();
    Ok(BlockReply {
        height,
        hash: block.value(),
        parent: Some(block.header.parent),
        time_ms: block.header.time_ms,
        state_root: block.result.state_root,
        transactions,
        dataspaces: DataspacePart::all_of(&lanes),
        lanes: lanes.into_iter().map(Into::into).collect(),
        hidden_lanes,
        dropped_lanes,
        transaction_receipts_root: transaction_receipts_root(&receipts),
        header: Some(block.header.into()),
        result: Some(block.result.into()),
        certificate: None,
    })
}

/// The summary of a block that is known to be committed.
pub(super) fn summary(backend: &Backend, height: Height) -> Result<BlockSummary, Fatal> {
    let summary = backend.archive.summary(height)?;
    summary.ok_or_else(|| Fatal(format!("block {height} is committed, but the log lacks it")))
}
