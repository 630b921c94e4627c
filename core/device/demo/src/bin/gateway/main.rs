//! Runs the firmware in an emulator as validator 0, with its peers in this process.

mod emulator;
mod network;
mod peer;

use std::process::ExitCode;
use std::time::Duration;

use network::Network;
use quorate_device::Standing;
use quorate_device_demo::factory::SECTORS;
use quorate_device_demo::serial::Report;

const USAGE: &str = "usage: gateway vote EMULATOR FIRMWARE
       gateway measure EMULATOR FIRMWARE VALIDATORS";

/// What a device in a set of four may take. Room for payloads does not count.
const FLASH_BUDGET: u32 = 96 * 1024;
const RAM_BUDGET: u32 = 32 * 1024;
/// The most validators that the peers are built for.
const CAPACITY: usize = 64;

type Outcome<T = ()> = Result<T, Box<dyn std::error::Error>>;

fn main() -> ExitCode {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let outcome = match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["vote", emulator, firmware] => vote([emulator, firmware]),
        ["measure", emulator, firmware, size] if let Ok(size @ 2..=CAPACITY) = size.parse() => {
            measure([emulator, firmware], size)
        }
        _ => {
            eprintln!("{USAGE}");
            return ExitCode::from(2);
        }
    };
    outcome
        .inspect_err(|error| eprintln!("error: {error}"))
        .map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

fn ensure(holds: bool, otherwise: &str) -> Outcome {
    if holds { Ok(()) } else { Err(otherwise.into()) }
}

/// With validator 3 stopped, nothing commits without the device.
fn vote(command: [&str; 2]) -> Outcome {
    let mut network = Network::new(command, 4, false)?;
    network.set_running(3, false)?;
    network.power_on()?;
    network.commit(8)?;
    ensure(network.report()?.counted.view_changes > 0, "no view change passed validator 3")?;
    println!("validator 3 is stopped, and 8 blocks commit with the device's votes");

    network.cut_power();
    let height = network.height();
    network.submit()?;
    network.run_for(Duration::from_secs(10))?;
    ensure(network.height() == height, "a block committed without the device")?;
    network.power_on()?;
    network.commit(1)?;
    println!("without the device nothing commits, and with it the chain goes on");

    for _ in 0..3 {
        let view = network.cut_power_at_prepare_vote()?;
        network.power_on()?;
        network.commit(1)?;
        ensure(network.rivals_shown() > 0, "the device was not shown the rival block")?;
        println!("reset after its vote in view {view}, it refuses a rival block of that view");
    }

    for (missed, forgotten) in [(5, false), (12 * SECTORS, true)] {
        network.cut_power();
        network.set_running(3, true)?;
        network.commit(missed)?;
        network.set_running(3, false)?;
        network.power_on()?;
        network.commit(2)?;
        let counted = network.report()?.counted;
        ensure((counted.skipped_to > 0) == forgotten, "it caught up in the wrong way")?;
        let way = if forgotten { "from a checkpoint" } else { "block by block" };
        println!("after missing {missed} blocks it catches up {way}, and votes");
    }

    let report = Report { ram_bytes: network.most_ram(), ..network.report()? };
    ensure(report.standing == Standing::Voting, "the device has lost its lease")?;
    print_sizes(&report);
    ensure(report.flash_bytes <= FLASH_BUDGET, "the program is over its budget of 96 KiB")?;
    ensure(
        report.ram_bytes - report.payload_bytes <= RAM_BUDGET,
        "RAM is over its budget of 32 KiB",
    )
}

/// With every validator running and all clocks stopped, so that each message is sent once.
fn measure(command: [&str; 2], validators: usize) -> Outcome {
    const BLOCKS: u32 = 4;
    let mut network = Network::new(command, validators, true)?;
    network.power_on()?;
    network.commit(1)?;
    let before = network.report()?;
    network.commit(BLOCKS as usize)?;
    let after = network.report()?;
    println!("{validators} validators");
    print_sizes(&after);
    println!(
        "per block: {} instructions; {} flash writes of {} bytes in all",
        (after.instructions - before.instructions) / u64::from(BLOCKS),
        (after.wear.writes - before.wear.writes) / BLOCKS,
        (after.wear.written_bytes - before.wear.written_bytes) / BLOCKS,
    );
    Ok(())
}

fn print_sizes(report: &Report) {
    let Report { flash_bytes, ram_bytes, validator_bytes, buffer_bytes, payload_bytes, .. } =
        *report;
    println!("flash: {flash_bytes} bytes");
    println!(
        "RAM: {} bytes (validator {validator_bytes}, buffers {}, stack {}), and {payload_bytes} for payloads",
        ram_bytes - payload_bytes,
        buffer_bytes - payload_bytes,
        ram_bytes - validator_bytes - buffer_bytes,
    );
}
