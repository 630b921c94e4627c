//! The flash store on its own.

use std::collections::BTreeMap;

use quorate_core_sim::dice::Dice;
use quorate_device::{FlashError, FlashStore, Slot, Store};

use crate::parts::{Flash, SECTOR};

fn read(store: &mut FlashStore<Flash>, slot: Slot) -> Option<Vec<u8>> {
    let mut buffer = [0; 2000];
    let length = store.read(slot, &mut buffer).unwrap()?;
    Some(buffer[..length].to_vec())
}

#[test]
fn a_power_cut_at_any_byte_leaves_the_old_record_or_the_new() {
    for seed in 0..12 {
        let (mut dice, flash) = (Dice::new(seed), Flash::blank(3 + seed as usize % 3));
        let (mut store, mut model, mut torn) = (flash.boot(), BTreeMap::new(), 0);
        // Where the first two are rare, they are carried round the ring.
        let rarity = dice.pick(&[3, 40]);
        for height in 0..250 {
            let slot = match dice.index(rarity) {
                0 => Slot::Safety,
                1 => Slot::Checkpoint,
                _ => Slot::Block(height),
            };
            let length = dice.pick(&[0, 1, 32, 100, 700, store.max_record_bytes()]);
            let record = vec![dice.pick(&[0xff, 0, height as u8]); length];
            if dice.percent(15) {
                let reach = dice.pick(&[64, 1500, 5200, 9000]);
                flash.0.borrow_mut().fuse = Some(dice.index(reach));
            }
            if store.write(slot, &record).is_ok() {
                assert_eq!(read(&mut store, slot).as_ref(), Some(&record));
                model.insert(slot, record);
            } else {
                (store, torn) = (flash.boot(), torn + 1);
                if read(&mut store, slot).as_ref() == Some(&record) {
                    model.insert(slot, record);
                }
            }
            for kept in [Slot::Safety, Slot::Checkpoint, slot] {
                assert_eq!(read(&mut store, kept).as_ref(), model.get(&kept), "{seed}, {height}");
            }
        }
        assert!(torn > 5);
    }
}

#[test]
fn every_sector_wears_alike_across_resets() {
    let flash = Flash::blank(5);
    flash.boot().write(Slot::Safety, b"once").unwrap();
    for boot in 0..40 {
        let mut store = flash.boot();
        (0..boot).for_each(|height| store.write(Slot::Block(height), &[1; 200]).unwrap());
    }
    let erasures = flash.0.borrow().erasures.clone();
    let (least, most) = (erasures.iter().min().unwrap(), erasures.iter().max().unwrap());
    assert!(*least > 10 && most - least <= 1, "{erasures:?}");
    assert_eq!(read(&mut flash.boot(), Slot::Safety).unwrap(), b"once");
}

#[test]
fn no_flipped_bit_brings_an_older_lease_back() {
    let flash = Flash::blank(3);
    flash.boot().write(Slot::Safety, b"oldest").unwrap();
    let mut store = flash.boot();
    store.write(Slot::Safety, b"older").unwrap();
    store.write(Slot::Safety, b"latest").unwrap();
    store.write(Slot::Block(1), b"block").unwrap();
    let mut lost = 0;
    for at in (0..200).chain(SECTOR as usize..SECTOR as usize + 320) {
        flash.0.borrow_mut().bytes[at] ^= 4;
        match read(&mut flash.boot(), Slot::Safety) {
            Some(record) => assert_eq!(record, b"latest", "byte {at}"),
            None => lost += 1,
        }
        flash.0.borrow_mut().bytes[at] ^= 4;
    }
    assert!(lost > 32);
}

#[test]
fn wrong_sizes_are_named() {
    let flash = Flash::blank(6);
    let mut store = flash.boot();
    store.write(Slot::Safety, b"lease").unwrap();
    let long = vec![0; store.max_record_bytes() + 1];
    assert_eq!(store.write(Slot::Safety, &long), Err(FlashError::RecordTooLarge));
    let open = |sector_bytes| FlashStore::open(flash.clone(), sector_bytes).err();
    assert_eq!(open(2 * SECTOR), Some(FlashError::OtherSectors(SECTOR)));
    for unfit in [0, 1280, 3 * SECTOR] {
        assert_eq!(open(unfit), Some(FlashError::Geometry));
    }
}
