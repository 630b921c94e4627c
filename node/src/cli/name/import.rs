//! `quorate name import`.

use std::env;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, ensure};
use indicatif::ProgressBar;
use quorate_ledger::NamesGenesis;
use serde_json::json;

use super::founding::{PolicyArgs, describe};
use crate::backup::Progress;
use crate::cli::output::{Output, Stages, remark};
use crate::dump;
use crate::home::{ApplicationKind, DATA_DIR, Genesis, json_file};

#[derive(clap::Args)]
pub struct Args {
    /// JSON or JSON Lines, with the keys claim:DOMAIN:CLAIMANT and vote:DOMAIN:CLAIMANT:VOTER.
    dump: PathBuf,
    /// The genesis to import into. Its validators sign it afterwards.
    #[arg(long, value_name = "FILE")]
    genesis: PathBuf,
    /// Write a new file, and leave --genesis as it is. It is never overwritten.
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    /// Drop the names that the genesis has from an earlier import.
    #[arg(long)]
    replace: bool,
    #[command(flatten)]
    policy: PolicyArgs,
}

pub fn run(args: Args, output: Output) -> Result<()> {
    let (mut genesis, shown) = (Genesis::read(&args.genesis)?, args.genesis.display());
    let application = genesis.application;
    ensure!(
        application == ApplicationKind::Ledger,
        "{shown} is for the application `{application}`, which has no domain names"
    );
    ensure!(
        args.out.is_some() || !args.genesis.with_file_name(DATA_DIR).join("log").exists(),
        "{shown} is that of a home whose data belongs to it. Import into a copy with --out, or \
         make a test network with `quorate testnet --names FILE`"
    );
    args.policy.refuse_dev_accounts()?;
    let hash_before = genesis.hash();
    let before = args.policy.apply_to(genesis.names.take().unwrap_or_default())?;

    let mut stages = Stages::default();
    let imported = Some(dump::read(&args.dump, &mut stages)?);
    ensure!(
        args.replace || before.imported.is_none() || before.imported == imported,
        "{shown} has other names already; give --replace, or import one dump that has both"
    );
    let names = NamesGenesis { imported, ..before };
    genesis.names = Some(names.clone());

    stages.stage("Working out the state root");
    let spinner = ProgressBar::new_spinner();
    spinner.enable_steady_tick(Duration::from_millis(100));
    let state_root = genesis.state_root(&env::temp_dir())?;
    spinner.finish_and_clear();

    let is_void = genesis.hash() != hash_before && !genesis.signatures.is_empty();
    if is_void {
        genesis.signatures.clear();
    }
    match &args.out {
        Some(out) => genesis.write_new(out)?,
        None => json_file::replace(&args.genesis, &genesis)?,
    }
    if is_void {
        remark("The signatures no longer hold; each validator must run `quorate genesis sign`.");
    }
    warn_of_idle_votes(&names);
    let mut summary = json!({"genesis_hash": genesis.hash(), "state_root": state_root});
    for (name, field) in describe(&names).as_object().into_iter().flatten() {
        summary[name] = field.clone();
    }
    output.print(&summary)
}

fn warn_of_idle_votes(names: &NamesGenesis) {
    let (electorate, all) = (names.electorate(), names.counts().votes);
    if !electorate.policy.vote_validation || all == 0 {
        return;
    }
    let listings = names.imported.iter().flat_map(|imported| imported.listings());
    let idle = listings.flat_map(|it| it.votes).filter(|vote| !electorate.has(&vote.voter)).count();
    if idle > 0 {
        remark(&format!(
            "Warning: {idle} of the {all} votes are not by voters, and won't count. Name the voters \
             with --voter."
        ));
    }
}
