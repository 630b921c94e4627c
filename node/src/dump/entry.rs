//! One key of a dump, with its value.

use std::fmt;

use anyhow::{Context, Result, anyhow, bail, ensure};
use quorate_core::PublicKey;
use quorate_ledger::{ClaimDetails, Clients, DomainName};
use serde::de::{MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::Value;
use serde_json::value::RawValue;

use super::items::{offset_in, without_position};

const KEYS: &str = "a key is claim:DOMAIN:CLAIMANT or vote:DOMAIN:CLAIMANT:VOTER";
const FORMS: &str = r#"an entry is {"key": KEY, "value": VALUE}, [KEY, VALUE] or {KEY: VALUE}"#;
/// How much of a key an error quotes.
const QUOTED_CHARACTERS: usize = 200;

pub(super) struct Entry {
    pub domain: DomainName,
    pub record: Record,
    /// Where it is in the dump.
    pub offset: usize,
}

/// The order of the variants and of their fields is that of the replay.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Record {
    Claim { timestamp: u64, claimant: PublicKey, details: ClaimDetails },
    Vote { timestamp: u64, claimant: PublicKey, voter: PublicKey },
}

impl Record {
    /// Who would have had to sign it.
    pub fn author(&self) -> PublicKey {
        let (Self::Claim { claimant: author, .. } | Self::Vote { voter: author, .. }) = self;
        *author
    }
}

/// An object's fields, with any that it repeats.
struct Fields<'a>(Vec<(String, &'a RawValue)>);

impl<'de> Deserialize<'de> for Fields<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Each;
        impl<'de> Visitor<'de> for Each {
            type Value = Fields<'de>;

            fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
                formatter.write_str("an object")
            }

            fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Fields<'de>, A::Error> {
                let fields = std::iter::from_fn(|| map.next_entry().transpose());
                fields.collect::<Result<_, _>>().map(Fields)
            }
        }
        deserializer.deserialize_map(Each)
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct KeyAndValue<'a> {
    key: String,
    #[serde(borrow)]
    value: &'a RawValue,
    /// The store's own count, which says nothing of the name.
    #[serde(default, rename = "seq")]
    _seq: Option<u64>,
}

/// Passes on each entry in `item`, a slice of `text`, with its offset there.
pub(super) fn for_each_in(
    text: &str,
    (offset, item): (usize, &str),
    mut take: impl FnMut(usize, Result<Entry>),
) {
    let is_own_key = |(name, _): &(String, _)| !matches!(name.as_str(), "key" | "value");
    match serde_json::from_str(item) {
        Ok(Fields(fields)) if fields.iter().all(is_own_key) => {
            for (key, value) in fields {
                let offset = offset_in(text, value.get());
                take(offset, Entry::parse(&key, value, offset));
            }
        }
        // A struct is read from a list as well.
        _ => take(
            offset,
            match serde_json::from_str(item) {
                Ok(KeyAndValue { key, value, .. }) => Entry::parse(&key, value, offset),
                Err(cause) => Err(anyhow!("{}; {FORMS}", without_position(cause))),
            },
        ),
    }
}

impl Entry {
    fn parse(key: &str, value: &RawValue, offset: usize) -> Result<Self> {
        let parse = || {
            let public = |role: &str, text: &str| {
                text.parse::<PublicKey>()
                    .map_err(|cause| anyhow!("the {role} is no public key: {cause}"))
            };
            let (domain, record) = match key.split(':').take(5).collect::<Vec<_>>()[..] {
                ["claim", domain, claimant] => {
                    (domain.parse()?, claim(public("claimant", claimant)?, unquoted(value)?)?)
                }
                ["vote", domain, claimant, voter] => {
                    let (claimant, voter) =
                        (public("claimant", claimant)?, public("voter", voter)?);
                    let timestamp = vote_time(unquoted(value)?)?;
                    (domain.parse()?, Record::Vote { timestamp, claimant, voter })
                }
                _ => bail!(KEYS),
            };
            Ok(Self { domain, record, offset })
        };
        parse().with_context(|| {
            format!("{:?}", String::from_iter(key.chars().take(QUOTED_CHARACTERS)))
        })
    }
}

/// A store of strings holds an object as its text.
fn unquoted(value: &RawValue) -> Result<Value> {
    match serde_json::from_str(value.get()).map_err(without_position)? {
        Value::String(text) if text.trim_start().starts_with(['{', '[', '"']) => {
            serde_json::from_str(&text).map_err(without_position).context("the JSON in its value")
        }
        other => Ok(other),
    }
}

fn milliseconds(time: &Value) -> Result<u64> {
    let number = time.as_u64().or_else(|| time.as_str()?.parse().ok());
    number.or(time.is_null().then_some(0)).with_context(|| {
        format!("the timestamp {time} is not a whole number of milliseconds since 1970")
    })
}

fn claim(claimant: PublicKey, value: Value) -> Result<Record> {
    #[derive(Default, Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Stored {
        hash: String,
        #[serde(default)]
        timestamp: Value,
        ssl: Option<bool>,
        #[serde(default)]
        clients: Clients,
    }
    let Stored { hash, timestamp, ssl, clients } = match value {
        Value::String(hash) => Stored { hash, ..Stored::default() },
        Value::Object(_) => serde_path_to_error::deserialize(value).context("its value")?,
        _ => bail!("a claim's value is a hash, or an object with `hash` and `timestamp`"),
    };
    let details = ClaimDetails { hash, ssl: ssl.unwrap_or_default(), clients };
    details.check()?;
    Ok(Record::Claim { timestamp: milliseconds(&timestamp)?, claimant, details })
}

/// A vote's value may be a mere mark, its time, or an object with its time.
fn vote_time(value: Value) -> Result<u64> {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Stored {
        #[serde(default)]
        timestamp: Value,
    }
    if value.is_object() {
        return milliseconds(&Stored::deserialize(value).context("its value")?.timestamp);
    }
    if value == true || value == 1 || value == "1" || value == "" {
        return Ok(0);
    }
    // Null, false and 0 may well stand for a vote that was taken back.
    let time = milliseconds(&value).unwrap_or_default();
    ensure!(time > 0, "a vote's value is 1, a timestamp, or an object with `timestamp`");
    Ok(time)
}
