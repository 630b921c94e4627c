//! Linearizable reads.
//!
//! A committed block is at or below the `high` of q validators, and any q that answer a probe
//! include an honest one of those. So a node that has applied as many blocks as q answers name has
//! every block that was committed before it sent the probe.

use std::collections::{BTreeMap, VecDeque};

use actix::Context;
use quorate_core::{Height, PublicKey, Standing};
use tokio::sync::oneshot;

use super::Consensus;
use crate::messages::{AskHigh, ProbeAfar, ProbeAnswered, ReadBarrier};
use crate::wire::ConsensusFrame;
use crate::{Channel, EpochInfo};

/// Probes that are out at once. Past this, new readers restart the last one.
const MAX_ROUNDS: usize = 256;

struct Round {
    probe: u64,
    /// The lowest height that each validator has named since the probe.
    answers: BTreeMap<PublicKey, Height>,
    readers: Vec<oneshot::Sender<Height>>,
}

pub(super) struct Barriers {
    probe: u64,
    rounds: VecDeque<Round>,
}

impl Barriers {
    /// Numbering from the clock keeps an answer from before a restart from counting.
    pub fn new(now_ms: u64) -> Self {
        Self { probe: now_ms << 20, rounds: VecDeque::new() }
    }

    fn add(&mut self, reader: oneshot::Sender<Height>) {
        self.probe += 1;
        let overflow = (self.rounds.len() == MAX_ROUNDS).then(|| self.rounds.pop_back()).flatten();
        let mut readers = overflow.map(|round| round.readers).unwrap_or_default();
        readers.push(reader);
        self.rounds.push_back(Round { probe: self.probe, answers: BTreeMap::new(), readers });
    }

    /// The probe to send, if anyone still waits.
    fn open_probe(&mut self) -> Option<u64> {
        self.rounds.retain_mut(|round| {
            round.readers.retain(|reader| !reader.is_closed());
            !round.readers.is_empty()
        });
        self.rounds.back().map(|round| round.probe)
    }

    fn answer(&mut self, from: PublicKey, probe: u64, height: Height) {
        let covered = |round: &&mut Round| (round.probe..=self.probe).contains(&probe);
        for round in self.rounds.iter_mut().filter(covered) {
            let lowest = round.answers.entry(from).or_insert(height);
            *lowest = height.min(*lowest);
        }
    }

    pub fn release(&mut self, epoch: &EpochInfo, applied: Height) {
        let met = |round: &mut Round| {
            let reached =
                |key: &PublicKey| round.answers.get(key).is_some_and(|height| *height <= applied);
            applied >= epoch.start.height
                && epoch.validators.nodes().filter(reached).count() >= epoch.validators.quorum()
        };
        while let Some(round) = self.rounds.pop_front_if(met) {
            for reader in round.readers {
                // The reader may have gone.
                let _ = reader.send(applied);
            }
        }
    }
}

impl Consensus {
    /// No block above this height has this node's commit vote. Without a lease it can't know.
    fn vouched_height(&self) -> Option<Height> {
        (self.core.status().standing == Standing::Voting).then(|| self.core.high().ballot.height)
    }

    pub(super) fn read_barrier(
        &mut self,
        ReadBarrier { reply }: ReadBarrier,
        _: &mut Context<Self>,
    ) {
        self.barriers.add(reply);
        self.probe();
    }

    pub(super) fn high(&mut self, AskHigh { reply }: AskHigh, _: &mut Context<Self>) {
        let _ = reply.send(self.vouched_height());
    }

    pub(super) fn probe_answered(&mut self, answer: ProbeAnswered, _: &mut Context<Self>) {
        self.count_answer(answer.validator, answer.probe, answer.height);
    }

    pub(super) fn count_answer(&mut self, from: PublicKey, probe: u64, height: Height) {
        self.barriers.answer(from, probe, height);
        self.barriers.release(&self.host.epoch, self.applied);
    }

    pub(super) fn probed(&self, from: PublicKey, probe: u64) {
        if let Some(height) = self.vouched_height() {
            let reply = ConsensusFrame::ProbeReply(probe, height);
            self.environment.send([&from], Channel::Consensus, &reply);
        }
    }

    pub(super) fn probe(&mut self) {
        let Some(probe) = self.barriers.open_probe() else { return };
        if self.host.peers.is_afar(&self.core) {
            let set = &self.host.epoch.validators;
            let (validators, quorum) = (set.nodes().collect(), set.quorum());
            self.host.wiring.probe_afar.do_send(ProbeAfar { probe, validators, quorum });
        }
        self.environment.send(
            self.host.peers.keys(),
            Channel::Consensus,
            &ConsensusFrame::Probe(probe),
        );
        if let Some(height) = self.vouched_height() {
            self.barriers.answer(self.me, probe, height);
        }
        self.barriers.release(&self.host.epoch, self.applied);
    }
}
