//! Settings for mapping a catalogue's records and for harvesting them.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use regex::Regex;
use serde::{Deserialize, Serialize};
use serde_with::{DeserializeFromStr, SerializeDisplay};

use crate::base::settings_lists;
use crate::catalog::normalize_url;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct RecordSettings {
    pub id_field: Option<MarcFieldRef>,
    pub id_pattern: Option<IdExtractor>,
    pub id_template: Option<IdTemplate>,
    #[serde(deserialize_with = "settings_lists::deserialize_parsed")]
    pub hide_when: Vec<HidingRule>,
    #[serde(deserialize_with = "settings_lists::deserialize_parsed")]
    pub location_fields: Vec<MarcFieldRef>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct HarvestSettings {
    pub url: String,
    pub format: Option<String>,
    #[serde(deserialize_with = "settings_lists::deserialize_strings")]
    pub sets: Vec<String>,
    #[serde(with = "humantime_serde")]
    pub every: Duration,
    #[serde(with = "humantime_serde")]
    pub timeout: Duration,
    pub id_pattern: Option<IdExtractor>,
    pub id_template: Option<IdTemplate>,
}

impl Default for HarvestSettings {
    fn default() -> Self {
        let (every, timeout) = (Duration::from_secs(3_600), Duration::from_secs(120));
        Self { url: String::new(), format: None, sets: Vec::new(), every, timeout, id_pattern: None, id_template: None }
    }
}

/// A catalogue's scheduled harvests, by name.
pub type HarvestSchedules<'a> = BTreeMap<&'a str, &'a HarvestSettings>;

impl HarvestSettings {
    /// The name of the harvest in the table `harvest`.
    pub const DEFAULT_NAME: &str = "default";
    /// Stands for the records from files and the API, where a harvest's name is expected.
    pub const FILE_NAME: &str = "file";
    /// Query parameters that belong to one OAI-PMH request. People copy them with the address from a browser.
    pub const REQUEST_PARAMETERS: [&str; 6] =
        ["verb", "metadataPrefix", "from", "until", "resumptionToken", "identifier"];

    pub fn by_name<'a>(default: Option<&'a Self>, named: &'a BTreeMap<String, Self>) -> HarvestSchedules<'a> {
        let named = named.iter().map(|(name, settings)| (name.as_str(), settings));
        named.chain(default.map(|settings| (Self::DEFAULT_NAME, settings))).collect()
    }

    pub fn validate(&self) -> Result<(), String> {
        if !matches!(normalize_url(&self.url), Ok(Some(_))) {
            return Err("url must be the repository's whole http or https address".into());
        }
        for (name, time, days) in [("every", self.every, 7), ("timeout", self.timeout, 1)] {
            if !(1..=days * 86_400).contains(&time.as_secs()) {
                return Err(format!("{name} must be from 1s to {days}d"));
            }
        }
        Ok(())
    }

    pub fn source(&self) -> HarvestSource {
        let url = url::Url::parse(&self.url).ok();
        let parameters = url.iter().flat_map(url::Url::query_pairs);
        let parameters: BTreeSet<_> =
            parameters.filter(|(name, _)| !Self::REQUEST_PARAMETERS.contains(&&**name)).collect();
        let query = form_urlencoded::Serializer::new(String::new()).extend_pairs(parameters).finish();
        HarvestSource {
            address: strip_credentials(&self.url),
            query_hash: Some(blake3::hash(query.as_bytes()).to_string()),
            sets: self.sets.iter().cloned().collect(),
        }
    }
}

/// What a harvest reads, without any credentials.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct HarvestSource {
    pub address: String,
    /// The query can name a tenant, but can also hold a key. `None` if it was not recorded, which matches any.
    pub query_hash: Option<String>,
    /// Empty for the whole repository.
    pub sets: BTreeSet<String>,
}

impl HarvestSource {
    pub fn has_same_repository(&self, other: &Self) -> bool {
        self.address == other.address
            && self.query_hash.as_ref().zip(other.query_hash.as_ref()).is_none_or(|(a, b)| a == b)
    }

    pub fn matches(&self, other: &Self) -> bool {
        self.has_same_repository(other) && self.sets == other.sets
    }
}

impl fmt::Display for HarvestSource {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let sets: Vec<_> = self.sets.iter().map(String::as_str).collect();
        if sets.is_empty() {
            self.address.fmt(formatter)
        } else {
            write!(formatter, "{} (sets: {})", self.address, sets.join(", "))
        }
    }
}

/// Removes the user info and the query from `address`, since either can contain a credential.
pub(super) fn strip_credentials(address: &str) -> String {
    url::Url::parse(address).map_or(String::new(), |url| url.origin().ascii_serialization() + url.path())
}

/// A control field such as `001`, or a subfield such as `999$c`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, SerializeDisplay, DeserializeFromStr)]
pub struct MarcFieldRef {
    pub tag: [u8; 3],
    pub code: Option<u8>,
}

impl FromStr for MarcFieldRef {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match *text.replace(' ', "").as_bytes() {
            [b'0', b'0', digit] => Ok(Self { tag: [b'0', b'0', digit], code: None }),
            [a, b, c, b'$', code] | [a, b, c, code] if code.is_ascii_alphanumeric() => {
                Ok(Self { tag: [a, b, c], code: Some(code) })
            }
            _ => Err(
                "give a control field such as 001, or a subfield such as '999$c', in quotes so that the shell keeps the $",
            ),
        }
    }
}

impl fmt::Display for MarcFieldRef {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}", self.tag.escape_ascii())?;
        self.code.map_or(Ok(()), |code| write!(formatter, "${}", code as char))
    }
}

/// `998$e=n` hides the records that have this value in that subfield, and `998$e` those that have any.
#[derive(Debug, Clone, SerializeDisplay, DeserializeFromStr)]
pub struct HidingRule {
    pub field: MarcFieldRef,
    pub value: Option<String>,
}

impl FromStr for HidingRule {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (field, value) =
            text.split_once('=').map_or((text, None), |(field, value)| (field, Some(value.trim().to_lowercase())));
        Ok(Self { field: field.parse()?, value })
    }
}

impl fmt::Display for HidingRule {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.field.fmt(formatter)?;
        self.value.as_ref().map_or(Ok(()), |value| write!(formatter, "={value}"))
    }
}

/// A regular expression that extracts the part of an id that the catalogue's URLs use.
#[derive(Debug, Clone, SerializeDisplay, DeserializeFromStr)]
pub struct IdExtractor(Regex);

impl IdExtractor {
    /// Returns the group named `id`, or else the first group, or else the whole match.
    pub fn extract<'t>(&self, text: &'t str) -> Option<&'t str> {
        let found = self.0.captures(text)?;
        found.name("id").or(found.get(1)).or(found.get(0)).map(|part| part.as_str())
    }
}

impl FromStr for IdExtractor {
    type Err = regex::Error;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        text.parse().map(Self)
    }
}

impl fmt::Display for IdExtractor {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(formatter)
    }
}

/// A template that adds a prefix or suffix to an id.
#[derive(Debug, Clone, SerializeDisplay, DeserializeFromStr)]
pub struct IdTemplate(String);

impl IdTemplate {
    pub fn expand(&self, id: &str) -> String {
        self.0.replace("{id}", id)
    }
}

impl FromStr for IdTemplate {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        if text.contains("{id}") { Ok(Self(text.into())) } else { Err("the template must hold {id}") }
    }
}

impl fmt::Display for IdTemplate {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(formatter)
    }
}
