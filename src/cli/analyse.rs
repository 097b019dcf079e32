//! `compute` and `evaluate`.

use std::io::{Write, stdout};
use std::path::PathBuf;

use anyhow::{anyhow, ensure};

use super::file_options::{DocumentFileOptions, SessionFileOptions};
use super::files::InputFiles;
use super::options::{CatalogOption, ReadOptions, build_enum_parser};
use super::terminal::{self, start_spinner};
use crate::base::day::Day;
use crate::base::format::{format_decimal, format_number, format_percent, pluralize};
use crate::base::index_vec::{Idx, IndexVec};
use crate::base::strings::Interner;
use crate::catalog::{DocumentIds, DocumentIndex, Field, Record, RecordPatch, RecordTable};
use crate::import::baseline::BaselineRows;
use crate::import::sessions::SessionRows;
use crate::import::{ImportReport, TableOptions};
use crate::ingest::merge::BasketRow;
use crate::recommend::coview::{ListParameters, Method};
use crate::recommend::evaluate::{Algorithm, BaselineLists, EvaluationScore, SweptThreshold, TrainTestSplit};
use crate::recommend::pipeline::{FitCounting, PipelineInput, compute_lists};
use crate::recommend::recommender::RecommendationQuery;
use crate::recommend::{Baskets, RecommendationSettings, SnapshotDelta};
use crate::reports::csv::export;
use crate::settings::{CatalogSettings, Settings};
use crate::store::CatalogRow;

#[derive(clap::Args)]
struct InputOptions {
    #[command(flatten)]
    catalog: CatalogOption,
    #[command(flatten)]
    layout: SessionFileOptions,
    #[command(flatten)]
    reading: ReadOptions,
    /// Records for works and similar titles, as `import documents` reads them. Can be repeated
    #[arg(long, value_name = "FILE")]
    documents: Vec<PathBuf>,
}

impl InputOptions {
    fn read_sessions(&self, file: PathBuf) -> anyhow::Result<(DocumentIds, Baskets<DocumentIndex>, Vec<Option<Day>>)> {
        let mut report = ImportReport::new("row", self.reading.skip_bad_rows);
        let mut files = InputFiles::open(&[file])?.read_each(|input| {
            SessionRows::read(input, &self.reading.to_table_options(), &self.layout.clone().into(), &mut report)
        })?;
        // Nothing is stored, so it does not matter whether views have dates.
        report.notes.clear();
        if !report.skipped.is_empty() {
            terminal::print_warning(&report);
        }
        report.ensure_not_empty()?;
        ensure!(files.len() == 1, "the archive holds {} files, and only one can be read", files.len());
        Ok(files.remove(0).into_baskets())
    }

    /// Reads the lists of `--baseline`, and adds their ids to `ids`, since an unknown entry still lowers the precision.
    fn read_baseline(&self, file: InputFiles, ids: &mut DocumentIds) -> anyhow::Result<BaselineLists> {
        let (mut rows, mut report) = (BaselineRows::default(), ImportReport::new("row", self.reading.skip_bad_rows));
        rows.ids.intern_all(&ids.iter().collect(), drop);
        // The conditions are for the sessions.
        let options = TableOptions { filters: Vec::new(), ..self.reading.to_table_options() };
        file.read_each(|input| rows.read(input, &options, &mut report))?;
        report.ensure_not_empty()?;
        rows.resolve_ids(|document| (document.index() < ids.len()).then_some(document))?;
        let lists = rows.resolve_ids(Some)?;
        *ids = rows.ids.into_strings();
        Ok(lists)
    }

    /// Reads the records of `--documents`, and adds their ids to `ids`.
    fn read_records(&self, catalog: &CatalogSettings, ids: &mut DocumentIds) -> anyhow::Result<RecordTable> {
        if self.documents.is_empty() {
            return Ok(RecordTable::default());
        }
        let (mut interner, mut stored_records) =
            (Interner::<DocumentIndex>::default(), IndexVec::<DocumentIndex, Record>::default());
        interner.intern_all(&ids.iter().collect(), drop);
        let mut reader = DocumentFileOptions::default().into_reader(catalog, &self.reading);
        let mut on_patch = |patch: RecordPatch| {
            let successor =
                patch.merged_into.as_ref().map(|successor| successor.as_ref().map(|id| interner.intern(id)));
            stored_records.get_or_grow(interner.intern(&patch.id)).apply(&patch, successor);
        };
        InputFiles::open(&self.documents)?.read_each(|input| reader.read(input, &mut on_patch))?;
        if !reader.report.skipped.is_empty() {
            terminal::print_warning(&reader.report);
        }
        reader.report.ensure_not_empty()?;
        *ids = interner.into_strings();
        let mut records = RecordTable::default();
        DocumentIndex::range(stored_records.len())
            .for_each(|document| records.set(document, std::mem::take(&mut stored_records[document])));
        records
            .visibility
            .resolve_merges()
            .map_err(|document| anyhow!("merged_into makes `{}` its own successor", ids.get(document)))?;
        Ok(records)
    }
}

#[derive(clap::Args)]
pub struct ComputeCommand {
    /// A sessions file, plain, gzip or zstd, or - for standard input
    #[arg(required_unless_present = "with_similar")]
    file: Option<PathBuf>,
    /// Add similar titles after the tested entries
    #[arg(long, requires = "documents")]
    with_similar: bool,
    /// The method, in place of the one in the settings [default: auto]
    #[arg(long, value_parser = build_enum_parser(Method::named()))]
    method: Option<Method>,
    #[command(flatten)]
    source: InputOptions,
}

impl ComputeCommand {
    pub fn run(self, settings: &Settings) -> anyhow::Result<()> {
        let catalog = self.source.catalog.select_settings(settings)?;
        let parameters =
            ListParameters { method: self.method.unwrap_or(catalog.lists.method), ..catalog.lists.clone() };
        let sessions = self.file.map(|file| self.source.read_sessions(file)).transpose()?;
        let (mut ids, baskets, days) = sessions.unwrap_or_default();
        let (records, ids) = (&self.source.read_records(catalog, &mut ids)?, &ids);

        let progress = start_spinner("computing lists");
        let settings = RecommendationSettings { similar: self.with_similar, ..catalog.recommendations };
        let snapshot_delta = SnapshotDelta::after_first_import(&baskets, &days);
        let input = PipelineInput {
            ids,
            records,
            baskets,
            days: &days,
            snapshot_delta,
            parameters: &parameters,
            settings,
            grouping: None,
            previous_coview: None,
            exports_index: false,
            fit_counting: FitCounting::Skip,
        };
        let (lists, order) = rayon::join(|| compute_lists(input), || ids.sorted_indexes());
        drop(progress);
        let query = RecommendationQuery {
            include_similar: self.with_similar,
            ..RecommendationQuery::with_limit(parameters.length as usize)
        };
        Ok(export::write_lists(
            terminal::open_data_output(),
            lists.recommender(ids, records, settings, parameters.method),
            &order,
            &query,
        )?)
    }
}

#[derive(clap::Args)]
pub struct EvaluateCommand {
    /// A sessions file [default: the stored baskets]
    file: Option<PathBuf>,
    /// Write an array of objects instead of a table
    #[arg(long)]
    json: bool,
    /// Score one test at several values of its threshold: auto's is lists.alpha, and that of rules their confidence
    #[arg(long, value_name = "THRESHOLD", value_parser = build_enum_parser(SweptThreshold::named()))]
    sweep: Option<SweptThreshold>,
    /// Also score these lists, given as document_id and recommended_id in rank order
    #[arg(long, value_name = "FILE", conflicts_with = "sweep")]
    baseline: Option<PathBuf>,
    /// The values for --sweep
    #[arg(long, requires = "sweep", value_delimiter = ',', default_value = "0.01,0.02,0.05,0.1,0.2,0.3,0.5")]
    values: Vec<f64>,
    #[command(flatten)]
    source: InputOptions,
}

impl EvaluateCommand {
    pub async fn run(self, settings: &Settings) -> anyhow::Result<()> {
        let baseline_file = self.baseline.map(|file| InputFiles::open(&[file])).transpose()?;
        let (catalog, (mut ids, baskets, days), stored) = match self.file {
            Some(file) => (
                self.source.catalog.select_settings(settings)?.clone(),
                self.source.read_sessions(file)?,
                RecordTable::default(),
            ),
            None => {
                let opened = self.source.catalog.open(settings).await?.with_inbox_drained().await?;
                let mut reader = opened.store.begin_read(opened.catalog.id).await?;
                let ((rows, baskets), ids, records) = (
                    reader.load_basket_rows().await?,
                    reader.load_all_ids().await?,
                    reader.load_all_records(&Field::COMPARED).await?,
                );
                let CatalogRow { name, settings, .. } = reader.finish().await?;
                ensure!(
                    !baskets.is_empty(),
                    "the catalogue `{name}` has no sessions to score; import some, or give a file"
                );
                let get_day = |row: &BasketRow| {
                    row.day.if_within_week_of(row.last_day.unwrap_or(row.day)).filter(|_| !row.undated)
                };
                (settings, (ids, baskets, rows.iter().map(get_day).collect()), records)
            }
        };
        let records =
            if self.source.documents.is_empty() { stored } else { self.source.read_records(&catalog, &mut ids)? };
        let baseline = baseline_file.map(|file| self.source.read_baseline(file, &mut ids)).transpose()?;
        let split = TrainTestSplit::new(&baskets, &days, &ids, &records, &catalog.lists, catalog.recommendations);
        drop(baskets);
        let algorithms: Vec<_> = match self.sweep {
            Some(threshold) => {
                let to_algorithm = |&value| {
                    Algorithm::with_threshold(threshold, value, &split.parameters)
                        .map_err(|error| anyhow!("--values: {error}"))
                };
                self.values.iter().map(to_algorithm).collect::<Result<_, _>>()?
            }
            None => Algorithm::default_set(&split.parameters, !records.fields.is_empty())
                .into_iter()
                .chain(baseline.map(Algorithm::Baseline))
                .collect(),
        };
        let progress = start_spinner("scoring");
        let mut scores = split.score_algorithms(&ids, &records, &algorithms);
        drop(progress);
        for (score, &value) in scores.iter_mut().zip(&self.values) {
            score.threshold = self.sweep.map(|_| value);
        }

        let mut output = stdout().lock();
        if self.json {
            return Ok(writeln!(output, "{}", serde_json::to_string_pretty(&scores)?)?);
        }
        writeln!(
            output,
            "Learnt from the first {}, tested on the last {}.\n",
            pluralize(split.training.len(), "session"),
            format_number(split.testing.len())
        )?;
        let header =
            ["Method", "Hit rate", "Precision", "View coverage", "Title coverage", "Chance rate", "Lists", "Entries"];
        let rows: Vec<_> =
            std::iter::once(header.map(Into::into).into()).chain(scores.iter().map(format_score_row)).collect();
        terminal::print_table(&mut output, &rows, &[0])?;
        Ok(writeln!(
            output,
            "\nThe chance rate is the share of titles that get a list from shuffled data, where every list is false."
        )?)
    }
}

fn format_score_row(score: &EvaluationScore) -> Vec<String> {
    let name = score.threshold.map_or(score.method.into(), |threshold| format!("{} {threshold}", score.method));
    let shares = [score.hit_rate, score.precision, score.view_coverage, score.title_coverage]
        .map(|share| format_decimal(share, 3));
    [name]
        .into_iter()
        .chain(shares)
        .chain([format_percent(score.chance_rate), format_number(score.lists), format_number(score.recommendations)])
        .collect()
}
