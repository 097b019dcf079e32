//! The demo's pages. They use the widget exactly as a real catalogue would.

use askama::Template;
use axum::Router;
use axum::extract::{Query, Request};
use axum::http::{StatusCode, header};
use axum::middleware::{Next, from_fn};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use serde::Deserialize;

use super::books::{self, Book};
use super::cover::Cover;
use crate::catalog::search;
use crate::http::{Snippet, render};

pub fn add_site(service: Router) -> Router {
    service
        .route("/", get(show_search))
        .route("/record", get(show_record))
        .route("/cover", get(show_cover))
        .route("/demo.css", get(async || ([(header::CONTENT_TYPE, "text/css")], include_str!("style.css"))))
        .layer(from_fn(render_not_found))
}

#[derive(Template)]
#[template(path = "demo/templates/missing.html")]
struct NotFoundPage {
    query: &'static str,
}

/// Replaces a 404 with an HTML page for browsers. API clients still get JSON.
async fn render_not_found(request: Request, next: Next) -> Response {
    let accepted = request.headers().get(header::ACCEPT).and_then(|value| value.to_str().ok());
    let wants_page = accepted.is_some_and(|accepted| accepted.contains("text/html"));
    let response = next.run(request).await;
    if wants_page && response.status() == StatusCode::NOT_FOUND { respond_not_found() } else { response }
}

fn respond_not_found() -> Response {
    render(StatusCode::NOT_FOUND, &NotFoundPage { query: "" })
}

#[derive(Deserialize)]
struct SiteParameters {
    #[serde(default)]
    q: String,
    #[serde(default)]
    id: String,
    /// The record page passes these two to the widget.
    layout: Option<String>,
    lang: Option<String>,
}

const LAYOUTS: [&str; 3] = ["list", "grid", "carousel"];
const LANGUAGES: [(&str, &str); 6] =
    [("en", "English"), ("de", "Deutsch"), ("it", "Italiano"), ("sv", "Svenska"), ("ar", "العربية"), ("ja", "日本語")];

#[derive(Template)]
#[template(path = "demo/templates/shelves.html")]
struct SearchPage<'a> {
    query: &'a str,
    /// The books to show, a subject at a time.
    shelves: Vec<&'a [&'static Book]>,
    snippet: Snippet,
}

impl SearchPage<'_> {
    /// Example books, each with the feature that it demonstrates.
    fn examples(&self) -> impl Iterator<Item = (&'static Book, &'static str)> {
        let examples = [
            ("The Moonstone", "Much viewed, so its box holds what others also viewed."),
            ("Pride and Prejudice", "Three editions pool their views, and no box shows more than one of them."),
            ("Barchester Towers", "The second volume of a series, so the third is marked."),
            ("Lady Susan", "Nobody has viewed it yet, so similar titles fill its box."),
        ];
        examples
            .into_iter()
            .filter_map(|(title, caption)| Some((books::all_books().iter().find(|book| book.title == title)?, caption)))
    }
}

#[derive(Template)]
#[template(path = "demo/templates/record.html")]
struct RecordPage<'a> {
    query: &'a str,
    book: &'static Book,
    layout: &'static str,
    language: &'static str,
    snippet: Snippet,
}

async fn show_search(Query(parameters): Query<SiteParameters>) -> Response {
    let (query, words) = (parameters.q.trim(), search::SearchQuery::new(&parameters.q));
    let rank = |book: &Book| words.rank(book.title, [book.author, book.subject]);
    let mut found: Vec<_> = books::all_books().iter().filter(|book| query.is_empty() || rank(book).is_some()).collect();
    // Subjects are ordered by their best match, and books by rank within each.
    let best_rank_in =
        |subject| books::all_books().iter().filter(|book| book.subject_index == subject).filter_map(rank).min();
    found.sort_by_cached_key(|book| (best_rank_in(book.subject_index), book.subject_index, rank(book)));
    let shown = if query.is_empty() { 6 } else { usize::MAX };
    let shelves = found
        .chunk_by(|a, b| a.subject_index == b.subject_index)
        .map(|subject| &subject[..subject.len().min(shown)])
        .collect();
    render(StatusCode::OK, &SearchPage { query, shelves, snippet: Snippet::new() })
}

async fn show_record(Query(parameters): Query<SiteParameters>) -> Response {
    let Some(book) = books::find_book(&parameters.id) else { return respond_not_found() };
    let select = |choices: &[&'static str], requested: Option<String>| {
        *choices.iter().find(|&&choice| Some(choice) == requested.as_deref()).unwrap_or(&choices[0])
    };
    let (layout, language) =
        (select(&LAYOUTS, parameters.layout), select(&LANGUAGES.map(|(tag, _)| tag), parameters.lang));
    render(StatusCode::OK, &RecordPage { query: "", book, layout, language, snippet: Snippet::new() })
}

async fn show_cover(Query(parameters): Query<SiteParameters>) -> Response {
    let Some(book) = books::find_book(&parameters.id) else { return respond_not_found() };
    ([(header::CONTENT_TYPE, "image/svg+xml"), (header::CACHE_CONTROL, "max-age=3600")], Cover::new(book).to_string())
        .into_response()
}
