//! Writes a key, watches its block arrive, and reads it back without trusting the node.
//!
//! With `quorate devnet` running:
//! `cargo run --example client -- 127.0.0.1:7401 devnet/node0/genesis.json devnet/accounts/dev0.key`

use anyhow::{Context, Result, bail, ensure};
use quorate::api::json::ReadQuery;
use quorate::client::{Client, Event, Instruction, Lookup, Trust};
use quorate::home::{Genesis, SecretKey};

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let [node, genesis, key] = &arguments[..] else { bail!("usage: client URL GENESIS KEY") };
    let client = Client::new([node.parse()?])?;
    let trust = Trust::new(Genesis::read(genesis.as_ref())?)?;
    let key = SecretKey::read(key.as_ref())?;

    let mut events = client.events(None).await?;
    let put = Instruction::Put { key: "lamp".into(), value: b"on".into(), if_version: None };
    let id = client.execute(&key, &[put]).await?.id;
    loop {
        if let Event::Block(block) = events.next().await?
            && block.transactions.contains(&id)
        {
            println!("block {} holds transaction {id}", block.height);
            break;
        }
    }

    // So far this has all been the node's word. From here on it is that of a quorum.
    let proved = trust.transaction(&client, id).await?;
    let receipt = proved.receipt.context("a proved transaction has a receipt")?;
    ensure!(receipt.success, "the put failed: {}", receipt.error.unwrap_or_default());
    println!("proved: it succeeded, with versions {:?}", receipt.versions);

    let query = ReadQuery { min_height: proved.height, ..ReadQuery::default() };
    for name in ["lamp", "fan"] {
        match trust.kv(&client, name, query).await? {
            Lookup::Present(entry) => {
                println!("proved: {name} = {}", entry.value.unwrap_or_default())
            }
            Lookup::Absent { height, .. } => {
                println!("proved: {name} is absent at height {height}")
            }
        }
    }
    Ok(())
}
