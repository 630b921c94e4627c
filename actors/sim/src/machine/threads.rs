//! A node's four threads, as sets of tasks that the simulator can each hold up. This is what lets
//! the actors race as they do on a real machine.

use std::cell::RefCell;
use std::future::poll_fn;
use std::pin::Pin;
use std::sync::{Arc, Mutex, MutexGuard};
use std::task::{Poll, Waker, ready};
use std::time::Duration;

use quorate_actors::Placement;
use quorate_core_sim::dice::Dice;
use tokio::task::LocalSet;
use tokio::time::{Instant, Sleep, sleep_until};

use crate::report::Reporter;
use crate::{Millis, trace};

/// One of a node's threads.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Thread {
    /// Consensus and Pacemaker.
    Consensus,
    /// Mempool, and every actor that is not named here.
    Data,
    /// Executor.
    Executor,
    /// Store.
    Store,
}

impl Thread {
    /// All four.
    pub const ALL: [Self; 4] = [Self::Consensus, Self::Data, Self::Executor, Self::Store];

    fn named(name: &str) -> Self {
        let matches = |thread: &Self| format!("{thread:?}").eq_ignore_ascii_case(name);
        Self::ALL.into_iter().find(matches).expect("the simulator knows each of a node's threads")
    }
}

/// How fast a machine is.
#[derive(Clone, Copy, Default)]
pub struct Speed {
    /// By thread, what a block or a write costs it.
    pub costs: [Millis; 4],
    /// What a sync that a vote waits for takes.
    pub sync: Millis,
    /// The longest that a thread loses its core for, as it does after one turn in ten.
    pub hiccup: Millis,
}

struct Schedule {
    speed: Speed,
    busy_until: [Instant; 4],
    wakers: [Option<Waker>; 4],
    dice: Dice,
}

/// Decides when the threads of one run of a node may go on.
#[derive(Clone)]
pub struct Scheduler(Arc<Mutex<Schedule>>);

thread_local!(static PLACED: RefCell<Vec<(Thread, LocalSet)>> = RefCell::default());

impl Scheduler {
    /// Start the node with this, then call [`Self::run_placed`].
    pub const PLACEMENT: Placement = Placement::Hosted(|name, start| {
        let tasks = LocalSet::new();
        let entered = tasks.enter();
        start();
        drop(entered);
        PLACED.with_borrow_mut(|placed| placed.push((Thread::named(name), tasks)));
    });

    pub fn new(speed: Speed, dice: Dice) -> Self {
        let (busy_until, wakers) = ([Instant::now(); 4], Default::default());
        Self(Arc::new(Mutex::new(Schedule { speed, busy_until, wakers, dice })))
    }

    fn schedule(&self) -> MutexGuard<'_, Schedule> {
        self.0.lock().expect("nothing panics under this lock")
    }

    pub fn speed(&self) -> Speed {
        self.schedule().speed
    }

    pub fn set_speed(&self, speed: Speed) {
        self.schedule().speed = speed;
    }

    pub fn hold(&self, thread: Thread, time: Millis) {
        let until = &mut self.schedule().busy_until[thread as usize];
        *until = Instant::now().max(*until) + Duration::from_millis(time);
    }

    /// Lets every thread run, so that a killed node's actors are dropped at once.
    pub fn release(&self) {
        let mut schedule = self.schedule();
        (schedule.speed, schedule.busy_until) = (Speed::default(), [Instant::now(); 4]);
        schedule.wakers.iter().flatten().for_each(Waker::wake_by_ref);
    }

    pub fn charge(&self, thread: Thread) {
        self.hold(thread, self.speed().costs[thread as usize]);
    }

    pub fn run_placed(&self, reporter: &Reporter) {
        for (thread, tasks) in PLACED.take() {
            actix::spawn(self.clone().run(thread, tasks, reporter.clone()));
        }
    }

    /// Ends when the thread's actors have.
    async fn run(self, thread: Thread, mut tasks: LocalSet, reporter: Reporter) {
        let mut held: Option<Pin<Box<Sleep>>> = None;
        poll_fn(|context| {
            let until = self.schedule().busy_until[thread as usize];
            if until > Instant::now() {
                self.schedule().wakers[thread as usize] = Some(context.waker().clone());
                ready!(held.insert(Box::pin(sleep_until(until))).as_mut().poll(context));
            }
            let turn = trace::logging_to(&reporter, || Pin::new(&mut tasks).poll(context));
            let hiccup = {
                let Schedule { speed, dice, .. } = &mut *self.schedule();
                (speed.hiccup > 0 && dice.percent(10)).then(|| dice.within(1..=speed.hiccup))
            };
            hiccup.inspect(|time| self.hold(thread, *time));
            ready!(turn);
            Poll::Ready(())
        })
        .await;
    }
}
