//! The API's certificate.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::SystemTime;

use anyhow::{Context, Result};
use rustls::ServerConfig;
use tokio_rustls::TlsAcceptor;

use crate::home::{ApiConfig, pem};

/// Follows the certificate's files, so that a renewal needs no restart.
pub(super) struct Tls {
    certificate: PathBuf,
    key: PathBuf,
    loaded: Mutex<(Stamps, TlsAcceptor)>,
}

/// When each file was last changed.
type Stamps = [Option<SystemTime>; 2];

impl Tls {
    /// `None` if `config` names no certificate. Its paths are relative to `home`.
    pub fn load(config: &ApiConfig, home: &Path) -> Result<Option<Self>> {
        if !config.has_tls() {
            return Ok(None);
        }
        let (certificate, key) = (home.join(&config.tls_certificate), home.join(&config.tls_key));
        let loaded = Mutex::new((stamps(&certificate, &key), acceptor(&certificate, &key)?));
        Ok(Some(Self { certificate, key, loaded }))
    }

    /// With the latest pair of files that was valid.
    pub fn acceptor(&self) -> TlsAcceptor {
        self.loaded.lock().unwrap_or_else(PoisonError::into_inner).1.clone()
    }

    /// Reads the files again if either has changed. It blocks.
    pub fn refresh(&self) {
        let loaded = || self.loaded.lock().unwrap_or_else(PoisonError::into_inner);
        let now = stamps(&self.certificate, &self.key);
        if std::mem::replace(&mut loaded().0, now) == now {
            return;
        }
        match acceptor(&self.certificate, &self.key) {
            Ok(renewed) => {
                loaded().1 = renewed;
                tracing::info!("the API has a new certificate");
            }
            Err(cause) => tracing::warn!("the API keeps its old certificate: {cause:#}"),
        }
    }
}

fn stamps(certificate: &Path, key: &Path) -> Stamps {
    [certificate, key].map(|path| path.metadata().and_then(|file| file.modified()).ok())
}

fn acceptor(certificate: &Path, key: &Path) -> Result<TlsAcceptor> {
    let chain = pem::certificates(certificate).context("api.tls_certificate")?;
    let secret = pem::private_key(key).context("api.tls_key")?;
    let mut config = ServerConfig::builder_with_provider(Arc::new(pem::crypto()))
        .with_safe_default_protocol_versions()?
        .with_no_client_auth()
        .with_single_cert(chain, secret)
        .with_context(|| {
            format!(
                "api.tls_key: {} must be the key of the first certificate in {}",
                key.display(),
                certificate.display()
            )
        })?;
    config.alpn_protocols = vec![b"http/1.1".to_vec()];
    Ok(Arc::new(config).into())
}
