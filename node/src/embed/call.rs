//! The signed transaction that carries a call.

use quorate_actors::{Rejection, to_bytes};
use quorate_core::{ChainId, Digest, Domain, PublicKey, Signature};
use quorate_ledger::Signer;

const VERSION: u8 = 1;
/// Keeps these signatures apart from votes and the ledger's transactions.
const SIGNED: Domain = Domain::new("quorate call 1");

/// A transaction that says `json` on `chain`, and may run until `expiry_ms`. The `nonce` tells
/// apart calls that are otherwise the same.
pub fn sign_call(
    signer: &Signer,
    chain: &ChainId,
    expiry_ms: u64,
    nonce: u64,
    json: &str,
) -> Vec<u8> {
    let mut bytes = to_bytes(&(VERSION, chain, expiry_ms, nonce, signer.public_key()));
    bytes.extend(json.as_bytes());
    bytes.extend(signer.sign(&SIGNED.hash_bytes(&bytes).0).0);
    bytes
}

/// What every call on `chain` begins with.
pub(super) fn prefix(chain: &ChainId) -> Vec<u8> {
    to_bytes(&(VERSION, chain))
}

pub(super) struct SignedCall<'a> {
    pub expiry_ms: u64,
    pub key: PublicKey,
    pub json: &'a [u8],
    pub signature: Signature,
    signed: &'a [u8],
}

impl<'a> SignedCall<'a> {
    pub fn decode(bytes: &'a [u8], prefix: &[u8]) -> Result<Self, Rejection> {
        if bytes.first() != Some(&VERSION) {
            return Err(Rejection::Malformed(format!("it is not a call of version {VERSION}")));
        }
        let short = || Rejection::Malformed("the call is cut short".into());
        let (signed, signature) = bytes.split_last_chunk().ok_or_else(short)?;
        let foreign = || Rejection::ForeignChain("check its chain id".into());
        let rest = signed.strip_prefix(prefix).ok_or_else(foreign)?;
        let (expiry, rest) = rest.split_first_chunk().ok_or_else(short)?;
        let (_nonce, rest) = rest.split_first_chunk::<8>().ok_or_else(short)?;
        let (key, json) = rest.split_first_chunk().ok_or_else(short)?;
        let (key, signature) = (PublicKey(*key), Signature(*signature));
        Ok(Self { expiry_ms: u64::from_le_bytes(*expiry), key, json, signature, signed })
    }

    /// What the signature covers.
    pub fn message(&self) -> Digest {
        SIGNED.hash_bytes(self.signed)
    }
}
