//! What a rebuild of a large catalogue stores, so that changed records can be indexed without another.

use foldhash::HashMap;

use super::blocks::{BlockWriter, list_block_indexes};
use super::{ReadTransaction, Result};
use crate::base::index_vec::Idx;
use crate::catalog::WorkIndex;
use crate::catalog::works::GroupingFacts;
use crate::recommend::BLOCK_SIZE;
use crate::recommend::pipeline::ExportedIndex;

/// The values of `blocks.kind`. A block of views has four little-endian bytes for each work.
const TERMS: &str = "terms";
const VIEWS: &str = "snapshot_views";
const FACTS: &str = "grouping_facts";
/// The blocks hold hashes, so this also changes with the hash function and the tokenizer. Another format causes a rebuild.
const FORMAT: i16 = 1;

impl BlockWriter<'_> {
    pub async fn write_index(&mut self, index: &ExportedIndex, facts: &GroupingFacts) -> Result<()> {
        self.write_blocks(TERMS, FORMAT, &mut index.term_shards.iter().cloned().enumerate()).await?;
        let pack = |views: &[u32]| views.iter().flat_map(|count| count.to_le_bytes()).collect();
        self.write_blocks(VIEWS, FORMAT, &mut index.snapshot_views.chunks(BLOCK_SIZE).map(pack).enumerate()).await?;
        let mut bytes = Vec::new();
        postcard::to_extend(facts, &mut bytes).expect("sets of integers always serialize");
        self.write_blocks(FACTS, FORMAT, &mut [(0, bytes)].into_iter()).await
    }
}

impl ReadTransaction {
    /// Returns `None` if they are missing or corrupt.
    pub async fn load_grouping_facts(&mut self) -> Result<Option<GroupingFacts>> {
        Ok(self
            .load_raw_blocks(FACTS, FORMAT, [0])
            .await?
            .first()
            .and_then(|(_, data)| postcard::from_bytes(data).ok()))
    }

    pub async fn load_term_shards(&mut self, indexes: impl IntoIterator<Item = usize>) -> Result<Vec<Vec<u8>>> {
        Ok(self.load_raw_blocks(TERMS, FORMAT, indexes).await?.into_iter().map(|(_, data)| data).collect())
    }

    /// Loads the views of `works` in the snapshot that the last rebuild used.
    pub async fn load_snapshot_views(&mut self, works: &[WorkIndex]) -> Result<HashMap<WorkIndex, u32>> {
        let blocks: HashMap<_, _> =
            self.load_raw_blocks(VIEWS, FORMAT, list_block_indexes(works)).await?.into_iter().collect();
        let find_views = |&work: &WorkIndex| {
            let bytes = blocks.get(&(work.index() / BLOCK_SIZE))?.as_chunks().0.get(work.index() % BLOCK_SIZE)?;
            Some((work, u32::from_le_bytes(*bytes)))
        };
        Ok(works.iter().filter_map(find_views).collect())
    }
}
