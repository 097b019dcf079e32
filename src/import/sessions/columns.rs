//! The columns of a file of sessions or of loans, and the rows that are neither.

use super::SessionLayout;
use crate::import::items::{BARCODE_HEADINGS, NUMBER_HEADINGS, RECORD_HEADINGS};
use crate::import::table::{self, ColumnKind, ColumnSpec, normalize_heading};
use crate::import::{ImportOption, RowFilter};
use crate::ingest::RobotMatcher;

pub const DOCUMENT_INDEX: usize = 1;
pub const TIME_INDEX: usize = 2;

/// Each list is in order of preference. The last two of these name people.
const SESSION_HEADINGS: [&str; 8] =
    ["sessionid", "session", "visitid", "idvisit", "visit", "basketid", "userid", "user"];
const BORROWER_HEADINGS: [&str; 21] = [
    "borrowernumber",
    "patronid",
    "patronrecordid",
    "patronrecordnum",
    "recordpatron",
    "patronnumber",
    "userid",
    "usr",
    "borrowerid",
    "memberid",
    "readerid",
    "cardnumber",
    "patronbarcode",
    "userbarcode",
    "userprimaryidentifier",
    "primaryidentifier",
    "patron",
    "borrower",
    "reader",
    "user",
    "sessionid",
];
const TIME_HEADINGS: [&str; 4] = ["timestamp", "datetime", "date", "time"];
const LOAN_TIME_HEADINGS: [&str; 9] = [
    "issuedate",
    "loandate",
    "loandateandtime",
    "checkoutdatetime",
    "checkoutdate",
    "checkoutgmt",
    "transactiongmt",
    "xactstart",
    "outdate",
];
/// What exports have in the place of a borrower who has been removed, or who is no person.
const PSEUDO_BORROWERS: [&str; 13] = [
    "",
    "none",
    "null",
    "nan",
    "na",
    "unknown",
    "anonymous",
    "anonymized",
    "anonymised",
    "deleted",
    "ill",
    "inhouse",
    "missing",
];

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum UsageKind {
    #[default]
    Views,
    Loans,
}

/// The default headings of the session or borrower, the document, the date and the time of day.
pub struct DefaultHeadings<'a>([Vec<&'a str>; 4]);

impl SessionLayout {
    /// For a date column "Loan Date", the default time-of-day column is "Loan Time".
    pub(super) fn derive_clock_heading(&self) -> Option<String> {
        let name = self.time_column.as_deref().map(normalize_heading).filter(|name| name.contains("date"));
        name.map(|name| name.replace("date", "time"))
    }

    pub(super) fn list_default_headings<'a>(&self, clock_heading: Option<&'a str>) -> DefaultHeadings<'a> {
        let item_headings = [&BARCODE_HEADINGS[..], &NUMBER_HEADINGS].concat();
        let documents = match self.kind {
            _ if self.record_urls.is_some() => [&table::DOCUMENT_NAMES[..], &["url", "pageurl"]].concat(),
            _ if self.record_ids.items.is_some() => [&item_headings[..], &RECORD_HEADINGS].concat(),
            UsageKind::Views => table::DOCUMENT_NAMES.into(),
            UsageKind::Loans => [&RECORD_HEADINGS[..], &item_headings].concat(),
        };
        let (sessions, times, clocks): (&[&str], _, &[&str]) = match self.kind {
            UsageKind::Views if self.idle.is_some() => (&SESSION_HEADINGS, TIME_HEADINGS.into(), &["time"]),
            UsageKind::Views => (&SESSION_HEADINGS[..SESSION_HEADINGS.len() - 2], TIME_HEADINGS.into(), &["time"]),
            UsageKind::Loans => (
                &BORROWER_HEADINGS,
                [&LOAN_TIME_HEADINGS[..], &TIME_HEADINGS].concat(),
                &["loantime", "checkouttime", "time"],
            ),
        };
        DefaultHeadings([
            sessions.into(),
            documents,
            times,
            clock_heading.into_iter().chain(clocks.iter().copied()).collect(),
        ])
    }

    /// The last column is Matomo's visitor, who can have many sessions.
    pub(super) fn list_columns<'a>(
        &'a self,
        DefaultHeadings([sessions, documents, times, clocks]): &'a DefaultHeadings,
    ) -> [ColumnSpec<'a>; 5] {
        let column = |names, explicit_name: &'a Option<String>, option, kind| ColumnSpec {
            names,
            explicit_name: explicit_name.as_deref(),
            option: Some(option),
            kind,
        };
        let (session_option, session_kind, document_kind) = match self.kind {
            UsageKind::Views => {
                (ImportOption::SessionColumn, ColumnKind::Id("session_id"), ColumnKind::Id("document_id"))
            }
            UsageKind::Loans => {
                (ImportOption::BorrowerColumn, ColumnKind::SparseId("borrower"), ColumnKind::SparseId("record or item"))
            }
        };
        [
            column(sessions, &self.session_column, session_option, session_kind),
            column(
                documents,
                &self.document_column,
                ImportOption::DocumentColumn,
                if self.record_urls.is_some() { ColumnKind::Address } else { document_kind },
            ),
            column(times, &self.time_column, ImportOption::TimeColumn, ColumnKind::Text),
            column(clocks, &self.clock_column, ImportOption::ClockColumn, ColumnKind::Text),
            ColumnSpec { names: &["visitorid"], explicit_name: None, option: None, kind: ColumnKind::Text },
        ]
    }
}

impl UsageKind {
    /// Returns the filters for the columns by which known systems mark other rows.
    pub(super) fn list_filters(self) -> Vec<RowFilter> {
        const NO_LOAN: &str = "a return, a renewal or another action that is no loan";
        const ROBOT: &str = "a robot's";
        let is_unset = |flag: &str| !matches!(&*normalize_heading(flag), "true" | "t" | "yes" | "y" | "1");
        let has_prefix = |action: &str, prefixes: &[&str]| {
            prefixes.iter().any(|prefix| normalize_heading(action).starts_with(prefix))
        };
        if self == Self::Views {
            let robots = RobotMatcher::new(&[], &[]);
            return vec![
                RowFilter::new(&["isBot"], ROBOT, is_unset),
                RowFilter::new(&["userAgent"], ROBOT, move |user_agent| !robots.names_robot(user_agent)),
                RowFilter::new(&["statistics_type"], "a search or a workflow step", |kind| matches!(kind, "view" | "")),
            ];
        }
        let other_actions = [
            "return",
            "renew",
            "autorenew",
            "checkin",
            "checkedin",
            "discharge",
            "localuse",
            "inhouse",
            "hold",
            "request",
            "recall",
            "transfer",
            "payment",
            "writeoff",
            "bill",
            "fee",
            "fine",
            "item",
            "lost",
            "forgiven",
            "credit",
        ];
        let mut filters = vec![
            // FOLIO and Sierra.
            RowFilter::new(&["Circ action"], NO_LOAN, move |action| has_prefix(action, &["checkedout", "checkout"])),
            RowFilter::new(&["op_code"], NO_LOAN, |code| code.eq_ignore_ascii_case("o")),
            // Evergreen's renewal is a loan that continues another.
            RowFilter::new(&["parent_circ", "Parent Circulation"], NO_LOAN, |parent| {
                matches!(parent, "" | "NULL" | "\\N")
            }),
        ];
        // These can also hold something else, such as the type of an item, so an unknown value is accepted.
        let actions = ["type", "action", "event", "transaction type", "transaction"];
        filters.extend(
            actions
                .map(|heading| RowFilter::new(&[heading], NO_LOAN, move |action| !has_prefix(action, &other_actions))),
        );
        let flags =
            ["In House Loan Indicator", "renewal", "desk_renewal", "opac_renewal", "phone_renewal", "auto_renewal"];
        filters.extend(flags.map(|heading| RowFilter::new(&[heading], NO_LOAN, is_unset)));
        filters
    }
}

pub fn is_pseudo_borrower(name: &str) -> bool {
    // The second case is the usual one, and needs no allocation.
    match name.as_bytes() {
        [b'-', ..] => name.len() == 1 || name.parse::<i64>().is_ok(),
        bytes if bytes.iter().any(u8::is_ascii_digit) => false,
        _ => PSEUDO_BORROWERS.contains(&&*normalize_heading(name)),
    }
}
