//! A catalogue's settings, as one form for each section.

mod effects;
mod fields;

use std::collections::BTreeMap;

use askama::Template;
use axum::response::Response;
use serde_json::Value;

use self::fields::{HARVEST_FIELDS, InputKind, SECTIONS, SettingField};
use super::harvests::{HarvestTrial, try_harvest};
use super::page_context::PageContext;
use super::responses::render_form;
use super::submission::Submission;
use crate::http::Problem;
use crate::http::access::{Manager, Principal};
use crate::http::configuration::EditableSettings;
use crate::settings::{HarvestSettings, SettingsLayer, is_fetched_address};

/// Each field is sent with its value when the page was loaded, under this prefix. Only the edited ones are saved, so a
/// colleague's change in the meantime is kept.
const ORIGINAL_PREFIX: &str = "was:";
/// The id of the section that adds a harvest beside the first.
const NEW_HARVEST_ID: &str = "new-harvest";

type FormValues = BTreeMap<String, String>;

struct Section {
    id: String,
    title: String,
    /// What precedes each field's key.
    key_prefix: String,
    fields: &'static [SettingField],
    /// The name of the harvest that it is about.
    harvest: Option<String>,
}

impl Section {
    fn for_harvest(name: &str) -> Self {
        let (id, title) = match name {
            HarvestSettings::DEFAULT_NAME => ("harvest".to_owned(), "Harvest".into()),
            _ => (format!("harvests.{name}"), format!("Harvest “{name}”")),
        };
        Self { key_prefix: format!("{id}."), id, title, fields: HARVEST_FIELDS, harvest: Some(name.into()) }
    }

    /// Returns the fields of `form` that were edited.
    fn build_patch(&self, form: &FormValues) -> Result<SettingsLayer, Problem> {
        let mut patch = SettingsLayer::default();
        for field in self.fields {
            let key = format!("{}{}", self.key_prefix, field.key);
            let name = if self.id == NEW_HARVEST_ID { field.key } else { &key };
            let Some(original) = form.get(&format!("{ORIGINAL_PREFIX}{name}")) else { continue };
            let value = field.kind.parse_value(form.get(name).map_or("", String::as_str));
            let value =
                value.ok_or_else(|| Problem::bad_request(format!("{key} must be a number, without separators")))?;
            if value.is_null() && is_fetched_address(&key) && !original.is_empty() {
                return Ok(SettingsLayer([(self.id.clone(), Value::Null)].into()));
            } else if Some(&value) != field.kind.parse_value(original).as_ref() {
                patch.0.insert(key, value);
            }
        }
        Ok(patch)
    }
}

fn list_sections(page: &PageContext, editable: &EditableSettings, form: &FormValues) -> Vec<Section> {
    let to_section = |&(id, title, fields): &(&str, &str, _)| Section {
        id: id.into(),
        title: title.into(),
        key_prefix: String::new(),
        fields,
        harvest: None,
    };
    let mut harvests = vec![Section::for_harvest(HarvestSettings::DEFAULT_NAME)];
    harvests.extend(editable.settings.harvests.keys().map(|name| Section::for_harvest(name)));
    if page.session.is_admin() && editable.settings.harvest.is_some() {
        let name = form.get("name").map_or("", |name| name.trim());
        let key_prefix = format!("harvests.{}.", name.replace('.', " "));
        harvests.push(Section {
            id: NEW_HARVEST_ID.into(),
            title: "Add another harvest".into(),
            key_prefix,
            fields: HARVEST_FIELDS,
            harvest: Some(name.into()),
        });
    }
    let (common, advanced) = SECTIONS.split_at(4);
    common.iter().map(to_section).chain(harvests).chain(advanced.iter().map(to_section)).collect()
}

/// One field as it is shown.
struct Input {
    field: &'static SettingField,
    name: String,
    original: String,
    value: String,
    /// Why it cannot be edited.
    lock: Option<String>,
}

/// What a submitted section is shown with, if it was not saved.
enum Feedback {
    Error(Problem),
    /// With the hash that confirms them.
    Effects(Vec<String>, String),
    Trial(HarvestTrial),
}

#[derive(Template)]
#[template(path = "http/admin/templates/settings.html")]
struct SettingsPage<'a> {
    page: &'a PageContext,
    editable: &'a EditableSettings,
    /// The stored values that the session may see.
    values: SettingsLayer,
    sections: Vec<Section>,
    form: &'a FormValues,
    feedback: Option<Feedback>,
}

impl SettingsPage<'_> {
    fn is_submitted(&self, section: &Section) -> bool {
        self.form.get("section") == Some(&section.id)
    }

    fn is_scheduled(&self, section: &Section) -> bool {
        section.id != NEW_HARVEST_ID && self.values.0.contains_key(&format!("{}url", section.key_prefix))
    }

    fn list_inputs(&self, section: &Section) -> Vec<Input> {
        let to_input = |field: &'static SettingField| {
            let name = format!("{}{}", if section.id == NEW_HARVEST_ID { "" } else { &section.key_prefix }, field.key);
            let lock = match self.editable.locked.get(&name) {
                Some(source) => Some(format!("Locked: {source} sets it.")),
                None => (is_fetched_address(&name) && !self.page.session.is_admin())
                    .then(|| "Only the admin key may change it.".into()),
            };
            let stored = InputKind::format_value(self.values.0.get(&name));
            let submitted = self.form.get(&format!("{ORIGINAL_PREFIX}{name}")).filter(|_| self.is_submitted(section));
            let value = submitted.map_or_else(|| stored.clone(), |_| self.form.get(&name).cloned().unwrap_or_default());
            Input { field, original: submitted.cloned().unwrap_or(stored), value, name, lock }
        };
        section.fields.iter().map(to_input).collect()
    }
}

fn render_settings(
    page: &PageContext,
    editable: &EditableSettings,
    form: &FormValues,
    feedback: Option<Feedback>,
) -> Response {
    let settings = editable.settings.clone();
    let values = if page.session.is_admin() { settings } else { settings.without_credentials() }.to_layer();
    let mut sections = list_sections(page, editable, form);
    // A submitted section is shown alone, so that its feedback is in view.
    sections.retain(|section| form.get("section").is_none_or(|id| *id == section.id));
    let template = SettingsPage { page, editable, values, sections, form, feedback };
    render_form(&template, if let Some(Feedback::Error(error)) = &template.feedback { Some(error) } else { None })
}

pub async fn show_page(page: PageContext) -> Response {
    let render = async {
        Ok(render_settings(&page, &page.app.load_editable_settings(&page.catalog).await?, &FormValues::new(), None))
    };
    page.respond(render).await
}

pub async fn submit_section(Submission { page, principal, form, .. }: Submission<Manager, FormValues>) -> Response {
    let render = async {
        let editable = page.app.load_editable_settings(&page.catalog).await?;
        let section =
            list_sections(&page, &editable, &form).into_iter().find(|section| form.get("section") == Some(&section.id));
        let section =
            section.ok_or_else(|| Problem::bad_request("this form is out of date; go back and reload the page"))?;
        let result = apply_section(&page, &principal, &editable, &section, &form).await;
        Ok(result.unwrap_or_else(|error| render_settings(&page, &editable, &form, Some(Feedback::Error(error)))))
    };
    page.respond(render).await
}

async fn apply_section(
    page: &PageContext,
    principal: &Principal,
    editable: &EditableSettings,
    section: &Section,
    form: &FormValues,
) -> Result<Response, Problem> {
    let patch = section.build_patch(form)?;
    let changed = editable.check_patch(&patch, principal.role)?;
    if let Some(name) = section.harvest.as_deref().filter(|_| form.contains_key("try")) {
        let harvest = changed
            .harvest_schedules()
            .remove(name)
            .ok_or_else(|| Problem::bad_request("there is no address to try"))?;
        return Ok(render_settings(page, editable, form, Some(Feedback::Trial(try_harvest(&changed, harvest).await?))));
    }
    // The confirmation holds for the values that it was given for, which may have been edited again.
    let effects = effects::list_effects(page, &editable.settings, &changed).await?;
    if !effects.is_empty() && form.get("confirmed") != Some(&hash_patch(&patch)) {
        return Ok(render_settings(page, editable, form, Some(Feedback::Effects(effects, hash_patch(&patch)))));
    }
    let entry = page.app.patch_settings(&page.catalog, principal, &patch).await?;
    Ok(page.redirect_with_notice(&page.build_path("/settings", &[]), entry))
}

fn hash_patch(patch: &SettingsLayer) -> String {
    blake3::hash(serde_json::json!(patch).to_string().as_bytes()).to_string()
}
