//! The list of suppressed records.

use askama::Template;
use axum::response::Response;

use super::page_context::{PageContext, Pagination};
use super::responses::render_page;
use crate::base::format;
use crate::catalog::audit::AuditAction;
use crate::reports::record_summary::RecordSummary;
use crate::store::AuditEntry;

const PAGE_SIZE: usize = 200;

#[derive(Template)]
#[template(path = "http/admin/templates/suppressed.html")]
struct SuppressedPage<'a> {
    page: &'a PageContext,
    records: Vec<RecordSummary>,
    entries: Vec<AuditEntry>,
    paging: Pagination,
}

impl SuppressedPage<'_> {
    fn find_entry(&self, record: &RecordSummary) -> Option<&AuditEntry> {
        self.entries.iter().find(|entry| entry.document_id.as_ref() == Some(&record.document_id))
    }
}

pub async fn show_page(page: PageContext) -> Response {
    let render = async {
        let mut paging = Pagination::new(&page, PAGE_SIZE, u32::MAX);
        let records: Vec<_> = {
            let state = page.catalog.cache.read();
            let suppressed = state.visibility().list_suppressed();
            paging.total = suppressed.clone().count();
            suppressed
                .skip(paging.offset())
                .take(PAGE_SIZE)
                .map(|document| RecordSummary::new(&state, document))
                .collect()
        };
        let ids: Vec<_> = records.iter().map(|record| record.document_id.clone()).collect();
        let entries = page.app.read_catalog(&page.catalog, |reader| {
            Box::pin(async move { reader.load_latest_audit_entries(AuditAction::Suppression, &ids).await })
        });
        render_page(&SuppressedPage { page: &page, records, entries: entries.await?, paging })
    };
    page.respond(render).await
}
