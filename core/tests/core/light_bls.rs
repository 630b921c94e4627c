//! The light client's BLS, against the values of `py_ecc` that the server's is held to as well.
#![cfg(feature = "bls")]

use quorate_core::light::PortableVerifier;
use quorate_core::*;

const MESSAGE: &[u8] = b"a vote";
const KEY: &str = "\
    906433a9ea14806820dd5243f95b68040270e734ae9e4f716f19a12313352f2f\
    6a01d67739988b81ea319601a9c4c510";
const SIGNATURE: &str = "\
    abdf7c018587e91af086966491f7e1a3443043bff043922a7390e93001501ffa\
    c7a825ed9e7d01c2954fb8651ce5661e051b45d6f9f0788cd7e643df39e63348\
    8a6caf5dabffe64cf1c700e7d1b1fb16ccd5f6f12d6794b69c7f4d8ccac7ac4e";
/// `SIGNATURE` and `KEY`, each plus a point whose order divides the cofactor.
const SIGNATURE_OFF_SUBGROUP: &str = "\
    984d2d5a1d6dd0851b79304a40a40f21aff58651bd62b80168b183812828b321\
    d4bf74881e2f2c54a677cf1d0cb8af670e7283d8fb39df5325abe8c465a158de\
    72139066d0bea2f12d93b85658b87f94ee75791cbcd38d0c06f075daba44b9cc";
const KEY_OFF_SUBGROUP: &str = "\
    a58d01258a508e9224ba57dfba48dd64170c0a9a1f2e899171d3d0494ac2e494\
    6a01829628a9e1341edd8f7715922d95";

fn validator(key: &str) -> Validator {
    Validator { node: PublicKey([1; 32]), bls: Some(key.parse().unwrap()) }
}

fn signature(hex: &str) -> VoteSignature {
    VoteSignature::Bls(hex.parse().unwrap())
}

#[test]
fn only_points_of_the_subgroups_other_than_the_identity_verify() {
    let verifies =
        |key, message, hex| PortableVerifier.verify(&validator(key), message, &signature(hex));
    assert!(verifies(KEY, MESSAGE, SIGNATURE));
    assert!(!verifies(KEY, b"another", SIGNATURE));
    assert!(!verifies(KEY, MESSAGE, SIGNATURE_OFF_SUBGROUP));
    assert!(!verifies(KEY_OFF_SUBGROUP, MESSAGE, SIGNATURE));
    let identity = format!("c{:0191}", 0);
    assert!(!verifies(&identity[..96], MESSAGE, &identity));
}

#[test]
fn a_sum_takes_every_one_of_its_keys() {
    let (key, vote) = (validator(KEY), signature(SIGNATURE));
    let aggregator = PortableVerifier.aggregator(&key).unwrap();
    let sum = aggregator.sum(&mut [vote; 2].iter()).unwrap();
    let verifies = |count| aggregator.verify_sum(&mut vec![key; count].iter(), MESSAGE, &sum);
    assert_eq!([0, 1, 2, 3].map(verifies), [false, false, true, false]);
}
