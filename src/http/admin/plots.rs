//! The geometry of the dashboard's SVG plots. The templates draw them.

use crate::base::format;
use crate::reports::diagnostics::ListDiagnostics;
use crate::reports::overview::DayViews;

/// The plotting area, inside a view box of 640 by 320.
const LEFT: f64 = 84.0;
const RIGHT: f64 = 624.0;
const TOP: f64 = 20.0;
const BOTTOM: f64 = 264.0;

pub struct Tick {
    pub position: f64,
    pub label: String,
}

/// A bar's top left corner or a point's centre, with its tooltip.
pub struct DataPoint {
    pub x: f64,
    pub y: f64,
    pub label: String,
    pub highlighted: bool,
}

/// Interpolates linearly from `start` to `end`, rounded to a tenth of a pixel.
fn interpolate(start: f64, end: f64, fraction: f64) -> f64 {
    ((start + (end - start) * fraction) * 10.0).round() / 10.0
}

pub struct BarChart {
    pub bars: Vec<DataPoint>,
    pub x_ticks: Vec<Tick>,
    pub y_ticks: Vec<Tick>,
}

impl BarChart {
    pub fn new(days: &[DayViews]) -> Option<Self> {
        let max_views = days.iter().map(|day| day.views).max()?;
        let step = (0..)
            .flat_map(|power| [1, 2, 5].map(|digit| digit * 10u64.pow(power)))
            .find(|step| 4 * step >= max_views)?;
        let top = max_views.div_ceil(step).max(1) * step;
        let x = |index: usize| interpolate(LEFT, RIGHT, index as f64 / days.len() as f64);
        let y = |views: u64| interpolate(BOTTOM, TOP, views as f64 / top as f64);
        let bar = |(index, day): (usize, &DayViews)| DataPoint {
            x: x(index),
            y: y(day.views),
            label: format!("{}: {}", day.day, format::pluralize(day.views, "view")),
            highlighted: false,
        };
        let date = |(index, day): (usize, &DayViews)| Tick {
            position: x(index) + 4.0,
            label: day.day.format("%-d %b").to_string(),
        };
        Some(Self {
            bars: days.iter().enumerate().map(bar).collect(),
            x_ticks: days.iter().enumerate().rev().skip(3).step_by(14).map(date).collect(),
            y_ticks: (0..=top)
                .step_by(step as usize)
                .map(|views| Tick { position: y(views), label: format::format_number(views) })
                .collect(),
        })
    }
}

/// Observed against expected frequencies on a log scale: figure 5 of the LSD paper.
pub struct FrequencyPlot {
    pub observed: Vec<DataPoint>,
    /// The points of the model's curve. Empty unless LSD applied.
    pub expected: String,
    pub cut: Option<Tick>,
    pub x_ticks: Vec<Tick>,
    pub y_ticks: Vec<Tick>,
}

impl FrequencyPlot {
    /// Beyond this count, the x axis is logarithmic too.
    const MAX_LINEAR_COUNT: u32 = 24;

    pub fn new(diagnostics: &ListDiagnostics) -> Option<Self> {
        let highest = diagnostics.histogram.last()?.count;
        let linear = highest <= Self::MAX_LINEAR_COUNT;
        let scale = |count: f64| if linear { count } else { count.ln() };
        let (start, end) = (scale(if linear { 0.5 } else { 0.85 }), scale(f64::from(highest) + 0.5));
        let x = |count: f64| interpolate(LEFT, RIGHT, (scale(count) - start) / (end - start));
        let (lowest_power, highest_power) =
            (if diagnostics.lsd.is_some() { -2 } else { -1 }, diagnostics.n.ilog10() as i32 + 1);
        let y = |frequency: f64| {
            interpolate(
                BOTTOM,
                TOP,
                (frequency.log10() - f64::from(lowest_power)) / f64::from(highest_power - lowest_power),
            )
        };

        let observed = diagnostics.histogram.iter().map(|class| DataPoint {
            x: x(class.count.into()),
            y: y(class.observed.into()),
            label: format!(
                "{} in {}",
                format::pluralize(class.observed, "document"),
                format::pluralize(class.count, "shared session")
            ),
            highlighted: class.outliers > 0,
        });
        // Sample every count at first, then in steps of 5%.
        let counts =
            std::iter::successors(Some(1), |&count| (count < highest).then(|| highest.min(count + 1 + count / 20)));
        let curve = diagnostics
            .lsd
            .iter()
            .flat_map(|lsd| counts.clone().map(|count| (count, diagnostics.n as f64 * lsd.model.probability(count))));
        let points = curve
            .take_while(|&(_, expected)| expected > 1e-9)
            .map(|(count, expected)| format!("{},{} ", x(count.into()), y(expected)));

        let ticks: Vec<u32> = match highest {
            ..=12 => (1..=highest).collect(),
            _ if linear => (2..=highest).step_by(2).collect(),
            13..1_000 => (0..3)
                .flat_map(|power| [1, 2, 5].map(|digit| digit * 10u32.pow(power)))
                .filter(|&tick| tick <= highest)
                .collect(),
            _ => (0..=highest.ilog10()).map(|power| 10u32.pow(power)).collect(),
        };
        let power_tick = |power| {
            let value = 10f64.powi(power);
            Tick { position: y(value), label: if power < 0 { value.to_string() } else { format::format_number(value) } }
        };
        Some(Self {
            observed: observed.collect(),
            expected: points.collect(),
            cut: diagnostics.cut.map(|cut| Tick { position: x(f64::from(cut) - 0.5), label: format!("cut: {cut}") }),
            x_ticks: ticks
                .into_iter()
                .map(|count| Tick { position: x(count.into()), label: format::format_number(count) })
                .collect(),
            y_ticks: (lowest_power..=highest_power).map(power_tick).collect(),
        })
    }
}

/// Horizontal bars of shares. Positions are percentages of the width, so its text keeps its size on a phone.
pub struct ShareChart {
    pub bars: Vec<ShareBar>,
    pub ticks: Vec<Tick>,
}

pub struct ShareBar {
    pub label: String,
    pub value: String,
    pub end: f64,
    pub interval: Option<[f64; 2]>,
}

impl ShareChart {
    /// In pixels, without the axis.
    pub fn height(&self) -> usize {
        60 * self.bars.len()
    }

    /// Each row is a label, a share and its interval.
    pub fn new(rows: Vec<(String, f64, Option<[f64; 2]>)>) -> Self {
        let max_share =
            rows.iter().map(|&(_, share, interval)| interval.map_or(share, |[_, high]| high)).fold(0.0, f64::max);
        let step = [0.005, 0.01, 0.02, 0.05, 0.1].into_iter().find(|step| 5.0 * step >= max_share).unwrap_or(0.2);
        let step_count = (max_share / step).ceil().clamp(1.0, 5.0);
        let scale = |share: f64| interpolate(0.0, 100.0, share / (step_count * step));
        let to_bar = |(label, share, interval): (String, f64, Option<[f64; 2]>)| ShareBar {
            label,
            value: format::format_percent(Some(share)),
            end: scale(share),
            interval: interval.map(|bounds| bounds.map(scale)),
        };
        let to_tick =
            |share: f64| Tick { position: scale(share), label: format!("{}%", (share * 1_000.0).round() / 10.0) };
        Self {
            bars: rows.into_iter().map(to_bar).collect(),
            ticks: (0..=step_count as u32).map(|index| to_tick(f64::from(index) * step)).collect(),
        }
    }
}
