//! The options of each kind of import, as form fields.

use crate::import::log::Preset;
use crate::import::{ImportKind, ImportOption};
use crate::store::UploadOptions;

/// The kinds that can be uploaded, each with its title and what its files are.
pub const UPLOAD_KINDS: [(ImportKind, &str, &str); 6] = [
    (
        ImportKind::Documents,
        "Records",
        "MARC 21, UNIMARC, MARCXML, Dublin Core, or a table with document_id and title.",
    ),
    (
        ImportKind::Loans,
        "Loans",
        "A table with a borrower, a record or barcode, and a date in each row. A long period in one file gives the best boxes.",
    ),
    (ImportKind::Log, "Access logs", "The logs of the web server in front of your catalogue."),
    (ImportKind::Sessions, "Sessions", "A table with session_id and document_id, or Matomo’s visit log."),
    (ImportKind::Rules, "Rules", "Blocks and picks, as the page Rules saves them."),
    (
        ImportKind::Baseline,
        "Lists to compare",
        "Another recommender’s lists, as a table with document_id and recommended_id, each record’s best first.",
    ),
];

#[derive(PartialEq, Eq)]
pub enum OptionInput {
    /// With an example.
    Text(&'static str),
    Switch,
    Choice(Vec<&'static str>),
}

pub struct OptionField {
    pub name: &'static str,
    pub label: &'static str,
    pub input: OptionInput,
}

fn describe_option(option: ImportOption) -> OptionField {
    use OptionInput::{Choice, Switch, Text};
    let (label, input) = match option {
        ImportOption::Complete => ("This is the whole catalogue", Switch),
        ImportOption::Preset => ("System", Choice(Preset::ALL.map(Preset::name).into())),
        ImportOption::Pattern => ("Pattern of a record’s address", Text("/record/(?<id>[0-9]+)")),
        ImportOption::SessionColumn => ("Session column", Text("")),
        ImportOption::BorrowerColumn => ("Borrower column", Text("")),
        ImportOption::DocumentColumn => ("Record column", Text("")),
        ImportOption::TimeColumn => ("Date column", Text("")),
        ImportOption::ClockColumn => ("Time of day column", Text("")),
        ImportOption::TitleColumn => ("Title column", Text("")),
        ImportOption::AuthorColumn => ("Author column", Text("")),
        ImportOption::UrlColumn => ("Link column", Text("")),
        ImportOption::DateFormat => ("Date format", Text("%d/%m/%Y")),
        ImportOption::IdField => ("MARC field with the id", Text("999$c")),
        ImportOption::IdPattern => ("Part of each id to keep", Text("b[0-9]{7}")),
        ImportOption::IdTemplate => ("Text around each id", Text("alma{id}")),
        ImportOption::Where => ("Only rows where", Text("branch=EAST")),
        ImportOption::Encoding => ("Encoding", Text("windows-1252")),
        ImportOption::Idle => ("Pause that ends a session", Text("30m")),
        ImportOption::Prefix => ("Text before each session id", Text("")),
        ImportOption::Identifies => ("The session column names a", Choice(vec!["person", "session"])),
        ImportOption::LogFormat => ("Log format", Text("")),
        ImportOption::Host => ("Host", Text("opac.example.org")),
        ImportOption::Source => ("Server that wrote the logs", Text("")),
        ImportOption::Replaces => ("Harvest to replace", Text("")),
        ImportOption::Items => ("Export with copies", Text("")),
        ImportOption::SameSessions => ("Known session ids are the same sessions", Switch),
        ImportOption::DespiteWidget => ("Include the times that the box counted", Switch),
        ImportOption::SkipBadRows => ("Skip bad rows", Switch),
        ImportOption::Force => ("Import despite the warning", Switch),
    };
    OptionField { name: option.name(), label, input }
}

pub fn list_option_fields(kind: ImportKind) -> Vec<OptionField> {
    use ImportOption::*;
    let options: &[ImportOption] = match kind {
        ImportKind::Documents => &[
            Complete,
            IdField,
            IdPattern,
            IdTemplate,
            DocumentColumn,
            TitleColumn,
            AuthorColumn,
            UrlColumn,
            DateFormat,
            Where,
            Encoding,
            Replaces,
            SkipBadRows,
            Force,
        ],
        ImportKind::Loans => &[
            BorrowerColumn,
            DocumentColumn,
            TimeColumn,
            ClockColumn,
            DateFormat,
            IdField,
            IdPattern,
            IdTemplate,
            Where,
            Encoding,
            SkipBadRows,
            Force,
        ],
        ImportKind::Log => &[Preset, Pattern, Host, Source, LogFormat, DespiteWidget, Force],
        ImportKind::Sessions => &[
            SessionColumn,
            DocumentColumn,
            TimeColumn,
            ClockColumn,
            DateFormat,
            Idle,
            Identifies,
            Prefix,
            Preset,
            Pattern,
            IdPattern,
            IdTemplate,
            Where,
            Encoding,
            SameSessions,
            SkipBadRows,
            Force,
        ],
        ImportKind::Rules => &[DateFormat, Where, Encoding, SkipBadRows],
        ImportKind::Baseline => &[Where, Encoding, SkipBadRows],
        ImportKind::Renumber => &[],
    };
    options.iter().copied().map(describe_option).collect()
}

/// Collects the options of `kind` that `get_value` has a value for. No other can reach the command.
pub fn collect_options<'a>(kind: ImportKind, get_value: impl Fn(&str) -> Option<&'a str>) -> UploadOptions {
    let to_option = |field: OptionField| {
        let value = get_value(field.name).map(str::trim).filter(|value| !value.is_empty())?;
        Some((
            field.name.into(),
            if field.input == OptionInput::Switch { String::new() } else { value.replace('\0', "") },
        ))
    };
    list_option_fields(kind).into_iter().filter_map(to_option).collect()
}

/// Names the options in an import's `report` as the form does.
pub fn label_options(report: &str) -> String {
    ImportOption::substitute_names(report.into(), |option| format!("“{}”", describe_option(option).label))
}
