//! Imports access logs, with the same sessionization rules as live traffic.

mod chunks;
mod coverage;
mod dialects;
mod format;
mod hosts;
mod json;
mod line;
mod navigation;
mod scan;
mod shared_addresses;
mod urls;
mod visits;

use std::io;

use anyhow::{Context, bail, ensure};
use chunks::ChunkReader;
use coverage::{LogCoverage, TimeRanges};
pub use dialects::FormatSelector;
pub use format::LogFormat;
use hosts::HostCounts;
pub use hosts::HostFilter;
use rayon::prelude::*;
use scan::{LogScanner, ScannedChunk};
pub use urls::{Preset, RecordUrlMatcher};
use visits::ViewCollector;

use super::{ImportReport, Input};
use crate::base::secret::Credential;
use crate::ingest::{BasketBatch, ContributorHasher, Period, RequestFilter};
use crate::settings::CatalogSettings;

const CHUNKS_PER_BATCH: usize = 16;
pub const DEFAULT_SOURCE: &str = "default";

/// The periods whose views a catalogue already has.
#[derive(Debug, Default)]
pub struct ImportedRanges {
    /// The operator has named the server that wrote the logs.
    pub source_is_named: bool,
    /// From earlier logs of the same source.
    pub imported: Vec<Period>,
    /// By the widget or by events.
    pub collected: Vec<Period>,
}

/// Collects the views of any number of files, in any order.
pub struct LogReader {
    formats: FormatSelector,
    scanner: LogScanner,
    settings: CatalogSettings,
    imported_ranges: ImportedRanges,
    periods: Vec<Period>,
    collector: ViewCollector,
    host_counts: HostCounts,
}

impl LogReader {
    pub fn new(
        formats: FormatSelector,
        urls: RecordUrlMatcher,
        hosts: HostFilter,
        settings: CatalogSettings,
        (secret, catalog): (&Credential, &str),
        imported_ranges: ImportedRanges,
    ) -> Self {
        let scanner = LogScanner {
            urls,
            hosts,
            contributors: ContributorHasher::new(secret, catalog),
            max_time: chrono::Utc::now().timestamp() + 86_400,
            request_filter: RequestFilter::new(&settings.visits, &settings.trusted_proxies),
            fingerprint_key: secret.derive("alsoviewed log marks"),
            hasher: Default::default(),
            imported: TimeRanges::from_log(&imported_ranges.imported),
            collected: TimeRanges::from_widget(&imported_ranges.collected),
            boundary_seconds: imported_ranges
                .imported
                .iter()
                .flat_map(|period| [period.first_second, period.last_second])
                .collect(),
        };
        let (periods, collector, host_counts) = Default::default();
        Self { formats, scanner, settings, imported_ranges, periods, collector, host_counts }
    }

    pub fn read(&mut self, input: Input, report: &mut ImportReport) -> anyhow::Result<()> {
        let (name, read_before) = (input.name.clone(), report.read_count);
        let (mut coverage, mut lines, mut overlapping) = (LogCoverage::default(), 0, 0);
        let (scanner, collector) = (&self.scanner, &mut self.collector);
        let mut text = ChunkReader::new(input, self.formats.clone());
        let mut next_batch = || text.by_ref().take(CHUNKS_PER_BATCH).collect::<io::Result<Vec<_>>>();
        let mut collect_chunks = |chunks: Vec<ScannedChunk>| {
            for chunk in chunks {
                collector.add(&chunk, self.settings.visits.idle);
                for (reason, (count, line, example)) in chunk.skipped {
                    report.skip(reason, count, || format!("{name}, line {}: {example}", lines + line));
                }
                chunk.periods.into_iter().for_each(|period| coverage.add(period));
                self.host_counts.merge(chunk.host_counts);
                coverage.fingerprints.extend(chunk.fingerprints);
                report.read_count += chunk.read_count;
                lines += chunk.line_count;
                overlapping += chunk.overlap_count;
            }
        };
        // While one batch is scanned, the next is read and the previous one is collected.
        let (mut batch, mut scanned) = (Vec::new(), Vec::new());
        loop {
            let scan = || batch.par_iter().map(|text| scanner.scan(text)).collect::<Vec<_>>();
            let (next, (_, chunks)) = rayon::join(&mut next_batch, || rayon::join(|| collect_chunks(scanned), scan));
            (batch, scanned) = (next.with_context(|| format!("cannot read {name}"))?, chunks);
            if batch.is_empty() && scanned.is_empty() {
                break;
            }
        }

        // Consecutive daily files often overlap by a second or two without sharing lines. A small overlap must
        // therefore lack several known lines before the file counts as another server's.
        let min_line_count = if 2 * overlapping > report.read_count - read_before { 1 } else { 4 };
        if !self.imported_ranges.source_is_named
            && coverage.conflicts_with(&self.imported_ranges.imported, min_line_count)
        {
            bail!(
                "{name} covers a period that is already imported, but with other lines. Nothing was applied.\n\
                 If it is another server's log, name that server, as in ⟨source⟩ web2. \
                 If it is the same server's, ⟨source⟩ {DEFAULT_SOURCE} skips that period"
            );
        }
        self.periods.extend(
            coverage
                .periods()
                .filter(|period| !self.scanner.imported.contains(period.first_second, period.last_second)),
        );
        Ok(())
    }

    /// Builds the visits. Fails with the cause if no line was a view, and none was skipped as already imported.
    pub fn finish(self, report: &mut ImportReport) -> anyhow::Result<LogImport> {
        self.scanner.hosts.check(&self.host_counts)?;
        let batch = self.collector.into_batch(&self.settings, report)?;
        let count = |reason| report.skipped.get(reason).map_or(0, |(count, _)| *count);
        if batch.sessions.is_empty() && count(scan::ALREADY_IMPORTED) + count(scan::ALREADY_COLLECTED) == 0 {
            ensure!(report.read_count > 0, "the log is empty");
            ensure!(
                count(scan::MALFORMED) < report.read_count,
                "no line is in the log format. Give the server's own with ⟨log_format⟩"
            );
            ensure!(
                count(scan::MALFORMED) + count(scan::NO_RECORD) < report.read_count,
                "no request matches a record's URL. Check ⟨preset⟩ or ⟨pattern⟩"
            );
            bail!("every view of a record was set aside, for the reasons above");
        }
        Ok(LogImport { batch, periods: self.periods })
    }
}

/// The baskets of the logs, and the periods that they cover.
pub struct LogImport {
    pub batch: BasketBatch,
    pub periods: Vec<Period>,
}
