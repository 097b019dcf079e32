//! The confirmation at the top of the page that follows a form. The address names only an audit entry, so a link cannot
//! put its own words there.

use crate::store::AuditId;

pub const PARAMETER: &str = "done";

#[derive(Clone, Copy)]
pub enum Notice {
    Changed(AuditId),
    Unchanged,
    /// The sign-in had ended.
    Unsaved,
}

impl From<Option<AuditId>> for Notice {
    fn from(entry: Option<AuditId>) -> Self {
        entry.map_or(Self::Unchanged, Self::Changed)
    }
}

impl Notice {
    pub fn from_query(query: &str) -> Option<Self> {
        match query.split('&').find_map(|pair| pair.strip_prefix(PARAMETER)?.strip_prefix('='))? {
            "nothing" => Some(Self::Unchanged),
            "unsaved" => Some(Self::Unsaved),
            id => id.parse().ok().map(|id| Self::Changed(AuditId(id))),
        }
    }
}

pub fn remove_from_path(path_and_query: &str) -> String {
    let Some((path, query)) = path_and_query.split_once('?') else { return path_and_query.into() };
    let pairs: Vec<_> = query.split('&').filter(|pair| pair.split('=').next() != Some(PARAMETER)).collect();
    format!("{path}?{}", pairs.join("&"))
}

pub fn add_to_path(path_and_query: &str, notice: Notice) -> String {
    let value = match notice {
        Notice::Changed(AuditId(id)) => id.to_string(),
        Notice::Unchanged => "nothing".into(),
        Notice::Unsaved => "unsaved".into(),
    };
    let path = remove_from_path(path_and_query);
    format!("{path}{}{PARAMETER}={value}", if path.contains('?') { '&' } else { '?' })
}
