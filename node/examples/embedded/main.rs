//! A node with its own parts. `docs/embedding.md` is the guide.
//!
//!     embedded HOME [auctions] [deadline-first] [metronome]

mod auctions;
mod mempool;
mod pacemaker;

use std::time::Duration;

use anyhow::{Context, Result, bail};
use quorate::{NodeBuilder, Replace, embed};

const USAGE: &str = "usage: embedded HOME [auctions] [deadline-first] [metronome]";
const BLOCK_INTERVAL: Duration = Duration::from_millis(500);

fn main() -> Result<()> {
    let logs = tracing_subscriber::fmt().with_env_filter("warn,quorate=info");
    logs.with_writer(std::io::stderr).init();
    let mut arguments = std::env::args().skip(1);
    let mut node = NodeBuilder::new(arguments.next().context(USAGE)?);
    for part in arguments {
        node = match part.as_str() {
            "auctions" => node.application(|seat| embed::install(&seat, auctions::Auctions)),
            "deadline-first" => node.mempool(mempool::DeadlineFirst::new),
            "metronome" => node.pacemaker(|seat| pacemaker::Metronome::new(seat, BLOCK_INTERVAL)),
            _ => bail!("there is no part {part:?}; {USAGE}"),
        };
    }
    node.run()
}
