//! The files that run a test network in containers. `docs/deployment.md` is their manual.

mod compose;
mod kubernetes;

use std::path::Path;

use anyhow::{Result, ensure};

use super::Testnet;
use crate::home::Genesis;

/// What `deploy/Dockerfile` is to be tagged as.
pub const DEFAULT_IMAGE: &str = concat!("quorate:", env!("CARGO_PKG_VERSION"));

/// What runs the containers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Platform {
    /// Docker Compose, with the APIs on the host's loopback address.
    Compose,
    /// Kubernetes, with a StatefulSet of validators.
    Kubernetes,
}

/// How a [`Testnet`] runs in containers, one for each node.
#[derive(Clone, Debug)]
pub struct Containers {
    /// What runs them.
    pub platform: Platform,
    /// An image that was built from `deploy/Dockerfile`.
    pub image: String,
}

impl Containers {
    pub(super) fn check(&self) -> Result<()> {
        let in_name = |byte: u8| byte.is_ascii_alphanumeric() || b"-_./:@".contains(&byte);
        let image = &self.image;
        ensure!(
            !image.is_empty() && image.bytes().all(in_name),
            "{image:?} is not the name of an image; give one such as {DEFAULT_IMAGE}"
        );
        Ok(())
    }

    /// The name by which its peers find `node`.
    pub(super) fn host(&self, testnet: &Testnet, node: usize) -> String {
        match self.platform {
            Platform::Compose => compose::service(node),
            Platform::Kubernetes => kubernetes::host(testnet, node),
        }
    }

    /// The pods of a StatefulSet come from one template, so they can't differ in their ports.
    pub(super) fn share_ports(&self) -> bool {
        self.platform == Platform::Kubernetes
    }

    /// Any pod of a cluster can reach any other's API.
    pub(super) fn need_token(&self) -> bool {
        self.platform == Platform::Kubernetes
    }

    /// The names of what [`Self::write`] makes.
    pub(super) fn files(&self) -> &'static [&'static str] {
        match self.platform {
            Platform::Compose => &[compose::FILE],
            Platform::Kubernetes => &kubernetes::FILES,
        }
    }

    /// Writes the platform's files beside the homes in `dir`.
    pub(super) fn write(&self, testnet: &Testnet, genesis: &Genesis, dir: &Path) -> Result<()> {
        match self.platform {
            Platform::Compose => compose::write(testnet, &self.image, dir),
            Platform::Kubernetes => kubernetes::write(testnet, genesis, &self.image, dir),
        }
    }
}

/// The chain's id, as the start of names that both platforms take.
fn project(testnet: &Testnet) -> String {
    /// With the prefix and a role, that is within the 52 characters of a StatefulSet's name.
    const MAX_CHARACTERS: usize = 32;
    let id = testnet.chain_id.to_string().to_ascii_lowercase().replace(['_', '.'], "-");
    let name = format!("quorate-{}", &id[..id.len().min(MAX_CHARACTERS)]);
    name.trim_end_matches('-').to_owned()
}

/// `template`, with each `{{name}}` replaced by its value.
fn fill(template: &str, values: &[(&str, &dyn ToString)]) -> String {
    values.iter().fold(template.to_owned(), |text, (name, value)| {
        text.replace(&format!("{{{{{name}}}}}"), &value.to_string())
    })
}
