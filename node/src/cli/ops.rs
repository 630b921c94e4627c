//! `quorate ops`.

use std::path::PathBuf;

use anyhow::Result;
use serde::Serialize;
use serde_json::{Value, json};

use super::output::Output;
use super::{Nodes, audit, block_on};
use crate::api::json::{OffencesQuery, ParticipationQuery};
use crate::client::{Client, ClientError};
use crate::home::Home;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Where a node and its consensus stand: role, readiness, height, view, peers and evidence.
    Status {
        #[command(flatten)]
        nodes: Nodes,
    },
    /// Whether votes go to collectors, by which settings, and who collects in the next views.
    Collectors {
        #[command(flatten)]
        nodes: Nodes,
    },
    /// The offences of validators that the chain has recorded.
    Evidence {
        /// The number of the first to show, from 0 [default: end with the latest].
        #[arg(long, value_name = "N")]
        from: Option<u64>,
        /// The most to show [default: 100].
        #[arg(long, value_name = "N")]
        limit: Option<u64>,
        #[command(flatten)]
        nodes: Nodes,
    },
    /// Each validator's record: blocks proposed, turns missed and votes.
    Participation {
        /// How many epochs to show, from the present one back.
        #[arg(long, value_name = "N", default_value_t = 2)]
        epochs: usize,
        #[command(flatten)]
        nodes: Nodes,
    },
    /// Each lane's catalog entry, queue and totals.
    Lanes {
        #[command(flatten)]
        nodes: Nodes,
    },
    /// The snapshots that a node holds or is fetching, and the block that a joiner should trust.
    Snapshots {
        #[command(flatten)]
        nodes: Nodes,
    },
    /// The reliable broadcast, which brings payloads that the mempool can't rebuild.
    #[command(subcommand)]
    Rbc(Rbc),
    /// Check all of a stopped node's data: checksums, hashes, certificates and the state.
    Verify {
        /// The node's home.
        #[arg(long, value_name = "DIR")]
        home: PathBuf,
    },
}

#[derive(clap::Subcommand)]
pub enum Rbc {
    /// Its store, its backlog by lane and dataspace, and its counters.
    Status {
        #[command(flatten)]
        nodes: Nodes,
    },
    /// Each stored session: chunks, readiness and delivery.
    Sessions {
        #[command(flatten)]
        nodes: Nodes,
    },
}

pub fn run(command: Command, output: Output) -> Result<()> {
    match command {
        Command::Status { nodes } => show(nodes, output, status),
        Command::Collectors { nodes } => show(nodes, output, Client::collectors),
        Command::Evidence { from, limit, nodes } => {
            show(nodes, output, async |client| client.offences(OffencesQuery { from, limit }).await)
        }
        Command::Participation { epochs, nodes } => {
            let query = ParticipationQuery { epochs: Some(epochs) };
            show(nodes, output, async |client| client.participation(query).await)
        }
        Command::Lanes { nodes } => show(nodes, output, Client::lanes),
        Command::Snapshots { nodes } => show(nodes, output, Client::snapshots),
        Command::Rbc(Rbc::Status { nodes }) => show(nodes, output, Client::rbc),
        Command::Rbc(Rbc::Sessions { nodes }) => {
            show(nodes, output, async |client| client.rbc_sessions(Default::default()).await)
        }
        Command::Verify { home } => output.print(&audit::run(&Home::load(&home)?)?),
    }
}

fn show<T: Serialize>(
    nodes: Nodes,
    output: Output,
    ask: impl AsyncFnOnce(&Client) -> Result<T, ClientError>,
) -> Result<()> {
    block_on(async { output.print(&ask(&nodes.client()?).await?) })
}

/// What `/v1/consensus/status` says, after what only `/v1/status` does.
async fn status(client: &Client) -> Result<Value, ClientError> {
    let (status, consensus) = tokio::try_join!(client.status(), client.consensus())?;
    let mut result = json!({
        "chain_id": status.chain_id,
        "genesis_hash": status.genesis_hash,
        "node": status.node,
        "version": status.version,
        "height": status.height,
        "hash": status.hash,
        "state_root": status.state_root,
        "pending": status.pending,
    });
    if let (Value::Object(fields), Value::Object(further)) = (&mut result, json!(consensus)) {
        for (name, value) in further {
            fields.entry(name).or_insert(value);
        }
    }
    Ok(result)
}
