//! Domains, thresholds and clients, as people write them.

use quorate_ledger::{BadDomain, Clients, Threshold};

use super::*;

#[test]
fn spellings_of_one_name_are_one_name() {
    for (normal, spellings) in [
        (
            "example.p2p",
            &["Example.P2P", "example.p2p.", "ｅｘａｍｐｌｅ。p2p。", "exam\u{ad}ple.p2p"][..],
        ),
        (
            "xn--bcher-kva.p2p",
            &["bücher.p2p", "BÜCHER.p2p.", "bu\u{308}cher.p2p", "XN--BCHER-KVA.p2p"],
        ),
        ("xn--fa-hia.de", &["faß.de"]),
        ("xn--r8jz45g.xn--zckzah", &["例え.テスト"]),
        ("ab--c.123", &[]),
        ("solo", &["SOLO."]),
    ] {
        for spelling in spellings.iter().chain([&normal]) {
            assert_eq!(domain(spelling).as_str(), normal);
        }
    }
    assert_eq!(domain("xn--bcher-kva.p2p").to_unicode(), "bücher.p2p");
    let longest = format!("{0}.{0}.{0}.{1}.", "a".repeat(63), "a".repeat(61));
    assert_eq!(domain(&longest).as_str().len(), 253);
}

#[test]
fn an_invalid_name_is_refused_with_the_reason() {
    let (long_label, too_long) = ("a".repeat(64), "a.".repeat(127) + "a");
    for (text, reason) in [
        ("", BadDomain::Empty),
        (".", BadDomain::Empty),
        ("a..b", BadDomain::EmptyLabel),
        (".a", BadDomain::EmptyLabel),
        ("a..", BadDomain::EmptyLabel),
        (&long_label, BadDomain::LongLabel(64)),
        (&too_long, BadDomain::TooLong),
        ("a b", BadDomain::Character(' ')),
        ("a_b", BadDomain::Character('_')),
        ("a:b", BadDomain::Character(':')),
        ("*.ü", BadDomain::Character('*')),
        ("a\u{fffd}", BadDomain::Character('\u{fffd}')),
        ("-a.b", BadDomain::Hyphen),
        ("a-.b", BadDomain::Hyphen),
        ("xn--0.b", BadDomain::Punycode),
        ("\u{308}a", BadDomain::Context),
        ("a\u{5d0}", BadDomain::Context),
    ] {
        assert_eq!(text.parse::<DomainName>(), Err(reason), "{text:?}");
    }
}

#[test]
fn a_threshold_is_exact_and_has_one_form() {
    for (written, form) in [
        (json!(0.5), json!(0.5)),
        (json!("2/4"), json!(0.5)),
        (json!(".50"), json!(0.5)),
        (json!("4/6"), json!("2/3")),
        (json!(0.000000001), json!(1e-9)),
        (json!(1), json!(1.0)),
    ] {
        let share: Threshold = parse(written);
        assert_eq!((json!(share), parse::<Threshold>(form.clone())), (form, share));
    }
    for text in ["", ".", "1.01", "-0.5", "50", "0,5", "1/0", "0/0", "3/2", "NaN", "0.1234567891"] {
        assert_names(text.parse::<Threshold>().unwrap_err(), "from 0 to 1");
    }
}

#[test]
fn clients_are_a_bounded_list_with_one_form() {
    let read = |text: &str| serde_json::from_str::<Clients>(text);
    assert_eq!(
        read(r#"[ {"b": -1, "a": "\u0041"} ]"#).unwrap(),
        read(r#"[{"a":"A","b":-1}]"#).unwrap()
    );
    let (deep, large) = ("[".repeat(9) + &"]".repeat(9), json!(["a".repeat(4093)]).to_string());
    for (text, cause) in
        [("{}", "list"), ("[1.5]", "whole"), (&deep, "deep"), (&large, "have 4097")]
    {
        assert_names(read(text).unwrap_err(), cause);
    }
}
