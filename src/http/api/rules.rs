use std::sync::Arc;

use axum::Json;
use axum::extract::{Request, State};
use serde::Deserialize;
use utoipa::ToSchema;

use super::fields::{Id, OneOrMany};
use super::parameters::CatalogPath;
use super::responses::{
    AcceptedResponse, AuthErrorResponses, BodyErrorResponses, CommonErrorResponses, ServerErrorResponses,
};
use crate::base::day::Day;
use crate::catalog::audit::CatalogChange;
use crate::catalog::{Rule, RuleAudit, RuleChange, normalize_text};
use crate::http::access::{Authorized, Editor, Principal, Viewer};
use crate::http::body::{self, BodyLimit, with_field_name};
use crate::http::{App, Problem};
use crate::reports::rules::ListedRule;
use crate::settings::Role;

/// It has either `block` or `pick`, and holds for every edition of both records.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(as = SentRule)]
pub struct RuleRequest<'a> {
    #[serde(borrow)]
    document_id: Id<'a>,
    /// Neither record is shown in the other's box.
    #[serde(borrow)]
    block: Option<Id<'a>>,
    /// Shown first in the document's box, unless it is hidden or blocked.
    #[serde(borrow)]
    pick: Option<Id<'a>>,
    /// Only staff see it.
    note: Option<String>,
    /// Removes the rule.
    undo: Option<bool>,
    /// Today, unless the admin key gives another day, as when it restores a list. The same goes for `by`.
    #[schema(format = Date)]
    date: Option<String>,
    by: Option<String>,
}

impl RuleRequest<'_> {
    fn into_change(self, principal: &Principal) -> Result<RuleChange, String> {
        let document = self.document_id.parse("document_id")?;
        let (block, pick) =
            (self.block.map(|id| id.parse("block")).transpose()?, self.pick.map(|id| id.parse("pick")).transpose()?);
        let rule = Rule::from_fields(&document, block.as_deref(), pick.as_deref())?;
        let text = |name, text: Option<String>| with_field_name(name, normalize_text(&text.unwrap_or_default()));
        let day = with_field_name("date", self.date.map(|date| date.parse::<Day>().map_err(String::from)).transpose())?;
        let is_admin = principal.role == Role::Admin;
        let audit = RuleAudit {
            note: text("note", self.note)?.unwrap_or_default(),
            day: day.filter(|_| is_admin).unwrap_or(Day::today()),
            key_name: text("by", self.by)?.filter(|_| is_admin).unwrap_or(principal.name.clone()),
        };
        Ok(if self.undo == Some(true) { RuleChange::Remove(rule) } else { RuleChange::Add(rule, audit) })
    }
}

/// Block pairs and pick entries
///
/// Stored whole or not at all. Every replica's answers follow within two seconds. A rule that is sent again with another note takes that note, its date and its key's name.
#[utoipa::path(post, path = "/v1/catalogs/{catalog}/rules", operation_id = "change", tag = "staff", security(("key" = [])),
    params(CatalogPath),
    request_body(content = inline(OneOrMany<RuleRequest>), example = json!([
        {"document_id": "b16", "pick": "b20", "note": "For the reading group"},
        {"document_id": "b16", "block": "b21"},
        {"document_id": "b16", "block": "b22", "undo": true}
    ])),
    responses(
        (status = 200, description = "Committed", body = AcceptedResponse),
        (status = 409, description = "There would be over 100,000 rules, or over 100 picks for one record", body = Problem, content_type = "application/problem+json"),
        CommonErrorResponses, AuthErrorResponses, BodyErrorResponses, ServerErrorResponses,
    )
)]
pub async fn post_rules(
    State(app): State<Arc<App>>,
    Authorized { catalog, principal, .. }: Authorized<Editor>,
    request: Request,
) -> Result<Json<AcceptedResponse>, Problem> {
    let (parts, body) = request.into_parts();
    let body = body::read_body(&parts.headers, body, BodyLimit::Authenticated).await?;
    let author = principal.clone();
    let parse_changes = move |body: &[u8]| body::parse_objects(body, |rule: RuleRequest| rule.into_change(&author));
    let changes = body::parse(body, parse_changes).await?;
    let accepted = changes.len();
    app.apply_change(&catalog, &principal, CatalogChange::Rules(changes)).await?;
    Ok(Json(AcceptedResponse { accepted }))
}

/// List the rules
#[utoipa::path(get, path = "/v1/catalogs/{catalog}/rules", operation_id = "list", tag = "staff", security(("key" = [])), params(CatalogPath), responses(
    (status = 200, description = "Every rule, oldest first", body = Vec<ListedRule>),
    CommonErrorResponses, AuthErrorResponses, ServerErrorResponses,
))]
pub async fn get_rules(
    State(app): State<Arc<App>>,
    Authorized { catalog, .. }: Authorized<Viewer>,
) -> Result<Json<Vec<ListedRule>>, Problem> {
    app.list_rules(&catalog).await.map(Json)
}
