use std::io::Write;

use super::writer::write_csv;
use crate::base::named::impl_named;
use crate::ingest::Outcome;
use crate::recommend::EntryKind;
use crate::reports::trends::TrendRow;
use crate::reports::usage::{ClickedWork, FeedbackTotals, PeriodTotals, UsageReport, VotedPair};

/// A part of the report that makes one CSV file.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::IntoStaticStr, strum::VariantArray)]
#[strum(serialize_all = "kebab-case")]
pub enum UsageTable {
    Figures,
    MostViewed,
    Rising,
    MostOpened,
    Votes,
}

impl_named!(UsageTable);

impl UsageReport {
    pub fn write_table(&self, table: UsageTable, output: impl Write) -> csv::Result<()> {
        let text = |value: &Option<String>| value.clone().unwrap_or_default();
        let work = |TrendRow { record, visits, .. }: &TrendRow| {
            vec![
                record.document_id.clone(),
                text(&record.title),
                text(&record.author),
                text(&record.year),
                visits.to_string(),
            ]
        };
        let hidden = |line: &TrendRow| line.record.hidden.map_or_default(|reason| reason.to_string());
        let work_header = ["document_id", "title", "author", "year", "visits"];
        match table {
            UsageTable::Figures => self.write_figures(output),
            UsageTable::MostViewed => {
                let row = |line| work(line).into_iter().chain([hidden(line)]);
                write_csv(output, work_header.into_iter().chain(["hidden"]), self.most_viewed.iter().map(row))
            }
            UsageTable::Rising => {
                let row = |line| {
                    work(line)
                        .into_iter()
                        .chain([line.expected.map_or(String::new(), |expected| format!("{expected:.1}")), hidden(line)])
                };
                write_csv(
                    output,
                    work_header.into_iter().chain(["expected_visits", "hidden"]),
                    self.rising.iter().map(row),
                )
            }
            UsageTable::MostOpened => {
                let row = |ClickedWork { record, clicks }: &ClickedWork| {
                    [
                        record.document_id.clone(),
                        text(&record.title),
                        text(&record.author),
                        text(&record.year),
                        clicks.to_string(),
                    ]
                };
                write_csv(
                    output,
                    ["document_id", "title", "author", "year", "clicks"],
                    self.most_opened.iter().map(row),
                )
            }
            UsageTable::Votes => {
                let row = |VotedPair { document, recommended, votes_up, votes_down, blocked }: &VotedPair| {
                    let names = [document, recommended]
                        .into_iter()
                        .flat_map(|record| [record.document_id.clone(), text(&record.title)]);
                    names.chain([votes_up.to_string(), votes_down.to_string(), blocked.to_string()]).collect::<Vec<_>>()
                };
                let header = [
                    "document_id",
                    "title",
                    "recommended_id",
                    "recommended_title",
                    "votes_up",
                    "votes_down",
                    "blocked",
                ];
                write_csv(output, header, self.worst_pairs.iter().map(row))
            }
        }
    }

    fn write_figures(&self, output: impl Write) -> csv::Result<()> {
        const COLUMNS: [&str; 5] = ["impressions", "clicks", "click_rate", "votes_up", "votes_down"];
        let cells = |totals: &FeedbackTotals| {
            let FeedbackTotals { impressions, clicks, click_rate, votes_up, votes_down } = totals;
            let rate = click_rate.map_or(String::new(), |rate| format!("{rate:.4}"));
            [impressions.to_string(), clicks.to_string(), rate, votes_up.to_string(), votes_down.to_string()]
        };
        let row = |figures: &PeriodTotals| {
            let feedback = std::iter::once(&figures.feedback).chain(figures.by_kind.values()).flat_map(cells);
            [figures.period.clone(), figures.views.to_string()]
                .into_iter()
                .chain(feedback)
                .chain([figures.loans.to_string()])
                .chain(
                    figures
                        .outcomes
                        .values()
                        .flat_map(|totals| [totals.all, totals.followed_click])
                        .map(|count| count.to_string()),
                )
                .collect::<Vec<_>>()
        };
        let of_kinds = EntryKind::all().flat_map(|kind| COLUMNS.map(|column| format!("{}_{column}", kind.name())));
        let first = [self.by.name(), "views"].into_iter().chain(COLUMNS).map(String::from);
        let of_outcomes = Outcome::ALL
            .into_iter()
            .flat_map(|outcome| ["reported", "followed_click"].map(|column| format!("{}s_{column}", outcome.name())));
        write_csv(
            output,
            first.chain(of_kinds).chain(["loans".into()]).chain(of_outcomes),
            self.periods.iter().map(row),
        )
    }
}
