//! The options with which a command that makes a genesis sets its names up.

use std::path::PathBuf;

use anyhow::Result;
use clap::builder::BoolishValueParser;
use quorate_core::PublicKey;
use quorate_ledger::{ImportedNames, NamePolicy, NamesGenesis, Threshold, TieBreaker};
use serde_json::{Value, json};

use crate::cli::output::{Stages, remark};
use crate::cli::proposals::word;
use crate::cli::{parse_public_key, wrong_call};
use crate::dump;
use crate::home::{ApplicationKind, Genesis};
use crate::localnet::{DEV_ACCOUNTS, dev_account};

#[derive(clap::Args, Default, PartialEq)]
#[command(next_help_heading = "Domain names")]
pub struct PolicyArgs {
    /// A voter, in place of the default ones. Repeat it for each [default: none; on a testnet its
    /// accounts, which are called dev0 to dev7 here].
    #[arg(long = "voter", value_name = "KEY", value_parser = parse_voter)]
    voters: Vec<PublicKey>,
    /// The share of the voters that a quorum takes, as in 0.5 or 2/3 [default: 0.5].
    #[arg(long, value_name = "SHARE", env = "CONSENSUS_QUORUM_THRESHOLD")]
    quorum_threshold: Option<Threshold>,
    /// The fewest votes that a quorum takes, unless there are fewer voters [default: 2].
    #[arg(long, value_name = "N", env = "CONSENSUS_MIN_VOTES")]
    min_votes: Option<u32>,
    /// Between equal votes: `timestamp` for the oldest claim, or `claimant` for the lowest key
    /// [default: timestamp].
    #[arg(long, value_name = "RULE", env = "CONSENSUS_TIE_BREAKER")]
    #[arg(value_parser = word::<TieBreaker>)]
    tie_breaker: Option<TieBreaker>,
    /// Whether only the votes of present voters for existing claims count [default: true].
    #[arg(long, value_name = "BOOL", env = "CONSENSUS_VOTE_VALIDATION")]
    #[arg(value_parser = BoolishValueParser::new(), hide_possible_values = true)]
    vote_validation: Option<bool>,
}

#[derive(clap::Args, Default, PartialEq)]
pub struct NameArgs {
    #[command(flatten)]
    policy: PolicyArgs,
    /// A dump of claims and votes to start with, as for `quorate name import`.
    #[arg(long = "names", value_name = "FILE", help_heading = "Domain names")]
    dump: Option<PathBuf>,
}

fn parse_voter(text: &str) -> Result<PublicKey> {
    let account = (0..DEV_ACCOUNTS).find(|number| text == format!("dev{number}"));
    account.map_or_else(|| parse_public_key(text), |account| Ok(dev_account(account)))
}

impl PolicyArgs {
    fn policy(&self, before: NamePolicy) -> NamePolicy {
        NamePolicy {
            quorum_threshold: self.quorum_threshold.unwrap_or(before.quorum_threshold),
            min_votes: self.min_votes.unwrap_or(before.min_votes),
            tie_breaker: self.tie_breaker.unwrap_or(before.tie_breaker),
            vote_validation: self.vote_validation.unwrap_or(before.vote_validation),
        }
    }

    /// `before`, with those of these options that are given.
    pub fn apply_to(&self, before: NamesGenesis) -> Result<NamesGenesis> {
        let voters = if self.voters.is_empty() { before.voters } else { self.voters.clone() };
        let names = NamesGenesis { policy: self.policy(before.policy), voters, ..before };
        names.check().map_err(|cause| wrong_call(format!("--voter: {cause}")))?;
        let voters = names.voters.len();
        if let Some(asked) = self.min_votes.filter(|asked| *asked as usize > voters) {
            remark(&format!(
                "Warning: with {voters} voters, a quorum takes fewer than {asked} votes."
            ));
        }
        Ok(names)
    }

    /// Only a test network has accounts by those names.
    pub fn refuse_dev_accounts(&self) -> Result<()> {
        match (0..DEV_ACCOUNTS).find(|account| self.voters.contains(&dev_account(*account))) {
            Some(account) => {
                Err(wrong_call(format!("--voter dev{account} is for a testnet; give a public key")))
            }
            None => Ok(()),
        }
    }
}

impl NameArgs {
    /// The names of a test network: its `defaults`, with these options.
    pub fn for_testnet(
        &self,
        application: ApplicationKind,
        defaults: NamesGenesis,
    ) -> Result<NamesGenesis> {
        if application != ApplicationKind::Ledger && *self != Self::default() {
            return Err(wrong_call(format!(
                "the application `{application}` has no domain names; drop their options, and unset \
                 their CONSENSUS_ variables"
            )));
        }
        let names = self.policy.apply_to(defaults)?;
        Ok(NamesGenesis { imported: self.read_dump()?, ..names })
    }

    /// The `names` of a real network's genesis, unless they are the default.
    pub fn section(&self, application: ApplicationKind) -> Result<Option<NamesGenesis>> {
        self.policy.refuse_dev_accounts()?;
        let names = self.for_testnet(application, NamesGenesis::default())?;
        Ok((names != NamesGenesis::default()).then_some(names))
    }

    /// Whether a test network's `genesis` has all that these options ask for.
    pub fn are_those_of(&self, genesis: &Genesis) -> Result<bool> {
        let names = genesis.names.clone().unwrap_or_default();
        let real = |voter: &PublicKey| {
            let mut funded = (0..DEV_ACCOUNTS).zip(&genesis.accounts);
            funded.find(|(number, _)| dev_account(*number) == *voter).map_or(*voter, |it| it.1.id)
        };
        let mut voters: Vec<_> = self.policy.voters.iter().map(real).collect();
        voters.sort_unstable();
        Ok(self.policy.policy(names.policy) == names.policy
            && (voters.is_empty() || voters == names.electorate().voters)
            && (self.dump.is_none() || self.read_dump()? == names.imported))
    }

    fn read_dump(&self) -> Result<Option<ImportedNames>> {
        self.dump.as_deref().map(|path| dump::read(path, &mut Stages::default())).transpose()
    }
}

/// What people are shown of a genesis's names.
pub fn describe(names: &NamesGenesis) -> Value {
    let counts = names.counts();
    json!({
        "policy": names.policy,
        "voters": names.voters,
        "needed": names.electorate().quorum(),
        "domains": counts.domains,
        "claims": counts.claims,
        "votes": counts.votes,
    })
}
