//! Writes a dump, one domain at a time.

use std::io::{self, BufWriter, Write};

use quorate_ledger::{ClaimDetails, ListedClaim, Listing, NameCounts, NameVote};
use serde_json::{Value, json};

/// How a dump's entries are framed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum DumpFormat {
    /// One entry to a line.
    Jsonl,
    /// One list.
    Json,
}

/// Writes what [`read`](super::read) reads.
pub struct DumpWriter<W: Write> {
    out: BufWriter<W>,
    format: DumpFormat,
    counts: NameCounts,
}

impl<W: Write> DumpWriter<W> {
    /// Starts a dump.
    pub fn new(out: W, format: DumpFormat) -> Self {
        Self { out: BufWriter::new(out), format, counts: NameCounts::default() }
    }

    /// Adds a domain's claims, and then its votes.
    pub fn add(&mut self, Listing { domain, claims, votes }: Listing) -> io::Result<()> {
        self.counts.domains += u64::from(claims.len() + votes.len() > 0);
        for ListedClaim { claimant, timestamp, details } in claims {
            let ClaimDetails { hash, ssl, clients } = details;
            let value =
                json!({"hash": hash, "timestamp": timestamp, "ssl": ssl, "clients": clients});
            self.entry(format!("claim:{domain}:{claimant}"), value)?;
            self.counts.claims += 1;
        }
        for NameVote { voter, claimant, timestamp } in votes {
            self.entry(
                format!("vote:{domain}:{claimant}:{voter}"),
                json!({"timestamp": timestamp}),
            )?;
            self.counts.votes += 1;
        }
        Ok(())
    }

    fn is_empty(&self) -> bool {
        self.counts.claims + self.counts.votes == 0
    }

    fn entry(&mut self, key: String, value: Value) -> io::Result<()> {
        let entry = json!({"key": key, "value": value});
        match (self.format, self.is_empty()) {
            (DumpFormat::Jsonl, _) => writeln!(self.out, "{entry}"),
            (DumpFormat::Json, true) => write!(self.out, "[\n{entry}"),
            (DumpFormat::Json, false) => write!(self.out, ",\n{entry}"),
        }
    }

    /// Ends the dump, and says what it holds.
    pub fn finish(mut self) -> io::Result<NameCounts> {
        if self.format == DumpFormat::Json {
            let end = if self.is_empty() { "[]" } else { "\n]" };
            writeln!(self.out, "{end}")?;
        }
        self.out.flush().map(|()| self.counts)
    }
}
