//! Keeps apart the sites that share one log, since their record numbers name different books.

use std::collections::BTreeMap;

use anyhow::bail;
use compact_str::CompactString;

use crate::base::format::pluralize;
use crate::import::report::quote;
use crate::settings::CatalogSettings;

/// Clients can send any host name, so only this many are counted.
const MAX_COUNTED_HOSTS: usize = 1_000;
const MAX_LISTED_HOSTS: usize = 10;

/// The hosts whose lines count. If it is empty, all do.
#[derive(Debug, Clone, Default)]
pub struct HostFilter(Vec<CompactString>);

impl HostFilter {
    /// Takes the hosts that the operator `named`, or else those of the catalogue's pages.
    pub fn new(named: &[String], settings: &CatalogSettings) -> Self {
        let configured =
            || settings.origins.iter().chain(&settings.url_template).filter(|url| url.contains("://")).collect();
        let addresses: Vec<_> = if named.is_empty() { configured() } else { named.iter().collect() };
        let get_host = |address: &str| {
            normalize_host(address.split("://").nth(1).unwrap_or(address).split('/').next().unwrap_or_default())
        };
        Self(addresses.into_iter().map(|address| get_host(address)).collect())
    }

    /// Counts a request for a record at `host`, and returns whether it is the catalogue's.
    #[inline]
    pub fn admit(&self, host: &str, counts: &mut HostCounts) -> bool {
        let host = normalize_host(host);
        let is_admitted = self.0.is_empty() || self.0.contains(&host);
        counts.add(host, 1);
        is_admitted
    }

    /// Fails with the log's hosts if it is unclear which is the catalogue's.
    pub fn check(&self, counts: &HostCounts) -> anyhow::Result<()> {
        let cause = match &self.0[..] {
            [] if counts.0.len() > 1 => "the log has record pages of several sites".into(),
            [expected_host, ..] if !counts.0.is_empty() && !self.0.iter().any(|host| counts.0.contains_key(host)) => {
                format!("the log has no record page of {}", quote(expected_host))
            }
            _ => return Ok(()),
        };
        let mut hosts: Vec<_> = counts.0.iter().collect();
        hosts.sort_by_key(|&(_, count)| std::cmp::Reverse(count));
        let describe =
            |&(host, &count): &(&CompactString, &u64)| format!("{} ({})", quote(host), pluralize(count, "request"));
        let hosts: Vec<_> = hosts.iter().take(MAX_LISTED_HOSTS).map(describe).collect();
        bail!("{cause}. Its hosts are {}. Nothing was applied. Name the catalogue's with ⟨host⟩", hosts.join(", "))
    }
}

/// The number of requests for records, by host.
#[derive(Default)]
pub struct HostCounts(BTreeMap<CompactString, u64>);

impl HostCounts {
    fn add(&mut self, host: CompactString, count: u64) {
        if self.0.len() < MAX_COUNTED_HOSTS || self.0.contains_key(&host) {
            *self.0.entry(host).or_default() += count;
        }
    }

    pub fn merge(&mut self, other: Self) {
        other.0.into_iter().for_each(|(host, count)| self.add(host, count));
    }
}

/// Removes the port and `www.`, with or without which a site is the same.
fn normalize_host(host: &str) -> CompactString {
    let name = host.rsplit_once(':').filter(|(_, port)| port.parse::<u16>().is_ok()).map_or(host, |(name, _)| name);
    CompactString::new(name.trim_prefix("www.").trim_suffix('.')).to_ascii_lowercase()
}
