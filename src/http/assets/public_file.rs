//! A text file that the pages of any site may load.

use std::io::Read;
use std::num::NonZero;

use axum::http::{HeaderMap, HeaderName, header};
use axum::response::{IntoResponse, Response};

/// Zopfli saves 3% over zlib, but takes a tenth of a second for each file.
const MIN_ZOPFLI_BYTES: usize = 4_096;

pub struct PublicFile {
    content_type: &'static str,
    text: String,
    gzipped: Vec<u8>,
}

impl PublicFile {
    pub fn new(content_type: &'static str, text: String) -> Self {
        let mut gzipped = Vec::new();
        if text.len() < MIN_ZOPFLI_BYTES {
            flate2::read::GzEncoder::new(text.as_bytes(), flate2::Compression::best())
                .read_to_end(&mut gzipped)
                .map(drop)
        } else {
            let options = zopfli::Options { iteration_count: NonZero::<u64>::MIN, ..Default::default() };
            zopfli::compress(options, zopfli::Format::Gzip, text.as_bytes(), &mut gzipped)
        }
        .expect("compressing in memory cannot fail");
        Self { content_type, text, gzipped }
    }

    pub fn respond(&'static self, request: &HeaderMap) -> Response {
        let headers = [
            (header::CONTENT_TYPE, self.content_type),
            (header::CACHE_CONTROL, "public, max-age=3600"),
            (header::VARY, "Accept-Encoding"),
            (header::ACCESS_CONTROL_ALLOW_ORIGIN, "*"),
            (HeaderName::from_static("cross-origin-resource-policy"), "cross-origin"),
        ];
        let accepted = request.get(header::ACCEPT_ENCODING).and_then(|value| value.to_str().ok()).unwrap_or_default();
        if accepted.split(',').any(|encoding| encoding.trim() == "gzip") {
            (headers, [(header::CONTENT_ENCODING, "gzip")], &self.gzipped[..]).into_response()
        } else {
            (headers, self.text.as_str()).into_response()
        }
    }
}
