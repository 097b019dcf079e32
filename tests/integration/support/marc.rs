//! Builds MARC records for tests.

/// An ISO 2709 record. In the fields, `$` starts a subfield.
pub fn encode_iso2709(status: char, coding: char, fields: &[(&str, &[u8])]) -> Vec<u8> {
    let (mut directory, mut data) = (String::new(), Vec::new());
    for (tag, field) in fields {
        directory += &format!("{tag}{:04}{:05}", field.len() + 1, data.len());
        data.extend(field.iter().map(|&byte| if byte == b'$' { 0x1f } else { byte }).chain([0x1e]));
    }
    let base = 25 + directory.len();
    let head = format!("{:05}{status}am {coding}22{base:05} a 4500{directory}\x1e", base + data.len() + 1);
    [head.as_bytes(), &data, b"\x1d"].concat()
}

/// A book in UTF-8, from lines such as `245 10$aA title.`. A line with the tag LDR gives the leader's positions from 5 on.
pub fn build_record(lines: &str) -> Vec<u8> {
    let fields = lines.lines().map(|line| line.trim_start().split_once(' ').unwrap());
    let (leader, fields): (Vec<_>, Vec<_>) =
        fields.map(|(tag, text)| (tag, text.as_bytes())).partition(|&(tag, _)| tag == "LDR");
    let mut record = encode_iso2709('n', 'a', &fields);
    leader.iter().for_each(|(_, text)| record[5..][..text.len()].copy_from_slice(text));
    record
}
