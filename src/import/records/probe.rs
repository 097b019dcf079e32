//! Detects imported ids that do not match the viewed ids, and finds the field that does.

use foldhash::{HashMap, HashSet};

use crate::base::format::{format_number, pluralize};
use crate::import::report::quote;

/// The fields in which known systems store their ids. Other fields, such as a copy's number, can match by chance.
const KNOWN_ID_FIELDS: [&str; 4] =
    ["⟨id_field⟩ '999$c'", "⟨id_field⟩ '999$i'", "⟨id_field⟩ '901$c'", "⟨id_field⟩ '001'"];

#[derive(Default)]
pub struct IdProbe {
    /// A sample of the viewed ids, and how many of them had a record before.
    viewed: HashSet<String>,
    described_count: usize,
    record_count: usize,
    example: String,
    matched: HashSet<String>,
    /// The viewed ids found in other fields, keyed by the option that would read ids from that field.
    matches_by_field: HashMap<String, HashSet<String>>,
}

impl IdProbe {
    /// `sample` has viewed ids, each with whether it has a record.
    pub fn new(sample: Vec<(String, bool)>) -> Self {
        let described_count = sample.iter().filter(|(_, described_count)| *described_count).count();
        Self { viewed: sample.into_iter().map(|(id, _)| id).collect(), described_count, ..Self::default() }
    }

    pub fn observe_id(&mut self, id: &str) {
        if self.record_count == 0 {
            self.example = id.into();
        }
        self.record_count += 1;
        self.matched.extend(self.viewed.get(id).cloned());
    }

    /// Whether so few ids have matched that other fields should be examined.
    pub fn is_searching(&self) -> bool {
        2 * self.matched.len() < self.viewed.len()
    }

    pub fn observe_value(&mut self, value: &str, option: impl FnOnce() -> String) {
        if self.viewed.contains(value) {
            self.matches_by_field.entry(option()).or_default().insert(value.into());
        }
    }

    /// Returns a message for the operator if almost none of the ids match.
    pub fn describe_mismatch(&self) -> Option<String> {
        let max_matches = self.viewed.len().min(self.record_count);
        let fields = self.matches_by_field.iter().filter(|(_, found)| 2 * found.len() >= max_matches);
        let best = fields.max_by_key(|&(option, found)| {
            (KNOWN_ID_FIELDS.contains(&option.as_str()), found.len(), std::cmp::Reverse(option))
        });
        // A file of new acquisitions matches nothing either, but then the viewed ids have their records.
        let is_supplement =
            10 * self.described_count >= self.viewed.len() && best.is_none_or(|(_, found)| found.len() < 10);
        if 10 * self.matched.len() >= max_matches || is_supplement {
            return None;
        }
        let hint = match best {
            Some((option, found)) => format!("With {option}, {} of them would match", format_number(found.len())),
            None => "If one is a part of the other, ⟨id_pattern⟩ and ⟨id_template⟩ reshape an id".into(),
        };
        Some(format!(
            "These ids match almost none of those that were viewed: {} of a sample of {}. \
             An id here looks like {}, and a viewed one like {}. {hint}.",
            format_number(self.matched.len()),
            pluralize(self.viewed.len(), "id"),
            quote(&self.example),
            quote(self.viewed.iter().min()?),
        ))
    }
}
