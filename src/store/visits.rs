//! Open visits and per-address quota counters. Both are deleted with their daily salt.

use serde::{Deserialize, Serialize};

use super::copy::CopyIn;
use super::{ReadTransaction, Result, WriteTransaction};
use crate::base::day::Day;
use crate::base::strings::Interner;
use crate::catalog::{DocumentIds, DocumentIndex, check_stored_id};
use crate::ingest::{HashedAddress, QuotaCounters, QuotaKey, ReferrerKind, ViewSpan};
use crate::recommend::UserBucket;

/// The format version of a visit's encoded view spans. They contain ids, because an unknown id gets an index only if
/// its visit counts.
pub(super) const FORMAT: i16 = 2;

#[derive(Serialize, Deserialize)]
pub(super) struct StoredViewSpan<D> {
    pub document: D,
    pub first: i64,
    pub last: i64,
    pub views: u32,
    pub from_widget: bool,
}

impl<D> StoredViewSpan<D> {
    /// Returns `None` if the times are out of range, as they can be in corrupt data.
    fn to_view_span(&self, document: DocumentIndex) -> Option<ViewSpan> {
        let Self { first, last, views, from_widget, .. } = *self;
        let is_valid = 0 <= first && first <= last && last <= i64::from(Day::MAX.0) * 86_400_000;
        is_valid.then_some(ViewSpan {
            visitor: 0,
            document,
            first,
            last,
            views,
            from_widget,
            referrer: ReferrerKind::None,
        })
    }
}

#[derive(Debug)]
pub struct OpenVisit {
    pub visitor: u64,
    pub address: HashedAddress,
    pub contributor: Option<UserBucket>,
    /// In Unix milliseconds.
    pub end_time: i64,
    pub view_spans: Vec<ViewSpan>,
}

impl WriteTransaction {
    /// Whether a visit that ended before `now` is still open.
    pub async fn has_ended_visits(&mut self, now: i64) -> Result<bool> {
        let statement = sqlx::query_scalar("SELECT EXISTS (SELECT FROM open_visits WHERE catalog = $1 AND ends < $2)");
        Ok(statement.bind(self.catalog.id).bind(now).fetch_one(&mut *self.connection).await?)
    }

    /// Deletes and returns the visits of `visitors`, and a batch of those that ended before `now`. Interns their
    /// documents into `ids`. A visit that cannot be decoded becomes a dead letter.
    pub async fn take_open_visits(
        &mut self,
        visitors: &[u64],
        now: Option<i64>,
        ids: &mut Interner<DocumentIndex>,
    ) -> Result<Vec<OpenVisit>> {
        let statement = sqlx::query_as(
            "DELETE FROM open_visits
             WHERE catalog = $1 AND visitor = ANY($2 || ARRAY(
                 SELECT visitor FROM open_visits WHERE catalog = $1 AND ends < $3 ORDER BY ends LIMIT 5000
             ))
             RETURNING visitor, day, address, address_yesterday, ends, contributor, format, sightings",
        );
        let visitors: Vec<i64> = visitors.iter().map(|&visitor| visitor as i64).collect();
        type Row = (i64, Day, i64, i64, i64, Option<UserBucket>, i16, Vec<u8>);
        let rows: Vec<Row> =
            statement.bind(self.catalog.id).bind(visitors).bind(now).fetch_all(&mut *self.connection).await?;
        let mut visits = Vec::with_capacity(rows.len());
        for (visitor, day, today, yesterday, end_time, contributor, format, bytes) in rows {
            let address = HashedAddress { day, today: today as u64, yesterday: yesterday as u64 };
            match decode_view_spans(format, &bytes, ids) {
                Some(view_spans) => {
                    visits.push(OpenVisit { visitor: visitor as u64, address, contributor, end_time, view_spans })
                }
                None => {
                    self.add_dead_letter("open_visits", format, 1, &bytes, "the visit's views cannot be decoded")
                        .await?
                }
            }
        }
        Ok(visits)
    }

    pub async fn insert_open_visits(&mut self, visits: &[OpenVisit], ids: &DocumentIds) -> Result<()> {
        let pack = |&ViewSpan { document, first, last, views, from_widget, .. }: &ViewSpan| StoredViewSpan {
            document: ids.get(document),
            first,
            last,
            views,
            from_widget,
        };
        let target =
            "open_visits (catalog, day, visitor, ends, address, address_yesterday, contributor, format, sightings)";
        let mut copy = CopyIn::start(&mut self.connection, target).await?;
        for visit in visits {
            let view_spans: Vec<_> = visit.view_spans.iter().map(pack).collect();
            copy.start_row(9)
                .await?
                .write_field(self.catalog.id.0.to_be_bytes())
                .write_day(visit.address.day)
                .write_field(visit.visitor.to_be_bytes())
                .write_field(visit.end_time.to_be_bytes())
                .write_field(visit.address.today.to_be_bytes())
                .write_field(visit.address.yesterday.to_be_bytes())
                .write_nullable(visit.contributor.map(|contributor| (contributor.code() as i16).to_be_bytes()))
                .write_field(FORMAT.to_be_bytes())
                .write_field(postcard::to_vec(&view_spans).expect("a view span always encodes"));
        }
        copy.finish().await.map(drop)
    }

    /// Loads the counters for `quota_keys`.
    pub async fn load_quotas(&mut self, quota_keys: &[QuotaKey]) -> Result<QuotaCounters> {
        if quota_keys.is_empty() {
            return Ok(QuotaCounters::default());
        }
        let keys: Vec<i64> = quota_keys.iter().flat_map(|quota_key| quota_key.keys()).map(|key| key as i64).collect();
        let statement = sqlx::query_as("SELECT day, key, count FROM ledger WHERE catalog = $1 AND key = ANY($2)");
        let rows: Vec<(Day, i64, i32)> =
            statement.bind(self.catalog.id).bind(keys).fetch_all(&mut *self.connection).await?;
        Ok(QuotaCounters {
            entries: rows.into_iter().map(|(day, key, count)| ((day, key as u64), count as u32)).collect(),
        })
    }

    pub async fn save_quotas(&mut self, quotas: &QuotaCounters) -> Result<()> {
        // Sorted by key, since the physical row order would otherwise reveal which counters belong to one address.
        let mut counts: Vec<_> =
            quotas.entries.iter().map(|(&(day, key), &count)| (key as i64, day, i64::from(count))).collect();
        counts.sort_unstable();
        let (keys, days, counts): (Vec<_>, Vec<_>, Vec<_>) = counts.into_iter().collect();
        if !keys.is_empty() {
            sqlx::query(
                "INSERT INTO ledger (catalog, day, key, count)
             SELECT $1, * FROM unnest($2::date[], $3::bigint[], $4::bigint[])
                 ON CONFLICT (key, catalog, day) DO UPDATE SET count = excluded.count WHERE ledger.count <> excluded.count",
            )
                .bind(self.catalog.id)
                .bind(days)
                .bind(keys)
                .bind(counts)
                .execute(&mut *self.connection)
                .await?;
        }
        Ok(())
    }
}

impl ReadTransaction {
    pub async fn count_open_visits(&mut self) -> Result<i64> {
        let statement = sqlx::query_scalar("SELECT count(*) FROM open_visits WHERE catalog = $1");
        Ok(statement.bind(self.catalog.id).fetch_one(&mut *self.connection).await?)
    }
}

fn decode_view_spans(format: i16, bytes: &[u8], ids: &mut Interner<DocumentIndex>) -> Option<Vec<ViewSpan>> {
    let packed: Vec<StoredViewSpan<&str>> = postcard::from_bytes(bytes).ok().filter(|_| format == FORMAT)?;
    let mut intern = |id| check_stored_id(id).ok().map(|()| ids.intern(id));
    packed.iter().map(|view_span| view_span.to_view_span(intern(view_span.document)?)).collect()
}
