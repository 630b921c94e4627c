//! `quorate token`.

use std::path::PathBuf;

use anyhow::Result;
use quorate_actors::DataspaceId;
use serde_json::json;

use super::output::{Output, remark};
use crate::home::{Token, TokenGrant};

#[derive(clap::Args)]
pub struct Args {
    /// The id of a restricted dataspace that it is to open, besides the API itself.
    #[arg(long, value_name = "ID")]
    dataspace: Option<DataspaceId>,
    /// The new file for the token.
    #[arg(long, value_name = "FILE")]
    out: PathBuf,
}

pub fn run(Args { dataspace, out }: Args, output: Output) -> Result<()> {
    let token = Token::generate();
    token.write_new(&out)?;
    let hash = token.hash();
    let lines = match dataspace {
        Some(dataspace) => TokenGrant { dataspace, hash }.to_toml(),
        None => format!("\n# Under [api], beside any other hashes:\ntoken_hashes = [\"{hash}\"]\n"),
    };
    remark(&format!(
        "Add this to the config.toml of each node that is to take it, and restart those:\n{lines}"
    ));
    output.print(&json!({ "file": out, "dataspace": dataspace, "hash": hash }))
}
