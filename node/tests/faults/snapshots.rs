//! Joining a pruned chain from a snapshot. `QUORATE_TEST_ACCOUNTS` sets the size of the ledger.

use std::fs;
use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use quorate::api::json::{ReadQuery, Role, TransactionStatus};
use quorate::home::{ApplicationKind, SecretKey};
use quorate::localnet::{Testnet, account_file};
use quorate::storage::FileDisk;
use quorate_actors::snapshot::{Part, PartFile, Shelf};
use quorate_actors::{log, system_time_ms};
use quorate_core::{Digest, Height, PublicKey};
use quorate_ledger::{Instruction, MAX_INSTRUCTIONS, Signer, encode_record, sign_transaction};

use crate::cluster::{ALL, Cluster, assert_has};
use crate::harness::{PATIENCE, eventually};

const JOINER: usize = 4;
const LIAR: usize = 0;
/// Blocks are pruned only once their transactions have expired.
const LIFETIME_MS: u64 = 4_000;

fn accounts() -> u64 {
    std::env::var("QUORATE_TEST_ACCOUNTS").map_or(12_000, |count| count.parse().unwrap())
}

fn holder(index: u64) -> PublicKey {
    PublicKey(Digest::of(&index.to_le_bytes()).0)
}

/// Four validators that prune, and an observer that is stopped before the first block.
fn pruning_cluster(application: ApplicationKind) -> Cluster {
    let mut cluster = Cluster::shaped(|testnet: &mut Testnet| {
        (testnet.application, testnet.observers) = (application, 1);
        testnet.limits.max_lifetime_ms = LIFETIME_MS;
        testnet.config.snapshots.interval_ms = 5_000;
        (testnet.config.storage.keep_blocks, testnet.config.storage.segment_bytes) = (1, 64 << 10);
    });
    cluster.stop(JOINER);
    cluster
}

/// Pays 1 to each of `holders`, or orders a record of their size. Signs anew until one commits.
fn pay(cluster: &Cluster, holders: std::ops::Range<u64>) -> (Bytes, Height) {
    let genesis = cluster.network.genesis();
    let steps: Vec<_> =
        holders.map(|it| Instruction::Transfer { to: holder(it), amount: 1 }).collect();
    let mut committed = None;
    eventually("a commit", || {
        let (expiry_ms, nonce) = (system_time_ms() + LIFETIME_MS, rand::random());
        let transaction = Bytes::from(match genesis.application {
            ApplicationKind::Records => {
                encode_record(&genesis.chain_id, expiry_ms, nonce, &vec![0; 45 * steps.len()])
            }
            ApplicationKind::Ledger => {
                let key = SecretKey::read(&account_file(&cluster.sandbox.path(""), 0)).unwrap();
                let signer = Signer::from_seed(key.seed()).unwrap();
                sign_transaction(&signer, &genesis.chain_id, expiry_ms, nonce, &steps)
            }
            ApplicationKind::Custom => unreachable!("the program runs only its own applications"),
        });
        let commit = cluster.network.client(1).commit(transaction.clone(), Duration::from_secs(8));
        let reply = cluster.block_on(commit).ok().filter(|reply| reply.height.is_some());
        assert!(reply.iter().all(|reply| reply.receipt.as_ref().unwrap().success), "{reply:?}");
        committed = reply.and_then(|reply| Some((transaction, reply.height?)));
        committed.is_some()
    });
    committed.unwrap()
}

/// Opens `accounts`, and waits until `servers` have a snapshot of the tip and have pruned the first
/// of those blocks. Gives the last transaction and its height.
fn fill_and_prune(cluster: &Cluster, accounts: u64, servers: &[usize]) -> (Bytes, Height) {
    let (_, first) = pay(cluster, 0..1);
    for from in (0..accounts).step_by(MAX_INSTRUCTIONS) {
        pay(cluster, from..accounts.min(from + MAX_INSTRUCTIONS as u64));
    }
    std::thread::sleep(Duration::from_millis(LIFETIME_MS));
    let last = pay(cluster, 0..1);
    for &node in servers {
        eventually("a snapshot of the tip, and pruning", || {
            let status = cluster.ask(node, async |client| client.status().await).unwrap();
            let held = cluster.ask(node, async |client| client.snapshots().await).unwrap();
            let latest = held.snapshots.last().map(|latest| latest.height);
            status.first_height > first && latest == Some(status.height) && status.height >= last.1
        });
    }
    last
}

/// Changes a balance in every chunk but the first two of a stopped node's snapshots, under
/// checksums that fit.
fn falsify(cluster: &Cluster, node: usize) {
    let disk = FileDisk::open(cluster.data(node, "snapshots")).unwrap();
    let genesis = cluster.network.genesis().hash();
    for snapshot in Shelf::open(disk.clone(), genesis, Default::default()).unwrap().all() {
        let honest = &snapshot.file;
        let forged = PartFile::create(Arc::new(disk.clone()), "forged", genesis, honest.origin());
        let (forged, mut chunks) = (forged.unwrap(), 0);
        for part in honest.parts() {
            let mut bytes = honest.read(&part).unwrap().to_vec();
            chunks += usize::from(matches!(part, Part::State(_)));
            if chunks > 2 {
                // After the version, the count, and the first entry's key and length.
                bytes[1 + 8 + 32 + 8] ^= 0x40;
            }
            forged.append(part, &bytes).unwrap();
        }
        forged.finish(honest.name()).unwrap();
    }
}

/// Waits until `node` is ready at `height` or above, and checks its state against node 1's.
fn level(cluster: &mut Cluster, node: usize, height: Height) {
    eventually("the node is level", || {
        cluster.network.check_running().unwrap();
        let status = |node| cluster.block_on(cluster.network.client(node).status());
        status(node).is_ok_and(|own| {
            own.ready && own.height >= height && status(1).is_ok_and(|it| it.hash == own.hash)
        })
    });
}

fn balance(cluster: &Cluster, node: usize, index: u64) -> u64 {
    let read = cluster.ask(node, async |it| it.account(holder(index), ReadQuery::default()).await);
    read.unwrap().balance
}

fn metric(cluster: &Cluster, node: usize, name: &str) -> f64 {
    let metrics = cluster.ask(node, async |client| client.metrics().await).unwrap();
    let value = metrics.lines().find_map(|line| line.strip_prefix(&format!("quorate_{name} ")));
    value.unwrap().parse().unwrap()
}

#[test]
fn an_observer_joins_a_pruned_chain_while_one_peer_lies_and_resumes_after_a_kill() {
    let (mut cluster, accounts) = (pruning_cluster(ApplicationKind::Ledger), accounts());
    let (last, height) = fill_and_prune(&cluster, accounts, &ALL);
    ALL.into_iter().for_each(|node| cluster.stop(node));
    falsify(&cluster, LIAR);

    // With only the liar to ask, the download gets as far as its first lie.
    [LIAR, JOINER].into_iter().for_each(|node| cluster.network.start(node).unwrap());
    let liar = cluster.network.genesis().validators[LIAR].key;
    let accusation = format!("peer {liar} served a false part");
    eventually("the lie is caught", || cluster.log(JOINER).contains(&accusation));
    cluster.not_ready(JOINER, "bytes of the snapshot at height");
    let shown =
        cluster.sandbox.json(&format!("ops snapshots --node {}", cluster.network.url(JOINER)));
    assert!(shown["download"]["done_bytes"].as_u64().unwrap() > 100_000, "{shown}");
    assert!(metric(&cluster, JOINER, "snapshot_parts_refused_total") >= 1.0);
    cluster.kill(&[JOINER]);

    cluster.network.start_all().unwrap();
    level(&mut cluster, JOINER, height);
    assert_has(&cluster.log(JOINER), &["resuming the download", "importing the state"]);
    let accused = cluster.log(JOINER).matches("served a false part").count();
    assert_eq!(accused, cluster.log(JOINER).matches(&accusation).count());
    for index in (1..accounts).step_by(accounts as usize / 50) {
        assert_eq!(balance(&cluster, JOINER, index), balance(&cluster, 1, index));
    }
    let earlier = cluster.ask(JOINER, async |client| client.transaction(Digest::of(&last)).await);
    assert_eq!(
        earlier.map(|it| (it.status, it.height)).unwrap(),
        (TransactionStatus::Committed, Some(height))
    );

    // It follows the chain, and makes a lost state again from its own snapshot.
    let (_, height) = pay(&cluster, 1..2);
    level(&mut cluster, JOINER, height);
    cluster.kill(&[JOINER]);
    fs::remove_dir_all(cluster.data(JOINER, "state")).unwrap();
    cluster.network.start(JOINER).unwrap();
    level(&mut cluster, JOINER, height);
    assert_eq!(balance(&cluster, JOINER, 1), balance(&cluster, 1, 1));
    cluster.stop(JOINER);
    cluster.verify(JOINER).succeeded();
}

#[test]
fn a_validator_of_records_that_fell_behind_jumps_and_keeps_its_lease_and_its_blocks() {
    let mut cluster = pruning_cluster(ApplicationKind::Records);
    cluster.stop(3);
    let config = cluster.sandbox.path("node3/config.toml");
    let text = fs::read_to_string(&config).unwrap();
    fs::write(&config, text.replace("keep_blocks = 1", "keep_blocks = 0")).unwrap();
    cluster.network.start(3).unwrap();
    level(&mut cluster, 3, 0);
    let (_, had) = [0; 4].map(|_| pay(&cluster, 0..1000))[3];
    level(&mut cluster, 3, had);
    cluster.kill(&[3]);
    let (_, height) = fill_and_prune(&cluster, 12_000, &[0, 1, 2]);
    cluster.network.start(3).unwrap();
    level(&mut cluster, 3, height);
    assert_has(&cluster.log(3), &["the log goes on from a snapshot"]);
    assert_eq!(cluster.consensus(3).role, Role::Validator);
    let earlier = fs::read_dir(cluster.data(3, "earlier")).unwrap().next().unwrap().unwrap().path();
    let disk = FileDisk::open_read_only(earlier.join("log")).unwrap();
    let kept = log::verify(disk, cluster.network.genesis().hash()).unwrap();
    assert!(kept.first_height == 1 && kept.height >= had && kept.segments > 2);
    assert!(kept.safety.is_none());

    // The other two are no quorum.
    cluster.stop(0);
    let (_, height) = pay(&cluster, 0..1);
    cluster.sandbox.runtime.block_on(cluster.network.agreed_hash(height, PATIENCE)).unwrap();
}

#[test]
#[ignore = "a measurement, for a release build"]
fn speed() {
    let (mut cluster, accounts) = (pruning_cluster(ApplicationKind::Ledger), accounts());
    let (_, height) = fill_and_prune(&cluster, accounts, &ALL);
    let work = |cluster: &Cluster| metric(cluster, 1, "snapshots_made_seconds_total");
    let has_tip =
        |cluster: &Cluster, node| metric(cluster, node, "snapshot_height") >= height as f64;
    ALL.into_iter().for_each(|node| cluster.stop(node));
    let peak = |cluster: &Cluster, node| {
        let status = cluster.of_each_thread(node, "status").remove(0);
        status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap().trim().to_owned()
    };
    // One node makes its snapshot again, with the machine to itself.
    fs::remove_dir_all(cluster.data(1, "snapshots")).unwrap();
    cluster.network.start(1).unwrap();
    eventually("a snapshot", || has_tip(&cluster, 1) && work(&cluster) > 0.0);
    let (bytes, work_ms) = (metric(&cluster, 1, "snapshot_stored_bytes"), work(&cluster) * 1e3);
    println!("{accounts} accounts: {bytes} bytes made in {work_ms} ms, peak {}", peak(&cluster, 1));

    [0, 2, 3].into_iter().for_each(|node| cluster.network.start(node).unwrap());
    cluster.sandbox.runtime.block_on(cluster.network.wait_ready(PATIENCE)).unwrap();
    let start = Instant::now();
    cluster.network.start(JOINER).unwrap();
    level(&mut cluster, JOINER, height);
    println!("joined in {:?}, peak {}", start.elapsed(), peak(&cluster, JOINER));
    print!("{}", cluster.log(JOINER));
}
