use serde::{Deserialize, Serialize};

/// `config/alsoviewed.toml` describes each field.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct RecommendationSettings {
    pub group_editions: bool,
    pub similar: bool,
    pub protect_children: bool,
}

impl Default for RecommendationSettings {
    fn default() -> Self {
        Self { group_editions: true, similar: true, protect_children: true }
    }
}
