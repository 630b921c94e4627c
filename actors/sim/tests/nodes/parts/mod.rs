//! Replaced parts. Unless a test says otherwise the liars are on every node at once, and the
//! checker holds each node to all that it demands of an honest one but progress.

mod couriers;
mod liars;

use std::sync::Arc;
use std::sync::atomic::Ordering;

use couriers::{BlockCourier, Depot, PayloadCourier};
use liars::*;
use quorate_actors::log::{Log, LogOptions};
use quorate_actors::replace::{Installed, OpenStore, StoreSeat};
use quorate_actors::{Channel, Commit, ExecutedBlock, Fatal, Safety, Storage};
use quorate_sim::{Check, Replace, forge, key, run_with};

use super::*;

fn lying(setup: Setup) -> Setup {
    Setup { parts_lie: true, ..setup }
}

fn lying_mempool(setup: Setup, lie: Lie, plot: &Arc<Plot>) -> Setup {
    let plot = plot.clone();
    lying(setup).mempool(move |seat| LyingMempool::new(seat, lie, plot.clone()))
}

fn lying_rbc(setup: Setup, lie: Lie, plot: &Arc<Plot>) -> Setup {
    let plot = plot.clone();
    lying(setup).rbc(move |seat| LyingRbc { seat, lie, plot: plot.clone() })
}

fn lying_sync(setup: Setup, plot: &Arc<Plot>) -> Setup {
    let plot = plot.clone();
    lying(setup).block_sync(move |seat| LyingSync { seat, plot: plot.clone() })
}

fn lying_pacemaker(setup: Setup, plot: &Arc<Plot>) -> Setup {
    let plot = plot.clone();
    lying(setup).pacemaker(move |seat| LyingPacemaker { seat, plot: plot.clone() })
}

fn lying_transport(setup: Setup, plot: &Arc<Plot>) -> Setup {
    let plot = plot.clone();
    lying(setup).transport(move |seat| {
        let (inbox, names) = (seat.inbox.clone(), (0..4).map(key).collect());
        seat.stock(Arc::new(Ventriloquist { inbox, names, plot: plot.clone() }))
    })
}

fn careless(setup: Setup, plot: &Arc<Plot>) -> Setup {
    let plot = plot.clone();
    lying(setup).mempool(move |seat| Careless { seat, plot: plot.clone(), offered: Vec::new() })
}

/// Offers all nodes one transaction after another, and waits for each to commit somewhere.
async fn press_on(world: &mut World, count: usize) -> Verdict {
    for _ in 0..count {
        let transaction = world.transaction(Action::Note, 4 * MINUTE, 0);
        world.hosts().for_each(|host| world.submit(host, vec![transaction.clone()]));
        let committed = |world: &World| world.committed_at(&transaction).is_some();
        world.run_until("the transaction commits", MINUTE, committed).await?;
    }
    Ok(())
}

/// The chain grows, soundly, while the parts of `setup` lie.
fn survives(setup: impl FnOnce(&Arc<Plot>) -> Setup) {
    let plot = Arc::default();
    play(setup(&plot), async |world| {
        press_on(world, 6).await?;
        level(world).await?;
        world.hosts().try_for_each(|host| world.audit(host))
    });
    assert!(plot.lies.load(Ordering::Relaxed) >= 4, "the parts hardly lied");
}

#[test]
fn mempools_that_vouch_for_each_other_commit_no_forgery() {
    survives(|plot| lying_mempool(four(), Lie::Forgery, plot));
}

#[test]
fn mempools_cannot_put_other_bytes_under_an_id() {
    survives(|plot| lying_mempool(four(), Lie::OtherBytes, plot));
}

#[test]
fn mempools_cannot_replay_by_a_false_expiry() {
    survives(|plot| lying_mempool(four(), Lie::Replay, plot));
}

#[test]
fn a_forgery_is_taken_out_of_a_careless_mempools_payload() {
    play(careless(four(), &Arc::default()), async |world| {
        let [genuine, other] = [(); 2].map(|()| world.transaction(Action::Note, MINUTE, 0));
        world.hosts().for_each(|host| world.submit(host, vec![forge(&other), genuine.clone()]));
        applied(world, 0, &genuine).await?;
        assert!(world.hosts().any(|host| has_warned(world, host, "forged or malformed")));
        Ok(())
    });
}

#[test]
fn a_payload_that_is_not_the_headers_is_dropped() {
    for lie in [Lie::Forgery, Lie::OtherBytes, Lie::Omission, Lie::Garbage] {
        // Its payloads have no runs, so each is fetched.
        survives(|plot| lying_rbc(careless(four(), plot), lie, plot));
    }
}

#[test]
fn a_byzantine_leaders_forgery_is_refused_whatever_the_mempool_says() {
    let plot = Arc::default();
    let mut setup = lying_mempool(four(), Lie::Omission, &plot);
    setup.roles[1] = quorate_sim::Role::Byzantine;
    play(setup, async |world| {
        world.set_tactics(&[quorate_sim::Tactic::InvalidPayloads], 100);
        press_on(world, 8).await?;
        assert!(world.hosts().any(|host| has_warned(world, host, "an invalid block was proposed")));
        Ok(())
    });
}

#[test]
fn block_sync_cannot_commit_a_block_of_its_own() {
    survives(|plot| lying_sync(four(), plot));
}

#[test]
fn a_pacemaker_may_ring_anything() {
    survives(|plot| lying_pacemaker(four(), plot));
}

#[test]
fn a_transport_that_names_false_senders_makes_no_quorum() {
    survives(|plot| lying_transport(four(), plot));
    play(lying_transport(four(), &Arc::default()), async |world| {
        for (from, to) in [(0, 2), (0, 3), (1, 2), (1, 3)] {
            world.cut_channel(from, to, Channel::Consensus);
            world.cut_channel(to, from, Channel::Consensus);
        }
        offer(world, 0, Action::Note);
        world.run_for(10_000).await?;
        assert_eq!(world.chain_height(), 0);
        Ok(())
    });
}

#[test]
fn a_node_with_another_application_commits_nothing() {
    let setup = lying(Setup { parts_on: Some(vec![3]), ..four() });
    play(setup.application(|_| Ok(Installed::new(Dreamer, Arc::new(Dreamer)))), async |world| {
        grow(world, 0, 6).await?;
        assert!(has_warned(world, 3, "diverged"));
        assert_eq!(world.height(3), 0);
        Ok(())
    });
}

#[test]
fn all_liars_together_break_no_random_run() {
    let mut blocks = 0;
    for (seed, lie) in (0..).zip(Lie::ALL) {
        let plot = &Arc::default();
        let outcome = run_with(seed, Tracing::Keep(60), |setup| {
            let setup = lying_rbc(lying_mempool(setup, lie, plot), lie, plot);
            lying_transport(lying_pacemaker(lying_sync(setup, plot), plot), plot)
        });
        assert_eq!(outcome.failure, None, "{}", outcome.trace.join("\n"));
        blocks += outcome.counts["blocks"];
    }
    assert!(blocks > 0, "nothing committed, so nothing was shown");
}

#[test]
fn an_own_broadcast_and_block_sync_do_without_the_stock_ones() {
    let (plot, depot) = (Arc::<Plot>::default(), Depot::default());
    let setup = careless(four(), &plot)
        .rbc(move |seat| PayloadCourier { seat, plot: plot.clone() })
        .block_sync(move |seat| BlockCourier { seat, depot: depot.clone() });
    play(setup, async |world| {
        world.kill(3);
        press_on(world, 12).await?;
        world.start(3);
        level(world).await?;
        assert_eq!(world.bytes_sent(0, 1, Channel::Payload), 0);
        assert_eq!(world.bytes_sent(0, 3, Channel::Sync), 0);
        world.audit(3)
    });
}

/// A store on the seat's own disk, which for brevity is another log.
fn own_store(seat: StoreSeat<'_>) -> Result<OpenStore, Fatal> {
    let options = LogOptions { segment_bytes: 32 << 10 };
    let (mut log, mut recovered) = Log::open_shared(seat.disk()?, seat.genesis, options)?;
    if recovered.safety.is_none()
        && let Some(safety) = seat.take_lease()?
    {
        log.write_safety(&safety, &[])?;
        log.sync()?;
        recovered.safety = Some(safety);
    }
    Ok(OpenStore { archive: log.archive(), storage: Box::new(log), recovered })
}

#[test]
fn an_own_store_survives_power_cuts_and_gets_one_lease() {
    play(four().store(own_store), async |world| {
        grow(world, 0, 3).await?;
        world.hosts().for_each(|host| world.crash(host));
        world.hosts().for_each(|host| world.start(host));
        grow(world, 1, 3).await?;
        world.wipe(3);
        world.start(3);
        level(world).await?;
        assert_eq!(status(world, 3).await.role, quorate_actors::Role::Mute);
        world.hosts().try_for_each(|host| world.audit(host))
    });
}

struct NeverSyncs(Box<dyn Storage>);

impl Storage for NeverSyncs {
    fn write_safety(&mut self, safety: &Safety, chain: &[Arc<ExecutedBlock>]) -> Result<(), Fatal> {
        self.0.write_safety(safety, chain)
    }

    fn write_commit(&mut self, commit: &Commit) -> Result<(), Fatal> {
        self.0.write_commit(commit)
    }

    fn sync(&mut self) -> Result<(), Fatal> {
        Ok(())
    }
}

#[test]
fn a_store_that_does_not_sync_is_caught() {
    let setup = four().store(|seat| {
        let stock = seat.stock()?;
        Ok(OpenStore { storage: Box::new(NeverSyncs(stock.storage)), ..stock })
    });
    let outcome = simulate(setup, Tracing::Keep(0), async |world| {
        grow(world, 0, 5).await?;
        world.hosts().for_each(|host| world.crash(host));
        world.hosts().for_each(|host| world.start(host));
        world.run_for(1).await
    });
    assert_eq!(outcome.failure.map(|failure| failure.check), Some(Check::Durability));
}
