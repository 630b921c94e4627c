//! Carries out the core's outputs.

use std::collections::VecDeque;
use std::sync::Arc;

use quorate_core::{
    Block, Digest, Header, Height, Message, Offence, Output, PublicKey, Recall, Subject, To,
};
use tokio::time::Instant;

use super::bodies::{Bodies, Body, Step};
use super::peers::Peers;
use super::{ConsensusWiring, Envelope, core_frame};
use crate::block_sync::NEAR;
use crate::environment::Environment;
use crate::messages::{
    Accuse, Assemble, Authenticate, Build, Contents, Discard, EpochBegun, Execute, Forget, Paced,
    Poisoned, Serve, WriteCommit, WriteSafety,
};
use crate::{
    Accusation, Certificate, Channel, Commit, CommitProof, EpochInfo, Event, Evidence, Fatal,
    MAX_VALIDATORS, Permit,
};

/// Own proposals whose time to finality is being measured.
const MAX_TIMED: usize = 8;

pub(super) struct Host {
    pub environment: Arc<Environment>,
    pub wiring: ConsensusWiring,
    pub peers: Peers,
    pub bodies: Bodies,
    /// The epoch that the commits written so far lead to.
    pub epoch: Box<EpochInfo>,
    /// Those of that epoch.
    pub limits: crate::Limits,
    pub committed: Height,
    /// Headers that failed their checks here, for the core to be told of.
    pub invalid: Vec<Digest>,
    /// At most one for each key, and `MAX_VALIDATORS` in all.
    pub accusations: Vec<Accusation>,
    /// Of the frame that is being handled.
    pub permit: Option<Arc<Permit>>,
    jobs: u64,
    proposed: VecDeque<(Header, Instant)>,
}

impl Host {
    pub fn new(
        environment: Arc<Environment>,
        wiring: ConsensusWiring,
        epoch: Box<EpochInfo>,
        committed: Height,
    ) -> Self {
        let (peers, bodies, invalid, accusations, proposed) = Default::default();
        Self {
            limits: environment.limits(),
            environment,
            wiring,
            peers,
            bodies,
            epoch,
            committed,
            invalid,
            accusations,
            permit: None,
            jobs: 0,
            proposed,
        }
    }

    pub fn carry_out(&mut self, output: Output<'_, crate::VoteSignature, MAX_VALIDATORS>) {
        match output {
            Output::Send(to, envelope) => self.send(to, envelope),
            // A node that is further behind downloads whole ranges instead.
            Output::Recall(_, Recall::Certificate(height)) if height + NEAR <= self.committed => {}
            Output::Recall(peer, recall) => {
                self.wiring.serve.do_send(Serve { peer, recall, permit: self.permit.clone() })
            }
            Output::Build(draft, chain) => {
                let chain = self.bodies.executions(chain);
                let exclude =
                    self.bodies.unapplied.iter().chain(&chain).map(|block| block.payload.clone());
                self.wiring.build.do_send(Build {
                    draft,
                    exclude: exclude.collect(),
                    epoch_start: self.epoch.start.height,
                });
            }
            Output::Obtain(header) => self.obtain(header),
            Output::Execute { header, check } => {
                let id = header.digest();
                if let Some(body) = self.bodies.table.get_mut(&id) {
                    body.step = Step::Wanted { check, authenticating: false };
                    self.try_execute(id);
                }
            }
            Output::Discard(id) => self.discard(id),
            Output::Write { ticket, safety, chain } => {
                let (safety, chain) = (Box::new(safety.clone()), self.bodies.executions(chain));
                self.wiring.write_safety.do_send(WriteSafety { ticket, safety, chain });
            }
            Output::Commit(blocks, certificate) => self.commit(blocks, certificate),
            Output::Pace(pace) => self.wiring.paced.do_send(Paced { pace }),
            Output::GaveUp(change) => {
                let (epoch, view, reason) = (self.epoch.number, change.view, change.reason);
                tracing::debug!(%epoch, %view, reason = reason.name(), "gave up a view");
                self.environment.counters.view_changes.add(1);
                self.environment.publish(Event::ViewChange { epoch, view, reason });
            }
            Output::Evidence(offence, evidence) => self.accuse(offence, evidence),
            Output::Poisoned(header) => {
                let payload = self.bodies.find(&header.payload.root);
                for transaction in payload.iter().flat_map(|payload| payload.transactions()) {
                    tracing::warn!(id = %transaction.id, "validators disagree on a transaction's result; dropping it");
                    self.wiring.poisoned.do_send(Poisoned { transaction: transaction.clone() });
                }
            }
            Output::Diverged(divergence) => tracing::error!(
                height = divergence.height,
                certified_state_root = %divergence.certified.state_root,
                computed_state_root = %divergence.computed.state_root,
                certified_receipts_root = %divergence.certified.receipts_root,
                computed_receipts_root = %divergence.computed.receipts_root,
                "diverged: this node can't reproduce a committed block, and commits no more"
            ),
            Output::LeaseLost(position) => tracing::error!(
                epoch = %position.epoch,
                view = %position.view,
                "a peer holds a signature of this key that this node does not remember: its data is an old \
                 copy, or the key is running elsewhere; it casts no more votes"
            ),
        }
    }

    fn send(&mut self, to: To, envelope: &Envelope) {
        let runs = match &envelope.message {
            Message::Proposal(justified) => match justified.proposal.subject {
                Subject::Child(header) => self.bodies.runs(&header.payload),
                Subject::Again { .. } => None,
            },
            _ => None,
        };
        let frame =
            [core_frame(envelope, runs.map_or(&[], |runs| runs), self.environment.now_ms())];
        let send =
            |peer: &PublicKey| self.environment.transport.send(peer, Channel::Consensus, &frame);
        match to {
            To::Everyone => self.peers.keys().for_each(send),
            To::Peer(peer) => send(&peer),
        }
    }

    fn obtain(&mut self, header: &Header) {
        let contents = self.bodies.at_hand(&header.payload);
        if contents.is_none() && self.limits.allows(&header.payload) {
            let runs = self.bodies.runs(&header.payload).cloned().unwrap_or_default();
            self.wiring.assemble.do_send(Assemble { header: *header, runs });
        }
        // Only a payload that was built here is offered as authentic.
        if let [Contents::Authentic(_)] = self.bodies.offered[..] {
            self.proposed.truncate(MAX_TIMED - 1);
            self.proposed.push_front((*header, Instant::now()));
        }
        self.bodies
            .table
            .insert(header.digest(), Body { header: *header, contents, step: Step::Idle });
    }

    /// Takes a payload, or the verdict on its signatures.
    pub fn supply(&mut self, id: Digest, contents: Contents) {
        let Some(body) = self.bodies.table.get_mut(&id) else { return };
        if contents.payload().is_some_and(|payload| payload.commitment() != body.header.payload) {
            return tracing::warn!(height = body.header.height, "dropped another block's payload");
        }
        let is_verdict = matches!(contents, Contents::Authentic(_) | Contents::Forged(_));
        if body.contents.is_none() && !is_verdict {
            self.wiring.forget.do_send(Forget { id });
        }
        if body.contents.is_none() || is_verdict {
            body.contents = Some(contents);
            self.try_execute(id);
        }
    }

    fn try_execute(&mut self, id: Digest) {
        let Some(body) = self.bodies.table.get_mut(&id) else { return };
        let Step::Wanted { check, authenticating } = &mut body.step else { return };
        let (header, check) = (body.header, *check);
        let fault = match &body.contents {
            _ if !self.limits.allows(&header.payload) => "it is over the chain's limits".to_owned(),
            None => return,
            Some(Contents::Unchecked(payload)) if check => {
                if !std::mem::replace(authenticating, true) {
                    self.wiring.authenticate.do_send(Authenticate { id, payload: payload.clone() });
                }
                return;
            }
            Some(Contents::Forged(_)) if check => "it holds a forged transaction".to_owned(),
            Some(Contents::Malformed(rejection)) => rejection.to_string(),
            Some(
                Contents::Authentic(payload)
                | Contents::Unchecked(payload)
                | Contents::Forged(payload),
            ) => {
                self.jobs += 1;
                self.wiring.execute.do_send(Execute {
                    job: self.jobs,
                    header,
                    payload: payload.clone(),
                    check,
                });
                body.step = Step::Running { job: self.jobs };
                return;
            }
        };
        body.step = Step::Idle;
        if check {
            tracing::warn!(
                height = header.height,
                proposer = header.proposer,
                fault,
                "an invalid block was proposed"
            );
            self.invalid.push(id);
        } else {
            self.environment.supervisor.halt(Fatal(format!(
                "block {} is certified, but this node can't take it ({fault}); run the same build as the others",
                header.height
            )));
        }
    }

    fn discard(&mut self, id: Digest) {
        match self.bodies.table.remove(&id).map(|body| body.step) {
            Some(Step::Running { .. } | Step::Done(_)) => {
                self.wiring.discard.do_send(Discard { id })
            }
            _ => self.wiring.forget.do_send(Forget { id }),
        }
    }

    fn commit(&mut self, chain: &[Block], certificate: &Certificate) {
        let blocks = self.bodies.executions(chain);
        self.committed = certificate.ballot.height;
        self.bodies.table.retain(|_, body| chain.iter().all(|block| block.header != body.header));
        self.bodies.recovered.retain(|block| block.height() > self.committed);
        self.bodies.unapplied.extend(blocks.iter().cloned());
        self.time_own_blocks(chain);

        let proof =
            CommitProof { epoch: self.epoch.number, certificate: Box::new(certificate.clone()) };
        let next_epoch = blocks.last().and_then(|last| last.next_epoch(proof.epoch));
        if let Some(epoch) = &next_epoch {
            tracing::info!(epoch = %epoch.number, validators = epoch.validators.size(), "a new epoch begins");
            self.epoch.clone_from(epoch);
            self.wiring.epoch_begun.do_send(EpochBegun { epoch: epoch.clone() });
        }
        self.wiring
            .write_commit
            .do_send(WriteCommit { commit: Commit { blocks, proof, next_epoch } });
    }

    fn time_own_blocks(&mut self, chain: &[Block]) {
        let counters = &self.environment.counters;
        self.proposed.retain(|(header, since)| {
            if chain.iter().any(|block| block.header == *header) {
                counters.own_blocks.add(1);
                counters.own_blocks_finality_micros.add(since.elapsed().as_micros() as u64);
            }
            header.height > self.committed
        });
    }

    fn accuse(&mut self, offence: Offence, evidence: &Evidence) {
        let Some(offender) = self.epoch.validators.nodes().nth(evidence.offender.into()) else {
            return;
        };
        let epoch = evidence.epoch;
        tracing::error!(%offender, %epoch, offence = offence.name(), "a validator has provably misbehaved");
        let accusation = Accusation { offender, offence, evidence: evidence.clone() };
        let known = self.accusations.iter().any(|accusation| accusation.offender == offender);
        if !known && self.accusations.len() < MAX_VALIDATORS {
            self.accusations.push(accusation.clone());
        }
        self.wiring.accuse.do_send(Accuse { accusation });
    }
}
