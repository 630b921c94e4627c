//! A share of the voters, as an exact fraction.

use std::fmt;
use std::str::FromStr;

use bincode::{Decode, Encode};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

const DECIMALS: usize = 9;
const EXPECTED: &str = "a threshold is a share from 0 to 1, such as 0.5 or 2/3, to 9 decimals";

/// A share from 0 to 1. In JSON it is a number, or text such as `"2/3"`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Encode, Decode, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "Value", into = "Value")]
#[schemars(extend("type" = ["number", "string"]))]
pub struct Threshold {
    /// In lowest terms, so that equal shares give one genesis hash.
    numerator: u32,
    denominator: u32,
}

impl Threshold {
    /// One half.
    pub const HALF: Self = Self { numerator: 1, denominator: 2 };

    /// This share of `count`, rounded up.
    pub fn of(self, count: u32) -> u32 {
        let share = u64::from(count) * u64::from(self.numerator);
        share.div_ceil(self.denominator.max(1).into()).min(count.into()) as u32
    }

    fn is_decimal(self) -> bool {
        10u32.pow(DECIMALS as u32).is_multiple_of(self.denominator)
    }

    fn to_float(self) -> f64 {
        f64::from(self.numerator) / f64::from(self.denominator)
    }
}

fn fraction(text: &str) -> Option<(u32, u32)> {
    if let Some((above, below)) = text.split_once('/') {
        return Some((above.trim().parse().ok()?, below.trim().parse().ok()?));
    }
    let (whole, decimals) = text.split_once('.').unwrap_or((text, ""));
    let denominator = (decimals.len() <= DECIMALS).then(|| 10u32.pow(decimals.len() as u32))?;
    Some((format!("{whole}{decimals}").parse().ok()?, denominator))
}

impl FromStr for Threshold {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let share = fraction(text.trim()).filter(|&(above, below)| below > 0 && above <= below);
        let (numerator, denominator) = share.ok_or(EXPECTED)?;
        let (mut divisor, mut rest) = (denominator, numerator);
        while rest > 0 {
            (divisor, rest) = (rest, divisor % rest);
        }
        Ok(Self { numerator: numerator / divisor, denominator: denominator / divisor })
    }
}

impl fmt::Display for Threshold {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.is_decimal() {
            true => write!(formatter, "{}", self.to_float()),
            false => write!(formatter, "{}/{}", self.numerator, self.denominator),
        }
    }
}

impl TryFrom<Value> for Threshold {
    type Error = &'static str;

    fn try_from(value: Value) -> Result<Self, Self::Error> {
        match value {
            Value::String(text) => text.parse(),
            // A float prints as the shortest decimal that gives it, which is what was written.
            other => other.as_f64().ok_or(EXPECTED)?.to_string().parse(),
        }
    }
}

impl From<Threshold> for Value {
    fn from(share: Threshold) -> Self {
        if share.is_decimal() { share.to_float().into() } else { share.to_string().into() }
    }
}
