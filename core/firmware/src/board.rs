//! The MPS2 AN386 as QEMU emulates it. Semihosting stands in for a console and a calendar.

use core::arch::asm;
use core::panic::PanicInfo;
use core::sync::atomic::{AtomicBool, Ordering};
use core::time::Duration;

use cortex_m_rt::{ExceptionFrame, STACK_PAINT_VALUE, exception};

const CLOCK_HZ: u32 = 25_000_000;
const RAM_AT: usize = 0x2000_0000;
const EXTERNAL_AT: usize = 0x2100_0000;
const EXTERNAL_BYTES: usize = 16 << 20;

#[derive(Clone, Copy)]
struct Register(usize);

const UART_DATA: Register = Register(0x4000_4000);
const UART_STATE: Register = Register(0x4000_4004);
const UART_CONTROL: Register = Register(0x4000_4008);
const UART_CLEAR_INTERRUPT: Register = Register(0x4000_400c);
const UART_DIVIDER: Register = Register(0x4000_4010);
const HUNDREDTHS: Register = Register(0x4002_8014);
const CYCLES: Register = Register(0x4002_8018);
const SYSTICK_CONTROL: Register = Register(0xe000_e010);
const SYSTICK_RELOAD: Register = Register(0xe000_e014);
const ENABLE_INTERRUPT: Register = Register(0xe000_e100);
const CLEAR_INTERRUPT: Register = Register(0xe000_e280);
const INTERRUPT_STATE: Register = Register(0xe000_ed04);

/// In the UART's state and interrupts.
const TRANSMIT: u32 = 1;
const RECEIVE: u32 = 2;
/// In the interrupt controller.
const UART_RECEIVED: u32 = 1;
const CLEAR_SYSTICK: u32 = 1 << 25;

/// The board's part of the vector table. Interrupts stay masked, so it needs no handlers.
#[unsafe(link_section = ".vector_table.interrupts")]
#[unsafe(no_mangle)]
static __INTERRUPTS: [usize; 1] = [0];

impl Register {
    fn read(self) -> u32 {
        // SAFETY: each constant above is a register of this board.
        unsafe { (self.0 as *const u32).read_volatile() }
    }

    fn write(self, value: u32) {
        // SAFETY: as in `read`, and none of them reaches memory.
        unsafe { (self.0 as *mut u32).write_volatile(value) }
    }
}

/// Turns on the serial port, and a tick every 10 ms. Their interrupts only end [`sleep`].
pub fn start() {
    const RECEIVE_INTERRUPT: u32 = 8;
    const TICK_ON_THE_PROCESSOR_CLOCK: u32 = 0b111;
    // SAFETY: it only masks interrupts.
    unsafe { asm!("cpsid i") };
    UART_DIVIDER.write(CLOCK_HZ / 115_200);
    UART_CONTROL.write(TRANSMIT | RECEIVE | RECEIVE_INTERRUPT);
    ENABLE_INTERRUPT.write(UART_RECEIVED);
    SYSTICK_RELOAD.write(CLOCK_HZ / 100 - 1);
    SYSTICK_CONTROL.write(TICK_ON_THE_PROCESSOR_CLOCK);
}

/// Sends a byte on the serial port.
pub fn send(byte: u8) {
    while UART_STATE.read() & TRANSMIT != 0 {}
    UART_DATA.write(byte.into());
}

/// A byte from the serial port. The emulator holds the next one back, as flow control would.
pub fn receive() -> Option<u8> {
    (UART_STATE.read() & RECEIVE != 0).then(|| UART_DATA.read() as u8)
}

/// Waits for a byte or a tick.
pub fn sleep() {
    // SAFETY: it only waits.
    unsafe { asm!("wfi") };
    UART_CLEAR_INTERRUPT.write(RECEIVE);
    CLEAR_INTERRUPT.write(UART_RECEIVED);
    INTERRUPT_STATE.write(CLEAR_SYSTICK);
}

/// The time since boot, for 497 days.
pub fn uptime() -> Duration {
    let hundredths = HUNDREDTHS.read();
    Duration::new((hundredths / 100).into(), hundredths % 100 * 10_000_000)
}

/// Runs `work`, and counts its instructions to the nearest 40. The emulator gives each 1 ns.
#[inline(always)]
pub fn counting<T>(instructions: &mut u64, work: impl FnOnce() -> T) -> T {
    let before = CYCLES.read();
    let outcome = work();
    *instructions +=
        u64::from(CYCLES.read().wrapping_sub(before)) * u64::from(1_000_000_000 / CLOCK_HZ);
    outcome
}

/// The 16 MiB of external memory, to the first caller.
pub fn external_memory() -> Option<&'static mut [u8]> {
    static TAKEN: AtomicBool = AtomicBool::new(false);
    // SAFETY: the linker puts nothing there, and it is handed out once.
    (!TAKEN.swap(true, Ordering::Relaxed))
        .then(|| unsafe { core::slice::from_raw_parts_mut(EXTERNAL_AT as *mut u8, EXTERNAL_BYTES) })
}

unsafe extern "C" {
    static __sidata: u32;
    static __sdata: u32;
    static __edata: u32;
    static _stack_end: u32;
    static _stack_start: u32;
}

/// The size of the program, with its constants and the first values of its statics.
pub fn flash_bytes() -> u32 {
    (&raw const __sidata as u32) + (&raw const __edata as u32) - (&raw const __sdata as u32)
}

/// The size of the statics, and of the stack at its deepest so far. It was painted at boot.
pub fn ram_bytes() -> u32 {
    let (end, start) = (&raw const _stack_end as usize, &raw const _stack_start as usize);
    // SAFETY: these are aligned words of RAM, and the search ends below the live stack.
    let is_paint = |at: &usize| unsafe { (*at as *const u32).read_volatile() } == STACK_PAINT_VALUE;
    let untouched = 4 * (end..start).step_by(4).take_while(is_paint).count();
    (start - RAM_AT - untouched) as u32
}

fn semihost(operation: u32, argument: usize) -> u32 {
    let answer;
    // SAFETY: the operations used here read at most one byte, at `argument`.
    unsafe { asm!("bkpt 0xab", inout("r0") operation => answer, inout("r1") argument => _) };
    answer
}

/// Seconds since 1970.
pub fn unix_seconds() -> u32 {
    semihost(0x11, 0)
}

/// Writes to the emulator's standard error.
pub fn print(text: &str) {
    for byte in text.as_bytes() {
        semihost(0x03, core::ptr::from_ref(byte) as usize);
    }
}

/// Ends the emulator, with status 0 or 1.
pub fn exit(success: bool) -> ! {
    const APPLICATION_EXIT: usize = 0x20026;
    const RUN_TIME_ERROR: usize = 0x20023;
    loop {
        semihost(0x18, if success { APPLICATION_EXIT } else { RUN_TIME_ERROR });
    }
}

/// Says why, and ends the emulator.
pub fn fail(reason: &str) -> ! {
    print(reason);
    print("\n");
    exit(false)
}

/// Reading the message would link the code that formats it.
#[panic_handler]
fn panic(_: &PanicInfo<'_>) -> ! {
    fail("the firmware has panicked")
}

#[exception]
unsafe fn HardFault(_: &ExceptionFrame) -> ! {
    fail("the firmware has had a hard fault")
}
