//! The one place where the reasons of an explanation become sentences.

use std::fmt::{self, Display, Formatter};

use crate::base::format::{format_estimate, pluralize};
use crate::catalog::works::Difference;
use crate::catalog::{ExclusionReason, MatchRule};
use crate::recommend::similar::SharedTerm;
use crate::reports::reasons::{
    EditionReason, EntryReason, HiddenReason, InactivePick, ListOutcome, ListSummary, NeighbourReason, NoSimilarReason,
    PendingChange, SeparationReason, SharedTerms, TestChoice, VolumeRelation,
};

/// The number of shared terms that are quoted for each reason.
const MAX_QUOTED_TERMS: usize = 4;

/// Returns a phrase that completes "the record is".
fn describe_exclusion(reason: ExclusionReason) -> &'static str {
    match reason {
        ExclusionReason::Suppressed => "suppressed",
        ExclusionReason::Withdrawn => "withdrawn by the catalogue",
        ExclusionReason::NotInCatalog => "not in the catalogue",
        ExclusionReason::NotForChildren => "not known to suit the young readers of this record",
        ExclusionReason::Blocked => "blocked from this box by staff",
        ExclusionReason::Filtered => "not among those asked for",
    }
}

impl Display for HiddenReason {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Excluded(reason) => f.write_str(describe_exclusion(reason)),
            Self::Merged => f.write_str("merged into another record"),
        }
    }
}

impl Display for InactivePick {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match *self {
            Self::SeedExcluded(reason) => {
                write!(f, "Not shown, because the first record is {}.", describe_exclusion(reason))
            }
            Self::SameWork => f.write_str("Not shown, because both are editions of one work."),
            Self::Excluded(reason) => write!(f, "Not shown, because the pick is {}.", describe_exclusion(reason)),
        }
    }
}

impl Display for PendingChange {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let change = match self {
            Self::Views => "Views have arrived or been purged",
            Self::RecordsOrSettings => "Records or settings have changed",
        };
        write!(f, "{change} since the last pass, so the list served may differ until the next.")
    }
}

impl Display for EntryReason {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::Picked { key_name, date, note } => {
                write!(f, "Picked by {key_name} on {}", date.format("%-d %B %Y"))?;
                if note.is_empty() { f.write_str(".") } else { write!(f, ": “{note}”") }
            }
            Self::AbovePopularity { session_count, predicted } => {
                let (sessions, predicted) = (pluralize(session_count, "session"), format_estimate(*predicted));
                write!(f, "Both were opened in {sessions}, where their popularity alone would give {predicted}.")
            }
            Self::Outlier { session_count, test } => {
                let (sessions, test) = (pluralize(session_count, "session"), test.title());
                write!(f, "Both were opened in {sessions}, which the {test} test finds too many for chance.")
            }
            Self::Similar(terms) => terms.fmt(f),
            Self::Outdated => {
                f.write_str("Its reason has changed since the box was made, so the next pass may drop it.")
            }
        }
    }
}

impl Display for SharedTerms {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let describe_group = |terms: &[(SharedTerm, String)]| {
            let (singular, plural) = match terms[0].0 {
                SharedTerm::Series => ("series", "series"),
                SharedTerm::Author => ("author", "authors"),
                SharedTerm::Subject => ("subject", "subjects"),
                SharedTerm::RelatedSubject => ("topic of the subject", "topics of the subjects"),
                SharedTerm::Class => ("class", "classes"),
                SharedTerm::TitleWord => ("title word", "title words"),
                SharedTerm::SummaryWord => ("summary word", "summary words"),
            };
            let quoted: Vec<_> = terms.iter().take(MAX_QUOTED_TERMS).map(|(_, text)| format!("“{text}”")).collect();
            format!("the {} {}", if terms.len() > 1 { plural } else { singular }, quoted.join(", "))
        };
        let groups: Vec<_> = self.terms.chunk_by(|a, b| a.0 == b.0).map(describe_group).collect();
        let separator = if groups.is_empty() { "" } else { " " };
        match self.volume {
            Some(VolumeRelation::Next) => write!(f, "It is the next volume.{separator}")?,
            Some(VolumeRelation::Other) if groups.is_empty() => f.write_str("It is another volume of the series.")?,
            Some(VolumeRelation::Other) | None => {}
        }
        match &groups[..] {
            [] if self.volume.is_some() => Ok(()),
            [] => f.write_str("One of the records has changed since they were compared."),
            [only] => write!(f, "It shares {only}."),
            [others @ .., last] => write!(f, "It shares {}, and {last}.", others.join(", ")),
        }
    }
}

impl Display for NoSimilarReason {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.write_str("There are no similar titles: ")?;
        match *self {
            Self::SwitchedOff => f.write_str("the setting box.similar is off."),
            Self::SeedExcluded(reason) => write!(f, "the record is {}.", describe_exclusion(reason)),
            Self::NoRecord => f.write_str("the catalogue has sent no description of this id."),
            Self::NotComparedYet => f.write_str("the record is new or has changed, and has not been compared yet."),
            Self::ListFull { length } => write!(f, "other entries fill all {length} positions of the setting lists.length."),
            Self::AllExcluded => f.write_str(
                "each is hidden, blocked, unsuitable under the setting box.protect_children, or in the box already.",
            ),
            Self::NoTieForChildren => f.write_str(
                "the setting box.protect_children allows only records for young readers here, and none has enough in common with this one.",
            ),
            Self::NoTie => f.write_str(
                "no other work shares its author, its series, a specific subject or class, or several distinctive words. \
                 One common word, a form such as “Electronic books”, a very broad subject or a publisher’s series is not enough.",
            ),
        }
    }
}

impl Display for EditionReason {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.write_str(match self.0 {
            MatchRule::Work => "It was given the same work as the others.",
            MatchRule::TitleAndAuthor => "It has the same title and first author as another.",
            MatchRule::Title => "It has the same long title as another, and neither has an author.",
            MatchRule::UniformTitle => "A uniform title names the same work as another.",
            MatchRule::Isbn => "It shares an ISBN with another, and their titles agree.",
        })
    }
}

impl Display for SeparationReason {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.write_str(match self.difference {
            Difference::Work => "They were not given the same work.",
            Difference::Title => "Their titles differ.",
            Difference::Author => "Their authors differ.",
            Difference::Medium => "They are in different media, such as a novel and a film or a comic.",
            Difference::Derivation => "The title marks one as a companion or an adaptation.",
            Difference::Volume => "They differ in volume, level or part.",
            Difference::Subtitle => "Their subtitles differ, and may name different parts.",
            Difference::Year => "The title could name several collections, and their years differ.",
            Difference::UniformTitle => "Their uniform titles differ.",
            Difference::Audience => "One is for adults, and the other for young readers.",
            Difference::NoAuthor => "An author is missing, and the title alone does not identify the work.",
            Difference::GenericTitle => "The title is too general to identify a work.",
            Difference::Ambiguous => "One of them could equally be an edition of another work with this title.",
            Difference::GroupingOff => "The setting box.group_editions is off.",
        })?;
        if self.is_look_alike {
            f.write_str(" They may still be one work, so no box shows both.")?;
        }
        Ok(())
    }
}

impl Display for NeighbourReason {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Outlier { test, checks_popularity } => {
                let suffix = if checks_popularity { ", and more frequent than popularity predicts" } else { "" };
                write!(f, "In: an outlier by {}{suffix}.", test.title())
            }
            Self::FarAbovePopularity => f.write_str("In: far more frequent than popularity predicts."),
            Self::Excluded(reason) => write!(f, "Out: the record is {}.", describe_exclusion(reason)),
            Self::SeedExcluded(reason) => {
                write!(f, "Out: it qualifies, but this document is {}.", describe_exclusion(reason))
            }
            Self::ListFull { length } => write!(f, "Out: it qualifies, but the list is full at {length}."),
            Self::ExplainedByPopularity => f.write_str("Out: popularity explains it."),
            Self::NotSignificant => f.write_str(
                "Out: more frequent than popularity predicts, but among so many possible pairs that may be chance.",
            ),
            Self::NoFit => f.write_str("Out: the list is withheld for lack of a fit."),
            Self::NoTest => f.write_str("Out: no test applies."),
            Self::NoOutlier { test, checks_popularity } => {
                let suffix = if checks_popularity { ", and not far enough above what popularity predicts" } else { "" };
                write!(f, "Out: no outlier by {}{suffix}.", test.title())
            }
        }
    }
}

impl Display for TestChoice {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match *self {
            Self::NoSample => f.write_str("There is nothing to test."),
            Self::TooSmallForLsd { n, min_n } => write!(f, "LSD needs {min_n} neighbours, and this document has {n}."),
            Self::TooLargeForPomici { k, max_k } => {
                write!(f, "POMICI applies up to {max_k} co-inspections, and this document has {k}.")
            }
            Self::Configured(test) => write!(f, "The catalogue is set to use {} alone.", test.title()),
            Self::Pomici { k, max_k } => {
                write!(f, "POMICI applies, because the sample is small: k = {k} is at most {max_k}.")
            }
            Self::Lsd { k, max_k, n, min_n } => {
                write!(f, "LSD applies, because k = {k} is above {max_k} and n = {n} is at least {min_n}.")
            }
            Self::Posici { k, n } => {
                write!(f, "POSICI applies, because k = {k} is too large for POMICI and n = {n} too small for LSD.")
            }
        }
    }
}

impl Display for ListSummary {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        if !matches!(self.outcome, ListOutcome::Listed { .. }) {
            f.write_str("There is no list: ")?;
        }
        match self.outcome {
            ListOutcome::Listed { neighbour_count: n, listed_count } => {
                let verb = if listed_count == 1 { "is" } else { "are" };
                write!(
                    f,
                    "Of {n} viewed together with this document, {listed_count} {verb} listed as too frequent for chance."
                )
            }
            ListOutcome::UnknownId => f.write_str("this catalogue has no view and no record with this id."),
            ListOutcome::SeedExcluded(reason) => write!(f, "the record is {}.", describe_exclusion(reason)),
            ListOutcome::NoNeighbours { max_basket } => {
                write!(f, "no finished session of at most {max_basket} documents holds it together with another.")
            }
            ListOutcome::BelowSupportFloor { support_floor, max_count } => write!(
                f,
                "nothing was viewed with it in {support_floor} sessions, the support floor. The most so far is {max_count}."
            ),
            ListOutcome::AllExcluded => f.write_str("every document that would be on it is hidden or blocked."),
            ListOutcome::ExplainedByPopularity => {
                f.write_str("popularity alone explains how often other documents were viewed with it.")
            }
            ListOutcome::NotSignificant { session_count, predicted } => write!(
                f,
                "its closest companion shares {} with it, where popularity would give {}. \
                 But it could have been paired with so many documents that one such pair may be chance. \
                 More sessions will settle it.",
                pluralize(session_count, "session"),
                format_estimate(predicted)
            ),
            ListOutcome::NoFit => {
                f.write_str("the catalogue requires the LSD model to fit, and here it cannot be shown to.")
            }
            ListOutcome::NoOutlier { test, support_floor } => {
                write!(f, "{} finds no outlier that meets the support floor of {support_floor}.", test.title())
            }
            ListOutcome::NoTest(choice) => choice.fmt(f),
        }?;
        if self.capped_count > 0 {
            let documents = pluralize(self.capped_count, "other document");
            write!(f, " For {documents}, some sessions do not count, because they may all be one reader's.")?;
        }
        Ok(())
    }
}
