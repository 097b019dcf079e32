//! The parts of `benches/run` that must be compiled. Each prints one JSON object.

mod baseline;
mod paced;
mod records;
mod workload;

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};
use std::time::Instant;

use alsoviewed::base::day::Day;
use alsoviewed::base::index_vec::Idx;
use alsoviewed::catalog::{DocumentIds, DocumentIndex, Editions, Visibility, WorkIndex, WorkResolver};
use alsoviewed::recommend::Baskets;
use alsoviewed::recommend::cooccurrence::InteractionMatrix;
use alsoviewed::recommend::coview::ListParameters;
use alsoviewed::recommend::pipeline::{FitCounting, compute_coview_lists};
use clap::Parser;
use serde_json::json;
use workload::WorkloadShape;

const DAY_COUNT: u64 = 3_650;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[derive(Parser)]
enum Tool {
    /// Write sessions.csv, the same over ten years as dated.csv, titles.csv, and the same baskets as plain arrays
    Generate { directory: PathBuf, scale: f64, shape: WorkloadShape },
    /// Write records.mrc and records.xml
    Marc { directory: PathBuf, scale: f64 },
    /// Write ten million lines of Koha's access log, with so many other requests for each view
    Log { file: PathBuf, asset_count: u32 },
    /// Time the way from baskets in memory to all lists
    Kernel { directory: PathBuf },
    /// Serve lists by one SELECT each
    Baseline { database_url: String, address: String },
    /// Send reads and events at a fixed rate, and report their latency
    Paced(paced::PacedLoad),
}

fn main() -> anyhow::Result<()> {
    let result = match Tool::parse() {
        Tool::Generate { directory, scale, shape } => write_workload(&directory, scale, shape)?,
        Tool::Marc { directory, scale } => write_marc_files(&directory, scale)?,
        Tool::Log { file, asset_count } => write_access_log(&file, asset_count)?,
        Tool::Kernel { directory } => time_kernel(&directory)?,
        Tool::Baseline { database_url, address } => return baseline::serve(&database_url, &address),
        Tool::Paced(load) => load.run()?,
    };
    Ok(writeln!(std::io::stdout(), "{result}")?)
}

fn write_workload(directory: &Path, scale: f64, shape: WorkloadShape) -> anyhow::Result<serde_json::Value> {
    let (ids, baskets, members) = workload::generate_sessions(scale, shape);
    let create = |name| File::create(directory.join(name)).map(BufWriter::new);
    let (mut sessions, mut dated, mut sizes, mut documents) =
        (create("sessions.csv")?, create("dated.csv")?, create("sizes.u32")?, create("documents.u32")?);
    let mut views = vec![0u32; ids.len()];
    writeln!(sessions, "session_id,document_id")?;
    writeln!(dated, "session_id,document_id,date")?;
    for (session, basket) in (0u64..).zip(baskets.iter()) {
        let name = format!("s{:010x}", session.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 24);
        let day = Day::today()
            .add_days((session * DAY_COUNT / baskets.len() as u64) as i32 + 1 - DAY_COUNT as i32)
            .to_string();
        sizes.write_all(&(basket.len() as u32).to_le_bytes())?;
        for document in basket.iter().map(|work| work.representative()) {
            writeln!(sessions, "{name},{}", ids.get(document))?;
            writeln!(dated, "{name},{},{day}", ids.get(document))?;
            documents.write_all(&(document.index() as u32).to_le_bytes())?;
            views[document.index()] += 1;
        }
    }

    records::write_csv(create("titles.csv")?, &ids, &records::generate_records(&members, shape))?;
    [sessions, dated, sizes, documents].iter_mut().try_for_each(Write::flush)?;
    Ok(json!({
        "documents": ids.len(),
        "sessions": baskets.len(),
        "views": baskets.view_count(),
        "co_inspections": baskets.iter().map(|basket| basket.len() * (basket.len() - 1)).sum::<usize>(),
        "bestseller": DocumentIndex::range(ids.len()).zip(views).max_by_key(|&(_, views)| views).map(|(document, _)| ids.get(document)),
    }))
}

fn write_marc_files(directory: &Path, scale: f64) -> anyhow::Result<serde_json::Value> {
    let (ids, _, members) = workload::generate_sessions(scale, WorkloadShape::Typical);
    let create = |name| File::create(directory.join(name)).map(BufWriter::new);
    records::write_marc(
        create("records.mrc")?,
        create("records.xml")?,
        &ids,
        &records::generate_records(&members, WorkloadShape::Typical),
    )?;
    Ok(json!({"records": ids.len()}))
}

fn time_kernel(directory: &Path) -> anyhow::Result<serde_json::Value> {
    use std::io::{BufRead, BufReader, Read};
    let open = |name| File::open(directory.join(name)).map(BufReader::new);
    let mut ids = DocumentIds::default();
    for line in open("titles.csv")?.lines().skip(1) {
        ids.push(line?.split(',').next().unwrap_or_default());
    }
    let words = |mut file: BufReader<File>| {
        std::iter::from_fn(move || {
            let mut word = [0; 4];
            file.read_exact(&mut word).ok().map(|()| u32::from_le_bytes(word))
        })
    };
    let mut documents = words(open("documents.u32")?).map(|index| WorkIndex::new(index.index()));
    let baskets: Baskets<WorkIndex> =
        words(open("sizes.u32")?).map(|size| documents.by_ref().take(size as usize).collect::<Vec<_>>()).collect();

    let (started, parameters) = (Instant::now(), ListParameters::default());
    let matrix = InteractionMatrix::new(&baskets, ids.len(), parameters.max_basket);
    let transposed = started.elapsed().as_secs_f64();
    let lists = compute_coview_lists(
        &matrix,
        &ids,
        WorkResolver { visibility: &Visibility::default(), editions: &Editions::default() },
        &parameters,
        FitCounting::Skip,
    )
    .0;
    let seconds = started.elapsed().as_secs_f64();
    let entries: usize = WorkIndex::range(ids.len()).map(|work| lists.get(work).len()).sum();
    Ok(json!({"seconds": seconds, "of_which_transposing": transposed, "entries": entries}))
}

fn write_access_log(file: &Path, asset_count: u32) -> anyhow::Result<serde_json::Value> {
    let mut log = BufWriter::new(File::create(file)?);
    let (_, baskets, _) = workload::generate_sessions(1.0 / f64::from(asset_count + 1), WorkloadShape::Typical);
    for (session, basket) in (0u32..).zip(baskets.iter()) {
        let address = std::net::Ipv4Addr::from_bits(0x0a00_0000 | session.wrapping_mul(0x9e37_79b1) >> 12);
        let agent = format!(
            "Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/{}.0.0.0 Safari/537.36",
            100 + session % 30
        );
        for (step, document) in (0..).zip(basket.iter().map(|work| work.index())) {
            let time = chrono::DateTime::from_timestamp(1_700_000_000 + i64::from(session) * 20 + step * 7, 0)
                .unwrap_or_default();
            let opening = format!("{address} - - [{}] \"GET", time.format("%d/%b/%Y:%H:%M:%S %z"));
            let assets = (0..asset_count).map(|other| format!("/opac-tmpl/bootstrap/js/script{other}.js"));
            for target in assets.chain([format!("/cgi-bin/koha/opac-detail.pl?biblionumber={document}")]) {
                writeln!(log, "{opening} {target} HTTP/1.1\" 200 48213 \"https://opac.example.org/\" \"{agent}\"")?;
            }
        }
    }
    log.flush()?;
    Ok(json!({"views": baskets.view_count()}))
}
