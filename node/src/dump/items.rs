//! The items of a JSON list or of JSON Lines, each with its place in the text.

use anyhow::{Result, anyhow};
use serde_json::value::RawValue;

/// Where `part`, which is a slice of `text`, begins in it.
pub(super) fn offset_in(text: &str, part: &str) -> usize {
    part.as_ptr().addr() - text.as_ptr().addr()
}

/// The line that `offset` is on, from 1. It reads all the text before.
pub fn line_of(text: &str, offset: usize) -> usize {
    let before = &text[..offset];
    let breaks = before.matches(['\n', '\r']).count() - before.matches("\r\n").count();
    breaks + 1
}

/// The cause alone, for an error in a part of a file, whose line it counts from that part.
pub fn without_position(error: serde_json::Error) -> anyhow::Error {
    let (text, position) = (error.to_string(), format!(" at line {} column ", error.line()));
    anyhow!("{}", text.rsplit_once(&position).map_or(text.as_str(), |(cause, _)| cause))
}

/// Passes on each item, with its offset. A list that begins with a string is one item.
pub fn for_each_item<'a>(
    text: &'a str,
    mut take: impl FnMut((usize, &'a str)) -> Result<()>,
) -> Result<()> {
    let mut take = |item: &'a RawValue| take((offset_in(text, item.get()), item.get()));
    let mut values = serde_json::Deserializer::from_str(text).into_iter::<&RawValue>();
    loop {
        let start = text.len() - text[values.byte_offset()..].trim_start().len();
        let Some(value) = values.next() else { return Ok(()) };
        let value = value.map_err(|cause| {
            anyhow!("what begins on line {} is not valid JSON: {cause}", line_of(text, start))
        })?;
        match value.get().strip_prefix('[') {
            Some(rest) if !rest.trim_start().starts_with('"') => {
                let items: Vec<&RawValue> = serde_json::from_str(value.get())?;
                items.into_iter().try_for_each(&mut take)?;
            }
            _ => take(value)?,
        }
    }
}
