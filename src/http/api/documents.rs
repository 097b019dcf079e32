use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::Arc;

use axum::Json;
use axum::extract::{Request, State};
use serde::Deserialize;
use serde_json::value::RawValue;
use utoipa::openapi::schema::{AdditionalProperties, ObjectBuilder, OneOfBuilder, SchemaType, Type};
use utoipa::openapi::{ArrayBuilder, RefOr, Schema};
use utoipa::{PartialSchema, ToSchema};

use super::fields::{Id, OneOrMany};
use super::parameters::CatalogPath;
use super::responses::{
    AcceptedResponse, AuthErrorResponses, BodyErrorResponses, CommonErrorResponses, ServerErrorResponses,
};
use crate::catalog::audit::CatalogChange;
use crate::catalog::{Field, RecordPatch, Withdrawal, parse_json_id, parse_json_string};
use crate::http::access::{Authorized, Editor};
use crate::http::body::{self, BodyLimit, with_field_name};
use crate::http::{App, Problem};
use crate::settings::Role;

/// One record object of the request body.
#[derive(Deserialize)]
struct RecordRequest<'a>(#[serde(borrow)] BTreeMap<Cow<'a, str>, &'a RawValue>);

impl RecordRequest<'_> {
    fn into_patch(mut self) -> Result<RecordPatch, String> {
        let id = self.0.remove("document_id").ok_or("missing field `document_id`")?;
        let mut patch =
            RecordPatch { id: with_field_name("document_id", parse_json_id(id))?.into(), ..RecordPatch::default() };
        for (name, value) in self.0 {
            let flag = || {
                let flag = serde_json::from_str::<Option<bool>>(value.get());
                flag.map(Option::unwrap_or_default).map_err(|_| format!("{name} must be true or false"))
            };
            match &*name {
                "suppressed" => patch.suppressed = Some(flag()?),
                "withdrawn" => patch.withdrawn = Some(flag()?.then_some(Withdrawal::Hidden)),
                "merged_into" if value.get() == "null" => patch.merged_into = Some(None),
                "merged_into" => patch.merged_into = Some(Some(with_field_name(&name, parse_json_id(value))?.into())),
                _ => {
                    let field = Field::ALL.into_iter().find(|field| field.name() == name);
                    let field =
                        field.ok_or_else(|| format!("unknown field `{name}`; /docs lists those of a record"))?;
                    patch.fields.push((
                        field,
                        with_field_name(
                            &name,
                            parse_field_value(field, value).and_then(|text| field.normalize(&text)),
                        )?,
                    ));
                }
            }
        }
        Ok(patch)
    }
}

impl PartialSchema for RecordRequest<'_> {
    fn schema() -> RefOr<Schema> {
        let nullable = |types: &[Type]| SchemaType::from_iter(types.iter().cloned().chain([Type::Null]));
        let scalar = |types, description| ObjectBuilder::new().schema_type(nullable(types)).description(description);
        let mut object = ObjectBuilder::new().property("document_id", Id::schema()).required("document_id");
        for field in Field::ALL {
            object = match (field, describe_field(field)) {
                (Field::Year | Field::Work, description) => {
                    object.property(field.name(), scalar(&[Type::String, Type::Integer], description))
                }
                (Field::SeriesNumber, description) => {
                    object.property(field.name(), scalar(&[Type::String, Type::Number], description))
                }
                (_, description) if field.is_list() => {
                    let list = ArrayBuilder::new().schema_type(nullable(&[Type::Array])).items(String::schema());
                    object.property(field.name(), list.description(description))
                }
                (_, description) => object.property(field.name(), scalar(&[Type::String], description)),
            };
        }
        let successor = OneOfBuilder::new().item(Id::schema()).item(scalar(&[], None));
        object
            .property(
                "suppressed",
                scalar(
                    &[Type::Boolean],
                    Some("Hidden by staff. It is on no list and has none, whatever the catalogue says."),
                ),
            )
            .property(
                "withdrawn",
                scalar(&[Type::Boolean], Some("Deleted or hidden by the catalogue, with the same effect.")),
            )
            .property(
                "merged_into",
                successor.description(Some("The successor that takes over this record's views and answers for it.")),
            )
            .additional_properties(Some(AdditionalProperties::FreeForm(false)))
            .description(Some("A change to one record. An absent field stays as it is, and null clears it."))
            .into()
    }
}

impl ToSchema for RecordRequest<'_> {
    fn name() -> Cow<'static, str> {
        "Change".into()
    }
}

fn describe_field(field: Field) -> Option<&'static str> {
    Some(match field {
        Field::Url => "An http or https link, in place of the catalogue's url_template.",
        Field::Year => "A year, or a text that holds one, such as \"c1998\".",
        Field::Format => "Any word, such as book, ebook or video.",
        Field::CoverUrl => "An http or https link, in place of the catalogue's cover_template.",
        Field::Audience => "`children`, `young_adult` or `adult`.",
        Field::Locations => "The libraries that hold it.",
        Field::Work => {
            "Records with the same value are editions of one work, and records with different values are not."
        }
        Field::StaffWork => "Takes the place of `work`. The dashboard's buttons that join and part editions set it.",
        Field::RomanisedTitle => "The title in Latin letters, where `title` is in another script.",
        Field::SeriesNumber => "The volume's number, such as 7 or 7.5, or a text that holds one.",
        Field::Added => "The date of acquisition, such as \"2024-03-01\". A new record without one gets today's.",
        Field::Summary => "An abstract or blurb. It is cut at 4,000 bytes.",
        Field::Title
        | Field::Author
        | Field::Isbn
        | Field::Language
        | Field::Subjects
        | Field::Series
        | Field::ClassMark
        | Field::UniformTitle => return None,
    })
}

/// Converts a JSON value to the text that [`Field::normalize`] accepts.
fn parse_field_value(field: Field, value: &RawValue) -> Result<Cow<'_, str>, String> {
    match value.get().as_bytes() {
        b"null" => Ok("".into()),
        _ if field.is_list() => {
            let items: Vec<String> = serde_json::from_str(value.get()).map_err(|_| "must be an array of strings")?;
            Ok(items.iter().map(|item| item.replace(';', ",")).collect::<Vec<_>>().join(";").into())
        }
        [b'0'..=b'9', ..] if matches!(field, Field::Year | Field::Work) => parse_json_id(value),
        [b'0'..=b'9', ..] if field == Field::SeriesNumber => Ok(value.get().into()),
        _ => parse_json_string(value).ok_or("must be a string".into()),
    }
}

/// Describe, suppress or merge records
///
/// Stored whole or not at all. Every replica's answers follow within two seconds. The views of a
/// merged record join its successor's at the next pass. It takes a manager's key. An editor may send `suppressed` and `staff_work`.
#[utoipa::path(post, path = "/v1/catalogs/{catalog}/documents", operation_id = "documents", tag = "ingest", security(("key" = [])),
    params(CatalogPath),
    request_body(content = inline(OneOrMany<RecordRequest>), example = json!([
        {"document_id": "b16", "title": "Emma", "author": "Austen, Jane"},
        {"document_id": "b17", "title": "Persuasion", "author": "Austen, Jane", "year": 1998, "subjects": ["Courtship--Fiction"]},
        {"document_id": "b18", "merged_into": "b17"},
        {"document_id": "b19", "suppressed": true}
    ])),
    responses(
        (status = 200, description = "Committed", body = AcceptedResponse),
        (status = 409, description = "The merges would form a cycle", body = Problem,
            content_type = "application/problem+json"),
        CommonErrorResponses, AuthErrorResponses, BodyErrorResponses, ServerErrorResponses,
    )
)]
pub async fn post_documents(
    State(app): State<Arc<App>>,
    Authorized { catalog, principal, .. }: Authorized<Editor>,
    request: Request,
) -> Result<Json<AcceptedResponse>, Problem> {
    let (parts, body) = request.into_parts();
    let body = body::read_body(&parts.headers, body, BodyLimit::Authenticated).await?;
    let patches = body::parse(body, |body: &[u8]| body::parse_objects(body, RecordRequest::into_patch)).await?;
    if !patches.iter().all(RecordPatch::is_staff_edit) {
        principal.require(Role::Manager, &catalog.name)?;
    }
    let accepted = patches.len();
    app.apply_change(&catalog, &principal, CatalogChange::Records(patches)).await?;
    Ok(Json(AcceptedResponse { accepted }))
}
