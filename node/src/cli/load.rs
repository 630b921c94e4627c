//! `quorate load`.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, ensure};
use clap::value_parser;
use indicatif::ProgressBar;
use quorate_ledger::{MAX_FEE, TRANSFER_TEU, Target};

use super::aliases::{Aliases, TargetArgs};
use super::output::{Output, remark};
use super::{Nodes, parse_seconds};
use crate::client::default_fee;
use crate::home::SecretKey;
use crate::load::{self, Accounts, LoadReport, Schedule};

#[derive(clap::Args)]
pub struct Args {
    /// The key file of the account that funds the others.
    #[arg(long, value_name = "FILE")]
    key: PathBuf,
    /// Transfers a second.
    #[arg(long, value_name = "R", value_parser = value_parser!(u32).range(1..=100_000_000))]
    rate: u32,
    /// How long to send.
    #[arg(long, value_name = "SECONDS", value_parser = parse_seconds)]
    duration: Duration,
    /// How many accounts take turns to sign.
    #[arg(long, value_name = "N", default_value_t = 256)]
    #[arg(value_parser = value_parser!(u32).range(1..=1_000_000))]
    accounts: u32,
    /// What to pay for each TEU [default: the chain's minimum if that is at most 10].
    #[arg(long, value_name = "PRICE", value_parser = value_parser!(u64).range(..=MAX_FEE))]
    fee: Option<u64>,
    #[command(flatten)]
    target: TargetArgs,
    #[command(flatten)]
    nodes: Nodes,
}

pub async fn run(args: Args, output: Output) -> Result<()> {
    let key = SecretKey::read(&args.key)?;
    let client = args.nodes.client()?;
    let schedule = Schedule { rate: args.rate, duration: args.duration };
    let target = args.target.resolve(&mut Aliases::new(Some(&client), None)).await?;
    let fee = match args.fee {
        Some(fee) => fee,
        None => default_fee(client.status().await?.min_fee)?,
    };
    remark(&format!("funding {} accounts", args.accounts));
    let accounts = Accounts::derive(&key, args.accounts as usize).at(Target { fee, ..target });
    // Enough for all of an account's turns, even if it is sent nothing.
    let turns = schedule.total().div_ceil(args.accounts.into());
    accounts.fund(&client, turns.saturating_mul(1 + fee * TRANSFER_TEU)).await?;

    let spinner = ProgressBar::new_spinner();
    let show = |elapsed, counts: &LoadReport| match progress_line(elapsed, counts) {
        line if spinner.is_hidden() => remark(&line),
        line => spinner.set_message(line),
    };
    let report = load::run(&client, accounts, schedule, show).await;
    spinner.finish_and_clear();
    let report = report?;

    for (kind, (count, example)) in &report.causes {
        remark(&format!("{count} {kind}: {example}"));
    }
    if report.unsent > 0 {
        remark(&format!("{} were never sent: the rate is more than was taken", report.unsent));
    }
    output.print(&report)?;
    ensure!(report.committed > 0, "no transfer committed; see `quorate ops status`");
    Ok(())
}

fn progress_line(elapsed: Duration, counts: &LoadReport) -> String {
    let LoadReport { submitted, committed, rejected, tps, .. } = counts;
    let latency = counts.p50_ms.map(|median| format!(", p50 {median:.1} ms")).unwrap_or_default();
    let seconds = elapsed.as_secs();
    format!(
        "{seconds:>3} s: {submitted} submitted, {committed} committed, {rejected} rejected, \
         {tps:.0} tps{latency}"
    )
}
