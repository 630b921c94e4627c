//! Which state machine a chain runs.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

/// The state machine that a chain runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ApplicationKind {
    /// Accounts, transfers and a key-value store.
    Ledger,
    /// Opaque records, ordered and not interpreted.
    Records,
    /// An application that comes with the program that embeds the node.
    Custom,
}

impl ApplicationKind {
    /// Its name in `genesis.json`.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Ledger => "ledger",
            Self::Records => "records",
            Self::Custom => "custom",
        }
    }
}

impl fmt::Display for ApplicationKind {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(self.name())
    }
}

impl FromStr for ApplicationKind {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let found = [Self::Ledger, Self::Records, Self::Custom]
            .into_iter()
            .find(|kind| kind.name() == text);
        found.ok_or("the application is `ledger`, `records` or `custom`")
    }
}
