//! Static files that are compiled into the binary.

mod labels;
mod public_file;
mod widget_bundle;

pub use labels::{list_languages, serve_labels};
pub use widget_bundle::serve_widget;

pub const JAVASCRIPT_CONTENT_TYPE: &str = "text/javascript; charset=utf-8";

/// The code that a page runs to load the widget, split at the service's address. It starts on a new line.
pub struct Snippet {
    pub before: &'static str,
    pub after: &'static str,
}

impl Snippet {
    pub(crate) fn new() -> Self {
        let (before, after) = include_str!("snippet.txt").split_once("{base}").expect("the snippet names the service");
        Self { before, after }
    }
}
