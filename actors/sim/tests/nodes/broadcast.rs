//! The reliable broadcast. Mempools are cut off from each other, so that only it brings payloads.

use std::time::Duration;

use bytes::Bytes;
use quorate_actors::wire::{PayloadFrame, SessionId, Step};
use quorate_actors::{BroadcastStatus, Channel, Counter, Counters, Inbound, to_bytes};
use quorate_core::{Digest, Epoch, View};
use quorate_sim::{Action, HostId, Quality, Role, Setup, Tactic, World, key};

use crate::{MINUTE, Verdict, applied, commit, four, grow, level, offer, play, view_changes};

/// The leader of the first view.
const LEADER: HostId = 1;

fn cut_mempools(world: &mut World) {
    for from in world.hosts() {
        world.hosts().for_each(|to| world.cut_channel(from, to, Channel::Mempool));
    }
}

fn cut_mempools_to(world: &mut World, to: HostId) {
    world.hosts().for_each(|from| world.cut_channel(from, to, Channel::Mempool));
}

fn uploaded(world: &World, host: HostId) -> u64 {
    world.hosts().map(|peer| world.bytes_sent(host, peer, Channel::Payload)).sum()
}

fn total(world: &World, counter: fn(&Counters) -> &Counter) -> u64 {
    let running = world.hosts().filter(|host| world.is_running(*host));
    running.map(|host| counter(world.node(host).counters()).get()).sum()
}

async fn store(world: &World, host: HostId) -> BroadcastStatus {
    world.node(host).broadcast().await.expect("the node is running")
}

/// Offers the leader 100 transactions of about 1,000 bytes, and gives their size.
fn offer_block(world: &mut World) -> u64 {
    let block: Vec<_> =
        (0..100).map(|_| world.transaction(Action::Note, 4 * MINUTE, 970)).collect();
    let size = block.iter().map(|transaction| transaction.len() as u64).sum();
    world.submit(LEADER, block);
    size
}

async fn all_have_a_block(world: &mut World) -> Verdict {
    let done = |world: &World| world.chain_height() > 0 && world.is_level();
    world.run_until("all nodes have a block", MINUTE, done).await
}

fn check_upload(setup: Setup) {
    let validators = setup.validators;
    play(setup, async |world| {
        cut_mempools(world);
        let size = offer_block(world);
        all_have_a_block(world).await?;
        world.run_for(2000).await?;
        let times = uploaded(world, LEADER) as f64 / size as f64;
        println!("n = {validators}: the leader uploads {times:.2} times the payload");
        assert!((1.0..=3.5).contains(&times), "{times} times at n = {validators}");
        assert_eq!((world.chain_height(), view_changes(world)), (1, 0));
        assert_eq!(total(world, |it| &it.rbc_sessions_delivered), world.hosts().len() as u64);
        Ok(())
    });
}

#[test]
fn nothing_is_coded_or_sent_while_mempools_have_the_transactions() {
    play(Setup::new(4, 1), async |world| {
        grow(world, 0, 10).await?;
        level(world).await?;
        assert_eq!(total(world, |it| &it.rbc_sessions_opened), 0);
        assert!(world.hosts().all(|host| uploaded(world, host) == 0));
        Ok(())
    });
}

/// Offers host 0 this many transactions of 10 kB, which the leader then proposes.
fn offer_elsewhere(world: &mut World, count: usize) {
    let block = (0..count).map(|_| world.transaction(Action::Note, 4 * MINUTE, 10_000)).collect();
    world.submit(0, block);
}

#[test]
fn batches_that_are_still_on_a_thin_link_are_not_fetched() {
    play(four(), async |world| {
        let thin = Quality { bytes_per_ms: 2000, ..Quality::LAN };
        [2, 3].into_iter().for_each(|to| world.set_quality(0, to, thin));
        offer_elsewhere(world, 100);
        all_have_a_block(world).await?;
        assert_eq!(total(world, |it| &it.rbc_sessions_opened), 0);
        Ok(())
    });
}

#[test]
fn batches_of_a_validator_without_a_link_are_not_waited_for_long() {
    play(four(), async |world| {
        [2, 3].into_iter().for_each(|other| world.disconnect(0, other));
        offer_elsewhere(world, 100);
        let fetched = |world: &World| total(world, |it| &it.rbc_sessions_opened) > 0;
        world.run_until("the payload is fetched", 300, fetched).await
    });
}

#[test]
fn waiting_for_withheld_batches_leaves_half_of_the_longest_view() {
    let mut setup = four();
    setup.settings.view_timeout = Duration::from_millis(380);
    setup.settings.max_view_timeout = setup.settings.view_timeout;
    play(setup, async |world| {
        [2, 3].into_iter().for_each(|to| world.cut_channel(0, to, Channel::Mempool));
        offer_elsewhere(world, 100);
        all_have_a_block(world).await?;
        assert_eq!(view_changes(world), 0);
        Ok(())
    });
}

#[test]
fn the_leader_uploads_at_most_three_and_a_half_payloads() {
    [2, 3, 4, 6, 7, 16].into_iter().for_each(|size| check_upload(Setup::new(size, 2)));
}

#[test]
fn so_does_the_leader_of_a_hundred() {
    check_upload(Setup::new(100, 0));
}

#[test]
fn slow_links_do_not_make_it_upload_more() {
    for size in [3, 6, 16] {
        let mut setup = Setup::new(size, 1);
        // Each node has 1 Mbit/s for all its peers together.
        setup.quality = Quality { latency: 100, bytes_per_ms: 125 / size as u64, ..Quality::LAN };
        setup.settings.view_timeout = Duration::from_secs(30);
        check_upload(setup);
    }
}

#[test]
fn a_lost_chunk_is_sent_again() {
    play(Setup::new(2, 0), async |world| {
        cut_mempools(world);
        world.cut_channel(LEADER, 0, Channel::Payload);
        offer_block(world);
        let sent = |world: &World| total(world, |it| &it.rbc_chunks_sent) == 1;
        world.run_until("the chunk is lost", MINUTE, sent).await?;
        world.heal();
        cut_mempools(world);
        all_have_a_block(world).await?;
        assert_eq!(total(world, |it| &it.rbc_chunks_sent), 2);
        assert_eq!((total(world, |it| &it.rbc_payloads_rebuilt), view_changes(world)), (1, 0));
        Ok(())
    });
}

#[test]
fn a_late_node_recovers_from_any_f_plus_one_with_the_leader_gone() {
    for (late, helpers) in [(6, [0, 2, 3]), (6, [3, 4, 5]), (5, [0, 4, 6]), (4, [2, 3, 5])] {
        play(Setup::new(7, 1), async |world| {
            world.hosts().for_each(|peer| world.disconnect(peer, late));
            let transaction = offer(world, LEADER, Action::Note);
            applied(world, LEADER, &transaction).await?;
            world.run_for(100).await?;
            world.crash(LEADER);
            helpers.into_iter().for_each(|helper| world.connect(helper, late));
            applied(world, late, &transaction).await?;
            assert_eq!(world.node(late).counters().rbc_payloads_rebuilt.get(), 1);
            let session = &store(world, late).await.sessions[0];
            assert_eq!((session.id.height, session.view, session.held), (1, View(1), true));
            // The READYs of three are no quorum, and the block did not wait for one.
            assert!(session.ready >= 3 && !session.delivered, "{session:?}");
            Ok(())
        });
    }
}

#[test]
fn one_holder_is_enough_even_if_it_is_the_leader() {
    for holder in [LEADER, 2] {
        play(Setup::new(7, 1), async |world| {
            cut_mempools_to(world, 7);
            let silent = world.hosts().filter(|host| *host != holder);
            silent.for_each(|host| world.cut_channel(host, 7, Channel::Payload));
            let transaction = offer(world, LEADER, Action::Note);
            applied(world, 7, &transaction).await?;
            assert_eq!(world.node(7).counters().rbc_payloads_pulled_whole.get(), 1);
            Ok(())
        });
    }
}

#[test]
fn f_plus_one_readies_make_a_validator_ready_but_do_not_deliver() {
    play(four(), async |world| {
        cut_mempools_to(world, 3);
        world.hosts().for_each(|peer| world.cut_channel(peer, 3, Channel::Payload));
        offer(world, LEADER, Action::Note);
        world.run_until("it is wanted", MINUTE, |world| uploaded(world, 3) > 0).await?;
        let id = store(world, 3).await.sessions[0].id;
        for (from, ready) in [(0, 1), (0, 1), (2, 3)] {
            inject(world, from, 3, id, Step::Ready(Vec::new()));
            let session = &store(world, 3).await.sessions[0];
            assert_eq!((session.ready, session.delivered, session.backlog), (ready, false, true));
        }
        assert!(store(world, 3).await.pressure > 0.0);
        Ok(())
    });
}

#[test]
fn a_leader_that_codes_inconsistently_or_withholds_costs_at_most_its_view() {
    for withholds in [false, true] {
        let mut setup = four();
        setup.roles[LEADER] = Role::Byzantine;
        play(setup, async |world| {
            world.set_tactics(&[Tactic::InconsistentCoding], 100);
            for peer in world.hosts() {
                world.cut_channel(LEADER, peer, Channel::Mempool);
                if withholds {
                    world.cut_channel(LEADER, peer, Channel::Payload);
                }
            }
            offer_block(world);
            world.run_for(10).await?;
            commit(world, 2, Action::Note).await?;
            assert_eq!(total(world, |it| &it.rbc_inconsistent_codings) == 0, withholds);
            let lost = world.node(2).counters().view_changes.get();
            assert_eq!(lost, u64::from(withholds));
            Ok(())
        });
    }
}

#[test]
fn peers_that_send_bad_chunks_cost_no_view() {
    let mut refused = 0;
    for seed in 0..3 {
        let mut setup = Setup { seed, ..Setup::new(7, 1) };
        setup.roles[2..4].fill(Role::Byzantine);
        play(setup, async |world| {
            world.set_tactics(&[Tactic::BadChunks], 100);
            cut_mempools(world);
            let size = offer_block(world);
            all_have_a_block(world).await?;
            assert_eq!(
                (view_changes(world), total(world, |it| &it.rbc_payloads_pulled_whole)),
                (0, 0)
            );
            assert!(uploaded(world, LEADER) < size * 7 / 2);
            refused += total(world, |it| &it.rbc_chunks_refused);
            Ok(())
        });
    }
    assert!(refused > 0);
}

#[test]
fn chunks_follow_a_new_validator_set() {
    play(Setup::new(6, 2), async |world| {
        commit(world, 0, Action::Join(6)).await?;
        level(world).await?;
        cut_mempools_to(world, 7);
        commit(world, 0, Action::Note).await?;
        level(world).await?;
        let session = &store(world, 7).await.sessions[0];
        assert_eq!(
            (session.id.epoch, session.chunks_needed, session.chunks_total),
            (Epoch(1), 3, 7)
        );
        assert_eq!(world.node(7).counters().rbc_payloads_rebuilt.get(), 1);
        Ok(())
    });
}

#[test]
fn a_full_store_defers_and_the_payload_still_comes() {
    let mut setup = four();
    setup.settings.broadcast_bytes = 150_000;
    setup.settings.view_timeout = Duration::from_secs(30);
    play(setup, async |world| {
        cut_mempools(world);
        offer_block(world);
        all_have_a_block(world).await?;
        assert!(world.node(LEADER).counters().rbc_backpressure_deferrals.get() > 0);
        assert_eq!(world.node(LEADER).counters().rbc_payloads_coded.get(), 0);
        assert!(store(world, LEADER).await.stored_bytes <= 150_000);
        Ok(())
    });
}

#[test]
fn sessions_are_bounded_in_number_and_lifetime() {
    play(Setup::new(2, 1), async |world| {
        cut_mempools_to(world, 2);
        for _ in 0..70 {
            let transaction = offer(world, 0, Action::Note);
            applied(world, 2, &transaction).await?;
        }
        let full = store(world, 2).await;
        assert_eq!((full.sessions.len(), full.sessions[0].id.height, full.pressure), (64, 7, 0.0));
        world.run_for(MINUTE + 2000).await?;
        for host in world.hosts() {
            assert_eq!(store(world, host).await.sessions, []);
        }
        Ok(())
    });
}

fn inject(world: &World, from: u16, to: HostId, id: SessionId, step: Step) {
    let frame = Bytes::from(to_bytes(&PayloadFrame::Broadcast(id, step)));
    let inbound = Inbound { from: key(from), frame, permit: Box::new(()) };
    world.node(to).inbox().deliver(Channel::Payload, inbound);
}

#[test]
fn a_flood_of_early_messages_pushes_out_only_its_own() {
    play(four(), async |world| {
        let id =
            |height| SessionId { height, epoch: Epoch(0), root: Digest::ZERO, count: 1, bytes: 1 };
        let want = Step::Want { view: View(1), chunk: Some(0), lost: 0 };
        inject(world, 2, 0, id(1), want.clone());
        (1..=100).for_each(|height| inject(world, 3, 0, id(height), want.clone()));
        world.run_for(10).await?;
        let flooded = store(world, 0).await;
        assert_eq!((flooded.early_messages, flooded.sessions.len()), (17, 0));
        assert_eq!(total(world, |it| &it.rbc_early_messages_dropped), 84);
        assert!(total(world, |it| &it.rbc_backpressure_deferrals) > 0);
        world.run_for(7000).await?;
        assert_eq!(store(world, 0).await.early_messages, 0);
        Ok(())
    });
}
