//! Describes what the ranker has learnt.

use std::fmt::{self, Display, Formatter};

use crate::recommend::ranker::{Feature, Ranker};
use crate::reports::reasons::RankerSummary;

/// A smaller change of a weight is not mentioned.
const MIN_WEIGHT_CHANGE: f32 = 0.15;

/// Returns the entries that a higher weight of `feature` favours.
fn describe_favoured(feature: Feature) -> &'static str {
    match feature {
        Feature::CoviewWeight => "titles that share many sessions",
        Feature::Similarity => "titles that have much in common",
        Feature::Title => "shared title words",
        Feature::Subjects => "shared subjects",
        Feature::Summary => "similar summaries",
        Feature::Author => "the same author",
        Feature::Series => "the same series",
        Feature::ClassMark => "the same class",
        Feature::Views => "much-viewed titles",
        Feature::ViewGap => "titles of quite different popularity",
        Feature::IsbnPrefix => "the same publisher",
        Feature::YearGap => "titles from other years",
        Feature::OtherLanguage => "other languages",
        Feature::VolumeProximity => "neighbouring volumes",
        Feature::Unviewed => "titles that nobody has viewed yet",
        Feature::Editions => "works with many editions",
    }
}

impl Display for RankerSummary {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let (Ranker { similar, coview }, prior) = (&self.0, Ranker::default());
        let models = [(similar, &prior.similar, "similar titles"), (coview, &prior.coview, "“also viewed” entries")];
        let gains = models
            .iter()
            .filter_map(|(model, _, part)| Some(format!("{part} {:.0}% better", (100.0 * model.gain?).max(1.0))));
        let Some((model, prior, _)) = models.iter().find(|(model, ..)| model.gain.is_some()) else {
            return f.write_str(
                "Entries are in the standard order, since this catalogue’s sessions have not shown a better one.",
            );
        };
        let gains = gains.collect::<Vec<_>>().join(" and ");
        write!(
            f,
            "Learning from this catalogue’s sessions orders {gains}, as checked on sessions that were kept aside."
        )?;
        let mut changes: Vec<_> =
            Feature::ALL.into_iter().zip(model.weights.iter().zip(prior.weights).map(|(new, old)| new - old)).collect();
        changes.sort_by(|a, b| a.1.total_cmp(&b.1));
        let more = changes.last().filter(|change| change.1 >= MIN_WEIGHT_CHANGE).map(|change| ("more", change.0));
        let less = changes.first().filter(|change| change.1 <= -MIN_WEIGHT_CHANGE).map(|change| ("less", change.0));
        let phrases: Vec<_> = more
            .into_iter()
            .chain(less)
            .map(|(degree, feature)| format!("{degree} weight to {}", describe_favoured(feature)))
            .collect();
        if phrases.is_empty() { Ok(()) } else { write!(f, " It gives {}.", phrases.join(", and ")) }
    }
}
