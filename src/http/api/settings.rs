use std::sync::Arc;

use axum::Json;
use axum::extract::{Request, State};
use serde_json::Value;

use super::parameters::CatalogPath;
use super::responses::{AuthErrorResponses, BodyErrorResponses, CommonErrorResponses, ServerErrorResponses};
use crate::http::access::{Authorized, Manager};
use crate::http::{App, Problem, body};
use crate::settings::{Role, SettingsLayer};

/// Read the settings
///
/// They have the shape of the catalogue's table in the settings file. Only the admin key sees the password and the query of a harvest's address.
#[utoipa::path(get, path = "/v1/catalogs/{catalog}/settings", operation_id = "get_settings", tag = "management", security(("key" = [])), params(CatalogPath), responses(
    (status = 200, description = "The settings in effect", body = Object),
    CommonErrorResponses, AuthErrorResponses, ServerErrorResponses,
))]
pub async fn get_settings(
    State(app): State<Arc<App>>,
    authorized: Authorized<Manager>,
) -> Result<Json<Value>, Problem> {
    let settings = app.load_editable_settings(&authorized.catalog).await?.settings;
    let mut tables =
        if authorized.principal.role == Role::Admin { settings } else { settings.without_credentials() }.to_json();
    // The installation's, which is only stored with the catalogue.
    tables.as_object_mut().into_iter().for_each(|tables| _ = tables.remove("trusted_proxies"));
    Ok(Json(tables))
}

/// Change settings
///
/// Send only the keys to change. A null resets a key or a table. Every replica follows within two seconds. Only the admin key may change a harvest's address.
#[utoipa::path(patch, path = "/v1/catalogs/{catalog}/settings", operation_id = "patch_settings", tag = "management", security(("key" = [])),
    params(CatalogPath),
    request_body(content = Object, example = json!({"lists": {"length": 40}, "cover_template": null})),
    responses(
        (status = 200, description = "The settings now in effect", body = Object),
        (status = 409, description = "The settings file or the environment sets one of the keys", body = Problem, content_type = "application/problem+json"),
        CommonErrorResponses, AuthErrorResponses, BodyErrorResponses, ServerErrorResponses,
    )
)]
pub async fn patch_settings(
    State(app): State<Arc<App>>,
    authorized: Authorized<Manager>,
    request: Request,
) -> Result<Json<Value>, Problem> {
    let patch = SettingsLayer::from_tables(body::read_object(request).await?);
    app.patch_settings(&authorized.catalog, &authorized.principal, &patch).await?;
    get_settings(State(app), authorized).await
}
