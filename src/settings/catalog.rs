use std::collections::{BTreeMap, BTreeSet};

use ipnet::IpNet;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;

use super::is_valid_name;
use super::layer::{SettingsLayer, is_fetched_address};
use super::records::{HarvestSchedules, HarvestSettings, RecordSettings, strip_credentials};
use crate::base::day::Day;
use crate::base::secret::Credential;
use crate::base::settings_lists;
use crate::catalog::{CoverTemplate, LinkTemplate, normalize_url};
use crate::ingest::VisitRules;
use crate::recommend::RecommendationSettings;
use crate::recommend::coview::ListParameters;

/// One catalogue's settings. All but the keys are stored in the database, for recomputations and commands.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct CatalogSettings {
    #[serde(skip_serializing, deserialize_with = "deserialize_credentials")]
    pub ingest_keys: Vec<Credential>,
    #[serde(skip_serializing)]
    pub staff_keys: BTreeMap<String, Credential>,
    #[serde(deserialize_with = "settings_lists::deserialize_strings")]
    pub origins: Vec<String>,
    pub url_template: Option<String>,
    pub cover_template: Option<String>,
    pub retention_days: Option<u16>,
    /// A copy of the installation's, so that it is stored for log imports.
    pub trusted_proxies: Vec<IpNet>,
    pub lists: ListParameters,
    #[serde(rename = "box")]
    pub recommendations: RecommendationSettings,
    pub visits: VisitRules,
    pub records: RecordSettings,
    pub harvest: Option<HarvestSettings>,
    /// Further harvests, by name.
    pub harvests: BTreeMap<String, HarvestSettings>,
}

/// One key whose value differs between two sets of settings.
#[derive(Debug, Clone, Serialize, Deserialize, utoipa::ToSchema)]
#[schema(as = Difference)]
pub struct SettingDifference {
    #[schema(example = "lists.support_floor")]
    pub key: String,
    pub from: String,
    pub to: String,
}

impl std::fmt::Display for SettingDifference {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "{} from {} to {}", self.key, self.from, self.to)
    }
}

impl CatalogSettings {
    /// Returns the stored form, which omits the keys.
    pub fn to_json(&self) -> Value {
        serde_json::to_value(self).expect("settings are plain JSON")
    }

    /// Returns the value of every key that is set.
    pub fn to_layer(&self) -> SettingsLayer {
        let mut layer =
            SettingsLayer::from_tables(serde_json::from_value(self.to_json()).expect("settings are a table"));
        layer.0.retain(|_, value| !value.is_null());
        layer
    }

    /// Removes from each harvest's address the parts that can hold a password.
    pub fn without_credentials(mut self) -> Self {
        let harvests = self.harvest.iter_mut().chain(self.harvests.values_mut());
        harvests.for_each(|harvest| harvest.url = strip_credentials(&harvest.url));
        self
    }

    pub fn harvest_schedules(&self) -> HarvestSchedules<'_> {
        HarvestSettings::by_name(self.harvest.as_ref(), &self.harvests)
    }

    /// Returns the last day whose sessions exceed `retention_days`.
    pub fn last_expired_day(&self, today: Day) -> Option<Day> {
        self.retention_days.map(|days| today.add_days(-i32::from(days) - 1))
    }

    /// Lists the keys whose values differ in `other`.
    pub fn diff(&self, other: &Self) -> Vec<SettingDifference> {
        let [from, to] = [self, other].map(|settings| settings.to_layer().0);
        let value = |values: &BTreeMap<String, Value>, key: &str| match values.get(key) {
            Some(Value::String(url)) if is_fetched_address(key) => strip_credentials(url),
            value => value.map_or("unset".into(), Value::to_string),
        };
        let keys: BTreeSet<_> = from.keys().chain(to.keys()).filter(|&key| from.get(key) != to.get(key)).collect();
        keys.into_iter()
            .map(|key| SettingDifference { key: key.clone(), from: value(&from, key), to: value(&to, key) })
            .collect()
    }

    /// Normalizes origins to the form that browsers send. Fails with a message that names the first invalid field.
    pub(super) fn validate(&mut self) -> Result<(), String> {
        for origin in &mut self.origins {
            let url = normalize_url(origin).ok().flatten().and_then(|url| url::Url::parse(&url).ok());
            let url = url
                .filter(|url| url.path() == "/" && url.query().is_none() && !origin.contains('*'))
                .ok_or_else(|| {
                    format!(
                        "origins holds `{origin}`, but an origin is a scheme and a host, \
                    such as https://opac.example.org"
                    )
                })?;
            *origin = url.origin().ascii_serialization();
        }
        if let Some(template) = &self.url_template {
            let sample: String =
                LinkTemplate::new(template).ok_or("url_template must hold {id}")?.segments("1").collect();
            normalize_url(&sample).map_err(|error| format!("url_template {error}"))?;
        }
        if let Some(template) = &self.cover_template {
            CoverTemplate::new(template).ok_or("cover_template must hold either {isbn} or {id}")?;
            normalize_url(template).map_err(|error| format!("cover_template {error}"))?;
        }
        self.harvest.as_ref().map_or(Ok(()), HarvestSettings::validate).map_err(|error| format!("harvest.{error}"))?;
        for (name, harvest) in &self.harvests {
            if !is_valid_name(name)
                || [HarvestSettings::DEFAULT_NAME, HarvestSettings::FILE_NAME].contains(&name.as_str())
            {
                return Err(format!(
                    "harvests.{name} needs another name, of 1 to 64 small letters, digits, `_` or `-`"
                ));
            }
            harvest.validate().map_err(|error| format!("harvests.{name}.{error}"))?;
        }
        if self.retention_days == Some(0) {
            return Err("retention_days is 0, but must be at least 1. Leave it out to keep everything".into());
        }
        self.lists.validate().map_err(|error| format!("lists.{error}"))?;
        self.visits.validate().map_err(|error| format!("visits.{error}"))
    }
}

fn deserialize_credentials<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<Credential>, D::Error> {
    Ok(settings_lists::deserialize_strings(deserializer)?.into_iter().map(Credential::from).collect())
}
