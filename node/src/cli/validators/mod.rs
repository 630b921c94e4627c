//! `quorate validators`: who validates, changes to that and to the limits, and readmission.

mod change;

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use quorate_ledger::{Instruction, sign_transaction};

use super::output::{Output, remark};
use super::proposals::{self, Present};
use super::{Nodes, parse_seconds, signing};
use crate::api::json::{ReadmissionReply, Role};
use crate::client::{Client, default_expiry_ms, signer_of};
use crate::home::SecretKey;

/// How often `readmit` asks whether the node votes.
const POLL: Duration = Duration::from_millis(100);

#[derive(clap::Subcommand)]
pub enum Command {
    /// Show the validators, the nodes on standby, who is online, and the limits.
    List {
        #[command(flatten)]
        nodes: Nodes,
    },
    /// Write a proposal to change the validators or the limits. Its changes take effect together.
    Propose {
        #[command(flatten)]
        changes: change::Args,
        /// The file to make. It is never overwritten.
        #[arg(long, value_name = "FILE", default_value = "proposal.json")]
        out: PathBuf,
        #[command(flatten)]
        nodes: Nodes,
    },
    #[command(flatten)]
    Enact(proposals::Command),
    /// Let a mute validator vote again. Name that very node with --node.
    ///
    /// First make sure that its key runs nowhere else: two nodes with one key contradict each other.
    Readmit {
        /// Its key file, which is node.key in its home.
        #[arg(long, value_name = "FILE")]
        key: PathBuf,
        /// How long to wait for the commit.
        #[arg(long, value_name = "SECONDS", value_parser = parse_seconds, default_value = "60")]
        timeout: Duration,
        #[command(flatten)]
        nodes: Nodes,
    },
}

pub async fn run(command: Command, output: Output) -> Result<()> {
    match command {
        Command::List { nodes } => output.print(&nodes.client()?.validators().await?),
        Command::Propose { changes, out, nodes } => {
            let present = Present::ask(&nodes.client()?).await?;
            let changes = changes.resolve(&present)?;
            present.propose(changes, &out, "validators", output)
        }
        Command::Enact(command) => proposals::run(command, output).await,
        Command::Readmit { key, timeout, nodes } => {
            readmit(&nodes.client()?, &key, timeout, output).await
        }
    }
}

async fn readmit(client: &Client, key: &Path, timeout: Duration, output: Output) -> Result<()> {
    let operator = signer_of(&SecretKey::read(key)?);
    let ReadmissionReply { validator, number } = client.readmission().await?;
    ensure!(
        operator.public_key() == validator,
        "{} is not the key of the mute node {validator}; use node.key from its home",
        key.display()
    );
    let status = client.status().await?;
    let (expiry_ms, request) = (default_expiry_ms(&status), [Instruction::Readmit { number }]);
    let signed = sign_transaction(&operator, &status.chain_id, expiry_ms, rand::random(), &request);
    signing::commit(client, signed, timeout, output).await?;

    let voting = async {
        while client.status().await?.role == Role::Mute {
            tokio::time::sleep(POLL).await;
        }
        anyhow::Ok(())
    };
    tokio::time::timeout(timeout, voting).await.ok().context(
        "the request has committed, but the node is still mute. It has restarted since, or has yet \
         to catch up; if it stays mute, run this again",
    )??;
    remark("The validator votes again.");
    Ok(())
}
