//! The flags that shape every run.

use std::env;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};
use clap::value_parser;
use quorate::home::Mode;
use tempfile::TempDir;

#[derive(Clone, clap::Args)]
pub struct Setup {
    /// How many validators there are.
    #[arg(long, global = true, default_value_t = 4, value_parser = value_parser!(u8).range(1..=128))]
    pub validators: u8,
    /// The chain's mode; `npos` takes only the ledger's workloads.
    #[arg(long, global = true, value_enum, default_value_t = Mode::Permissioned)]
    pub mode: Mode,
    /// How many validators collect each view's votes; 0 for everyone [default: as in genesis].
    #[arg(long, global = true, value_parser = value_parser!(u16).range(0..=16))]
    pub collectors: Option<u16>,
    /// Runs of each, on fresh data. The one of median throughput is shown.
    #[arg(long, global = true, default_value_t = 3, value_parser = value_parser!(u32).range(1..))]
    pub runs: u32,
    /// How long each run sends.
    #[arg(long, global = true, default_value_t = 10, value_parser = value_parser!(u64).range(1..=120))]
    seconds: u64,
    /// Clients at the peak, each with a connection and one request in flight [default: by workload].
    #[arg(long, global = true, value_parser = value_parser!(u16).range(1..=1000))]
    pub clients: Option<u16>,
    /// Transactions in each request [default: by workload].
    #[arg(long, global = true, value_parser = value_parser!(u16).range(1..=20_000))]
    pub batch: Option<u16>,
    /// Submit to /v1/transactions, one at a time, in place of batches.
    #[arg(long, global = true, conflicts_with = "batch")]
    pub single: bool,
    /// The data in each record of `ordering`, cut to what fits in the largest transaction.
    #[arg(long, global = true, default_value_t = 512, value_parser = value_parser!(u32).range(1..=262_144))]
    pub bytes: u32,
    /// Lanes among which the ledger's signers are spread.
    #[arg(long, global = true, default_value_t = 1, value_parser = value_parser!(u8).range(1..=64))]
    pub lanes: u8,
    /// Accounts in the ledger's state, any of which may be paid.
    #[arg(long, global = true, default_value_t = 100_000, value_parser = value_parser!(u32).range(1..=100_000_000))]
    pub accounts: u32,
    /// How many of them take turns to sign [default: by workload].
    #[arg(long, global = true, value_parser = value_parser!(u32).range(1..=1_000_000))]
    pub signers: Option<u32>,
    /// Every transfer pays the same account.
    #[arg(long, global = true)]
    pub hot_account: bool,
    /// Skip the warm-up, so that the nodes meet each signer's key for the first time.
    #[arg(long, global = true)]
    pub cold: bool,
    /// A folder on the disk to measure [default: this program's, as /tmp is often in memory].
    #[arg(long, global = true)]
    dir: Option<PathBuf>,
    /// Another build of `quorate` to measure [default: the node that is built into this program].
    #[arg(long, global = true, value_name = "FILE")]
    binary: Option<PathBuf>,
}

impl Setup {
    pub fn validators(&self) -> usize {
        self.validators.into()
    }

    pub fn duration(&self) -> Duration {
        Duration::from_secs(self.seconds)
    }

    pub fn binary(&self) -> Result<PathBuf> {
        self.binary.as_ref().map_or_else(this_program, |path| Ok(std::path::absolute(path)?))
    }

    /// A new folder for one run's data, which goes when it is dropped.
    pub fn fresh_dir(&self) -> Result<TempDir> {
        let program = this_program()?;
        let dir = self.dir.as_deref().or(program.parent()).context("give --dir")?;
        let data = tempfile::Builder::new().prefix("quorate-bench").tempdir_in(dir);
        data.with_context(|| format!("can't write in {}", dir.display()))
    }
}

pub fn this_program() -> Result<PathBuf> {
    env::current_exe().context("can't find this program's own file")
}
