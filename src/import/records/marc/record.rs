use super::punctuation::strip_control_marks;
use crate::import::BadRow;
use crate::settings::MarcFieldRef;

pub type Tag = [u8; 3];

/// The code under which a control field's text is kept.
const CONTROL_FIELD_CODE: u8 = 0;

/// One record's decoded fields. The buffers are reused for each record, so reading does not allocate.
#[derive(Default)]
pub struct MarcRecord {
    leader: Vec<u8>,
    /// Each field's tag and indicators, and the index of its first subfield.
    fields: Vec<(Tag, [u8; 2], usize)>,
    /// Each subfield's code, and where it starts and ends in `text`.
    subfields: Vec<(u8, usize, usize)>,
    text: String,
    /// The fields with text that could not be decoded, and why.
    undecoded: Vec<(Tag, &'static str)>,
    /// Some of its text was decoded as MARC-8.
    pub has_marc8: bool,
}

#[derive(Clone, Copy)]
pub struct MarcField<'r> {
    pub tag: Tag,
    pub indicators: [u8; 2],
    subfields: &'r [(u8, usize, usize)],
    text: &'r str,
}

impl MarcRecord {
    pub fn clear(&mut self) {
        self.leader.clear();
        self.fields.clear();
        self.subfields.clear();
        self.text.clear();
        self.undecoded.clear();
        self.has_marc8 = false;
    }

    pub fn is_empty(&self) -> bool {
        self.leader.is_empty() && self.fields.is_empty()
    }

    pub fn set_leader(&mut self, leader: &[u8]) {
        leader.clone_into(&mut self.leader);
    }

    pub fn add_field(&mut self, tag: Tag, indicators: [u8; 2]) {
        self.fields.push((tag, indicators, self.subfields.len()));
    }

    /// Appends a subfield to the last field. A control field has no `code`, and keeps its spaces, since it is
    /// positional.
    pub fn add_text(&mut self, code: Option<u8>, text: &str) {
        let start = self.text.len();
        if code.is_some() {
            self.text.push_str(strip_control_marks(text).trim())
        } else {
            self.text.push_str(text)
        }
        if self.text.len() > start {
            self.subfields.push((code.unwrap_or(CONTROL_FIELD_CODE), start, self.text.len()));
        }
    }

    pub fn add_undecoded(&mut self, tag: Tag, cause: &'static str) {
        self.undecoded.push((tag, cause));
    }

    /// Fails if any of `tags` could not be decoded. Undecodable text in other fields is tolerated.
    pub fn require_decoded(&self, tags: &[&Tag]) -> Result<(), BadRow> {
        let failure = self.undecoded.iter().find(|(tag, _)| tags.contains(&tag));
        failure.map_or(Ok(()), |&(_, cause)| Err(BadRow::new("bad text", cause)))
    }

    pub fn leader(&self, position: usize) -> u8 {
        self.leader.get(position).copied().unwrap_or(b' ')
    }

    fn field(&self, index: usize) -> MarcField<'_> {
        let (tag, indicators, first) = self.fields[index];
        let end = self.fields.get(index + 1).map_or(self.subfields.len(), |next| next.2);
        MarcField { tag, indicators, subfields: &self.subfields[first..end], text: &self.text }
    }

    pub fn all_fields(&self) -> impl Iterator<Item = MarcField<'_>> {
        (0..self.fields.len()).map(|index| self.field(index))
    }

    pub fn fields(&self, tag: &Tag) -> impl Iterator<Item = MarcField<'_>> + use<'_> {
        let tag = *tag;
        self.fields.iter().enumerate().filter(move |(_, field)| field.0 == tag).map(|(index, _)| self.field(index))
    }

    pub fn has_field(&self, tag: &Tag) -> bool {
        self.fields(tag).next().is_some()
    }

    pub fn control_field(&self, tag: &Tag) -> &str {
        self.values(tag, CONTROL_FIELD_CODE).next().unwrap_or_default()
    }

    pub fn values(&self, tag: &Tag, code: u8) -> impl Iterator<Item = &str> + use<'_> {
        self.fields(tag).flat_map(move |field| field.values(code))
    }

    /// Returns the values of `subfields`, in the order given.
    pub fn values_of<'r>(&'r self, subfields: &'static [(&Tag, u8)]) -> impl Iterator<Item = &'r str> {
        subfields.iter().flat_map(|&(tag, code)| self.values(tag, code))
    }

    pub fn values_at(&self, field: MarcFieldRef) -> impl Iterator<Item = &str> {
        self.values(&field.tag, field.code.unwrap_or(CONTROL_FIELD_CODE))
            .map(str::trim)
            .filter(|value| !value.is_empty())
    }

    pub fn all_values(&self) -> impl Iterator<Item = (MarcFieldRef, &str)> {
        self.all_fields().flat_map(|field| {
            field.subfields().map(move |(code, text)| {
                (MarcFieldRef { tag: field.tag, code: (code != CONTROL_FIELD_CODE).then_some(code) }, text.trim())
            })
        })
    }
}

impl<'r> MarcField<'r> {
    pub fn subfields(self) -> impl Iterator<Item = (u8, &'r str)> {
        self.subfields.iter().map(move |&(code, start, end)| (code, &self.text[start..end]))
    }

    pub fn values(self, code: u8) -> impl Iterator<Item = &'r str> {
        self.subfields
            .iter()
            .filter(move |subfield| subfield.0 == code)
            .map(move |&(_, start, end)| &self.text[start..end])
    }

    /// Joins the subfields that have one of `codes` with spaces.
    pub fn join_values(self, codes: &[u8]) -> String {
        self.subfields().filter(|(code, _)| codes.contains(code)).map(|(_, text)| text).collect::<Vec<_>>().join(" ")
    }

    pub fn get(self, code: u8) -> Option<&'r str> {
        self.values(code).next()
    }
}
