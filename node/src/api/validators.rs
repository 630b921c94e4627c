//! Who validates, who is online, and how a mute validator comes back.

use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use quorate_actors::{ConsensusStatus, NotReady, Role, system_time_ms};
use quorate_core::{Digest, PublicKey};
use quorate_ledger::{Contact, Roster};

use super::error::{ApiError, InQuery, NoQuery};
use super::json::{Code, NodeReport, ReadmissionReply, ValidatorsReply};
use super::{Backend, Shared};
use crate::home::Mode;

impl Backend {
    /// The committed roster. An application without one has that of genesis for good.
    pub(super) fn roster(&self) -> Arc<Roster> {
        let first = || Roster::first(Some(&self.genesis_epoch.validators), self.node.limits());
        self.ledger.as_ref().map_or_else(|| first().into(), |ledger| ledger.roster())
    }

    /// A former validator that the others no longer link to could commit nothing that it takes in.
    pub(super) async fn check_not_cut_off(&self) -> Result<(), ApiError> {
        let has_left = |roster: Arc<Roster>| {
            roster.leaving.iter().any(|leaver| leaver.contact.key == self.key)
        };
        if self.ledger.as_ref().is_some_and(|ledger| has_left(ledger.roster()))
            && self.node.status().await?.peers.is_empty()
        {
            let detail = "this node is no longer a validator, and no node links to it; send the \
                          transaction to another node";
            return Err(ApiError::new(Code::Unavailable, detail));
        }
        Ok(())
    }

    fn is_online(&self, status: &ConsensusStatus, key: &PublicKey) -> bool {
        if *key == self.key {
            let ready = matches!(status.ready, Ok(()) | Err(NotReady::NoQuorum { .. }));
            return ready && status.role != Role::Mute;
        }
        let peer = status.peers.iter().find(|peer| peer.key == *key);
        peer.is_some_and(|peer| peer.caught_up && (peer.voting || !status.validators.contains(key)))
    }
}

/// `GET /v1/validators`
pub(super) async fn list(
    State(api): Shared,
    _: InQuery<NoQuery>,
) -> Result<Json<ValidatorsReply>, ApiError> {
    let backend = &api.backend;
    let roster = backend.roster();
    let status = backend.node.status().await?;
    let report = |Contact { key, address }| NodeReport {
        key,
        bls_key: roster.member(&key).and_then(|member| member.validator.bls),
        address: address.or_else(|| backend.genesis_addresses.get(&key).cloned()),
        online: backend.is_online(&status, &key),
    };
    let handed_over = status.handed_over && status.epoch == roster.epoch;
    let mut reply = ValidatorsReply {
        mode: if roster.elected { Mode::Npos } else { Mode::Permissioned },
        epoch: roster.epoch.0,
        epoch_start: roster.start,
        quorum: roster.validators().map_or(0, |validators| validators.quorum()),
        handed_over,
        validators: roster.members.iter().map(|member| report(member.contact())).collect(),
        standby: roster.standby.iter().cloned().map(report).collect(),
        leaving: roster.still_leaving(handed_over, system_time_ms()).cloned().map(report).collect(),
        observers: Vec::new(),
        limits: roster.limits,
        genesis_limits: roster.genesis_limits,
    };
    let known = status.peers.iter().map(|peer| peer.key).chain([backend.key]);
    let others = known.filter(|key| reply.nodes().all(|node| node.key != *key));
    reply.observers = others.map(|key| report(Contact { key, address: None })).collect();
    Ok(Json(reply))
}

/// `GET /v1/validators/readmission`. Anyone may know the number: only the node's key can sign a
/// request with it, and asking again does not change it.
pub(super) async fn readmission(
    State(api): Shared,
    _: InQuery<NoQuery>,
) -> Result<Json<ReadmissionReply>, ApiError> {
    let backend = &api.backend;
    api.ledger(
        "has one epoch for good, so it readmits nobody; a mute validator votes again only with \
         `quorate run --override-lost-lease`, at the risk of a fork",
    )?;
    let number = backend.node.readmission_number(Digest(rand::random())).await?;
    let number = number.ok_or_else(|| {
        let detail = format!(
            "node {} is not a mute validator, so it needs no readmission; ask the mute node itself",
            backend.key
        );
        ApiError::new(Code::NotFound, detail)
    })?;
    Ok(Json(ReadmissionReply { validator: backend.key, number }))
}
