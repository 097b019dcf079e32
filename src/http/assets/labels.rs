//! The widget's words in languages other than English. A page downloads only its own.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use axum::extract::Path;
use axum::http::HeaderMap;
use axum::response::Response;

use super::public_file::PublicFile;

/// A line of keys, and then a line for each language.
const LABELS: &str = include_str!("widget/labels.txt");
const SEPARATOR: &str = " | ";

/// A JSON object of labels for each language.
static FILES: LazyLock<BTreeMap<&str, PublicFile>> = LazyLock::new(|| {
    let mut lines = LABELS.lines().map(|line| line.split(SEPARATOR));
    let keys = lines.next().expect("the file has a line of keys");
    let to_file = |labels| {
        let labels: BTreeMap<_, _> = keys.clone().zip(labels).collect();
        (labels["lang"], PublicFile::new("application/json", serde_json::json!(labels).to_string()))
    };
    lines.map(to_file).collect()
});
/// An error would appear in the console of every page whose language is unknown.
static NO_LABELS: LazyLock<PublicFile> = LazyLock::new(|| PublicFile::new("application/json", "{}".into()));

/// Returns the tags of all languages, in order.
pub fn list_languages() -> Vec<&'static str> {
    let mut tags: Vec<_> = FILES.keys().copied().chain(["en"]).collect();
    tags.sort_unstable();
    tags
}

/// Returns the name in `labels.txt` for a language `tag` such as `pt-BR`.
fn parse_language(tag: &str) -> String {
    let tag = tag.trim().to_ascii_lowercase();
    let subtags: Vec<_> = tag.split(['-', '_']).collect();
    String::from(match subtags[..] {
        ["zh", "hant" | "tw" | "hk" | "mo", ..] => "zh-Hant",
        ["zh", ..] => "zh-Hans",
        ["no" | "nn", ..] => "nb",
        _ => subtags[0],
    })
}

pub async fn serve_labels(Path(tag): Path<String>, request: HeaderMap) -> Response {
    FILES.get(parse_language(&tag).as_str()).unwrap_or(&NO_LABELS).respond(&request)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_language_has_every_label() {
        let column_counts: Vec<_> = LABELS.lines().map(|line| line.split(SEPARATOR).count()).collect();
        assert!(column_counts.iter().all(|&count| count == column_counts[0]), "{column_counts:?}");
        assert!(LABELS.lines().skip(1).all(|line| line.matches('#').count() == 1));
    }

    #[test]
    fn a_tag_selects_its_language_and_script() {
        let languages = ["pt-BR", "DE_at", "no", "zh", "zh-TW", "zh-Hans-HK"].map(parse_language);
        assert_eq!(languages, ["pt", "de", "nb", "zh-Hans", "zh-Hant", "zh-Hans"]);
        assert!(languages.iter().all(|language| FILES.contains_key(language.as_str())));
    }
}
