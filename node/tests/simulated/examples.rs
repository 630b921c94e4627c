//! The parts of `examples/embedded`, tested as a user would test their own.

#[path = "../../examples/embedded/auctions.rs"]
mod auctions;
#[path = "../../examples/embedded/mempool.rs"]
mod mempool;
#[path = "../../examples/embedded/pacemaker.rs"]
mod pacemaker;

use std::time::Duration;

use bytes::Bytes;
use quorate::embed;
use quorate_actors::snapshot::{Join, SnapshotSettings};
use quorate_core::Chain;
use quorate_ledger::Signer;
use quorate_sim::{Action, Replace, Setup, Tracing, run_with};

use crate::harness::{MINUTE, commit, level, play};

const INTERVAL: Duration = Duration::from_millis(500);

/// Plays the random run of each seed, with `parts` in it.
fn survives_faults(seeds: &[u64], parts: impl Fn(Setup) -> Setup) {
    for &seed in seeds {
        let outcome = run_with(seed, Tracing::Keep(60), &parts);
        assert_eq!(outcome.failure, None, "seed {seed}\n{}", outcome.trace.join("\n"));
    }
}

fn with_metronome(mut setup: Setup) -> Setup {
    // This tells a random run that the chain never rests.
    setup.settings.heartbeat = Some(INTERVAL);
    setup.pacemaker(|seat| pacemaker::Metronome::new(seat, INTERVAL))
}

fn auction_call(chain: &Chain, serial: u64, expiry_ms: u64) -> Bytes {
    let call = match serial % 2 {
        0 => format!(r#"{{"open": {{"lot": "{}", "reserve": 1, "seconds": 60}}}}"#, serial % 10),
        _ => format!(r#"{{"bid": {{"lot": "{}", "amount": {serial}}}}}"#, serial % 10 - 1),
    };
    let signer = Signer::from_seed([1; 32]).expect("the seed is not zeros");
    embed::sign_call(&signer, &chain.id, expiry_ms, serial, &call).into()
}

fn with_auctions(setup: Setup) -> Setup {
    let setup = Setup { workload: Some(auction_call), ..setup };
    setup.application(|seat| embed::install(&seat, auctions::Auctions))
}

#[test]
fn the_metronome_makes_one_block_on_each_beat_and_passes_over_a_dead_leader() {
    play(
        Setup::new(4, 0).pacemaker(|seat| pacemaker::Metronome::new(seat, INTERVAL)),
        async |world| {
            world.set_clock(2, -40);
            world.run_for(5100).await?;
            assert_eq!(world.chain_height(), 10);
            let beats: Vec<_> = (1..=10).map(|at| world.block_time_ms(at).unwrap() / 500).collect();
            assert!(beats.windows(2).all(|pair| pair[1] == pair[0] + 1), "{beats:?}");
            // Its links stay up, so only a timeout gets past it.
            world.hosts().for_each(|peer| world.cut(1, peer));
            world.run_until("the chain goes on", MINUTE, |world| world.chain_height() >= 18).await
        },
    );
}

#[test]
fn the_mempool_puts_the_earliest_expiry_first() {
    let mut setup = Setup::new(4, 0).mempool(mempool::DeadlineFirst::new);
    setup.limits.max_block_transactions = 1;
    play(setup, async |world| {
        let offered =
            [4, 1, 3, 2].map(|minutes| world.transaction(Action::Note, minutes * MINUTE, 0));
        world.submit(0, offered.to_vec());
        world.run_until("all commit", MINUTE, |world| world.chain_height() == 4).await?;
        assert_eq!(offered.map(|it| world.committed_at(&it).unwrap()), [4, 1, 3, 2]);
        Ok(())
    });
}

#[test]
fn the_auctions_are_joined_from_a_snapshot() {
    let mut setup = with_auctions(Setup::new(4, 0));
    setup.snapshots.interval = Some(Duration::from_millis(100));
    setup.limits.max_lifetime_ms = 1000;
    play(setup, async |world| {
        world.kill(3);
        for _ in 0..14 {
            let call = world.transaction(Action::Note, 1000, 0);
            commit(world, 0, call).await?;
            world.run_for(400).await?;
        }
        world.set_snapshots(3, SnapshotSettings { join: Join::AtFirstStart, ..Default::default() });
        world.start(3);
        level(world).await?;
        assert!(world.first_height(3) > 1, "it ran the blocks instead");
        let call = world.transaction(Action::Note, 1000, 0);
        commit(world, 3, call).await
    });
}

#[test]
fn the_metronome_survives_random_faults() {
    survives_faults(&[1, 2], with_metronome);
}

#[test]
fn the_mempool_survives_random_faults_alone_and_beside_stock_ones() {
    let replaced = |setup: Setup| setup.mempool(mempool::DeadlineFirst::new);
    survives_faults(&[1, 2], replaced);
    survives_faults(&[4], |setup| Setup { parts_on: Some(vec![0, 2]), ..replaced(setup) });
}

#[test]
fn the_auctions_survive_random_faults() {
    survives_faults(&[1], with_auctions);
}
