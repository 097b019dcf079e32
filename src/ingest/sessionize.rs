//! Sessionization: splits each visitor's views into visits by idle timeout.

use std::time::Duration;

use rayon::slice::ParallelSliceMut;

use super::VisitRules;
use crate::base::day::Day;
use crate::catalog::DocumentIndex;

/// One visitor's views of one document, with no idle gap between them. Times are Unix milliseconds.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct ViewSpan {
    /// A visitor index assigned by the caller.
    pub visitor: u32,
    pub document: DocumentIndex,
    pub first: i64,
    pub last: i64,
    pub views: u32,
    /// The visitor followed a link in the widget to this document.
    pub from_widget: bool,
    /// The most specific referrer of its requests. Only logs supply one.
    pub referrer: ReferrerKind,
}

/// How specific a request's referrer is.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum ReferrerKind {
    #[default]
    None,
    /// An origin without a path.
    Site,
    Page,
}

impl ViewSpan {
    pub fn from_view(visitor: u32, document: DocumentIndex, time: i64) -> Self {
        Self { visitor, document, first: time, last: time, views: 1, from_widget: false, referrer: ReferrerKind::None }
    }

    pub fn from_click(visitor: u32, document: DocumentIndex, time: i64) -> Self {
        Self { views: 0, from_widget: true, ..Self::from_view(visitor, document, time) }
    }

    fn merge(&mut self, later: &Self) {
        self.last = self.last.max(later.last);
        self.views = self.views.saturating_add(later.views);
        self.referrer = self.referrer.max(later.referrer);
    }
}

#[derive(Debug, Clone, Copy)]
pub struct Visit<'a> {
    /// In order of time; never empty.
    pub view_spans: &'a [ViewSpan],
    /// The time at which the visit ends, unless more views arrive first.
    pub end_time: i64,
}

impl Visit<'_> {
    pub fn visitor(&self) -> u32 {
        self.view_spans[0].visitor
    }

    pub fn start_time(&self) -> i64 {
        self.view_spans[0].first
    }

    /// Whether the visit includes `time`, and by then had a click in the widget on one of `documents`.
    pub fn has_click_before(&self, time: i64, documents: &[DocumentIndex]) -> bool {
        time <= self.end_time
            && self
                .view_spans
                .iter()
                .any(|span| span.from_widget && span.first <= time && documents.contains(&span.document))
    }

    pub fn day(&self) -> Day {
        Day::from_unix_time(self.start_time().div_euclid(1_000))
    }

    /// Returns the spans to store while the visit is open. Beyond `max_basket` documents, spans are merged into the
    /// last one, which bounds the storage for a crawler.
    pub fn truncated_spans(&self, max_basket: u32) -> Vec<ViewSpan> {
        let mut documents = foldhash::HashSet::default();
        let mut kept: Vec<ViewSpan> = Vec::new();
        for view_span in self.view_spans {
            match kept.last_mut() {
                Some(last) if documents.len() > max_basket as usize => last.merge(view_span),
                _ => {
                    documents.insert(view_span.document);
                    kept.push(*view_span);
                }
            }
        }
        kept
    }
}

/// Merges repeated views of a document, so that memory is proportional to visits and not to requests. Calling it at any
/// point leaves the resulting visits unchanged.
pub fn coalesce_spans(view_spans: &mut Vec<ViewSpan>, idle: Duration) {
    let key = |view_span: &ViewSpan| (view_span.visitor, view_span.document, view_span.from_widget, view_span.first);
    // The worker's small batches must not queue behind a recomputation in the thread pool.
    if view_spans.len() < 1 << 19 {
        view_spans.sort_unstable_by_key(key);
    } else {
        view_spans.par_sort_unstable_by_key(key);
    }
    view_spans.dedup_by(|next, kept| {
        let same = (next.visitor, next.document, next.from_widget) == (kept.visitor, kept.document, kept.from_widget)
            && next.first - kept.last <= idle.as_millis() as i64;
        if same {
            kept.merge(next);
        }
        same
    });
}

/// Splits `view_spans`, which may be in any order, into visits sorted by start time.
pub fn split_visits(view_spans: &mut Vec<ViewSpan>, idle: Duration) -> Vec<Visit<'_>> {
    coalesce_spans(view_spans, idle);
    for visitor_spans in view_spans.chunk_by_mut(|a, b| a.visitor == b.visitor) {
        visitor_spans.sort_unstable_by_key(|view_span| (view_span.first, view_span.document, view_span.from_widget));
    }
    let mut visits = Vec::new();
    let mut rest = &view_spans[..];
    while let Some(first_span) = rest.first() {
        let max_end_time = first_span.first + VisitRules::MAX_AGE.as_millis() as i64;
        let mut end_time = first_span.first;
        let belongs = |view_span: &&ViewSpan| {
            let belongs = view_span.visitor == first_span.visitor && view_span.first <= end_time;
            if belongs {
                end_time = end_time.max(view_span.last + idle.as_millis() as i64).min(max_end_time);
            }
            belongs
        };
        let (view_spans, later) = rest.split_at(rest.iter().take_while(belongs).count());
        visits.push(Visit { view_spans, end_time });
        rest = later;
    }
    visits.sort_by_cached_key(Visit::start_time);
    visits
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::index_vec::Idx;

    const MINUTE: i64 = 60_000;

    /// Takes `(visitor, document, minute)`.
    fn split_views(views: impl IntoIterator<Item = (u32, usize, i64)>) -> Vec<Vec<usize>> {
        let mut view_spans = views
            .into_iter()
            .map(|(visitor, document, time)| ViewSpan::from_view(visitor, DocumentIndex::new(document), time * MINUTE))
            .collect();
        let visits = split_visits(&mut view_spans, Duration::from_secs(30 * 60));
        visits
            .iter()
            .map(|visit| visit.view_spans.iter().map(|view_span| view_span.document.index()).collect())
            .collect()
    }

    #[test]
    fn an_idle_gap_ends_a_visit_whatever_the_order() {
        assert_eq!(split_views([(0, 3, 61), (1, 9, 5), (0, 2, 30), (0, 1, 0)]), [vec![1, 2], vec![9], vec![3]]);
    }

    #[test]
    fn a_repeated_view_keeps_a_visit_open() {
        assert_eq!(split_views([(0, 1, 0), (0, 1, 25), (0, 2, 50)]), [vec![1, 2]]);
    }

    #[test]
    fn a_visit_that_is_never_idle_ends_at_its_maximum_age() {
        let lengths: Vec<_> =
            split_views((0..15).map(|step| (0, step, step as i64 * 20))).iter().map(Vec::len).collect();
        assert_eq!(lengths, [13, 2]);
    }
}
