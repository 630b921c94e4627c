//! BLS12-381 with no allocator: keys in G1, signatures in G2.

use bls12_381::hash_to_curve::{ExpandMsgXmd, HashToCurve};
use bls12_381::{G1Affine, G1Projective, G2Affine, G2Projective, pairing};
use sha2::Sha256;

use crate::{Aggregator, BLS_VOTE_TAG, BlsSignature, Validator, VoteSignature};

pub(super) struct Bls;

impl Aggregator<Validator, VoteSignature> for Bls {
    fn sum(&self, signatures: &mut dyn Iterator<Item = &VoteSignature>) -> Option<VoteSignature> {
        let mut sum = G2Projective::identity();
        for signature in signatures {
            sum += signature_point(signature)?;
        }
        Some(VoteSignature::Bls(BlsSignature(G2Affine::from(sum).to_compressed())))
    }

    fn verify_sum(
        &self,
        keys: &mut dyn Iterator<Item = &Validator>,
        message: &[u8],
        sum: &VoteSignature,
    ) -> bool {
        let in_group = |point: &G2Affine| (!point.is_identity() & point.is_torsion_free()).into();
        let Some(signature) = signature_point(sum).filter(in_group) else { return false };
        let Some(key) = sum_of_keys(keys) else { return false };
        let hash = <G2Projective as HashToCurve<ExpandMsgXmd<Sha256>>>::hash_to_curve(
            [message],
            BLS_VOTE_TAG,
        );
        pairing(&key, &hash.into()) == pairing(&G1Affine::generator(), &signature)
    }
}

/// A point of the curve, which may be outside the subgroup.
fn signature_point(signature: &VoteSignature) -> Option<G2Affine> {
    let VoteSignature::Bls(signature) = signature else { return None };
    G2Affine::from_compressed_unchecked(&signature.0).into()
}

/// A key enters a set only with its proof of possession, so one check of the subgroup does for all.
fn sum_of_keys(keys: &mut dyn Iterator<Item = &Validator>) -> Option<G1Affine> {
    let mut sum = G1Projective::identity();
    for key in keys {
        let point: Option<G1Affine> = G1Affine::from_compressed_unchecked(&key.bls?.0).into();
        sum += point.filter(|point| !bool::from(point.is_identity()))?;
    }
    let sum = G1Affine::from(sum);
    bool::from(!sum.is_identity() & sum.is_torsion_free()).then_some(sum)
}
