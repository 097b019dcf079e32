//! How much of a catalogue has a box that readers can see. It is measured on what is served, so it follows picks,
//! blocks and links at once.

use serde::Serialize;
use utoipa::ToSchema;

use crate::base::index_vec::Idx;
use crate::catalog::{DocumentIndex, Field};
use crate::recommend::RecommendationReason;
use crate::recommend::recommender::RecommendationQuery;
use crate::serving::{CatalogCache, CatalogState};

/// The shares of a larger catalogue are estimated from this many documents and sessions.
pub const MAX_SAMPLED_DOCUMENTS: usize = 20_000;
pub const MAX_SAMPLED_BASKETS: usize = 4_000;
/// The number of entries that the widget requests.
const REQUESTED_ENTRY_COUNT: usize = 20;

#[derive(Debug, Default, Serialize, ToSchema)]
pub struct Coverage {
    /// The visible records that have a title.
    pub records: CoverageCounts,
    pub views: CoverageCounts,
    pub works_with_several_editions: u64,
    pub editions_of_those_works: u64,
    /// The id of an entry that the box leaves out for lack of a title.
    #[serde(skip)]
    pub untitled_example: Option<String>,
    /// The same, for lack of a link.
    #[serde(skip)]
    pub unlinked_example: Option<String>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, ToSchema)]
#[schema(as = Shares)]
pub struct CoverageCounts {
    pub all: u64,
    /// Those with at least one tested entry.
    pub tested: u64,
    /// Those with only similar titles or staff picks.
    pub similar: u64,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum BoxContent {
    Untested,
    Tested,
}

impl Coverage {
    /// `sampled_views` are a random part of the catalogue's `view_count` views.
    pub fn measure(
        cache: &CatalogCache,
        has_link_template: bool,
        sampled_views: &[DocumentIndex],
        view_count: u64,
    ) -> Self {
        let (works, editions) = cache.read().recommender().grouping.editions.count_groups();
        let mut coverage = Self {
            works_with_several_editions: works as u64,
            editions_of_those_works: editions as u64,
            ..Self::default()
        };
        let document_count = cache.read().ids().len();
        let step = document_count.div_ceil(MAX_SAMPLED_DOCUMENTS).max(1);
        for document in DocumentIndex::range(document_count).step_by(step) {
            let state = cache.read();
            if state.visibility().resolve_candidate(document) == Ok(document)
                && state.fields_of(document).get(Field::Title).is_some()
            {
                let content = coverage.inspect_box(&state, document, has_link_template);
                coverage.records.add(content, step as u64);
            }
        }
        for views in sampled_views.chunk_by(|a, b| a == b) {
            let content = coverage.inspect_box(&cache.read(), views[0], has_link_template);
            coverage.views.add(content, views.len() as u64);
        }
        let scale = |count: u64| count * view_count / (sampled_views.len() as u64).max(1);
        let CoverageCounts { all, tested, similar } = coverage.views;
        Self { views: CoverageCounts { all: scale(all), tested: scale(tested), similar: scale(similar) }, ..coverage }
    }

    /// Returns `None` if readers see no box for `document`.
    fn inspect_box(
        &mut self,
        state: &CatalogState,
        document: DocumentIndex,
        has_link_template: bool,
    ) -> Option<BoxContent> {
        state.ids().get_live(document)?;
        let entries =
            state.recommender().recommend(&[document], &RecommendationQuery::with_limit(REQUESTED_ENTRY_COUNT));
        let shown = entries.iter().filter(|entry| {
            let fields = state.fields_of(entry.document);
            let (has_title, has_link) =
                (fields.get(Field::Title).is_some(), has_link_template || fields.get(Field::Url).is_some());
            for (example, is_present) in
                [(&mut self.untitled_example, has_title), (&mut self.unlinked_example, has_link)]
            {
                if !is_present {
                    example.get_or_insert_with(|| state.ids().get(entry.document).into());
                }
            }
            has_title && has_link
        });
        shown
            .map(|entry| {
                if matches!(entry.reason, RecommendationReason::Tested(_)) {
                    BoxContent::Tested
                } else {
                    BoxContent::Untested
                }
            })
            .max()
    }
}

impl CoverageCounts {
    fn add(&mut self, content: Option<BoxContent>, amount: u64) {
        self.all += amount;
        match content {
            Some(BoxContent::Tested) => self.tested += amount,
            Some(BoxContent::Untested) => self.similar += amount,
            None => {}
        }
    }
}
