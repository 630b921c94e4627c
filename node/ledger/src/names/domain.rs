//! The one spelling of each domain name.

use std::fmt;
use std::str::FromStr;

use bincode::{Decode, Encode};
use idna::uts46::{AsciiDenyList, DnsLength, Hyphens, Uts46};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
// These hold the Unicode tables, which are the chain's rule. They are named only to pin them.
use {icu_normalizer_data as _, icu_properties_data as _, idna_adapter as _};

const MAX_BYTES: usize = 253;
const MAX_LABEL_BYTES: usize = 63;
/// Room for the longest name in any script. Nothing longer is looked at.
const MAX_INPUT_BYTES: usize = 4096;

/// A domain name in its normal form: lower-case ASCII, with punycode and no trailing dot.
#[derive(
    Clone,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Encode,
    Decode,
    Serialize,
    Deserialize,
    JsonSchema,
)]
#[serde(try_from = "String")]
pub struct DomainName(String);

/// Why text is not a domain name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum BadDomain {
    /// There is no label.
    #[error("the domain is empty")]
    Empty,
    /// A dot comes first, or follows another.
    #[error("the domain has an empty label; remove the extra dot")]
    EmptyLabel,
    /// It is too long as a whole.
    #[error("the domain is longer than {MAX_BYTES} bytes in its ASCII form")]
    TooLong,
    /// A label has this many bytes.
    #[error("a label of the domain has {0} bytes in ASCII, and the limit is {MAX_LABEL_BYTES}")]
    LongLabel(usize),
    /// No name may have this character.
    #[error("a domain has only letters, digits, hyphens and dots, and this one has {0:?}")]
    Character(char),
    /// A hyphen is first or last in a label.
    #[error("a label of the domain begins or ends with a hyphen")]
    Hyphen,
    /// A label after `xn--` does not decode to a valid one.
    #[error("a label of the domain begins with `xn--` but is not the punycode of a valid label")]
    Punycode,
    /// Its characters may each be used, but not in this order.
    #[error("the domain breaks IDNA's rules for combining marks, joiners or right-to-left text")]
    Context,
    /// A transaction carries another spelling.
    #[error("the domain is not in its normal form: lower-case ASCII with no trailing dot")]
    NotNormal,
}

fn to_ascii(text: &str, hyphens: Hyphens) -> Option<String> {
    let mapped =
        Uts46::new().to_ascii(text.as_bytes(), AsciiDenyList::STD3, hyphens, DnsLength::Ignore);
    mapped.ok().map(String::from)
}

/// The library says only that a name is invalid.
fn diagnose(text: &str) -> BadDomain {
    let refused = |text: &str| to_ascii(text, Hyphens::Allow).is_none();
    // Some are valid only after a letter, or only in right-to-left text.
    let never_valid = |letter: &char| {
        ["", "a", "\u{5d0}"].iter().all(|before| refused(&format!("{before}{letter}")))
    };
    let is_false_punycode = |label: &str| label.starts_with("xn--") && refused(label);
    if let Some(letter) = text.chars().find(never_valid) {
        BadDomain::Character(letter)
    } else if text.to_ascii_lowercase().split('.').any(is_false_punycode) {
        BadDomain::Punycode
    } else if refused(text) {
        BadDomain::Context
    } else {
        BadDomain::Hyphen
    }
}

impl FromStr for DomainName {
    type Err = BadDomain;

    /// Normalises by UTS 46, non-transitional, with the rules of STD 3.
    fn from_str(text: &str) -> Result<Self, BadDomain> {
        if text.len() > MAX_INPUT_BYTES {
            return Err(BadDomain::TooLong);
        }
        let mut name = to_ascii(text, Hyphens::CheckFirstLast).ok_or_else(|| diagnose(text))?;
        // Only now, since other scripts' full stops have become dots.
        if name.ends_with('.') {
            name.pop();
        }
        let fault = |label: &str| match label.len() {
            0 => Some(BadDomain::EmptyLabel),
            1..=MAX_LABEL_BYTES => None,
            bytes => Some(BadDomain::LongLabel(bytes)),
        };
        match name.len() {
            0 => Err(BadDomain::Empty),
            1..=MAX_BYTES => {
                let fault = name.split('.').find_map(fault);
                fault.map_or(Ok(Self(name)), Err)
            }
            _ => Err(BadDomain::TooLong),
        }
    }
}

impl TryFrom<String> for DomainName {
    type Error = BadDomain;

    fn try_from(text: String) -> Result<Self, BadDomain> {
        text.parse()
    }
}

impl DomainName {
    /// The normal form.
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// The name as people write it.
    pub fn to_unicode(&self) -> String {
        idna::domain_to_unicode(&self.0).0
    }

    /// Decoding from bytes takes any text, so what a stranger sent must pass this.
    pub(super) fn check(&self) -> Result<(), BadDomain> {
        let is_normal = self.0.is_ascii() && self.0.parse::<Self>()? == *self;
        is_normal.then_some(()).ok_or(BadDomain::NotNormal)
    }
}

impl fmt::Display for DomainName {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(&self.0)
    }
}
