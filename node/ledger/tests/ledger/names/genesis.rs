//! Names that a chain starts with, and listing them again.

use quorate_ledger::{ImportedNames, Listing, NameStatus};

use super::*;

fn listing(name: &str) -> Listing {
    let claim = |who, timestamp: u64| json!({"claimant": key(who), "timestamp": timestamp, "hash": name.repeat(usize::from(who)), "ssl": true, "clients": [{"port": 80}]});
    let vote = json!({"voter": key(1), "claimant": key(10), "timestamp": 5});
    parse(json!({"domain": name, "claims": [claim(10, u64::MAX), claim(20, 7)], "votes": [vote]}))
}

fn importing(listings: &[Listing]) -> NamesGenesis {
    NamesGenesis {
        imported: Some(ImportedNames::pack(listings).unwrap()),
        ..founding(json!({}), 1..=4)
    }
}

#[test]
fn imported_names_resolve_and_are_older_than_any_live_claim() {
    let mut bench = Bench::new(importing(&[listing(DOMAIN)]));
    assert_eq!((bench.resolve(DOMAIN).owner, bench.counts()), (Some(key(20)), (1, 2, 1)));
    bench.block([claim(5), unclaim_on(DOMAIN, 20)]);
    assert_eq!(bench.resolve(DOMAIN).owner, Some(key(10)));
    bench.block([vote(2, 10)]);
    assert_eq!(bench.resolve(DOMAIN).status, NameStatus::Resolved);
}

#[test]
fn the_pages_give_each_domain_once_and_nothing_else() {
    let listings: Vec<_> = (0..1_500).map(|number| listing(&format!("n{number:04}"))).collect();
    let names = importing(&listings);
    assert!(names.imported.as_ref().unwrap().listings().eq(listings.clone()));
    let reader = Bench::new(names).ledger.reader();
    let (mut found, mut next, mut pages) = (Vec::new(), Some(0), 0);
    while let Some(from) = next {
        let page = reader.names().page(from).unwrap();
        found.extend(page.domains);
        (next, pages) = (page.next.map(|next| next.parse().unwrap()), pages + 1);
    }
    found.sort_by(|a, b| a.domain.cmp(&b.domain));
    assert!(found == listings && pages > 1, "{} domains on {pages} pages", found.len());
}

#[test]
fn packed_names_are_checked_and_hashed() {
    let names = importing(&[listing("a"), listing("b")]);
    let written = json!(names);
    assert_eq!(parse::<NamesGenesis>(written.clone()), names);
    assert_ne!(importing(&[listing("a"), listing("c")]).digest(), names.digest());
    let reordered = NamesGenesis { voters: [4, 2, 3, 1].map(key).into(), ..names.clone() };
    assert_eq!(reordered.digest(), names.digest());

    assert_names(ImportedNames::pack(&[listing("b"), listing("a")]).unwrap_err(), "damaged");
    let text = written["imported"].as_str().unwrap();
    for cut in [&text[..text.len() - 8], &text[..20], "!", ""] {
        assert_names(serde_json::from_value::<ImportedNames>(cut.into()).unwrap_err(), "damaged");
    }
}
