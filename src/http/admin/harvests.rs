//! Trying a harvest and starting one, for the pages Settings and Set-up.

use std::time::Duration;

use axum::response::Response;
use serde::Deserialize;

use super::page_context::PageContext;
use super::submission::Submission;
use crate::catalog::audit::{AuditAction, AuditEvent};
use crate::catalog::{Field, LinkTemplate, RecordLink};
use crate::http::Problem;
use crate::http::access::{Manager, Principal};
use crate::import::ImportReport;
use crate::import::oai::Repository;
use crate::import::records::RecordMapper;
use crate::settings::{CatalogSettings, HarvestSettings};
use crate::store::AuditId;

const TRIAL_TIMEOUT: Duration = Duration::from_secs(25);
const MAX_SAMPLE_COUNT: usize = 3;

/// What the first page of a repository holds.
pub struct HarvestTrial {
    pub format: String,
    pub record_count: usize,
    pub samples: Vec<SampleRecord>,
}

pub struct SampleRecord {
    pub id: String,
    pub title: String,
    pub link: Option<String>,
}

/// Fetches the first page of `harvest`, and stores nothing.
pub async fn try_harvest(catalog: &CatalogSettings, harvest: &HarvestSettings) -> Result<HarvestTrial, Problem> {
    let fetch = async {
        let repository =
            Repository::open(harvest, RecordMapper::new(catalog), Box::new(|_| Box::pin(async {}))).await?;
        let (mut pager, mut report) =
            (repository.list_requests(None).swap_remove(0), ImportReport::new("record", true));
        // The pager returns an empty page when it changes the format.
        let mut patches = pager.next_page(&mut report).await?.unwrap_or_default();
        if patches.is_empty() {
            patches = pager.next_page(&mut report).await?.unwrap_or_default();
        }
        anyhow::Ok((pager.format, patches))
    };
    let failure = |cause| Problem::bad_request(format!("the harvest of {} failed: {cause}", harvest.source()));
    let fetched = tokio::time::timeout(TRIAL_TIMEOUT, fetch).await;
    let fetched =
        fetched.map_err(|_| failure(format!("it sent no page within {} seconds", TRIAL_TIMEOUT.as_secs())))?;
    let (format, patches) = fetched.map_err(|error| failure(format!("{error:#}")))?;
    let template = catalog.url_template.as_deref().and_then(LinkTemplate::new);
    let samples = patches.iter().filter_map(|patch| {
        let link = RecordLink::new(patch.get(Field::Url).filter(|url| !url.is_empty()), template.as_ref(), &patch.id);
        Some(SampleRecord {
            id: patch.id.clone(),
            title: patch.title()?.into(),
            link: link.map(|link| link.to_string()),
        })
    });
    Ok(HarvestTrial { format, record_count: patches.len(), samples: samples.take(MAX_SAMPLE_COUNT).collect() })
}

/// Asks the worker to run the harvest `name` now.
pub async fn request_harvest(
    page: &PageContext,
    principal: &Principal,
    name: &str,
    is_forced: bool,
) -> Result<Option<AuditId>, Problem> {
    let write = async {
        let mut writer = page.app.store.begin_write(page.catalog.cache.catalog_id()?).await?;
        let source = writer.catalog.settings.harvest_schedules().get(name).map(|harvest| harvest.source());
        let mut entry = None;
        if let Some(source) = source {
            writer.request_harvest(name, is_forced).await?;
            let purpose = if is_forced { ", which withdraws every record that is no longer listed" } else { "" };
            let event = AuditEvent::new(AuditAction::Harvest, format!("Started a harvest of {source}{purpose}."));
            entry = writer.add_audit_events(&principal.name, &[event]).await?;
        }
        writer.commit().await.map(|_| entry)
    };
    page.app.with_database(write).await
}

#[derive(Deserialize)]
pub struct HarvestForm {
    name: String,
    #[serde(default)]
    force: bool,
}

pub async fn start_harvest(Submission { page, principal, form, .. }: Submission<Manager, HarvestForm>) -> Response {
    let render = async {
        let entry = request_harvest(&page, &principal, &form.name, form.force).await?;
        Ok(page.redirect_with_notice(&page.build_path("/settings", &[]), entry))
    };
    page.respond(render).await
}
