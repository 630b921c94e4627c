//! `quorate checkpoint`.

use std::fs;
use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context, Result};
use quorate_actors::to_bytes;
use serde_json::json;

use super::Nodes;
use super::output::Output;
use crate::client::Trust;
use crate::home::Genesis;

#[derive(clap::Args)]
pub struct Args {
    /// A genesis that you trust.
    #[arg(long, value_name = "FILE")]
    genesis: PathBuf,
    /// Check each change of validators that --node has, and give the epoch that they lead to.
    #[arg(long)]
    follow: bool,
    /// Also write the bytes to a new file.
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    #[command(flatten)]
    nodes: Nodes,
}

pub async fn run(Args { genesis, follow, out, nodes }: Args, output: Output) -> Result<()> {
    let trust = Trust::new(Genesis::read(&genesis)?)?;
    if follow {
        trust.follow(&nodes.client()?).await?;
    }
    let light = trust.light_client();
    let bytes = to_bytes(&light.checkpoint());
    if let Some(path) = out {
        let written = fs::File::create_new(&path).and_then(|mut file| file.write_all(&bytes));
        written.with_context(|| format!("can't make the new file {}", path.display()))?;
    }
    output.print(&json!({
        "chain_id": light.chain().id,
        "genesis_hash": light.chain().genesis,
        "epoch": light.epoch().number.0,
        "height": light.epoch().start.height,
        "validators": light.epoch().validators.size(),
        "hex": hex::encode(bytes),
    }))
}
