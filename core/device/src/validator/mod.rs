//! The validator: a replica, its pacer, and the calls of a device's main loop.

mod catch_up;
mod execute;
mod host;
mod receive;
mod start;

use core::time::Duration;

use quorate_core::{
    Alarm, Committee, Draft, Height, Input, Pacer, PayloadCommitment, PublicKey, Refusal, Replica,
    Signature, Standing, Ticket, Timing, View,
};

use crate::key::Postponed;
use crate::record::Head;
use crate::{Application, Clock, Device, Error, Genesis, Parts, Store, pool};

type Core<D, const N: usize> = Replica<Postponed<<D as Device>::Key>, N>;
type State<D> = <<D as Device>::Application as Application>::State;
type Failure<D> = Error<<<D as Device>::Store as Store>::Error>;

/// A validator of a set of up to `N`. Its size is fixed.
///
/// A call that returns an [`Error`] has stopped it, as a power cut would.
pub struct Validator<D: Device, const N: usize> {
    /// `None` while stopped, and until the store has synced what the replica will start from.
    replica: Option<Core<D, N>>,
    host: Host<D, N>,
}

/// All but the replica, so that it can be borrowed beside it.
struct Host<D: Device, const N: usize> {
    parts: Parts<D>,
    genesis: Genesis<N>,
    timing: Timing,
    pacer: Pacer<N>,
    head: Head,
    /// The state after the last commit.
    state: State<D>,
    pool: pool::Index,
    started: bool,
    overrides_lost_lease: bool,
    failure: Option<Failure<D>>,
    run: Run,
}

/// What is forgotten with a replica.
#[derive(Default)]
struct Run {
    /// The last write, until the replica has been told that it is synced.
    unsynced: Option<Ticket>,
    /// What the replica wants a payload for.
    draft: Option<Draft>,
    /// The last payload that was built. It is offered again in case the key was not ready.
    built: Option<(Draft, PayloadCommitment)>,
    /// Whether the replica has yet to hear of a change of the pool.
    pool_changed: bool,
    /// Whether a block has committed since the last repeat.
    progressed: bool,
    /// When a peer first offered its checkpoint since the last commit.
    offered: Option<Duration>,
    reported_view: View,
}

/// Where a running validator stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Status {
    /// Its view.
    pub view: View,
    /// The height of its last final block.
    pub height: Height,
    /// The leader of its view.
    pub leader: PublicKey,
    /// Whether it votes.
    pub standing: Standing,
}

impl<D: Device, const N: usize> Validator<D, N> {
    /// A stopped validator. Inlined, it is built where it will stay.
    #[inline(always)]
    pub fn new(genesis: Genesis<N>, timing: Timing, parts: Parts<D>) -> Self {
        let host = Host {
            state: parts.application.genesis(),
            parts,
            genesis,
            timing,
            pacer: Pacer::new(timing),
            head: Head::default(),
            pool: pool::Index::default(),
            started: false,
            overrides_lost_lease: false,
            failure: None,
            run: Run::default(),
        };
        Self { replica: None, host }
    }

    /// Does all that is due. Call it by the [deadline](Self::deadline), and when a store or a key
    /// that works in the background has finished.
    pub fn poll(&mut self) -> Result<(), Failure<D>> {
        self.resume();
        self.settle()
    }

    /// Gives the replica the last payload, and has it try again to sign what its key was not ready
    /// for.
    #[inline(never)]
    fn resume(&mut self) {
        if let Some((draft, payload)) = self.host.run.built {
            self.tell(Input::Built(draft, payload));
        } else {
            self.host.run.pool_changed = true;
        }
    }

    /// When [`Self::poll`] is next due, by [`Clock::elapsed`]. Any call may change it.
    pub fn deadline(&self) -> Option<Duration> {
        self.replica.as_ref().and(self.host.pacer.deadline())
    }

    /// Says that the link to `peer` has come up or gone down. This is optional: it spares the wait
    /// for the next repeat, or for the timeout of a leader that is gone.
    pub fn link(&mut self, peer: PublicKey, up: bool) -> Result<(), Failure<D>> {
        self.tell(Input::Link(peer, up));
        self.settle()
    }

    /// Its view, height and leader; `None` unless it is running.
    pub fn status(&self) -> Option<Status> {
        let status = self.replica.as_ref()?.status();
        let validators = &self.host.genesis.validators;
        Some(Status {
            view: status.view,
            height: status.commit_height,
            leader: *validators.get(validators.leader(status.view))?,
            standing: status.standing,
        })
    }

    /// The application's state after the last final block.
    pub fn state(&self) -> &State<D> {
        &self.host.state
    }

    /// What checks the chain's certificates and evidence; `None` unless it is running.
    pub fn committee(&self) -> Option<&Committee<PublicKey, N>> {
        Some(self.replica.as_ref()?.committee())
    }

    /// What it was made of.
    pub fn parts(&self) -> &Parts<D> {
        &self.host.parts
    }

    /// The same, to change. Leave the buffer and the store's records alone.
    pub fn parts_mut(&mut self) -> &mut Parts<D> {
        &mut self.host.parts
    }

    /// Inlined with each kind of input, so that firmware has no code for the others.
    #[inline(always)]
    fn feed(&mut self, input: Input<'_, PublicKey, Signature, N>) -> Result<(), Refusal> {
        let Some(replica) = &mut self.replica else { return Ok(()) };
        let now_ms = self.host.parts.clock.unix_ms();
        replica.handle(input, now_ms, &mut self.host.outlet())
    }

    /// Only what peers send is ever refused.
    #[inline(always)]
    fn tell(&mut self, input: Input<'_, PublicKey, Signature, N>) {
        let taken = self.feed(input);
        debug_assert!(taken.is_ok());
    }

    /// Answers all that the replica has asked for, and all that follows from that.
    fn settle(&mut self) -> Result<(), Failure<D>> {
        // Alarms that fall due meanwhile wait, or a quick heartbeat would never let this return.
        let now = self.host.parts.clock.elapsed();
        loop {
            let sound = self.replica.as_ref().filter(|_| self.host.failure.is_none());
            if sound.is_some_and(|replica| replica.scheme().sign_what_waits()) {
                self.resume();
                continue;
            }
            match self.step(now) {
                Ok(true) => {}
                Ok(false) => return Ok(()),
                Err(error) => {
                    (self.replica, self.host.started) = (None, false);
                    return Err(error);
                }
            }
        }
    }

    /// Gives the replica one input, and says whether there was any. Alarms come last, so that no
    /// view is given up while a vote in it is possible.
    #[inline(never)]
    fn step(&mut self, now: Duration) -> Result<bool, Failure<D>> {
        let host = &mut self.host;
        if let Some(failure) = host.failure.take() {
            return Err(failure);
        }
        let Some(replica) = &self.replica else { return self.open() };
        host.report_view_change(replica);

        if let Some(ticket) = host.synced()? {
            self.tell(Input::Synced(ticket));
        } else if let Some((header, id, check)) = replica.next_execution() {
            let result = host.execute(replica, &header, check);
            self.tell(Input::Executed(id, result));
        } else if let Some(draft) = host.run.draft.take() {
            host.build(replica, draft);
            self.resume();
        } else if core::mem::take(&mut host.run.pool_changed) {
            let pending = !host.split().pool.pending().0.is_empty();
            self.tell(Input::Transactions(pending));
        } else if let Some(alarm) = host.pacer.poll(now) {
            if alarm == Alarm::Repeat {
                host.repeat_transactions();
            }
            self.tell(Input::Alarm(alarm));
        } else {
            return Ok(false);
        }
        Ok(true)
    }
}
