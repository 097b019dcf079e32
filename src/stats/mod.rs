//! The statistical tests. Their inputs are counts, not documents.
//!
//! `docs/method.md` gives the formulas, their sources and the choices that the papers leave open.

pub mod fit;
mod histogram;
pub mod lsd;
pub mod multinomial;
pub mod pomici;
pub mod posici;
pub mod rise;
pub mod sequential;

pub use histogram::{CountClass, Histogram};

/// The neighbours that a test finds too frequent for chance.
#[derive(Debug, Clone, PartialEq, Default)]
pub enum Outliers {
    #[default]
    None,
    /// Every neighbour with at least this count.
    From(u32),
    /// The given number of neighbours from each of these classes.
    Classes(Vec<CountClass>),
}

impl Outliers {
    pub fn from_cut(cut: Option<u32>) -> Self {
        cut.map_or(Self::None, Self::From)
    }

    /// The lowest count among the outliers.
    pub fn cut(&self) -> Option<u32> {
        match self {
            Self::None => None,
            Self::From(cut) => Some(*cut),
            Self::Classes(classes) => classes.iter().map(|class| class.count).min(),
        }
    }

    /// How many of the neighbours in `class` are outliers.
    pub fn count_in_class(&self, class: CountClass) -> u32 {
        match self {
            Self::From(cut) if class.count >= *cut => class.neighbours,
            Self::Classes(selected) => {
                selected.iter().find(|selected| selected.count == class.count).map_or(0, |selected| selected.neighbours)
            }
            _ => 0,
        }
    }

    /// How many outliers `histogram` has.
    pub fn count_in_histogram(&self, histogram: &Histogram) -> u32 {
        histogram.classes().iter().map(|&class| self.count_in_class(class)).sum()
    }
}

/// The worked example of the LSD paper (its table 2).
#[cfg(test)]
pub(crate) fn build_paper_example() -> Histogram {
    Histogram::from_classes([(1, 87), (2, 17), (3, 2), (4, 5), (5, 3), (6, 1), (7, 1), (8, 1)])
}

#[cfg(test)]
#[track_caller]
fn assert_near(actual: f64, expected: f64, tolerance: f64) {
    assert!((actual - expected).abs() <= tolerance, "{actual} is not within {tolerance} of {expected}");
}
