//! `quorate query`.

use std::path::PathBuf;

use anyhow::{Result, anyhow, ensure};
use quorate_core::{Digest, Height, PublicKey};
use quorate_ledger::check_key;
use serde::Serialize;
use serde_json::{Value, json};

use super::aliases::Aliases;
use super::output::Output;
use super::{Nodes, wrong_call};
use crate::api::json::{Consistency, LaneBlocksQuery, ReadQuery};
use crate::client::{Client, Lookup, Trust};
use crate::home::Genesis;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    nodes: Nodes,
    /// Don't trust the node: check its reply against a quorum of the validators of --genesis.
    #[arg(long, global = true)]
    verify: bool,
    /// A genesis that you trust, for --verify.
    #[arg(long, global = true, value_name = "FILE")]
    genesis: Option<PathBuf>,
}

#[derive(clap::Subcommand)]
enum Command {
    /// A key's value, version and owner.
    Kv {
        /// The key.
        key: String,
        /// Its dataspace, by alias or id [default: universal].
        #[arg(long, value_name = "NAME")]
        dataspace: Option<String>,
        #[command(flatten)]
        freshness: Freshness,
    },
    /// An account's balance.
    Account {
        /// Its public key.
        id: PublicKey,
        /// Its dataspace, by alias or id [default: universal].
        #[arg(long, value_name = "NAME")]
        dataspace: Option<String>,
        #[command(flatten)]
        freshness: Freshness,
    },
    /// The lanes, the dataspaces and the routing policy.
    Catalog {
        #[command(flatten)]
        freshness: Freshness,
    },
    /// A transaction's status and receipt.
    Tx {
        /// Its id.
        id: Digest,
    },
    /// A block, with its commit certificate.
    Block {
        /// Its height, or `latest` for the node's last; 0 is genesis.
        #[arg(value_parser = parse_height)]
        height: Wanted,
    },
    /// The blocks in which a lane has transactions, with their ids.
    Lane {
        /// Its alias or id.
        lane: String,
        /// The lowest height to show.
        #[arg(long, default_value_t = 0, value_name = "HEIGHT")]
        from: Height,
        /// The most blocks to show [default: 100].
        #[arg(long)]
        limit: Option<usize>,
    },
    /// A lane's relay envelope for one block. `quorate verify` checks its JSON offline.
    Relay {
        /// The lane's alias or id.
        lane: String,
        /// The block's height.
        height: Height,
    },
}

#[derive(Clone, Copy)]
enum Wanted {
    At(Height),
    Latest,
}

fn parse_height(text: &str) -> Result<Wanted, &'static str> {
    match text {
        "latest" => Ok(Wanted::Latest),
        _ => text.parse().map(Wanted::At).map_err(|_| "expected a height, or `latest`"),
    }
}

#[derive(clap::Args)]
struct Freshness {
    /// Read the state at this height or a later one.
    #[arg(long, value_name = "HEIGHT")]
    min_height: Option<Height>,
    /// Read a state that includes all that any node has committed so far.
    #[arg(long)]
    linearizable: bool,
}

struct Reader {
    client: Client,
    trust: Option<Trust>,
    output: Output,
}

pub async fn run(args: Args, output: Output) -> Result<()> {
    let trust = match (args.verify, args.genesis) {
        (true, Some(file)) => Some(Trust::new(Genesis::read(&file)?)?),
        (false, None) => None,
        _ => return Err(wrong_call("--verify and --genesis FILE go together; give both")),
    };
    let reader = Reader { client: args.nodes.client()?, trust, output };
    match args.command {
        Command::Kv { key, dataspace, freshness } => {
            check_key(&key).map_err(wrong_call)?;
            reader.kv(&key, reader.query(dataspace, freshness).await?).await
        }
        Command::Account { id, dataspace, freshness } => {
            reader.account(id, reader.query(dataspace, freshness).await?).await
        }
        Command::Catalog { freshness } => {
            reader.catalog(reader.query(None, freshness).await?).await
        }
        Command::Tx { id } => reader.transaction(id).await,
        Command::Block { height: Wanted::At(height) } => reader.block(height).await,
        Command::Block { height: Wanted::Latest } => {
            reader.block(reader.client.status().await?.height).await
        }
        Command::Lane { .. } | Command::Relay { .. } if args.verify => Err(wrong_call(
            "--verify does not cover a lane; check a block of it with `quorate query relay` and `quorate verify`",
        )),
        Command::Lane { lane, from, limit } => {
            output.print(&reader.client.lane_blocks(&lane, LaneBlocksQuery { from, limit }).await?)
        }
        Command::Relay { lane, height } => output.print(&reader.client.relay(&lane, height).await?),
    }
}

impl Reader {
    async fn kv(&self, key: &str, query: ReadQuery) -> Result<()> {
        let found = match &self.trust {
            Some(trust) => trust.kv(&self.client, key, query).await?,
            None => Lookup::of(self.client.kv(key, query).await)?,
        };
        match found {
            Lookup::Present(reply) => self.print_read(reply.height, query, reply),
            Lookup::Absent { height, .. } => {
                self.absent(&format!("key {key:?}"), json!({"key": key}), height, query)
            }
        }
    }

    async fn account(&self, id: PublicKey, query: ReadQuery) -> Result<()> {
        let found = match &self.trust {
            Some(trust) => trust.account(&self.client, id, query).await?,
            None => Lookup::of(self.client.account(id, query).await)?,
        };
        match found {
            Lookup::Present(reply) => self.print_read(reply.height, query, reply),
            Lookup::Absent { height, .. } => {
                self.absent(&format!("account {id}"), json!({"id": id}), height, query)
            }
        }
    }

    async fn catalog(&self, query: ReadQuery) -> Result<()> {
        let reply = match &self.trust {
            Some(trust) => trust.catalog(&self.client, query).await?,
            None => self.client.catalog(query).await?,
        };
        self.print_read(reply.height, query, reply)
    }

    /// Absence fails the command, and is also printed, which tells it from other failures.
    fn absent(
        &self,
        what: &str,
        mut result: Value,
        height: Height,
        query: ReadQuery,
    ) -> Result<()> {
        result["absent"] = true.into();
        result["height"] = height.into();
        self.print_read(height, query, result)?;
        Err(anyhow!("{what} does not exist at height {height}"))
    }

    async fn transaction(&self, id: Digest) -> Result<()> {
        match &self.trust {
            Some(trust) => self.print(trust.transaction(&self.client, id).await?),
            None => self.print(self.client.transaction(id).await?),
        }
    }

    async fn block(&self, height: Height) -> Result<()> {
        match &self.trust {
            Some(trust) => self.print(trust.block(&self.client, height).await?),
            None => self.print(self.client.block(height).await?),
        }
    }

    fn print_read(&self, height: Height, query: ReadQuery, result: impl Serialize) -> Result<()> {
        check_height(height, query)?;
        self.print(result)
    }

    async fn query(&self, dataspace: Option<String>, freshness: Freshness) -> Result<ReadQuery> {
        let Freshness { min_height, linearizable } = freshness;
        let consistency = if linearizable { Consistency::Linearizable } else { Consistency::Local };
        let mut query = ReadQuery { proof: false, min_height, consistency, dataspace: None };
        if let Some(name) = dataspace {
            let mut aliases = Aliases::new(Some(&self.client), self.trust.as_ref());
            query.dataspace = Some(aliases.dataspace(&name).await?);
        }
        Ok(query)
    }

    fn print(&self, result: impl Serialize) -> Result<()> {
        let mut result: Value = json!(result);
        if self.trust.is_some() {
            result["verified"] = true.into();
        }
        self.output.print(&result)
    }
}

fn check_height(height: Height, query: ReadQuery) -> Result<()> {
    let least = query.min_height.unwrap_or(0);
    ensure!(height >= least, "the node answered from height {height}, below {least}; ask another");
    Ok(())
}
