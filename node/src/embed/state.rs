//! The state as [`Rules`](super::Rules) see it: JSON values under text keys.

use quorate_state::{Draft, KeyHash, Reader, StateError, Value};
use serde::Serialize;
use serde::de::DeserializeOwned;

/// What went wrong in reads and writes. It is kept until the rules return, so that they need not
/// tell a broken disk, which stops this node, from a refusal, on which all nodes agree.
#[derive(Default)]
pub(super) struct Trouble {
    pub disk: Option<StateError>,
    pub refusal: Option<String>,
}

impl Trouble {
    fn parse<T: DeserializeOwned>(
        &mut self,
        key: &str,
        found: Result<Option<Value>, StateError>,
    ) -> Option<T> {
        let value = found.map_err(|error| self.disk = Some(error)).ok()??;
        // serde's text is left out: it would be part of the receipt, and may change with serde.
        let other = |_| self.refusal = Some(format!("{key:?} holds a value of another type"));
        serde_json::from_slice(&value).map_err(other).ok()
    }
}

/// The state that one call reads and writes.
pub struct State<'a, 'b> {
    pub(super) draft: &'a mut Draft<'b>,
    pub(super) trouble: Trouble,
}

impl State<'_, '_> {
    /// The value of `key`. If it is not a `T`, the call fails.
    pub fn get<T: DeserializeOwned>(&mut self, key: &str) -> Option<T> {
        self.trouble.parse(key, self.draft.get(&KeyHash::of(key.as_bytes())))
    }

    /// Sets `key`. If the value has no JSON form, or one longer than the state allows, the call
    /// fails.
    pub fn set(&mut self, key: &str, value: &impl Serialize) {
        match serde_json::to_vec(value).ok().filter(|json| json.len() <= Value::MAX_BYTES) {
            Some(json) => self.draft.set(KeyHash::of(key.as_bytes()), Some(json[..].into())),
            None => {
                let limit = Value::MAX_BYTES;
                self.trouble.refusal =
                    Some(format!("a value must be JSON of at most {limit} bytes, at {key:?}"));
            }
        }
    }

    /// Removes `key`.
    pub fn remove(&mut self, key: &str) {
        self.draft.set(KeyHash::of(key.as_bytes()), None);
    }
}

/// The committed state that one query reads.
pub struct Read<'a> {
    pub(super) reader: &'a Reader,
    pub(super) trouble: Trouble,
}

impl Read<'_> {
    /// The value of `key`, if it has one that is a `T`.
    pub fn get<T: DeserializeOwned>(&mut self, key: &str) -> Option<T> {
        self.trouble.parse(key, self.reader.read(key.as_bytes(), false).map(|read| read.value))
    }
}
