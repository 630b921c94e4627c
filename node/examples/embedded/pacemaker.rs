//! A pacemaker that makes a block on each beat of the clock, with or without transactions.

use std::time::Duration;

use quorate::actix::{Actor, AsyncContext, Context, Handler};
use quorate::actors::messages::{Paced, Rang};
use quorate::actors::replace::PacemakerSeat;
use quorate::protocol::{Alarm, Pace, Pulse};

/// A view gets at least this many beats, since its leader may have to wait for two.
const LEAST_PATIENCE: u32 = 3;
const MOST_PATIENCE: u32 = 48;

pub struct Metronome {
    seat: PacemakerSeat,
    interval: Duration,
    pulse: Option<Pulse>,
    /// When the pulse's height came up.
    height_since_ms: u64,
    /// Beats in the pulse's view, and how many it may have.
    waited: u32,
    patience: u32,
}

impl Metronome {
    pub fn new(seat: PacemakerSeat, interval: Duration) -> Self {
        let interval = interval.max(Duration::from_millis(10));
        Self {
            seat,
            interval,
            pulse: None,
            height_since_ms: 0,
            waited: 0,
            patience: LEAST_PATIENCE,
        }
    }

    fn ring(&self, alarm: Alarm) {
        self.seat.rang.do_send(Rang { alarm, view_timeout: self.interval * self.patience });
    }

    /// Beats fall on multiples of the interval, so that all validators share them.
    fn await_beat(&self, context: &mut Context<Self>) {
        let interval_ms = self.interval.as_millis() as u64;
        let wait_ms = interval_ms - (self.seat.clock)() % interval_ms;
        context.run_later(Duration::from_millis(wait_ms), |metronome, context| {
            metronome.beat();
            metronome.await_beat(context);
        });
    }

    fn beat(&mut self) {
        let Some(Pulse { timed_view, next_height, .. }) = self.pulse else { return };
        // Otherwise a leader whose clock is a little behind would make a second block on one beat.
        let age = Duration::from_millis((self.seat.clock)().abs_diff(self.height_since_ms));
        if age >= self.interval / 2 {
            self.ring(Alarm::BlockDue(next_height));
            self.ring(Alarm::Heartbeat(next_height));
        }
        self.waited += 1;
        if let Some((epoch, view)) = timed_view.filter(|_| self.waited >= self.patience) {
            self.patience = (2 * self.patience).min(MOST_PATIENCE);
            self.ring(Alarm::ViewTimeout(epoch, view));
        }
        self.ring(Alarm::Repeat);
    }
}

impl Actor for Metronome {
    type Context = Context<Self>;

    fn started(&mut self, context: &mut Context<Self>) {
        self.await_beat(context);
    }
}

impl Handler<Paced> for Metronome {
    type Result = ();

    fn handle(&mut self, Paced { pace }: Paced, _: &mut Context<Self>) {
        match pace {
            Pace::Committed { .. } => self.patience = (self.patience - 1).max(LEAST_PATIENCE),
            Pace::Pulse(pulse) => {
                let before = self.pulse.replace(pulse);
                if before.is_none_or(|before| before.next_height != pulse.next_height) {
                    self.height_since_ms = (self.seat.clock)();
                }
                if before.is_none_or(|before| before.timed_view != pulse.timed_view) {
                    self.waited = 0;
                }
            }
        }
    }
}
