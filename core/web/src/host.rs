//! The boundary with `ts/machine.ts`. Only bytes cross, and this side owns every pointer.
#![allow(unsafe_code)]

use alloc::string::String;
use alloc::vec;
use alloc::vec::Vec;
use core::cell::RefCell;
use core::fmt::{self, Display, Write};
use core::panic::PanicInfo;

use quorate_core::codec::{self, BorrowDecode, Encode};

/// The most that one decoded input may claim.
const MAX_INPUT_BYTES: usize = 16 << 20;

#[global_allocator]
static ALLOCATOR: dlmalloc::GlobalDlmalloc = dlmalloc::GlobalDlmalloc;

mod imports {
    #[link(wasm_import_module = "quorate")]
    unsafe extern "C" {
        /// Adds to the result of the call, or to the message of the next request.
        pub fn give(bytes: *const u8, length: usize);
        /// Copies in the call's input, or the last request's answer.
        pub fn take(buffer: *mut u8, length: usize);
        /// Gives the length of the answer, or -1 for none.
        pub safe fn ask(request: u32) -> isize;
        pub safe fn panicked() -> !;
    }
}

/// Why a call's input was refused.
pub struct Refused(String);

impl<E: Display> From<E> for Refused {
    fn from(cause: E) -> Self {
        Self(alloc::format!("{cause}"))
    }
}

/// Adds `bytes` to the call's result.
pub fn give(bytes: &[u8]) {
    // SAFETY: the host reads only these bytes, and only during the call.
    unsafe { imports::give(bytes.as_ptr(), bytes.len()) }
}

/// Adds the encoding of `value` to the call's result.
pub fn give_value(value: &impl Encode) {
    let mut bytes = Vec::new();
    codec::encode(value, |piece| bytes.extend_from_slice(piece));
    give(&bytes);
}

fn take(length: usize) -> Vec<u8> {
    let mut bytes = vec![0; length];
    // SAFETY: the host writes only within these bytes, and only during the call.
    unsafe { imports::take(bytes.as_mut_ptr(), length) };
    bytes
}

/// Makes a request of the host. The call's result must not have begun.
pub fn ask(request: u32, message: &impl Encode) -> Option<Vec<u8>> {
    give_value(message);
    usize::try_from(imports::ask(request)).ok().map(take)
}

/// Decodes the start of `input`, and gives the rest too.
pub fn split<'a, T: BorrowDecode<'a, ()>>(input: &'a [u8]) -> Result<(T, &'a [u8]), Refused> {
    Ok(codec::decode_prefix::<T, MAX_INPUT_BYTES>(input)?)
}

/// Runs an export on its input. On `false`, the result is the reason.
pub fn serve(length: usize, export: fn(&[u8]) -> Result<(), Refused>) -> bool {
    export(&take(length)).map_err(|Refused(reason)| give(reason.as_bytes())).is_ok()
}

/// Exports each `fn(&[u8]) -> Result<(), Refused>` under its own name.
macro_rules! export {
    ($($name:ident),+ $(,)?) => {
        #[allow(unsafe_code)]
        mod exports {
            $(
                #[unsafe(no_mangle)]
                extern "C" fn $name(length: usize) -> bool {
                    $crate::host::serve(length, super::$name)
                }
            )+
        }
    };
}
pub(crate) use export;

/// What an instance keeps between calls. Each key, validator and light client has its own instance.
pub struct Kept<T>(RefCell<Option<T>>);

// SAFETY: without the target feature `atomics`, a memory belongs to one thread.
#[cfg(not(target_feature = "atomics"))]
unsafe impl<T> Sync for Kept<T> {}

impl<T> Kept<T> {
    pub const fn new() -> Self {
        Self(RefCell::new(None))
    }

    pub fn set(&self, value: T) {
        self.0.replace(Some(value));
    }

    pub fn with<R>(&self, action: impl FnOnce(&mut T) -> R) -> Result<R, Refused> {
        Ok(action(self.0.borrow_mut().as_mut().ok_or("it has not been opened")?))
    }
}

#[panic_handler]
fn panic(info: &PanicInfo<'_>) -> ! {
    struct ToHost;
    impl Write for ToHost {
        fn write_str(&mut self, text: &str) -> fmt::Result {
            give(text.as_bytes());
            Ok(())
        }
    }
    let _ = write!(ToHost, "{info}");
    imports::panicked()
}
