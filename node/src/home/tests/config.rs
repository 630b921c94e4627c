use std::time::Duration;

use quorate_actors::Settings;

use super::*;

#[test]
fn an_empty_file_gives_the_defaults() {
    let config = Config::parse("").unwrap();
    assert_eq!(config.settings(), Settings::default());
    assert!(config.api.listen.ip().is_loopback());
}

#[test]
fn the_generated_file_reads_back_and_explains_each_key() {
    let mut config = Config::default();
    config.api.listen = "[::1]:9".parse().unwrap();
    config.peers.push(PeerConfig { key: key(1).public_key(), address: Some("a.example:1".into()) });
    config.peers.push(PeerConfig { key: key(2).public_key(), address: None });
    let text = config.to_toml();
    assert_eq!(Config::parse(&text).unwrap(), config);

    let lines: Vec<_> = text.lines().take_while(|line| *line != "[[peers]]").collect();
    // Read only now, so that the tests also compile from the package, which has no manual.
    let manual = concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/configuration.md");
    let manual = std::fs::read_to_string(manual).unwrap();
    for pair in lines.windows(2).filter(|pair| !pair[1].starts_with('#')) {
        let Some((key, _)) = pair[1].split_once(" = ") else { continue };
        assert!(pair[0].starts_with("# "), "{key} has no comment");
        assert!(manual.contains(&format!("{key}`")), "{key} is not in the manual");
    }
}

#[test]
fn every_setting_reaches_the_actors() {
    let text = "version = 1\n[consensus]\nview_timeout_ms = 20\nmax_view_timeout_ms = 30\n\
                min_block_time_ms = 10\nheartbeat_ms = 40\n\
                [guests]\ntransactions_per_second = 7\n\
                [mempool]\nmax_transactions = 5000\nmax_bytes = 20_000_000\n\
                [broadcast]\nmax_bytes = 30_000_000\nsession_lifetime_ms = 6000\n";
    let expected = Settings {
        view_timeout: Duration::from_millis(20),
        max_view_timeout: Duration::from_millis(30),
        min_block_time: Duration::from_millis(10),
        heartbeat: Some(Duration::from_millis(40)),
        mempool_transactions: 5_000,
        mempool_bytes: 20_000_000,
        broadcast_bytes: 30_000_000,
        broadcast_lifetime: Duration::from_secs(6),
        guest_transactions_per_second: 7,
    };
    assert_eq!(Config::parse(text).unwrap().settings(), expected);
}

#[test]
fn mistakes_are_named() {
    let peer = |rest: &str| format!("[[peers]]\nkey = \"{}\"\n{rest}\n", key(1).public_key());
    let cases: &[(&str, &[&str])] = &[
        ("[api]\n\nlisen = 1", &["line 3", "unknown field `lisen`"]),
        ("[apis]", &["line 1", "`apis`"]),
        ("[api]\nheartbeat_ms = 5", &["line 2", "`heartbeat_ms` belongs under [consensus]"]),
        ("listen = \"127.0.0.1:1\"", &["line 1", "belongs under [network] or [api]"]),
        (&peer("max_bytes = 1"), &["line 3", "belongs under [mempool]"]),
        ("[consensus]\nview_timeout_ms = \"1s\"", &["line 2", "view_timeout_ms"]),
        ("[consensus]\nview_timeout_ms = 0", &["consensus.view_timeout_ms is 0", "from 10 to"]),
        ("[consensus]\nview_timeout_ms = 40000", &["at most max_view_timeout_ms"]),
        ("[consensus]\nmin_block_time_ms = 1000", &["less than view_timeout_ms"]),
        ("[api]\nmax_request_bytes = 1000", &["max_request_bytes is 1000", "to 68719476736"]),
        ("version = 2", &["version 2"]),
        (&peer("address = \"http://a.example:1\""), &["peers[0]", "host:port"]),
        (&peer("address = \"a.example\""), &["peers[0]", "host:port"]),
        (&peer(&peer("")), &["peers[1]", "twice"]),
        (&format!("[[peers]]\nkey = \"{WEAK_KEY}\""), &["peers[0]", "not a usable"]),
    ];
    for (text, parts) in cases {
        assert_refused(Config::parse(text), parts);
    }
}

#[test]
fn a_file_saved_on_windows_reads_the_same() {
    let dir = tempfile::tempdir().unwrap();
    let path = dir.path().join(CONFIG_FILE);
    let text = "\u{feff}[consensus]\r\nheartbeat_ms = 7\r\n";
    let utf16: Vec<_> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [text.as_bytes(), &utf16] {
        fs::write(&path, bytes).unwrap();
        assert_eq!(Config::read(&path).unwrap().consensus.heartbeat_ms, 7);
    }
    fs::write(&path, b"# caf\xe9\n").unwrap();
    assert_refused(Config::read(&path), &["config.toml", "save it as UTF-8"]);
}
