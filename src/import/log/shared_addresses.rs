//! Detects addresses that many people share (NAT, proxies), whose views would merge strangers into one visit.

use foldhash::{HashMap, HashSet};

use super::scan::LogVisitor;
use crate::ingest::{ClientKey, ViewSpan};

/// A client that forwards for this many others is a proxy.
const MIN_FORWARDED_CLIENTS: usize = 3;
/// An address with this many user agents within an hour is not one household.
const MIN_HOURLY_USER_AGENTS: usize = 8;
/// A client with most of a log's views, and at least this many views and user agents, is the site's load balancer.
const MIN_BALANCER_VIEWS: u64 = 200;
const MIN_BALANCER_USER_AGENTS: usize = 3;

/// `senders` is indexed by visitor. Senders with a user name or a token are exempt, since those identify them.
pub fn find_shared_clients(senders: &[LogVisitor], view_spans: &[ViewSpan]) -> HashSet<ClientKey> {
    let (mut shared_clients, mut total_views) = (HashSet::default(), 0);
    let mut browsers = HashMap::<ClientKey, (usize, HashSet<u64>, u64)>::default();
    for sender in senders.iter().filter(|sender| !sender.is_named) {
        let (count, forwarded_hops, _) = browsers.entry(sender.client).or_default();
        *count += 1;
        forwarded_hops.extend(sender.forwarded_hop);
    }
    browsers.retain(|client, (count, forwarded_hops, _)| {
        shared_clients
            .extend((client.is_masked_or_local() || forwarded_hops.len() >= MIN_FORWARDED_CLIENTS).then_some(*client));
        *count >= MIN_BALANCER_USER_AGENTS
    });
    let mut by_hour = HashMap::<(ClientKey, i64), HashSet<u32>>::default();
    for visitor_spans in view_spans.chunk_by(|a, b| a.visitor == b.visitor) {
        let (sender, visitor_views) = (
            &senders[visitor_spans[0].visitor as usize],
            visitor_spans.iter().map(|view_span| u64::from(view_span.views)).sum::<u64>(),
        );
        total_views += visitor_views;
        if let Some((count, _, views)) = browsers.get_mut(&sender.client).filter(|_| !sender.is_named) {
            *views += visitor_views;
            for view_span in visitor_spans.iter().filter(|_| *count >= MIN_HOURLY_USER_AGENTS) {
                by_hour.entry((sender.client, view_span.first / 3_600_000)).or_default().insert(view_span.visitor);
            }
        }
    }
    shared_clients.extend(
        by_hour
            .into_iter()
            .filter(|(_, visitors)| visitors.len() >= MIN_HOURLY_USER_AGENTS)
            .map(|((client, _), _)| client),
    );
    shared_clients.extend(
        browsers
            .into_iter()
            .filter(|&(_, (.., views))| views >= MIN_BALANCER_VIEWS && 2 * views > total_views)
            .map(|(client, _)| client),
    );
    shared_clients
}
