use anyhow::{anyhow, ensure};
use foldhash::HashMap;

use super::CommonImportOptions;
use super::context::ImportContext;
use crate::base::format::{format_number, pluralize};
use crate::catalog::renumbering::{Renumbering, RenumberingError, UnmappedIds};
use crate::cli::files::InputFiles;
use crate::cli::options::{ReadOptions, build_enum_parser};
use crate::import::renumbering::read_id_map;
use crate::import::{ImportKind, ImportReport, quote};
use crate::settings::Settings;
use crate::store::WriteTransaction;

#[derive(clap::Args)]
pub struct RenumberCommand {
    #[command(flatten)]
    common: CommonImportOptions,
    /// What to do with the ids that the map lacks [default: stop]
    #[arg(long, value_name = "WHAT", value_parser = build_enum_parser(UnmappedIds::named()))]
    unmapped: Option<UnmappedIds>,
    #[command(flatten)]
    reading: ReadOptions,
}

impl RenumberCommand {
    pub async fn run(self, settings: &Settings) -> anyhow::Result<()> {
        self.common
            .run(ImportKind::Renumber, settings, async |context, files| self.renumber(context, files).await)
            .await
    }

    async fn renumber(&self, context: &ImportContext<'_>, files: InputFiles) -> anyhow::Result<()> {
        let (mut map, mut report) = (HashMap::default(), ImportReport::new("row", self.reading.skip_bad_rows));
        files.read_each(|input| read_id_map(input, &self.reading.to_table_options(), &mut map, &mut report))?;
        context.report_reading(&report)?;
        let write = async |writer: &mut WriteTransaction| {
            ensure!(
                writer.record_renumbering(&hash_map(&map)).await?,
                "this map has been applied already. Nothing was changed"
            );
            let (ids, merges) = (writer.load_all_ids().await?, writer.load_merges().await?);
            let plan = Renumbering::plan(&ids, &merges, &map, self.unmapped).map_err(describe_error)?;
            writer.replace_ids(&ids, &plan.new_ids).await?;
            writer.patch_records(&plan.patches).await?;
            Ok(format!(
                "{} ({} merged into another with the same new id). The map lacks {}",
                pluralize(plan.mapped_count, "renumbered record"),
                format_number(plan.merged_count),
                pluralize(plan.unmapped_count, "id")
            ))
        };
        context.apply(write).await
    }
}

/// The order of the rows does not matter.
fn hash_map(map: &HashMap<String, String>) -> String {
    let mut rows: Vec<_> = map.iter().collect();
    rows.sort_unstable();
    let mut hasher = blake3::Hasher::new();
    rows.into_iter().for_each(|(old_id, new_id)| _ = hasher.update(format!("{old_id}\n{new_id}\n").as_bytes()));
    hasher.finalize().to_string()
}

fn describe_error(error: RenumberingError) -> anyhow::Error {
    match error {
        RenumberingError::NothingMapped => {
            anyhow!(
                "the catalogue has none of the map's old ids. Nothing was applied. Check that the columns are not swapped"
            )
        }
        RenumberingError::Unmapped { count, example } => anyhow!(
            "the map lacks {} of the catalogue, such as {}. The new system could give such an id to another book.\n\
             Nothing was applied. Complete the map, or add `--unmapped withdraw` if those records were not moved, \
             or `--unmapped keep` if their ids stay the same",
            pluralize(count, "id"),
            quote(&example)
        ),
        RenumberingError::Collision(id) => anyhow!(
            "{} is a new id in the map, and also an id of the catalogue that the map does not change. Two books would share it.\n\
             Nothing was applied. Add that id to the map, or use `--unmapped withdraw`",
            quote(&id)
        ),
    }
}
