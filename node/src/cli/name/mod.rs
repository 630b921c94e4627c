//! `quorate name`.

mod events;
mod export;
mod founding;
mod import;

use std::path::PathBuf;

use anyhow::Result;
use quorate_core::{Height, PublicKey};
use quorate_ledger::{Change, DomainName, Electorate};
use serde_json::json;

pub use founding::{NameArgs, describe};

use super::output::Output;
use super::proposals::{self, Present};
use super::{Nodes, block_on, parse_public_key};
use crate::api::json::{Consistency, NameQuery, VotersReply};
use crate::client::Trust;
use crate::home::Genesis;

#[derive(clap::Subcommand)]
pub enum Command {
    #[command(flatten)]
    Event(events::Command),
    /// Show who owns a domain, with its claims, its votes and the quorum that it needs.
    Resolve(ResolveArgs),
    /// Show the voters, the policy, and how many votes make a quorum.
    Voters {
        #[command(flatten)]
        nodes: Nodes,
    },
    /// Write a proposal to change the voters, for the validators' operators to approve.
    Propose(ProposeArgs),
    #[command(flatten)]
    Enact(proposals::Command),
    /// Read a dump of claims and votes into a genesis.
    Import(import::Args),
    /// Write the claims and votes of a node, or of a genesis, as a dump.
    Export(export::Args),
}

#[derive(clap::Args)]
pub struct ResolveArgs {
    /// The domain, in any spelling.
    domain: DomainName,
    /// Don't trust the node: work the answer out again from a proof, under a block that a quorum
    /// of the validators of --genesis has committed.
    #[arg(long, requires = "genesis")]
    verify: bool,
    /// A genesis that you trust, for --verify.
    #[arg(long, value_name = "FILE", requires = "verify")]
    genesis: Option<PathBuf>,
    /// Read the state at this height or a later one.
    #[arg(long, value_name = "HEIGHT")]
    min_height: Option<Height>,
    /// Read a state that includes all that any node has committed so far.
    #[arg(long)]
    linearizable: bool,
    #[command(flatten)]
    nodes: Nodes,
}

#[derive(clap::Args)]
#[command(group(clap::ArgGroup::new("changes").required(true).multiple(true)))]
pub struct ProposeArgs {
    /// Add a voter. It needs an account to sign its votes.
    #[arg(long, value_name = "KEY", value_parser = parse_public_key, group = "changes")]
    add: Vec<PublicKey>,
    /// Remove a voter. Its votes stop counting at once.
    #[arg(long, value_name = "KEY", group = "changes")]
    remove: Vec<PublicKey>,
    /// The file to make. It is never overwritten.
    #[arg(long, value_name = "FILE", default_value = "proposal.json")]
    out: PathBuf,
    #[command(flatten)]
    nodes: Nodes,
}

pub fn run(command: Command, output: Output) -> Result<()> {
    match command {
        Command::Event(command) => block_on(events::run(command, output)),
        Command::Resolve(args) => block_on(resolve(args, output)),
        Command::Voters { nodes } => {
            block_on(async { output.print(&nodes.client()?.voters().await?) })
        }
        Command::Propose(args) => block_on(propose(args, output)),
        Command::Enact(command) => block_on(proposals::run(command, output)),
        Command::Import(args) => import::run(args, output),
        Command::Export(args) => block_on(export::run(args, output)),
    }
}

async fn resolve(args: ResolveArgs, output: Output) -> Result<()> {
    let ResolveArgs { domain, verify, genesis, min_height, linearizable, nodes } = args;
    let trust = genesis.map(|file| Trust::new(Genesis::read(&file)?)).transpose()?;
    let consistency = if linearizable { Consistency::Linearizable } else { Consistency::Local };
    let (client, query) = (nodes.client()?, NameQuery { proof: verify, min_height, consistency });
    let Some(trust) = trust else { return output.print(&client.resolve(&domain, query).await?) };
    let mut result = json!(trust.resolve(&client, &domain, query).await?);
    result["verified"] = true.into();
    output.print(&result)
}

async fn propose(
    ProposeArgs { add, remove, out, nodes }: ProposeArgs,
    output: Output,
) -> Result<()> {
    let client = nodes.client()?;
    let present = Present::ask(&client).await?;
    let removals = remove.into_iter().map(|key| Change::RemoveVoter { key });
    let changes: Vec<_> =
        removals.chain(add.into_iter().map(|key| Change::AddVoter { key })).collect();
    let VotersReply { voters, policy, .. } = client.voters().await?;
    Electorate { policy, voters }.changed_by(&changes)?;
    present.propose(changes, &out, "name", output)
}
