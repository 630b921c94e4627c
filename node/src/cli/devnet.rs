//! `quorate devnet`.

use std::env;
use std::fmt::Write;
use std::path::{self, Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use quorate_ledger::{Instruction, Target};
use serde_json::json;
use tokio::signal::unix::{SignalKind, signal};

use super::output::{Output, print_text, remark, shell_word};
use super::signing::check_succeeded;
use super::testnet::validator_count;
use super::{default_node, wrong_call};
use crate::api::json::TransactionReply;
use crate::client::NodeUrl;
use crate::home::{DEFAULT_PEER_PORT, GENESIS_FILE, Mode, SecretKey};
use crate::localnet::{Localnet, Testnet, account_file, check_free, node_dir};

const CHAIN_ID: &str = "devnet";
const START_TIMEOUT: Duration = Duration::from_secs(60);
const WATCH_INTERVAL: Duration = Duration::from_millis(200);

#[derive(clap::Args)]
pub struct Args {
    /// Where the network's homes, keys and logs are kept.
    #[arg(long, value_name = "DIR", default_value = "devnet")]
    dir: PathBuf,
    /// How many validators a new network has [default: 4].
    #[arg(long, value_name = "N", value_parser = validator_count())]
    validators: Option<usize>,
    /// How a new network chooses its validators [default: permissioned].
    #[arg(long, value_enum)]
    mode: Option<Mode>,
    /// The first of a new network's ports, of which each node takes two [default: 7400].
    #[arg(long, value_name = "PORT")]
    base_port: Option<u16>,
    #[command(flatten)]
    names: super::name::NameArgs,
}

pub async fn run(args: Args, output: Output) -> Result<()> {
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut terminate = signal(SignalKind::terminate())?;
    let dir = path::absolute(&args.dir).context("--dir")?;
    let mut network = open_or_create(&args, &dir)?;
    let served = tokio::select! {
        failure = serve(&mut network, &dir, output) => failure,
        _ = interrupt.recv() => Ok(()),
        _ = terminate.recv() => Ok(()),
    };
    let stopped = network.stop_all().await;
    served.and(stopped)?;
    remark("Stopped. The same command resumes the network.");
    Ok(())
}

fn open_or_create(args: &Args, dir: &Path) -> Result<Localnet> {
    let shown = dir.display();
    let binary = env::current_exe().context("can't find this program's own file")?;
    let mut testnet = Testnet::new(CHAIN_ID.parse()?);
    testnet.validators = args.validators.unwrap_or(testnet.validators);
    testnet.mode = args.mode.unwrap_or_default();
    testnet.base_port = args.base_port.unwrap_or(DEFAULT_PEER_PORT);
    testnet.check().map_err(wrong_call)?;
    let resumes = node_dir(dir, 0).exists();
    if resumes {
        remark(&format!("Resuming the network in {shown}"));
    } else {
        // Before anything is written, while --base-port can still help.
        for (peer, api) in (0..testnet.size()).map(|node| testnet.listeners(node)) {
            check_free(peer, api).context("stop what holds the port, or give --base-port")?;
        }
        remark(&format!("Making a network in {shown}"));
        testnet.names = args.names.for_testnet(testnet.application, testnet.names.clone())?;
        testnet.write(dir)?;
    }
    let network = Localnet::open(&binary, dir)
        .with_context(|| format!("can't resume; mend or remove {shown}"))?;
    let (mode, validators) = (network.genesis().mode, network.genesis().validators.len());
    ensure!(
        args.mode.is_none_or(|asked| asked == mode),
        "the network in {shown} has the mode `{mode}`; drop --mode to resume it, or give another --dir"
    );
    ensure!(
        args.validators.is_none_or(|asked| asked == validators)
            && (args.base_port.is_none()
                || network.url(0) == NodeUrl::of_listener(testnet.listeners(0).1)),
        "the network in {shown} has {validators} validators, the first at {}; drop --validators \
         and --base-port to resume it, or give another --dir",
        network.url(0)
    );
    ensure!(
        !resumes || args.names.are_those_of(network.genesis())?,
        "the network in {shown} started with other voters, names or policy; drop those options and \
         their CONSENSUS_ variables to resume it, or give another --dir"
    );
    Ok(network)
}

/// Returns only if it fails.
async fn serve(network: &mut Localnet, dir: &Path, output: Output) -> Result<()> {
    network.start_all()?;
    network.wait_ready(START_TIMEOUT).await?;
    let first = first_transaction(network, dir).await;
    network.check_running()?;
    let first = first.context("the first transaction did not succeed")?;
    match output {
        Output::Text => print_text(&welcome(network, dir, &first)?)?,
        Output::Json => print_text(&format!("{}\n", describe(network, dir, &first)))?,
    }
    // The others go on, since killing a node is one of the things to try.
    loop {
        tokio::time::sleep(WATCH_INTERVAL).await;
        if let Err(death) = network.check_running() {
            remark(&format!("{death:#}"));
            ensure!(!network.running().is_empty(), "every node has died");
        }
    }
}

async fn first_transaction(network: &Localnet, dir: &Path) -> Result<TransactionReply> {
    let key = SecretKey::read(&account_file(dir, 0))?;
    let (client, staking) = (network.client(0), &network.genesis().staking);
    // It costs only the fee, so it succeeds whatever the user has done before.
    let transfer = Instruction::Transfer { to: key.public_key(), amount: 0 };
    let fee = staking.as_ref().map_or(0, |staking| staking.rules.min_fee);
    let signed = client.sign(&key, Target { fee, ..Target::default() }, &[transfer]).await?;
    let reply = client.commit(signed, START_TIMEOUT).await?;
    check_succeeded(&reply)?;
    Ok(reply)
}

fn describe(network: &Localnet, dir: &Path, first: &TransactionReply) -> serde_json::Value {
    let nodes = (0..network.size()).map(|node| {
        let log = network.log_file(node);
        let api = network.url(node).to_string();
        json!({"api": api, "pid": network.pid(node), "log": log.to_string_lossy()})
    });
    json!({
        "chain_id": network.genesis().chain_id,
        "dir": dir.to_string_lossy(),
        "nodes": nodes.collect::<Vec<_>>(),
        "first_transaction": first,
    })
}

fn welcome(network: &Localnet, dir: &Path, first: &TransactionReply) -> Result<String> {
    let (chain, height) = (&network.genesis().chain_id, first.height.unwrap_or_default());
    let mut text =
        format!("Chain {chain} is up, and committed a transaction at height {height}.\n\n");
    for node in 0..network.size() {
        let (url, pid) = (network.url(node), network.pid(node).unwrap_or_default());
        writeln!(text, "  node{node}  {url}  pid {pid}  log {}", network.log_file(node).display())?;
    }

    // Whole paths, because the other terminal may be in another folder.
    let word = |path: &Path| shell_word(&path.to_string_lossy());
    let called = PathBuf::from(env::args_os().next().unwrap_or_default());
    let on_path = called.components().count() == 1;
    let program = word(&if on_path { called } else { env::current_exe()? });
    let (key, genesis) = (word(&account_file(dir, 0)), word(&network.home(0).join(GENESIS_FILE)));
    let url = network.url(0);
    let node = if url == default_node() { String::new() } else { format!(" --node {url}") };
    write!(
        text,
        "\nTry these in another terminal:\n\n  \
         {program} tx put greeting hello --key {key}{node}\n  \
         {program} query kv greeting --verify --genesis {genesis}{node}\n  \
         {program} load --rate 1000 --duration 5 --key {key}{node}\n  \
         {program} ops status{node}\n  \
         curl {url}/v1/status\n\n\
         The dashboard is at {url}/\n\
         Ctrl-C stops the network.\n"
    )?;
    Ok(text)
}
