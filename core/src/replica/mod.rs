//! One node's state in the protocol, and the order in which its rules run.
//!
//! A function that holds a message or a certificate is `#[inline(never)]`. Inlined, they would all
//! lie on a device's small stack at once, beneath each check of a signature.

mod aggregate;
mod blocks;
mod collect;
mod commit;
mod give_up;
mod holding;
mod inspect;
mod io;
mod lease;
mod prepare;
mod propose;
mod readmission;
mod receive;
mod repeat;
mod start;
mod suspect;
mod votes;
mod witness;

use blocks::BlockTable;
pub use blocks::FEW_BLOCKS;
pub use io::{Divergence, Draft, Input, Output, Recall, Ticket, To};
use lease::Journal;
use prepare::Current;
use propose::Leading;
pub use start::{Restore, RestoreError};
use votes::VoteTable;

use crate::{
    Alarm, Anchor, Ballot, Certificate, Collectors, Committee, Digest, Envelope, Epoch, Height,
    Message, Pace, PublicKey, Pulse, Refusal, Scheme, Standing, Status, ValidatorIndex, Verified,
    Verifier, View, Witness,
};

/// A node executes nothing more than this many blocks above its last commit.
pub const DEPTH: usize = 4;
/// It keeps headers and commit certificates this far above, so that a brief lag costs no refetch.
const REACH: usize = if BARE_METAL { DEPTH } else { 2 * DEPTH };
/// There, memory counts for more than a round trip.
const BARE_METAL: bool = cfg!(target_os = "none");

type Sig<S> = <S as Verifier>::Signature;
type Certified<G, const N: usize> = Verified<Certificate<G, N>>;
type Out<'a, S, const N: usize> = dyn FnMut(Output<'_, Sig<S>, N>) + 'a;

/// The protocol's state machine, for sets of up to `N` validators. Its size is fixed.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Replica<S: Scheme, const N: usize> {
    scheme: S,
    committee: Committee<S::Key, N>,
    /// This node's place in the set; `None` for an observer.
    me: Option<ValidatorIndex>,
    max_clock_drift_ms: u64,
    collectors: Collectors,
    now_ms: u64,

    view: View,
    /// The prepared certificate of highest view whose block this node holds.
    high: Certified<S::Signature, N>,
    /// The highest view with a prepare vote of this node.
    voted: View,
    /// The highest view with a view-change vote of this node.
    gave_up: View,
    committed: Anchor,
    journal: Journal,

    votes: VoteTable<S::Signature, N>,
    members: heapless::Vec<Member<S::Signature>, N>,
    blocks: BlockTable<N>,
    current: Option<Current<S::Signature, N>>,
    last_vote: Option<Ballot>,
    /// The certificate of highest view above `high`, while its block is not held.
    pending_prepared: Option<Certified<S::Signature, N>>,
    /// Commit certificates whose blocks are not held, by height modulo `REACH`.
    pending_commits: [Option<Certified<S::Signature, N>>; REACH],
    /// Values asked for since the last repeat. When it is full, the rest wait for the next.
    asked: heapless::Vec<Digest, REACH>,
    /// The peer that last said it was ahead, and its height.
    ahead: Option<(PublicKey, Height)>,

    leading: Leading,
    has_transactions: bool,
    timed_out: View,
    block_due: Height,
    heartbeat_due: Height,
    /// The status at the last repeat, to tell whether anything has moved since.
    repeated: Option<Status>,
    pulse: Option<Pulse>,

    /// The next set's digest, from the commit of an epoch's last block until the host supplies it.
    next_validators: Option<Digest>,
    divergence: Option<Divergence>,
}

/// What this node knows of one validator, besides its votes.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct Member<G> {
    linked: bool,
    /// Whether it has said nothing since a view that it led timed out.
    silent: bool,
    standing: Standing,
    /// The view of its `high`, by its own account.
    high_view: View,
    /// The last prepared certificate that it sent whose block was not held. Keeping only the
    /// ballot makes memory linear in the set's size; the peer sends the votes again when asked.
    claim: Option<Claim>,
    /// Its signature of highest epoch and view.
    latest: Option<Witness<G>>,
    /// Whether it has shown this node its own latest signature since the start.
    answered: bool,
    accused: bool,
    /// The view of its last view-change vote that this node has passed on.
    passed_on: View,
    /// Whether a vote of its has failed a deferred check. No more are deferred in this epoch.
    forges: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Claim {
    ballot: Ballot,
    asked_again: bool,
}

impl<G> Default for Member<G> {
    fn default() -> Self {
        Self {
            linked: true,
            silent: false,
            standing: Standing::Voting,
            high_view: View(0),
            claim: None,
            latest: None,
            answered: false,
            accused: false,
            passed_on: View(0),
            forges: false,
        }
    }
}

impl<S: Scheme, const N: usize> Replica<S, N> {
    /// Takes one input at `now_ms`, the time of day, and passes all that follows to `out`.
    ///
    /// An error says what was wrong with the input. The replica goes on regardless.
    // Inlined, so that firmware leaves out the code for inputs that it never gives.
    #[inline(always)]
    pub fn handle(
        &mut self,
        input: Input<'_, S::Key, S::Signature, N>,
        now_ms: u64,
        out: &mut dyn FnMut(Output<'_, S::Signature, N>),
    ) -> Result<(), Refusal> {
        if self.journal.stopped {
            return Ok(());
        }
        self.now_ms = now_ms;
        let verdict = self.take(input, out);
        if !self.journal.stopped && self.next_validators.is_none() {
            self.run_rules(out);
        }
        verdict
    }

    #[inline(always)]
    fn take(
        &mut self,
        input: Input<'_, S::Key, S::Signature, N>,
        out: &mut Out<S, N>,
    ) -> Result<(), Refusal> {
        match input {
            Input::Start => self.send_status(To::Everyone, out),
            Input::Message(from, envelope) => self.receive(from, envelope, out)?,
            Input::Segment(epoch, certificate, blocks) => {
                self.receive_segment(epoch, certificate, blocks, out)?;
            }
            Input::Link(peer, up) => self.link(peer, up, out),
            Input::Transactions(pending) => {
                self.has_transactions = pending;
                self.leading.try_again();
            }
            Input::Built(draft, payload) => self.built(draft, payload, out),
            Input::Executed(id, result) => {
                self.blocks.executed(&id, result);
                self.check_presumption(&id, out);
            }
            Input::Synced(ticket) => self.journal.synced(ticket),
            Input::NextValidators(validators) => self.change_epoch(validators, out)?,
            Input::Readmitted(number) => self.readmit(number, out),
            Input::Alarm(alarm) => self.alarm(alarm, out),
            Input::Stop => self.stop(out),
        }
        Ok(())
    }

    fn alarm(&mut self, alarm: Alarm, out: &mut Out<S, N>) {
        match alarm {
            Alarm::ViewTimeout(epoch, view) if epoch == self.epoch() && view == self.view => {
                self.timed_out = view;
                self.note_silent_leader();
            }
            Alarm::ViewTimeout(..) => {}
            Alarm::BlockDue(height) => self.block_due = height,
            Alarm::Heartbeat(height) => self.heartbeat_due = height,
            Alarm::Repeat => self.repeat(out),
        }
    }

    /// Each rule says whether it changed anything, and then all run again from the first. So a
    /// view is given up only when no commit or commit vote is possible.
    #[inline(never)]
    fn run_rules(&mut self, out: &mut Out<S, N>) {
        loop {
            self.tend_blocks(out);
            let changed = self.begin_voting(out)
                || self.commit(out)
                || self.commit_vote(out)
                || self.release_commit_vote(out)
                || self.leave_abandoned_view(out)
                || self.prepare(out)
                || self.give_up(out)
                || self.propose(out);
            if self.next_validators.is_some() {
                return;
            }
            if !changed {
                break;
            }
        }
        let waiting = self.request_missing(out);
        let timed = self.may_vote() && self.has_work() && self.view > self.gave_up;
        let pulse = Pulse {
            timed_view: timed.then_some((self.epoch(), self.view)),
            next_height: self.next_height(),
            busy: waiting || self.has_work() || self.standing() == Standing::Starting,
        };
        if self.pulse.replace(pulse) != Some(pulse) {
            out(Output::Pace(Pace::Pulse(pulse)));
        }
    }

    fn has_work(&self) -> bool {
        self.has_transactions
            || self.current.is_some()
            || self.heartbeat_due == self.next_height()
            || self.high.ballot.height > self.committed.height
    }

    fn next_height(&self) -> Height {
        self.high.ballot.height + 1
    }

    fn enter(&mut self, view: View, out: &mut Out<S, N>) {
        if view > self.view {
            self.shrink_after_disagreement(out);
            self.view = view;
            self.current = None;
        }
    }

    fn send(&self, to: To, message: Message<S::Signature, N>, out: &mut Out<S, N>) {
        out(Output::Send(to, &Envelope { epoch: self.epoch(), message }));
    }

    fn member_mut(&mut self, peer: &PublicKey) -> Option<&mut Member<S::Signature>> {
        let index = self.committee.validators().index_of(peer)?;
        self.members.get_mut(usize::from(index))
    }

    /// From now on, a block's time may lie this far ahead of this node's clock.
    pub fn allow_clock_drift(&mut self, max_clock_drift_ms: u64) {
        self.max_clock_drift_ms = max_clock_drift_ms;
    }

    /// From now on, keeps fewer than [`FEW_BLOCKS`] uncommitted blocks between inputs. On bare
    /// metal a replica always does.
    pub fn keep_few_blocks(&mut self) {
        self.blocks.keeps_few = true;
    }

    /// What it signs with.
    pub fn scheme(&self) -> &S {
        &self.scheme
    }

    /// The validators of the present epoch.
    pub fn committee(&self) -> &Committee<S::Key, N> {
        &self.committee
    }

    /// The present epoch.
    pub fn epoch(&self) -> Epoch {
        self.committee.epoch().number
    }

    /// What this node tells its peers.
    pub fn status(&self) -> Status {
        Status {
            view: self.view,
            high_view: self.high.ballot.view,
            commit_height: self.committed.height,
            standing: self.standing(),
        }
    }

    /// The prepared certificate of highest view whose block this node holds.
    pub fn high(&self) -> &Certificate<S::Signature, N> {
        &self.high
    }

    /// The last commit.
    pub fn committed(&self) -> Anchor {
        self.committed
    }

    /// The committed block that this node can't reproduce, if it has met one.
    pub fn divergence(&self) -> Option<Divergence> {
        self.divergence
    }
}
