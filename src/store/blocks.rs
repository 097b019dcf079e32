//! The output of recomputations, packed as 256 works per row. Only changed rows are written, so replicas fetch only
//! those.

use std::collections::BTreeSet;

use futures_util::TryStreamExt;
use sqlx::PgConnection;

use super::{CatalogId, CatalogRow, ReadTransaction, Result};
use crate::base::index_vec::{Idx, IndexVec};
use crate::catalog::WorkIndex;
use crate::recommend::refresh::ChangedBlocks;
use crate::recommend::{BLOCK_SIZE, GroupingLists, Label, ListBlock, Lists};
use crate::stats::multinomial::Popularity;

const BLOCKS_PER_STATEMENT: usize = 512;
/// For each work, its basket count as 4 bytes and its co-inspection count as 8, little-endian.
const POPULARITY_FORMAT: i16 = 1;
const POPULARITY_BYTES: usize = 12;

/// The value of `blocks.kind` for a kind of list.
#[derive(Debug, Clone, Copy)]
pub enum BlockKind {
    Coview,
    Editions,
    LookAlikes,
    Homonyms,
    Series,
    Similar,
}

impl BlockKind {
    const GROUPING: [Self; 4] = [Self::Editions, Self::LookAlikes, Self::Homonyms, Self::Series];

    fn name(self) -> &'static str {
        match self {
            Self::Coview => "lists",
            Self::Editions => "editions",
            Self::LookAlikes => "look_alikes",
            Self::Homonyms => "homonyms",
            Self::Series => "series",
            Self::Similar => "similar",
        }
    }
}

/// Writes the blocks of one recomputation.
pub(super) struct BlockWriter<'c> {
    pub connection: &'c mut PgConnection,
    pub catalog: CatalogId,
    pub document_count: usize,
    pub run_number: i64,
}

impl<'c> BlockWriter<'c> {
    pub fn new(connection: &'c mut PgConnection, catalog: &CatalogRow, run_number: i64) -> Self {
        Self { connection, catalog: catalog.id, document_count: catalog.document_count, run_number }
    }

    pub async fn write_lists<L: Label>(&mut self, block_kind: BlockKind, lists: &Lists<L>) -> Result<()> {
        // A disabled source has no blocks, and its stored ones must be emptied.
        let blocks = lists.blocks().iter().map(ListBlock::to_bytes).chain(std::iter::repeat(Vec::new()));
        self.write_blocks(
            block_kind.name(),
            ListBlock::<L>::FORMAT,
            &mut blocks.take(self.document_count.div_ceil(BLOCK_SIZE)).enumerate(),
        )
        .await
    }

    pub async fn write_grouping(&mut self, lists: &GroupingLists) -> Result<()> {
        self.write_lists(BlockKind::Editions, &lists.editions).await?;
        self.write_lists(BlockKind::LookAlikes, &lists.look_alikes).await?;
        self.write_lists(BlockKind::Homonyms, &lists.homonyms).await?;
        self.write_lists(BlockKind::Series, &lists.series).await
    }

    pub async fn write_popularity(&mut self, popularity: &[Popularity]) -> Result<()> {
        let pack = |block: &[Popularity]| {
            let mut bytes = Vec::with_capacity(block.len() * POPULARITY_BYTES);
            for entry in block {
                bytes.extend(entry.baskets.to_le_bytes());
                bytes.extend(entry.co_inspections.to_le_bytes());
            }
            bytes
        };
        self.write_blocks("popularity", POPULARITY_FORMAT, &mut popularity.chunks(BLOCK_SIZE).map(pack).enumerate())
            .await
    }

    pub async fn write_changed_blocks(&mut self, blocks: &ChangedBlocks) -> Result<()> {
        self.write_list_blocks(BlockKind::Editions, &blocks.editions).await?;
        self.write_list_blocks(BlockKind::LookAlikes, &blocks.look_alikes).await?;
        self.write_list_blocks(BlockKind::Homonyms, &blocks.homonyms).await?;
        self.write_list_blocks(BlockKind::Series, &blocks.series).await?;
        self.write_list_blocks(BlockKind::Similar, &blocks.similar).await
    }

    async fn write_list_blocks<L: Label>(
        &mut self,
        block_kind: BlockKind,
        blocks: &[(usize, ListBlock<L>)],
    ) -> Result<()> {
        let blocks = &mut blocks.iter().map(|(index, block)| (*index, block.to_bytes()));
        self.write_blocks(block_kind.name(), ListBlock::<L>::FORMAT, blocks).await
    }

    /// Writes each of `blocks` at its index, unless it is stored unchanged.
    pub async fn write_blocks(
        &mut self,
        kind: &str,
        format: i16,
        blocks: &mut (dyn Iterator<Item = (usize, Vec<u8>)> + Send),
    ) -> Result<()> {
        loop {
            let (indexes, data): (Vec<_>, Vec<_>) =
                blocks.take(BLOCKS_PER_STATEMENT).map(|(index, data)| (index as i32, data)).unzip();
            if data.is_empty() {
                return Ok(());
            }
            let statement = sqlx::query(
                "INSERT INTO blocks (catalog, kind, block, pass, data, format)
                 SELECT $1, $2, block, $4, data, $6 FROM unnest($3::integer[], $5::bytea[]) AS new (block, data)
                 ON CONFLICT (catalog, kind, block) DO UPDATE SET pass = $4, data = excluded.data, format = $6
                 WHERE blocks.format <> $6 OR blocks.data <> excluded.data",
            );
            let statement =
                statement.bind(self.catalog).bind(kind).bind(indexes).bind(self.run_number).bind(data).bind(format);
            statement.execute(&mut *self.connection).await?;
        }
    }
}

impl ReadTransaction {
    pub async fn has_grouping_changed_after(&mut self, run_number: i64) -> Result<bool> {
        let statement = sqlx::query_scalar(
            "SELECT EXISTS (SELECT FROM blocks WHERE catalog = $1 AND kind = ANY($2) AND pass > $3)",
        );
        let statement = statement.bind(self.catalog.id).bind(BlockKind::GROUPING.map(BlockKind::name)).bind(run_number);
        Ok(statement.fetch_one(&mut *self.connection).await?)
    }

    pub async fn load_grouping(&mut self) -> Result<GroupingLists> {
        Ok(GroupingLists {
            editions: self.load_lists(BlockKind::Editions).await?,
            look_alikes: self.load_lists(BlockKind::LookAlikes).await?,
            homonyms: self.load_lists(BlockKind::Homonyms).await?,
            series: self.load_lists(BlockKind::Series).await?,
        })
    }

    pub async fn load_lists<L: Label>(&mut self, block_kind: BlockKind) -> Result<Lists<L>> {
        self.load_blocks_after(block_kind, 0).await.map(Lists::from_iter)
    }

    /// Loads the blocks that changed after `run_number`, with their indexes. A corrupt block is returned as empty, and
    /// the next recomputation replaces it.
    pub async fn load_blocks_after<L: Label>(
        &mut self,
        block_kind: BlockKind,
        run_number: i64,
    ) -> Result<Vec<(usize, ListBlock<L>)>> {
        let catalog = &self.catalog;
        let statement = sqlx::query_as(
            "SELECT block, format, data FROM blocks WHERE catalog = $1 AND kind = $2 AND pass > $3 AND block BETWEEN 0 AND $4",
        );
        let statement = statement
            .bind(catalog.id)
            .bind(block_kind.name())
            .bind(run_number)
            .bind((catalog.document_count / BLOCK_SIZE) as i32);
        let decode = |(index, format, data): (i32, i16, Vec<u8>)| {
            let block = ListBlock::from_bytes(format, &data, catalog.document_count).unwrap_or_else(|| {
                tracing::error!(catalog = %catalog.name, "block {index} of the stored lists cannot be decoded, and is empty until the next pass");
                ListBlock::default()
            });
            (index as usize, block)
        };
        Ok(statement.fetch(&mut *self.connection).map_ok(decode).try_collect().await?)
    }

    /// Loads the blocks that hold the lists of `works`. A corrupt block is empty.
    pub async fn load_lists_of<L: Label>(&mut self, block_kind: BlockKind, works: &[WorkIndex]) -> Result<Lists<L>> {
        let (format, work_count) = (ListBlock::<L>::FORMAT, self.catalog.document_count);
        let blocks = self.load_raw_blocks(block_kind.name(), format, list_block_indexes(works)).await?;
        Ok(blocks
            .into_iter()
            .map(|(index, data)| (index, ListBlock::from_bytes(format, &data, work_count).unwrap_or_default()))
            .collect())
    }

    /// Loads the popularity as of the last recomputation, for at least `works`.
    pub async fn load_popularity(&mut self, works: &[WorkIndex]) -> Result<IndexVec<WorkIndex, Popularity>> {
        let block_count = list_block_indexes(works).max().map_or(0, |index| index + 1);
        let mut popularity = vec![Popularity::default(); block_count * BLOCK_SIZE];
        for (index, data) in self.load_raw_blocks("popularity", POPULARITY_FORMAT, list_block_indexes(works)).await? {
            for (entry, &[a, b, c, d, rest @ ..]) in
                popularity[index * BLOCK_SIZE..].iter_mut().zip(data.as_chunks::<POPULARITY_BYTES>().0)
            {
                *entry =
                    Popularity { baskets: u32::from_le_bytes([a, b, c, d]), co_inspections: u64::from_le_bytes(rest) };
            }
        }
        Ok(popularity.into())
    }

    /// Loads the blocks at `indexes` that have `format`, each with its index.
    pub(super) async fn load_raw_blocks(
        &mut self,
        kind: &str,
        format: i16,
        indexes: impl IntoIterator<Item = usize>,
    ) -> Result<Vec<(usize, Vec<u8>)>> {
        let indexes: BTreeSet<i32> = indexes.into_iter().map(|index| index as i32).collect();
        let statement = sqlx::query_as(
            "SELECT block, data FROM blocks WHERE catalog = $1 AND kind = $2 AND block = ANY($3) AND format = $4",
        );
        let rows = statement
            .bind(self.catalog.id)
            .bind(kind)
            .bind(Vec::from_iter(indexes))
            .bind(format)
            .fetch(&mut *self.connection);
        Ok(rows.map_ok(|(index, data): (i32, _)| (index as usize, data)).try_collect().await?)
    }
}

pub(super) fn list_block_indexes(works: &[WorkIndex]) -> impl Iterator<Item = usize> {
    works.iter().map(|work| work.index() / BLOCK_SIZE)
}
