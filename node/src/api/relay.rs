//! Proofs for those who hold only genesis: how an epoch began, and a lane's relay envelope.

use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use quorate_actors::{
    BlockSummary, CommitProof, EpochEnd, Fatal, LaneId, RelayCommittee, transaction_receipts_root,
};
use quorate_core::{Epoch, Height};
use quorate_ledger::settlement_receipts;

use super::access::Viewer;
use super::error::{ApiError, InPath, InQuery, NoQuery};
use super::json::{BareBlock, Code, EpochChange, RELAY_VERSION, RelayEnvelope, RelaySignature};
use super::{Api, Backend, Shared, blocks, kept, lanes};
use crate::client::relay_claim;

/// `GET /v1/epochs/{epoch}`
pub(super) async fn epoch(
    State(api): Shared,
    InPath(epoch): InPath<u64>,
    _: InQuery<NoQuery>,
) -> Result<Json<EpochChange>, ApiError> {
    Ok(Json(change_at(&beginning_of(&api, epoch).await?)))
}

/// The end of the epoch before `epoch`.
pub(super) async fn beginning_of(api: &Arc<Api>, epoch: u64) -> Result<EpochEnd, ApiError> {
    let before = epoch.checked_sub(1).map(Epoch);
    let before =
        before.ok_or_else(|| ApiError::new(Code::NotFound, "epoch 0 begins with genesis"))?;
    let end = api.read_stored(move |backend| backend.archive.epoch_end(before)).await?;
    let absent =
        || ApiError::new(Code::NotFound, format!("epoch {epoch} has not begun on this node"));
    end.ok_or_else(absent)
}

fn change_at(end: &EpochEnd) -> EpochChange {
    let validators = end.next_validators.keys().iter().map(|&keys| keys.into()).collect();
    EpochChange { block: end.block.into(), certificate: (&end.proof).into(), validators }
}

/// `GET /v1/lanes/{lane}/relay/{height}`
pub(super) async fn envelope(
    State(api): Shared,
    viewer: Viewer,
    InPath((name, height)): InPath<(String, Height)>,
    _: InQuery<NoQuery>,
) -> Result<Json<RelayEnvelope>, ApiError> {
    let lane = lanes::visible(&api.backend.catalog(), &viewer, &name)?;
    blocks::check_reached(&api, height)?;
    let read = move |backend: &Backend| {
        backend
            .archive
            .proof(height)?
            .map(|proof| unsigned(backend, lane, height, proof))
            .transpose()
    };
    let unsigned = match kept::read(&api, height, read).await? {
        None if height > 0 => return Err(kept::uncertified(&api, height)),
        unsigned => unsigned.flatten(),
    };
    let (mut envelope, committee) = unsigned.ok_or_else(|| {
        ApiError::new(Code::NotFound, format!("lane {lane} has no transactions in block {height}"))
    })?;
    let claim = relay_claim(&envelope).expect("it was made from a summary and a certificate");
    let (limit_ms, needed, members) =
        (api.config.read_wait_ms, committee.threshold, committee.members.len());
    let signatures = api.within(limit_ms, api.backend.node.attest(claim, committee)).await.ok_or_else(|| {
        let detail = format!("fewer than {needed} of the {members} members of the relay committee signed in {limit_ms} ms");
        ApiError::new(Code::Unavailable, detail)
    })??;
    envelope.signatures =
        signatures.into_iter().map(|(key, signature)| RelaySignature { key, signature }).collect();
    Ok(Json(envelope))
}

fn unsigned(
    backend: &Backend,
    lane: LaneId,
    height: Height,
    proof: CommitProof,
) -> Result<Option<(RelayEnvelope, RelayCommittee)>, Fatal> {
    let BlockSummary { block, outcomes, lanes } = blocks::summary(backend, height)?;
    let Some(summary) = lanes.iter().find(|summary| summary.lane == lane) else { return Ok(None) };

    let (mut epochs, mut epoch) = (Vec::new(), backend.genesis_epoch.clone());
    while epoch.number < proof.epoch {
        let lacking = || Fatal(format!("the log lacks the end of epoch {}", epoch.number));
        let end = backend.archive.epoch_end(epoch.number)?.ok_or_else(lacking)?;
        epochs.push(change_at(&end));
        epoch = end.next_epoch();
    }
    let above = height + 1..=proof.certificate.ballot.height;
    let descendants =
        above.map(|height| Ok(BareBlock::from(blocks::summary(backend, height)?.block)));
    let settlements = settlement_receipts(
        lane,
        &lanes,
        outcomes.iter().map(|outcome| (outcome.id, &outcome.receipt[..])),
    )
    .map_err(|cause| {
        Fatal::during(format_args!("reading the receipts of block {height}"), cause)
    })?;
    let receipts: Vec<_> = outcomes.into_iter().map(|outcome| outcome.receipt).collect();
    let envelope = RelayEnvelope {
        version: RELAY_VERSION,
        chain_id: backend.chain.id.clone(),
        genesis_hash: backend.chain.genesis,
        epochs,
        block: block.into(),
        descendants: descendants.collect::<Result<_, Fatal>>()?,
        certificate: (&proof).into(),
        lane: (*summary).into(),
        lane_digests: lanes.iter().map(|lane| lane.digest()).collect(),
        transaction_receipts_root: transaction_receipts_root(&receipts),
        settlements: settlements.into_iter().map(Into::into).collect(),
        signatures: Vec::new(),
    };
    Ok(Some((envelope, RelayCommittee::of(&epoch, summary))))
}
