//! The copies in a MARC record: field 852, field 952 as Koha and FOLIO use it, and other systems' barcodes.

use super::MarcRecord;
use super::record::{MarcField, Tag};
use crate::import::items::ItemKey;

#[derive(Clone, Copy)]
enum CopyFormat {
    Koha,
    Folio,
    Holdings,
}

/// Returns the copies that the public can see.
fn list_copies(record: &MarcRecord) -> impl Iterator<Item = (CopyFormat, MarcField<'_>)> {
    let classify = |copy: MarcField| if copy.indicators == *b"ff" { CopyFormat::Folio } else { CopyFormat::Koha };
    let copies = record.fields(b"952").map(move |copy| (classify(copy), copy));
    copies.chain(record.fields(b"852").map(|copy| (CopyFormat::Holdings, copy))).filter(
        |&(format, copy)| match format {
            CopyFormat::Koha => true,
            CopyFormat::Folio => copy.get(b't') != Some("1"),
            // Evergreen's mark.
            CopyFormat::Holdings => copy.values(b'x').all(|note| note != "hidden"),
        },
    )
}

pub fn list_locations(record: &MarcRecord) -> impl Iterator<Item = &str> {
    list_copies(record).flat_map(|(format, copy)| {
        let locations = match format {
            CopyFormat::Koha => [copy.get(b'a').or(copy.get(b'b')), None],
            CopyFormat::Folio => [copy.get(b'c'), None],
            // Evergreen, which has the call number in $j, gives the owning and the circulating library. Elsewhere a
            // second $b is a place within the first.
            CopyFormat::Holdings => [copy.get(b'b').or(copy.get(b'a')), copy.get(b'j').and(copy.values(b'b').nth(1))],
        };
        locations.into_iter().flatten()
    })
}

pub fn list_call_numbers(record: &MarcRecord) -> impl Iterator<Item = String> {
    list_copies(record).map(|(format, copy)| match format {
        CopyFormat::Koha => copy.join_values(b"o"),
        CopyFormat::Folio => copy.join_values(b"e"),
        CopyFormat::Holdings => copy.join_values(if copy.get(b'h').is_some() { b"hi" } else { b"j" }),
    })
}

/// Returns the earliest date on which a copy was acquired.
pub fn find_first_acquisition(record: &MarcRecord) -> Option<&str> {
    list_copies(record)
        .filter(|(format, _)| matches!(format, CopyFormat::Koha))
        .filter_map(|(_, copy)| copy.get(b'd'))
        .min()
}

/// Returns the barcode and the number of every copy, including hidden ones, which have been lent too.
pub fn list_item_keys(record: &MarcRecord) -> impl Iterator<Item = (ItemKey, &str)> {
    use ItemKey::{Barcode, Number};
    let find_subfields = |field: MarcField| -> &'static [(u8, ItemKey)] {
        let tag: &Tag = &field.tag;
        match tag {
            b"952" if field.indicators == *b"ff" => &[(b'm', Barcode)],
            b"952" => &[(b'p', Barcode), (b'9', Number)],
            // Koha under UNIMARC.
            b"995" => &[(b'f', Barcode), (b'9', Number)],
            // Sierra.
            b"945" => &[(b'i', Barcode), (b'y', Number)],
            // The standard's own, which Evergreen uses.
            b"852" | b"876" => &[(b'p', Barcode)],
            _ => &[],
        }
    };
    record.all_fields().flat_map(move |field| {
        find_subfields(field).iter().filter_map(move |&(code, key)| Some((key, field.get(code)?)))
    })
}
