//! Generated book covers.

use askama::Template;

use super::books::Book;
use crate::catalog::tokenizer::stable_hash;

/// Background, pattern and text.
const PALETTES: [[&str; 3]; 10] = [
    ["#1d3557", "#e9b44c", "#fdf6e3"],
    ["#7a1f2b", "#e8a87c", "#fdf0e0"],
    ["#f2e3c6", "#c8553d", "#2b2118"],
    ["#1f4d3f", "#9fc490", "#f4f1de"],
    ["#22223b", "#c9779b", "#f2e9e4"],
    ["#e4b23c", "#27404f", "#1d1a12"],
    ["#0f5c6e", "#f28f6b", "#f1faee"],
    ["#b5482a", "#f4d08b", "#fff8ec"],
    ["#d9e4dd", "#3d6b7d", "#182a30"],
    ["#4b3869", "#7fc8c0", "#f7f2fa"],
];
const PATTERN_COUNT: u64 = 5;
const MAX_LINE_LENGTH: usize = 14;

#[derive(Template)]
#[template(path = "demo/templates/cover.svg", escape = "html")]
pub struct Cover {
    book: &'static Book,
    title_lines: Vec<String>,
    colours: [&'static str; 3],
    pattern: u64,
}

impl Cover {
    /// The volumes of a series share a pattern.
    pub fn new(book: &'static Book) -> Self {
        let mut title_lines = Vec::<String>::new();
        for word in book.title.split(':').take(1).flat_map(|title| title.split(' ')) {
            match title_lines.last_mut() {
                Some(line) if line.len() + word.len() < MAX_LINE_LENGTH => line.extend([" ", word]),
                _ => title_lines.push(word.into()),
            }
        }
        let pattern = stable_hash(if book.volume.is_some() { book.subject } else { &book.id }) % PATTERN_COUNT;
        Self { book, title_lines, colours: PALETTES[book.number * 3 % PALETTES.len()], pattern }
    }
}
