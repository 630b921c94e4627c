//! Where a node's API is.

use std::fmt;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::str::FromStr;

use reqwest::Url;

/// The base URL of a node's API.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NodeUrl(Url);

impl NodeUrl {
    /// Where this machine reaches an API that listens on `address`.
    pub fn of_listener(mut address: SocketAddr) -> Self {
        match address.ip() {
            IpAddr::V4(Ipv4Addr::UNSPECIFIED) => address.set_ip(Ipv4Addr::LOCALHOST.into()),
            IpAddr::V6(Ipv6Addr::UNSPECIFIED) => address.set_ip(Ipv6Addr::LOCALHOST.into()),
            _ => {}
        }
        // A URL has no place for an IPv6 scope.
        let address = SocketAddr::new(address.ip(), address.port());
        address.to_string().parse().expect("an IP address and port make a URL")
    }

    pub(super) fn is_https(&self) -> bool {
        self.0.scheme() == "https"
    }

    pub(super) fn is_loopback(&self) -> bool {
        let host = self.0.host_str().unwrap_or_default();
        let numeric = host.trim_matches(['[', ']']).parse::<IpAddr>();
        host == "localhost" || numeric.is_ok_and(|address| address.is_loopback())
    }
}

/// Text that is not a [`NodeUrl`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}; a node's URL has the form http://HOST:PORT or https://HOST:PORT")]
pub struct BadNodeUrl(String);

impl FromStr for NodeUrl {
    type Err = BadNodeUrl;

    fn from_str(text: &str) -> Result<Self, BadNodeUrl> {
        let scheme = if text.contains("://") { "" } else { "http://" };
        let url =
            Url::parse(&format!("{scheme}{text}")).map_err(|why| BadNodeUrl(why.to_string()))?;
        if !matches!(url.scheme(), "http" | "https") {
            return Err(BadNodeUrl("only HTTP and HTTPS are supported".into()));
        }
        if url.query().is_some() || url.fragment().is_some() {
            return Err(BadNodeUrl("it has a query or a fragment".into()));
        }
        // URLs are shown in errors and reports.
        if !url.username().is_empty() || url.password().is_some() {
            return Err(BadNodeUrl("it has a user or a password, and a node takes a token".into()));
        }
        Ok(Self(url))
    }
}

/// Without a slash at the end, so that a path can follow.
impl fmt::Display for NodeUrl {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(self.0.as_str().trim_end_matches('/'))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_url_holds_no_secret() {
        let refusal = "https://me:hunter2@node:7401".parse::<NodeUrl>().unwrap_err().to_string();
        assert!(refusal.contains("token") && !refusal.contains("hunter2"), "{refusal}");
        assert_eq!("node:7401".parse::<NodeUrl>().unwrap().to_string(), "http://node:7401");
    }
}
