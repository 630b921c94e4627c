//! The file of `quorate tx batch`: a JSON list of instructions.

use std::path::Path;

use anyhow::{Context, Result, anyhow};
use quorate_core::PublicKey;
use quorate_ledger::{Instruction, NameEvent, check_instructions};
use serde::de::Error;
use serde::{Deserialize, Deserializer};
use serde_json::Value;

use super::aliases::Aliases;
use super::{parse_public_key, tx};
use crate::home::read_text;

/// Several times the largest transaction, which leaves room for escapes.
const MAX_FILE_BYTES: u64 = 8 << 20;
const EXAMPLE: &str = r#"[{"put": {"key": "a", "value": "b"}}, {"delete": {"key": "c"}}]"#;

#[derive(Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
enum Entry {
    Put {
        key: String,
        value: String,
        if_version: Option<Whole>,
    },
    Delete {
        key: String,
        if_version: Option<Whole>,
    },
    Transfer {
        #[serde(deserialize_with = "recipient")]
        to: PublicKey,
        amount: Whole,
        to_dataspace: Option<Name>,
    },
    Name(NameEvent),
}

/// A number, with quotes as the API writes amounts or without as people do.
#[derive(Deserialize)]
#[serde(try_from = "Value")]
struct Whole(u64);

impl TryFrom<Value> for Whole {
    type Error = String;

    fn try_from(value: Value) -> Result<Self, String> {
        let number = value.as_u64().or_else(|| value.as_str()?.parse().ok());
        number.map(Self).ok_or_else(|| format!("{value} is not a whole number below 2^64"))
    }
}

/// An alias, or an id with or without quotes.
#[derive(Deserialize)]
#[serde(try_from = "Value")]
struct Name(String);

impl TryFrom<Value> for Name {
    type Error = String;

    fn try_from(value: Value) -> Result<Self, String> {
        match value {
            Value::String(name) => Ok(Self(name)),
            Value::Number(id) => Ok(Self(id.to_string())),
            other => Err(format!("{other} is neither an alias nor an id")),
        }
    }
}

fn recipient<'de, D: Deserializer<'de>>(deserializer: D) -> Result<PublicKey, D::Error> {
    parse_public_key(&String::deserialize(deserializer)?).map_err(D::Error::custom)
}

impl Entry {
    async fn instruction(self, aliases: &mut Aliases<'_>) -> Result<Instruction> {
        let version = |given: Option<Whole>| given.map(|version| version.0);
        let instruction = match self {
            Self::Put { key, value, if_version } => {
                Instruction::Put { key, value: value.into(), if_version: version(if_version) }
            }
            Self::Delete { key, if_version } => {
                Instruction::Delete { key, if_version: version(if_version) }
            }
            Self::Transfer { to, amount, to_dataspace } => {
                let dataspace = to_dataspace.map(|name| name.0);
                tx::transfer(to, amount.0, dataspace.as_deref(), aliases).await?
            }
            Self::Name(event) => event.into(),
        };
        check_instructions(std::slice::from_ref(&instruction))?;
        Ok(instruction)
    }
}

pub async fn read(path: &Path, aliases: &mut Aliases<'_>) -> Result<Vec<Instruction>> {
    let text = read_text(path, MAX_FILE_BYTES)?;
    parse(&text, aliases).await.with_context(|| path.display().to_string())
}

async fn parse(text: &str, aliases: &mut Aliases<'_>) -> Result<Vec<Instruction>> {
    let entries: Vec<Entry> = serde_json::from_str(text)
        .map_err(|cause| anyhow!("{cause}; a batch is a JSON list such as {EXAMPLE}"))?;
    let mut instructions = Vec::with_capacity(entries.len());
    for (position, entry) in entries.into_iter().enumerate() {
        let instruction = entry.instruction(aliases).await;
        instructions.push(instruction.with_context(|| format!("instruction {position}"))?);
    }
    check_instructions(&instructions)?;
    Ok(instructions)
}
