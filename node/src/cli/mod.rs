//! The command line. `docs/cli.md` is its manual.

mod aliases;
mod audit;
mod backup;
mod batch_file;
mod card;
mod checkpoint;
mod completions;
mod containers;
mod devnet;
mod doctor;
mod examples;
mod genesis;
mod init;
mod join;
mod lanes;
mod load;
mod logging;
mod name;
mod ops;
mod output;
mod proposals;
mod query;
mod run;
mod signing;
mod stake;
mod testnet;
mod token;
mod tx;
mod validators;
mod verify;

use std::net::{Ipv4Addr, SocketAddr};
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result};
use clap::{Args, CommandFactory, FromArgMatches, Parser, Subcommand};
use quorate_core::PublicKey;

use output::{Output, remark};

use crate::client::{Authorities, Client, NodeUrl};
use crate::home::{DEFAULT_API_PORT, Token, check_public_key};

/// A Byzantine-fault-tolerant consensus node, and its client.
#[derive(Parser)]
#[command(name = "quorate", version, after_help = "New here? Start with `quorate devnet`.")]
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// How results are printed.
    #[arg(long, global = true, value_enum, default_value_t = Output::Text, display_order = 100)]
    output: Output,
}

#[derive(Subcommand)]
enum Command {
    /// Start a local network with funded accounts, or resume it.
    Devnet(devnet::Args),
    /// Write the homes of a test network, with all of its keys.
    Testnet(testnet::Args),
    /// Make the home of one node of a real network, with a new key; or join a running chain.
    Init(init::InitArgs),
    /// Write a node's public keys to a file, for a genesis or a candidacy.
    Card(card::Args),
    /// Make an account's key.
    Keygen(init::KeygenArgs),
    /// Make, inspect and sign a genesis.
    #[command(subcommand)]
    Genesis(genesis::Command),
    /// Run one node, until SIGINT or SIGTERM.
    Run(run::Args),
    /// Copy a node's data, also while it runs. The copy has no lease.
    Backup(backup::BackupArgs),
    /// Check a backup, and make a home's data from it.
    Restore(backup::RestoreArgs),
    /// Sign a transaction, submit it and wait for its commit.
    Tx(tx::Args),
    /// Read a key, an account, a transaction, a block or the catalog of lanes.
    Query(query::Args),
    /// Check a lane's relay envelope, offline.
    Verify(verify::Args),
    /// Make the trusted starting point of a light client, from a genesis.
    Checkpoint(checkpoint::Args),
    /// Make a token that opens a node's API, or a restricted dataspace in it.
    Token(token::Args),
    /// Propose, approve and submit changes to the lanes. `query catalog` lists them.
    #[command(subcommand)]
    Lanes(lanes::Command),
    /// List the validators, change them or the limits, or readmit a mute one.
    #[command(subcommand)]
    Validators(validators::Command),
    /// Bond, nominate and stand for election, and see the stake, on a chain in npos mode.
    Stake(stake::Args),
    /// Claim, vote on and resolve domain names, and import or export them.
    #[command(subcommand)]
    Name(name::Command),
    /// Send signed transfers at a fixed rate, and measure how they fare.
    Load(load::Args),
    /// Say why a network does not commit, and what to do about it.
    Doctor(doctor::Args),
    /// Look at a running node, or check a stopped one's data.
    #[command(subcommand)]
    Ops(ops::Command),
    /// Print a script that makes a shell complete these commands.
    Completions(completions::Args),
}

/// The nodes that a client command talks to.
#[derive(Args, Clone)]
struct Nodes {
    /// A node's API. Repeat it to name others to fall back on, or to spread load.
    #[arg(long = "node", global = true, value_name = "URL", default_values_t = [default_node()])]
    urls: Vec<NodeUrl>,
    /// A file with a token that opens the API, or a restricted dataspace.
    #[arg(long = "token", global = true, value_name = "FILE")]
    token_file: Option<PathBuf>,
    /// A PEM file with the certificates to trust at https URLs, in place of the system's.
    #[arg(long = "ca", global = true, value_name = "FILE")]
    ca_file: Option<PathBuf>,
}

impl Nodes {
    fn client(&self) -> Result<Client> {
        let token = self.token_file.as_deref().map(Token::read).transpose()?;
        let authorities = self.ca_file.as_deref().map(Authorities::read).transpose()?;
        let client = Client::trusting(self.urls.iter().cloned(), &authorities.unwrap_or_default());
        Ok(client?.with_token(token))
    }
}

/// Node 0 of a default devnet or testnet, and any node with the default configuration.
fn default_node() -> NodeUrl {
    NodeUrl::of_listener(SocketAddr::from((Ipv4Addr::LOCALHOST, DEFAULT_API_PORT)))
}

/// An error in the call itself, which clap has no way to see.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
struct WrongCall(String);

fn wrong_call(cause: impl ToString) -> anyhow::Error {
    WrongCall(cause.to_string()).into()
}

/// Runs the command that this process's arguments name. The exit code is 2 for a wrong call, and
/// 1 for a failure.
pub fn main() -> ExitCode {
    let matches = examples::add_to(Cli::command()).get_matches();
    let Cli { command, output } =
        Cli::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    let Err(error) = dispatch(command, output) else { return ExitCode::SUCCESS };
    remark(&format!("error: {error:#}"));
    ExitCode::from(if error.is::<WrongCall>() { 2 } else { 1 })
}

fn dispatch(command: Command, output: Output) -> Result<()> {
    match command {
        Command::Devnet(args) => block_on(devnet::run(args, output)),
        Command::Testnet(args) => testnet::run(args, output),
        Command::Init(args) => init::init(args, output),
        Command::Card(args) => card::run(args, output),
        Command::Keygen(args) => init::keygen(args, output),
        Command::Genesis(command) => genesis::run(command, output),
        Command::Run(args) => run::run(args),
        Command::Backup(args) => backup::backup(args, output),
        Command::Restore(args) => backup::restore(args, output),
        Command::Tx(args) => block_on(tx::run(args, output)),
        Command::Query(args) => block_on(query::run(args, output)),
        Command::Verify(args) => verify::run(args, output),
        Command::Checkpoint(args) => block_on(checkpoint::run(args, output)),
        Command::Token(args) => token::run(args, output),
        Command::Lanes(command) => block_on(lanes::run(command, output)),
        Command::Validators(command) => block_on(validators::run(command, output)),
        Command::Stake(args) => block_on(stake::run(args, output)),
        Command::Name(command) => name::run(command, output),
        Command::Load(args) => block_on(load::run(args, output)),
        Command::Doctor(args) => block_on(doctor::run(args, output)),
        Command::Ops(command) => ops::run(command, output),
        Command::Completions(args) => completions::run(args, Cli::command()),
    }
}

fn block_on<T>(command: impl Future<Output = Result<T>>) -> Result<T> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    runtime.context("can't start the runtime")?.block_on(command)
}

fn parse_seconds(text: &str) -> Result<Duration, &'static str> {
    let seconds = text.parse().ok().filter(|seconds| (0.001..=1e7).contains(seconds));
    seconds.map(Duration::from_secs_f64).ok_or("expected seconds, from 0.001 to 10000000")
}

/// Half of all mistyped keys are no key at all, and what is sent to one is lost.
fn parse_public_key(text: &str) -> Result<PublicKey> {
    let key = text.trim().parse().context("expected 64 hex digits, a key file's `public_key`")?;
    check_public_key(&key)?;
    Ok(key)
}
