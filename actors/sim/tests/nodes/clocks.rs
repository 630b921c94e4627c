//! Machines whose time of day is wrong.

use quorate_actors::Channel;

use crate::*;

const HOUR: i64 = 3_600_000;

#[test]
fn one_wrong_clock_neither_stops_the_chain_nor_drags_its_time_and_is_reported() {
    for offset in [10_000, -10_000, HOUR, -HOUR] {
        play(four(), async |world| {
            world.set_clock(2, offset);
            for _ in 0..9 {
                // The checker sees to it that block time never falls.
                grow(world, 0, 1).await?;
                let time_ms = world.block_time_ms(world.chain_height()).expect("it has committed");
                assert!(time_ms.abs_diff(world.time_of_day_ms()) <= 2000);
            }
            level(world).await?;
            world.run_for(5000).await?;
            assert_eq!(status(world, 0).await.warnings.len(), 1);
            assert_eq!(status(world, 2).await.warnings.len(), 3);
            assert!(world.hosts().all(|host| has_warned(world, host, "set the wrong clock")));
            Ok(())
        });
    }
}

#[test]
fn old_history_is_synced_whatever_the_clock_says() {
    for offset in [24 * HOUR, -24 * HOUR] {
        play(four(), async |world| {
            world.crash(3);
            grow(world, 0, 20).await?;
            world.set_clock(3, offset);
            world.start(3);
            level(world).await?;
            assert!(world.node(3).counters().blocks_synced.get() > 0);
            world.audit(3)
        });
    }
}

#[test]
fn a_clock_that_is_set_back_is_not_taken_for_lowered_limits() {
    const OBSERVER: HostId = 4;
    play(Setup::new(4, 1), async |world| {
        (0..4).for_each(|to| world.cut_channel(OBSERVER, to, Channel::Mempool));
        offer(world, OBSERVER, Action::Note);
        world.run_for(100).await?;
        world.set_clock(OBSERVER, -HOUR);
        commit(world, 0, Action::Leave(3)).await?;
        level(world).await?;
        world.run_for(1000).await?;
        assert_eq!(status(world, OBSERVER).await.epoch.0, 1);
        assert_eq!(pending(world, OBSERVER).await, 1);
        Ok(())
    });
}
