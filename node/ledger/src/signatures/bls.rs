//! BLS12-381 by blst: keys in G1, signatures in G2, and the proof-of-possession ciphersuite.

use blst::BLST_ERROR::BLST_SUCCESS;
use blst::min_pk::{
    AggregateSignature, PublicKey as KeyPoint, SecretKey, Signature as SignaturePoint,
};
use quorate_core::{BLS_VOTE_TAG, BlsKey, BlsSignature};

/// Keeps the two kinds of signature apart.
#[derive(Clone, Copy)]
pub(super) enum Purpose {
    Vote,
    Possession,
}

impl Purpose {
    fn tag(self) -> &'static [u8] {
        match self {
            Self::Vote => BLS_VOTE_TAG,
            Self::Possession => b"BLS_POP_BLS12381G2_XMD:SHA-256_SSWU_RO_POP_",
        }
    }
}

/// The `key_info` of key generation.
const KEY_INFO: &[u8] = b"quorate validator key 1";

#[derive(Clone)]
pub(super) struct BlsSecret {
    secret: SecretKey,
    pub public: BlsKey,
}

impl BlsSecret {
    pub fn from_seed(seed: &[u8; 32]) -> Self {
        let secret = SecretKey::key_gen(seed, KEY_INFO).expect("32 bytes are enough for a key");
        Self { public: BlsKey(secret.sk_to_pk().compress()), secret }
    }

    pub fn sign(&self, purpose: Purpose, message: &[u8]) -> BlsSignature {
        BlsSignature(self.secret.sign(message, purpose.tag(), &[]).compress())
    }
}

/// The point of `key`, if that is in the subgroup and is not the identity.
pub(super) fn decode_key(key: &BlsKey) -> Option<KeyPoint> {
    KeyPoint::uncompress(&key.0).ok().filter(|point| point.validate().is_ok())
}

/// The sum of points of the curve. Whether it is in the subgroup is for [`verify`] to find.
pub(super) fn sum(signatures: &[&[u8]]) -> Option<BlsSignature> {
    let sum = AggregateSignature::aggregate_serialized(signatures, false).ok()?;
    Some(BlsSignature(sum.to_signature().compress()))
}

/// Whether `signature` is the sum of a signature on `message` by each of `keys`.
pub(super) fn verify(
    purpose: Purpose,
    keys: &[KeyPoint],
    message: &[u8],
    signature: &BlsSignature,
) -> bool {
    let keys: Vec<_> = keys.iter().collect();
    let point = SignaturePoint::uncompress(&signature.0).ok();
    point.filter(|point| point.validate(true).is_ok()).is_some_and(|point| {
        point.fast_aggregate_verify(false, message, purpose.tag(), &keys) == BLST_SUCCESS
    })
}
