//! `quorate doctor`.

use std::path::{Path, PathBuf};

use anyhow::{Error, Result, bail};
use futures_util::future::join_all;
use quorate_actors::system_time_ms;
use serde::Serialize;

use super::output::{Output, escape, print_text};
use super::{Nodes, default_node};
use crate::api::json::{Code, Finding, Severity, Trouble};
use crate::client::{Client, ClientError, NodeUrl};
use crate::doctor::{Sighting, compare, examine_stopped};
use crate::home::Home;

#[derive(clap::Args)]
#[command(mut_arg("urls", |urls| urls.default_value(None).help(
    "A node's API. Repeat it to examine several, and compare them [default, without --home: \
     http://127.0.0.1:7401]"
)))]
pub struct Args {
    /// A node's home on this machine. The node may be running or stopped.
    #[arg(long, value_name = "DIR")]
    home: Option<PathBuf>,
    #[command(flatten)]
    nodes: Nodes,
}

#[derive(Serialize)]
struct Report {
    healthy: bool,
    nodes: Vec<Examined>,
}

#[derive(Serialize)]
struct Examined {
    /// Its home or URL.
    node: String,
    /// Where it stands, if it answered.
    summary: Option<String>,
    findings: Vec<Finding>,
    #[serde(skip)]
    sighting: Option<Sighting>,
}

pub async fn run(Args { home, mut nodes }: Args, output: Output) -> Result<()> {
    if home.is_none() && nodes.urls.is_empty() {
        nodes.urls.push(default_node());
    }
    let mut examined = Vec::new();
    if let Some(dir) = home {
        examined.push(examine_home(&dir, &nodes).await?);
    }
    let clients = nodes.urls.iter().map(|url| Ok((url.to_string(), client_of(url, &nodes)?)));
    let clients = clients.collect::<Result<Vec<_>>>()?;
    examined.extend(join_all(clients.into_iter().map(|(name, client)| ask(name, client))).await);
    add_differences(&mut examined);

    let count: usize = examined.iter().map(|node| node.findings.len()).sum();
    let report = Report { healthy: count == 0, nodes: examined };
    match output {
        Output::Json => output.print(&report)?,
        Output::Text => print_text(&report.nodes.iter().map(Examined::text).collect::<String>())?,
    }
    match count {
        0 => Ok(()),
        1 => bail!("found 1 problem"),
        _ => bail!("found {count} problems"),
    }
}

fn client_of(url: &NodeUrl, nodes: &Nodes) -> Result<Client> {
    Nodes { urls: vec![url.clone()], ..nodes.clone() }.client()
}

async fn examine_home(dir: &Path, nodes: &Nodes) -> Result<Examined> {
    let name = dir.display().to_string();
    let protected = |home: Home| home.config.api.check_exposure().map(|()| home);
    let home = match Home::load(dir).and_then(protected) {
        Ok(home) => home,
        Err(cause) => {
            let cause = format!("The home can't be used: {cause:#}.");
            let remedy = "Mend that file; the node does not start without it.";
            return Ok(Examined::failed(name, Finding::error(Trouble::CannotStart, cause, remedy)));
        }
    };
    if home.lock().is_err() {
        let mut url = NodeUrl::of_listener(home.config.api.listen);
        if home.config.api.has_tls() {
            url = url.to_string().replacen("http", "https", 1).parse().map_err(Error::msg)?;
        }
        return Ok(ask(name, client_of(&url, nodes)?).await);
    }
    let sighting = Some(Sighting {
        name: name.clone(),
        genesis: home.genesis.hash(),
        clock_offset_ms: (0, 0),
        max_clock_drift_ms: home.genesis.limits.max_clock_drift_ms,
    });
    Ok(Examined { node: name, summary: None, findings: examine_stopped(&home), sighting })
}

async fn ask(name: String, client: Client) -> Examined {
    let sent_ms = system_time_ms();
    let replies = async {
        let (status, received_ms) = (client.status().await?, system_time_ms());
        Ok::<_, ClientError>((status, received_ms, client.diagnosis().await?))
    };
    let (status, received_ms, diagnosis) = match replies.await {
        Ok(replies) => replies,
        Err(error) => return Examined::failed(name, unanswered(&error)),
    };
    let offset_ms = |own_ms| status.now_ms.checked_signed_diff(own_ms).unwrap_or(i64::MAX);
    let summary = format!(
        "node {:?} of chain {}, at height {}, with {} pending",
        status.node, status.chain_id, status.height, status.pending
    );
    let sighting = Some(Sighting {
        name: name.clone(),
        genesis: status.genesis_hash,
        clock_offset_ms: (offset_ms(received_ms), offset_ms(sent_ms)),
        max_clock_drift_ms: status.limits.max_clock_drift_ms,
    });
    Examined { node: name, summary: Some(summary), findings: diagnosis.findings, sighting }
}

fn unanswered(error: &ClientError) -> Finding {
    let (code, remedy) = match error.problem().map(|problem| problem.code) {
        Some(Code::Unavailable) => (Trouble::NotReady, "Wait, and run `quorate doctor` again."),
        Some(Code::Unauthorized) => (Trouble::NoAnswer, "Give one of its tokens with --token."),
        _ if matches!(error, ClientError::Untrusted { .. }) => {
            (Trouble::NoAnswer, "Give --ca, or --node with the name in its certificate.")
        }
        _ => (
            Trouble::NoAnswer,
            "On its machine, `quorate doctor --home DIR` says why a node has stopped. If a \
             process holds the home, see whether it is frozen, or is a backup or a check.",
        ),
    };
    Finding::error(code, format!("The node can't be asked ({error})."), remedy)
}

/// Adds what the nodes could not tell of themselves.
fn add_differences(examined: &mut [Examined]) {
    let sightings: Vec<_> = examined.iter_mut().map(|node| node.sighting.take()).collect();
    let all: Vec<_> = sightings.iter().flatten().collect();
    for (node, sighting) in examined.iter_mut().zip(&sightings) {
        for new in sighting.iter().flat_map(|sighting| compare(sighting, &all)) {
            if !node.findings.iter().any(|old| (old.code, old.peer) == (new.code, new.peer)) {
                node.findings.insert(0, new);
            }
        }
        node.findings.sort_by_key(|finding| finding.severity);
    }
}

impl Examined {
    fn failed(node: String, finding: Finding) -> Self {
        Self { node, summary: None, findings: vec![finding], sighting: None }
    }

    fn text(&self) -> String {
        let summary = self.summary.as_ref().map(|summary| format!(": {summary}"));
        let mut lines = vec![self.node.clone() + &summary.unwrap_or_default()];
        for Finding { severity, cause, remedy, .. } in &self.findings {
            let label = match severity {
                Severity::Error => "ERROR",
                Severity::Warning => "WARNING",
            };
            lines.extend([format!("  {label:<8}{cause}"), format!("  {:<8}{remedy}", "remedy")]);
            lines.push(String::new());
        }
        if self.findings.is_empty() {
            lines.push("  All is well.".to_owned());
        }
        lines.iter().map(|line| escape(line) + "\n").collect()
    }
}
