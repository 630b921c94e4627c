//! Reads of the stake, the validators that it has elected and those that it is about to.

use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use prometheus_client::metrics::gauge::ConstGauge;
use prometheus_client::registry::Registry;
use quorate_actors::Fatal;
use quorate_core::PublicKey;
use quorate_ledger::{
    AccountStake, CandidatePage, LedgerReader, SetView, StakingOverview, StakingReader,
};

use super::error::{ApiError, InPath, InQuery};
use super::json::{CandidatesQuery, Code, StakingQuery};
use super::{Api, Backend, Shared, page};

type Reply<T> = Result<Json<T>, ApiError>;

impl Backend {
    /// The reader of the stake, on a chain that has any.
    pub fn staking(&self) -> Option<&StakingReader> {
        self.ledger.as_ref().and_then(LedgerReader::staking)
    }
}

async fn read<T: Send + 'static>(
    api: &Arc<Api>,
    StakingQuery { min_height }: StakingQuery,
    read: impl FnOnce(&StakingReader) -> Result<T, Fatal> + Send + 'static,
) -> Reply<T> {
    let staking = api.backend.staking().cloned().ok_or_else(|| {
        let detail = "the chain is permissioned, and has no staking; see `quorate validators`";
        ApiError::new(Code::UnknownRoute, detail)
    })?;
    api.reach(min_height.unwrap_or(0)).await?;
    api.read_stored(move |_| read(&staking)).await.map(Json)
}

/// `GET /v1/staking`
pub(super) async fn overview(
    State(api): Shared,
    InQuery(query): InQuery<StakingQuery>,
) -> Reply<StakingOverview> {
    read(&api, query, StakingReader::overview).await
}

/// `GET /v1/staking/candidates`
pub(super) async fn candidates(
    State(api): Shared,
    InQuery(CandidatesQuery { from, limit, min_height }): InQuery<CandidatesQuery>,
) -> Reply<CandidatePage> {
    let limit = page::size(limit)?;
    read(&api, StakingQuery { min_height }, move |staking| staking.candidates(from, limit)).await
}

/// `GET /v1/staking/accounts/{id}`
pub(super) async fn account(
    State(api): Shared,
    InPath(id): InPath<PublicKey>,
    InQuery(query): InQuery<StakingQuery>,
) -> Reply<AccountStake> {
    read(&api, query, move |staking| staking.account(&id)).await
}

/// `GET /v1/staking/validators`
pub(super) async fn validators(
    State(api): Shared,
    InQuery(query): InQuery<StakingQuery>,
) -> Reply<SetView> {
    read(&api, query, StakingReader::validators).await
}

/// `GET /v1/staking/next`
pub(super) async fn next(
    State(api): Shared,
    InQuery(query): InQuery<StakingQuery>,
) -> Reply<SetView> {
    read(&api, query, |staking| staking.likely_next().map(Arc::unwrap_or_clone)).await
}

/// Adds the totals to the metrics, on a chain under stake.
pub(super) async fn register(registry: &mut Registry, api: &Arc<Api>) -> Result<(), ApiError> {
    let overview = |backend: &Backend| backend.staking().map(StakingReader::overview).transpose();
    let Some(totals) = api.read_on(&api.health_readers, overview).await? else { return Ok(()) };
    for (name, help, value) in [
        ("candidates", "Candidates, jailed ones included", totals.candidates.into()),
        ("nominators", "Nominators", totals.nominators.into()),
        ("bonded", "Tokens that are bonded", totals.bonded),
        ("unbonding", "Tokens that are unbonding, or wait to be withdrawn", totals.unbonding),
        ("rewards_due", "Fees that have yet to be paid out", totals.rewards_due),
        ("burnt", "Stake that was slashed or paid a fee", totals.burnt),
        ("next_election_height", "Where the next election takes effect", totals.next_election),
    ] {
        registry.register(name, help, ConstGauge::new(value as f64));
    }
    Ok(())
}
