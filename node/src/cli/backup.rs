//! `quorate backup` and `quorate restore`.

use std::path::PathBuf;

use anyhow::Result;

use super::output::{Output, Stages, remark, shell_word};
use crate::backup;
use crate::home::{Home, SecretKey};

#[derive(clap::Args)]
pub struct BackupArgs {
    /// The node's home. The node may be running.
    #[arg(long, value_name = "DIR")]
    home: PathBuf,
    /// The folder to make. It is never overwritten.
    #[arg(long, value_name = "PATH")]
    out: PathBuf,
    /// Put the node's private key in it too.
    #[arg(long)]
    with_key: bool,
}

#[derive(clap::Args)]
pub struct RestoreArgs {
    /// The backup's folder.
    #[arg(long, value_name = "PATH")]
    from: PathBuf,
    /// A new folder, or a home without data. The files that it has stay.
    #[arg(long, value_name = "DIR")]
    home: PathBuf,
    /// The node's key, for a home that has none.
    #[arg(long, value_name = "FILE")]
    key: Option<PathBuf>,
}

pub fn backup(BackupArgs { home, out, with_key }: BackupArgs, output: Output) -> Result<()> {
    output.print(&backup::make(&Home::load(&home)?, &out, with_key, &mut Stages::default())?)
}

pub fn restore(RestoreArgs { from, home, key }: RestoreArgs, output: Output) -> Result<()> {
    let key = key.as_deref().map(SecretKey::read).transpose()?;
    output.print(&backup::restore(&from, &home, key, &mut Stages::default())?)?;
    remark(&format!(
        "Start it with `quorate run --home {}`. A validator then follows the chain without \
         voting, until you run `quorate validators readmit`.",
        shell_word(&home.to_string_lossy())
    ));
    Ok(())
}
