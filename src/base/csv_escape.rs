//! Escapes CSV cells that a spreadsheet would execute or alter, and reverses the escaping on import.

use std::borrow::Cow;

/// Whether `cell` is an id that a spreadsheet has rounded, such as `9.91254E+16`.
pub fn is_rounded_number(cell: &str) -> bool {
    let is_digits = |text: &str| !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit());
    // Fast rejection: scientific notation ends in a plus and a two-digit exponent.
    matches!(cell.as_bytes(), [.., b'+', _, _])
        && cell.split_once('+').is_some_and(|(mantissa, exponent)| {
            is_digits(exponent)
                && mantissa
                    .strip_suffix(['E', 'e'])
                    .is_some_and(|mantissa| mantissa.splitn(2, ['.', ',']).all(is_digits))
        })
}

/// Whether `cell` is a formula, or a value that an import would trim, reject or unescape.
fn needs_escape(cell: &str) -> bool {
    let rest = cell.trim_start_matches('\'');
    rest.starts_with(['=', '+', '-', '@'])
        || rest.trim().len() != rest.len()
        || is_rounded_number(rest)
        || is_null(rest)
}

/// Prefixes `cell` with an apostrophe if it needs escaping. Spreadsheets use that prefix to mark text.
pub fn escape_cell(cell: &str) -> Cow<'_, str> {
    if needs_escape(cell) { format!("'{cell}").into() } else { cell.into() }
}

/// Reverses [`escape_cell`]. Returns `None` if `cell` is not escaped.
pub fn unescape_cell(cell: &str) -> Option<&str> {
    cell.strip_prefix('\'').filter(|rest| needs_escape(rest))
}

/// Whether `cell` is the NULL marker of a database export, or a spreadsheet's error value.
#[inline]
pub fn is_null(cell: &str) -> bool {
    match cell.strip_prefix('#') {
        Some(error) => matches!(
            error,
            "N/A"
                | "REF!"
                | "VALUE!"
                | "NAME?"
                | "DIV/0!"
                | "NULL!"
                | "NUM!"
                | "NV"
                | "BEZUG!"
                | "WERT!"
                | "N/D"
                | "N/B"
                | "Н/Д"
        ),
        None => matches!(cell, "NULL" | "\\N"),
    }
}

/// Formats the session id under which the basket `key` is exported, with its contributor code if it has one. Importing
/// that id updates the same basket.
pub fn format_basket_name(key: i64, contributor_code: Option<i16>) -> String {
    contributor_code.map_or_else(|| format!("basket:{key:016x}"), |code| format!("basket:{key:016x}:{code}"))
}

pub fn parse_basket_name(session_id: &str) -> Option<(i64, Option<i16>)> {
    let (key, rest) = session_id.strip_prefix("basket:")?.split_at_checked(16)?;
    let contributor_code = if rest.is_empty() { None } else { Some(rest.strip_prefix(':')?.parse().ok()?) };
    Some((u64::from_str_radix(key, 16).ok()? as i64, contributor_code))
}
