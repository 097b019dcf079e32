//! Configuration warnings derived from the latest page views. Each process samples its own in memory, so a warning
//! clears when newer views replace the sample, or on the restart that a settings change needs.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use foldhash::{HashMap, HashSet};
use parking_lot::Mutex;

use super::warnings::Warning;
use crate::base::format::pluralize;
use crate::ingest::Visitor;

const MAX_SAMPLES: usize = 200;
const MAX_SAMPLE_AGE: Duration = Duration::from_secs(86_400);
/// With fewer views or browsers, one address is more likely a reader than a proxy.
const MIN_PROXY_VIEWS: usize = 20;
const MIN_PROXY_BROWSERS: usize = 3;

#[derive(Clone)]
pub enum ViewOutcome {
    Accepted(Visitor),
    /// With its origin, if that is safe to display.
    OriginRefused(Option<String>),
    UntrustedProxy,
}

#[derive(Default)]
pub struct TrafficSampler(Mutex<VecDeque<(Instant, ViewOutcome)>>);

impl TrafficSampler {
    pub fn record(&self, outcome: ViewOutcome) {
        let mut latest = self.0.lock();
        latest.truncate(MAX_SAMPLES - 1);
        latest.push_front((Instant::now(), outcome));
    }

    pub fn remove_expired(&self) {
        self.0.lock().retain(|(time, _)| time.elapsed() < MAX_SAMPLE_AGE);
    }

    pub(in crate::reports) fn list_warnings(&self) -> Vec<Warning> {
        let latest = self.0.lock().clone();
        let (mut refused, mut origins, mut forwarded, mut accepted) = (0, Vec::new(), 0, 0);
        let mut by_address = HashMap::<u64, (usize, HashSet<u64>)>::default();
        for (_, outcome) in &latest {
            match outcome {
                ViewOutcome::Accepted(visitor) => {
                    let (views, browsers) = by_address.entry(visitor.address.today).or_default();
                    (*views, accepted) = (*views + 1, accepted + 1);
                    browsers.insert(visitor.today);
                }
                ViewOutcome::OriginRefused(origin) => {
                    refused += 1;
                    origins.extend(origin.as_deref().filter(|origin| origins.len() < 3 && !origins.contains(origin)));
                }
                ViewOutcome::UntrustedProxy => forwarded += 1,
            }
        }

        let (mut warnings, all) = (Vec::new(), pluralize(latest.len(), "view"));
        let mut warn = |kind, message| warnings.push(Warning { kind, message });
        if refused > 0 {
            let such_as = if origins.is_empty() { String::new() } else { format!(", such as {}", origins.join(", ")) };
            warn(
                "origin_refused",
                format!(
                    "Of the last {all}, {refused} came from sites that are not listed{such_as}. If the site is yours, add it to the catalogue's origins."
                ),
            );
        }
        if forwarded > 0 {
            warn(
                "untrusted_proxy",
                format!(
                    "Of the last {all}, {forwarded} came through an unknown proxy and did not count. If it is yours, add it to trusted_proxies."
                ),
            );
        }
        let is_proxy = |(views, browsers): &&(usize, HashSet<u64>)| {
            *views >= MIN_PROXY_VIEWS && 2 * views > accepted && browsers.len() >= MIN_PROXY_BROWSERS
        };
        if let Some((views, _)) = by_address.values().find(is_proxy) {
            warn(
                "one_address",
                format!(
                    "Of the last {all}, {views} came from one address with several browsers. If it is a proxy or load balancer, have it send X-Forwarded-For and add it to trusted_proxies."
                ),
            );
        }
        warnings
    }
}
