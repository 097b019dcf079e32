//! Joins the widget's modules and styles into the one script that pages load.

use std::sync::LazyLock;

use axum::http::HeaderMap;
use axum::response::Response;
use regex::{Captures, Regex};

use super::JAVASCRIPT_CONTENT_TYPE;
use super::public_file::PublicFile;

/// Each comes after those that it imports. They share one scope, so their top-level names must differ.
const MODULES: [&str; 8] = [
    include_str!("widget/widget.js"),
    include_str!("widget/service.js"),
    include_str!("widget/tracking.js"),
    include_str!("widget/names.js"),
    include_str!("widget/item.js"),
    include_str!("widget/box.js"),
    include_str!("widget/experiment.js"),
    include_str!("widget/main.js"),
];

static SCRIPT: LazyLock<PublicFile> = LazyLock::new(|| {
    let (modules, styles) = (MODULES.concat(), scope_styles(include_str!("widget/style.css")));
    let code = Regex::new("(?m)^(import .*|export )").expect("the pattern is valid").replace_all(&modules, "");
    let code = minifier::js::minify(&code).expect("the modules are valid JavaScript");
    let (code, styles) = (shorten_names(&code.to_string(), &modules), serde_json::Value::from(styles));
    let script =
        format!("// alsoviewed. MIT OR Apache-2.0.\n(()=>{{\"use strict\";const STYLES={styles};{code}}})();\n");
    PublicFile::new(JAVASCRIPT_CONTENT_TYPE, script.replace(";}", "}"))
});

/// Renames the constants and functions of `modules` in their minified `code`, which the minifier does not. Only names of
/// several words that are never a property are taken, so a plain replacement is safe.
fn shorten_names(code: &str, modules: &str) -> String {
    let declaration =
        Regex::new(r"(?m)^(?:export )?(?:const|let|function) (\w*[A-Z]\w*)|const (\w+[A-Z]\w*) = (?:async )?\(");
    let declaration = declaration.expect("the pattern is valid");
    let declared = declaration.captures_iter(modules).filter_map(|found| Some(found.get(1).or(found.get(2))?.as_str()));
    let is_property =
        |name: &&str| code.replace("...", "").contains(&format!(".{name}")) || code.contains(&format!("{{{name}:"));
    let names: Vec<&str> = declared.filter(|name| !is_property(name)).collect();
    let shorten = |found: &Captures| match names.iter().position(|&name| name == &found[0]) {
        Some(index) => format!("{}{}", char::from(b'A' + (index % 26) as u8), "$".repeat(index / 26)),
        None => found[0].into(),
    };
    Regex::new(r"\w+").expect("the pattern is valid").replace_all(code, shorten).into()
}

/// Confines each rule of `styles` to boxes that have a layout, and gives it the specificity of four element names.
/// A selector must start with a class, and be on one line. Comments and indentation are removed.
fn scope_styles(styles: &str) -> String {
    let selector = Regex::new(r"(?m)^ *(\.[^{\n]*?)(::\w+)? \{").expect("the pattern is valid");
    let styles =
        selector.replace_all(styles, ":where($1):where(.alsoviewed-styled,.alsoviewed-styled *):not(a a a a)$2{");
    // The minifier would also remove the spaces that `calc` needs.
    Regex::new(r"(?s)/\*.*?\*/\s*|\s*([{};])\s*|([:,]) ")
        .expect("the pattern is valid")
        .replace_all(&styles, "$1$2")
        .into()
}

pub async fn serve_widget(request: HeaderMap) -> Response {
    SCRIPT.respond(&request)
}
