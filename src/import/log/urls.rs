//! Matches the URLs of record pages and extracts their ids.

use std::borrow::Cow;

use regex::{CaptureLocations, Regex};

use crate::base::named::impl_named;
use crate::catalog::decode_id;

#[derive(Debug, Clone, Copy, strum::IntoStaticStr, strum::VariantArray)]
#[strum(serialize_all = "snake_case")]
pub enum Preset {
    Koha,
    Vufind,
    Blacklight,
    Evergreen,
    Aspen,
    Dspace,
    Eprints,
    Ojs,
    Primo,
}

impl_named!(Preset);

#[derive(Debug, Clone)]
pub struct RecordUrlMatcher {
    /// Capturing is slow, so a preset first skips to the id with this capture-free pattern.
    prefix: Option<Regex>,
    pattern: Regex,
    /// The index of the group named `id`.
    group: usize,
    groups: CaptureLocations,
    /// Matches requests that resemble a record page but are not one.
    exclusion: Option<Regex>,
    /// The start of other paths that `prefix` would match.
    excluded_prefix: Option<&'static str>,
}

impl From<Preset> for RecordUrlMatcher {
    fn from(preset: Preset) -> Self {
        const END: &str = r"/?(?:$|\?)";
        // The pattern before the id, the id with its optional suffix, and the exclusions.
        let (prefix, rest, exclusion) = match preset {
            Preset::Koha => (
                r"[^?]*/(?:opac-(?:MARC|ISBD)?detail\.pl\?(?:.*[&;])?(?:biblionumber|bib)=|bib/)",
                "0*(?<id>[0-9]+)(?:[&;].*)?",
                None,
            ),
            Preset::Vufind => (
                "[^?]*/Record/",
                "(?<id>[^/?]+)(?:/[A-Za-z]+)?",
                Some(
                    "[^/?]+/(?:AjaxTab|Cite|Export|RDF|Email|SMS|Save|Hold|Permalink|Rating|Explain|(?:Add|Delete)(?:Tag|Comment)|[A-Za-z]+Request)",
                ),
            ),
            Preset::Blacklight => (
                "[^?]*/catalog/",
                "(?<id>[^/?]+)",
                Some(
                    r"(?:advanced|facet|suggest|opensearch|email|sms|citation|range_limit|page_links|[^/?]+\.(?:json|xml|rss|atom|ris|marc|marcxml|endnote|refworks_marc_txt|dc_xml|oai_dc_xml))",
                ),
            ),
            Preset::Evergreen => ("[^?]*/opac/record/", "0*(?<id>[0-9]+)(?:;.*)?", None),
            Preset::Aspen => ("[^?]*/(?:GroupedWork|Record)/", "(?<id>[^/?]+)(?:/Home)?", Some("AJAX")),
            // In-app navigation fetches only the item from the API. An entity can have a slug instead of its UUID.
            // Only the downloads of DSpace 6 and earlier name their item.
            Preset::Dspace => (
                "(?:/[^/?]+)?/(?:items|(?:bitstream/)?handle|bitstream|server/api/core/items|entities/[^/?]+)/",
                r"(?<id>[0-9.]+/[^/?]+|[^/?]+)(?:/full|(?:/[0-9]+)?/[^/?]+\.[^/?]+)?",
                Some(r"(?:search|[0-9.]+|[^?]*\.[^/?]+\.(?:jpg|png|txt))"),
            ),
            // A document's files follow its number. Its thumbnails have another kind of number, or a fixed name.
            Preset::Eprints => (
                "/(?:id/eprint/)?",
                "0*(?<id>[0-9]+)(?:/[0-9]+/[^?]+)?",
                Some(r"[0-9]+/[0-9]+/(?:small|medium|preview|lightbox)\.(?:jpg|png)"),
            ),
            Preset::Ojs => {
                ("[^?]*/(?:article|preprint)/(?:view|viewFile|download)/", "0*(?<id>[^/?]+)(?:/[^?]*)?", None)
            }
            Preset::Primo => (r"[^?]*/fulldisplay(?:/|\?(?:.*&)?docid=)", "(?<id>[^/?&]+)(?:[&/].*)?", None),
        };
        let compile = |pattern: String| Regex::new(&pattern).expect("presets are valid");
        Self {
            prefix: Some(compile(format!("^{prefix}"))),
            exclusion: exclusion.map(|exclusion| compile(format!("^{exclusion}{END}"))),
            excluded_prefix: matches!(preset, Preset::Dspace).then_some("/statistics/"),
            ..Self::new(&format!("^{rest}{END}")).expect("presets are valid")
        }
    }
}

impl RecordUrlMatcher {
    pub fn new(pattern: &str) -> Result<Self, String> {
        let pattern = Regex::new(pattern).map_err(|error| error.to_string())?;
        let group = pattern
            .capture_names()
            .position(|name| name == Some("id"))
            .ok_or("it needs a group named id, as in '/record/(?<id>[0-9]+)'")?;
        Ok(Self {
            prefix: None,
            groups: pattern.capture_locations(),
            pattern,
            group,
            exclusion: None,
            excluded_prefix: None,
        })
    }

    /// Returns the decoded id in a request `target`. For the absolute URLs that proxies log, the path is tried first,
    /// and then the whole URL.
    pub fn extract_id<'a>(&mut self, target: &'a str) -> Option<Cow<'a, str>> {
        // Java servers put the session's token into the path.
        let target = memchr::memchr(b';', target.as_bytes())
            .filter(|&at| target[at..].starts_with(";jsessionid="))
            .map_or(target, |at| &target[..at]);
        let path = if target.starts_with('/') {
            None
        } else {
            target.split_once("://").and_then(|(_, rest)| rest.find('/').map(|slash| &rest[slash..]))
        };
        let (before, id) = path.into_iter().chain([target]).find_map(|text| {
            let from = self.prefix.as_ref().map_or(Some(0), |prefix| Some(prefix.find(text)?.end()))?;
            if self.excluded_prefix.is_some_and(|excluded| text.starts_with(excluded)) {
                return None;
            }
            // Fast path that avoids capturing: a preset without exclusions accepts a bare number unchanged.
            let is_bare_number = |rest: &str| matches!(rest.as_bytes(), [b'1'..=b'9', digits @ ..] if digits.iter().all(u8::is_ascii_digit));
            if self.prefix.is_some() && self.exclusion.is_none() && is_bare_number(&text[from..]) {
                return Some(text.split_at(from));
            }
            self.pattern.captures_read(&mut self.groups, &text[from..])?;
            let (start, end) = self.groups.get(self.group)?;
            let is_excluded = self.exclusion.as_ref().is_some_and(|exclusion| exclusion.is_match(&text[from..]));
            (!is_excluded).then(|| (&text[..from + start], &text[from + start..from + end]))
        })?;
        decode_id(id, before.contains('?'))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn presets_match_only_record_pages() {
        let uuid = "0b6e9a52-3c1f-4d0e-9f3a-5a7c1d2e4f60";
        let (item, entity, api) = (
            format!("/items/{uuid}/full"),
            format!("/entities/publication/{uuid}"),
            format!("/server/api/core/items/{uuid}"),
        );
        let cases = [
            (Preset::Koha, "/cgi-bin/koha/opac-detail.pl?biblionumber=007&query_desc=x", Some("7")),
            (Preset::Koha, "/cgi-bin/koha/opac-MARCdetail.pl?x=1&bib=12", Some("12")),
            (Preset::Koha, "http://opac.example.org:80/bib/5", Some("5")),
            (Preset::Koha, "/cgi-bin/koha/opac-reserve.pl?biblionumber=7", None),
            (Preset::Vufind, "/vufind/Record/a%2Fb+c.1/Holdings?sid=3", Some("a/b+c.1")),
            (Preset::Vufind, "/vufind/Record/1/Hold?level=title", None),
            (Preset::Vufind, "/vufind/Record/1/AjaxTab", None),
            (Preset::Vufind, "/MyResearch/Login?next=/Record/1", None),
            (Preset::Blacklight, "/catalog/99123?counter=1", Some("99123")),
            (Preset::Blacklight, "/catalog/advanced", None),
            (Preset::Blacklight, "/catalog/facet/format", None),
            (Preset::Blacklight, "/catalog/99123/track", None),
            (Preset::Evergreen, "/eg/opac/record/42?locg=1", Some("42")),
            (Preset::Evergreen, "/eg/opac/record/print/42", None),
            (Preset::Aspen, "/GroupedWork/ab-12-eng/Home", Some("ab-12-eng")),
            (Preset::Aspen, "/GroupedWork/ab-12-eng/AJAX?method=x", None),
            (Preset::Dspace, &item, Some(uuid)),
            (Preset::Dspace, &entity, Some(uuid)),
            (Preset::Dspace, "/handle/20.500.1/77", Some("20.500.1/77")),
            (Preset::Dspace, &api, Some(uuid)),
            (Preset::Dspace, &format!("{api}/thumbnail"), None),
            (Preset::Dspace, "/entities/person/ann-ode", Some("ann-ode")),
            (Preset::Dspace, "/xmlui/handle/1/77;jsessionid=AB12?show=full", Some("1/77")),
            (Preset::Blacklight, "/catalog/99123.dc_xml", None),
            (Preset::Eprints, "/id/eprint/31/", Some("31")),
            (Preset::Eprints, "/31/1/file.pdf", Some("31")),
            (Preset::Eprints, "/31/1.haspreviewThumbnailVersion/file.pdf", None),
            (Preset::Eprints, "/31/1/preview.jpg", None),
            (Preset::Aspen, "/Record/1001?searchId=1", Some("1001")),
            (Preset::Aspen, "/Record/1001/AJAX?method=x", None),
            (Preset::Dspace, &format!("/statistics/items/{uuid}"), None),
            (Preset::Dspace, &format!("/bitstreams/{uuid}/download"), None),
            (Preset::Dspace, "/bitstream/handle/1/77/paper.pdf?sequence=1", Some("1/77")),
            (Preset::Dspace, "/jspui/bitstream/1/77/2/paper.pdf", Some("1/77")),
            (Preset::Dspace, "/bitstream/handle/1/77/paper.pdf.jpg?sequence=3", None),
            (Preset::Dspace, "/handle/1/77/statistics", None),
            (Preset::Ojs, "/index.php/journal/en/article/view/12", Some("12")),
            (Preset::Ojs, "/journal/article/download/12/40/97", Some("12")),
            (Preset::Ojs, "/journal/issue/view/12", None),
            (Preset::Primo, "/nde/fulldisplay?query=bees&docid=alma991&vid=X", Some("alma991")),
        ];
        for (preset, target, id) in cases {
            assert_eq!(RecordUrlMatcher::from(preset).extract_id(target).as_deref(), id, "{target}");
        }
    }
}
