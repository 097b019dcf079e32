//! Partial settings of a catalogue, and how they combine with the others.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::CatalogSettings;

/// The keys of a catalogue's table that only a file or the environment may set.
const FILE_ONLY_KEYS: [&str; 3] = ["ingest_keys", "staff_keys", "trusted_proxies"];

/// Values by dotted key, such as `lists.support_floor`. A null resets its key, and every key below it.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct SettingsLayer(pub BTreeMap<String, Value>);

/// The dotted keys that a file or the environment sets, each with a description of that source.
pub type LockedSettings = BTreeMap<String, String>;

/// Whether `key` is `table` or a key below it.
pub fn is_within(key: &str, table: &str) -> bool {
    key.strip_prefix(table).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
}

/// Whether `key` holds an address that the server requests.
pub fn is_fetched_address(key: &str) -> bool {
    key.starts_with("harvest") && key.ends_with(".url")
}

impl SettingsLayer {
    /// Flattens `tables`, which has the shape of a catalogue's TOML table.
    pub fn from_tables(tables: serde_json::Map<String, Value>) -> Self {
        let mut layer = Self::default();
        for (name, value) in tables {
            match value {
                Value::Object(table) => layer.0.extend(
                    Self::from_tables(table).0.into_iter().map(|(key, value)| (format!("{name}.{key}"), value)),
                ),
                value => _ = layer.0.insert(name, value),
            }
        }
        layer
    }

    /// Sets the values of `patch`, and removes the keys that it resets.
    pub fn merge(&mut self, patch: &Self) {
        for (key, value) in &patch.0 {
            self.0.retain(|existing, _| !is_within(existing, key));
            self.0.extend((!value.is_null()).then(|| (key.clone(), value.clone())));
        }
    }

    /// Returns `settings` with this layer on top. Fails with a message that starts with the invalid key.
    pub fn apply_to(&self, settings: &CatalogSettings) -> Result<CatalogSettings, String> {
        let mut tables = settings.to_json();
        for (key, value) in &self.0 {
            if FILE_ONLY_KEYS.iter().any(|table| is_within(key, table)) {
                return Err(format!("{key} can only be set in the settings file"));
            }
            set_value(&mut tables, key, value);
        }
        let parsed: CatalogSettings =
            serde_path_to_error::deserialize(tables).map_err(|error| format!("{}: {}", error.path(), error.inner()))?;
        let mut changed = CatalogSettings {
            ingest_keys: settings.ingest_keys.clone(),
            staff_keys: settings.staff_keys.clone(),
            ..parsed
        };
        changed.validate().map(|()| changed)
    }

    /// Returns `declared` with the values of this layer that are not `locked`. A table that this would make invalid,
    /// such as a harvest whose address has left the file, stays as it is.
    pub(super) fn apply_beneath(&self, declared: &CatalogSettings, locked: &LockedSettings) -> CatalogSettings {
        let mut tables = BTreeMap::<_, Self>::new();
        for (key, value) in self.0.iter().filter(|(key, _)| !locked.contains_key(*key)) {
            tables.entry(key.split('.').next()).or_default().0.insert(key.clone(), value.clone());
        }
        tables.values().fold(declared.clone(), |settings, table| table.apply_to(&settings).unwrap_or(settings))
    }
}

fn set_value(table: &mut Value, key: &str, value: &Value) {
    let (name, rest) = key.split_once('.').map_or((key, None), |(name, rest)| (name, Some(rest)));
    if !table.is_object() && !value.is_null() {
        *table = Value::Object(Default::default());
    }
    let Value::Object(entries) = table else { return };
    match (rest, value) {
        (None, Value::Null) => _ = entries.remove(name),
        (None, value) => _ = entries.insert(name.into(), value.clone()),
        (Some(rest), Value::Null) => entries.get_mut(name).into_iter().for_each(|table| set_value(table, rest, value)),
        (Some(rest), value) => set_value(entries.entry(name).or_insert(Value::Null), rest, value),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn parse_layer(tables: Value) -> SettingsLayer {
        SettingsLayer::from_tables(serde_json::from_value(tables).unwrap())
    }

    #[test]
    fn a_null_resets_a_key_or_a_whole_table() {
        let mut layer =
            parse_layer(json!({"lists": {"length": 9}, "harvest": {"url": "https://a.example/oai", "every": "2h"}}));
        let settings = layer.apply_to(&CatalogSettings::default()).unwrap();
        let reset =
            parse_layer(json!({"lists": {"length": null}, "harvest": null, "harvests": {"absent": {"url": null}}}));
        assert!(reset.apply_to(&settings).unwrap().diff(&CatalogSettings::default()).is_empty());
        layer.merge(&reset);
        assert_eq!(layer, SettingsLayer::default());
    }

    #[test]
    fn a_locked_key_wins_and_an_invalid_table_is_skipped() {
        let layer = parse_layer(json!({"lists": {"length": 9, "support_floor": 7}, "harvest": {"every": "2h"}}));
        let locked = [("lists.length".into(), "the file".into())].into();
        let settings = layer.apply_beneath(&CatalogSettings::default(), &locked);
        assert_eq!((settings.lists.length, settings.lists.support_floor, settings.harvest.is_none()), (50, 7, true));
    }
}
