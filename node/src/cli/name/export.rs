//! `quorate name export`.

use std::fs::Permissions;
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{self, Path, PathBuf};

use anyhow::{Context, Result, ensure};
use indicatif::ProgressBar;
use quorate_ledger::{NameCounts, NamePage};

use crate::api::json::NamePageQuery;
use crate::cli::Nodes;
use crate::cli::output::{Output, remark};
use crate::client::Client;
use crate::dump::{DumpFormat, DumpWriter};
use crate::home::Genesis;

#[derive(clap::Args)]
pub struct Args {
    /// Export the names that this genesis starts with, and ask no node.
    #[arg(long, value_name = "FILE", conflicts_with = "urls")]
    genesis: Option<PathBuf>,
    /// The file to make. It is never overwritten [default: standard output].
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    /// How the entries are framed [default: jsonl; json for a FILE that ends in .json, or else with
    /// --output json].
    #[arg(long, value_enum)]
    format: Option<DumpFormat>,
    #[command(flatten)]
    nodes: Nodes,
}

pub async fn run(args: Args, output: Output) -> Result<()> {
    let is_json = match &args.out {
        Some(path) => path.extension().is_some_and(|end| end.eq_ignore_ascii_case("json")),
        None => output == Output::Json,
    };
    let format = args.format.unwrap_or(if is_json { DumpFormat::Json } else { DumpFormat::Jsonl });
    let Some(path) = &args.out else {
        // A reader that has left, as `head` does, is no failure.
        let has_left = |cause: &io::Error| cause.kind() == ErrorKind::BrokenPipe;
        return match write(&args, DumpWriter::new(io::stdout(), format)).await {
            Err(error) if error.downcast_ref().is_some_and(has_left) => Ok(()),
            written => written.map(drop),
        };
    };
    let unwritable = || format!("can't write {}", path.display());
    ensure!(!path.exists(), "{} exists already, and is never overwritten", path.display());
    // Half a dump would pass for a whole one, so it takes its name last.
    let folder = path::absolute(path)?.parent().map(Path::to_owned).with_context(unwritable)?;
    let file =
        tempfile::Builder::new().permissions(Permissions::from_mode(0o644)).tempfile_in(folder);
    let file = file.with_context(unwritable)?;
    let counts = write(&args, DumpWriter::new(file.as_file(), format)).await?;
    file.as_file().sync_all().with_context(unwritable)?;
    file.persist_noclobber(path).with_context(unwritable)?;
    output.print(&counts)
}

async fn write(args: &Args, mut dump: DumpWriter<impl Write>) -> Result<NameCounts> {
    match &args.genesis {
        Some(file) => {
            let imported = Genesis::read(file)?.names.and_then(|names| names.imported);
            imported.iter().flat_map(|names| names.listings()).try_for_each(|it| dump.add(it))?;
        }
        None => download(&args.nodes.client()?, &mut dump).await?,
    }
    Ok(dump.finish()?)
}

async fn download(client: &Client, dump: &mut DumpWriter<impl Write>) -> Result<()> {
    // Domains lie evenly over the positions.
    let percent = |position: u64| position / (u64::MAX / 100);
    let (bar, mut from, mut first) = (ProgressBar::new(100), 0, None);
    loop {
        let NamePage { height, domains, next } = client.names(NamePageQuery { from }).await?;
        let first = *first.get_or_insert(height);
        domains.into_iter().try_for_each(|listing| dump.add(listing))?;
        let Some(next) = next else {
            bar.finish_and_clear();
            if height != first {
                remark(&format!(
                    "The chain went from height {first} to {height} meanwhile; each domain is whole, \
                     as it was when it was read."
                ));
            }
            return Ok(());
        };
        let next = next.parse().ok().filter(|next| *next > from);
        from = next.context("the node's pages do not advance; ask another")?;
        bar.set_position(percent(from));
    }
}
