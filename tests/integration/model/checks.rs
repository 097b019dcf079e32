//! The comparisons with the model, and the privacy rules.

use std::collections::{BTreeMap, BTreeSet};

use alsoviewed::ingest::SessionHasher;
use serde_json::Value;

use super::Simulation;
use super::operations::{DAY_COUNT, PERSON_COUNT, RECORD_COUNT, nth_day, person_address, person_name};
use super::state::Model;

fn extract_ids(entries: &Value) -> Vec<String> {
    entries.as_array().unwrap().iter().map(|entry| entry["document_id"].as_str().unwrap().into()).collect()
}

impl Simulation {
    /// `before` is the model before the last operation.
    pub fn check_all(&mut self, before: &Model) {
        self.worker.run_during(|| self.server.recompute());
        self.check_stored_data();
        self.check_report();
        self.check_nobody_is_identified();
        self.check_popular();
        let ids = (1..=RECORD_COUNT).chain(101..=100 + 2 * PERSON_COUNT).map(|id| id.to_string());
        let similar_titles = ids.map(|id| (id.clone(), self.check_recommendations(&id))).collect();
        let model = &self.model;
        if (before.snapshot_version, &before.records, before.is_complete)
            == (model.snapshot_version, &model.records, model.is_complete)
        {
            self.check_order_is_unchanged(&similar_titles);
        }
        self.similar_titles = similar_titles;
    }

    fn check_stored_data(&self) {
        let mut baskets: Vec<String> =
            self.model.baskets.iter().map(|basket| Vec::from_iter(basket.documents.clone()).join(" ")).collect();
        baskets.sort();
        assert_eq!(self.installation.export_baskets(), baskets);
        let records = self.installation.export_records();
        for id in (1..=RECORD_COUNT).map(|id| id.to_string()) {
            let (stored, expected) = (&records[&id], self.model.records.get(&id).cloned().unwrap_or_default());
            assert_eq!(
                (
                    stored["title"].as_str(),
                    stored["merged_into"].as_str(),
                    !stored["withdrawn"].is_null(),
                    !stored["suppressed"].is_null()
                ),
                (
                    expected.title.as_deref(),
                    expected.merged_into.as_deref(),
                    expected.is_withdrawn,
                    expected.is_suppressed
                ),
                "record {id}"
            );
        }
        assert_eq!(self.installation.is_complete(), self.model.is_complete);
        assert_eq!(
            self.server.get_as_admin("rules").assert_ok().as_array().unwrap().len(),
            self.model.blocks.len() + self.model.picks.len()
        );
    }

    fn check_report(&self) {
        let (first, last) = (nth_day(DAY_COUNT), nth_day(0));
        let usage = self.server.get_as_admin(&format!("stats?from={first}&to={last}")).assert_ok()["usage"].take();
        for figures in usage["periods"].as_array().unwrap() {
            assert_eq!(
                figures["views"],
                self.model.reported_views(figures["period"].as_str().unwrap().parse().unwrap()),
                "{figures}"
            );
        }
        for line in usage["most_viewed"].as_array().unwrap() {
            let ids = [line["document_id"].as_str().unwrap()];
            let visits = self.model.baskets_with(&ids).filter(|basket| basket.day.is_some_and(|day| day <= last));
            assert_eq!(line["visits"], visits.count(), "{line}");
        }
    }

    fn check_nobody_is_identified(&self) {
        let (stored, hasher) =
            (self.installation.read_backup_text(), SessionHasher::new(&"the-secret".to_owned().into(), "main"));
        for person in 0..PERSON_COUNT {
            let names =
                (0..=self.step).map(|prefix| format!("{prefix}{}", person_name(person))).chain([person_name(person)]);
            for private in names
                .map(|name| hasher.hash_session(&name).to_string())
                .chain([person_name(person), person_address(person)])
            {
                assert!(!stored.contains(&private), "{private} is stored");
            }
        }
        assert!(!stored.contains("session-"));
    }

    fn check_popular(&self) {
        for id in extract_ids(&self.server.get("popular?days=365&limit=100").assert_ok()["documents"]) {
            let ids = [&id[..]];
            assert!(self.model.baskets_with(&ids).count() >= 10 && !self.model.is_hidden(&id), "{id} is popular");
            self.assert_not_one_person(&ids);
        }
    }

    fn assert_not_one_person(&self, ids: &[&str]) {
        let people: BTreeSet<_> = self.model.baskets_with(ids).map(|basket| &basket.person).collect();
        assert!(people.len() > 1 || people.contains(&None), "{people:?} alone made {ids:?} public");
    }

    /// Returns the similar titles.
    fn check_recommendations(&mut self, id: &str) -> Vec<String> {
        let (model, response) =
            (&self.model, self.server.get(&format!("recommendations?document={id}&limit=50")).assert_ok());
        let [picks, tested, similar] = ["picks", "recommendations", "similar"].map(|part| extract_ids(&response[part]));
        let mut shown = BTreeSet::from([model.successor(id)]);
        for other in picks.iter().chain(&tested).chain(&similar) {
            let (record, context) = (model.record(other), format!("{other} in the box of {id}"));
            assert!(model.successor(other) == other && shown.insert(other), "{context} is merged or repeated");
            assert!(!model.is_hidden(id) && !model.is_hidden(other), "{context} is hidden");
            assert!(record.title.is_some() || !model.is_complete, "{context} has no record");
            assert!(
                !model.has_rule(&model.blocks, [id, other]) && !model.has_rule(&model.blocks, [other, id]),
                "{context} is blocked"
            );
            let suits = match model.record(id).audience {
                Some("children") if !picks.contains(other) => {
                    matches!(record.audience, Some("children" | "young_adult"))
                }
                Some("children" | "young_adult") => record.audience != Some("adult"),
                _ => true,
            };
            assert!(suits, "{context} does not suit its audience");
        }
        assert!(picks.iter().all(|other| model.has_rule(&model.picks, [id, other])));
        for other in &tested {
            assert!(model.baskets_with(&[id, other]).count() >= 3, "{id} and {other} are below the support floor");
            self.assert_not_one_person(&[id, other]);
        }
        self.checked_counts[0] += tested.len();
        similar
    }

    /// A pick, a block or a new tested entry can remove a similar title, but the others must keep their order.
    fn check_order_is_unchanged(&mut self, similar_titles: &BTreeMap<String, Vec<String>>) {
        for (id, before) in &self.similar_titles {
            let after = &similar_titles[id];
            let common = |list: &[String], other: &[String]| {
                list.iter().filter(|id| other.contains(id)).cloned().collect::<Vec<_>>()
            };
            assert_eq!(common(before, after), common(after, before), "the similar titles of {id}");
            self.checked_counts[1] += usize::from(after.len() > 1);
        }
    }
}
