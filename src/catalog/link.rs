use std::fmt;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::{Serialize, Serializer};

use super::Isbn;

const COMPONENT: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');
const PATH: &AsciiSet = &COMPONENT.remove(b'/').remove(b':');

/// A parsed URL template. `{id}` expands to the percent-encoded id; `{+id}` leaves slashes and colons unencoded.
#[derive(Debug, Clone)]
pub struct LinkTemplate {
    prefix: String,
    encode_set: &'static AsciiSet,
    suffix: String,
}

impl LinkTemplate {
    pub fn new(template: &str) -> Option<Self> {
        Self::from_placeholders(template, &[("{id}", COMPONENT), ("{+id}", PATH)])
    }

    fn from_placeholders(template: &str, placeholders: &[(&str, &'static AsciiSet)]) -> Option<Self> {
        placeholders.iter().find_map(|&(placeholder, encode_set)| {
            let (prefix, suffix) = template.split_once(placeholder)?;
            Some(Self { prefix: prefix.into(), encode_set, suffix: suffix.into() })
        })
    }

    pub fn segments<'a>(&'a self, id: &'a str) -> impl Iterator<Item = &'a str> {
        [self.prefix.as_str()].into_iter().chain(utf8_percent_encode(id, self.encode_set)).chain([self.suffix.as_str()])
    }
}

/// The template for a cover URL, which takes the record's ISBN or its id.
#[derive(Debug, Clone)]
pub enum CoverTemplate {
    ByIsbn(LinkTemplate),
    ById(LinkTemplate),
}

impl CoverTemplate {
    pub fn new(template: &str) -> Option<Self> {
        match (LinkTemplate::from_placeholders(template, &[("{isbn}", COMPONENT)]), LinkTemplate::new(template)) {
            (Some(by_isbn), None) => Some(Self::ByIsbn(by_isbn)),
            (None, Some(by_id)) => Some(Self::ById(by_id)),
            _ => None,
        }
    }

    /// Returns the cover URL of the record `id`, using the first valid ISBN of `isbns` if the template needs one.
    pub fn build_link<'a>(&'a self, id: &'a str, mut isbns: impl Iterator<Item = &'a str>) -> Option<RecordLink<'a>> {
        match self {
            Self::ByIsbn(template) => {
                Some(RecordLink::Templated(template, isbns.find(|isbn| Isbn::new(isbn).is_some())?))
            }
            Self::ById(template) => Some(RecordLink::Templated(template, id)),
        }
    }
}

/// A record's URL: the one stored with it, or else an expansion of the template.
#[derive(Debug, Clone, Copy)]
pub enum RecordLink<'a> {
    Explicit(&'a str),
    Templated(&'a LinkTemplate, &'a str),
}

impl<'a> RecordLink<'a> {
    pub fn new(explicit: Option<&'a str>, template: Option<&'a LinkTemplate>, id: &'a str) -> Option<Self> {
        explicit.map(Self::Explicit).or(template.map(|template| Self::Templated(template, id)))
    }
}

impl fmt::Display for RecordLink<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Explicit(link) => formatter.write_str(link),
            Self::Templated(template, id) => template.segments(id).try_for_each(|segment| formatter.write_str(segment)),
        }
    }
}

impl Serialize for RecordLink<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ids_are_encoded_in_links() {
        let link = |template| LinkTemplate::new(template).unwrap().segments("10.1/a b&c").collect::<String>();
        assert_eq!(link("https://x.example/?id={id}&v=1"), "https://x.example/?id=10.1%2Fa%20b%26c&v=1");
        assert_eq!(link("https://x.example/handle/{+id}"), "https://x.example/handle/10.1/a%20b%26c");
    }
}
