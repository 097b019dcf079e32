//! The effects of a change of settings that a manager must confirm: deleted data, and weaker privacy.

use crate::base::day::Day;
use crate::base::format::pluralize;
use crate::http::Problem;
use crate::http::admin::page_context::PageContext;
use crate::settings::CatalogSettings;

/// Returns a sentence or two for each such effect of replacing `old` by `new`.
pub async fn list_effects(
    page: &PageContext,
    old: &CatalogSettings,
    new: &CatalogSettings,
) -> Result<Vec<String>, Problem> {
    let mut effects = Vec::new();
    let [old_days, new_days] = [old, new].map(|settings| settings.retention_days.map_or(u32::MAX, u32::from));
    if let Some(last_day) = new.last_expired_day(Day::today()).filter(|_| new_days < old_days) {
        let count =
            page.app.read_catalog(&page.catalog, |reader| Box::pin(reader.count_baskets_through(last_day))).await?;
        effects.push(format!(
            "This deletes {} for good, all those up to {}. From then on, each day’s are deleted after {}.",
            pluralize(count, "session"),
            last_day.date().format("%-d %B %Y"),
            pluralize(new_days, "day")
        ));
    } else if new_days > old_days {
        effects.push(format!(
            "Sessions will be kept for longer than the present {}. Check what your privacy notice says.",
            pluralize(old_days, "day")
        ));
    }
    if new.lists.support_floor < old.lists.support_floor {
        effects.push(format!(
            "Two records will be listed together after {} visits, and not {}. A box then says more about what a few readers have looked at.",
            new.lists.support_floor, old.lists.support_floor
        ));
    }
    let get_cover_host = |settings: &CatalogSettings| {
        Some(url::Url::parse(settings.cover_template.as_ref()?).ok()?.host_str()?.to_owned())
    };
    if let Some(host) = get_cover_host(new).filter(|host| get_cover_host(old).as_ref() != Some(host)) {
        effects.push(format!("Readers’ browsers will fetch covers from {host}. That site will see their addresses, and which books they were shown."));
    }
    if new.visits.learn_titles && !old.visits.learn_titles {
        effects.push("Titles that record pages send will be stored, and may be shown to other readers. That includes pages that need a sign-in.".into());
    }
    if old.recommendations.protect_children && !new.recommendations.protect_children {
        effects.push("The box of a children’s book may show titles for adults.".into());
    }
    let new_rules: Vec<_> = new.records.hide_when.iter().map(ToString::to_string).collect();
    let removed_rules = old.records.hide_when.iter().map(ToString::to_string).filter(|rule| !new_rules.contains(rule));
    effects.extend(
        removed_rules
            .map(|rule| format!("Records with {rule} will be shown to readers after their next import or harvest.")),
    );
    Ok(effects)
}
