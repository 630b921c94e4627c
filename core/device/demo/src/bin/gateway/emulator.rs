//! The emulator's process, and its serial port.

use std::io::{BufReader, Read, Write};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, SyncSender};
use std::thread;
use std::time::Duration;

use quorate_device_demo::factory::LIMITS;
use quorate_device_demo::serial;

use crate::{CAPACITY, Outcome};

/// The most packets that wait in each direction.
const QUEUE: usize = 4096;

/// A running device. Dropping it cuts the power.
pub struct Emulator {
    process: Child,
    to_device: SyncSender<Vec<u8>>,
    from_device: Receiver<(u8, Vec<u8>)>,
    unanswered: usize,
}

impl Emulator {
    /// Boots with `memory` as the board's external memory.
    pub fn boot([emulator, firmware]: &[String; 2], memory: &Path) -> Outcome<Self> {
        let mut command = Command::new(emulator);
        command.arg(firmware).arg(memory).stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut process = command.spawn().map_err(|error| format!("{emulator}: {error}"))?;
        let (mut input, output) =
            process.stdin.take().zip(process.stdout.take()).ok_or("no pipe")?;

        let (to_device, queued) = mpsc::sync_channel::<Vec<u8>>(QUEUE);
        thread::spawn(move || queued.iter().try_for_each(|packet| input.write_all(&packet)));
        let (arrived, from_device) = mpsc::sync_channel(QUEUE);
        thread::spawn(move || {
            let mut buffer = vec![0; 1 + LIMITS.frame_bytes(CAPACITY)];
            let mut receiver = serial::Receiver::default();
            for byte in BufReader::new(output).bytes().map_while(Result::ok) {
                if let Some((address, body)) = receiver.take(byte, &mut buffer)
                    && arrived.send((address, body.to_vec())).is_err()
                {
                    return;
                }
            }
        });
        Ok(Self { process, to_device, from_device, unanswered: 0 })
    }

    /// Whether the device has dealt with every packet.
    pub fn is_idle(&self) -> bool {
        self.unanswered == 0
    }

    /// A packet for which there is no room is lost.
    pub fn send(&mut self, address: u8, body: &[u8]) {
        let mut packet = Vec::new();
        serial::send(address, body, &mut |byte| packet.push(byte));
        self.unanswered += usize::from(self.to_device.try_send(packet).is_ok());
    }

    pub fn receive(&mut self, patience: Duration) -> Outcome<Option<(u8, Vec<u8>)>> {
        match self.from_device.recv_timeout(patience) {
            Ok(packet) => {
                self.unanswered -= usize::from(packet == (serial::DONE, Vec::new()));
                Ok(Some(packet))
            }
            Err(RecvTimeoutError::Timeout) => Ok(None),
            Err(RecvTimeoutError::Disconnected) => Err("the emulator has exited".into()),
        }
    }
}

impl Drop for Emulator {
    fn drop(&mut self) {
        let _gone = self.process.kill().and_then(|()| self.process.wait());
    }
}
