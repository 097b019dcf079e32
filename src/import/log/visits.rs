//! Collects the views of all files, and validates the visits that they form.

use std::net::IpAddr;
use std::time::Duration;

use anyhow::bail;
use foldhash::{HashMap, HashSet};

use super::navigation::NavigationCheck;
use super::scan::{LogVisitor, ScannedChunk};
use super::shared_addresses;
use crate::base::format::pluralize;
use crate::base::prefetch::prefetch;
use crate::base::strings::Interner;
use crate::catalog::DocumentIndex;
use crate::import::ImportReport;
use crate::import::report::quote;
use crate::ingest::{
    self, BasketBatch, ClientKey, CrawlDetector, IgnoreReason, ViewSpan, Visit, VisitFinalizer, VisitValidator,
};
use crate::recommend::UserBucket;
use crate::settings::CatalogSettings;

#[derive(Default)]
pub struct ViewCollector {
    ids: Interner<DocumentIndex>,
    visitors: HashMap<u64, u32>,
    /// Indexed by visitor.
    senders: Vec<LogVisitor>,
    view_spans: Vec<ViewSpan>,
    /// The length of `view_spans` after it was last coalesced.
    coalesced_count: usize,
    other_requests: HashSet<(u64, u32)>,
    untrusted_proxy: Option<IpAddr>,
}

impl ViewCollector {
    pub fn add(&mut self, chunk: &ScannedChunk, idle: Duration) {
        let (mut documents, mut visitor_indexes) = (Vec::new(), vec![None; chunk.senders.len()]);
        self.ids.intern_all(&chunk.ids, |document| documents.push(document));
        for (view, document) in chunk.views.iter().zip(documents) {
            let visitor = *visitor_indexes[view.sender as usize].get_or_insert_with(|| {
                let sender = chunk.senders[view.sender as usize];
                *self.visitors.entry(sender.visitor).or_insert_with(|| {
                    self.senders.push(sender);
                    self.senders.len() as u32 - 1
                })
            });
            self.view_spans.push(ViewSpan {
                referrer: view.referrer,
                ..ViewSpan::from_view(visitor, document, i64::from(view.second) * 1_000)
            });
        }
        self.other_requests.extend(&chunk.other_requests);
        self.untrusted_proxy = self.untrusted_proxy.or(chunk.untrusted_proxy);
        if self.view_spans.len() >= (4 * self.coalesced_count).max(1 << 20) {
            ingest::coalesce_spans(&mut self.view_spans, idle);
            self.coalesced_count = self.view_spans.len();
        }
    }

    /// Fails if most views cannot be attributed to individual readers. Importing the rest would mark the period as
    /// imported, and a corrected log would then be skipped.
    pub fn into_batch(mut self, settings: &CatalogSettings, report: &mut ImportReport) -> anyhow::Result<BasketBatch> {
        self.skip_shared_addresses(report)?;
        let (ids, senders) = (self.ids.strings(), &self.senders);
        let (visits, crawl_detector) = rayon::join(
            || ingest::split_visits(&mut self.view_spans, settings.visits.idle),
            || CrawlDetector::with_ranks(ids),
        );
        let navigation =
            NavigationCheck::calibrate(self.other_requests, &visits, |visit| senders[visit.visitor() as usize].visitor);
        if !navigation.is_enabled() {
            report.notes.push(
                "The log has too few referrers to tell crawlers by them, so only their order of ids gives them away."
                    .into(),
            );
        }
        let (mut finalizer, mut validator) =
            (VisitFinalizer::new(crawl_detector, &settings.lists), LogValidator { senders, navigation });
        for (index, visit) in visits.iter().enumerate() {
            // Time order is random access into the spans, so prefetch.
            visits
                .get(index + 12)
                .into_iter()
                .for_each(|ahead| ahead.view_spans.iter().step_by(2).for_each(|view_span| prefetch(view_span)));
            visits.get(index + 6).into_iter().for_each(|ahead| finalizer.prefetch(ahead));
            let example = || {
                format!("a visit on {} that starts at {}", visit.day(), quote(ids.get(visit.view_spans[0].document)))
            };
            finalizer.finalize(visit, &mut validator, |reason, views| {
                report.skip(reason.description(), views.into(), example)
            });
        }
        Ok(finalizer.finish())
    }

    fn skip_shared_addresses(&mut self, report: &mut ImportReport) -> anyhow::Result<()> {
        let clients: HashSet<ClientKey> = self.senders.iter().map(|sender| sender.client).collect();
        report.notes.push(format!(
            "The views came from {}, with {} in all.",
            pluralize(clients.len(), "client"),
            pluralize(self.senders.len(), "browser")
        ));
        let shared_clients = shared_addresses::find_shared_clients(&self.senders, &self.view_spans);
        let (mut skipped_views, mut kept_views) = (HashMap::<ClientKey, u64>::default(), 0);
        let is_shared: Vec<bool> =
            self.senders.iter().map(|sender| !sender.is_named && shared_clients.contains(&sender.client)).collect();
        self.view_spans.retain(|&ViewSpan { visitor, views, .. }| {
            let is_shared = is_shared[visitor as usize];
            *if is_shared {
                skipped_views.entry(self.senders[visitor as usize].client).or_default()
            } else {
                &mut kept_views
            } += u64::from(views);
            !is_shared
        });
        let largest = skipped_views.iter().max_by_key(|&(client, views)| (views, client.0)).map(|(client, _)| *client);
        let name = largest.and_then(ClientKey::address).map_or("one client".into(), |address| address.to_string());
        let (shared_views, forwarded_views) = (
            skipped_views.values().sum::<u64>(),
            report.skipped.get(IgnoreReason::UntrustedProxy.description()).map_or(0, |&(views, _)| views),
        );
        if shared_views > 0 {
            report.skip(IgnoreReason::NotOnePerson.description(), shared_views, || format!("most are from {name}"));
        }
        let format_trust_hint =
            |proxy| format!("add it to trusted_proxies, as with ALSOVIEWED_TRUSTED_PROXIES={proxy}");
        if let Some(proxy) = self.untrusted_proxy.filter(|_| forwarded_views > kept_views.max(shared_views)) {
            bail!(
                "one address, {proxy}, forwarded most of the views. If that proxy is yours, {}. Nothing was applied",
                format_trust_hint(proxy.to_string())
            );
        } else if shared_views > kept_views && largest.is_some_and(ClientKey::is_masked_or_local) {
            bail!(
                "most views come from {name}, which is masked or is the server itself, so it is not one person. Nothing was applied. \
                 Have the server log each reader's address, a hash of it, or X-Forwarded-For. Zeroing only the last octet does no harm"
            );
        } else if shared_views > kept_views {
            bail!(
                "one address, {name}, sent most of the views, and cannot be one person. Nothing was applied. \
                 If it is your proxy, have X-Forwarded-For logged, and {}",
                format_trust_hint(name.clone())
            );
        }
        Ok(())
    }
}

struct LogValidator<'a> {
    senders: &'a [LogVisitor],
    navigation: NavigationCheck,
}

impl VisitValidator for LogValidator<'_> {
    fn contributor(&self, visit: &Visit) -> Option<UserBucket> {
        Some(self.senders[visit.visitor() as usize].contributor)
    }

    fn validate_visit(&self, visit: &Visit) -> Result<(), IgnoreReason> {
        self.navigation.check(visit, self.senders[visit.visitor() as usize].visitor)
    }
}
