//! Proofs as the bytes that the core's light client takes. Each reply stands alone.

use std::sync::Arc;

use axum::extract::State;
use quorate_actors::{
    BlockSummary, CommitProof, DataspaceId, EpochEnd, Fatal, lane_of_each, to_bytes,
};
use quorate_core::light::{TransactionProof, VERSION};
use quorate_core::{Block, Digest, Height, PublicKey};
use quorate_ledger::{LedgerReader, Reading, check_key};

use super::access::Viewer;
use super::error::{ApiError, InPath, InQuery, NoQuery};
use super::fate::{self, Fate};
use super::json::{Code, ProofQuery, ReadQuery};
use super::{Api, Backend, Shared, blocks, kept, reads, relay};
use crate::client::block_proof;

/// `GET /v1/light/epochs/{epoch}`
pub(super) async fn epoch(
    State(api): Shared,
    InPath(epoch): InPath<u64>,
    _: InQuery<NoQuery>,
) -> Result<Vec<u8>, ApiError> {
    let EpochEnd { block, proof, next_validators } = relay::beginning_of(&api, epoch).await?;
    let head = encode_head(block, &[], proof).map_err(|why| ApiError::new(Code::Internal, why))?;
    Ok([head, to_bytes(&next_validators)].concat())
}

/// `GET /v1/light/blocks/{height}`
pub(super) async fn block(
    State(api): Shared,
    InPath(height): InPath<String>,
    _: InQuery<NoQuery>,
) -> Result<Vec<u8>, ApiError> {
    let height = match (height.as_str(), height.parse()) {
        ("latest", _) => api.tip().height,
        (_, Ok(height @ 1..)) => height,
        _ => {
            let detail = "a certified block has a height of 1 or more; give one, or `latest`";
            return Err(ApiError::new(Code::BadRequest, detail));
        }
    };
    blocks::check_reached(&api, height)?;
    certified(&api, height, |_, _| Ok(())).await
}

/// `GET /v1/light/transactions/{id}`
pub(super) async fn transaction(
    State(api): Shared,
    viewer: Viewer,
    InPath(id): InPath<Digest>,
    _: InQuery<NoQuery>,
) -> Result<Vec<u8>, ApiError> {
    let tip = api.tip().height;
    match fate::commits_of(&api, vec![id]).await?.pop().flatten() {
        // One in a restricted lane looks like one that does not exist.
        Some(Fate::Committed { height, lane, .. })
            if viewer.sees_lane(&api.backend.catalog(), lane) =>
        {
            certified(&api, height, move |summary, bytes| prove(summary, id, bytes)).await
        }
        _ => {
            let first = api.backend.archive.first_summary();
            let detail = format!(
                "transaction {id} is in none of this node's blocks, from {first} to {tip}; only a \
                 committed transaction has a proof"
            );
            Err(ApiError::new(Code::NotFound, detail).at_height(tip))
        }
    }
}

/// `GET /v1/light/kv/{key}`
pub(super) async fn key(
    State(api): Shared,
    viewer: Viewer,
    InPath(key): InPath<String>,
    InQuery(query): InQuery<ProofQuery>,
) -> Result<Vec<u8>, ApiError> {
    check_key(&key).map_err(|cause| ApiError::new(Code::BadRequest, cause))?;
    state(&api, &viewer, query, move |ledger, at| ledger.entry_in(at, &key, true)).await
}

/// `GET /v1/light/accounts/{id}`
pub(super) async fn account(
    State(api): Shared,
    viewer: Viewer,
    InPath(id): InPath<PublicKey>,
    InQuery(query): InQuery<ProofQuery>,
) -> Result<Vec<u8>, ApiError> {
    state(&api, &viewer, query, move |ledger, at| ledger.account_in(at, &id, true)).await
}

async fn state<T: Send + 'static>(
    api: &Arc<Api>,
    viewer: &Viewer,
    ProofQuery { dataspace, min_height }: ProofQuery,
    read: impl FnOnce(&LedgerReader, DataspaceId) -> Result<Reading<T>, Fatal> + Send + 'static,
) -> Result<Vec<u8>, ApiError> {
    let dataspace = dataspace.map(|id| id.to_string());
    let query = ReadQuery { dataspace, min_height, ..ReadQuery::default() };
    let Reading { height, proof, .. } = reads::reading(api, Some(viewer), query, read).await?;
    let head = certified(api, height, |_, _| Ok(())).await?;
    Ok([head, proof.unwrap_or_default()].concat())
}

/// The proof of the committed block at `height`, and then what `append` adds to it.
async fn certified(
    api: &Arc<Api>,
    height: Height,
    append: impl FnOnce(&BlockSummary, &mut Vec<u8>) -> Result<(), Fatal> + Send + 'static,
) -> Result<Vec<u8>, ApiError> {
    if height == 0 {
        let detail = "there is no certified block before the chain's first transaction; send one";
        return Err(ApiError::new(Code::Unavailable, detail).at_height(0));
    }
    let read = move |backend: &Backend| {
        let Some(proof) = backend.archive.proof(height)? else { return Ok(None) };
        let summary = blocks::summary(backend, height)?;
        let above = height + 1..=proof.certificate.ballot.height;
        let descendants = above.map(|height| Ok(blocks::summary(backend, height)?.block));
        let descendants = descendants.collect::<Result<Vec<_>, Fatal>>()?;
        let mut bytes = encode_head(summary.block, &descendants, proof)?;
        append(&summary, &mut bytes).map(|()| Some(bytes))
    };
    kept::read(api, height, read).await?.ok_or_else(|| kept::uncertified(api, height))
}

fn encode_head(block: Block, descendants: &[Block], proof: CommitProof) -> Result<Vec<u8>, Fatal> {
    let proof = block_proof(block, descendants, proof)
        .map_err(|why| Fatal(format!("block {}: {why}", block.header.height)))?;
    Ok(to_bytes(&(VERSION, proof)))
}

fn prove(summary: &BlockSummary, id: Digest, bytes: &mut Vec<u8>) -> Result<(), Fatal> {
    let BlockSummary { block, outcomes, lanes } = summary;
    let placed = || outcomes.iter().zip(lane_of_each(lanes).map(|summary| summary.lane));
    let (outcome, lane) = placed().find(|(outcome, _)| outcome.id == id).ok_or_else(|| {
        Fatal(format!("the index puts {id} in block {}, which lacks it", block.header.height))
    })?;
    let own = placed().filter(|(_, other)| *other == lane);
    let ids: Vec<_> = own.map(|(outcome, _)| outcome.id).collect();
    let turn = ids.iter().take_while(|other| **other != id).count() as u32;
    let hashes: Vec<_> = outcomes.iter().map(|outcome| Digest::of(&outcome.receipt)).collect();
    let sink = |piece: &[u8]| bytes.extend_from_slice(piece);
    TransactionProof::encode(lanes, (lane, turn), &ids, (&outcome.receipt[..], &hashes), sink);
    Ok(())
}
