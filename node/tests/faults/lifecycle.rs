//! Starting, resting and stopping.

use std::time::{Duration, Instant};
use std::{fs, thread};

use quorate::home::{GENESIS_FILE, KEY_FILE, SecretKey};

use crate::cluster::{ALL, Cluster, VIEW_TIMEOUT_MS, assert_has};
use crate::harness::eventually;
use crate::traffic::GENTLE;

/// Hundredths of a second that all threads of a process have run for.
fn cpu_ticks(pid: u32) -> u64 {
    let stat = fs::read_to_string(format!("/proc/{pid}/stat")).unwrap();
    let after_name = stat.rsplit_once(") ").unwrap().1.split(' ');
    after_name.skip(11).take(2).map(|ticks| ticks.parse::<u64>().unwrap()).sum()
}

#[test]
fn an_idle_chain_makes_no_blocks_and_uses_almost_no_cpu() {
    let mut cluster = Cluster::new();
    let height = cluster.commit(0, 3);
    // A busy machine can delay the last votes, so it may take more than one look to find rest.
    eventually("rest", || {
        let ticks = || ALL.map(|node| cpu_ticks(cluster.network.pid(node).unwrap()));
        let views = || ALL.map(|node| cluster.consensus(node).view);
        let (start, ticks_before, views_before) = (Instant::now(), ticks(), views());
        thread::sleep(Duration::from_millis(15 * VIEW_TIMEOUT_MS));
        let used = ticks().into_iter().zip(ticks_before).map(|(now, then)| now - then);
        let percent = used.max().unwrap() as f64 / start.elapsed().as_secs_f64();
        println!("the busiest node used {percent:.1}% of a core");
        percent <= 3.0 && views() == views_before
    });
    // On a crowded machine a thread that spins gets few ticks too, but it never sleeps.
    for node in ALL {
        let is_asleep = |status: &String| status.contains("S (sleeping)");
        eventually("sleep", || cluster.of_each_thread(node, "status").iter().all(is_asleep));
    }
    assert_eq!(ALL.map(|node| cluster.consensus(node).height), [height; 4]);
    cluster.audit(&[]);
}

#[test]
fn a_second_process_on_one_home_is_refused() {
    let mut cluster = Cluster::shaped(|testnet| testnet.validators = 1);
    cluster.commit(0, 1);
    let cause = "node0 is in use by another quorate process";
    cluster.sandbox.run("run --home node0").failed(1, cause);
    cluster.verify(0).failed(1, cause);
    cluster.audit(&[]);
}

#[test]
fn sigterm_under_load_leaves_nothing_to_recover() {
    let mut cluster = Cluster::new();
    let _load = cluster.load(GENTLE);
    cluster.progress(5);
    // The last two stop without a quorum, and with work that they can't finish.
    for node in ALL {
        cluster.stop(node);
        assert_has(&cluster.log(node), &["stopped height="]);
        let found = cluster.verify(node).succeeded().json();
        assert_eq!((&found["torn_bytes"], &found["lease"]), (&0.into(), &true.into()));
        assert_eq!(found["state_height"], found["height"]);
    }
    cluster.start_all();
    cluster.audit(&[]);
}

#[test]
fn another_genesis_is_refused_with_both_hashes_in_both_logs() {
    let mut cluster = Cluster::new();
    cluster.stop(3);
    let mut other = cluster.network.genesis().clone();
    other.time_ms += 1;
    for node in ALL {
        other.sign(&SecretKey::read(&cluster.network.home(node).join(KEY_FILE)).unwrap()).unwrap();
    }
    let file = cluster.network.home(3).join(GENESIS_FILE);
    fs::remove_file(&file).unwrap();
    other.write_new(&file).unwrap();
    let (ours, theirs) = (cluster.network.genesis().hash().to_string(), other.hash().to_string());
    assert_has(&cluster.refusal(3), &[&ours, &theirs]);

    fs::remove_dir_all(cluster.data(3, "")).unwrap();
    fs::remove_file(cluster.network.log_file(3)).unwrap();
    cluster.network.start(3).unwrap();
    for node in ALL {
        let names_both = |line: &str| line.contains(&ours) && line.contains(&theirs);
        eventually("both hashes in a log", || cluster.log(node).lines().any(names_both));
    }
    cluster.commit(0, 1);
    let stranger = cluster.consensus(3);
    assert_eq!((stranger.height, stranger.peers.len(), stranger.ready), (0, 0, false));
}
