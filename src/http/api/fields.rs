//! The types that request bodies share. Each is its own OpenAPI schema.

use std::borrow::Cow;

use chrono::DateTime;
use serde::Deserialize;
use serde_json::value::RawValue;
use utoipa::openapi::schema::{KnownFormat, Object, ObjectBuilder, OneOfBuilder, SchemaFormat, Type};
use utoipa::openapi::{RefOr, Schema};
use utoipa::{PartialSchema, ToSchema};

use crate::catalog::{MAX_ID_BYTES, parse_json_id, parse_json_string};

/// An id as it was sent. It stays raw JSON, so that long integers keep all their digits.
#[derive(Clone, Copy, Deserialize)]
pub struct Id<'a>(#[serde(borrow)] pub &'a RawValue);

impl<'a> Id<'a> {
    /// Returns the id's text. An error starts with `field_name`.
    pub fn parse(self, field_name: &str) -> Result<Cow<'a, str>, String> {
        parse_json_id(self.0).map_err(|error| format!("{field_name} {error}"))
    }
}

/// An id to look up. Unlike a new id, it may contain the C1 controls that earlier releases stored.
#[derive(ToSchema)]
#[schema(example = "b17", min_length = 1, max_length = 512, pattern = r"^[^\x00-\x1f\x7f]+$")]
#[expect(dead_code, reason = "only its schema is used")]
pub struct IdText(String);

impl PartialSchema for Id<'_> {
    fn schema() -> RefOr<Schema> {
        let text = ObjectBuilder::new().schema_type(Type::String).min_length(Some(1)).max_length(Some(MAX_ID_BYTES));
        let description =
            "Opaque text of 1 to 512 bytes without control characters. An integer is taken as its digits.";
        OneOfBuilder::new()
            .item(text.pattern(Some(r"^[^\x00-\x1f\x7f-\x9f]+$")).examples(["b17"]))
            .item(Object::with_type(Type::Integer))
            .description(Some(description))
            .into()
    }
}

impl ToSchema for Id<'_> {}

#[derive(Clone, Copy, Deserialize)]
pub struct Timestamp<'a>(#[serde(borrow)] &'a RawValue);

impl Timestamp<'_> {
    /// Returns Unix seconds. Fails for a time before 1970, or more than a day after `now`.
    pub fn parse(self, now: i64) -> Result<i64, &'static str> {
        let second = match parse_json_string(self.0) {
            Some(text) => DateTime::parse_from_rfc3339(&text).ok().map(|time| time.timestamp()),
            None => self.0.get().parse::<f64>().ok().map(|seconds| seconds.floor() as i64),
        };
        match second {
            None => {
                Err("timestamp must be an RFC 3339 time such as \"2025-03-01T10:15:00Z\", or a number of Unix seconds")
            }
            Some(..0) => Err("timestamp is before 1970"),
            Some(second) if second > now + 86_400 => {
                Err("timestamp is more than a day in the future (a number must be in seconds)")
            }
            Some(second) => Ok(second),
        }
    }
}

impl PartialSchema for Timestamp<'_> {
    fn schema() -> RefOr<Schema> {
        let text = ObjectBuilder::new()
            .schema_type(Type::String)
            .format(Some(SchemaFormat::KnownFormat(KnownFormat::DateTime)));
        let description = "RFC 3339, or Unix seconds. From 1970 until a day from now.";
        OneOfBuilder::new().item(text).item(f64::schema()).description(Some(description)).into()
    }
}

impl ToSchema for Timestamp<'_> {}

/// One object, an array of them, or one to a line.
#[derive(ToSchema)]
#[serde(untagged)]
#[expect(dead_code, reason = "`body::each_object` streams this shape rather than build it")]
pub enum OneOrMany<T: ToSchema> {
    Many(Vec<T>),
    One(T),
}
