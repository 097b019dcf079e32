//! Responses to public reads, and their cache.

use std::hash::BuildHasher;

use axum::body::Bytes;
use axum::http::{HeaderMap, HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use quick_cache::Weighter;
use quick_cache::sync::Cache;

use crate::http::Problem;

const MAX_CACHE_BYTES: u64 = 32 << 20;
/// The memory cost of a cache entry, apart from its key and body.
const ENTRY_OVERHEAD_BYTES: usize = 200;
const MAX_SMALL_REQUEST_PARAMETERS: usize = 10;
const MAX_SMALL_REQUEST_BYTES: usize = 2_048;

#[derive(Clone)]
pub struct CachedResponse {
    json: Bytes,
    etag: HeaderValue,
}

impl CachedResponse {
    pub fn new(json: &[u8]) -> Self {
        // A content hash, so that replicas agree and a recomputation that changes nothing keeps caches valid.
        let etag = format!("\"{:x}\"", foldhash::quality::FixedState::default().hash_one(json));
        Self { json: Bytes::copy_from_slice(json), etag: etag.try_into().expect("digits in quotes are a valid header") }
    }
}

/// Builds a cacheable response that any origin may read, or a 304 if the ETag matches.
pub fn build_public_response(request: &HeaderMap, result: Result<CachedResponse, Problem>) -> Response {
    let any_origin = (header::ACCESS_CONTROL_ALLOW_ORIGIN, const { HeaderValue::from_static("*") });
    let CachedResponse { json, etag } = match result {
        Ok(cached) => cached,
        Err(problem) => return ([any_origin], problem).into_response(),
    };
    let cached = request.get(header::IF_NONE_MATCH).and_then(|tags| tags.to_str().ok());
    let unchanged = cached.is_some_and(|tags| tags == "*" || etag.to_str().is_ok_and(|etag| tags.contains(etag)));
    let mut response = if unchanged { StatusCode::NOT_MODIFIED.into_response() } else { Response::new(json.into()) };
    *response.headers_mut() = HeaderMap::from_iter([
        any_origin,
        (header::CONTENT_TYPE, const { HeaderValue::from_static("application/json") }),
        (header::CACHE_CONTROL, const { HeaderValue::from_static("public, max-age=60") }),
        (header::ETAG, etag),
    ]);
    response
}

/// The versions of a catalogue's settings and of its cache.
pub type ResponseVersion = (u64, u64);

/// Caches responses by path and query, each with the version that it was rendered from. A few records get most of the views.
pub struct ResponseCache(
    Cache<Box<str>, (ResponseVersion, CachedResponse), ByteSizeWeighter, foldhash::fast::RandomState>,
);

#[derive(Clone)]
struct ByteSizeWeighter;

impl Weighter<Box<str>, (ResponseVersion, CachedResponse)> for ByteSizeWeighter {
    fn weight(&self, target: &Box<str>, (_, response): &(ResponseVersion, CachedResponse)) -> u64 {
        (target.len() + response.json.len() + ENTRY_OVERHEAD_BYTES) as u64
    }
}

impl Default for ResponseCache {
    fn default() -> Self {
        Self(Cache::with(16_384, MAX_CACHE_BYTES, ByteSizeWeighter, Default::default(), Default::default()))
    }
}

impl ResponseCache {
    pub fn get(&self, key: &str, version: ResponseVersion) -> Option<CachedResponse> {
        self.0.get(key).filter(|&(cached_version, _)| cached_version == version).map(|(_, response)| response)
    }

    /// `version` must be read before `response` is rendered, so that an entry is never older than its version.
    pub fn insert(&self, key: &str, version: ResponseVersion, response: CachedResponse) {
        self.0.insert(key.into(), (version, response));
    }
}

/// A larger request could delay other reads, so it is queued. It also stays out of the cache.
#[inline]
pub fn is_small_request(target: &str) -> bool {
    target.len() <= MAX_SMALL_REQUEST_BYTES
        && target.bytes().filter(|&byte| byte == b'&').count() < MAX_SMALL_REQUEST_PARAMETERS
}
