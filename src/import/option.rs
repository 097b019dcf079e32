//! The kinds of import, and the options that their messages refer to. Each front end has its own names for those.

use std::fmt;

use crate::base::named::impl_named;

/// Each is named like its command.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::IntoStaticStr, strum::VariantArray, strum::EnumString)]
#[strum(serialize_all = "snake_case")]
pub enum ImportKind {
    Documents,
    Loans,
    Log,
    Sessions,
    Rules,
    Baseline,
    Renumber,
}

impl_named!(ImportKind);

impl ImportKind {
    /// What its files hold.
    pub fn describe_content(self) -> &'static str {
        match self {
            Self::Documents => "records",
            Self::Loans => "loans",
            Self::Log => "access logs",
            Self::Sessions => "sessions",
            Self::Rules => "rules",
            Self::Baseline => "lists to compare",
            Self::Renumber => "new ids",
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::IntoStaticStr, strum::VariantArray)]
#[strum(serialize_all = "snake_case")]
pub enum ImportOption {
    Encoding,
    SkipBadRows,
    SessionColumn,
    BorrowerColumn,
    DocumentColumn,
    TimeColumn,
    ClockColumn,
    TitleColumn,
    AuthorColumn,
    UrlColumn,
    DateFormat,
    Idle,
    Prefix,
    SameSessions,
    Preset,
    Pattern,
    LogFormat,
    Source,
    IdField,
    IdPattern,
    IdTemplate,
    Where,
    Items,
    Host,
    Force,
    Complete,
    Replaces,
    Identifies,
    DespiteWidget,
}

impl_named!(ImportOption);

/// Writes a placeholder such as `⟨id_pattern⟩`, which [`ImportOption::substitute_names`] replaces.
impl fmt::Display for ImportOption {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "⟨{}⟩", self.name())
    }
}

impl ImportOption {
    /// Replaces each placeholder in `message` with the name that `name_of` gives its option.
    pub fn substitute_names(message: String, name_of: impl Fn(Self) -> String) -> String {
        Self::ALL.into_iter().fold(message, |message, option| message.replace(&option.to_string(), &name_of(option)))
    }
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use super::*;

    fn check_placeholders(path: &Path) {
        if path.is_dir() {
            return path.read_dir().unwrap().for_each(|entry| check_placeholders(&entry.unwrap().path()));
        }
        let source = ImportOption::substitute_names(std::fs::read_to_string(path).unwrap(), |_| String::new());
        assert!(path.ends_with("option.rs") || !source.contains('⟨'), "{} names an unknown option", path.display());
    }

    #[test]
    fn every_placeholder_in_a_message_is_an_option() {
        check_placeholders(&Path::new(env!("CARGO_MANIFEST_DIR")).join("src/import"));
    }
}
