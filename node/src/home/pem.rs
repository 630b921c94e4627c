//! The PEM files of the API's TLS.

use std::path::Path;

use anyhow::{Context, Result, anyhow, ensure};
use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};

use super::files;

/// Room for a system's whole bundle of authorities.
const MAX_FILE_BYTES: u64 = 4 << 20;

/// The ciphers, which are those of the library that links to peers use.
#[expect(deprecated, reason = "it lacks post-quantum key exchange, and its successor needs cmake")]
pub(crate) fn crypto() -> CryptoProvider {
    rustls::crypto::ring::default_provider()
}

/// All certificates in a file, in order. There is at least one.
pub(crate) fn certificates(path: &Path) -> Result<Vec<CertificateDer<'static>>> {
    let (text, shown) = (files::read_text(path, MAX_FILE_BYTES)?, path.display());
    let all: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(text.as_bytes()).collect();
    let all =
        all.ok().with_context(|| format!("{shown} is not valid PEM; copy it again, whole"))?;
    ensure!(!all.is_empty(), "{shown} has no line `-----BEGIN CERTIFICATE-----`; it must be PEM");
    Ok(all)
}

/// The first private key in a file.
pub(crate) fn private_key(path: &Path) -> Result<PrivateKeyDer<'static>> {
    let text = files::read_text(path, MAX_FILE_BYTES)?;
    // The parser's own error may quote a line of the secret.
    PrivateKeyDer::from_pem_slice(text.as_bytes())
        .map_err(|_| anyhow!("{} has no private key in PEM without a passphrase", path.display()))
}
