//! The list of a catalogue's keys, and the forms that make and revoke them.

use std::sync::Arc;

use askama::Template;
use axum::response::Response;
use serde::Deserialize;

use super::page_context::PageContext;
use super::responses::render_form;
use super::submission::Submission;
use crate::base::secret::Credential;
use crate::http::Problem;
use crate::http::access::{Manager, Principal};
use crate::settings::Role;

const ROLE_DESCRIPTIONS: [(Role, &str); 4] = [
    (Role::Viewer, "reads the dashboard and the reports"),
    (Role::Editor, "also blocks, picks, suppresses, and joins or parts editions"),
    (Role::Manager, "also uploads files, and changes settings and keys"),
    (Role::Ingest, "is for a program that sends events, and cannot sign in"),
];

#[derive(Template)]
#[template(path = "http/admin/templates/keys.html")]
struct KeysPage<'a> {
    page: &'a PageContext,
    keys: Vec<Arc<Principal>>,
    form: KeyForm,
    created: Option<(String, Credential)>,
    error: Option<Problem>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct KeyForm {
    name: String,
    role: Option<Role>,
    /// The name of the key to revoke, in place of the other fields.
    revoke: Option<String>,
}

fn render_keys(page: &PageContext, form: KeyForm, result: Option<Result<(String, Credential), Problem>>) -> Response {
    let (created, error) =
        result.map_or((None, None), |result| result.map_or_else(|error| (None, Some(error)), |key| (Some(key), None)));
    let template = KeysPage { page, keys: page.app.list_keys(&page.catalog.name), form, created, error };
    render_form(&template, template.error.as_ref())
}

pub async fn show_page(page: PageContext) -> Response {
    render_keys(&page, KeyForm::default(), None)
}

pub async fn change_keys(Submission { page, principal, form, .. }: Submission<Manager, KeyForm>) -> Response {
    let result = match &form.revoke {
        Some(name) => match page.app.revoke_key(&page.catalog, &principal, name).await {
            Ok(entry) => return page.redirect_with_notice(&page.build_path("/keys", &[]), Some(entry)),
            Err(problem) => Err(problem),
        },
        // The key is in this response alone, so it is in no address or history.
        None => page.app.create_key(&page.catalog, &principal, &form.name, form.role.unwrap_or(Role::Viewer)).await,
    };
    render_keys(&page, if result.is_ok() { KeyForm::default() } else { form }, Some(result))
}
