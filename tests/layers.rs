//! The import rules of `docs/architecture.md`, checked on the parsed source.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use proc_macro2::{Delimiter, TokenStream, TokenTree};

/// A path from the crate root, as in `["crate", "http", "App"]`, or from an external crate.
type ItemPath = Vec<String>;

/// The crates that only some layers may use.
const RESERVED_CRATES: [(&str, &[&str]); 3] =
    [("sqlx", &["store", "embedded"]), ("axum", &["cli", "demo", "http"]), ("clap", &["cli", "settings"])];
/// The layers without I/O or a clock.
const PURE_LAYERS: [&str; 4] = ["ingest", "recommend", "catalog", "stats"];

/// Appends every path in `tokens` to `paths`, with `use` groups expanded. Working on tokens also covers macro arguments.
fn collect_paths(tokens: TokenStream, prefix: &[String], module: &[String], paths: &mut Vec<ItemPath>) {
    let (mut path, mut colon_count) = (prefix.to_vec(), 0);
    for token in tokens {
        let is_continued = colon_count == 2 || path.len() == prefix.len();
        match &token {
            TokenTree::Punct(punct) if punct.as_char() == ':' => {}
            TokenTree::Ident(name) if is_continued => path.push(name.to_string()),
            TokenTree::Group(group) if colon_count == 2 && group.delimiter() == Delimiter::Brace => {
                collect_paths(group.stream(), &std::mem::replace(&mut path, prefix.to_vec()), module, paths);
            }
            _ => {
                let previous = std::mem::replace(&mut path, prefix.to_vec());
                match (&token, &previous[..]) {
                    (TokenTree::Ident(name), [keyword]) if keyword == "mod" => {
                        // The space cannot occur in an identifier, so it marks the name of an inline module.
                        path.push(format!("mod {name}"));
                    }
                    (TokenTree::Ident(name), _) => path.push(name.to_string()),
                    (TokenTree::Group(group), [name]) if name.starts_with("mod ") => {
                        collect_paths(group.stream(), &[], &[module, &previous].concat(), paths);
                    }
                    (TokenTree::Group(group), _) => collect_paths(group.stream(), &[], module, paths),
                    _ => {}
                }
                paths.push(resolve_path(previous, module));
            }
        }
        colon_count =
            if matches!(&token, TokenTree::Punct(punct) if punct.as_char() == ':') { colon_count + 1 } else { 0 };
    }
    paths.push(resolve_path(path, module));
}

/// Replaces the leading `super` segments of a path in `module`.
fn resolve_path(path: ItemPath, module: &[String]) -> ItemPath {
    match path.iter().take_while(|segment| *segment == "super").count() {
        0 => path,
        depth => [&module[..module.len() - depth], &path[depth..]].concat(),
    }
}

fn parse_paths(source: &str, module: &[String]) -> Vec<ItemPath> {
    let mut paths = Vec::new();
    collect_paths(source.parse().unwrap(), &[], module, &mut paths);
    paths
}

fn list_source_files(directory: &Path) -> Vec<PathBuf> {
    let entries = std::fs::read_dir(directory).unwrap().map(|entry| entry.unwrap().path());
    let files = entries.flat_map(|path| if path.is_dir() { list_source_files(&path) } else { vec![path] });
    files.filter(|path| path.extension().is_some_and(|extension| extension == "rs")).collect()
}

/// Returns each module under `directory`, which is relative to `src`, with the paths that it uses.
fn load_modules(directory: &str) -> Vec<(ItemPath, Vec<ItemPath>)> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let load = |file: PathBuf| {
        let name = file.strip_prefix(&root).unwrap().with_extension("");
        let segments = name.iter().map(|segment| segment.to_str().unwrap()).filter(|&segment| segment != "mod");
        let module: ItemPath = std::iter::once("crate").chain(segments).map(String::from).collect();
        let paths = parse_paths(&std::fs::read_to_string(&file).unwrap(), &module);
        (module, paths)
    };
    list_source_files(&root.join(directory)).into_iter().map(load).collect()
}

/// Whether code in `layer` may use `path`. `higher_layers` precede it in `src/lib.rs`.
fn is_allowed(path: &[String], layer: &str, higher_layers: &[&str]) -> bool {
    let is_pure = PURE_LAYERS.contains(&layer);
    match path.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["crate", "store", ..] if layer == "import" => false,
        ["crate", target, ..] => !higher_layers.contains(&target),
        ["unsafe"] => layer == "base",
        ["tokio", ..] | ["std", "fs", ..] | [.., _, "now" | "today"] if is_pure => false,
        [first, _, ..] => RESERVED_CRATES.iter().all(|(name, layers)| *name != first || layers.contains(&layer)),
        _ => true,
    }
}

#[test]
fn a_layer_uses_only_lower_layers_and_its_permitted_crates() {
    let declarations = include_str!("../src/lib.rs").lines();
    let layers: Vec<_> = declarations.filter_map(|line| line.strip_prefix("pub mod ")?.strip_suffix(';')).collect();
    assert!(layers.len() > 10);
    for (depth, layer) in layers.iter().enumerate() {
        for (module, paths) in load_modules(layer) {
            let forbidden = paths.iter().find(|path| !is_allowed(path, layer, &layers[..depth]));
            assert_eq!(forbidden, None, "in {}", module.join("::"));
        }
    }
}

#[test]
fn every_spelling_of_an_upward_import_is_found() {
    let module = ["crate", "store", "pool"].map(String::from);
    let is_found = |source| parse_paths(source, &module).iter().any(|path| !is_allowed(path, "store", &["http"]));
    for source in [
        "use crate::http::App;",
        "use crate::{base::{day, clock}, http};",
        "use {std::fmt, crate::http as web};",
        "use super::super::http::*;",
        "mod tests { use super::super::super::http; }",
        r#"fn f() { println!("{}", crate :: http::NAME); }"#,
        "fn f(router: axum::Router) {}",
    ] {
        assert!(is_found(source), "{source}");
    }
    assert!(!is_found("// crate::http\nmod tests { use super::super::http; use crate::{base::http}; }"));
}

#[test]
fn sibling_modules_have_no_import_cycle() {
    for directory in ["http/api", "http/admin", "reports"] {
        let depth = 1 + directory.split('/').count();
        let mut imports = BTreeMap::<String, BTreeSet<String>>::new();
        for (module, paths) in load_modules(directory).into_iter().filter(|(module, _)| module.len() > depth) {
            let siblings =
                paths.iter().filter(|path| path.starts_with(&module[..depth])).filter_map(|path| path.get(depth));
            imports
                .entry(module[depth].clone())
                .or_default()
                .extend(siblings.filter(|&name| *name != module[depth]).cloned());
        }
        assert!(imports.values().any(|targets| !targets.is_empty()));
        // A topological sort removes every module. An import from the parent, such as a re-export, is never removed.
        while let Some(leaf) = imports.iter().find(|(_, targets)| targets.is_empty()).map(|(name, _)| name.clone()) {
            imports.remove(&leaf);
            imports.values_mut().for_each(|targets| _ = targets.remove(&leaf));
        }
        assert_eq!(imports, BTreeMap::new(), "in {directory}");
    }
}
