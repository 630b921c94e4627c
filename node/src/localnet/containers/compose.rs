//! A Compose project, whose services run on the homes where they lie.

use std::path::Path;

use anyhow::Result;
use rustix::process::{getegid, geteuid};

use super::{fill, project};
use crate::home::{PUBLIC, write_new};
use crate::localnet::Testnet;

pub(super) const FILE: &str = "compose.yaml";

/// Also the name of its home.
pub(super) fn service(node: usize) -> String {
    format!("node{node}")
}

pub(super) fn write(testnet: &Testnet, image: &str, dir: &Path) -> Result<()> {
    let user = format!("{}:{}", geteuid().as_raw(), getegid().as_raw());
    let mut text = fill(
        include_str!("compose.yaml.in"),
        &[("project", &project(testnet)), ("image", &image), ("user", &user)],
    );
    text.extend((0..testnet.size()).map(|node| {
        fill(
            include_str!("compose-service.yaml.in"),
            &[("service", &service(node)), ("api_port", &testnet.listeners(node).1.port())],
        )
    }));
    write_new(&dir.join(FILE), &text, PUBLIC)
}
