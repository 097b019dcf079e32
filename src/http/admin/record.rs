//! The page of one record: its recommendations, its rules, and the test diagnostics.

use std::collections::BTreeSet;
use std::time::Duration;

use askama::Template;
use axum::http::StatusCode;
use axum::response::Response;
use serde::Deserialize;

use super::page_context::PageContext;
use super::plots::FrequencyPlot;
use super::responses::render_page;
use super::submission::Submission;
use crate::base::format;
use crate::catalog::audit::CatalogChange;
use crate::catalog::works::find_explicit_work;
use crate::catalog::{DocumentIndex, Field, RecordFields, RuleKind};
use crate::http::Problem;
use crate::http::access::Editor;
use crate::recommend::SourceKind;
use crate::reports::entries::ExplainedEntry;
use crate::reports::explanation::{self, Explanation};
use crate::reports::record_summary::RecordSummary;
use crate::reports::rules::RuleRow;
use crate::reports::text::diagnostics;

const MAX_NEIGHBOUR_ROWS: usize = 150;
/// The number of entries that the widget shows initially.
const INITIAL_ENTRY_COUNT: usize = 5;
/// How long the page after a join or a parting waits for the worker to regroup.
const REGROUPING_TIMEOUT: Duration = Duration::from_secs(5);

#[derive(Template)]
#[template(path = "http/admin/templates/record.html")]
struct RecordPage<'a> {
    page: &'a PageContext,
    record: RecordSummary,
    /// All its fields, some of which the cache lacks.
    fields: RecordFields,
    explanation: &'a Explanation,
    rules: Vec<RuleRow<'a>>,
    /// For each button: the record's id, what the button calls it, and whether it is suppressed now.
    suppressions: Vec<(&'a str, &'static str, bool)>,
    /// The entries that the widget shows, and those that it cannot for lack of a title or a link.
    shown: Vec<&'a ExplainedEntry>,
    unshown: Vec<&'a ExplainedEntry>,
    plot: Option<FrequencyPlot>,
}

impl RecordPage<'_> {
    /// Returns the label and text of each descriptive field that the record has.
    fn list_details(&self) -> Vec<(&'static str, String)> {
        let fields = [
            ("Subjects", Field::Subjects),
            ("Series", Field::Series),
            ("Volume", Field::SeriesNumber),
            ("Class mark", Field::ClassMark),
            ("Language", Field::Language),
            ("Locations", Field::Locations),
            ("Summary", Field::Summary),
        ];
        fields
            .into_iter()
            .filter_map(|(label, field)| Some((label, self.fields.get(field)?.replace('\n', " · "))))
            .collect()
    }

    fn has_tested(&self) -> bool {
        self.explanation.diagnostics.neighbours.iter().any(|other| other.rank.is_some())
    }

    /// Returns the heading, the first rank and the entries of each source.
    fn sections(&self) -> Vec<(&'static str, usize, &[&ExplainedEntry])> {
        let mut rank = 1;
        let parts = self.shown.chunk_by(|a, b| a.part == b.part).map(|entries| {
            rank += entries.len();
            (entries[0].part.heading(), rank - entries.len(), entries)
        });
        parts.collect()
    }
}

pub async fn show_record(page: &PageContext, id: &str) -> Result<Response, Problem> {
    let (app, catalog) = (&page.app, &page.catalog);
    let explanation = &app.with_database(explanation::load_explanation(&app.store, &catalog.cache, id)).await?;
    let fields = load_fields(page, vec![find_document(page, id)?]).await?.pop().unwrap_or_default();
    let state = catalog.cache.read();
    let is_suppressed = |id| state.find(id).is_some_and(|document| state.visibility().is_suppressed(document));
    let buttons = [(Some(id), "this record"), (explanation.merged_into.as_deref(), "its successor")];
    let has_link = |id| {
        catalog.link.is_some()
            || state.find(id).is_some_and(|document| state.fields_of(document).get(Field::Url).is_some())
    };
    let (shown, unshown) = explanation
        .entries
        .iter()
        .partition(|entry| entry.record.title.is_some() && has_link(&entry.record.document_id));
    let template = RecordPage {
        page,
        record: RecordSummary::from_id(&state, id),
        fields,
        explanation,
        rules: explanation.rules.iter().map(|rule| RuleRow::new(&state, rule)).collect(),
        suppressions: buttons.into_iter().filter_map(|(id, name)| Some((id?, name, is_suppressed(id?)))).collect(),
        shown,
        unshown,
        plot: FrequencyPlot::new(&explanation.diagnostics),
    };
    drop(state);
    render_page(&template)
}

fn find_document(page: &PageContext, id: &str) -> Result<DocumentIndex, Problem> {
    page.catalog
        .cache
        .read()
        .find(id)
        .ok_or_else(|| Problem::new(StatusCode::NOT_FOUND, format!("no record has the id `{id:.100}`")))
}

/// Returns the fields of those of `documents` that have a record.
async fn load_fields(page: &PageContext, documents: Vec<DocumentIndex>) -> Result<Vec<RecordFields>, Problem> {
    let records =
        page.app.read_catalog(&page.catalog, |reader| Box::pin(async move { reader.load_records(&documents).await }));
    Ok(records.await?.into_values().map(|record| record.fields).collect())
}

#[derive(Deserialize)]
pub struct SuppressionForm {
    id: String,
    suppressed: bool,
    /// The page to return to, unless that is the record's.
    back: Option<String>,
}

pub async fn set_suppression(
    Submission { page, principal, form, .. }: Submission<Editor, SuppressionForm>,
) -> Response {
    let render = async {
        find_document(&page, &form.id)?;
        let back = form.back.unwrap_or_else(|| page.build_path("/document", &[("id", &form.id)]));
        let entry = page
            .app
            .apply_change(&page.catalog, &principal, CatalogChange::set_suppression(form.id, form.suppressed))
            .await?;
        Ok(page.redirect_with_notice(&back, entry))
    };
    page.respond(render).await
}

#[derive(Deserialize)]
pub struct EditionsForm {
    /// The record whose page has the form.
    id: String,
    /// The submit button sets one of these two.
    join: Option<String>,
    part: Option<String>,
}

pub async fn change_editions(Submission { page, principal, form, .. }: Submission<Editor, EditionsForm>) -> Response {
    let render = async {
        let other_id = form
            .join
            .as_ref()
            .or(form.part.as_ref())
            .ok_or_else(|| Problem::bad_request("the form names no record"))?;
        let (cache, is_join) = (&page.catalog.cache, form.join.is_some());
        if !page.catalog.settings.recommendations.group_editions {
            return Err(Problem::new(
                StatusCode::CONFLICT,
                "editions are not grouped in this catalogue; see its settings",
            ));
        }
        let [document, other] = [find_document(&page, &form.id)?, find_document(&page, other_id)?];
        let list_editions = |document| {
            let state = cache.read();
            let works = state.recommender().works();
            works.editions_of(works.work_of(document)).collect::<Vec<_>>()
        };
        let members = if is_join { [list_editions(document), list_editions(other)].concat() } else { vec![other] };
        // A work that the catalogue names is kept, so that its later editions still join.
        let fields = load_fields(&page, members.clone()).await?;
        let named_work = fields.iter().filter(|_| is_join).filter_map(find_explicit_work).min();
        let work = named_work.map_or_else(|| format!("staff-{:016x}", rand::random::<u64>()), String::from);
        let ids: BTreeSet<String> =
            members.iter().filter_map(|&member| cache.read().ids().get_live(member).map(String::from)).collect();
        let is_done =
            || if is_join { list_editions(document).contains(&other) } else { list_editions(other).len() == 1 };
        let mut entry = None;
        if !is_done() {
            let change = CatalogChange::set_staff_works(ids.into_iter().map(|id| (id, work.clone())));
            entry = page.app.apply_change(&page.catalog, &principal, change).await?;
            _ = tokio::time::timeout(REGROUPING_TIMEOUT, cache.wait_until(|_| is_done())).await;
        }
        Ok(page.redirect_with_notice(&page.build_path("/document", &[("id", &form.id)]), entry))
    };
    page.respond(render).await
}
