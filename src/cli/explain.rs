use std::io::{self, Write, stdout};

use anyhow::anyhow;

use super::options::CatalogOption;
use super::terminal::{EscapingWriter, print_table};
use crate::base::format::{format_number, format_probability};
use crate::catalog::check_stored_id;
use crate::reports::diagnostics::{ListDiagnostics, NeighbourDiagnostics};
use crate::reports::entries::ExplainedEntry;
use crate::reports::explanation::{self, Explanation};
use crate::reports::record_summary::RecordSummary;
use crate::reports::related::{Edition, Homonym, RelatedRecords};
use crate::reports::text::diagnostics;
use crate::serving::CatalogCache;
use crate::settings::Settings;

#[derive(clap::Args)]
pub struct ExplainCommand {
    /// The document's id
    #[arg(allow_negative_numbers = true)]
    id: String,
    /// Write what GET /explanation answers
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    catalog: CatalogOption,
}

impl ExplainCommand {
    pub async fn run(self, settings: &Settings) -> anyhow::Result<()> {
        check_stored_id(&self.id).map_err(|error| anyhow!("the id {error}"))?;
        let opened = self.catalog.open(settings).await?;
        let cache = CatalogCache::load(opened.store.begin_read(opened.catalog.id).await?).await?;
        let explanation = explanation::load_explanation(&opened.store, &cache.into(), &self.id).await?;
        let mut output = EscapingWriter::new(stdout().lock());
        Ok(if self.json {
            writeln!(output, "{}", serde_json::to_string_pretty(&explanation)?)
        } else {
            print_explanation(&mut output, &explanation)
        }?)
    }
}

fn print_explanation(output: &mut impl Write, explanation: &Explanation) -> io::Result<()> {
    let diagnostics = &explanation.diagnostics;
    writeln!(output, "{}", format_label(&explanation.document_id, explanation.title.as_deref()))?;
    if let Some(successor) = &explanation.merged_into {
        writeln!(output, "Merged into {successor}, which answers for it. What follows is about that record.")?;
    }
    if !explanation.entries.is_empty() {
        writeln!(output, "\nThe box, as readers see it:")?;
        let row = |(rank, ExplainedEntry { record, part, why, .. }): (usize, &ExplainedEntry)| {
            vec![
                format_number(rank),
                part.name().into(),
                format_label(&record.document_id, record.title.as_deref()),
                why.to_string(),
            ]
        };
        print_table(output, &(1..).zip(&explanation.entries).map(row).collect::<Vec<_>>(), &[1, 2, 3])?;
        writeln!(output)?;
    }
    writeln!(output, "{}", diagnostics.summary)?;
    if let Some(reason) = explanation.related.why_no_similar {
        writeln!(output, "{reason}")?;
    }
    if let Some(notice) = explanation.notice {
        writeln!(output, "{notice}")?;
    }
    if !diagnostics.histogram.is_empty() {
        print_tests(output, diagnostics)?;
    }
    print_editions(output, &explanation.related)
}

fn print_editions(output: &mut impl Write, related: &RelatedRecords) -> io::Result<()> {
    let name = |record: &RecordSummary| format_label(&record.document_id, record.title.as_deref());
    if !related.editions.is_empty() {
        writeln!(output, "\nThese editions pool their views, the most viewed first:")?;
        let row =
            |edition: &Edition| vec![name(&edition.record), edition.record.format_details(), edition.why.to_string()];
        print_table(output, &related.editions.iter().map(row).collect::<Vec<_>>(), &[0, 1, 2])?;
    }
    if related.editions_omitted > 0 {
        writeln!(output, "… and {} more.", format_number(related.editions_omitted))?;
    }
    if !related.kept_apart.is_empty() {
        writeln!(output, "\nThese have a similar title, but were kept apart:")?;
        let row = |other: &Homonym| vec![name(&other.record), other.record.format_details(), other.why.to_string()];
        print_table(output, &related.kept_apart.iter().map(row).collect::<Vec<_>>(), &[0, 1, 2])?;
    }
    Ok(())
}

fn print_tests(output: &mut impl Write, diagnostics: &ListDiagnostics) -> io::Result<()> {
    writeln!(output, "\nMethod {}. {}", diagnostics.method.name(), diagnostics.why_this_test)?;
    let lines: Vec<_> = diagnostics::format_diagnostics(diagnostics)
        .into_iter()
        .map(|(label, value)| vec![label.into(), value])
        .collect();
    print_table(output, &lines, &[0, 1])?;
    writeln!(output)?;
    print_table(output, &diagnostics::format_histogram(diagnostics), &[])?;

    if !diagnostics.neighbours.is_empty() {
        let header = ["Rank", "Count", "Weight", "Predicted", "p", "Document", "Why"].map(Into::into).into();
        let row = |neighbour: &NeighbourDiagnostics| {
            let (rank, predicted) =
                (neighbour.rank.map_or("–".into(), format_number), format!("{:.2}", neighbour.predicted));
            vec![
                rank,
                format_number(neighbour.count),
                format!("{:.2}", neighbour.weight),
                predicted,
                format_probability(neighbour.p),
                format_label(&neighbour.document_id, neighbour.title.as_deref()),
                neighbour.reason.to_string(),
            ]
        };
        writeln!(output)?;
        print_table(
            output,
            &std::iter::once(header).chain(diagnostics.neighbours.iter().map(row)).collect::<Vec<_>>(),
            &[5, 6],
        )?;
    }
    if diagnostics.neighbours_omitted > 0 {
        writeln!(output, "… and {} more that are not listed.", format_number(diagnostics.neighbours_omitted))?;
    }
    writeln!(
        output,
        "\nDocuments that share fewer than {} sessions with this one are never named.",
        diagnostics.support_floor
    )
}

fn format_label(id: &str, title: Option<&str>) -> String {
    const MAX_TITLE_CHARS: usize = 50;
    let Some(title) = title else { return id.into() };
    format!(
        "{id} ({}{})",
        title.chars().take(MAX_TITLE_CHARS).collect::<String>(),
        if title.chars().nth(MAX_TITLE_CHARS).is_some() { "…" } else { "" }
    )
}
