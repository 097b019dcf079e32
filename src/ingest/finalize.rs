//! Turns finished visits into baskets, for the widget and for logs.

use super::crawls::CrawlDetector;
use super::{BasketBatch, IgnoreReason, ViewSpan, Visit};
use crate::base::day::Day;
use crate::base::index_vec::IndexVec;
use crate::catalog::{DocumentIds, DocumentIndex};
use crate::recommend::UserBucket;
use crate::recommend::coview::ListParameters;

/// A page view can arrive this many milliseconds before the click that caused it.
const MAX_REORDER_MILLISECONDS: i64 = 5_000;

/// Source-specific validation and attribution of a visit.
pub trait VisitValidator {
    fn contributor(&self, visit: &Visit) -> Option<UserBucket>;

    /// Fails if a visit of several records looks automated.
    fn validate_visit(&self, _visit: &Visit) -> Result<(), IgnoreReason> {
        Ok(())
    }

    /// Fails if `document` must be left out of the visit's basket.
    fn validate_document(&mut self, _visit: &Visit, _document: DocumentIndex) -> Result<(), IgnoreReason> {
        Ok(())
    }
}

/// Collects the baskets of finished visits into a batch.
pub struct VisitFinalizer<'a> {
    viewed_ids: &'a DocumentIds,
    crawl_detector: CrawlDetector<'a>,
    max_basket: usize,
    batch: BasketBatch,
    /// Each viewed document's index in the batch. Only ids that end up in a basket get one, so ids that a robot
    /// generated are never stored.
    batch_indexes: IndexVec<DocumentIndex, Option<DocumentIndex>>,
    view_spans: Vec<ViewSpan>,
    /// The documents of the visit's first day, and of the day after.
    days: [Vec<DocumentIndex>; 2],
}

impl<'a> VisitFinalizer<'a> {
    /// The visits' document indexes refer to `crawl_detector.ids`.
    pub fn new(crawl_detector: CrawlDetector<'a>, parameters: &ListParameters) -> Self {
        let (viewed_ids, max_basket) = (crawl_detector.ids, parameters.max_basket as usize);
        let (batch, view_spans, days) = Default::default();
        Self {
            viewed_ids,
            crawl_detector,
            max_basket,
            batch,
            batch_indexes: IndexVec::filled(viewed_ids.len(), None),
            view_spans,
            days,
        }
    }

    /// Prefetches the data that finalizing `visit` reads.
    pub fn prefetch(&self, visit: &Visit) {
        visit.view_spans.iter().for_each(|view_span| self.batch_indexes.prefetch(view_span.document));
    }

    /// Adds the basket of `visit` to the batch. Calls `on_ignored` with the reason and count of any excluded views.
    pub fn finalize(
        &mut self,
        visit: &Visit,
        validator: &mut impl VisitValidator,
        mut on_ignored: impl FnMut(IgnoreReason, u32),
    ) {
        visit.view_spans.clone_into(&mut self.view_spans);
        self.view_spans.sort_unstable_by_key(|view_span| (view_span.document, view_span.first));
        let by_document = self.view_spans.chunk_by(|a, b| a.document == b.document);
        let validation = match by_document.clone().count() {
            1 => Ok(()),
            documents if documents > self.max_basket => Err(IgnoreReason::OversizedVisit),
            _ if self.crawl_detector.is_crawl(visit) => Err(IgnoreReason::Crawl),
            _ => validator.validate_visit(visit),
        };
        self.days.iter_mut().for_each(Vec::clear);
        for view_spans in by_document {
            let ViewSpan { document, first, .. } = view_spans[0];
            let validation = validation.and_then(|()| {
                if is_from_widget_click(visit, view_spans) {
                    Err(IgnoreReason::FromBox)
                } else {
                    validator.validate_document(visit, document)
                }
            });
            match validation {
                Ok(()) => {
                    let batch_index = *self.batch_indexes[document]
                        .get_or_insert_with(|| self.batch.ids.push(self.viewed_ids.get(document)));
                    self.days[usize::from(Day::from_unix_time(first / 1_000) > visit.day())].push(batch_index);
                }
                Err(reason) => on_ignored(reason, view_spans.iter().map(|view_span| view_span.views).sum()),
            }
        }
        let days = (0..).zip(&self.days).filter(|(_, documents)| !documents.is_empty());
        self.batch.push_anonymous(
            validator.contributor(visit),
            days.map(|(day_offset, documents)| (visit.day().add_days(day_offset), &documents[..])),
        );
    }

    pub fn finish(self) -> BasketBatch {
        self.batch
    }
}

/// Whether a document was reached only by a click in the widget. `document_spans` are its spans in time order. A
/// document that was opened directly and revisited through the widget still counts.
fn is_from_widget_click(visit: &Visit, document_spans: &[ViewSpan]) -> bool {
    let Some(click) = document_spans.iter().find(|view_span| view_span.from_widget) else { return false };
    let has_click_between = || {
        visit
            .view_spans
            .iter()
            .any(|other| other.from_widget && (document_spans[0].first..click.first).contains(&other.first))
    };
    click.first - document_spans[0].first <= MAX_REORDER_MILLISECONDS && !has_click_between()
}
