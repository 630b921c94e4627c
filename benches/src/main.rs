//! Measures validator processes on this machine, beside its own limits and beside another engine.

mod audit;
mod catch_up;
mod chart;
mod compare;
mod dead;
mod figures;
mod flood;
mod machine;
mod offer;
mod overload;
mod peer;
mod reads;
mod setup;
mod supply;
mod table;
mod targets;
mod trial;
mod usage;
mod wan;
mod wide;
mod workload;

use std::env;
use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::{Result, anyhow, ensure};
use clap::{Parser, Subcommand, ValueEnum};
use quorate::home::Mode;
use tokio::signal::unix::{SignalKind, signal};

use compare::Compare;
use flood::Flood;
use overload::Overload;
use reads::Reads;
use setup::Setup;
use trial::Trial;
use wide::Wide;
use workload::Workload;

/// Measures validator processes. With no command, it finds quorate's peaks and the machine's limits.
#[derive(Parser)]
struct Args {
    #[command(subcommand)]
    command: Option<Command>,
    /// A workload to run; repeat it for several [default: all].
    #[arg(long = "workload", value_enum, value_name = "NAME")]
    workloads: Vec<Workload>,
    /// After each run, restart a validator, and measure how fast a new observer syncs the chain.
    #[arg(long)]
    catch_up: bool,
    #[command(flatten)]
    setup: Setup,
}

#[derive(Subcommand)]
enum Command {
    /// Runs quorate and commonware's Simplex in turn, and says which targets are met.
    Compare(Compare),
    /// Offers three times the peak for a long time.
    Overload(Overload),
    /// Finds the peaks at other sizes of transaction, set, state and crowd.
    Wide(Wide),
    /// Times reads, proofs, event streams and the command line while the ledger takes writes.
    Reads(Reads),
    /// Floods one lane, and measures another.
    Flood(Flood),
}

fn main() -> ExitCode {
    // This program is also the node, so what it measures is never a stale build.
    if env::args_os().nth(1).is_some_and(|command| command == "run" || command == "ops") {
        return quorate::cli::main();
    }
    let Err(error) = start(&Args::parse()) else { return ExitCode::SUCCESS };
    eprintln!("error: {error:#}");
    ExitCode::FAILURE
}

fn start(args: &Args) -> Result<()> {
    ensure!(
        args.command.is_none() || (args.workloads.is_empty() && !args.catch_up),
        "--workload and --catch-up go with no command; see the command's --help"
    );
    if let Some(Command::Compare(compare)) = &args.command {
        compare.prepare()?;
    }
    if cfg!(debug_assertions) {
        eprintln!("This is a debug build, whose figures mean nothing; add --release.");
    }
    until_interrupted(args)
}

/// Dropping a run kills its nodes and removes its data.
#[tokio::main(flavor = "current_thread")]
async fn until_interrupted(args: &Args) -> Result<()> {
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut terminate = signal(SignalKind::terminate())?;
    tokio::select! {
        biased;
        _ = interrupt.recv() => Err(anyhow!("interrupted")),
        _ = terminate.recv() => Err(anyhow!("terminated")),
        report = Box::pin(measure(args)) => Ok(io::stdout().write_all(report?.as_bytes())?),
    }
}

async fn measure(args: &Args) -> Result<String> {
    let setup = &args.setup;
    match &args.command {
        Some(Command::Compare(compare)) => return compare.run(setup).await,
        Some(Command::Overload(overload)) => return overload.run(setup).await,
        Some(Command::Wide(wide)) => return wide.run(setup).await,
        Some(Command::Reads(reads)) => return reads.run(setup).await,
        Some(Command::Flood(flood)) => return flood.run(setup).await,
        None => {}
    }
    let runs_in_mode =
        |workload: &Workload| setup.mode == Mode::Permissioned || workload.signers(setup).is_some();
    let all: Vec<_> = Workload::value_variants().iter().copied().filter(runs_in_mode).collect();
    let mut columns = Vec::new();
    for &workload in if args.workloads.is_empty() { &all } else { &args.workloads } {
        let trial = Trial { catch_up: args.catch_up, ..Trial::on_loopback(setup, workload) };
        columns.push(trial.peaks().await?);
    }
    Ok(table::of_figures(&Vec::from_iter(&columns)))
}
