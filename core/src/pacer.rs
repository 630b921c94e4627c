//! Rule 9, time: when to raise which alarm. It has no clock; the host passes one in.

use core::time::Duration;

use crate::{Epoch, Height, ValidatorIndex, View};

/// How often a node with something to do repeats itself.
const BUSY_REPEAT: Duration = Duration::from_millis(200);
/// How often a node at rest does.
const IDLE_REPEAT: Duration = Duration::from_secs(2);
/// The timeout stays this many times longer than views have been taking.
const MARGIN: u32 = 4;

/// A node's choices about time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Timing {
    /// The floor of the view timeout.
    pub view_timeout: Duration,
    /// Its cap.
    pub max_view_timeout: Duration,
    /// The least time from one block to the next that this node proposes.
    pub min_block_time: Duration,
    /// Make an empty block after this long without any.
    pub heartbeat: Option<Duration>,
}

/// The part of a replica's state that timers depend on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Pulse {
    /// The epoch and view, if there is work and the node has yet to give that view up.
    pub timed_view: Option<(Epoch, View)>,
    /// The height of a child of `high`.
    pub next_height: Height,
    /// Whether the node is waiting for anything.
    pub busy: bool,
}

/// What a replica tells its [`Pacer`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Pace {
    /// Its state has changed to this.
    Pulse(Pulse),
    /// A block has committed.
    Committed {
        /// Who made it.
        proposer: ValidatorIndex,
        /// f, in its epoch.
        max_faulty: usize,
    },
}

/// What a [`Pacer`] tells its replica.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Alarm {
    /// This view's timer has run out.
    ViewTimeout(Epoch, View),
    /// The minimum block time has passed for a block at this height.
    BlockDue(Height),
    /// A block at this height is due even without transactions.
    Heartbeat(Height),
    /// Time to say everything again.
    Repeat,
}

type Timer = Option<(Duration, Alarm)>;

/// The policy for all timers. Times are on any clock that never goes back.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Pacer<const N: usize> {
    timing: Timing,
    timeout: Duration,
    pulse: Option<Pulse>,
    /// Those whose blocks have committed since the timeout last recovered.
    proposers: heapless::Vec<ValidatorIndex, N>,
    /// How long the latest views took beyond the minimum block time, newest first.
    view_lengths: [Duration; N],
    view_start: Duration,
    view: Timer,
    block: Timer,
    heartbeat: Timer,
    repeat: Timer,
}

impl<const N: usize> Pacer<N> {
    /// A pacer with no timer running.
    pub fn new(timing: Timing) -> Self {
        Self {
            timing,
            timeout: timing.view_timeout,
            pulse: None,
            proposers: heapless::Vec::new(),
            view_lengths: [Duration::ZERO; N],
            view_start: Duration::ZERO,
            view: None,
            block: None,
            heartbeat: None,
            repeat: None,
        }
    }

    /// The present view timeout.
    pub fn view_timeout(&self) -> Duration {
        self.timeout
    }

    /// Takes an [`Output::Pace`](crate::Output::Pace).
    pub fn observe(&mut self, pace: Pace, now: Duration) {
        match pace {
            Pace::Pulse(pulse) => self.set_timers(pulse, now),
            Pace::Committed { proposer, max_faulty } => self.adapt(proposer, max_faulty),
        }
    }

    /// When [`Self::poll`] next has an alarm.
    pub fn deadline(&self) -> Option<Duration> {
        let timers = [self.block, self.heartbeat, self.view, self.repeat];
        timers.into_iter().flatten().map(|(due, _)| due).min()
    }

    /// An alarm that is due. Call this until there is none.
    pub fn poll(&mut self, now: Duration) -> Option<Alarm> {
        let timers = [&mut self.block, &mut self.heartbeat, &mut self.view, &mut self.repeat];
        let (_, alarm) =
            timers.into_iter().find_map(|timer| timer.take_if(|(due, _)| *due <= now))?;
        match alarm {
            Alarm::ViewTimeout(..) => self.double(),
            Alarm::Repeat => self.repeat_soon_enough(now),
            Alarm::BlockDue(_) | Alarm::Heartbeat(_) => {}
        }
        Some(alarm)
    }

    fn set_timers(&mut self, pulse: Pulse, now: Duration) {
        let before = self.pulse.replace(pulse);
        if before.is_none_or(|before| before.next_height != pulse.next_height) {
            let height = pulse.next_height;
            self.block = Some((now + self.timing.min_block_time, Alarm::BlockDue(height)));
            self.heartbeat = self.timing.heartbeat.map(|gap| (now + gap, Alarm::Heartbeat(height)));
        }
        if before.is_none_or(|before| before.timed_view != pulse.timed_view) {
            if self.view.is_some() && pulse.timed_view.is_some() {
                self.view_lengths.copy_within(..N - 1, 1);
                self.view_lengths[0] = now.saturating_sub(self.view_start);
            }
            // A leader that keeps to the minimum block time is not late.
            self.view_start = now + self.timing.min_block_time;
            let due = self.view_start + self.timeout;
            self.view =
                pulse.timed_view.map(|(epoch, view)| (due, Alarm::ViewTimeout(epoch, view)));
        }
        self.repeat_soon_enough(now);
    }

    fn repeat_soon_enough(&mut self, now: Duration) {
        let busy = self.pulse.is_some_and(|pulse| pulse.busy);
        let latest = now + if busy { BUSY_REPEAT } else { IDLE_REPEAT };
        let due = self.repeat.map_or(latest, |(due, _)| due.min(latest));
        self.repeat = Some((due, Alarm::Repeat));
    }

    /// One fast leader proves nothing: it may be faulty, or the only one with small blocks.
    fn adapt(&mut self, proposer: ValidatorIndex, max_faulty: usize) {
        let counted = self.proposers.contains(&proposer) || self.proposers.push(proposer).is_ok();
        if self.is_tight(self.timeout, max_faulty) {
            self.double();
        } else if !counted || self.proposers.len() > max_faulty {
            self.proposers.clear();
            let half = (self.timeout / 2).max(self.timing.view_timeout);
            if !self.is_tight(half, max_faulty) {
                self.timeout = half;
            }
        }
    }

    /// Faulty leaders have at most f of 3f + 1 views, so they can't buy time by being slow.
    fn is_tight(&self, timeout: Duration, max_faulty: usize) -> bool {
        let (latest, ample) = (self.view_lengths.iter().take(3 * max_faulty + 1), timeout / MARGIN);
        latest.filter(|length| **length > ample).count() > max_faulty
    }

    fn double(&mut self) {
        self.timeout = self.timeout.saturating_mul(2).min(self.timing.max_view_timeout);
    }
}
