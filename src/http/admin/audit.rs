//! The audit trail, and its buttons that undo a change.

use askama::Template;
use axum::response::Response;
use serde::Deserialize;

use super::page_context::PageContext;
use super::responses::render_page;
use super::submission::Submission;
use crate::http::access::Editor;
use crate::store::{AuditEntry, AuditId};

const PAGE_SIZE: u32 = 100;

#[derive(Template)]
#[template(path = "http/admin/templates/audit.html")]
struct AuditPage<'a> {
    page: &'a PageContext,
    search_text: &'a str,
    entries: Vec<AuditEntry>,
}

impl AuditPage<'_> {
    fn build_older_link(&self) -> Option<String> {
        let last = self.entries.get(PAGE_SIZE as usize - 1)?;
        Some(self.page.link_with("/audit", &[("q", self.search_text), ("before", &last.id.0.to_string())]))
    }
}

pub async fn show_page(page: PageContext) -> Response {
    let render = async {
        let query = page.query();
        let (search_text, before) =
            (query.get_text("q").to_owned(), query.get_text("before").parse().ok().map(AuditId));
        let entries = page.app.read_catalog(&page.catalog, |reader| {
            Box::pin(async move { reader.search_audit(&search_text, before, PAGE_SIZE).await })
        });
        render_page(&AuditPage { page: &page, search_text: query.get_text("q"), entries: entries.await? })
    };
    page.respond(render).await
}

#[derive(Deserialize)]
pub struct UndoForm {
    entry: i64,
    back: String,
}

pub async fn undo_entry(Submission { page, principal, form, .. }: Submission<Editor, UndoForm>) -> Response {
    let render = async {
        let entry = page.app.undo_change(&page.catalog, &principal, AuditId(form.entry)).await?;
        Ok(page.redirect_with_notice(&form.back, entry))
    };
    page.respond(render).await
}
