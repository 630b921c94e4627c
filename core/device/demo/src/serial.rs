//! Frames on a serial line, between a device and a gateway that it trusts to name senders.
//!
//! A packet is an address and a body, delimited as in SLIP (RFC 1055). The address is a validator's
//! position: the sender on the way to the device, and the receiver on the way from it.

use quorate_device::quorate_core::codec::{Decode, Encode};
use quorate_device::{Digest, Height, Standing, View};

use crate::flash::Wear;
use crate::meters::Meters;

/// An empty packet to this address says that the device has dealt with one more.
pub const DONE: u8 = 0xfd;
/// The address of all peers.
pub const EVERYONE: u8 = 0xfe;
/// The address of the gateway itself. It sends transactions, and is sent [`Report`]s.
pub const GATEWAY: u8 = 0xff;

const END: u8 = 0xc0;
const ESCAPE: u8 = 0xdb;
const ESCAPED_END: u8 = 0xdc;
const ESCAPED_ESCAPE: u8 = 0xdd;

/// Sends a packet. The leading delimiter ends whatever a reset has left half sent.
pub fn send(address: u8, body: &[u8], put: &mut dyn FnMut(u8)) {
    put(END);
    for byte in [address].iter().chain(body) {
        match *byte {
            END => [ESCAPE, ESCAPED_END].into_iter().for_each(&mut *put),
            ESCAPE => [ESCAPE, ESCAPED_ESCAPE].into_iter().for_each(&mut *put),
            plain => put(plain),
        }
    }
    put(END);
}

/// Finds packets in a stream of bytes.
#[derive(Default)]
pub struct Receiver {
    length: usize,
    escaped: bool,
}

impl Receiver {
    /// Takes one byte, and returns the packet that it ends. One that is longer than `buffer`, which
    /// must be the same each time, is dropped.
    pub fn take<'a>(&mut self, byte: u8, buffer: &'a mut [u8]) -> Option<(u8, &'a [u8])> {
        let byte = match (core::mem::replace(&mut self.escaped, byte == ESCAPE), byte) {
            (_, END) => {
                let (address, body) =
                    buffer.get(..core::mem::take(&mut self.length))?.split_first()?;
                return Some((*address, body));
            }
            (_, ESCAPE) => return None,
            (true, ESCAPED_END) => END,
            (true, ESCAPED_ESCAPE) => ESCAPE,
            (_, plain) => plain,
        };
        if let Some(place) = buffer.get_mut(self.length) {
            *place = byte;
        }
        self.length = self.length.saturating_add(1);
        None
    }
}

/// What a device says of itself when it boots, and when its height or standing changes.
#[derive(Clone, Copy, Debug, Encode, Decode)]
pub struct Report {
    /// Its view.
    pub view: View,
    /// The height of its last final block.
    pub height: Height,
    /// Whether it votes.
    pub standing: Standing,
    /// The hash of its application's state.
    pub state_root: Digest,
    /// What its callbacks have counted.
    pub counted: Meters,
    /// What it has done to its store since boot.
    pub wear: Wear,
    /// Instructions run inside the validator since boot.
    pub instructions: u64,
    /// The size of its program.
    pub flash_bytes: u32,
    /// Its static data and the deepest that its stack has been.
    pub ram_bytes: u32,
    /// The part of that which the validator itself takes.
    pub validator_bytes: u32,
    /// The part which buffers take.
    pub buffer_bytes: u32,
    /// The part of the buffers which is room for payloads.
    pub payload_bytes: u32,
}
