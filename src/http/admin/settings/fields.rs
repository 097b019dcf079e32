//! The settings as form fields. `config/alsoviewed.toml` describes the same keys.

use serde_json::Value;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum InputKind {
    Text,
    Number,
    Switch,
    /// One item on each line.
    List,
    Choice(&'static [&'static str]),
}

pub struct SettingField {
    /// Relative to its section's table.
    pub key: &'static str,
    pub kind: InputKind,
    pub label: &'static str,
    pub help: &'static str,
}

const fn define_field(key: &'static str, kind: InputKind, label: &'static str, help: &'static str) -> SettingField {
    SettingField { key, kind, label, help }
}

use InputKind::{Choice, List, Number, Switch, Text};

/// Each section's id, title and fields.
#[rustfmt::skip]
pub const SECTIONS: [(&str, &str, &[SettingField]); 6] = [
    ("site", "Your site", &[
        define_field("origins", List, "Sites that may report views", "One on each line, such as https://opac.example.org."),
        define_field("url_template", Text, "Address of a record’s page", "With {id} for the record’s id."),
        define_field("cover_template", Text, "Address of a cover", "With {isbn} or {id}. Leave it empty for no covers."),
    ]),
    ("box", "The box", &[
        define_field("box.similar", Switch, "Fill the box with similar titles", ""),
        define_field("box.group_editions", Switch, "Group the editions of a work", "They pool their views, and a box shows one of them."),
        define_field("box.protect_children", Switch, "Keep adults’ titles off children’s pages", ""),
        define_field("lists.length", Number, "Most entries on a list", "Up to 100."),
    ]),
    ("privacy", "Privacy", &[
        define_field("lists.support_floor", Number, "Visits that a pair needs", "No pair is listed on fewer. At least 2."),
        define_field("retention_days", Number, "Days to keep sessions", "Leave it empty to keep them all."),
        define_field("visits.learn_titles", Switch, "Take missing titles from record pages", "A title is stored once three addresses agree on it."),
    ]),
    ("records", "Records", &[
        define_field("records.id_field", Text, "MARC field with the id", "Such as 999$c for Koha. If it is empty, 001."),
        define_field("records.id_pattern", Text, "Part of each id to keep", "A regular expression, such as b[0-9]{7}."),
        define_field("records.id_template", Text, "Text around each id", "Such as sierra-{id}."),
        define_field("records.hide_when", List, "MARC values that hide a record", "One on each line, such as 998$e=n."),
        define_field("records.location_fields", List, "MARC subfields that name a branch", "One on each line, such as 945$l."),
    ]),
    ("visits", "What counts as a visit", &[
        define_field("visits.idle", Text, "Pause that ends a visit", "Such as 30m. At most 4h."),
        define_field("lists.max_basket", Number, "Most records in a visit", "A larger visit is taken for a robot’s."),
        define_field("visits.id_pattern", Text, "Form of a valid id", "A regular expression. Views of other ids are ignored."),
        define_field("visits.shared_networks", List, "Networks where people share a browser", "Such as a VPN’s 10.8.0.0/16. Their views need a token."),
        define_field("visits.robots", List, "More robots", "Parts of their user agents."),
        define_field("visits.not_robots", List, "Not robots", "Parts of user agents to count after all."),
        define_field("visits.requests_per_minute", Number, "Requests a minute from one address", ""),
        define_field("visits.max_page_ids", Number, "Unknown ids that pages may add in 30 days", ""),
    ]),
    ("statistics", "The statistical tests", &[
        define_field("lists.method", Choice(&["auto", "classic", "lsd", "posici", "pomici"]), "Method", "Keep auto, unless you are comparing methods."),
        define_field("lists.alpha", Number, "False discovery rate", ""),
        define_field("lists.posici_threshold", Number, "POSICI’s threshold", ""),
        define_field("lists.pomici_threshold", Number, "POMICI’s threshold", ""),
        define_field("lists.pomici_max_k", Number, "Most co-inspections for POMICI", ""),
        define_field("lists.lsd.min_neighbours", Number, "Fewest neighbours for LSD", ""),
        define_field("lists.lsd.trim", Number, "Share left out of LSD’s fit", ""),
        define_field("lists.lsd.selector", Choice(&["option1", "option2", "option3", "class_risk", "error_budget"]), "LSD’s selector", ""),
        define_field("lists.lsd.class_risk", Number, "Class risk", ""),
        define_field("lists.lsd.error_budget", Number, "Error budget", ""),
        define_field("lists.lsd.require_fit", Switch, "Give no list unless LSD’s model fits", ""),
    ]),
];

#[rustfmt::skip]
pub const HARVEST_FIELDS: &[SettingField] = &[
    define_field("url", Text, "OAI-PMH address", "Empty it to stop harvesting. The records stay."),
    define_field("every", Text, "Time between harvests", "Such as 1h."),
    define_field("sets", List, "Sets", "One on each line. If it is empty, the whole repository."),
    define_field("format", Text, "Metadata format", "If it is empty, MARCXML where that is offered, and else oai_dc."),
    define_field("timeout", Text, "Time to wait for a page", "Such as 2m."),
    define_field("id_pattern", Text, "Part of each identifier to keep", "A regular expression. If it is empty, what follows the last colon."),
    define_field("id_template", Text, "Text around each id", "Such as thesis-{id}."),
];

impl InputKind {
    pub fn format_value(value: Option<&Value>) -> String {
        match value {
            None | Some(Value::Bool(false)) => String::new(),
            Some(Value::String(text)) => text.clone(),
            Some(Value::Array(items)) => items.iter().filter_map(Value::as_str).collect::<Vec<_>>().join("\n"),
            Some(other) => other.to_string(),
        }
    }

    /// An empty text resets the setting, apart from a switch. Returns `None` if a number is required and `text` is none.
    pub fn parse_value(self, text: &str) -> Option<Value> {
        Some(match (self, text.trim()) {
            (Switch, text) => Value::Bool(!text.is_empty()),
            (_, "") => Value::Null,
            (Number, text) => Value::Number(text.parse().ok()?),
            (List, text) => text.lines().map(str::trim).filter(|line| !line.is_empty()).collect(),
            (Text | Choice(_), text) => text.into(),
        })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::settings::{CatalogSettings, HarvestSettings, SettingsLayer};

    #[test]
    fn every_setting_has_a_field() {
        let settings = CatalogSettings { harvest: Some(HarvestSettings::default()), ..CatalogSettings::default() };
        let mut keys = SettingsLayer::from_tables(serde_json::from_value(settings.to_json()).unwrap()).0;
        let fields = SECTIONS.iter().flat_map(|(.., fields)| *fields).map(|field| field.key.to_owned());
        for key in fields.chain(HARVEST_FIELDS.iter().map(|field| format!("harvest.{}", field.key))) {
            assert!(keys.remove(&key).is_some(), "{key}");
        }
        assert_eq!(json!(keys), json!({"trusted_proxies": []}));
    }
}
