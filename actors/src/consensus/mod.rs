//! Consensus: wraps the core, and holds no rule of its own.

mod barrier;
mod bodies;
mod epochs;
mod host;
mod peers;
mod status;

use std::sync::Arc;
use std::time::Duration;

use actix::{Actor, Context, Recipient};
use barrier::Barriers;
use bodies::Step;
use bytes::Bytes;
use epochs::Handover;
use host::Host;
use quorate_core::codec::CodecError;
use quorate_core::{
    Alarm, Chain, Height, Input, Message, PublicKey, Refusal, Replica, Restore, Standing, Subject,
};
use status::MUTE_WARNING;

use crate::environment::Environment;
use crate::handlers::handlers;
use crate::keys::NodeKeys;
use crate::messages::*;
use crate::runtime::on_large_stack;
use crate::wire::{self, ConsensusFrame, MAX_RUNS};
use crate::{
    Channel, EpochInfo, Fatal, Keys, MAX_VALIDATORS, Recovered, Validator, VoteSignature, to_bytes,
};

type Core = Replica<NodeKeys, MAX_VALIDATORS>;
type Envelope = quorate_core::Envelope<VoteSignature, MAX_VALIDATORS>;
/// Holds any vote, and the certificates of a small set.
type NarrowEnvelope = quorate_core::Envelope<VoteSignature, 8>;

pub(crate) fn core_frame(envelope: &Envelope, runs: &[Run], sent_ms: u64) -> Bytes {
    to_bytes(&ConsensusFrame::Core { sent_ms, runs: runs.to_vec(), envelope: &to_bytes(envelope) })
        .into()
}

pub(crate) struct ConsensusWiring {
    pub paced: Recipient<Paced>,
    pub build: Recipient<Build>,
    pub assemble: Recipient<Assemble>,
    pub authenticate: Recipient<Authenticate>,
    pub forget: Recipient<Forget>,
    pub poisoned: Recipient<Poisoned>,
    pub accuse: Recipient<Accuse>,
    pub epoch_begun: Recipient<EpochBegun>,
    pub execute: Recipient<Execute>,
    pub discard: Recipient<Discard>,
    pub write_safety: Recipient<WriteSafety>,
    pub write_commit: Recipient<WriteCommit>,
    pub close: Recipient<Close>,
    pub peer_height: Recipient<PeerHeight>,
    pub serve: Recipient<Serve>,
    pub segment_refused: Recipient<SegmentRefused>,
    pub probe_afar: Recipient<ProbeAfar>,
}

/// What the core starts from.
pub(crate) struct Origin {
    pub chain: Chain,
    pub genesis: EpochInfo,
    pub keys: Arc<Keys>,
    pub recovered: Recovered,
    pub override_lost_lease: bool,
}

pub(crate) struct Consensus {
    environment: Arc<Environment>,
    core: Box<Core>,
    host: Host,
    me: PublicKey,
    applied: Height,
    barriers: Barriers,
    handover: Handover,
    view_timeout: Duration,
    /// Peers whose clock skew has been logged.
    skewed: Vec<PublicKey>,
}

impl Actor for Consensus {
    type Context = Context<Self>;

    fn started(&mut self, _: &mut Context<Self>) {
        self.step(Input::Start);
        self.report_unlinked();
        if self.core.status().standing == Standing::Mute {
            tracing::warn!("{MUTE_WARNING}");
        }
    }
}

handlers!(impl Consensus {
    Received => received,
    LinkChanged => link_changed,
    Rang => rang,
    PendingChanged => pending_changed,
    Built => built,
    PayloadReady => payload_ready,
    Executed => executed,
    Synced => synced,
    Applied => applied,
    Segment => segment,
    FindPayload => find_payload,
    AskStatus => status,
    AskReadmission => readmission_number,
    ReadBarrier => read_barrier,
    ProbeAnswered => probe_answered,
    AskHigh => high,
    Close => close,
});

impl Consensus {
    pub fn new(
        environment: Arc<Environment>,
        wiring: ConsensusWiring,
        origin: Origin,
    ) -> Result<Self, Fatal> {
        let Recovered { epoch, last_commit, safety, chain } = origin.recovered;
        let epoch = epoch.unwrap_or_else(|| Box::new(origin.genesis));
        let uncommitted: Vec<_> = chain.iter().map(|executed| executed.block).collect();
        let restore = Restore {
            chain: origin.chain,
            max_clock_drift_ms: environment.limits().max_clock_drift_ms,
            epoch: (*epoch).clone(),
            last_commit: last_commit
                .as_ref()
                .map(|(block, proof)| (*block, proof.epoch, &*proof.certificate)),
            safety: safety.as_deref(),
            uncommitted: &uncommitted,
            override_lost_lease: origin.override_lost_lease,
        };
        let me = origin.keys.public_key().node;
        let core = on_large_stack(|| Replica::new(NodeKeys(origin.keys), restore).map(Box::new))?;
        let mut core = core.map_err(|cause| Fatal::during("loading the log", cause))?;
        core.collect_by(environment.limits().collectors());

        let applied = core.committed().height;
        let mut host = Host::new(environment.clone(), wiring, epoch, applied);
        host.bodies.recovered = chain;
        let barriers = Barriers::new(environment.now_ms());
        let view_timeout = environment.settings.view_timeout;
        Ok(Self {
            environment,
            core,
            host,
            me,
            applied,
            barriers,
            handover: Handover::default(),
            view_timeout,
            skewed: Vec::new(),
        })
    }

    /// Gives the core one input, and then those that carrying out its outputs has led to.
    fn try_step(
        &mut self,
        input: Input<'_, Validator, VoteSignature, MAX_VALIDATORS>,
    ) -> Result<(), Refusal> {
        let verdict = self
            .core
            .handle(input, self.environment.now_ms(), &mut |output| self.host.carry_out(output));
        self.host.bodies.offered.clear();
        if self.host.epoch.number != self.core.epoch() {
            self.change_epoch();
        }
        self.report_invalid();
        verdict
    }

    /// For inputs from this node's own actors, which the core never refuses.
    fn step(&mut self, input: Input<'_, Validator, VoteSignature, MAX_VALIDATORS>) {
        self.try_step(input).expect("the core refused an input of its own host");
    }

    fn report_invalid(&mut self) {
        while let Some(id) = self.host.invalid.pop() {
            self.step(Input::Executed(id, None));
        }
    }

    fn report_unlinked(&mut self) {
        for validator in self.host.epoch.validators.nodes().collect::<Vec<_>>() {
            if validator != self.me && !self.host.peers.is_linked(&validator) {
                self.step(Input::Link(validator, false));
            }
        }
    }

    fn received(&mut self, Received { inbound }: Received, _: &mut Context<Self>) {
        self.host.permit = Some(Arc::new(inbound.permit));
        if let Err(cause) = self.dispatch(inbound.from, &inbound.frame) {
            self.environment.undecodable(&inbound.from, Channel::Consensus, cause);
        }
        self.host.permit = None;
    }

    fn dispatch(&mut self, from: PublicKey, frame: &Bytes) -> Result<(), CodecError> {
        let (head, body) = wire::open(frame)?;
        body.finish()?;
        match head {
            ConsensusFrame::Core { runs, .. } if runs.len() > MAX_RUNS => {
                return Err(CodecError::TooLarge);
            }
            ConsensusFrame::Core { sent_ms, runs, envelope } => {
                match NarrowEnvelope::decode(envelope) {
                    Ok(narrow) => self.message(from, &narrow.widen(), runs, sent_ms),
                    Err(_) => self.message(from, &Envelope::decode(envelope)?, runs, sent_ms),
                }
            }
            ConsensusFrame::Probe(probe) => self.probed(from, probe),
            ConsensusFrame::EpochStored(epoch) => self.epoch_stored_by(from, epoch),
            ConsensusFrame::ProbeReply(probe, height) => self.count_answer(from, probe, height),
        }
        Ok(())
    }

    fn message(&mut self, from: PublicKey, envelope: &Envelope, runs: Vec<Run>, sent_ms: u64) {
        match &envelope.message {
            Message::Status(status) => {
                let now_ms = self.environment.now_ms();
                self.host.peers.heard(&from, *status, self.applied, sent_ms, now_ms);
                if status.commit_height > self.applied {
                    self.host.wiring.peer_height.do_send(PeerHeight {
                        peer: from,
                        height: status.commit_height,
                        permit: self.host.permit.clone(),
                    });
                }
            }
            // It would only get and check a part of the blocks twice.
            Message::Proposal(_) | Message::Vote(..) | Message::Certificate(_)
                if self.host.peers.misses_votes(&self.core) =>
            {
                return;
            }
            Message::Proposal(justified) => {
                if let Subject::Child(header) = justified.proposal.subject {
                    self.host.bodies.hint(header.payload, runs.into());
                }
            }
            _ => {}
        }
        if let Err(refusal) = self.try_step(Input::Message(from, envelope)) {
            self.environment.refused(&from, refusal);
        }
    }

    fn link_changed(&mut self, LinkChanged { peer, up }: LinkChanged, _: &mut Context<Self>) {
        self.host.peers.link(peer, up);
        self.step(Input::Link(peer, up));
        self.announce_epoch();
        self.probe();
    }

    fn rang(&mut self, Rang { alarm, view_timeout }: Rang, _: &mut Context<Self>) {
        self.view_timeout = view_timeout;
        self.step(Input::Alarm(alarm));
        if alarm == Alarm::Repeat {
            self.probe();
            self.announce_epoch();
            self.log_new_skew();
        }
    }

    fn pending_changed(&mut self, PendingChanged { any }: PendingChanged, _: &mut Context<Self>) {
        self.step(Input::Transactions(any));
    }

    fn built(&mut self, Built { draft, payload, runs }: Built, _: &mut Context<Self>) {
        let commitment = payload.commitment();
        self.host.bodies.hint(commitment, runs);
        self.host.bodies.offered.push(Contents::Authentic(payload));
        self.step(Input::Built(draft, commitment));
    }

    fn payload_ready(
        &mut self,
        PayloadReady { id, contents }: PayloadReady,
        _: &mut Context<Self>,
    ) {
        self.host.supply(id, contents);
        self.report_invalid();
    }

    fn executed(&mut self, Executed { job, id, block, sequel }: Executed, _: &mut Context<Self>) {
        let body = self.host.bodies.table.get_mut(&id);
        if let Some(body) = body
            .filter(|body| matches!(body.step, Step::Running { job: awaited } if awaited == job))
        {
            let result = block.as_ref().map(|executed| executed.block.result);
            body.step = block.map_or(Step::Idle, Step::Done);
            self.keep_sequel(id, sequel);
            self.step(Input::Executed(id, result));
        }
    }

    fn synced(&mut self, Synced { ticket }: Synced, _: &mut Context<Self>) {
        self.step(Input::Synced(ticket));
    }

    fn applied(&mut self, Applied { block, .. }: Applied, _: &mut Context<Self>) {
        self.applied = block.height();
        self.announce_epoch();
        self.host.bodies.unapplied.retain(|block| block.height() > self.applied);
        self.barriers.release(&self.host.epoch, self.applied);
    }

    fn segment(&mut self, Segment { source, proof, blocks }: Segment, _: &mut Context<Self>) {
        if proof.certificate.ballot.height <= self.host.committed {
            return;
        }
        let chain: Vec<_> = blocks.iter().map(|(block, _)| *block).collect();
        let contents: Vec<_> =
            blocks.into_iter().map(|(_, payload)| Contents::Unchecked(payload)).collect();
        let verdict = if proof.epoch == self.core.epoch() {
            self.host.bodies.offered.clone_from(&contents);
            self.try_step(Input::Segment(proof.epoch, &proof.certificate, &chain))
        } else {
            Err(Refusal::BrokenChain)
        };
        if let Err(refusal) = verdict {
            self.environment.refused(&source, refusal);
            self.host.wiring.segment_refused.do_send(SegmentRefused { source });
        }
        for (block, contents) in chain.iter().zip(contents) {
            self.host.supply(block.header.digest(), contents);
        }
        self.report_invalid();
    }

    fn find_payload(&mut self, FindPayload { root, reply }: FindPayload, _: &mut Context<Self>) {
        let _ = reply.send(self.host.bodies.find(&root));
    }

    fn close(&mut self, close: Close, _: &mut Context<Self>) {
        self.step(Input::Stop);
        self.host.wiring.close.do_send(close);
    }
}
