//! A reader's steps in the running experiment, as the widget sends them.

use std::sync::Arc;

use axum::Json;
use axum::extract::{Request, State};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::parameters::CatalogPath;
use super::responses::{BodyErrorResponses, CommonErrorResponses, PageErrorResponses, ServerErrorResponses};
use super::visitor::{identify_visitor, respond_ignored};
use crate::http::body::{self, BodyLimit};
use crate::http::{App, Problem};
use crate::ingest::{Alternative, Arm, ExperimentStep};
use crate::store::{InboxMessage, MessageBatch};

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct StepRequest {
    kind: ExperimentStep,
    /// For the steps after `assignment`: what that returned. They count only while it is still the reader's.
    assignment: Option<String>,
    token: Option<String>,
}

/// It is empty if no experiment is running, or this reader is not counted.
#[derive(Default, Serialize, ToSchema)]
pub struct StepResponse {
    #[serde(skip_serializing_if = "Option::is_none")]
    assignment: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    arm: Option<Arm>,
    #[serde(skip_serializing_if = "Option::is_none")]
    alternative: Option<Alternative>,
}

/// Take part in the experiment
///
/// The arm follows from the reader's address and the day. Each step counts once a day for an address, and only daily totals are kept.
#[utoipa::path(post, path = "/v1/catalogs/{catalog}/experiment", operation_id = "experiment", tag = "pages", params(CatalogPath),
    request_body(content = StepRequest, example = json!({"kind": "assignment"})),
    responses(
        (status = 200, description = "The reader's arm", body = StepResponse),
        CommonErrorResponses, PageErrorResponses, BodyErrorResponses, ServerErrorResponses,
    )
)]
pub async fn post_step(State(app): State<Arc<App>>, request: Request) -> Result<Json<StepResponse>, Problem> {
    let (parts, body) = request.into_parts();
    let catalog = &app.find_catalog_in_path(parts.uri.path())?;
    let body = body::read_body(&parts.headers, body, BodyLimit::Anonymous).await?;
    let StepRequest { kind: step, assignment: claimed_assignment, token } = body::parse_single_object(&body)?;
    let (client, experiment) =
        match (identify_visitor(&app, catalog, &parts, None, token.as_deref()), &catalog.experiment) {
            (Ok((_, client)), Some(experiment)) => (client, experiment),
            (Ok(_), None) => return Ok(Json::default()),
            (Err(reason), _) => return respond_ignored(reason).map(|_| Json::default()),
        };
    let subnet = catalog.visitors.hash_subnet(&app.replica.salts(), client);
    let arm = Arm::assign(experiment.id, subnet);
    let assignment = format!("{}-{}-{}", experiment.id.0, subnet.day, arm.name());
    // A page can outlive its experiment, its day or its address.
    if step != ExperimentStep::Assignment && claimed_assignment.as_ref() != Some(&assignment) {
        return Ok(Json::default());
    }
    // A step implies the earlier ones, whose requests may have been lost.
    let mut batch = MessageBatch::default();
    for &step in &ExperimentStep::ALL[..=step as usize] {
        batch.push(&InboxMessage::ExperimentStep { subnet, experiment: experiment.id, step });
    }
    app.submit(catalog, batch).await?;
    Ok(Json(StepResponse {
        assignment: Some(assignment),
        arm: Some(arm),
        alternative: Some(experiment.alternative.clone()),
    }))
}
