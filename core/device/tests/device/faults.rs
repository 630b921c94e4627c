//! Seeded runs with loss, delay, partitions, resets, stops and torn writes.

use std::collections::BTreeSet;

use quorate_device::Standing;

use crate::application::PLAIN;
use crate::world::{Running, World};

#[derive(Debug, Default)]
struct Reached {
    blocks: usize,
    torn_writes: usize,
    skips: usize,
    view_changes: usize,
}

fn misfortune(world: &mut World) {
    let node = world.dice.index(world.nodes.len());
    match world.dice.within(0..=11) {
        0 => world.cut_power(node),
        1 | 2 => world.nodes[node].flash.0.borrow_mut().fuse = Some(world.dice.index(6000)),
        3 => world.nodes[node].connected = false,
        4 => world.boot(node),
        5 => {
            world.call(node, Running::stop);
            world.call(node, Running::start);
        }
        6 if world.dice.percent(20) => (0..world.nodes.len()).for_each(|node| world.boot(node)),
        _ => mend(world, node),
    }
}

fn mend(world: &mut World, node: usize) {
    world.nodes[node].connected = true;
    if world.nodes[node].validator.is_none() {
        world.boot(node);
    }
}

fn run(seed: u64, reached: &mut Reached) {
    let validators = [4, 4, 4, 1, 4, 2, 4, 3, 4, 7][seed as usize % 10];
    let nodes = validators + usize::from(seed.is_multiple_of(3));
    let mut world = World::unpowered(seed, validators, nodes);
    world.loss = world.dice.pick(&[0, 0, 5, 25]);
    world.max_delay_ms = world.dice.pick(&[0, 30, 150]);
    for node in 0..nodes {
        world.nodes[node].background = world.dice.percent(35);
        world.boot(node);
    }
    for _ in 0..120 {
        if world.dice.percent(30) {
            misfortune(&mut world);
        }
        let node = world.dice.index(nodes);
        world.submit(node, PLAIN);
        world.run_for(60);
    }

    (world.loss, world.max_delay_ms) = (0, 20);
    for node in 0..nodes {
        world.nodes[node].flash.0.borrow_mut().fuse = None;
        mend(&mut world, node);
    }
    for node in 0..nodes {
        let taken = (0..600).find_map(|_| {
            world.run_for(100);
            world.submit(node, PLAIN)
        });
        let number = taken.unwrap_or_else(|| panic!("seed {seed}: node {node} takes nothing"));
        world.run_until(|world| world.all_have_run(number));
    }

    for node in 0..nodes {
        let standing = if node < validators { Standing::Voting } else { Standing::Observer };
        let votes = |world: &World| {
            let status = world.nodes[node].validator.as_ref().and_then(|it| it.status());
            status.is_some_and(|status| status.standing == standing)
        };
        world.run_until(votes);
        let journal = world.journal(node);
        assert!(journal.notices.iter().all(|it| it == "skipped"), "{seed}: {:?}", journal.notices);
        reached.view_changes += journal.view_changes.len();
    }
    let (chain, mut ran) = (world.chain.borrow(), BTreeSet::new());
    assert!(chain.values().flat_map(|(_, numbers)| numbers).all(|number| ran.insert(*number)));
    reached.blocks += chain.len();
    reached.skips += world.skips.get();
    reached.torn_writes += world.torn;
}

/// `DEVICE_SEEDS=10000` runs more of them.
#[test]
fn validators_agree_through_faults_and_commit_once_they_end() {
    let seeds = std::env::var("DEVICE_SEEDS").map_or(30, |seeds| seeds.parse().unwrap());
    let mut reached = Reached::default();
    (0..seeds).for_each(|seed| run(seed, &mut reached));
    println!("{reached:?}");
    let Reached { blocks, torn_writes, skips, view_changes } = reached;
    assert!([blocks, torn_writes, skips, view_changes].iter().all(|count| *count > 0));
}
