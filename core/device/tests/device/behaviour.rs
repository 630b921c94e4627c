//! What a device's author sees.

use quorate_device::quorate_core::{Message, Phase};
use quorate_device::*;
use quorate_device_demo::watch;

use crate::application::{BLOATING, DIVISIVE, ODD_ON_FIRST, PLAIN};
use crate::parts::{Flash, key};
use crate::world::{CAPACITY, LIMITS, Running, TIMING, World, genesis};

#[test]
fn blocks_become_final_and_then_the_chain_rests() {
    let mut world = World::new(4);
    world.commit(2, 5);
    world.run_for(10_000);
    let expected = Status { view: View(6), height: 5, leader: key(2), standing: Standing::Voting };
    for node in 0..4 {
        assert_eq!((world.status(node), world.journal(node).finals), (expected, 5));
        assert_eq!(world.journal(node).view_changes, []);
    }
}

#[test]
fn a_stopped_leader_is_passed_over_and_rejoins() {
    let mut world = World::new(4);
    world.call(1, Running::stop);
    assert_eq!((world.validator(1).status(), world.validator(1).deadline()), (None, None));
    assert_eq!(world.validator(1).submit(&[0, PLAIN]), Ok(Err(Rejected::Stopped)));
    world.nodes[1].connected = false;
    world.commit(0, 1);
    assert_eq!(world.journal(0).view_changes, [(View(2), key(2))]);

    world.nodes[1].connected = true;
    world.call(1, Running::start);
    world.cut_power(3);
    world.commit(1, 2);
}

#[test]
fn a_key_and_a_store_that_work_in_the_background_cost_no_view() {
    let mut world = World::unpowered(0, 4, 4);
    for node in 0..4 {
        world.nodes[node].background = true;
        world.boot(node);
    }
    world.run_for(500);
    world.commit(0, 8);
    assert_eq!(world.status(0).view, View(9));
}

#[test]
fn no_commit_vote_leaves_before_its_write_is_synced() {
    let mut world = World::unpowered(0, 1, 1);
    let mut parts = world.parts(0);
    parts.store.waiting = Some(Default::default());
    world.nodes[0].validator = Some(Box::new(Validator::new(genesis(1), TIMING, parts)));
    world.call(0, Running::start);
    world.submit(0, PLAIN).unwrap();
    for expected in [&[][..], &[Phase::Prepare], &[Phase::Prepare, Phase::Commit]] {
        world.call(0, Running::poll);
        let votes = world.sent.iter().filter_map(|(_, frame)| {
            let Message::Vote(phase, ..) = watch::open::<CAPACITY>(frame)?.1.message else {
                return None;
            };
            Some(phase)
        });
        assert_eq!(votes.collect::<Vec<_>>(), expected);
        assert_eq!(world.validator(0).parts_mut().store.flush_one(), Ok(true));
    }
}

#[test]
fn a_device_catches_up_by_blocks_while_peers_have_them_and_else_by_a_checkpoint() {
    for (missed, notices) in [(10, &[][..]), (60, &["skipped"])] {
        let mut world = World::new(4);
        world.cut_power(0);
        world.commit(1, missed);
        world.cut_power(3);
        world.boot(0);
        world.commit(1, 1);
        assert_eq!(world.journal(0).notices, notices);
        assert_eq!(world.journal(0).finals, if notices.is_empty() { missed + 1 } else { 1 });
    }
}

#[test]
fn an_erased_device_follows_and_votes_only_on_an_override() {
    let mut world = World::new(4);
    world.commit(1, 3);
    world.nodes[0].flash = Flash::blank(6);
    world.boot(0);
    world.commit(1, 1);
    assert_eq!(world.status(0).standing, Standing::Mute);
    assert_eq!(world.validator(0).initialise(), Err(Error::Initialised));

    world.cut_power(3);
    let number = world.submit(1, PLAIN).unwrap();
    world.run_for(5000);
    assert!(!world.validator(1).state().has_run(number));
    world.call(0, Running::start_overriding_lost_lease);
    world.run_until(|world| world.all_have_run(number));
}

#[test]
fn an_old_copy_of_the_flash_is_noticed() {
    let mut world = World::new(4);
    let copy = world.nodes[0].flash.0.borrow().clone();
    world.commit(1, 6);
    world.nodes[0].flash = Flash::of(copy);
    world.boot(0);
    world.run_for(1000);
    assert_eq!(world.journal(0).notices, ["lease lost"]);
    world.boot(0);
    assert_eq!(world.status(0).standing, Standing::Mute);
}

#[test]
fn a_transaction_that_can_never_commit_is_dropped() {
    for kind in [DIVISIVE, BLOATING] {
        let mut world = World::new(4);
        world.submit(0, kind).unwrap();
        world.run_for(10_000);
        world.commit(0, 4);
        (0..4).for_each(|node| assert_eq!(world.journal(node).notices, ["dropped 0"], "{kind}"));
    }
}

#[test]
fn a_device_that_computes_another_result_says_so_and_stops() {
    let mut world = World::new(4);
    world.submit(0, ODD_ON_FIRST).unwrap();
    world.run_for(5000);
    assert_eq!(world.journal(0).notices, ["diverged at 1"]);
    assert_eq!((world.status(0).height, world.status(1).height), (0, 1));
}

#[test]
fn each_refusal_of_a_transaction_has_its_reason() {
    let mut world = World::new(4);
    world.commit(0, 1);
    let validator = world.validator(0);
    let mut submit = |transaction: &[u8]| validator.submit(transaction).unwrap();
    assert_eq!(submit(&[0; 23]), Err(Rejected::TooLarge(22)));
    assert_eq!(submit(&[]), Err(Rejected::Invalid));
    assert_eq!(submit(&[0, PLAIN]), Err(Rejected::Stale));
    let full = |number| [&[number][..], &[PLAIN; 21]].concat();
    (1..=4).chain([1]).for_each(|number| assert_eq!(submit(&full(number)), Ok(())));
    assert_eq!(submit(&[5, PLAIN]), Err(Rejected::Full));
}

#[test]
fn parts_that_do_not_fit_stop_the_start() {
    let world = World::unpowered(0, 4, 4);
    let start = |change: &dyn Fn(&mut Genesis<CAPACITY>, &mut Parts<_>)| {
        let (mut genesis, mut parts) = (genesis(4), world.parts(0));
        parts.buffer.resize(100_000, 0);
        change(&mut genesis, &mut parts);
        Running::new(genesis, TIMING, parts).start()
    };
    let needed = LIMITS.buffer_bytes(4);
    assert_eq!(
        start(&|_, parts| parts.buffer.truncate(needed - 1)),
        Err(Error::BufferTooSmall(needed))
    );
    assert_eq!(start(&|it, _| it.limits.payload_bytes = 1000), Err(Error::StoreTooSmall(5148)));
    assert_eq!(start(&|it, _| it.limits.state_bytes = 31), Err(Error::StateTooLarge));
    assert_eq!(start(&|it, _| it.limits.state_bytes = 33), Err(Error::ForeignStore));
    assert_eq!(start(&|_, parts| parts.key.node = 1), Err(Error::ForeignStore));
    assert_eq!(start(&|_, _| ()), Ok(()));
}
