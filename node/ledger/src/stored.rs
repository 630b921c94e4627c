//! Typed values in the state, read alike from a block's draft and from what is committed.

use quorate_actors::to_bytes;
use quorate_core::codec::{self, BorrowDecode, Encode};
use quorate_state::{Draft, KeyHash, Reader, Value};

use crate::execution::Unreadable;

/// The keys of one part of the ledger.
pub(crate) trait StateKey {
    fn bytes(self) -> Vec<u8>;
}

/// A block's draft, or the committed state.
pub(crate) trait Source {
    fn value(&mut self, key: &[u8]) -> Result<Option<Value>, Unreadable>;

    fn find<T: for<'a> BorrowDecode<'a, ()>>(
        &mut self,
        key: impl StateKey,
    ) -> Result<Option<T>, Unreadable> {
        // The limit counts memory, of which a value may take more than it has bytes.
        let decode = |bytes: Value| codec::decode::<T, { 4 * Value::MAX_BYTES }>(&bytes);
        Ok(self.value(&key.bytes())?.map(decode).transpose()?)
    }

    /// As [`Self::find`], with the default for an absent value.
    fn load<T: Default + for<'a> BorrowDecode<'a, ()>>(
        &mut self,
        key: impl StateKey,
    ) -> Result<T, Unreadable> {
        Ok(self.find(key)?.unwrap_or_default())
    }
}

impl Source for Draft<'_> {
    fn value(&mut self, key: &[u8]) -> Result<Option<Value>, Unreadable> {
        Ok(self.get(&KeyHash::of(key))?)
    }
}

impl Source for &Reader {
    fn value(&mut self, key: &[u8]) -> Result<Option<Value>, Unreadable> {
        Ok(self.read(key, false)?.value)
    }
}

pub(crate) fn to_value(value: &impl Encode) -> Value {
    to_bytes(value).as_slice().into()
}
