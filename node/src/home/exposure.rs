//! Who can reach the API, and whether the operator has meant that.

use anyhow::{Result, ensure};
use reqwest::Url;

use super::ApiConfig;

impl ApiConfig {
    /// Whether it speaks HTTPS.
    pub fn has_tls(&self) -> bool {
        !self.tls_certificate.is_empty()
    }

    /// Refuses to listen beyond loopback without TLS and tokens, unless each lack is allowed.
    pub fn check_exposure(&self) -> Result<()> {
        let mut remedies = Vec::new();
        if !self.has_tls() && !self.allow_plaintext {
            remedies.push(
                "set api.tls_certificate and api.tls_key, or api.allow_plaintext = true if the \
                 network or a proxy protects the traffic",
            );
        }
        if self.token_hashes.is_empty() && !self.allow_anonymous {
            remedies.push(
                "add to api.token_hashes what `quorate token --out FILE` prints, or set \
                 api.allow_anonymous = true if whoever reaches the port may use it",
            );
        }
        ensure!(
            self.listen.ip().to_canonical().is_loopback() || remedies.is_empty(),
            "{} is beyond loopback, and the API is not protected. In config.toml:\n- {}",
            self.listen,
            remedies.join("\n- ")
        );
        Ok(())
    }

    /// Checks the form of the keys that say who gets in.
    pub(super) fn check_access(&self) -> Result<()> {
        ensure!(
            self.tls_certificate.is_empty() == self.tls_key.is_empty(),
            "api.tls_certificate and api.tls_key go together; set both or neither"
        );
        ensure!(
            !self.allow_anonymous || self.token_hashes.is_empty(),
            "api.token_hashes asks every client for a token, and api.allow_anonymous asks none; \
             remove one of them"
        );
        for origin in &self.allowed_origins {
            let url = Url::parse(origin).ok().filter(|url| url.scheme().starts_with("http"));
            let form = url.map(|url| url.origin().ascii_serialization());
            let form = form.filter(|form| form != "null" && !form.contains('*'));
            ensure!(
                form.as_ref() == Some(origin),
                "api.allowed_origins: {origin:?} is not an origin as browsers send it; write one \
                 like {:?}, with no path or wildcard",
                form.as_deref().unwrap_or("https://app.example")
            );
        }
        for host in &self.allowed_hosts {
            let allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte);
            ensure!(
                !host.is_empty() && host.bytes().all(allowed),
                "api.allowed_hosts: {host:?} is not a host name; write one like \"node.example\", \
                 with no scheme, port or wildcard"
            );
        }
        Ok(())
    }
}
