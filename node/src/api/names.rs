//! Domain names: resolving, listing, the voters, and events as JSON.

use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use prometheus_client::metrics::gauge::ConstGauge;
use prometheus_client::registry::Registry;
use quorate_actors::Fatal;
use quorate_ledger::{DomainName, LedgerReader, NameCounts, NamePage, NameReading, NamesReader};

use super::access::Viewer;
use super::body::JsonBody;
use super::error::{ApiError, InPath, InQuery, NoQuery};
use super::hydration::Hydration;
use super::json::{
    Code, NamePageQuery, NameQuery, SignedEvents, SubmitQuery, TransactionReply, VotersReply,
};
use super::{Api, Backend, Shared, reads, transactions};

/// How many times as large as its bytes a transaction's JSON may be.
const JSON_FACTOR: usize = 4;

/// `GET /v1/names/{domain}`
pub(super) async fn resolve(
    State(api): Shared,
    hydration: Hydration,
    InPath(domain): InPath<String>,
    InQuery(query): InQuery<NameQuery>,
) -> Result<Json<NameReading>, ApiError> {
    let domain: DomainName = domain.parse().map_err(|why| ApiError::new(Code::BadRequest, why))?;
    let ledger = hydrated(&api, hydration).await?;
    reads::wait_until_fresh(&api, query.consistency, query.min_height).await?;
    let reading = read(&api, ledger, move |names| names.resolve(&domain, query.proof)).await?;
    // The state moves just ahead of the tip, and the client may ask for this block next.
    api.reach(reading.height).await?;
    Ok(Json(reading))
}

/// `GET /v1/names`
pub(super) async fn page(
    State(api): Shared,
    hydration: Hydration,
    InQuery(query): InQuery<NamePageQuery>,
) -> Result<Json<NamePage>, ApiError> {
    let ledger = hydrated(&api, hydration).await?;
    Ok(Json(read(&api, ledger, move |names| names.page(query.from)).await?))
}

/// `GET /v1/voters`
pub(super) async fn voters(
    State(api): Shared,
    hydration: Hydration,
    _: InQuery<NoQuery>,
) -> Result<Json<VotersReply>, ApiError> {
    let ledger = hydrated(&api, hydration).await?;
    let (electorate, height) = read(&api, ledger, |names| names.electorate()).await?;
    let (needed, policy) = (electorate.quorum(), electorate.policy);
    Ok(Json(VotersReply { voters: electorate.voters, needed, policy, height }))
}

/// `POST /v1/name-events`
pub(super) async fn submit(
    State(api): Shared,
    viewer: Viewer,
    query: InQuery<SubmitQuery>,
    body: JsonBody<SignedEvents>,
) -> Result<(StatusCode, Json<TransactionReply>), ApiError> {
    ledger(&api)?;
    let limit = JSON_FACTOR * api.backend.node.limits().max_transaction_bytes as usize;
    let transaction = body.read(&api, limit).await?.into_bytes();
    transactions::submit_one(State(api), viewer, query, transaction.into()).await
}

/// How many names there are, unless the application has none.
pub(super) async fn counts(api: &Arc<Api>) -> Result<Option<NameCounts>, ApiError> {
    let count =
        |backend: &Backend| backend.ledger.as_ref().map(|it| it.names().counts()).transpose();
    api.read_on(&api.health_readers, count).await
}

pub(super) async fn register(registry: &mut Registry, api: &Arc<Api>) -> Result<(), ApiError> {
    let Some(NameCounts { domains, claims, votes }) = counts(api).await? else { return Ok(()) };
    for (name, help, value) in [
        ("domains", "Domains with a claim or a vote", domains),
        ("claims", "Claims on domains", claims),
        ("votes", "Votes on domains, whether or not they count", votes),
    ] {
        registry.register(name, help, ConstGauge::new(value as f64));
    }
    Ok(())
}

fn ledger(api: &Api) -> Result<LedgerReader, ApiError> {
    api.ledger("has no names")
}

async fn hydrated(api: &Api, hydration: Hydration) -> Result<LedgerReader, ApiError> {
    let ledger = ledger(api)?;
    hydration.wait(api).await.map(|()| ledger)
}

async fn read<T: Send + 'static>(
    api: &Arc<Api>,
    ledger: LedgerReader,
    read: impl FnOnce(NamesReader) -> Result<T, Fatal> + Send + 'static,
) -> Result<T, ApiError> {
    api.read_stored(move |_| read(ledger.names())).await
}
