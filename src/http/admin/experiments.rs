//! The result of an experiment, and the forms that start and stop one.

use askama::Template;
use axum::http::StatusCode;
use axum::response::Response;
use chrono::Utc;
use serde::Deserialize;

use super::page_context::PageContext;
use super::plots::ShareChart;
use super::responses::render_form;
use super::submission::Submission;
use crate::base::format;
use crate::catalog::audit::{AuditAction, AuditEvent};
use crate::catalog::normalize_text;
use crate::http::Problem;
use crate::http::access::{Manager, Principal};
use crate::ingest::{Alternative, Arm, ExperimentId};
use crate::reports::experiment::ExperimentResult;
use crate::store::AuditId;

const LAYOUTS: [&str; 3] = ["list", "grid", "carousel"];
const MAX_SELECTOR_CHARS: usize = 300;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct ExperimentForm {
    /// `host_box`, `similar_only`, or a layout.
    alternative: String,
    selector: String,
    /// The experiment to stop, in place of the other fields.
    stop: Option<i32>,
}

impl ExperimentForm {
    fn parse_alternative(&self) -> Result<Alternative, Problem> {
        match self.alternative.as_str() {
            "host_box" => {
                let is_selector = |text: &String| {
                    text.chars().count() <= MAX_SELECTOR_CHARS
                        && !text.contains(['{', '}', '<', ';', '@'])
                        && !text.contains("/*")
                };
                let selector = normalize_text(&self.selector).ok().flatten().filter(is_selector);
                let error = || {
                    Problem::bad_request("name your catalogue’s own box by a CSS selector, such as `#similar-items`")
                };
                Ok(Alternative::HostBox { selector: selector.ok_or_else(error)? })
            }
            "similar_only" => Ok(Alternative::SimilarOnly),
            layout if LAYOUTS.contains(&layout) => Ok(Alternative::Layout { layout: layout.into() }),
            _ => Err(Problem::bad_request("choose what to compare the box with")),
        }
    }
}

#[derive(Template)]
#[template(path = "http/admin/templates/experiments.html")]
struct ExperimentsPage<'a> {
    page: &'a PageContext,
    results: &'a [ExperimentResult],
    /// The one that `?id=` selects, or else the newest.
    shown: Option<&'a ExperimentResult>,
    form: ExperimentForm,
    error: Option<Problem>,
}

impl ExperimentsPage<'_> {
    /// The demo starts with one experiment.
    fn is_generated(&self, result: &ExperimentResult) -> bool {
        self.page.app.settings.is_demo
            && self.results.last().is_some_and(|oldest| oldest.experiment == result.experiment)
    }

    fn can_start(&self) -> bool {
        self.page.can_manage() && self.results.iter().all(|result| result.experiment.ended.is_some())
    }
}

fn build_chart(result: &ExperimentResult) -> ShareChart {
    let rows = Arm::ALL.into_iter().zip(result.arms);
    ShareChart::new(
        rows.map(|(arm, counts)| {
            (result.name_arm(arm), counts.click_rate().unwrap_or(0.0), counts.compute_rate_interval())
        })
        .collect(),
    )
}

async fn render_experiments(
    page: &PageContext,
    form: ExperimentForm,
    error: Option<Problem>,
) -> Result<Response, Problem> {
    let results = &page
        .app
        .read_catalog(&page.catalog, |reader| Box::pin(ExperimentResult::load_all(reader, Utc::now())))
        .await?;
    let requested = page.query().get_text("id").parse().ok().map(ExperimentId);
    let shown = results.iter().find(|result| Some(result.experiment.id) == requested).or(results.first());
    let template = ExperimentsPage { page, results, shown, form, error };
    Ok(render_form(&template, template.error.as_ref()))
}

pub async fn show_page(page: PageContext) -> Response {
    page.respond(render_experiments(&page, ExperimentForm::default(), None)).await
}

pub async fn submit_form(Submission { page, principal, form, .. }: Submission<Manager, ExperimentForm>) -> Response {
    match apply_form(&page, &principal, &form).await {
        Ok(entry) => page.redirect_with_notice(&page.build_path("/experiments", &[]), entry),
        Err(error) => page.respond(render_experiments(&page, form, Some(error))).await,
    }
}

async fn apply_form(
    page: &PageContext,
    principal: &Principal,
    form: &ExperimentForm,
) -> Result<Option<AuditId>, Problem> {
    let (app, alternative) = (&page.app, form.stop.is_none().then(|| form.parse_alternative()).transpose()?);
    let write = async {
        let mut writer = app.store.begin_write(page.catalog.cache.catalog_id()?).await?;
        let mut summary = None;
        if let Some(alternative) = &alternative {
            let started = writer.start_experiment(alternative, Utc::now()).await?;
            summary = started.map(|_| format!("Started an experiment against {}.", alternative.describe()));
        } else if let Some(id) = form.stop {
            let stopped = writer.stop_experiment(ExperimentId(id), Utc::now()).await?;
            summary = stopped
                .map(|experiment| format!("Stopped the experiment against {}.", experiment.alternative.describe()));
        }
        let events = Vec::from_iter(summary.map(|summary| AuditEvent::new(AuditAction::Experiment, summary)));
        let entry = writer.add_audit_events(&principal.name, &events).await?;
        writer.commit().await?;
        app.reload_configuration().await.map(|()| entry)
    };
    match app.with_database(write).await? {
        None if alternative.is_some() => {
            Err(Problem::new(StatusCode::CONFLICT, "an experiment is running already; stop it first"))
        }
        entry => Ok(entry),
    }
}
