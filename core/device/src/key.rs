//! Signing takes 8 KB of stack, so it waits until the replica's rules have left theirs.

use core::cell::RefCell;

use quorate_core::{Scheme, SignedBytes, Verifier};

/// A key that signs only in [`Self::sign_what_waits`].
pub struct Postponed<K: Verifier> {
    key: K,
    /// The message that waits, or with a signature the one that is ready. Empty if there is neither.
    /// While one waits, the replica must ask again for any other.
    job: RefCell<(SignedBytes, Option<K::Signature>)>,
}

impl<K: Scheme> Postponed<K> {
    pub fn new(key: K) -> Self {
        Self { key, job: RefCell::default() }
    }

    /// Says whether anything waited.
    #[inline(never)]
    pub fn sign_what_waits(&self) -> bool {
        let (message, signature) = &mut *self.job.borrow_mut();
        let waits = !message.is_empty() && signature.is_none();
        if waits {
            *signature = Some(self.key.sign(message));
        }
        waits
    }
}

impl<K: Scheme> Verifier for Postponed<K> {
    type Key = K::Key;
    type Signature = K::Signature;

    fn verify(&self, key: &K::Key, message: &[u8], signature: &K::Signature) -> bool {
        self.key.verify(key, message, signature)
    }
}

impl<K: Scheme> Scheme for Postponed<K> {
    fn public_key(&self) -> K::Key {
        self.key.public_key()
    }

    fn can_sign(&self, wanted: &[u8]) -> bool {
        let (message, signature) = &mut *self.job.borrow_mut();
        if signature.is_some() && message == wanted {
            return true;
        }
        let is_free = message.is_empty() || signature.is_some();
        if is_free && self.key.can_sign(wanted) {
            (*message, *signature) = (wanted.iter().copied().collect(), None);
        }
        false
    }

    fn sign(&self, wanted: &[u8]) -> K::Signature {
        let (message, signature) = self.job.take();
        signature.filter(|_| message == wanted).unwrap_or_else(|| self.key.sign(wanted))
    }
}
