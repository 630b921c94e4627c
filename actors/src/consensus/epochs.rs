//! From one epoch to the next: its limits, readmissions, and the handover between the two sets.

use std::collections::{BTreeMap, BTreeSet};

use actix::Context;
use quorate_core::{Digest, Epoch, Input, PublicKey, Standing};

use super::Consensus;
use super::bodies::Step;
use super::status::MUTE_WARNING;
use crate::Channel;
use crate::messages::{AskReadmission, Sequel};
use crate::wire::ConsensusFrame;

#[derive(Default)]
pub(super) struct Handover {
    /// What follows each executed block that would end this epoch, with its value, by its header's
    /// digest. Bounded by the core's block table.
    sequels: BTreeMap<Digest, (Digest, Sequel)>,
    /// The validators of this epoch that say they have it on disk.
    stored_by: BTreeSet<PublicKey>,
    /// Whether this node has left the set, and has yet to tell its operator that it may stop.
    leaving: bool,
}

impl Consensus {
    pub(super) fn keep_sequel(&mut self, id: Digest, sequel: Option<Sequel>) {
        let table = &self.host.bodies.table;
        if let Some(sequel) = sequel
            && let Some(Step::Done(block)) = table.get(&id).map(|body| &body.step)
        {
            self.handover.sequels.retain(|id, _| table.contains_key(id));
            self.handover.sequels.insert(id, (block.value, sequel));
        }
    }

    /// Takes the core into the epoch that its last commit began.
    pub(super) fn change_epoch(&mut self) {
        let (validators, last) = (self.host.epoch.validators.clone(), self.host.epoch.start.value);
        let Handover { sequels, leaving, .. } = std::mem::take(&mut self.handover);
        let (_, Sequel { limits, readmissions }) = sequels
            .into_values()
            .find(|(value, _)| *value == last)
            .expect("a block is executed before it commits");
        self.host.limits = limits;
        self.core.allow_clock_drift(limits.max_clock_drift_ms);
        self.core.collect_by(limits.collectors());

        let before = self.core.status().standing;
        self.step(Input::NextValidators(&validators));
        for readmission in readmissions {
            if readmission.validator == self.me {
                self.step(Input::Readmitted(readmission.number));
            }
        }
        self.report_unlinked();
        self.handover.leaving = leaving;
        self.log_standing(before);
    }

    fn log_standing(&mut self, before: Standing) {
        let epoch = self.core.epoch();
        match (before, self.core.status().standing) {
            (Standing::Observer, Standing::Observer) | (Standing::Mute, Standing::Mute) => {}
            (_, Standing::Observer) => {
                tracing::info!(%epoch, "this node is no longer a validator; it is handing over");
                self.handover.leaving = true;
            }
            (_, Standing::Mute) => tracing::warn!("{MUTE_WARNING}"),
            (Standing::Observer, _) => tracing::info!(%epoch, "this node is now a validator"),
            (Standing::Mute, _) => tracing::info!(%epoch, "readmitted: this validator votes again"),
            _ => {}
        }
    }

    /// Says that this node has the epoch on disk, until a block of the epoch shows more than that.
    pub(super) fn announce_epoch(&mut self) {
        let epoch = self.host.epoch.number;
        if epoch > Epoch(0) && self.applied == self.host.epoch.start.height {
            let frame = ConsensusFrame::EpochStored(epoch);
            self.environment.send(self.host.peers.keys(), Channel::Consensus, &frame);
            self.epoch_stored_by(self.me, epoch);
        }
        self.log_handover();
    }

    pub(super) fn epoch_stored_by(&mut self, peer: PublicKey, epoch: Epoch) {
        if epoch == self.host.epoch.number && self.host.epoch.validators.index_of(&peer).is_some() {
            self.handover.stored_by.insert(peer);
            self.log_handover();
        }
    }

    /// A commit in the epoch is as good as reports: each vote for it followed a sync.
    pub(super) fn is_handed_over(&self) -> bool {
        let epoch = &self.host.epoch;
        epoch.number == Epoch(0)
            || self.host.committed > epoch.start.height
            || self.handover.stored_by.len() >= epoch.validators.quorum()
    }

    fn log_handover(&mut self) {
        if self.is_handed_over()
            && std::mem::take(&mut self.handover.leaving)
            && self.core.status().standing == Standing::Observer
        {
            tracing::info!("a quorum of the new validators has taken over; this node may stop");
        }
    }

    pub(super) fn readmission_number(&mut self, ask: AskReadmission, _: &mut Context<Self>) {
        let _ = ask.reply.send(self.core.readmission_number(ask.fresh));
    }
}
