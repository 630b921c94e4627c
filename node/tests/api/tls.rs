use std::fs;
use std::net::SocketAddr;
use std::path::Path;
use std::time::Duration;

use quorate::api::json::TransactionStatus;
use quorate::client::{Authorities, Client, ClientError};
use quorate::home::ApplicationKind::Ledger;
use quorate::home::{Config, Home, Token};
use quorate::run::{BoundNode, RunOptions};
use tempfile::TempDir;
use tokio::io::AsyncReadExt;
use tokio::net::TcpStream;

use crate::fixture::*;

fn home_with_tls(adjust: impl FnOnce(&mut Config)) -> TempDir {
    home(Ledger, 1, |config| {
        config.api.tls_certificate = "api.crt".to_owned();
        config.api.tls_key = "api.key".to_owned();
        adjust(config);
    })
}

/// Gives the home a new certificate for `name`, and returns the trust in it.
fn certify(home: &Path, name: &str) -> Authorities {
    let made = rcgen::generate_simple_self_signed([name.to_owned()]).unwrap();
    fs::write(home.join("api.key"), made.signing_key.serialize_pem()).unwrap();
    fs::write(home.join("api.crt"), made.cert.pem()).unwrap();
    Authorities::read(&home.join("api.crt")).unwrap()
}

fn client(address: SocketAddr, authorities: &Authorities) -> Client {
    Client::trusting([format!("https://{address}").parse().unwrap()], authorities).unwrap()
}

async fn bind(home: &TempDir) -> anyhow::Result<BoundNode> {
    BoundNode::bind(Home::load(home.path())?).await
}

#[tokio::test]
async fn a_client_with_the_certificate_and_a_token_commits_across_a_renewal() {
    let token = Token::generate();
    let home = home_with_tls(|config| config.api.token_hashes = vec![token.hash()]);
    let old = certify(home.path(), "127.0.0.1");
    let bound = bind(&home).await.unwrap();
    let address = bound.api_address();
    let commit = async |authorities: &Authorities| {
        let client = client(address, authorities).with_token(Some(token.clone()));
        let reply = client.commit(sign(put("a", "b")).into(), Duration::from_secs(60)).await;
        assert_eq!(reply.unwrap().status, TransactionStatus::Committed);
    };
    let checks = async {
        commit(&old).await;
        let reader = client(address, &old).with_token(Some(token.clone()));
        let blocks = reader.blocks(Default::default()).await.unwrap().blocks;
        let height = blocks.iter().find(|block| block.transaction_count == 1).unwrap().height;
        let page = reader.block_transactions(height, Default::default()).await.unwrap();
        assert_eq!(page.transactions[0].transaction.receipt.as_ref().unwrap().versions, [1]);
        let refusal = client(address, &old).status().await.unwrap_err();
        assert_eq!(refusal.problem().unwrap().status, 401);
        let plain = Client::new([format!("http://{address}").parse().unwrap()]).unwrap();
        assert!(plain.ready().await.unwrap_err().to_string().contains("https://"));

        let new = certify(home.path(), "127.0.0.1");
        eventually(async || client(address, &new).ready().await.is_ok()).await;
        commit(&new).await;
        let stale = client(address, &old).ready().await.unwrap_err();
        assert!(matches!(stale, ClientError::Untrusted { .. }), "{stale}");
    };
    bound.run(RunOptions::default(), checks).await.unwrap();
}

#[tokio::test]
async fn a_certificate_for_another_name_is_refused() {
    let home = home_with_tls(|_| {});
    let authorities = certify(home.path(), "other.example");
    let bound = bind(&home).await.unwrap();
    let error = client(bound.api_address(), &authorities).ready().await.unwrap_err();
    assert!(!error.is_transient() && error.to_string().contains("other.example"), "{error}");
}

#[tokio::test]
async fn a_handshake_that_never_comes_is_ended() {
    let home = home_with_tls(|config| config.api.request_timeout_ms = 100);
    certify(home.path(), "127.0.0.1");
    let bound = bind(&home).await.unwrap();
    let mut silent = TcpStream::connect(bound.api_address()).await.unwrap();
    assert_eq!(in_time(silent.read(&mut [0])).await.unwrap(), 0);
}

#[tokio::test]
async fn unusable_files_stop_the_start_and_are_named() {
    let home = home_with_tls(|_| {});
    let refused = async |causes: [&str; 2]| {
        let message = format!("{:#}", bind(&home).await.err().unwrap());
        assert!(causes.iter().all(|cause| message.contains(cause)), "{message}");
    };
    let (certificate, key) = (home.path().join("api.crt"), home.path().join("api.key"));
    refused(["api.tls_certificate", "can't read"]).await;
    certify(home.path(), "127.0.0.1");
    let other_key = fs::read(&key).unwrap();
    certify(home.path(), "127.0.0.1");
    fs::write(&key, &other_key).unwrap();
    refused(["api.tls_key", "must be the key of"]).await;
    fs::copy(&certificate, &key).unwrap();
    refused(["api.tls_key", "no private key"]).await;
    fs::write(&certificate, other_key).unwrap();
    refused(["api.tls_certificate", "BEGIN CERTIFICATE"]).await;
}
