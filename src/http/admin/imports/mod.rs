//! The upload form, the history of imports, and the page of one import.

mod options;
mod receive;

use std::collections::BTreeMap;

use askama::Template;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
pub use receive::receive_upload;

use self::options::{OptionField, OptionInput, UPLOAD_KINDS, collect_options, label_options, list_option_fields};
use self::receive::{MAX_UPLOAD_BYTES, TOO_LARGE};
use super::page_context::PageContext;
use super::responses::render_page;
use super::session::redirect_to_page;
use super::submission::Submission;
use crate::http::Problem;
use crate::http::access::Manager;
use crate::http::upload_process::DECISION_TIMEOUT;
use crate::import::ImportKind;
use crate::store::{ImportEntry, ImportId, ImportOutcome, Upload, UploadOptions, UploadStage};

const PAGE_SIZE: u32 = 50;

#[derive(Template)]
#[template(path = "http/admin/templates/imports.html")]
struct ImportsPage<'a> {
    page: &'a PageContext,
    kind: ImportKind,
    fields: Vec<OptionField>,
    /// A link from the set-up page gives some.
    options: UploadOptions,
    history: Vec<ImportEntry>,
    /// The first import of the next page.
    older: Option<ImportId>,
}

#[derive(Template)]
#[template(path = "http/admin/templates/import.html")]
struct ImportPage<'a> {
    page: &'a PageContext,
    entry: ImportEntry,
    fields: Vec<OptionField>,
    upload: Option<Upload>,
}

impl ImportEntry {
    fn parse_kind(&self) -> ImportKind {
        self.kind.parse().unwrap_or(ImportKind::Documents)
    }
}

fn parse_kind(page: &PageContext) -> ImportKind {
    let query = page.query();
    UPLOAD_KINDS
        .iter()
        .map(|&(kind, ..)| kind)
        .find(|kind| kind.name() == query.get_text("kind"))
        .unwrap_or(ImportKind::Documents)
}

async fn load_import(page: &PageContext, id: &str) -> Result<(ImportEntry, Option<Upload>), Problem> {
    let not_found = || Problem::new(StatusCode::NOT_FOUND, "this catalogue has no such import");
    let id = ImportId(id.parse().map_err(|_| not_found())?);
    let read = page.app.read_catalog(&page.catalog, |reader| {
        Box::pin(async move { Ok((reader.load_imports(Some(id), 1).await?, reader.load_upload(id).await?)) })
    });
    let (mut entries, upload) = read.await?;
    Ok((entries.pop().filter(|entry| entry.id == id).ok_or_else(not_found)?, upload))
}

pub async fn show_page(page: PageContext) -> Response {
    let render = async {
        let (app, query) = (&page.app, page.query());
        app.with_database(app.store.end_interrupted_uploads(page.catalog.cache.catalog_id()?)).await?;
        if !query.get_text("id").is_empty() {
            let (entry, upload) = load_import(&page, query.get_text("id")).await?;
            return render_page(&ImportPage {
                page: &page,
                fields: list_option_fields(entry.parse_kind()),
                entry,
                upload,
            });
        }
        let (kind, last) = (parse_kind(&page), query.get_text("last").parse().ok().map(ImportId));
        let mut history =
            app.read_catalog(&page.catalog, |reader| Box::pin(reader.load_imports(last, PAGE_SIZE + 1))).await?;
        let older = history.drain(history.len().min(PAGE_SIZE as usize)..).next().map(|entry| entry.id);
        let options = collect_options(kind, |name| Some(query.get_text(name)));
        render_page(&ImportsPage { page: &page, kind, fields: list_option_fields(kind), options, history, older })
    };
    page.respond(render).await
}

/// Confirms an upload, checks it again, or abandons it. Options that were edited always lead to a new preview.
pub async fn submit_decision(
    Submission { page, principal, form, .. }: Submission<Manager, BTreeMap<String, String>>,
) -> Response {
    let render = async {
        let (store, catalog, id) =
            (&page.app.store, page.catalog.cache.catalog_id()?, form.get("id").map_or("", String::as_str));
        let (entry, upload) = load_import(&page, id).await?;
        let options = collect_options(entry.parse_kind(), |name| form.get(name).map(String::as_str));
        let write = async {
            if form.contains_key("abandon") {
                store
                    .end_upload(
                        catalog,
                        entry.id,
                        ImportOutcome::Abandoned,
                        &format!("Abandoned by {}.", principal.name),
                    )
                    .await
            } else if form.contains_key("confirm") && upload.is_some_and(|upload| upload.options == options) {
                store.confirm_upload(catalog, entry.id, &options).await
            } else {
                store.recheck_upload(catalog, entry.id, &options).await
            }
        };
        page.app.with_database(write).await?;
        Ok(redirect_to_page(&page.build_path("/imports", &[("id", id)])).into_response())
    };
    page.respond(render).await
}
