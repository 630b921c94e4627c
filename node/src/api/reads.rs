//! Reads of the ledger's keys, accounts and catalog.

use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use quorate_actors::{DataspaceId, Fatal};
use quorate_core::{Height, PublicKey};
use quorate_ledger::{Entry, LedgerReader, Reading, UNIVERSAL, check_key};

use super::access::Viewer;
use super::error::{ApiError, InPath, InQuery};
use super::json::{
    AccountReply, CatalogQuery, CatalogReply, Code, Consistency, KvReply, ReadQuery, StateProof,
};
use super::{Api, Shared};

/// `GET /v1/kv/{key}`
pub(super) async fn key(
    State(api): Shared,
    viewer: Viewer,
    InPath(key): InPath<String>,
    InQuery(query): InQuery<ReadQuery<String>>,
) -> Result<Json<KvReply>, ApiError> {
    check_key(&key).map_err(|cause| ApiError::new(Code::BadRequest, cause))?;
    let wanted = key.clone();
    let entry = move |ledger: &LedgerReader, at| ledger.entry_in(at, &wanted, query.proof);
    let (Entry { owner, version, value }, height, proof) =
        read(&api, Some(&viewer), query, format!("key {key:?}"), entry).await?;
    let (value, value_hex) = match String::from_utf8(value) {
        Ok(text) => (Some(text), None),
        Err(binary) => (None, Some(hex::encode(binary.as_bytes()))),
    };
    Ok(Json(KvReply { key, value, value_hex, version, owner, height, proof }))
}

/// `GET /v1/accounts/{id}`
pub(super) async fn account(
    State(api): Shared,
    viewer: Viewer,
    InPath(id): InPath<PublicKey>,
    InQuery(query): InQuery<ReadQuery<String>>,
) -> Result<Json<AccountReply>, ApiError> {
    let account = move |ledger: &LedgerReader, at| ledger.account_in(at, &id, query.proof);
    let (account, height, proof) =
        read(&api, Some(&viewer), query, format!("account {id}"), account).await?;
    Ok(Json(AccountReply { id, balance: account.balance, height, proof }))
}

/// `GET /v1/catalog`
pub(super) async fn catalog(
    State(api): Shared,
    InQuery(CatalogQuery { proof, min_height, consistency }): InQuery<CatalogQuery>,
) -> Result<Json<CatalogReply>, ApiError> {
    let query = ReadQuery { dataspace: None, proof, min_height, consistency };
    let catalog = move |ledger: &LedgerReader, _| ledger.read_catalog(query.proof);
    let (catalog, height, proof) = read(&api, None, query, "catalog".to_owned(), catalog).await?;
    let validators = api.backend.ledger.as_ref().map(LedgerReader::roster);
    let validators = validators.iter().flat_map(|roster| &roster.members);
    let validators = validators.map(quorate_ledger::Member::node).collect();
    Ok(Json(CatalogReply { catalog, validators, height, proof }))
}

fn dataspace_of(ledger: &LedgerReader, query: &ReadQuery<String>) -> Result<DataspaceId, ApiError> {
    let Some(name) = &query.dataspace else { return Ok(UNIVERSAL) };
    let found = ledger.catalog().dataspace_named(name).map(|dataspace| dataspace.id);
    found.map_err(|cause| ApiError::new(Code::BadRequest, cause))
}

/// As [`reading`]. If `what` is absent, the error is a 404.
async fn read<T: Send + 'static>(
    api: &Arc<Api>,
    viewer: Option<&Viewer>,
    query: ReadQuery<String>,
    what: String,
    read: impl FnOnce(&LedgerReader, DataspaceId) -> Result<Reading<T>, Fatal> + Send + 'static,
) -> Result<(T, Height, Option<StateProof>), ApiError> {
    let Reading { height, state_root, value, proof } = reading(api, viewer, query, read).await?;
    let proof = proof.map(|hex| StateProof { state_root, hex });
    let Some(value) = value else {
        let absent =
            ApiError::new(Code::NotFound, format!("there is no {what} at height {height}"));
        return Err(absent.at_height(height).with_proof(proof));
    };
    Ok((value, height, proof))
}

/// Reads from a state as new as `query` asks. Only what is in no dataspace, and so is public, is
/// read without a `viewer`.
pub(super) async fn reading<T: Send + 'static>(
    api: &Arc<Api>,
    viewer: Option<&Viewer>,
    query: ReadQuery<String>,
    read: impl FnOnce(&LedgerReader, DataspaceId) -> Result<Reading<T>, Fatal> + Send + 'static,
) -> Result<Reading<T>, ApiError> {
    let ledger = api.ledger("has no keys or accounts, and no catalog")?;
    wait_until_fresh(api, query.consistency, query.min_height).await?;
    let dataspace = dataspace_of(&ledger, &query)?;
    let reading = api.read_stored(move |_| read(&ledger, dataspace)).await?;
    // The state moves just ahead of the tip, and the client may ask for this block next.
    api.reach(reading.height).await?;
    // Checked after the read, against a catalog that is at least as new as what was read.
    if let Some(viewer) = viewer {
        viewer.check_dataspace(&api.backend.catalog(), dataspace)?;
    }
    Ok(reading)
}

/// Waits until the state is as new as a read asks.
pub(super) async fn wait_until_fresh(
    api: &Api,
    consistency: Consistency,
    min_height: Option<Height>,
) -> Result<(), ApiError> {
    if consistency == Consistency::Linearizable {
        let limit_ms = api.config.read_wait_ms;
        api.within(limit_ms, api.backend.node.read_barrier()).await.ok_or_else(|| {
            let detail = format!(
                "could not confirm with a quorum of validators, within {limit_ms} ms, that this \
                 node is up to date; see /readyz"
            );
            ApiError::new(Code::Unavailable, detail)
        })??;
    }
    api.reach(min_height.unwrap_or(0)).await
}
