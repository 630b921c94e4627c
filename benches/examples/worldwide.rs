//! Estimates a worldwide network: the real actors in the simulator, held up by measured costs.

use clap::Parser;
use quorate_sim::{Action, Failure, Millis, Quality, Setup, Tracing, World, simulate};

/// Assumed one-way delays among five regions: the east and west of North America, Europe, East
/// Asia and South America. Validators are dealt to them in turn.
const DELAYS: [[Millis; 5]; 5] = [
    [2, 35, 45, 80, 60],
    [35, 2, 75, 55, 90],
    [45, 75, 2, 115, 100],
    [80, 55, 115, 2, 135],
    [60, 90, 100, 135, 2],
];
const BLOCKS: u64 = 20;
/// A little of each block's time, so that there is always something to propose.
const GAP: Millis = 50;
const PATIENCE: Millis = 60_000;

/// Estimates a worldwide network with the simulator.
#[derive(Parser)]
struct Args {
    /// How many validators there are.
    #[arg(long, default_value_t = 100)]
    validators: usize,
    /// What checking a certificate takes. It is added to every link's delay.
    #[arg(long, default_value_t = 2)]
    certificate_ms: Millis,
    /// What a block's sync takes.
    #[arg(long, default_value_t = 5)]
    sync_ms: Millis,
    /// What executing a block takes; one estimate for each.
    #[arg(long, value_delimiter = ',', default_value = "0,80")]
    execute_ms: Vec<Millis>,
}

fn main() {
    let args = Args::parse();
    println!("| a block executes in | blocks/s | submit to receipt, p50 |\n|--:|--:|--:|");
    for &execute_ms in &args.execute_ms {
        let script = async |world: &mut World| {
            spread(world, &args, execute_ms);
            let (blocks_per_second, p50) = load(world).await?;
            println!("| {execute_ms} ms | {blocks_per_second:.1} | {p50} ms |");
            Ok(())
        };
        let outcome = simulate(Setup::new(args.validators, 0), Tracing::Off, script);
        assert!(outcome.failure.is_none(), "{:?}", outcome.failure);
    }
}

fn spread(world: &mut World, args: &Args, execute_ms: Millis) {
    for from in world.hosts() {
        world.slow_disk(from, args.sync_ms);
        world.slow_application(from, execute_ms);
        for to in world.hosts().filter(|to| *to != from) {
            let latency = DELAYS[from % DELAYS.len()][to % DELAYS.len()] + args.certificate_ms;
            world.set_quality(from, to, Quality { latency, ..Quality::LAN });
        }
    }
}

/// Submits to each validator in turn, and times each transaction until that one has applied it.
async fn load(world: &mut World) -> Result<(f64, Millis), Failure> {
    let first = world.transaction(Action::Note, PATIENCE, 0);
    world.submit(0, vec![first]);
    world.run_until("a first block", PATIENCE, |world| world.chain_height() > 0).await?;
    let (start, height) = (world.now(), world.chain_height());
    let (mut waiting, mut latencies) = (Vec::new(), Vec::new());
    let mut hosts = world.hosts().cycle();
    while world.chain_height() < height + BLOCKS && world.now() < start + PATIENCE {
        let (host, sent) = (hosts.next().expect("a cycle"), world.now());
        let transaction = world.transaction(Action::Note, PATIENCE, 150);
        world.submit(host, vec![transaction.clone()]);
        waiting.push((host, transaction, sent));
        for _ in 0..GAP / 5 {
            world.run_for(5).await?;
            let done = waiting.extract_if(.., |(host, transaction, _)| {
                world.committed_at(transaction).is_some_and(|at| world.height(*host) >= at)
            });
            latencies.extend(done.map(|(.., sent)| world.now() - sent));
        }
    }
    latencies.sort_unstable();
    let blocks = (world.chain_height() - height) as f64;
    Ok((1e3 * blocks / (world.now() - start) as f64, latencies[latencies.len() / 2]))
}
