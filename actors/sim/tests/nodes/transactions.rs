//! The fates of transactions, good and bad.

use quorate_actors::{Accepted, Channel, NotReady, PoolStatus, Rejection};
use quorate_core::Digest;
use quorate_sim::{Action, Role, Setup, Tactic, forge};

use crate::*;

async fn pool_status(world: &World, host: HostId, transaction: &[u8]) -> Option<PoolStatus> {
    world.node(host).pool_status(Digest::of(transaction)).await.expect("the node is running")
}

/// The one sending of the batch is lost, and no link comes up anew to prompt another.
async fn commits_although_unsent(world: &mut World, host: HostId) -> Verdict {
    world.hosts().for_each(|peer| world.cut(host, peer));
    let transaction = offer(world, host, Action::Note);
    world.run_for(50).await?;
    assert_eq!((pending(world, host).await, pending(world, 1).await), (1, 0));
    world.heal();
    applied(world, host, &transaction).await
}

#[test]
fn a_transaction_known_to_one_validator_commits() {
    play(four(), async |world| commits_although_unsent(world, 3).await);
}

#[test]
fn a_transaction_known_to_one_observer_commits() {
    play(Setup::new(4, 1), async |world| commits_although_unsent(world, 4).await);
}

#[test]
fn a_node_offers_batches_on_only_once_they_have_stopped_coming() {
    play(four(), async |world| {
        for from in world.hosts() {
            world.hosts().for_each(|to| world.cut_channel(from, to, Channel::Consensus));
        }
        let offered = |world: &World| world.bytes_sent(1, 2, Channel::Mempool);
        for _ in 0..20 {
            offer(world, 0, Action::Note);
            world.run_for(100).await?;
        }
        assert_eq!((pending(world, 1).await, offered(world)), (20, 0));
        world.run_until("the batches are offered", 1500, |world| offered(world) > 0).await
    });
}

#[test]
fn under_a_flood_with_replays_each_transaction_runs_once_and_pools_drain() {
    let mut setup = four();
    setup.limits.max_block_transactions = 50;
    play(setup, async |world| {
        let mut all = Vec::new();
        for round in 0..8 {
            all.extend((0..40).map(|_| world.transaction(Action::Note, MINUTE, 0)));
            world.hosts().for_each(|host| world.submit(host, all.clone()));
            world.run_for(4).await?;
            if round == 5 {
                world.crash(2);
                world.start(2);
            }
        }
        world.run_for(5000).await?;
        let height = world.chain_height();
        world.hosts().for_each(|host| world.submit(host, all.clone()));
        world.run_for(5000).await?;
        for host in world.hosts() {
            assert!(all.iter().all(|old| world.fate(host, old) == Some(Ok(Accepted::Committed))));
            assert_eq!((pending(world, host).await, world.height(host)), (0, height));
        }
        Ok(())
    });
}

#[test]
fn a_leader_gets_no_forged_replayed_or_expired_transaction_run() {
    let mut setup = four();
    setup.roles[0] = Role::Byzantine;
    play(setup, async |world| {
        world.set_tactics(&[Tactic::InvalidPayloads, Tactic::EchoVotes], 100);
        grow(world, 1, 45).await?;
        assert!(has_warned(world, 1, "an invalid block was proposed"));
        Ok(())
    });
}

#[test]
fn one_forged_transaction_in_a_batch_rejects_only_itself() {
    play(four(), async |world| {
        let mut batch: Vec<_> =
            (0..5).map(|_| world.transaction(Action::Note, MINUTE, 0)).collect();
        batch[2] = forge(&batch[2]);
        world.submit(0, batch.clone());
        applied(world, 0, &batch[4]).await?;
        assert_eq!(world.fate(0, &batch[2]), Some(Err(Rejection::BadSignature)));
        assert_eq!(batch.iter().filter_map(|each| world.committed_at(each)).count(), 4);
        Ok(())
    });
}

#[test]
fn a_full_lane_refuses_transactions_until_it_has_drained() {
    let mut setup = four();
    setup.settings.mempool_transactions = 80;
    play(setup, async |world| {
        let batch: Vec<_> = (0..11).map(|_| world.transaction(Action::Note, MINUTE, 0)).collect();
        world.submit(0, batch.clone());
        applied(world, 0, &batch[9]).await?;
        assert_eq!(world.fate(0, &batch[10]), Some(Err(Rejection::LaneFull)));
        assert_eq!(world.committed_at(&batch[10]), None);
        world.submit(0, vec![batch[10].clone()]);
        applied(world, 0, &batch[10]).await
    });
}

#[test]
fn a_transaction_is_called_expired_only_once_a_block_is_past_its_expiry() {
    play(four(), async |world| {
        (1..4).for_each(|peer| world.disconnect(0, peer));
        let transaction = world.transaction(Action::Note, 1000, 0);
        world.submit(0, vec![transaction.clone()]);
        world.run_for(2000).await?;
        assert!(matches!(pool_status(world, 0, &transaction).await, Some(PoolStatus::Dropped(_))));
        world.heal();
        grow(world, 0, 1).await?;
        assert_eq!(pool_status(world, 0, &transaction).await, Some(PoolStatus::Expired));
        Ok(())
    });
}

#[test]
fn a_diverged_node_says_so_and_stops_committing() {
    play(four(), async |world| {
        grow(world, 0, 1).await?;
        commit(world, 0, Action::Upset(3)).await?;
        grow(world, 0, 6).await?;
        world.run_for(3000).await?;
        let ready = status(world, 3).await.ready;
        assert!(matches!(ready, Err(NotReady::Diverged { height: 2, .. })), "{ready:?}");
        assert!(has_warned(world, 3, "diverged"));
        assert_eq!(world.height(3), 1);
        Ok(())
    });
}

#[test]
fn a_poison_transaction_is_dropped_and_its_neighbours_commit() {
    play(four(), async |world| {
        let actions = [Action::Note, Action::Note, Action::Divide, Action::Note];
        let batch = actions.map(|action| world.transaction(action, 4 * MINUTE, 0));
        world.submit(0, batch.to_vec());
        applied(world, 0, &batch[3]).await?;
        world.run_for(15_000).await?;
        assert_eq!(batch.iter().filter_map(|each| world.committed_at(each)).count(), 3);
        for host in world.hosts() {
            assert_eq!(pending(world, host).await, 0);
        }
        let dropped = PoolStatus::Dropped("validators disagree on its result");
        assert_eq!(pool_status(world, 0, &batch[2]).await, Some(dropped));
        world.submit(0, vec![batch[2].clone()]);
        grow(world, 0, 1).await?;
        assert!(matches!(world.fate(0, &batch[2]), Some(Err(Rejection::Unwelcome(_)))));
        Ok(())
    });
}
