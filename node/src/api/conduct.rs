//! How validators have behaved: recorded offences, and each one's proposals and votes.

use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use prometheus_client::metrics::counter::ConstCounter;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;
use quorate_actors::to_bytes;
use quorate_ledger::{Conviction, LedgerReader};

use super::error::{ApiError, InQuery};
use super::json::{
    Code, EpochParticipation, OffencesQuery, OffencesReply, ParticipationQuery, ParticipationReply,
    RecordedOffence, ValidatorParticipation,
};
use super::metrics::Labelled;
use super::{Api, Backend, Shared, page};
use crate::storage::{EpochRecord, RECORDED_EPOCHS, ValidatorRecord};

/// `GET /v1/evidence`
pub(super) async fn offences(
    State(api): Shared,
    InQuery(query): InQuery<OffencesQuery>,
) -> Result<Json<OffencesReply>, ApiError> {
    let ledger = api.ledger("records no evidence; /v1/consensus/status has this node's own")?;
    let limit = u64::from(page::size(query.limit)?);
    let read = move |_: &Backend| {
        let count = ledger.convictions()?;
        let from = query.from.unwrap_or(count.saturating_sub(limit));
        let mut evidence = Vec::new();
        let end = count.min(from.saturating_add(limit));
        for number in from..end {
            evidence.extend(ledger.conviction(number)?.map(|it| recorded(number, &it)));
        }
        Ok(OffencesReply { count, evidence, next: (end < count).then_some(end) })
    };
    api.read_stored(read).await.map(Json)
}

fn recorded(number: u64, conviction: &Conviction) -> RecordedOffence {
    let &Conviction { offender, ref evidence, reporter, height, time_ms, slashed } = conviction;
    RecordedOffence {
        number,
        offender,
        offence: conviction.offence().to_owned(),
        epoch: evidence.epoch.0,
        view: evidence.first.statement.view().0,
        height,
        time_ms,
        reporter,
        slashed: slashed.map(|amount| amount.to_string()),
        hex: to_bytes(evidence),
    }
}

/// `GET /v1/consensus/participation`
pub(super) async fn participation(
    State(api): Shared,
    InQuery(query): InQuery<ParticipationQuery>,
) -> Result<Json<ParticipationReply>, ApiError> {
    let most = query.epochs.unwrap_or(RECORDED_EPOCHS);
    if !(1..=RECORDED_EPOCHS).contains(&most) {
        let detail = format!("epochs must be from 1 to {RECORDED_EPOCHS}");
        return Err(ApiError::new(Code::BadRequest, detail));
    }
    api.read_on(&api.index_readers, |backend| backend.participation.follow()).await?;
    let records = api.backend.participation.records();
    let epochs = records.epochs.iter().rev().take(most).map(epoch).collect();
    Ok(Json(ParticipationReply { height: records.height, epochs }))
}

fn epoch(record: &EpochRecord) -> EpochParticipation {
    let validator = |&ValidatorRecord { key, proposed, missed, votes }: &_| {
        ValidatorParticipation { key, proposed, missed, votes }
    };
    EpochParticipation {
        epoch: record.epoch.0,
        first_height: record.first_height,
        blocks: record.blocks,
        certificates: record.certificates,
        validators: record.validators.iter().map(validator).collect(),
    }
}

/// The metrics of both, for the present epoch.
pub(super) async fn register(registry: &mut Registry, api: &Arc<Api>) -> Result<(), ApiError> {
    let count =
        |backend: &Backend| backend.ledger.as_ref().map_or(Ok(0), LedgerReader::convictions);
    let offences = ConstCounter::new(api.read_on(&api.health_readers, count).await?);
    registry.register("offences_recorded", "Offences that the chain has recorded", offences);

    type Figure = (&'static str, &'static str, fn(&ValidatorRecord) -> u64);
    let figures: [Figure; 3] = [
        ("validator_proposed", "Committed blocks that it made in this epoch", |it| it.proposed),
        ("validator_missed", "Its turns in this epoch that were passed over", |it| it.missed),
        ("validator_votes", "This node's certificates of this epoch with its vote", |it| it.votes),
    ];
    let records = api.backend.participation.records();
    for (name, help, read) in figures {
        let family = Labelled::<Gauge>::default();
        for validator in records.epochs.back().iter().flat_map(|epoch| &epoch.validators) {
            let labels = vec![("validator", validator.key.to_string())];
            family.get_or_create(&labels).set(read(validator) as i64);
        }
        registry.register(name, help, family);
    }
    Ok(())
}
