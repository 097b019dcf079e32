use std::sync::Arc;

use axum::Json;
use axum::extract::{RawQuery, State};
use utoipa::IntoParams;

use super::parameters::{CatalogPath, list_parameter_names};
use super::query::QueryParameters;
use super::responses::{AuthErrorResponses, CommonErrorResponses, ServerErrorResponses};
use crate::http::access::{Authorized, Viewer};
use crate::http::{App, Problem};
use crate::store::{AuditEntry, AuditId};

#[derive(IntoParams)]
#[into_params(parameter_in = Query)]
struct AuditParameters {
    /// Words that must all occur in an entry, such as a key's name, an id or a part of a title
    #[param(nullable = false)]
    q: Option<String>,
    /// The last `id` of the previous page
    #[param(nullable = false, minimum = 1, maximum = 4_294_967_295_u32)]
    before: Option<u32>,
    /// 100, unless given
    #[param(nullable = false, minimum = 1, maximum = 1_000)]
    limit: Option<u32>,
}

/// Search the audit trail
#[utoipa::path(get, path = "/v1/catalogs/{catalog}/audit", operation_id = "audit", tag = "staff", security(("key" = [])),
    params(CatalogPath, AuditParameters),
    responses(
        (status = 200, description = "Who changed what, newest first", body = Vec<AuditEntry>),
        CommonErrorResponses, AuthErrorResponses, ServerErrorResponses,
    )
)]
pub async fn get_audit(
    State(app): State<Arc<App>>,
    Authorized { catalog, .. }: Authorized<Viewer>,
    RawQuery(query): RawQuery,
) -> Result<Json<Vec<AuditEntry>>, Problem> {
    let query = QueryParameters::parse(query.as_deref(), &list_parameter_names::<AuditParameters>())?;
    let AuditParameters { q, before, limit } = AuditParameters {
        q: Some(query.get_text("q").into()),
        before: query.get_number("before", 1..=u32::MAX)?,
        limit: query.get_number("limit", 1..=1_000)?,
    };
    let (search_text, before) = (q.unwrap_or_default(), before.map(|id| AuditId(id.into())));
    let search = app.read_catalog(&catalog, |reader| {
        Box::pin(async move { reader.search_audit(&search_text, before, limit.unwrap_or(100)).await })
    });
    search.await.map(Json)
}
