//! The table `rules`. It is small enough to be loaded whole for each change.

use foldhash::HashMap;
use sqlx::PgConnection;

use super::{CatalogId, Error, ReadTransaction, Result, WriteTransaction};
use crate::base::day::Day;
use crate::base::strings::Interner;
use crate::catalog::rule_changes::{ExceededRuleLimit, StoredRule, apply_rule_changes, find_exceeded_limit};
use crate::catalog::{
    DocumentIndex, MAX_PICKS_PER_RECORD, MAX_RULES, Rule, RuleAudit, RuleChange, RuleKind, WorkIndex,
};

/// What happened to one rule.
pub enum AppliedRuleChange {
    Added(StoredRule),
    NoteChanged(StoredRule),
    Removed(StoredRule),
}

/// Loads the rules in insertion order.
async fn load_rules(connection: &mut PgConnection, catalog: CatalogId) -> Result<Vec<StoredRule>> {
    let statement = sqlx::query_as(
        "SELECT position, kind = 'pick', document, other, note, day, key_name FROM rules WHERE catalog = $1 ORDER BY position",
    );
    let rows: Vec<(i64, bool, DocumentIndex, DocumentIndex, String, Day, String)> =
        statement.bind(catalog).fetch_all(connection).await?;
    let stored = rows.into_iter().map(|(position, is_pick, document, other, note, day, key_name)| {
        let kind = if is_pick { RuleKind::Pick } else { RuleKind::Block };
        StoredRule { position, rule: Rule { kind, document, other }, audit: RuleAudit { note, day, key_name } }
    });
    Ok(stored.collect())
}

impl ReadTransaction {
    pub async fn load_rules(&mut self) -> Result<Vec<StoredRule>> {
        load_rules(&mut self.connection, self.catalog.id).await
    }
}

impl WriteTransaction {
    /// Applies `changes` in order, and returns their effects. Fails with
    /// [`Error::OverLimit`].
    pub async fn change_rules(
        &mut self,
        changes: &[RuleChange],
        work_of: impl Fn(DocumentIndex) -> WorkIndex,
    ) -> Result<Vec<AppliedRuleChange>> {
        let mut ids = Interner::default();
        let indexes: Vec<_> = changes
            .iter()
            .map(RuleChange::rule)
            .map(|rule| (rule.kind, ids.intern(&rule.document), ids.intern(&rule.other)))
            .collect();
        let catalog_indexes = self.intern_documents(ids.strings()).await?;

        let stored = load_rules(&mut self.connection, self.catalog.id).await?;
        let mut removed: HashMap<i64, StoredRule> = stored.iter().map(|rule| (rule.position, rule.clone())).collect();
        let indexed_changes = changes.iter().zip(indexes).map(|(change, (kind, document, other))| {
            (Rule { kind, document: catalog_indexes[document], other: catalog_indexes[other] }, change.audit())
        });
        let mut after = apply_rule_changes(stored, indexed_changes, work_of);
        self.check_limits(&after).await?;
        after.sort_unstable_by_key(|rule| rule.position);
        let (mut written, mut applied) = (Vec::new(), Vec::new());
        for rule in &after {
            applied.push(match removed.remove(&rule.position) {
                None => AppliedRuleChange::Added(rule.clone()),
                Some(before) if before.audit != rule.audit => AppliedRuleChange::NoteChanged(rule.clone()),
                Some(_) => continue,
            });
            written.push(rule);
        }
        self.replace_rules(removed.keys().copied().collect(), &written).await?;
        applied.extend(removed.into_values().map(AppliedRuleChange::Removed));
        Ok(applied)
    }

    async fn check_limits(&mut self, rules: &[StoredRule]) -> Result<()> {
        let message = match find_exceeded_limit(rules) {
            None => return Ok(()),
            Some(ExceededRuleLimit::Rules) => {
                format!("a catalogue can have {MAX_RULES} rules, and this would make {}", rules.len())
            }
            Some(ExceededRuleLimit::Picks { document, count }) => {
                let id: String = self.load_ids(&[document]).await?.into_values().collect();
                format!("a record can have {MAX_PICKS_PER_RECORD} picks, and `{id}` would have {count}")
            }
        };
        Err(Error::OverLimit(message))
    }

    async fn replace_rules(&mut self, removed: Vec<i64>, written: &[&StoredRule]) -> Result<()> {
        if removed.is_empty() && written.is_empty() {
            return Ok(());
        }
        sqlx::query(
            "WITH gone AS (DELETE FROM rules WHERE catalog = $1 AND position = ANY($2))
             INSERT INTO rules (catalog, position, kind, document, other, note, day, key_name)
             SELECT $1, * FROM unnest($3::bigint[], $4::text[], $5::integer[], $6::integer[], $7::text[], $8::date[], $9::text[])
             ON CONFLICT (catalog, position) DO UPDATE SET note = excluded.note, day = excluded.day, key_name = excluded.key_name",
        )
        .bind(self.catalog.id)
        .bind(removed)
        .bind(written.iter().map(|stored_rule| stored_rule.position).collect::<Vec<_>>())
        .bind(written.iter().map(|stored_rule| stored_rule.rule.kind.name()).collect::<Vec<_>>())
        .bind(written.iter().map(|stored_rule| stored_rule.rule.document).collect::<Vec<_>>())
        .bind(written.iter().map(|stored_rule| stored_rule.rule.other).collect::<Vec<_>>())
        .bind(written.iter().map(|stored_rule| &stored_rule.audit.note[..]).collect::<Vec<_>>())
        .bind(written.iter().map(|stored_rule| stored_rule.audit.day).collect::<Vec<_>>())
        .bind(written.iter().map(|stored_rule| &stored_rule.audit.key_name[..]).collect::<Vec<_>>())
        .execute(&mut *self.connection)
        .await?;
        self.catalog.rules_version = self.catalog.version.number + 1;
        Ok(())
    }
}
