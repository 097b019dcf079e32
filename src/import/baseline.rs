//! Reads another recommender's lists, as `document_id,recommended_id` in rank order.

use super::table::{self, ColumnKind, ColumnSpec};
use super::{ImportReport, Input, TableOptions};
use crate::base::index_vec::IndexVec;
use crate::base::strings::Interner;
use crate::catalog::DocumentIndex;
use crate::recommend::evaluate::{BaselineLists, TOP_K};

#[derive(Default)]
pub struct BaselineRows {
    /// The indexes in `lists` refer to these.
    pub ids: Interner<DocumentIndex>,
    lists: IndexVec<DocumentIndex, Vec<DocumentIndex>>,
}

impl BaselineRows {
    /// Keeps each document's first [`TOP_K`] entries.
    pub fn read(&mut self, input: Input, options: &TableOptions, report: &mut ImportReport) -> anyhow::Result<()> {
        let column = |names, kind| ColumnSpec { names, explicit_name: None, option: None, kind };
        let columns = [
            column(&table::DOCUMENT_NAMES, ColumnKind::Id("document_id")),
            column(
                &["recommendedid", "recommended", "recommendation", "similarid"],
                ColumnKind::SparseId("recommended_id"),
            ),
        ];
        table::read_rows(input, options, &columns, report, |[document, recommended], _| {
            let list = self.lists.get_or_grow(self.ids.intern(document));
            if list.len() < TOP_K && document != recommended {
                list.push(self.ids.intern(recommended));
            }
            Ok(())
        })
    }

    /// Returns the lists with each index replaced by `resolve`. An entry for which that gives `None` can never be a
    /// hit, and is dropped. Fails if no list remains.
    pub fn resolve_ids(
        &self,
        resolve: impl Fn(DocumentIndex) -> Option<DocumentIndex>,
    ) -> anyhow::Result<BaselineLists> {
        let resolve_list = |(document, list): (DocumentIndex, &Vec<DocumentIndex>)| {
            Some((resolve(document)?, list.iter().copied().filter_map(&resolve).collect::<Vec<_>>()))
                .filter(|(_, list)| !list.is_empty())
        };
        let lists: BaselineLists = self.lists.iter_enumerated().filter_map(resolve_list).collect();
        let example = self.ids.strings().last().map_or_default(super::quote);
        anyhow::ensure!(
            !lists.is_empty(),
            "the lists hold no pair of the catalogue's ids. An id there looks like {example}"
        );
        Ok(lists)
    }
}
