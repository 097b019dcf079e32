use std::time::Duration;

use ipnet::IpNet;
use regex::Regex;
use serde::{Deserialize, Serialize};

use crate::base::settings_lists;

/// A catalogue's sessionization and filter settings. `config/alsoviewed.toml` describes each field.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct VisitRules {
    #[serde(with = "humantime_serde")]
    pub idle: Duration,
    pub id_pattern: Option<IdPattern>,
    #[serde(deserialize_with = "settings_lists::deserialize_networks")]
    pub shared_networks: Vec<IpNet>,
    #[serde(deserialize_with = "settings_lists::deserialize_strings")]
    pub robots: Vec<String>,
    #[serde(deserialize_with = "settings_lists::deserialize_strings")]
    pub not_robots: Vec<String>,
    pub requests_per_minute: u32,
    pub max_page_ids: u32,
    pub learn_titles: bool,
}

impl Default for VisitRules {
    fn default() -> Self {
        Self {
            idle: Duration::from_secs(30 * 60),
            id_pattern: None,
            shared_networks: Vec::new(),
            robots: Vec::new(),
            not_robots: Vec::new(),
            requests_per_minute: 3_000,
            max_page_ids: 2_000_000,
            learn_titles: false,
        }
    }
}

impl VisitRules {
    /// The maximum duration of a visit, since a public PC may never be idle.
    pub const MAX_AGE: Duration = Duration::from_secs(4 * 60 * 60);

    /// Fails with a message that names the first field that is out of range.
    pub fn validate(&self) -> Result<(), String> {
        if self.idle.is_zero() || self.idle > Self::MAX_AGE {
            return Err(format!(
                "idle is {}, but must be above 0s and at most 4h",
                humantime::format_duration(self.idle)
            ));
        }
        if self.requests_per_minute == 0 {
            return Err("requests_per_minute is 0, but must be at least 1".into());
        }
        Ok(())
    }
}

/// A regular expression that must match a whole id.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct IdPattern {
    source: String,
    anchored: Regex,
}

impl IdPattern {
    pub fn matches(&self, id: &str) -> bool {
        self.anchored.is_match(id)
    }
}

impl TryFrom<String> for IdPattern {
    type Error = regex::Error;

    fn try_from(source: String) -> Result<Self, Self::Error> {
        Ok(Self { anchored: Regex::new(&format!("^(?:{source})$"))?, source })
    }
}

impl From<IdPattern> for String {
    fn from(pattern: IdPattern) -> Self {
        pattern.source
    }
}

impl PartialEq for IdPattern {
    fn eq(&self, other: &Self) -> bool {
        self.source == other.source
    }
}
