use anyhow::{bail, ensure};
use tokio::sync::mpsc;

use super::CommonImportOptions;
use super::context::ImportContext;
use crate::base::day::Day;
use crate::base::format::{format_number, pluralize};
use crate::catalog::{RecordPatch, RecordSource};
use crate::cli::file_options::DocumentFileOptions;
use crate::cli::files::InputFiles;
use crate::cli::options::ReadOptions;
use crate::import::records::{IdProbe, RecordReader};
use crate::store::{RecordUpsert, WriteTransaction};
use crate::worker::sources;

#[derive(clap::Args)]
pub struct ImportDocuments {
    #[command(flatten)]
    pub(super) common: CommonImportOptions,
    /// The files are the whole catalogue, so withdraw the records that they lack, apart from harvested ones
    #[arg(long)]
    complete: bool,
    /// Do so even if that is a large part of the catalogue
    #[arg(long, requires = "complete")]
    force: bool,
    /// Take over the records of a harvest that is no longer run, given by its name or address
    #[arg(long, value_name = "SOURCE")]
    replaces: Option<String>,
    #[command(flatten)]
    layout: DocumentFileOptions,
    #[command(flatten)]
    reading: ReadOptions,
}

impl ImportDocuments {
    pub(super) async fn run(self, context: &ImportContext<'_>, files: InputFiles) -> anyhow::Result<()> {
        let mut reader = self.layout.clone().into_reader(&context.opened.catalog.settings, &self.reading);
        reader.clears_empty_cells = self.complete;
        let write = async |writer: &mut WriteTransaction| {
            if let Some(replaced) = &self.replaces {
                sources::replace_source(writer, replaced, None).await?;
            }
            reader.probe = IdProbe::new(writer.sample_viewed_ids().await?);
            let (mut chunks, reader_thread) = spawn_reader(files, reader);
            let (mut upsert, mut hidden_count) = (RecordUpsert::new(RecordSource::File, Day::today()), 0);
            while let Some(mut patches) = chunks.recv().await {
                if self.complete {
                    // A complete export determines what is hidden, so a record without the flag is not.
                    patches
                        .iter_mut()
                        .filter(|patch| !patch.is_placeholder)
                        .for_each(|patch| _ = patch.withdrawn.get_or_insert(None));
                }
                hidden_count += patches.iter().filter(|patch| matches!(patch.withdrawn, Some(Some(_)))).count();
                upsert.add(writer, &patches).await?;
            }
            let reader = reader_thread.join().expect("readers do not panic")?;
            context.report_reading(&reader.report)?;
            reader.probe.describe_mismatch().into_iter().for_each(|line| context.report_line(line));
            sources::describe_conflicts(writer, &upsert).await?.into_iter().for_each(|line| context.report_line(line));
            upsert.reject_cycles(writer).await?;
            if self.complete || reader.declares_complete {
                writer.set_complete(true).await?;
            }

            let stored = pluralize(upsert.changed_count, "new or changed record");
            let mut summary = format!("{stored} ({} deleted or hidden in the files)", format_number(hidden_count));
            if self.complete {
                let withdrawn = self.withdraw_missing(writer, &upsert, &reader).await?;
                summary += &format!(", and the withdrawal of {} that the files lack", format_number(withdrawn));
            }
            Ok(summary)
        };
        context.apply(write).await
    }

    async fn withdraw_missing(
        &self,
        writer: &mut WriteTransaction,
        upsert: &RecordUpsert,
        reader: &RecordReader,
    ) -> anyhow::Result<usize> {
        let missing = upsert.find_missing(writer).await?;
        if !self.force {
            const HINT: &str = "Nothing was applied. If the files are right, add ⟨force⟩";
            ensure!(
                reader.probe.describe_mismatch().is_none(),
                "with these ids, ⟨complete⟩ would hide nearly everything that was viewed. {HINT}"
            );
            if !missing.is_plausible() {
                let (missing_count, total_count) =
                    (format_number(missing.count()), pluralize(missing.total_count, "record"));
                bail!(
                    "the files lack {missing_count} of the catalogue's {total_count}, as if the export had been cut short. {HINT}"
                );
            }
            // Otherwise a record would be withdrawn for being corrupt in one export.
            ensure!(
                reader.report.bad_count == 0 || missing.count() == 0,
                "the files lack {}, which may be among those that could not be read. {HINT}",
                pluralize(missing.count(), "record")
            );
        }
        writer.withdraw(&missing).await?;
        Ok(missing.count())
    }
}

/// Reads `files` on a separate thread, one chunk ahead of the receiver.
fn spawn_reader(
    files: InputFiles,
    mut reader: RecordReader,
) -> (mpsc::Receiver<Vec<RecordPatch>>, std::thread::JoinHandle<anyhow::Result<RecordReader>>) {
    let (sender, chunks) = mpsc::channel(1);
    let reader_thread = std::thread::spawn(move || {
        let mut chunk = Vec::new();
        // If the receiver is gone, storing has failed and the command is exiting.
        let mut on_patch = |patch| {
            chunk.push(patch);
            if chunk.len() == RecordUpsert::CHUNK_SIZE {
                _ = sender.blocking_send(std::mem::take(&mut chunk));
            }
        };
        files.read_each(|input| reader.read(input, &mut on_patch))?;
        _ = sender.blocking_send(chunk);
        Ok(reader)
    });
    (chunks, reader_thread)
}
