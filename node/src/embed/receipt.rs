//! Receipts that the API can read, for an application of your own. An empty one is a success too.

use quorate_actors::Receipt;

const SUCCEEDED: u8 = 0xfe;
const REFUSED: u8 = 0xff;
/// A longer reason is cut here, since it may quote a client and is kept for good.
pub const MAX_REASON_BYTES: usize = 512;

/// The receipt of a transaction that took effect and gave `output`.
pub fn success(output: &[u8]) -> Receipt {
    [&[SUCCEEDED], output].concat().into()
}

/// The receipt of one that changed nothing.
pub fn refusal(reason: &str) -> Receipt {
    let kept = &reason.as_bytes()[..reason.floor_char_boundary(MAX_REASON_BYTES)];
    [&[REFUSED], kept].concat().into()
}

/// The output or the reason in `receipt`, if one of the two functions above made it.
pub fn read(receipt: &[u8]) -> Option<Result<&[u8], String>> {
    match receipt.split_first()? {
        (&SUCCEEDED, output) => Some(Ok(output)),
        (&REFUSED, reason) => Some(Err(String::from_utf8_lossy(reason).into_owned())),
        _ => None,
    }
}
