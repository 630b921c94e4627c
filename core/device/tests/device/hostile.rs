//! Frames that no honest peer sends.

use quorate_device::quorate_core::*;
use quorate_device::{BadFrame, Standing};

use crate::application::PLAIN;
use crate::parts::{Key, key};
use crate::world::{CAPACITY, World};

const CHECKPOINT: [u8; 2] = [1, 2];

fn frame(payload: &[u8], message: Message<Signature, CAPACITY>) -> Vec<u8> {
    let mut frame = [&[1, 0, payload.len() as u8, 0], payload].concat();
    codec::encode(&Envelope { epoch: Epoch(0), message }, |bytes| frame.extend(bytes));
    frame
}

/// A chain that node 0 can follow only by a checkpoint, which node 1 has offered it.
fn far_ahead() -> (World, Vec<u8>) {
    let mut world = World::new(4);
    world.cut_power(0);
    world.commit(1, 50);
    world.boot(0);
    let offer = |world: &World| world.sent.iter().find(|it| it.1.starts_with(&CHECKPOINT)).cloned();
    world.run_until(|world| offer(world).is_some());
    world.nodes[0].connected = false;
    let (_, checkpoint) = offer(&world).unwrap();
    (world, checkpoint)
}

#[test]
fn a_checkpoint_with_any_byte_changed_is_refused() {
    let (mut world, checkpoint) = far_ahead();
    for at in 0..checkpoint.len() {
        let mut changed = checkpoint.clone();
        changed[at] ^= 1;
        assert!(world.validator(0).receive(key(1), &changed).unwrap().is_err(), "byte {at}");
    }
    for expected in [0, 50] {
        assert_eq!(world.validator(0).receive(key(1), &checkpoint), Ok(Ok(())));
        assert_eq!(world.status(0).height, expected);
        world.run_for(300);
    }
}

#[test]
fn mangled_frames_harm_no_one() {
    let (mut world, _) = far_ahead();
    world.nodes[0].connected = true;
    let (honest, mut refused) = (world.sent.clone(), 0);
    for round in 0..4000 {
        let (_, mut frame) = world.dice.pick(&honest);
        let at = world.dice.index(frame.len());
        match world.dice.within(0..=3) {
            0 => frame.truncate(at),
            1 => frame.insert(at, 0),
            _ => frame[at] = world.dice.pick(&[0, 1, 2, 0x7f, 0xff]),
        }
        let to = world.dice.index(3);
        let verdict = world.call(to, |validator| validator.receive(key(3), &frame)).unwrap();
        refused += usize::from(verdict.is_err());
        if round % 20 == 0 {
            world.step();
        }
    }
    assert!(refused > 2000, "{refused}");
    world.run_for(10_000);
    world.validator(1).submit(&[200, PLAIN]).unwrap().unwrap();
    world.run_until(|world| world.all_have_run(200));
    (0..4).for_each(|node| assert_eq!(world.status(node).standing, Standing::Voting));
}

#[test]
fn a_block_with_another_payload_is_refused() {
    let mut world = World::new(4);
    world.commit(0, 1);
    let block = world.chain.borrow()[&1].0;
    let verdict =
        world.validator(0).receive(key(1), &frame(&[2, 0, 9, PLAIN], Message::Block(block)));
    assert_eq!(verdict, Ok(Err(BadFrame::WrongPayload)));
}

#[test]
fn peers_leave_room_in_the_pool_for_the_device_itself() {
    let mut world = World::new(4);
    for number in 0..100 {
        world.validator(0).receive(key(1), &[1, 1, 2, 0, number, PLAIN]).unwrap().unwrap();
    }
    assert_eq!(world.validator(0).submit(&[200, PLAIN]), Ok(Ok(())));
}

/// Six peers each claim a prepared fork of four blocks, which is more than a device has room for.
#[test]
fn forks_that_overfill_the_table_do_not_keep_a_device_from_catching_up() {
    let mut world = World::new(7);
    world.nodes[0].connected = false;
    world.commit(1, 8);
    let committee = world.validator(0).committee().unwrap().clone();
    for peer in 1..7 {
        let (mut parent, mut blocks) = (committee.epoch().start.value, Vec::new());
        for height in 1..=DEPTH as u8 {
            let transaction = [100 + 10 * peer + height, PLAIN];
            let payload = PayloadCommitment { root: Digest::of(&transaction), count: 1, bytes: 2 };
            let header = Header { height: height.into(), parent, time_ms: 0, proposer: 0, payload };
            let (state_root, receipts_root) = (Digest::ZERO, Digest::ZERO);
            let result = BlockResult { state_root, receipts_root, next_validators: None };
            let block = Block { header, result };
            parent = block.value();
            blocks.push(frame(&[&[2, 0][..], &transaction].concat(), Message::Block(block)));
        }
        let ballot = Ballot { view: View(peer.into()), height: DEPTH as Height, value: parent };
        let votes = (1..6).map(|node| {
            let key = Key { node, background: None };
            (node as u16, committee.sign(&key, Statement::Vote(Phase::Prepare, ballot)).signature)
        });
        let certificate = Certificate { phase: Phase::Prepare, ballot, votes: votes.collect() };
        blocks.push(frame(&[], Message::Certificate(certificate)));
        for frame in blocks.iter().rev() {
            assert_eq!(world.validator(0).receive(key(peer.into()), frame), Ok(Ok(())));
        }
    }
    world.nodes[0].connected = true;
    world.commit(1, 1);
    assert_eq!(world.journal(0).finals, 9);
}
