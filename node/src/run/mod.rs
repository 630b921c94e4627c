//! Runs one node inside a program, or as a process: its runtime, its signals, and how it ends.

mod builder;
mod drain;
mod guests;
mod links;
mod parts;
mod peers;
mod release;
mod reload;
mod upkeep;
mod wiring;

use std::time::Duration;
use std::{panic, process, thread};

use anyhow::{Context, Result};
use rustix::process::{Resource, Rlimit, Signal, getrlimit, setrlimit};
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::oneshot;

pub use builder::{NodeBuilder, RunningNode};
pub(crate) use links::Links;
pub use wiring::BoundNode;

use crate::home::CONFIG_FILE;

/// The most threads for links and the API. Signatures and execution have threads of their own.
const MAX_WORKERS: usize = 8;
/// How long the exit waits for reads that are still on the disk.
const EXIT_WAIT: Duration = Duration::from_secs(1);

/// Choices for one start.
#[derive(Clone, Copy, Debug, Default)]
pub struct RunOptions {
    /// Vote although the lease is lost. The key may then contradict what it signed before, so
    /// the node counts among the faulty until the next epoch.
    pub override_lost_lease: bool,
}

fn run_as_process(builder: NodeBuilder) -> Result<()> {
    exit_on_panic();
    allow_all_open_files();
    let cores = thread::available_parallelism().map_or(1, usize::from);
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .worker_threads((cores / 2).clamp(1, MAX_WORKERS))
        .thread_name("io")
        .enable_all()
        .build()
        .context("can't start the runtime")?;
    let ended = runtime.block_on(async {
        let stop = stop_signal().context("can't listen for signals")?;
        // By default a write past `ulimit -f` kills the process without a word. Now it fails.
        let _too_large = signal(SignalKind::from_raw(Signal::XFSZ.as_raw()))?;
        let hangup = signal(SignalKind::hangup())?;
        let options = builder.options;
        let node = builder.bind().await?;
        let (path, config) = (node.home.dir().join(CONFIG_FILE), node.home.config.clone());
        tokio::spawn(reload::on_hangup(hangup, path, config, node.configured_peers()));
        node.run(options, stop).await
    });
    runtime.shutdown_timeout(EXIT_WAIT);
    ended
}

fn exit_on_panic() {
    let report = panic::take_hook();
    panic::set_hook(Box::new(move |panic| {
        report(panic);
        process::exit(1);
    }));
}

/// The usual soft limit of 1,024 is below the API's connections alone.
fn allow_all_open_files() {
    let limit = getrlimit(Resource::Nofile);
    // If this is refused, the API warns and takes fewer connections.
    let _ = setrlimit(Resource::Nofile, Rlimit { current: limit.maximum, ..limit });
}

/// Ends at the first signal.
fn stop_signal() -> std::io::Result<impl Future<Output = ()>> {
    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    let (stop, stopped) = oneshot::channel();
    tokio::spawn(async move {
        let name = tokio::select! {
            _ = terminate.recv() => "SIGTERM",
            _ = interrupt.recv() => "SIGINT",
        };
        tracing::info!("stopping on {name}");
        let _ = stop.send(());
        // Only an operator's Ctrl-C cuts a stop short: supervisors repeat SIGTERM harmlessly.
        interrupt.recv().await;
        tracing::warn!("interrupted while stopping; the next start recovers from the log");
        process::exit(1);
    });
    Ok(async {
        let _ = stopped.await;
    })
}
