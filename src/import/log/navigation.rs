//! Detects crawlers by the absence of navigation within the site.
//!
//! The main evidence is a referrer, but some proxies strip all referrers. The check is therefore calibrated on visits
//! that are certainly human, because they also searched or loaded a stylesheet. A visit without a referrer is rejected
//! only if nearly all of those have one.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashSet;

use crate::base::day::Day;
use crate::ingest::{IgnoreReason, ReferrerKind, Visit};

/// The time resolution at which requests for other pages are recorded.
pub const SLOT_SECONDS: u32 = 1_800;
/// A kind of referrer is required only if this fraction of human visits has it.
const MIN_REFERRER_RATIO: f64 = 0.9;
/// If a log contains only record pages, no visit is certainly human. Referrers are then required once this many visits
/// have them.
const MIN_SAMPLE_VISITS: usize = 20;
/// In a quiet catalogue, one day without referrers is no evidence, so this many days on each side are included.
const WINDOW_DAYS: i32 = 3;

pub struct NavigationCheck {
    /// Each visitor, with each time slot in which they requested something other than a record.
    other_requests: HashSet<(u64, u32)>,
    /// The minimum referrer for a visit without other requests.
    required: ReferrerKind,
    /// The days on which referrers were being logged.
    referrer_days: BTreeSet<Day>,
}

fn find_best_referrer(visit: &Visit) -> ReferrerKind {
    visit.view_spans.iter().map(|view_span| view_span.referrer).max().unwrap_or_default()
}

impl NavigationCheck {
    /// `visitor` returns the hash under which `other_requests` lists a visit's visitor.
    pub fn calibrate(other_requests: HashSet<(u64, u32)>, visits: &[Visit], visitor: impl Fn(&Visit) -> u64) -> Self {
        let mut navigation = Self { other_requests, required: ReferrerKind::None, referrer_days: BTreeSet::new() };
        // Visits of several records, by their best referrer.
        let (mut people, mut everyone) = (BTreeMap::<Day, [usize; 3]>::new(), BTreeMap::<Day, [usize; 3]>::new());
        for visit in visits.iter().filter(|visit| visit.view_spans.len() > 1) {
            everyone.entry(visit.day()).or_default()[find_best_referrer(visit) as usize] += 1;
            if navigation.has_other_request(visit, visitor(visit)) {
                people.entry(visit.day()).or_default()[find_best_referrer(visit) as usize] += 1;
            }
        }
        let has_referrers = |[_, site, page]: &[usize; 3]| site + page > 0;
        for &day in everyone.keys() {
            let is_logged = match people.get(&day) {
                Some(&[none, site, page]) => site + page >= none,
                None => everyone
                    .range(day.add_days(-WINDOW_DAYS)..=day.add_days(WINDOW_DAYS))
                    .any(|(_, visits)| has_referrers(visits)),
            };
            navigation.referrer_days.extend(is_logged.then_some(day));
        }
        let total = |days: &BTreeMap<Day, [usize; 3]>| -> [usize; 3] {
            std::array::from_fn(|kind| {
                navigation.referrer_days.iter().filter_map(|day| days.get(day)).map(|visits| visits[kind]).sum()
            })
        };
        let [none, site, page] = total(&people);
        let is_prevalent = |visits: usize| visits as f64 >= MIN_REFERRER_RATIO * (none + site + page) as f64;
        navigation.required = match none + site + page {
            0..MIN_SAMPLE_VISITS if total(&everyone)[ReferrerKind::Page as usize] >= MIN_SAMPLE_VISITS => {
                ReferrerKind::Site
            }
            0..MIN_SAMPLE_VISITS => ReferrerKind::None,
            _ if is_prevalent(page) => ReferrerKind::Page,
            _ if is_prevalent(site + page) => ReferrerKind::Site,
            _ => ReferrerKind::None,
        };
        navigation
    }

    pub fn is_enabled(&self) -> bool {
        self.required > ReferrerKind::None
    }

    pub fn check(&self, visit: &Visit, visitor: u64) -> Result<(), IgnoreReason> {
        let has_navigation = find_best_referrer(visit) >= self.required || self.has_other_request(visit, visitor);
        if has_navigation || !self.referrer_days.contains(&visit.day()) {
            Ok(())
        } else {
            Err(IgnoreReason::NoNavigation)
        }
    }

    fn has_other_request(&self, visit: &Visit, visitor: u64) -> bool {
        let slot = |time: i64| (time / 1_000) as u32 / SLOT_SECONDS;
        !self.other_requests.is_empty()
            && (slot(visit.start_time()).saturating_sub(1)..=slot(visit.end_time))
                .any(|slot| self.other_requests.contains(&(visitor, slot)))
    }
}
