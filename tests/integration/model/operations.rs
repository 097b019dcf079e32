//! Each operation changes the installation as a user would, and the model to match.

use std::collections::BTreeSet;
use std::fmt::Write;

use alsoviewed::base::day::Day;
use chrono::TimeDelta;
use rand::RngExt;
use rand::seq::{IndexedRandom, IteratorRandom};
use serde_json::{Value, json};

use super::Simulation;
use super::state::{Basket, Source};
use crate::support::*;

pub const RECORD_COUNT: u32 = 40;
pub const PERSON_COUNT: u32 = 8;
/// Dated views fall on every tenth day before today, so no retention boundary is near one.
pub const DAY_COUNT: i32 = 6;

type Operation = (&'static str, fn(&mut Simulation));

const OPERATIONS: [Operation; 18] = [
    ("import records", Simulation::import_records),
    ("import sessions", Simulation::import_sessions),
    ("import loans", Simulation::import_loans),
    ("repeat loans", Simulation::repeat_loans),
    ("import a log", Simulation::import_log),
    ("send events", Simulation::send_events),
    ("visit pages", Simulation::visit_pages),
    ("harvest", Simulation::harvest),
    ("suppress or restore", Simulation::suppress),
    ("merge or unmerge", Simulation::merge),
    ("add a rule", Simulation::add_rule),
    ("purge days", Simulation::purge_days),
    ("purge a document", Simulation::purge_document),
    ("expire sessions", Simulation::expire_sessions),
    ("mark incomplete", Simulation::mark_incomplete),
    ("restart", Simulation::restart),
    ("back up and restore", Simulation::back_up_and_restore),
    ("export and import", Simulation::export_and_import),
];

pub fn nth_day(index: i32) -> Day {
    static TODAY: std::sync::LazyLock<Day> = std::sync::LazyLock::new(Day::today);
    TODAY.add_days(-10 * (index + 1))
}

pub fn person_name(index: u32) -> String {
    format!("borrower-{index}")
}

pub fn person_address(index: u32) -> String {
    format!("192.0.2.{}", index + 1)
}

impl Simulation {
    /// A run begins with each way of adding data, and prefers those afterwards too.
    pub fn choose_operation(&mut self) -> Operation {
        match self.step {
            step @ 0..8 => OPERATIONS[step as usize],
            _ if self.rng.random_bool(0.3) => *OPERATIONS[..8].choose(&mut self.rng).unwrap(),
            _ => *OPERATIONS.choose(&mut self.rng).unwrap(),
        }
    }

    fn random_id(&mut self) -> String {
        self.rng.random_range(1..=RECORD_COUNT).to_string()
    }

    fn random_day(&mut self) -> Day {
        nth_day(self.rng.random_range(0..DAY_COUNT))
    }

    /// Each person keeps returning to a pair that nobody else views together. Sessions share the other pairs.
    fn random_basket(&mut self, person: Option<u32>, day: Option<Day>) -> Basket {
        let pair = person.unwrap_or_else(|| self.rng.random_range(PERSON_COUNT..RECORD_COUNT / 2));
        let mut documents = BTreeSet::from([2 * pair + 1, 2 * pair + 2].map(|id| id.to_string()));
        if self.rng.random_bool(0.3) {
            documents.insert(self.random_id());
        }
        Basket { session_id: None, person: person.map(person_name), day, documents, is_recent: true }
    }

    fn random_people(&mut self) -> Vec<u32> {
        (0..PERSON_COUNT).filter(|&person| person == 0 || self.rng.random_bool(0.7)).collect()
    }

    fn import_records(&mut self) {
        let is_complete = self.rng.random_bool(0.3);
        let ids: Vec<u32> =
            (1..=RECORD_COUNT).filter(|&id| id == 1 || (id % 5 > 0 && self.rng.random_bool(0.9))).collect();
        let mut file = String::from("document_id,title,author,audience\n");
        for &id in &ids {
            let audience = ["children", "young_adult", "adult"].get(id as usize % 7).copied();
            let title = format!("File{id}x{}", self.step);
            writeln!(file, "{id},{title},Author {},{}", ["Ode", "Pim"][id as usize % 2], audience.unwrap_or_default())
                .unwrap();
            if let Some(record) = self.model.apply_record(Source::File, &id.to_string(), Some(title)) {
                record.audience = audience;
            }
        }
        self.installation.import(
            "documents",
            file,
            if is_complete { &["--complete", "--force", "--no-pass"] } else { &["--no-pass"] },
        );
        if is_complete {
            self.model.withdraw_missing(Source::File, |id| ids.contains(&id.parse().unwrap()));
            self.model.is_complete = true;
        }
    }

    fn import_sessions(&mut self) {
        let (mut file, mut baskets) = (String::from("session_id,document_id,timestamp\n"), Vec::new());
        for index in 0..if self.step < 8 { 110 } else { *[1, 30, 110].choose(&mut self.rng).unwrap() } {
            let (day, session_id) = (self.random_day(), format!("session-{}-{index}", self.step));
            let basket = Basket { session_id: Some(session_id.clone()), ..self.random_basket(None, Some(day)) };
            basket.documents.iter().for_each(|id| writeln!(file, "{session_id},{id},{day}").unwrap());
            baskets.push(basket);
        }
        self.installation.import("sessions", file, &["--no-pass"]);
        self.model.add_baskets(baskets);
    }

    fn import_loans(&mut self) {
        let day = self.rng.random_bool(0.6).then(|| self.random_day());
        let (mut file, mut baskets) = (String::from("patron,document_id,timestamp\n"), Vec::new());
        for person in self.random_people() {
            let mut basket = self.random_basket(Some(person), day);
            // Without times, only their contents tell two files apart.
            basket.documents.extend(day.is_none().then(|| format!("new-{}", self.step)));
            let time = day.map_or(String::new(), |day| {
                format!("{day} {:02}:{:02}:{person:02}", 1 + self.step / 60, self.step % 60)
            });
            basket.documents.iter().for_each(|id| writeln!(file, "{},{id},{time}", person_name(person)).unwrap());
            baskets.push(basket);
        }
        self.model.last_loans = Some(file);
        self.repeat_loans();
        self.model.add_baskets(baskets);
        // A second source of people brings the contributor cap into force for the first.
        self.model.snapshot_version += 1;
    }

    fn repeat_loans(&mut self) {
        if let Some(file) = &self.model.last_loans {
            self.installation.import(
                "sessions",
                file,
                &["--session-column", "patron", "--prefix", &self.step.to_string(), "--no-pass"],
            );
        }
    }

    fn import_log(&mut self) {
        let (day, mut log, mut baskets) = (self.random_day(), String::new(), Vec::new());
        for person in self.random_people() {
            let user = if self.rng.random_bool(0.5) { person_name(person) } else { "-".into() };
            let mut basket = self.random_basket(Some(person), Some(day));
            // Nothing links an anonymous visit to the same person's loans, so these use other records.
            basket.documents =
                basket.documents.iter().map(|id| (100 + id.parse::<u32>().unwrap()).to_string()).collect();
            let (address, date) = (person_address(person), day.date().format("%d/%b/%Y"));
            for id in &basket.documents {
                writeln!(
                    log,
                    r#"{address} - {user} [{date}:10:00:00 +0000] "GET /bib/{id} HTTP/1.1" 200 1 "-" "{BROWSER}""#
                )
                .unwrap();
            }
            baskets.push(basket);
        }
        self.installation.import(
            "log",
            log,
            &["--preset", "koha", "--source", &self.step.to_string(), "--despite-widget", "--force", "--no-pass"],
        );
        self.model.add_baskets(baskets);
        self.model.snapshot_version += 1;
    }

    /// Starts a session, or adds to a stored one.
    fn send_events(&mut self) {
        let stored =
            self.model.baskets.iter().filter(|basket| basket.session_id.is_some()).choose(&mut self.rng).cloned();
        let (session_id, day) = match stored.filter(|_| self.rng.random_bool(0.5)) {
            Some(basket) => (basket.session_id, basket.day),
            None => (Some(format!("session-{}", self.step)), Some(self.random_day())),
        };
        let basket = Basket { session_id, ..self.random_basket(None, day) };
        let event = |id| json!({"session_id": basket.session_id, "document_id": id, "timestamp": i64::from(day.unwrap().0) * 86_400});
        self.server.post("events", basket.documents.iter().map(event).collect::<Value>()).assert_ok();
        self.model.add_baskets([basket]);
    }

    fn visit_pages(&mut self) {
        let person = self.rng.random_range(0..PERSON_COUNT);
        let documents: BTreeSet<String> = (0..4).map(|_| self.random_id()).collect();
        self.server.post_views(&person_address(person), &documents.iter().map(String::as_str).collect::<Vec<_>>());
        self.worker.end_visits(&self.server);
        let (person, day) = (Some(person_address(person)), Some(Day::today()));
        self.model.add_baskets([Basket { session_id: None, person, day, documents, is_recent: true }]);
    }

    fn harvest(&mut self) {
        let index = self.rng.random_range(0..self.repositories.len());
        for _ in 0..5 {
            let id = if self.rng.random_bool(0.7) {
                (5 * self.rng.random_range(1..=RECORD_COUNT / 5)).to_string()
            } else {
                self.random_id()
            };
            let title = self.rng.random_bool(0.75).then(|| format!("Harvest{index}x{id}x{}", self.step));
            self.repositories[index].set_record(&id, title.as_deref());
            self.model.repositories[index].insert(id, title);
        }
        self.installation.run(&["harvest", &self.repositories[index].url, "--force"]);
        let (source, mut listed) = (Source::Harvest(index), self.model.repositories[index].clone());
        listed.retain(|_, title| title.is_some() || self.repositories[index].state().keeps_deletions);
        listed.iter().for_each(|(id, title)| _ = self.model.apply_record(source, id, title.clone()));
        self.model.withdraw_missing(source, |id| listed.contains_key(id));
        // Whether a harvest counts as the whole catalogue depends on a sample of the viewed ids.
        self.model.is_complete |= self.installation.is_complete();
    }

    fn suppress(&mut self) {
        let (id, is_suppressed) = (self.random_id(), self.rng.random_bool(0.5));
        self.server.post("documents", json!({"document_id": id, "suppressed": is_suppressed})).assert_ok();
        let predecessors =
            self.model.records.keys().filter(|other| !is_suppressed && self.model.successor(other) == id);
        for id in predecessors.chain([&id]).cloned().collect::<Vec<_>>() {
            self.model.records.entry(id).or_default().is_suppressed = is_suppressed;
        }
    }

    fn merge(&mut self) {
        let suppressed = self.model.records.iter().filter(|(_, record)| record.is_suppressed).choose(&mut self.rng);
        let id = suppressed
            .map(|(id, _)| id.clone())
            .filter(|_| self.rng.random_bool(0.5))
            .unwrap_or_else(|| self.random_id());
        let successor = self.rng.random_bool(0.7).then(|| self.random_id());
        let reply = self.server.post("documents", json!({"document_id": id, "merged_into": successor}));
        if successor.as_ref().is_some_and(|successor| self.model.merge_chain(successor).any(|other| other == id)) {
            return reply.assert_problem(409, "cycle");
        }
        reply.assert_ok();
        self.model.records.entry(id).or_default().merged_into = successor;
    }

    fn add_rule(&mut self) {
        let id = self.rng.random_range(1..RECORD_COUNT);
        let [id, other] = [id, id + 1].map(|id| id.to_string());
        let (kind, rules) =
            if self.rng.random_bool(0.5) { ("block", &mut self.model.blocks) } else { ("pick", &mut self.model.picks) };
        self.server.post("rules", json!({"document_id": id, kind: other})).assert_ok();
        rules.insert([id, other]);
    }

    fn purge_days(&mut self) {
        let day = self.random_day();
        let days = day..=day.add_days(self.rng.random_range(0..12)).min(nth_day(0));
        self.installation.run(&["purge", "--from", &days.start().to_string(), "--to", &days.end().to_string()]);
        self.model.delete_views(|day, _| day.is_some_and(|day| days.contains(&day)));
        self.model.expired_views.retain(|day, _| !days.contains(day));
    }

    fn purge_document(&mut self) {
        if let Some(id) = self.model.baskets.iter().flat_map(|basket| &basket.documents).choose(&mut self.rng).cloned()
        {
            self.installation.run(&["purge", "--document", &id]);
            self.model.delete_views(|_, other| other == id);
        }
    }

    /// Sets `retention_days` until it has taken effect, and then removes it.
    fn expire_sessions(&mut self) {
        let first_expired = self.rng.random_range(2..DAY_COUNT);
        let variable = "ALSOVIEWED_CATALOGS__MAIN__RETENTION_DAYS";
        self.installation.set_variable(variable, &(10 * first_expired + 5).to_string());
        self.restart();
        self.worker.run_due_jobs();
        self.worker.advance_and_run(TimeDelta::hours(25));
        self.installation.set_variable(variable, "");
        self.restart();
        for day in (first_expired..DAY_COUNT).map(nth_day) {
            let views = self.model.reported_views(day);
            self.model.expired_views.insert(day, views);
        }
        self.model.delete_views(|day, _| day.is_some_and(|day| day <= nth_day(first_expired)));
    }

    fn mark_incomplete(&mut self) {
        self.installation.run(&["mark-incomplete"]);
        self.model.is_complete = false;
    }

    fn restart(&mut self) {
        self.server.process.signal(rustix::process::Signal::TERM);
        self.server.process.wait_for("stopped");
        (self.server, self.worker) = self.installation.serve_with_clock();
    }

    /// The run continues on the restored installation.
    fn back_up_and_restore(&mut self) {
        let restored = Installation::for_pages("");
        let (database, _) = restored.hold_database();
        self.installation.run(&["backup", "backup"]);
        restored.run(&["restore", self.installation.path().join("backup").to_str().unwrap()]);
        (self.server, self.worker) = restored.serve_with_clock();
        (self.database, self.installation) = (database, restored);
    }

    fn export_and_import(&mut self) {
        let copy = Installation::for_pages("");
        let _database = copy.hold_database();
        for kind in ["documents", "sessions", "rules"] {
            let exported = self.installation.run(&["export", kind]);
            if exported.lines().count() > 1 {
                copy.import(kind, &exported, &[]);
                assert_eq!(
                    BTreeSet::from_iter(copy.run(&["export", kind]).lines()),
                    BTreeSet::from_iter(exported.lines())
                );
            }
        }
        assert_eq!(copy.run(&["export", "lists"]), self.installation.run(&["export", "lists"]));
    }
}
