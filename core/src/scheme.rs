//! The signature scheme, as a parameter of the protocol.

use core::fmt::Debug;
use core::hash::Hash;

use crate::codec::Encode;
use crate::hex_bytes::hex_bytes;

hex_bytes!(
    /// An Ed25519 public key. It names a node or an account.
    PublicKey,
    32
);
hex_bytes!(
    /// An Ed25519 signature.
    Signature,
    64
);
hex_bytes!(
    /// A BLS12-381 public key: a compressed point of G1.
    BlsKey,
    48
);
hex_bytes!(
    /// A BLS12-381 signature, or an aggregate of them: a compressed point of G2.
    BlsSignature,
    96
);

/// The ciphersuite of BLS votes.
pub const BLS_VOTE_TAG: &[u8] = b"BLS_SIG_BLS12381G2_XMD:SHA-256_SSWU_RO_POP_";

/// The key by which a validator's votes are checked.
pub trait ValidatorKey: Clone + Debug + Eq + Hash + Encode {
    /// The key by which links know this validator's node.
    fn node(&self) -> PublicKey;

    /// The key of its votes, if that is not its node's.
    fn bls(&self) -> Option<BlsKey> {
        None
    }
}

impl ValidatorKey for PublicKey {
    fn node(&self) -> PublicKey {
        *self
    }
}

/// Checks signatures. All nodes of a chain must accept exactly the same ones.
pub trait Verifier {
    /// A validator's key.
    type Key: ValidatorKey;
    /// A signature by such a key.
    type Signature: Clone + Debug + Eq + Hash + Encode;

    /// Whether `signature` is `key`'s, over `message`.
    fn verify(&self, key: &Self::Key, message: &[u8], signature: &Self::Signature) -> bool;

    /// How the votes of `key` and of its set add up to one signature, if they do.
    fn aggregator(&self, _key: &Self::Key) -> Option<&dyn Aggregator<Self::Key, Self::Signature>> {
        None
    }
}

/// Adds up signatures `G` on one message, by keys `K` whose holders have proved that they hold them.
pub trait Aggregator<K, G> {
    /// The sum of `signatures`, which need not be valid; `None` if one is malformed.
    fn sum(&self, signatures: &mut dyn Iterator<Item = &G>) -> Option<G>;

    /// Whether `sum` is that of a signature on `message` by each of `keys`.
    fn verify_sum(&self, keys: &mut dyn Iterator<Item = &K>, message: &[u8], sum: &G) -> bool;
}

/// Checks signatures, and makes this node's.
pub trait Scheme: Verifier {
    /// This node's key.
    fn public_key(&self) -> Self::Key;

    /// Signs `message` with this node's key. The same message must give the same signature.
    fn sign(&self, message: &[u8]) -> Self::Signature;

    /// Whether [`Self::sign`] can answer for `message` at once. A replica asks this first.
    ///
    /// A key that signs in the background starts here and says no. Once it has the signature, its
    /// host gives the replica an input: the last [`Input::Built`](crate::Input::Built) again if
    /// there is one. Nothing but the replica may see such a signature, as it may never be released.
    fn can_sign(&self, _message: &[u8]) -> bool {
        true
    }
}
