//! The chain's hash and signatures.

use quorate_core::{Digest, Ed25519, Ed25519Verifier, Scheme, Verifier};

use crate::host::{Kept, Refused, export, give, give_value, split};

static KEY: Kept<Ed25519> = Kept::new();

export!(hash, verify, key_open, key_sign);

fn hash(input: &[u8]) -> Result<(), Refused> {
    give(&Digest::of(input).0);
    Ok(())
}

fn verify(input: &[u8]) -> Result<(), Refused> {
    let ((key, signature), message) = split(input)?;
    give_value(&Ed25519Verifier.verify(&key, message, &signature));
    Ok(())
}

fn key_open(seed: &[u8]) -> Result<(), Refused> {
    let key = Ed25519::from_seed(seed.try_into()?).ok_or("a seed must be random, not all zeros")?;
    give(&key.public_key().0);
    KEY.set(key);
    Ok(())
}

fn key_sign(message: &[u8]) -> Result<(), Refused> {
    KEY.with(|key| give(&key.sign(message).0))
}
