//! Whom a client trusts at an `https` URL.

use std::path::Path;

use anyhow::{Context, Result};
use reqwest::{Certificate, ClientBuilder};

use super::NodeUrl;
use crate::home::pem;

/// The certificates that vouch for nodes. The default is the system's.
#[derive(Clone, Debug, Default)]
pub struct Authorities(Option<Vec<Certificate>>);

impl Authorities {
    /// Only those in a PEM file: a private authority's, or the nodes' own self-signed ones.
    pub fn read(path: &Path) -> Result<Self> {
        let all = pem::certificates(path)?;
        let all = all.iter().map(|der| Certificate::from_der(der)).collect::<Result<_, _>>();
        all.map(Some).map(Self).with_context(|| path.display().to_string())
    }

    pub(super) fn builder_for(&self, url: &NodeUrl) -> ClientBuilder {
        match &self.0 {
            Some(certificates) => builder().tls_certs_only(certificates.clone()),
            None if url.is_https() => builder(),
            None => plain_http(),
        }
    }
}

/// Starts an HTTP client that trusts no certificate, and so needs none on the system.
/// `reqwest::Client::builder()` alone panics, because this build leaves it the choice of ciphers.
pub fn plain_http() -> ClientBuilder {
    builder().tls_certs_only([])
}

fn builder() -> ClientBuilder {
    // It fails if the process has chosen already, and that choice stands.
    let _ = pem::crypto().install_default();
    reqwest::Client::builder()
}
