use std::sync::Arc;

use axum::Json;
use axum::extract::rejection::PathRejection;
use axum::extract::{Path, Request, State};
use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::parameters::CatalogPath;
use super::responses::{
    AcceptedResponse, AuthErrorResponses, BodyErrorResponses, CommonErrorResponses, ServerErrorResponses,
};
use crate::http::access::{Authorized, Manager, Principal};
use crate::http::{App, Problem, body};
use crate::settings::Role;

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct KeyRequest {
    /// Shown in the audit trail.
    #[schema(example = "reference-desk", min_length = 1, max_length = 64)]
    name: String,
    role: Role,
}

#[derive(Serialize, ToSchema)]
pub struct CreatedKey {
    name: String,
    role: Role,
    /// It cannot be shown again.
    key: String,
}

#[derive(Serialize, ToSchema)]
pub struct ListedKey {
    #[schema(example = "reference-desk")]
    name: String,
    role: Role,
    /// Null for a key in the settings file.
    created: Option<DateTime<Utc>>,
    created_by: Option<String>,
}

/// Make a key
///
/// It takes a manager's key. Every replica accepts the new key within two seconds.
#[utoipa::path(post, path = "/v1/catalogs/{catalog}/keys", operation_id = "create_key", tag = "management", security(("key" = [])),
    params(CatalogPath),
    request_body(content = KeyRequest, example = json!({"name": "reference-desk", "role": "editor"})),
    responses(
        (status = 200, description = "The new key", body = CreatedKey),
        (status = 409, description = "The name is in use", body = Problem, content_type = "application/problem+json"),
        CommonErrorResponses, AuthErrorResponses, BodyErrorResponses, ServerErrorResponses,
    )
)]
pub async fn post_key(
    State(app): State<Arc<App>>,
    Authorized { catalog, principal, .. }: Authorized<Manager>,
    request: Request,
) -> Result<Json<CreatedKey>, Problem> {
    let KeyRequest { name, role } = body::read_object(request).await?;
    let (name, key) = app.create_key(&catalog, &principal, &name, role).await?;
    Ok(Json(CreatedKey { name, role, key: key.expose().into() }))
}

/// List the keys
#[utoipa::path(get, path = "/v1/catalogs/{catalog}/keys", operation_id = "list_keys", tag = "management", security(("key" = [])), params(CatalogPath), responses(
    (status = 200, description = "The catalogue's keys, by name", body = Vec<ListedKey>),
    CommonErrorResponses, AuthErrorResponses,
))]
pub async fn get_keys(
    State(app): State<Arc<App>>,
    Authorized { catalog, .. }: Authorized<Manager>,
) -> Json<Vec<ListedKey>> {
    let describe = |key: Arc<Principal>| {
        let (created, created_by) = key.creation.clone().unzip();
        ListedKey { name: key.name.clone(), role: key.role, created, created_by }
    };
    Json(app.list_keys(&catalog.name).into_iter().map(describe).collect())
}

/// Revoke a key
///
/// Within two seconds, every replica refuses the key and has ended its sign-ins.
#[utoipa::path(delete, path = "/v1/catalogs/{catalog}/keys/{name}", operation_id = "revoke_key", tag = "management", security(("key" = [])),
    params(CatalogPath, ("name" = String, Path, example = "reference-desk")),
    responses(
        (status = 200, description = "Revoked", body = AcceptedResponse),
        (status = 409, description = "The key is in the settings file", body = Problem, content_type = "application/problem+json"),
        CommonErrorResponses, AuthErrorResponses, ServerErrorResponses,
    )
)]
pub async fn delete_key(
    State(app): State<Arc<App>>,
    Authorized { catalog, principal, .. }: Authorized<Manager>,
    path: Result<Path<(String, String)>, PathRejection>,
) -> Result<Json<AcceptedResponse>, Problem> {
    let Path((_, name)) = path.map_err(|_| Problem::bad_request("the key's name is not UTF-8"))?;
    app.revoke_key(&catalog, &principal, &name).await.map(|_| Json(AcceptedResponse { accepted: 1 }))
}
