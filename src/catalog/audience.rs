use super::tokenizer::fold_text;
use crate::base::named::impl_named;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, strum::IntoStaticStr, strum::VariantArray, utoipa::ToSchema)]
#[strum(serialize_all = "snake_case")]
#[schema(rename_all = "snake_case")]
pub enum Audience {
    Children,
    YoungAdult,
    Adult,
}

impl_named!(Audience);

impl Audience {
    /// Whether a record for this audience may recommend a record for `candidate`. Catalogues seldom mark records for
    /// adults, so an unmarked record is not safe for children.
    #[inline]
    pub fn allows(self, candidate: Option<Self>) -> bool {
        match self {
            Self::Children => matches!(candidate, Some(Self::Children | Self::YoungAdult)),
            Self::YoungAdult => candidate != Some(Self::Adult),
            Self::Adult => true,
        }
    }

    /// Returns `None` for a general or unknown audience.
    pub fn parse(text: &str) -> Result<Option<Self>, &'static str> {
        match text.to_lowercase().replace([' ', '-'], "_").as_str() {
            "children" | "child" | "kids" | "juvenile" | "preteens" | "school_children" => Ok(Some(Self::Children)),
            "young_adult" | "young_adults" | "ya" | "teen" | "teens" | "teenagers" | "adolescent" => {
                Ok(Some(Self::YoungAdult))
            }
            "adult" | "adults" => Ok(Some(Self::Adult)),
            "general" | "all" | "unknown" => Ok(None),
            _ => Err("must be children, young_adult or adult"),
        }
    }

    /// The inverse of [`Self::name`].
    #[inline]
    pub fn from_name(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|audience| audience.name() == name)
    }

    /// Returns the youngest audience that a form term in `subjects` names. Each line is one heading.
    pub fn from_subjects(subjects: &str) -> Option<Self> {
        subjects.split_terminator('\n').filter_map(Self::from_heading).min_by_key(|&audience| audience as u8)
    }

    /// A form term ends its heading. Elsewhere it is a topic, as in "Children's stories--History and criticism".
    fn from_heading(heading: &str) -> Option<Self> {
        const FORMS: [&str; 12] = [
            "fiction",
            "nonfiction",
            "literature",
            "works",
            "stories",
            "poetry",
            "drama",
            "plays",
            "films",
            "humor",
            "sound recordings",
            "software",
        ];
        // The terms of BISAC come first instead: "JUVENILE FICTION / Animals".
        let last = heading.rsplit("--").next()?;
        let term = fold_text(last.split(" / ").next()?.trim().trim_end_matches('.'));
        let has_form = |prefix| term.strip_prefix(prefix).is_some_and(|form| FORMS.contains(&form));
        let is_subdivision = last.len() < heading.len();
        let is_for_children = has_form("juvenile ")
            || has_form("children's ")
            || matches!(&*term, "kinderbuch" | "kindersachbuch" | "bilderbuch" | "picture books for children")
            || (is_subdivision && [" pour la jeunesse", " infantil", " juvenil"].iter().any(|end| term.ends_with(end)));
        if is_for_children {
            Some(Self::Children)
        } else {
            (has_form("young adult ") || matches!(&*term, "jugendbuch" | "jugendsachbuch")).then_some(Self::YoungAdult)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_form_term_names_the_audience_and_a_topic_does_not() {
        for heading in [
            "Otters--Juvenile fiction.",
            "juvenile works",
            "JUVENILE FICTION / Animals",
            "Loutres--Ouvrages pour la jeunesse",
        ] {
            assert_eq!(Audience::from_subjects(heading), Some(Audience::Children), "{heading}");
        }
        assert_eq!(Audience::from_subjects("Bees\nYoung adult fiction"), Some(Audience::YoungAdult));
        let topics =
            "Juvenile delinquency\nChildren\nChildren's stories--History and criticism\nLittérature pour la jeunesse";
        assert_eq!(Audience::from_subjects(topics), None);
    }
}
