use askama::Template;
use axum::response::Response;

use super::page_context::PageContext;
use super::responses::{download_csv, render_form};
use crate::base::day::{Day, DayRange};
use crate::base::format;
use crate::http::Problem;
use crate::reports::csv::usage::UsageTable;
use crate::reports::trends::EmptyTrendReasons;
use crate::reports::usage::{self, Interval, UsageReport};

#[derive(Template)]
#[template(path = "http/admin/templates/report.html")]
struct ReportPage<'a> {
    page: &'a PageContext,
    usage: &'a UsageReport,
    empty_reasons: EmptyTrendReasons,
    /// The report is then for the default period.
    error: Option<Problem>,
}

impl ReportPage<'_> {
    /// After an error, the form keeps what was typed.
    fn get_form_date(&self, name: &str, used: &chrono::NaiveDate) -> String {
        if self.error.is_some() { self.page.query().get_text(name).into() } else { used.to_string() }
    }

    fn build_csv_link(&self, table: &str) -> String {
        let (from, to) = (self.usage.from.to_string(), self.usage.to.to_string());
        self.page.link_with("/report", &[("from", &from), ("to", &to), ("by", self.usage.by.name()), ("csv", table)])
    }
}

pub async fn show_page(page: PageContext) -> Response {
    let render = async {
        let query = page.query();
        let parse = || -> Result<_, Problem> {
            let days =
                usage::resolve_period(query.get_day("from")?, query.get_day("to")?).map_err(Problem::bad_request)?;
            Ok((
                days,
                query.get_enum("by", &Interval::named())?.unwrap_or_default(),
                query.get_enum("csv", &UsageTable::named())?,
            ))
        };
        let ((days, by, table), error) = match parse() {
            Ok(parsed) => (parsed, None),
            Err(error) => {
                ((DayRange::ending_on(Day::today(), DayRange::DEFAULT_COUNT), Interval::Day, None), Some(error))
            }
        };
        let usage = page.app.load_usage(&page.catalog, days, by).await?;
        let Some(table) = table else {
            let template = ReportPage {
                page: &page,
                usage: &usage,
                empty_reasons: EmptyTrendReasons::new(&page.catalog.cache, days, false),
                error,
            };
            return Ok(render_form(&template, template.error.as_ref()));
        };
        let name = format!("{}-{}-{}-{}", page.catalog.name, table.name(), days.first, days.last);
        Ok(download_csv(&name, |csv| usage.write_table(table, csv)))
    };
    page.respond(render).await
}
