use quorate::home::ApplicationKind::{Ledger, Records};
use quorate::home::{Config, Token, TokenGrant};
use reqwest::Method;

use crate::batches::records;
use crate::description::operations;
use crate::fixture::*;

const APP: &str = "https://app.example";

async fn with_headers(node: &TestNode, method: Method, headers: &[(&str, &str)]) -> Reply {
    let request = match method {
        Method::POST => node.request(method, "/v1/transactions").body(records(0..1).remove(0)),
        _ => node.request(method, "/v1/status"),
    };
    Reply::to(headers.iter().fold(request, |request, (name, value)| request.header(*name, *value)))
        .await
}

#[test]
fn beyond_loopback_each_lack_of_protection_must_be_allowed() {
    let hashes = format!("token_hashes = [\"{}\"]", Token::generate().hash());
    let tls = "tls_certificate = \"c\"\ntls_key = \"k\"";
    let refusal = |listen: &str, lines: &[&str]| {
        let text = format!("[api]\nlisten = \"{listen}:1\"\n{}", lines.join("\n"));
        let checked = Config::parse(&text).unwrap().api.check_exposure();
        let message = checked.err().map(|error| error.to_string()).unwrap_or_default();
        (message.contains("allow_plaintext"), message.contains("allow_anonymous"))
    };
    for listen in ["127.0.0.1", "127.0.0.9", "[::1]", "[::ffff:127.0.0.1]"] {
        assert_eq!(refusal(listen, &[]), (false, false));
    }
    for listen in ["0.0.0.0", "[::]", "192.0.2.1"] {
        for (privacy, lacks_tls) in [("", true), (tls, false), ("allow_plaintext = true", false)] {
            for (login, lacks_tokens) in
                [("", true), (&hashes, false), ("allow_anonymous = true", false)]
            {
                assert_eq!(refusal(listen, &[privacy, login]), (lacks_tls, lacks_tokens));
            }
        }
    }
}

#[test]
fn a_setting_that_could_not_work_is_named() {
    let both = format!("allow_anonymous = true\ntoken_hashes = [\"{}\"]", Token::generate().hash());
    for (line, cause) in [
        ("tls_key = \"k\"", "both or neither"),
        (&both, "remove one"),
        ("token_hashes = [\"secret\"]", "64 hex digits"),
        ("allowed_origins = [\"*\"]", "wildcard"),
        ("allowed_origins = [\"null\"]", "allowed_origins"),
        ("allowed_origins = [\"https://*.example\"]", "wildcard"),
        ("allowed_origins = [\"https://A.example:443/\"]", "like \"https://a.example\""),
        ("allowed_hosts = [\"a.example:7401\"]", "no scheme, port"),
    ] {
        let message = format!("{:#}", Config::parse(&format!("[api]\n{line}")).unwrap_err());
        assert!(message.contains(cause), "{message}");
    }
}

#[tokio::test]
async fn with_tokens_only_the_routes_described_as_open_are() {
    let [general, tenant, stranger] = [(); 3].map(|()| Token::generate());
    let node = TestNode::alone(Ledger, |config| {
        config.api.token_hashes = vec![general.hash()];
        config.tokens = vec![TokenGrant { dataspace: 1, hash: tenant.hash() }];
    })
    .await;
    for (method, path, operation) in operations() {
        let request = || node.request(method.clone(), &path.replace(['{', '}'], ""));
        if operation.get("security").is_some() {
            assert!(!path.starts_with("/v1/") && path != "/metrics", "{path} is open");
            assert_ne!(in_time(request().send()).await.unwrap().status(), 401, "{path}");
            continue;
        }
        let refusal = Reply::to(request()).await;
        assert_eq!(refusal.headers["www-authenticate"], "Bearer");
        refusal.problem(401, "unauthorized", "--token");
        for wrong in [stranger.secret(), general.hash().to_string(), "short".to_owned()] {
            Reply::to(request().bearer_auth(wrong)).await.problem(401, "unauthorized", "not list");
        }
    }
    for token in [general, tenant] {
        let request = node.request(Method::GET, "/v1/blocks/0").header("host", "any.example");
        Reply::to(request.bearer_auth(token.secret())).await.ok();
    }
    node.stop().await;
}

#[tokio::test]
async fn a_name_that_is_not_listed_is_refused() {
    let listed = |config: &mut Config| config.api.allowed_hosts = vec!["node.example".to_owned()];
    let node = TestNode::stuck(Records, listed).await;
    for host in ["localhost:1", "127.0.0.1", "[::1]:7401", "NODE.example:80"] {
        with_headers(&node, Method::GET, &[("host", host)]).await.ok();
    }
    for host in ["other.example", "localhost.example", "127.0.0.1.example", "node.example.net"] {
        let reply = with_headers(&node, Method::GET, &[("host", host)]).await;
        reply.problem(403, "forbidden", "allowed_hosts");
    }
    node.stop().await;
}

#[tokio::test]
async fn by_default_only_the_nodes_own_pages_get_in() {
    let node = TestNode::stuck(Records, |_| {}).await;
    let own = format!("http://{}", node.address);
    let rebound = [("host", "app.example"), ("origin", APP), ("sec-fetch-site", "same-origin")];
    for headers in [
        &[("origin", APP)][..],
        &[("origin", "null")],
        &[("origin", "http://127.0.0.1:1"), ("sec-fetch-site", "same-site")],
        &[("sec-fetch-site", "cross-site"), ("sec-fetch-dest", "image")],
        &rebound,
    ] {
        for method in [Method::GET, Method::POST] {
            let reply = with_headers(&node, method, headers).await;
            assert!(!reply.headers.contains_key("access-control-allow-origin"));
            reply.problem(403, "forbidden", "api.allowed_");
        }
    }
    let link = [("sec-fetch-site", "cross-site"), ("sec-fetch-dest", "document")];
    let reply = with_headers(&node, Method::GET, &link).await;
    assert_eq!(reply.headers["x-content-type-options"], "nosniff");
    assert_eq!(reply.ok()["pending"], 0);
    with_headers(&node, Method::POST, &[("origin", &own)]).await.with_status(202);
    node.stop().await;
}

#[tokio::test]
async fn a_listed_origin_gets_its_preflight_and_can_read_refusals() {
    let token = Token::generate();
    let node = TestNode::stuck(Records, |config| {
        config.api.allowed_origins = vec![APP.to_owned()];
        config.api.token_hashes = vec![token.hash()];
    })
    .await;
    let preflight = async |origin| {
        let request = node.request(Method::OPTIONS, "/v1/transactions").header("origin", origin);
        in_time(request.header("access-control-request-method", "POST").send()).await.unwrap()
    };
    let answer = preflight(APP).await.error_for_status().unwrap();
    assert_eq!(answer.headers()["access-control-allow-origin"], APP);
    let allowed = &answer.headers()["access-control-allow-headers"];
    assert_eq!(allowed, "authorization,content-type,last-event-id");
    let answer = preflight("https://other.example").await;
    assert!(!answer.headers().contains_key("access-control-allow-origin"));

    let bearer = format!("Bearer {}", token.secret());
    for (authorization, status) in [("", 401), (&bearer, 202)] {
        let headers = [("origin", APP), ("authorization", authorization)];
        let reply = with_headers(&node, Method::POST, &headers).await;
        assert_eq!(reply.headers["access-control-allow-origin"], APP);
        reply.with_status(status);
    }
    node.stop().await;
}
