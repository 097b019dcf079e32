//! The set-up page: the steps from an empty installation to a working widget, for the operator's system.

use askama::Template;
use axum::http::HeaderMap;
use axum::response::Response;
use serde::Deserialize;
use serde_json::json;
use url::Url;

use super::box_design::{ShownCode, find_service_address};
use super::harvests::{HarvestTrial, request_harvest, try_harvest};
use super::page_context::PageContext;
use super::responses::render_form;
use super::site_address::{parse_site, resolve_path};
use super::submission::Submission;
use super::systems::{CatalogSystem, SYSTEMS};
use crate::base::format;
use crate::http::Problem;
use crate::http::access::{Manager, Principal};
use crate::import::ImportKind;
use crate::reports::overview::Overview;
use crate::settings::{HarvestSettings, SettingsLayer};
use crate::store::AuditId;

/// The recipes have such a word where an address needs a name that only the operator knows.
const PLACEHOLDER_PREFIX: &str = "YOUR_";

/// The system and the address that the steps are for.
struct SetupChoice {
    system: Option<&'static CatalogSystem>,
    typed_site: String,
    site: Option<Url>,
}

impl SetupChoice {
    /// Takes each from the query, or else from the settings.
    fn new(page: &PageContext) -> Self {
        let (query, template) = (
            page.query(),
            page.catalog.settings.url_template.as_deref().filter(|template| parse_site(template).is_some()),
        );
        let named = SYSTEMS.iter().find(|system| system.name.eq_ignore_ascii_case(query.get_text("system")));
        let typed_site = match query.get_text("site") {
            "" => template.map_or_default(|template| template.split("{").next().unwrap_or(template).to_owned()),
            typed => typed.into(),
        };
        Self {
            system: named.or(template.and_then(CatalogSystem::recognize)),
            site: parse_site(&typed_site),
            typed_site,
        }
    }

    fn build_path(&self, page: &PageContext) -> String {
        page.build_path(
            "/setup",
            &[("system", self.system.map_or("", |system| system.name)), ("site", &self.typed_site)],
        )
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct StepForm {
    /// Each step's form has one of these two.
    url_template: Option<String>,
    harvest_url: Option<String>,
    /// The harvest is only tried.
    is_trial: bool,
}

#[derive(Template)]
#[template(path = "http/admin/templates/setup.html")]
struct SetupPage<'a> {
    page: &'a PageContext,
    overview: Overview,
    choice: SetupChoice,
    service_address: String,
    form: StepForm,
    trial: Option<HarvestTrial>,
    error: Option<Problem>,
}

impl SetupPage<'_> {
    fn is_chosen(&self, system: &CatalogSystem) -> bool {
        self.choice.system.is_some_and(|chosen| chosen.name == system.name)
    }

    /// Returns the stored `url_template`, if it leads to `site` and views from there count.
    fn find_saved_template(&self, site: &Url) -> Option<&str> {
        let catalog = &self.page.catalog;
        let is_complete = |template: &&str| {
            parse_site(template).is_some_and(|url| url.origin() == site.origin())
                && !template.contains(PLACEHOLDER_PREFIX)
        };
        catalog
            .settings
            .url_template
            .as_deref()
            .filter(is_complete)
            .filter(|_| catalog.allows_origin(site.origin().ascii_serialization().as_bytes()))
    }

    fn suggest_template(&self, system: &CatalogSystem, site: &Url) -> String {
        let typed = self.form.url_template.as_deref().or(self.find_saved_template(site));
        typed.map_or_else(|| resolve_path(site, system.path, system.path), String::from)
    }

    fn suggest_harvest_url(&self, system: &CatalogSystem, site: &Url) -> String {
        let saved = self.page.catalog.settings.harvest.as_ref().map(|harvest| harvest.url.clone());
        self.form
            .harvest_url
            .clone()
            .or(saved)
            .unwrap_or_else(|| system.harvest.map_or_default(|(path, _)| resolve_path(site, system.path, path)))
    }

    fn has_records(&self) -> bool {
        let has_problem = self.overview.warnings.iter().any(|warning| warning.kind == "harvest_failed");
        let is_harvesting = self.page.catalog.settings.harvest.is_some() && self.overview.harvests.is_empty();
        self.overview.coverage.records.all > 0 && !has_problem && !is_harvesting
    }

    fn has_shown_box(&self) -> bool {
        self.overview.recent.page_views > 0 && self.overview.recent.feedback.impressions > 0
    }

    fn build_code(&self, system: &CatalogSystem) -> ShownCode {
        ShownCode::new(&system.build_page_code(&[("catalog", &self.page.catalog.name)]), &self.service_address)
    }

    /// Returns the link to the upload form, with the flags among a recipe's `arguments` as its options.
    fn link_to_upload(&self, kind: ImportKind, arguments: &str) -> String {
        let words = shlex::split(arguments).unwrap_or_default();
        let options: Vec<_> = words
            .array_windows()
            .filter_map(|[flag, value]| Some((flag.strip_prefix("--")?.replace('-', "_"), value)))
            .collect();
        let mut parameters = vec![("kind", kind.name())];
        parameters.extend((kind == ImportKind::Documents).then_some(("complete", "on")));
        parameters.extend(options.iter().map(|(name, value)| (name.as_str(), value.as_str())));
        self.page.link_with("/imports", &parameters)
    }

    /// The executable and options with which a command uses this service's data.
    fn format_command_prefix(&self) -> String {
        let settings = &self.page.app.settings;
        let program = std::env::current_exe()
            .map_or("alsoviewed".into(), |path| path.display().to_string().replace(" (deleted)", ""));
        let mut words = vec![program];
        if let Some(file) = &settings.file {
            words.extend(["--config".into(), file.display().to_string()]);
        }
        if settings.database_url.is_none() {
            words.extend([
                "--data-dir".into(),
                std::path::absolute(&settings.data_dir).unwrap_or_default().display().to_string(),
            ]);
        }
        shlex::try_join(words.iter().map(String::as_str)).unwrap_or_default()
    }
}

async fn render_steps(
    page: &PageContext,
    headers: &HeaderMap,
    form: StepForm,
    result: Result<Option<HarvestTrial>, Problem>,
) -> Result<Response, Problem> {
    let (choice, overview) = (SetupChoice::new(page), page.app.load_overview(&page.catalog, false).await?);
    let (trial, error) = match result {
        Ok(_) if choice.site.is_none() && !choice.typed_site.is_empty() => (
            None,
            Some(Problem::bad_request(format!(
                "`{:.200}` is not the web address of a real catalogue",
                choice.typed_site
            ))),
        ),
        Ok(trial) => (trial, None),
        Err(error) => (None, Some(error)),
    };
    let template =
        SetupPage { page, overview, choice, service_address: find_service_address(headers), form, trial, error };
    Ok(render_form(&template, template.error.as_ref()))
}

pub async fn show_page(page: PageContext, headers: HeaderMap) -> Response {
    page.respond(render_steps(&page, &headers, StepForm::default(), Ok(None))).await
}

enum StepOutcome {
    Saved(Option<AuditId>),
    Tried(HarvestTrial),
}

pub async fn submit_step(
    headers: HeaderMap,
    Submission { page, principal, form, .. }: Submission<Manager, StepForm>,
) -> Response {
    let choice = SetupChoice::new(&page);
    let result = match apply_step(&page, &principal, &choice, &form).await {
        Ok(StepOutcome::Saved(entry)) => return page.redirect_with_notice(&choice.build_path(&page), entry),
        Ok(StepOutcome::Tried(trial)) => Ok(Some(trial)),
        Err(error) => Err(error),
    };
    page.respond(render_steps(&page, &headers, form, result)).await
}

async fn apply_step(
    page: &PageContext,
    principal: &Principal,
    choice: &SetupChoice,
    form: &StepForm,
) -> Result<StepOutcome, Problem> {
    let address = form.url_template.as_ref().or(form.harvest_url.as_ref()).map_or("", |address| address.trim());
    if address.contains(PLACEHOLDER_PREFIX) {
        return Err(Problem::bad_request(
            "the address still has a word in capitals; put your own name for that in its place",
        ));
    }
    let editable = page.app.load_editable_settings(&page.catalog).await?;
    if form.url_template.is_some() {
        let site = parse_site(address).ok_or_else(|| {
            Problem::bad_request("the address of a record’s page must start with https:// and your host")
        })?;
        let origin = site.origin().ascii_serialization();
        let mut origins = editable.settings.origins;
        origins.extend((!origins.contains(&origin)).then_some(origin));
        let patch = SettingsLayer([("origins".into(), json!(origins)), ("url_template".into(), json!(address))].into());
        return page.app.patch_settings(&page.catalog, principal, &patch).await.map(StepOutcome::Saved);
    }
    let mut patch = SettingsLayer([("harvest.url".into(), json!(address))].into());
    patch.0.extend(
        choice.system.and_then(|system| system.harvest?.1).map(|pattern| ("harvest.id_pattern".into(), json!(pattern))),
    );
    let changed = editable.check_patch(&patch, principal.role)?;
    // A harvest that fails is not saved.
    let trial = try_harvest(&changed, changed.harvest.as_ref().expect("the patch has set a harvest")).await?;
    if form.is_trial {
        return Ok(StepOutcome::Tried(trial));
    }
    page.app.patch_settings(&page.catalog, principal, &patch).await?;
    request_harvest(page, principal, HarvestSettings::DEFAULT_NAME, false).await.map(StepOutcome::Saved)
}
