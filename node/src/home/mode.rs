//! How a chain chooses its validators.

use std::fmt;

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

use super::{ApplicationKind, CONFIG_FILE, Config};

/// How a chain chooses its validators, and with that what they vote with. Genesis fixes it.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    clap::ValueEnum,
    schemars::JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum Mode {
    /// The validators choose their successors, and vote with Ed25519.
    #[default]
    Permissioned,
    /// Nominated proof of stake: stake elects the validators, who vote with BLS.
    Npos,
}

impl Mode {
    /// Its name in files and on the command line.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Permissioned => "permissioned",
            Self::Npos => "npos",
        }
    }

    /// Checks that a chain in this mode can run `application`.
    pub fn check_application(self, application: ApplicationKind) -> Result<()> {
        ensure!(
            self == Self::Permissioned || application == ApplicationKind::Ledger,
            "the mode `{self}` needs tokens to stake, and the application `{application}` has \
             none; choose `ledger`"
        );
        Ok(())
    }

    /// Checks that a genesis in this mode is what `config` expects.
    pub fn check_config(self, config: &Config) -> Result<()> {
        let stated = config.mode.unwrap_or(self);
        ensure!(
            stated == self,
            "the genesis has the mode `{self}`, and {CONFIG_FILE} says `{stated}`; get the right \
             genesis, or correct `mode` there"
        );
        Ok(())
    }
}

impl fmt::Display for Mode {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(self.name())
    }
}
