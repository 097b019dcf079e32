//! Converts the stored formats of earlier releases, so that all other code reads one format. A row that cannot be
//! decoded keeps its old format number, and is later treated as corrupt.

use foldhash::HashSet;
use serde::Deserialize;
use sqlx::{Connection, PgConnection};

use super::visits::{self, StoredViewSpan};
use super::{CatalogId, DailyTotal, FeedbackCounter, InboxMessage, MessageBatch, Result, Vote, documents};
use crate::base::day::Day;
use crate::catalog::DocumentIndex;
use crate::ingest::{HashedAddress, Visitor};
use crate::recommend::coview::SignificanceTest;
use crate::recommend::similar::SimilarityReason;
use crate::recommend::{BLOCK_SIZE, EntryKind, ListBlock, RecommendationReason, UserBucket};

const INBOX_ROWS_PER_BATCH: i64 = 2_000;

/// Does nothing unless a migration has inserted a row into `pending_format_upgrade`. Concurrent callers wait for the
/// first.
pub(super) async fn convert_formats(connection: &mut PgConnection) -> Result<()> {
    let mut transaction = connection.begin().await?;
    if sqlx::query("DELETE FROM pending_format_upgrade").execute(&mut *transaction).await?.rows_affected() > 0 {
        convert_inbox(&mut transaction).await?;
        convert_open_visits(&mut transaction).await?;
        convert_lists(&mut transaction).await?;
    }
    Ok(transaction.commit().await?)
}

/// An inbox message of releases 0.1 and 0.2.
#[derive(Deserialize)]
enum MessageV1<'a> {
    Event { session: i64, day: Day, document: &'a str },
    UnattributedView { visitor: Visitor, at: i64, document: &'a str, title: Option<&'a str> },
    Follow { visitor: Visitor, at: i64, document: DocumentIndex },
    Count { day: Day, total: &'a str, amount: u64 },
    UnlimitedVote(VoteV1),
    Vote { address: HashedAddress, vote: VoteV1 },
    View { visitor: Visitor, at: i64, document: &'a str, title: Option<&'a str>, contributor: UserBucket },
}

#[derive(Deserialize)]
struct VoteV1 {
    document: DocumentIndex,
    recommended: DocumentIndex,
    target: VoteTargetV1,
    up: bool,
}

#[derive(Deserialize)]
enum VoteTargetV1 {
    Lsd,
    Posici,
    Pomici,
    Multinomial,
    Similar,
    Pick,
}

impl From<VoteV1> for Vote {
    fn from(VoteV1 { document, recommended, target, up }: VoteV1) -> Self {
        let reason = match target {
            VoteTargetV1::Lsd => RecommendationReason::Tested(SignificanceTest::Lsd),
            VoteTargetV1::Posici => RecommendationReason::Tested(SignificanceTest::Posici),
            VoteTargetV1::Pomici => RecommendationReason::Tested(SignificanceTest::Pomici),
            VoteTargetV1::Multinomial => RecommendationReason::Tested(SignificanceTest::Multinomial),
            // Votes are totalled by source, so which similarity reason stands here does not matter.
            VoteTargetV1::Similar => RecommendationReason::Similar(SimilarityReason::Title),
            VoteTargetV1::Pick => RecommendationReason::Pick,
        };
        Self { document, recommended, reason, up }
    }
}

/// Release 0.2 dropped an address's second vote only when it drained the inbox, so `voters` has those seen so far.
fn convert_messages(
    mut payload: &[u8],
    message_count: i32,
    voters: &mut HashSet<(u64, DocumentIndex, DocumentIndex)>,
) -> Option<MessageBatch> {
    let mut batch = MessageBatch::default();
    for _ in 0..message_count {
        let message;
        (message, payload) = postcard::take_from_bytes(payload).ok()?;
        let converted = match message {
            MessageV1::Event { session, day, document } => InboxMessage::Event { session, day, document },
            MessageV1::UnattributedView { visitor, at, document, title } => {
                InboxMessage::View { visitor, at, document, title, contributor: None }
            }
            MessageV1::View { visitor, at, document, title, contributor } => {
                InboxMessage::View { visitor, at, document, title, contributor: Some(contributor) }
            }
            MessageV1::Follow { visitor, at, document } => InboxMessage::Click { visitor, at, document },
            MessageV1::Count { day, total, amount } => InboxMessage::Count { day, total, amount },
            // Its totals are separate messages.
            MessageV1::UnlimitedVote(vote) => InboxMessage::Vote(vote.into()),
            MessageV1::Vote { address, vote: VoteV1 { document, recommended, .. } }
                if !voters.insert((address.today, document, recommended)) =>
            {
                continue;
            }
            MessageV1::Vote { address, vote } => {
                let vote = Vote::from(vote);
                let counter = if vote.up { FeedbackCounter::VotesUp } else { FeedbackCounter::VotesDown };
                for total in [
                    DailyTotal::Feedback(counter),
                    DailyTotal::FeedbackOn(counter, EntryKind::Source(vote.reason.source())),
                ] {
                    batch.push(&InboxMessage::Count { day: address.day, total: &total.name(), amount: 1 });
                }
                InboxMessage::Vote(vote)
            }
        };
        batch.push(&converted);
    }
    payload.is_empty().then_some(batch)
}

async fn convert_inbox(connection: &mut PgConnection) -> Result<()> {
    let catalogs: Vec<CatalogId> = sqlx::query_scalar("SELECT id FROM catalogs").fetch_all(&mut *connection).await?;
    for catalog in catalogs {
        let (mut last_id, mut voters) = (0, HashSet::default());
        loop {
            let select = sqlx::query_as(
                "SELECT id, messages, payload FROM inbox WHERE catalog = $1 AND id > $2 AND format = 1 ORDER BY id LIMIT $3",
            );
            let rows: Vec<(i64, i32, Vec<u8>)> =
                select.bind(catalog).bind(last_id).bind(INBOX_ROWS_PER_BATCH).fetch_all(&mut *connection).await?;
            let Some(&(id, ..)) = rows.last() else { break };
            last_id = id;
            let (mut ids, mut message_counts, mut payloads) = (Vec::new(), Vec::new(), Vec::new());
            for (id, batch) in rows
                .iter()
                .filter_map(|(id, count, payload)| Some((*id, convert_messages(payload, *count, &mut voters)?)))
            {
                ids.push(id);
                message_counts.push(batch.message_count as i32);
                payloads.push(batch.payload);
            }
            let update = sqlx::query(
                "UPDATE inbox SET format = $2, messages = new.messages, payload = new.payload
                 FROM unnest($3::bigint[], $4::integer[], $5::bytea[]) AS new (id, messages, payload)
                 WHERE catalog = $1 AND inbox.id = new.id AND inbox.id BETWEEN $3[1] AND $6",
            );
            let update = update.bind(catalog).bind(MessageBatch::FORMAT).bind(ids).bind(message_counts).bind(payloads);
            update.bind(last_id).execute(&mut *connection).await?;
        }
    }
    Ok(())
}

/// Format 1 stored document indexes instead of ids.
async fn convert_open_visits(connection: &mut PgConnection) -> Result<()> {
    let select = sqlx::query_as("SELECT ctid::text, catalog, sightings FROM open_visits WHERE format = 1");
    let rows: Vec<(String, CatalogId, Vec<u8>)> = select.fetch_all(&mut *connection).await?;
    for (row_id, catalog, bytes) in rows {
        let Ok(spans) = postcard::from_bytes::<Vec<StoredViewSpan<DocumentIndex>>>(&bytes) else { continue };
        let ids = documents::load_ids(connection, catalog, &spans.iter().map(|span| span.document).collect::<Vec<_>>())
            .await?;
        let with_id = |StoredViewSpan { document, first, last, views, from_widget }| {
            Some(StoredViewSpan { document: ids.get(&document)?, first, last, views, from_widget })
        };
        let Some(spans) = spans.into_iter().map(with_id).collect::<Option<Vec<_>>>() else { continue };
        let update = sqlx::query("UPDATE open_visits SET format = $2, sightings = $3 WHERE ctid = $1::tid");
        let bytes = postcard::to_vec(&spans).expect("a view span always encodes");
        update.bind(row_id).bind(visits::FORMAT).bind(bytes).execute(&mut *connection).await?;
    }
    Ok(())
}

/// Format 1 had two bits for an entry's label rather than four.
async fn convert_lists(connection: &mut PgConnection) -> Result<()> {
    let select = sqlx::query_as("SELECT catalog, block, data FROM blocks WHERE kind = 'lists' AND format = 1");
    let rows: Vec<(CatalogId, i32, Vec<u8>)> = select.fetch_all(&mut *connection).await?;
    for (catalog, block, mut data) in rows {
        for entry in data.as_chunks_mut().0.iter_mut().skip(BLOCK_SIZE + 1) {
            let word = u32::from_le_bytes(*entry);
            *entry = (word >> 2 << 4 | word & 3).to_le_bytes();
        }
        let update = sqlx::query(
            "UPDATE blocks SET format = $3, data = $4 WHERE catalog = $1 AND kind = 'lists' AND block = $2",
        );
        update
            .bind(catalog)
            .bind(block)
            .bind(ListBlock::<SignificanceTest>::FORMAT)
            .bind(data)
            .execute(&mut *connection)
            .await?;
    }
    Ok(())
}
