//! Why a node has stopped, and whether it could start.

use std::time::Duration;

use indicatif::HumanDuration;
use quorate_actors::system_time_ms;

use super::{DIVERGED_REMEDY, disk};
use crate::api::json::{Finding, Trouble};
use crate::home::{Home, LastError};
use crate::localnet::check_free;
use crate::storage::DiskSpace;

/// The findings for a home that no process runs. It writes nothing there.
pub fn examine_stopped(home: &Home) -> Vec<Finding> {
    let folder = [home.log_dir(), home.data_dir()].into_iter().find(|folder| folder.exists());
    let space = DiskSpace::at(folder.as_deref().unwrap_or(home.dir())).ok();
    let mut findings: Vec<_> = space.and_then(disk::examine).into_iter().collect();

    let last = LastError::read(home.dir());
    if last.as_ref().is_some_and(|last| tells_of_divergence(&last.message)) {
        let cause = "This node's state has diverged: it can't reproduce a block that the network \
            committed.";
        findings.push(Finding::error(Trouble::Diverged, cause, DIVERGED_REMEDY));
    }
    if let Err(cause) = check_free(home.config.network.listen, home.config.api.listen) {
        let remedy = "Stop the program that has the port, or change `listen` in config.toml.";
        findings.push(Finding::error(Trouble::CannotStart, format!("It {cause:#}."), remedy));
    }

    let silent = "It recorded no error, so it was stopped or killed, had no room to, or never ran.";
    let ending = last.map_or(silent.to_owned(), |last| {
        let age = Duration::from_millis(system_time_ms().saturating_sub(last.time_ms));
        format!("Its last error, {} ago, was: {}", HumanDuration(age), last.message)
    });
    let remedy = "Mend whatever else is named here, then start its service, or `quorate run`.";
    let cause = format!("The node is not running. {ending}");
    findings.push(Finding::error(Trouble::Stopped, cause, remedy));
    findings.sort_by_key(|finding| finding.severity);
    findings
}

/// The first is logged while a node runs, and the second ends a start.
fn tells_of_divergence(message: &str) -> bool {
    message.starts_with("diverged:") || message.contains("does not reproduce block")
}
