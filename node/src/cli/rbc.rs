//! `quorate ops rbc`.

use anyhow::Result;

use super::output::Output;
use super::{Nodes, block_on};

#[derive(clap::Subcommand)]
pub enum Command {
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
        Command::Status { nodes } => {
            output.print(&block_on(async { Ok(nodes.client()?.rbc().await?) })?)
        }
        Command::Sessions { nodes } => output.print(&block_on(async {
            Ok(nodes.client()?.rbc_sessions(Default::default()).await?)
        })?),
    }
}
