//! Whole nodes in the simulator: a fixed set of random runs, and a script for each behaviour.

mod broadcast;
mod clocks;
mod collectors;
mod costs;
mod crashes;
mod fees;
mod lanes;
mod lost_disks;
mod membership;
mod observers;
mod pace;
mod parts;
mod random;
mod snapshots;
mod sync;
mod transactions;

use bytes::Bytes;
use quorate_sim::{Action, Failure, HostId, Millis, Setup, Tracing, World, simulate};

type Verdict = Result<(), Failure>;

const MINUTE: Millis = 60_000;

/// Plays `script` once all nodes have met, and fails with the trace if any check does.
fn play(setup: Setup, script: impl AsyncFnOnce(&mut World) -> Verdict + Send) {
    let greeting = 4 * setup.quality.latency + 10;
    let outcome = simulate(setup, Tracing::Keep(100), async |world| {
        world.run_for(greeting).await?;
        script(world).await
    });
    if let Some(failure) = outcome.failure {
        panic!("{}\n{failure}", outcome.trace.join("\n"));
    }
}

fn four() -> Setup {
    Setup::new(4, 0)
}

/// Offers a node a new transaction.
fn offer(world: &mut World, host: HostId, action: Action) -> Bytes {
    let transaction = world.transaction(action, 4 * MINUTE, 0);
    world.submit(host, vec![transaction.clone()]);
    transaction
}

/// Waits until `host` has applied `transaction`.
async fn applied(world: &mut World, host: HostId, transaction: &[u8]) -> Verdict {
    let done = |world: &World| {
        world.committed_at(transaction).is_some_and(|height| world.height(host) >= height)
    };
    world.run_until("the transaction is applied", MINUTE, done).await
}

async fn commit(world: &mut World, host: HostId, action: Action) -> Verdict {
    let transaction = offer(world, host, action);
    applied(world, host, &transaction).await
}

/// Makes `count` blocks through `host`.
async fn grow(world: &mut World, host: HostId, count: u64) -> Verdict {
    for _ in 0..count {
        commit(world, host, Action::Note).await?;
    }
    Ok(())
}

async fn level(world: &mut World) -> Verdict {
    world.run_until("all nodes are level", MINUTE, World::is_level).await
}

async fn status(world: &World, host: HostId) -> quorate_actors::ConsensusStatus {
    world.node(host).status().await.expect("the node is running")
}

async fn pending(world: &World, host: HostId) -> usize {
    world.node(host).pending().await.expect("the node is running")
}

fn view_changes(world: &World) -> u64 {
    let running = world.hosts().filter(|host| world.is_running(*host));
    running.map(|host| world.node(host).counters().view_changes.get()).sum()
}

fn has_warned(world: &World, host: HostId, words: &str) -> bool {
    world.warnings(host).iter().any(|warning| warning.contains(words))
}
