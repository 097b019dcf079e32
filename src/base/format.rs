//! Number formatting for display.

use std::fmt::Display;

/// Formats an integer with commas as thousands separators.
pub fn format_number(value: impl Display) -> String {
    let mut text = value.to_string();
    for index in (1..text.len()).rev().skip(2).step_by(3) {
        text.insert(index, ',');
    }
    text
}

/// Formats `value` with `noun`, as in "1 view" or "2,400 views".
pub fn pluralize(value: impl Display, noun: &str) -> String {
    let value = format_number(value);
    format!("{value} {noun}{}", if value == "1" { "" } else { "s" })
}

/// Returns `numerator / denominator`, or `None` if `denominator` is not positive.
pub fn compute_ratio(numerator: f64, denominator: f64) -> Option<f64> {
    (denominator > 0.0).then(|| numerator / denominator)
}

pub fn format_percent(ratio: Option<f64>) -> String {
    ratio.map_or("–".into(), |ratio| format!("{:.1}%", 100.0 * ratio))
}

pub fn format_decimal(value: Option<f64>, precision: usize) -> String {
    value.map_or("–".into(), |value| format!("{value:.precision$}"))
}

/// Formats an expected count with about two significant digits, or as an integer from 10 up.
pub fn format_estimate(value: f64) -> String {
    match value {
        ..0.005 => "less than 0.01".into(),
        ..1.0 => format!("{value:.2}"),
        ..10.0 => format!("{value:.1}"),
        _ => format_number(value.round()),
    }
}

pub fn format_probability(p: Option<f64>) -> String {
    match p {
        Some(p) if p < 1e-99 => "< 1e-99".into(),
        Some(p) if p < 0.001 => format!("{p:.1e}"),
        _ => format_decimal(p, 3),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn groups_thousands() {
        assert_eq!(
            [0, 999, 1_000, 123_456, 1_234_567].map(format_number),
            ["0", "999", "1,000", "123,456", "1,234,567"]
        );
    }
}
