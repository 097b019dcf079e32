//! Formats test diagnostics for the terminal and the dashboard.

use crate::base::format::{format_decimal, format_number, format_probability, pluralize};
use crate::reports::diagnostics::{ClassDiagnostics, ListDiagnostics, SampleDiagnostics};
use crate::stats::fit::{ALPHA, Fit};
use crate::stats::lsd::Selector;

/// Returns `(label, text)` pairs.
pub fn format_diagnostics(diagnostics: &ListDiagnostics) -> Vec<(&'static str, String)> {
    let ListDiagnostics { baskets, n, k, .. } = diagnostics;
    let sample = format!(
        "{}, n = {}, k = {}",
        pluralize(baskets, "session"),
        pluralize(n, "neighbour"),
        pluralize(k, "co-inspection")
    );
    let mut lines = vec![("Sample", sample)];
    if let Some(lsd) = &diagnostics.lsd {
        lines.push(("Untrimmed", describe_sample(&lsd.untrimmed)));
        lines.push(("Trimmed", describe_sample(&lsd.trimmed)));
        let fit = match lsd.fit {
            Fit::Fits => format!("the model fits at alpha {ALPHA}"),
            Fit::Rejected => format!("the model is rejected at alpha {ALPHA}"),
            Fit::Untestable => "untestable, with fewer than three classes".into(),
        };
        lines.push(("Fit", fit));
        let selector = match lsd.selector {
            Selector::Option1 => "option 1",
            Selector::Option2 => "option 2",
            Selector::Option3 => "option 3",
            Selector::ClassRisk => "class risk",
            Selector::ErrorBudget => "the error budget",
        };
        let by_option: Vec<_> = lsd.outliers_by_option.iter().map(format_number).collect();
        lines.push(("Outliers", format!("{} by options 1, 2, 3; {selector} is in use", by_option.join(", "))));
    }
    if let Some(posici) = &diagnostics.posici {
        let probabilities: Vec<_> =
            (1..).zip(&posici.probabilities).map(|(j, &p)| format!("p{j} = {}", format_probability(Some(p)))).collect();
        lines.push(("Chances", probabilities.join(", ")));
        lines.push(("Threshold", format!("{} times p1", posici.threshold)));
    }
    if let Some(pomici) = &diagnostics.pomici {
        let rarity = if pomici.rare { "rare" } else { "not rare" };
        let relative = format_probability(Some(pomici.relative_probability));
        lines.push((
            "Partition",
            format!("{relative} times as likely as all ones: {rarity} at threshold {}", pomici.threshold),
        ));
        lines.push((
            "Parameters",
            format!(
                "stable n = {}, s = {}",
                format_number(pomici.stable_n),
                pomici.s.map_or("none".into(), format_number)
            ),
        ));
    }
    let cut = diagnostics.cut.map(|cut| format!("{cut}, which leaves {}", pluralize(diagnostics.outliers, "outlier")));
    lines.push(("Cut", cut.unwrap_or("none".into())));
    if let Some(check) = &diagnostics.popularity {
        let (alpha, pairs) = (check.alpha, format_number(check.hypotheses));
        let accepted = match check.bound {
            None => format!("Allowing for {pairs} possible pairs, no p is small enough."),
            bound => format!(
                "Allowing for {pairs} possible pairs, a neighbour passes by itself up to p = {}. Since one does, the outliers pass up to p = {alpha}.",
                format_probability(bound)
            ),
        };
        lines.push(("Popularity", accepted));
    }
    lines
}

fn describe_sample(sample: &SampleDiagnostics) -> String {
    let mut text =
        format!("n = {}, mean {:.4}, q = {}", format_number(sample.size), sample.mean, format_decimal(sample.q, 5));
    if let Some(test) = sample.chi_square {
        text += &format!(
            ", chi-square {:.3} ({} d.f., p {})",
            test.value,
            test.degrees_of_freedom,
            format_probability(Some(test.p))
        );
    }
    text
}

/// The histogram as a table whose first row is the header. With a model, it is table 2 of the LSD paper.
pub fn format_histogram(diagnostics: &ListDiagnostics) -> Vec<Vec<String>> {
    type Column = (&'static str, bool, fn(&ClassDiagnostics) -> String);
    let has_model = diagnostics.lsd.is_some();
    let columns: [Column; 7] = [
        ("Count", true, |class| format_number(class.count)),
        ("Observed", true, |class| format_number(class.observed)),
        ("Expected", has_model, |class| format_decimal(class.expected, 3)),
        ("Observed tail", true, |class| format_number(class.observed_tail)),
        ("Expected tail", has_model, |class| format_decimal(class.expected_tail, 3)),
        ("Risk", has_model, |class| format_decimal(class.risk, 3)),
        ("Outliers", true, |class| format_number(class.outliers)),
    ];
    let shown = columns.iter().filter(|(_, shown, _)| *shown);
    let rows = diagnostics.histogram.iter().map(|class| shown.clone().map(|(_, _, cell)| cell(class)).collect());
    std::iter::once(shown.clone().map(|&(heading, ..)| heading.into()).collect()).chain(rows).collect()
}
