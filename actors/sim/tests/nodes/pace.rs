//! When blocks come, and when they do not. All times are virtual, and so exact.

use std::time::Duration;

use quorate_sim::{Action, Quality, Setup, Thread};

use crate::*;

#[test]
fn a_chain_that_was_idle_for_hours_commits_at_once_and_never_warns() {
    play(four(), async |world| {
        grow(world, 0, 1).await?;
        world.run_for(2 * 60 * MINUTE).await?;
        assert_eq!(world.chain_height(), 1);
        let transaction = offer(world, 1, Action::Note);
        world.run_for(5).await?;
        assert_eq!((world.committed_at(&transaction), view_changes(world)), (Some(2), 0));
        assert!(world.hosts().all(|host| world.warnings(host).is_empty()));
        Ok(())
    });
}

#[test]
fn timeouts_adapt_to_full_blocks_on_slow_links() {
    let mut setup = four();
    setup.quality = Quality { latency: 150, bytes_per_ms: 50, ..Quality::LAN };
    setup.settings.view_timeout = Duration::from_millis(50);
    setup.limits.max_block_transactions = 10;
    play(setup, async |world| {
        let load: Vec<_> = (0..80).map(|_| world.transaction(Action::Note, MINUTE, 2000)).collect();
        world.submit(0, load.clone());
        applied(world, 3, &load[79]).await?;
        assert!(view_changes(world) > 0);
        assert!(load.iter().all(|transaction| world.committed_at(transaction).is_some()));
        Ok(())
    });
}

#[test]
fn a_follower_that_is_paused_past_its_timeout_keeps_committing() {
    play(four(), async |world| {
        for _ in 0..5 {
            world.pause(3, &Thread::ALL, 2500);
            let (before, wakes) = (world.height(3), world.now() + 2500);
            grow(world, 0, 4).await?;
            assert_eq!(world.height(3), before);
            world.run_for(wakes - world.now()).await?;
            commit(world, 3, Action::Note).await?;
        }
        // It still votes, or this would have no quorum.
        world.crash(1);
        grow(world, 3, 2).await
    });
}

#[test]
fn a_dead_leader_costs_one_timeout_although_its_links_look_alive() {
    play(four(), async |world| {
        grow(world, 0, 4).await?;
        (0..3).for_each(|host| world.cut(3, host));
        let start = world.now();
        grow(world, 0, 12).await?;
        let timeouts = (world.now() - start) / four().settings.view_timeout.as_millis() as u64;
        assert_eq!(timeouts, 1);
        Ok(())
    });
}

#[test]
fn a_block_is_final_three_delays_after_its_proposal() {
    let quality = Quality { latency: 50, ..Quality::LAN };
    play(Setup { quality, ..four() }, async |world| {
        grow(world, 0, 8).await?;
        level(world).await?;
        for host in world.hosts() {
            let counters = world.node(host).counters();
            assert_eq!(counters.own_blocks.get(), 2);
            assert_eq!(counters.own_blocks_finality_micros.get(), 2 * 150_000);
        }
        assert_eq!(view_changes(world), 0);
        Ok(())
    });
}

#[test]
fn a_heartbeat_makes_empty_blocks() {
    let mut setup = four();
    setup.settings.heartbeat = Some(Duration::from_secs(2));
    play(setup, async |world| {
        world.run_for(11_000).await?;
        assert_eq!((world.chain_height(), view_changes(world)), (5, 0));
        Ok(())
    });
}

#[test]
fn blocks_keep_the_minimum_block_time_even_above_the_timeout() {
    let mut setup = four();
    setup.settings.min_block_time = Duration::from_millis(1500);
    play(setup, async |world| {
        grow(world, 0, 6).await?;
        let times: Vec<_> = (1..=6).filter_map(|height| world.block_time_ms(height)).collect();
        assert!(times.windows(2).all(|pair| (1500..1510).contains(&(pair[1] - pair[0]))));
        assert_eq!((times.len(), view_changes(world)), (6, 0));
        Ok(())
    });
}
