//! `quorate run`.

use std::path::PathBuf;
use std::{io, process, thread};

use anyhow::Result;
use rustix::process::{Signal, getpid, kill_process};

use super::logging::{LogFormat, Logging};
use crate::run::{NodeBuilder, RunOptions};

#[derive(clap::Args)]
pub struct Args {
    /// The node's home, from `quorate init` or `quorate testnet`.
    #[arg(long, value_name = "DIR")]
    home: PathBuf,
    /// Vote although the record of this key's votes is lost. DANGER: the node may contradict what
    /// it signed before, so it counts as Byzantine; if that makes a third of the validators, the
    /// chain can fork. Use it once, and only if the chain can't commit without this node.
    #[arg(long)]
    override_lost_lease: bool,
    /// Stop when standard input ends, so that the node never outlives a parent that holds it.
    #[arg(long)]
    stop_with_stdin: bool,
    /// How the log on standard error is written.
    #[arg(long, value_enum, env = "QUORATE_LOG_FORMAT", default_value_t = LogFormat::Text)]
    log_format: LogFormat,
}

pub fn run(args: Args) -> Result<()> {
    let logging = Logging::start(args.log_format, &args.home)?;
    if args.stop_with_stdin {
        thread::spawn(|| {
            // An error ends the input as well, and a process may always signal itself.
            let _ = io::copy(&mut io::stdin(), &mut io::sink());
            let _ = kill_process(getpid(), Signal::TERM);
        });
    }
    let options = RunOptions { override_lost_lease: args.override_lost_lease };
    let ended = NodeBuilder::new(args.home).options(options).run();
    ended.inspect_err(|error| {
        if logging.log_end(&format!("{error:#}")) {
            process::exit(1);
        }
    })
}
