//! Classifies the id columns of a sessions file: people or sessions, and record ids or page URLs.

use crate::base::named::impl_named;
use crate::catalog::has_query_string;
use crate::import::table::normalize_heading;

/// What the session column identifies.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::IntoStaticStr, strum::VariantArray)]
#[strum(serialize_all = "snake_case")]
pub enum SessionIdKind {
    Session,
    Person,
}

impl_named!(SessionIdKind);

impl SessionIdKind {
    /// People have too many names in too many languages to list. Storing them as sessions would leak their
    /// loans, while the opposite mistake costs little, so any heading that names no session means people.
    pub fn from_heading(heading: &str) -> Self {
        const SESSION_NAMES: [&str; 9] =
            ["session", "visit", "basket", "cart", "order", "invoice", "transaction", "sitzung", "besuch"];
        let heading = normalize_heading(heading);
        let stem = ["id", "key", "number", "no", "nr"]
            .iter()
            .find_map(|suffix| heading.strip_suffix(suffix))
            .unwrap_or(&heading);
        if heading == "sid" || SESSION_NAMES.iter().any(|name| stem.ends_with(name)) {
            Self::Session
        } else {
            Self::Person
        }
    }
}

pub fn is_address_heading(heading: &str) -> bool {
    let heading = normalize_heading(heading);
    ["url", "uri", "href", "link", "path", "page", "request"].iter().any(|name| heading.ends_with(name))
}

/// Whether `value` could be the URL of any page, and so could contain a reader's search.
#[inline]
pub fn is_page_address(value: &str, in_address_column: bool) -> bool {
    has_query_string(value) || (in_address_column && value.contains(['/', '?']))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_heading_that_names_a_session_is_one() {
        for heading in ["Session ID", "user_session", "SID", "visit", "InvoiceNo", "order_id"] {
            assert_eq!(SessionIdKind::from_heading(heading), SessionIdKind::Session, "{heading}");
        }
        for heading in ["patron", "cardnumber", "Leser", "학번", "uid", "visitor_id", "session_user"] {
            assert_eq!(SessionIdKind::from_heading(heading), SessionIdKind::Person, "{heading}");
        }
    }
}
