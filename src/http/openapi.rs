//! `/openapi.json`, generated from the handlers, and `/docs`, which shows it without a network.

use std::sync::Arc;

use axum::Router;
use axum::extract::Path;
use axum::http::{StatusCode, header};
use axum::response::{Html, IntoResponse, Redirect};
use axum::routing::get;
use serde_json::{Value, json};
use utoipa::openapi::security::{Http, HttpAuthScheme, SecurityScheme};
use utoipa::openapi::{OpenApi, Server};
use utoipa_axum::router::OpenApiRouter;

use super::api::{FilterValue, IdText, Switch};
use super::{App, Problem, assets};
use crate::catalog::Audience;
use crate::reports::usage::Interval;

#[derive(utoipa::OpenApi)]
#[openapi(
    info(title = "alsoviewed"),
    components(schemas(Problem, Interval, Audience, IdText, FilterValue, Switch)),
    tags(
        (name = "ingest", description = "Sending records and views from a server"),
        (name = "lists", description = "What readers are shown. No key is needed"),
        (name = "staff", description = "Rules, explanations and reports, with a viewer's or an editor's key"),
        (name = "management", description = "Settings and keys, with a manager's key"),
        (name = "pages", description = "What the widget sends. Only the catalogue's own sites may, so from this page it is refused"),
        (name = "operations", description = "Health and metrics"),
    )
)]
struct ApiDescription;

pub fn build_base_router() -> OpenApiRouter<Arc<App>> {
    let mut description = <ApiDescription as utoipa::OpenApi>::openapi();
    description.info.description = Some(include_str!("assets/docs.md").into());
    description.servers = Some(vec![Server::new(".")]);
    description
        .components
        .get_or_insert_default()
        .add_security_scheme("key", SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer)));
    OpenApiRouter::with_openapi(description)
}

/// Gives each error response an example with its own status, instead of the example of the shared schema.
fn with_examples(description: &OpenApi) -> Value {
    let mut description = serde_json::to_value(description).expect("the description is plain JSON");
    let members = |value| Value::as_object_mut(value).into_iter().flat_map(|object| object.iter_mut());
    let operations = members(&mut description["paths"]).flat_map(|(_, path)| members(path));
    for (status, response) in operations.flat_map(|(_, operation)| members(&mut operation["responses"])) {
        let detail = response["description"].as_str().unwrap_or_default().to_owned();
        if let (Ok(status), Some(content)) =
            (status.parse(), response.pointer_mut("/content/application~1problem+json"))
        {
            content["example"] = json!(Problem::new(status, detail));
        }
    }
    description
}

pub fn build_router(description: &OpenApi) -> Router<Arc<App>> {
    let json = axum::body::Bytes::from(format!("{:#}", with_examples(description)));
    Router::new()
        .route("/openapi.json", get(async move || ([(header::CONTENT_TYPE, "application/json")], json.clone())))
        .route("/docs", get(async || Html(include_str!("assets/docs.html"))))
        .route(
            "/docs/start.js",
            get(async || ([(header::CONTENT_TYPE, assets::JAVASCRIPT_CONTENT_TYPE)], include_str!("assets/docs.js"))),
        )
        .route("/docs/", get(async || Redirect::to("../docs")))
        .route("/docs/{file}", get(serve_swagger_file))
}

async fn serve_swagger_file(Path(name): Path<String>) -> Result<impl IntoResponse, Problem> {
    let needed = matches!(name.as_str(), "swagger-ui.css" | "swagger-ui-bundle.js");
    let file = needed.then(|| utoipa_swagger_ui::serve(&name, Arc::default()).ok().flatten()).flatten();
    let file = file.ok_or_else(|| Problem::new(StatusCode::NOT_FOUND, "there is no such file"))?;
    Ok(([(header::CONTENT_TYPE, file.content_type)], file.bytes))
}
