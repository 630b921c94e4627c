//! A node's log, on standard error.

use std::io::{self, IsTerminal};
use std::panic;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use tracing::{Event, Subscriber};
use tracing_subscriber::filter::LevelFilter;
use tracing_subscriber::fmt::format::{DefaultFields, Writer};
use tracing_subscriber::fmt::{self, FormatFields};
use tracing_subscriber::layer::{self, SubscriberExt};
use tracing_subscriber::util::SubscriberInitExt;
use tracing_subscriber::{EnvFilter, Layer};

use crate::home::{HomeLock, LastError};

/// The storage engine is talkative at `info`.
const DEFAULT_FILTER: &str = "warn,quorate=info";

/// How the log is written.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum LogFormat {
    /// For people.
    Text,
    /// One JSON object to a line.
    Json,
}

/// The log of this process.
#[derive(Clone)]
pub struct Logging {
    format: LogFormat,
    /// Where the latest error is kept, unless another process has that home.
    home: Option<PathBuf>,
}

impl Logging {
    pub fn start(format: LogFormat, home: &Path) -> Result<Self> {
        let filter = std::env::var(EnvFilter::DEFAULT_ENV).unwrap_or(DEFAULT_FILTER.to_owned());
        let filter = EnvFilter::try_new(filter).context("RUST_LOG is not a valid filter")?;
        // It would report a closed standard error there, and panic.
        let lines = fmt::layer().with_writer(io::stderr).log_internal_errors(false);
        let lines = match format {
            LogFormat::Text => lines.with_ansi(io::stderr().is_terminal()).boxed(),
            LogFormat::Json => lines.json().flatten_event(true).boxed(),
        };
        let home = HomeLock::take(home).ok().map(|_| home.to_owned());
        home.iter().for_each(|home| LastError::forget(home));
        let logging = Self { format, home };
        tracing_subscriber::registry()
            .with(lines.with_filter(filter))
            .with(logging.clone().with_filter(LevelFilter::ERROR))
            .init();

        let (hooked, report) = (logging.clone(), panic::take_hook());
        panic::set_hook(Box::new(move |panic| {
            if !hooked.log_end(&panic.to_string()) {
                report(panic);
            }
        }));
        Ok(logging)
    }

    /// Records why the process ends. It returns `false` if the caller is to print that as text.
    pub fn log_end(&self, cause: &str) -> bool {
        self.keep(cause);
        let as_json = self.format == LogFormat::Json;
        if as_json {
            tracing::error!("{cause}");
        }
        as_json
    }

    fn keep(&self, error: &str) {
        if let Some(home) = &self.home {
            LastError::write(home, error);
        }
    }
}

impl<S: Subscriber> Layer<S> for Logging {
    fn on_event(&self, event: &Event<'_>, _: layer::Context<'_, S>) {
        let mut message = String::new();
        if DefaultFields::new().format_fields(Writer::new(&mut message), event).is_ok() {
            self.keep(&message);
        }
    }
}
