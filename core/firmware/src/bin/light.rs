//! A light client on a serial line. `VALIDATORS`, at build time, is the largest set: 4 by default.
//!
//! It trusts only the checkpoint at the start of its external memory, after a 16-bit length. Each
//! line is a request, with a proof in hex as its last word, and gets a line in reply:
//! `follow PROOF`, `block PROOF`, `tx ID PROOF`, `kv KEY PROOF`, `account ID PROOF`, `sizes`, `exit`.
#![no_std]
#![no_main]

use core::fmt::{self, Write};

use quorate_core::light::ledger::{ReceiptParts, UNIVERSAL};
use quorate_core::light::{LightClient, LightError, PortableVerifier, Proved};
use quorate_core::{Digest, PublicKey};
use quorate_firmware::{VALIDATORS, board};

/// A certificate and a set take at most 70 and 81 bytes for each validator. The rest is for paths
/// and a value. A longer proof is refused.
const PROOF_BYTES: usize = 2048 + 151 * VALIDATORS;
/// A command, a space and the longest key.
const REQUEST_BYTES: usize = 8 + 256;

type Client = LightClient<VALIDATORS>;

enum Refused {
    Request(&'static str),
    Proof(LightError),
}

impl From<LightError> for Refused {
    fn from(error: LightError) -> Self {
        Self::Proof(error)
    }
}

struct Serial;

impl Write for Serial {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        text.bytes().for_each(board::send);
        Ok(())
    }
}

macro_rules! say {
    ($($words:tt)*) => {{
        // The port waits until it can send, so it never fails.
        let _ = write!(Serial, $($words)*);
    }};
}

#[cortex_m_rt::entry]
fn main() -> ! {
    static mut LINE: [u8; REQUEST_BYTES + 2 * PROOF_BYTES] = [0; REQUEST_BYTES + 2 * PROOF_BYTES];
    board::start();
    let mut client = trusted_client();
    say!("ok chain={} epoch={}\n", client.chain().id, client.epoch().number);
    loop {
        let mut instructions = 0;
        match read_line(LINE).and_then(|line| answer(&mut client, line, &mut instructions)) {
            Ok(()) => say!(" instructions={instructions}\n"),
            Err(Refused::Request(cause)) => say!("refused: {cause}\n"),
            Err(Refused::Proof(cause)) => say!("refused: {cause}\n"),
        }
    }
}

#[inline(never)]
fn trusted_client() -> Client {
    let Some(checkpoint) = provisioned() else { board::fail("there is no external memory") };

    Client::from_checkpoint(PortableVerifier, checkpoint).unwrap_or_else(|cause| {
        say!("refused: the checkpoint: {cause}\n");
        board::exit(false)
    })
}

fn provisioned() -> Option<&'static [u8]> {
    let (length, rest) = board::external_memory()?.split_first_chunk()?;
    rest.get(..u16::from_le_bytes(*length).into())
}

fn read_line(buffer: &mut [u8]) -> Result<&mut [u8], Refused> {
    let mut length = 0_usize;
    loop {
        match board::receive() {
            None => board::sleep(),
            Some(b'\r') => {}
            Some(b'\n') => {
                return buffer.get_mut(..length).ok_or(Refused::Request("too long a line"));
            }
            Some(byte) => {
                if let Some(place) = buffer.get_mut(length) {
                    *place = byte;
                }
                length = length.saturating_add(1);
            }
        }
    }
}

/// The words before the last space, and the proof after it, decoded where it lies.
fn parse(line: &mut [u8]) -> Option<(&str, &[u8])> {
    let space = line.iter().rposition(|byte| *byte == b' ').unwrap_or(line.len());
    let (words, rest) = line.split_at_mut(space);
    let digits = rest.get_mut(1..).unwrap_or_default();
    let length = digits.len().div_ceil(2);
    for at in 0..length {
        let digit = |at| char::from(*digits.get::<usize>(at)?).to_digit(16);
        digits[at] = (digit(2 * at)? << 4 | digit(2 * at + 1)?) as u8;
    }
    Some((str::from_utf8(words).ok()?, &digits[..length]))
}

fn answer(client: &mut Client, line: &mut [u8], cost: &mut u64) -> Result<(), Refused> {
    let (words, proof) = parse(line).ok_or(Refused::Request("the last word must be hex"))?;
    let (command, subject) = words.split_once(' ').unwrap_or((words, ""));
    let bad_id = |_| Refused::Request("an id is 64 hex digits");
    match command {
        "follow" => {
            metered(cost, || client.follow(proof))?;
            say!("ok epoch={} validators=", client.epoch().number);
            client.epoch().validators.nodes().for_each(|node| say!("{node:.8},"));
        }
        "block" => {
            let block = metered(cost, || client.block(proof))?;
            say!("ok height={} hash={}", block.header.height, block.value());
        }
        "tx" => {
            let id: Digest = subject.parse().map_err(bad_id)?;
            let executed = say_height(metered(cost, || client.transaction(&id, proof))?);
            let receipt = ReceiptParts::of(executed.receipt);
            say!(" success={} fee={}", receipt.succeeded(), receipt.fee);
        }
        "kv" => match say_height(metered(cost, || client.entry(UNIVERSAL, subject, proof))?) {
            None => say!(" absent=true"),
            Some(entry) => {
                say!(" version={} value=", entry.version);
                entry.value.iter().for_each(|byte| say!("{byte:02x}"));
            }
        },
        "account" => {
            let id: PublicKey = subject.parse().map_err(bad_id)?;
            match say_height(metered(cost, || client.balance(UNIVERSAL, &id, proof))?) {
                None => say!(" absent=true"),
                Some(balance) => say!(" balance={balance}"),
            }
        }
        "sizes" => {
            let buffer = REQUEST_BYTES + 2 * PROOF_BYTES;
            let ram = board::ram_bytes() as usize - buffer;
            say!("ok flash={} ram={ram} buffer={buffer}", board::flash_bytes());
        }
        "exit" => board::exit(true),
        _ => return Err(Refused::Request("use follow, block, tx, kv, account, sizes or exit")),
    }
    Ok(())
}

fn say_height<T>(proved: Proved<T>) -> T {
    say!("ok height={}", proved.block.header.height);
    proved.value
}

/// Inlined, the checks would all hold their stack at once.
#[inline(never)]
fn metered<T>(instructions: &mut u64, check: impl FnOnce() -> T) -> T {
    board::counting(instructions, check)
}
