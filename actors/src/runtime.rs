//! Runs actors on their threads, and stops them all when one fails.

use std::any::Any;
use std::future::poll_fn;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::pin::pin;
use std::sync::{Arc, Mutex, PoisonError};
use std::task::Poll;

use actix::dev::channel::{self, AddressReceiver};
use actix::fut::{ActorFutureExt, wrap_future};
use actix::{Actor, Addr, AsyncContext, Context, Handler, Message, Recipient, System};
use tokio::sync::watch;
use tokio::task::AbortHandle;

use crate::Fatal;

/// The core's tables and messages live on the stack at times, more so in a debug build.
const STACK_BYTES: usize = 16 << 20;

/// Where the actors run.
#[derive(Clone, Copy, Debug)]
pub enum Placement {
    /// On threads of their own, with a pool on all cores for signatures.
    Threads,
    /// All on the calling thread's actix system, which makes a run repeatable.
    CurrentThread,
    /// As [`Placement::CurrentThread`], but this function starts the actors that would share a
    /// thread, given that thread's name. A simulator enters a `LocalSet` there, to pace each apart.
    Hosted(fn(&str, &mut dyn FnMut())),
}

impl Placement {
    /// How many jobs can run at once.
    pub(crate) fn workers(self) -> usize {
        match self {
            Self::Threads => std::thread::available_parallelism().map_or(1, usize::from),
            Self::CurrentThread | Self::Hosted(_) => 1,
        }
    }

    /// Runs `job`, which may block or take long, away from the actor; then `then` in the actor.
    pub(crate) fn offload<A: Actor<Context = Context<A>>, T: Send + 'static>(
        self,
        context: &mut Context<A>,
        job: impl FnOnce() -> T + Send + 'static,
        then: impl FnOnce(T, &mut A, &mut Context<A>) + 'static,
    ) {
        let done = async move {
            match self {
                Self::CurrentThread | Self::Hosted(_) => job(),
                Self::Threads => tokio::task::spawn_blocking(job).await.expect("a job panicked"),
            }
        };
        context.spawn(wrap_future(done).map(then));
    }
}

/// The fate that all actors of a node share.
#[derive(Default)]
pub(crate) struct Supervisor {
    cause: watch::Sender<Option<Fatal>>,
    tasks: Mutex<Vec<AbortHandle>>,
    /// Each actor holds a receiver until it has been dropped.
    alive: watch::Sender<()>,
}

impl Supervisor {
    /// Stops every actor. The first cause is the one that is kept.
    pub fn halt(&self, cause: Fatal) {
        self.cause.send_if_modified(|kept| kept.is_none() && kept.replace(cause).is_none());
        self.abort_if_halted();
    }

    fn abort_if_halted(&self) {
        if self.is_halted() {
            let tasks =
                std::mem::take(&mut *self.tasks.lock().unwrap_or_else(PoisonError::into_inner));
            tasks.iter().for_each(AbortHandle::abort);
        }
    }

    pub fn is_halted(&self) -> bool {
        self.cause.borrow().is_some()
    }

    pub async fn cause(&self) -> Fatal {
        let mut cause = self.cause.subscribe();
        let halted = cause.wait_for(Option::is_some).await;
        halted.ok().and_then(|cause| cause.clone()).expect("the sender lives as long as self")
    }

    /// Waits until the actors, and with them storage and the application, have been dropped.
    pub async fn all_gone(&self) {
        self.alive.closed().await;
    }
}

/// Halts the node when its actor ends, by a panic or otherwise.
struct Tripwire {
    actor: &'static str,
    supervisor: Arc<Supervisor>,
    _alive: watch::Receiver<()>,
}

impl Tripwire {
    fn panicked(&self, panic: &dyn Any) {
        let text = panic.downcast_ref::<String>().map(String::as_str);
        let text = text.or_else(|| panic.downcast_ref().copied()).unwrap_or("a panic");
        self.supervisor.halt(Fatal(format!("the {} actor died: {text}", self.actor)));
    }
}

impl Drop for Tripwire {
    fn drop(&mut self) {
        self.supervisor.halt(Fatal(format!("the {} actor died", self.actor)));
    }
}

/// An actor's address, made before the actor so that actors can be wired in a circle.
pub(crate) struct Mailbox<A: Actor> {
    pub address: Addr<A>,
    receiver: AddressReceiver<A>,
}

/// Starts an actor on the thread that calls it.
pub(crate) type Launch = Box<dyn FnOnce() -> tokio::task::JoinHandle<()> + Send>;

impl<A: Actor<Context = Context<A>> + Send> Mailbox<A> {
    pub fn new() -> Self {
        let (sender, receiver) = channel::channel(0);
        Self { address: Addr::new(sender), receiver }
    }

    pub fn recipient<M: Message<Result = ()> + Send + 'static>(&self) -> Recipient<M>
    where
        A: Handler<M>,
    {
        self.address.clone().recipient()
    }

    pub fn launch(self, name: &'static str, actor: A, supervisor: &Arc<Supervisor>) -> Launch {
        let (Self { address, receiver }, supervisor) = (self, supervisor.clone());
        let _alive = supervisor.alive.subscribe();
        let tripwire = Tripwire { actor: name, supervisor: supervisor.clone(), _alive };
        Box::new(move || {
            let task = actix::spawn(async move {
                // Actix stops an actor that no one has the address of, such as a replaced one.
                let (tripwire, _address) = (tripwire, address);
                let mut running = pin!(Context::with_receiver(receiver).into_future(actor));
                poll_fn(|waker| {
                    catch_unwind(AssertUnwindSafe(|| running.as_mut().poll(waker))).unwrap_or_else(
                        |panic| {
                            tripwire.panicked(&*panic);
                            Poll::Ready(())
                        },
                    )
                })
                .await;
            });
            supervisor
                .tasks
                .lock()
                .unwrap_or_else(PoisonError::into_inner)
                .push(task.abort_handle());
            supervisor.abort_if_halted();
            task
        })
    }
}

/// Starts `actors` together. With [`Placement::Threads`] they share a new thread called `name`.
pub(crate) fn run_together(
    placement: Placement,
    name: &str,
    actors: Vec<Launch>,
) -> Result<(), Fatal> {
    let launch_all = move || actors.into_iter().map(|launch| launch()).collect::<Vec<_>>();
    let host = match placement {
        Placement::Threads => return run_on_thread(name, launch_all),
        Placement::CurrentThread => |_: &str, start: &mut dyn FnMut()| start(),
        Placement::Hosted(host) => host,
    };
    let mut launch_all = Some(launch_all);
    host(name, &mut || drop(launch_all.take().map(|launch_all| launch_all())));
    Ok(())
}

/// Runs `job` on a stack that holds the core's tables, whatever the caller's is.
pub(crate) fn on_large_stack<T: Send>(job: impl FnOnce() -> T + Send) -> Result<T, Fatal> {
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, job);
        let thread = thread.map_err(|error| Fatal::during("starting a thread", error))?;
        Ok(thread.join().unwrap_or_else(|panic| resume_unwind(panic)))
    })
}

fn run_on_thread(
    name: &str,
    launch_all: impl FnOnce() -> Vec<tokio::task::JoinHandle<()>> + Send + 'static,
) -> Result<(), Fatal> {
    let failed = |error| Fatal::during(format_args!("starting the {name} thread"), error);
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_time()
        .thread_name(format!("{name}-job"))
        .thread_stack_size(STACK_BYTES)
        .build()
        .map_err(failed)?;
    let run = move || {
        let runtime = Mutex::new(Some(runtime));
        let take = || runtime.lock().ok().and_then(|mut slot| slot.take()).expect("taken once");
        System::with_tokio_rt(take).block_on(async {
            for task in launch_all() {
                // The tripwire has recorded why it ended.
                let _ = task.await;
            }
        });
    };
    let thread = std::thread::Builder::new().name(name.to_owned()).stack_size(STACK_BYTES);
    thread.spawn(run).map(drop).map_err(failed)
}
