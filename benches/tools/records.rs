//! The benchmark's records, from a seed. `docs/performance.md` describes the model.

use std::io::Write;

use alsoviewed::catalog::DocumentIds;
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use rand_distr::{Distribution, Zipf};

use crate::workload::{TOPIC_SIZE, WorkloadShape};

const SUMMARY_WORDS: usize = 150;

pub struct Record {
    title: String,
    author: String,
    subjects: Vec<String>,
    /// Empty for a record without one.
    summary: String,
}

/// Returns a distinct pronounceable word for `number`.
fn generate_word(mut number: u64) -> String {
    let mut word = String::new();
    while word.len() < 4 || number > 0 {
        word.extend([b"bcdfghklmnprstvz"[number as usize % 16] as char, b"aeiou"[number as usize / 16 % 5] as char]);
        number /= 80;
    }
    word
}

/// One for each document. `members` has the documents in the order of their topics.
pub fn generate_records(members: &[u32], shape: WorkloadShape) -> Vec<Record> {
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(1971);
    let zipf = |size: usize| Zipf::new(size as f64, 1.0).expect("the size is positive");
    // Each has a small vocabulary in every topic, and a large one that all topics share.
    let [words, authors, headings] = [(60, members.len() / 2), (40, members.len() / 4), (20, members.len() / 10)]
        .map(|(topic_distribution, all)| (zipf(topic_distribution), zipf(all), all as u64));
    let mut records: Vec<(u32, Record)> = Vec::with_capacity(members.len());
    for (index, &document) in members.iter().enumerate() {
        let (length, is_edition) = (rng.random_range(4..=10), index % TOPIC_SIZE > 0 && rng.random_bool(0.1));
        let is_volume = index % TOPIC_SIZE % 10 >= 8;
        let summary_length = if shape == WorkloadShape::Summaries || rng.random_bool(0.5) { SUMMARY_WORDS } else { 0 };
        let mut draw = |(topic_distribution, all, size): &(Zipf<f64>, Zipf<f64>, u64), topic_probability| match rng
            .random_bool(topic_probability)
        {
            true => {
                ((index / TOPIC_SIZE * 64) as u64 + topic_distribution.sample(&mut rng) as u64)
                    .wrapping_mul(0x9e37_79b9)
                    % size
            }
            false => all.sample(&mut rng) as u64,
        };
        let (author, subjects) = (draw(&authors, 0.8), [(); 3].map(|()| draw(&headings, 0.7)));
        let mut record = Record {
            title: (0..length).map(|_| generate_word(draw(&words, 0.4))).collect::<Vec<_>>().join(" "),
            author: format!("{}, {}", generate_word(author), generate_word(author % 997)),
            subjects: subjects
                .map(|heading| {
                    format!(
                        "{} {}--{}",
                        generate_word(heading * 3),
                        generate_word(heading % 4_999),
                        generate_word(heading % 199)
                    )
                })
                .into(),
            summary: (0..summary_length).map(|_| generate_word(draw(&words, 0.2))).collect::<Vec<_>>().join(" "),
        };
        if let Some((_, last)) =
            records.last().filter(|_| is_edition || (shape == WorkloadShape::Editions && index % 10_000 > 0))
        {
            (record.title, record.author) = (last.title.clone(), last.author.clone());
        }
        if is_volume && shape != WorkloadShape::Editions {
            // The volumes of a topic form one series.
            let (topic, offset) = ((index / TOPIC_SIZE) as u64, index % TOPIC_SIZE);
            record.title = format!(
                "{} {}. Vol. {}",
                generate_word(topic),
                generate_word(topic % 997),
                offset / 10 * 2 + offset % 10 - 7
            );
            record.author = format!("{}, Ann", generate_word(topic * 7));
        }
        match shape {
            WorkloadShape::OneAuthor => {
                (record.author, record.subjects[0]) = ("Author, Only".into(), "Everything".into())
            }
            WorkloadShape::OneTitle => record.title = "Collected minutes of the harbour board".into(),
            WorkloadShape::Unspaced if record.title.is_ascii() => {
                let ideograph =
                    |pair: &[u8]| char::from_u32(0x4e00 + u32::from(pair[0]) * 26 + u32::from(pair[1] % 26));
                record.title = record.title.replace(' ', "").as_bytes().chunks(2).filter_map(ideograph).collect();
            }
            _ => {}
        }
        records.push((document, record));
    }
    records.sort_unstable_by_key(|&(document, _)| document);
    records.into_iter().map(|(_, record)| record).collect()
}

fn choose_format(number: usize) -> &'static str {
    if number.is_multiple_of(1_000) { "map" } else { ["book", "book", "book", "ebook"][number % 4] }
}

pub fn write_csv(mut output: impl Write, ids: &DocumentIds, records: &[Record]) -> std::io::Result<()> {
    writeln!(output, "document_id,title,author,subjects,format,summary")?;
    for (number, (id, Record { title, author, subjects, summary })) in ids.iter().zip(records).enumerate() {
        writeln!(output, "{id},{title},\"{author}\",{},{},{summary}", subjects.join("; "), choose_format(number))?;
    }
    output.flush()
}

/// The same records as ISO 2709 and as MARCXML, with the further fields that a real one has.
pub fn write_marc(
    mut binary: impl Write,
    mut xml: impl Write,
    ids: &DocumentIds,
    records: &[Record],
) -> std::io::Result<()> {
    writeln!(xml, r#"<collection xmlns="http://www.loc.gov/MARC21/slim">"#)?;
    for (id, Record { title, author, subjects, .. }) in ids.iter().zip(records) {
        let mut fields = vec![
            ("001", id.to_owned()),
            ("005", "20240301101500.0".into()),
            ("008", "240301s1998    enk           000 0 eng d".into()),
            ("035", format!("  $a(OCoLC){id}")),
            ("040", "  $aXX$beng$erda$cXX".into()),
            ("082", "04$a823.914$223".into()),
            ("100", format!("1 $a{author},$d1950-$eauthor.")),
            ("245", format!("10$a{title} /$c{author}.")),
            ("264", " 1$aLondon :$bExample Press,$c1998.".into()),
            ("300", "  $axii, 320 pages :$billustrations ;$c24 cm".into()),
            ("336", "  $atext$btxt$2rdacontent".into()),
            ("504", "  $aIncludes bibliographical references and index.".into()),
        ];
        fields.extend(subjects.iter().map(|heading| ("650", format!(" 0$a{}.", heading.replace("--", "$x")))));
        fields.push(("952", format!("  $aMAIN$bMAIN$d2024-03-01$o823.914$p{id}$yBK")));

        let (mut directory, mut data, mut elements) = (String::new(), String::new(), String::new());
        for (tag, field) in &fields {
            directory += &format!("{tag}{:04}{:05}", field.len() + 1, data.len());
            data += &(field.replace('$', "\x1f") + "\x1e");
            let subfields = field
                .split('$')
                .skip(1)
                .map(|part| format!(r#"<subfield code="{}">{}</subfield>"#, &part[..1], &part[1..]));
            elements += &match field.contains('$') {
                true => format!(
                    r#"<datafield tag="{tag}" ind1="{}" ind2="{}">{}</datafield>"#,
                    &field[..1],
                    &field[1..2],
                    subfields.collect::<String>()
                ),
                false => format!(r#"<controlfield tag="{tag}">{field}</controlfield>"#),
            };
        }
        let base = 25 + directory.len();
        let leader = format!("{:05}nam a22{base:05} i 4500", base + data.len() + 1);
        write!(binary, "{leader}{directory}\x1e{data}\x1d")?;
        writeln!(xml, "<record><leader>{leader}</leader>{elements}</record>")?;
    }
    writeln!(xml, "</collection>")?;
    binary.flush().and(xml.flush())
}
