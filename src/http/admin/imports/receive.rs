//! Streams an upload into a temporary file, and starts its process.

use std::collections::BTreeMap;
use std::time::Duration;

use axum::extract::multipart::{Field, MultipartError};
use axum::extract::{FromRequest, Multipart, Request};
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use tokio::io::{AsyncWriteExt, BufWriter};

use super::options::collect_options;
use super::parse_kind;
use crate::base::format::pluralize;
use crate::catalog::truncate_text;
use crate::http::Problem;
use crate::http::admin::page_context::PageContext;
use crate::http::admin::session::redirect_to_page;
use crate::http::upload_process::{MAX_CONCURRENT_UPLOADS, SpooledFile, UploadArguments};
use crate::store::NewImport;

pub const MAX_UPLOAD_BYTES: u64 = 4 << 30;
pub const TOO_LARGE: &str = "the files are over the limit of 4 GiB. Compress them, or send them in parts";
const MAX_PART_COUNT: usize = 1_100;
const MAX_TEXT_BYTES: usize = 4_096;
const MAX_NAME_BYTES: usize = 200;
/// The upload fails after this long without a byte.
const IDLE_TIMEOUT: Duration = Duration::from_secs(60);

pub async fn receive_upload(page: PageContext, request: Request) -> Response {
    page.respond(receive_form(&page, request)).await
}

async fn read_with_timeout<T>(read: impl Future<Output = Result<T, MultipartError>>) -> Result<T, Problem> {
    let result = tokio::time::timeout(IDLE_TIMEOUT, read).await;
    let result =
        result.map_err(|_| Problem::new(StatusCode::REQUEST_TIMEOUT, "the upload stalled; send the files again"))?;
    result.map_err(|error| {
        Problem::new(error.status(), format!("the upload broke off; send the files again ({})", error.body_text()))
    })
}

async fn read_text(mut field: Field<'_>) -> Result<String, Problem> {
    let mut bytes = Vec::new();
    while let Some(chunk) = read_with_timeout(field.chunk()).await? {
        bytes.extend(chunk);
        if bytes.len() > MAX_TEXT_BYTES {
            return Err(Problem::bad_request(format!("an option is over the limit of {MAX_TEXT_BYTES} bytes")));
        }
    }
    Ok(String::from_utf8_lossy_owned(bytes))
}

async fn receive_form(page: &PageContext, request: Request) -> Result<Response, Problem> {
    let (app, headers, kind) = (&page.app, request.headers().clone(), parse_kind(page));
    let too_large = || Problem::new(StatusCode::PAYLOAD_TOO_LARGE, TOO_LARGE);
    let content_length =
        headers.get(header::CONTENT_LENGTH).and_then(|length| length.to_str().ok()?.parse::<u64>().ok());
    // The allowance is for the form's other fields.
    if content_length.is_some_and(|length| length > MAX_UPLOAD_BYTES + (1 << 20)) {
        return Err(too_large());
    }
    let mut form =
        Multipart::from_request(request, app).await.map_err(|rejection| Problem::bad_request(rejection.body_text()))?;
    // The token is the form's first field, so no file is read without it.
    let token_field =
        read_with_timeout(form.next_field()).await?.ok_or_else(|| Problem::bad_request("the form is empty"))?;
    let principal = page.session.check_form(&headers, &read_text(token_field).await?)?;
    let permit = app.upload_permits.clone().try_acquire_owned().map_err(|_| {
        Problem::new(
            StatusCode::TOO_MANY_REQUESTS,
            format!("{} are in progress; finish or abandon one first", pluralize(MAX_CONCURRENT_UPLOADS, "upload")),
        )
    })?;

    // The system's temporary directory may be in memory.
    let directory =
        if app.settings.database_url.is_none() { app.settings.data_dir.clone() } else { std::env::temp_dir() };
    let storage_error =
        |error| Problem::new(StatusCode::INSUFFICIENT_STORAGE, format!("the server cannot store the files: {error}"));
    let spool = tokio::fs::File::from_std(tempfile::tempfile_in(directory).map_err(storage_error)?);
    let (mut spool, mut files, mut values, mut length) =
        (BufWriter::with_capacity(1 << 20, spool), Vec::new(), BTreeMap::new(), 0);
    for part_count in 0.. {
        let Some(mut field) = read_with_timeout(form.next_field()).await? else { break };
        let (field_name, start) = (field.name().unwrap_or_default().to_owned(), length);
        if part_count == MAX_PART_COUNT {
            return Err(Problem::bad_request("there are over a thousand files; pack them into one .zip"));
        }
        let Some(name) = field.file_name().map(|name| truncate_text(name, MAX_NAME_BYTES).ok().flatten()) else {
            values.insert(field_name, read_text(field).await?);
            continue;
        };
        while let Some(chunk) = read_with_timeout(field.chunk()).await? {
            length += chunk.len() as u64;
            if length > MAX_UPLOAD_BYTES {
                return Err(too_large());
            }
            spool.write_all(&chunk).await.map_err(storage_error)?;
        }
        // An empty file input is sent without a name.
        files.extend(name.map(|name| SpooledFile { name, range: start..length, is_items: field_name == "items" }));
    }
    spool.flush().await.map_err(storage_error)?;

    let file_names: Vec<_> = files.iter().filter(|file| !file.is_items).map(|file| file.name.clone()).collect();
    if file_names.is_empty() {
        return Err(Problem::bad_request("no file was chosen"));
    }
    let (catalog, options) =
        (page.catalog.cache.catalog_id()?, collect_options(kind, |name| values.get(name).map(String::as_str)));
    let new_import = NewImport { actor: &principal.name, kind: kind.name(), file_names: &file_names };
    let import = app.with_database(app.store.begin_upload(catalog, &new_import, &options)).await?;
    let arguments = UploadArguments {
        target: app.store.target().clone(),
        secret: app.credentials.secret.expose().into(),
        catalog,
        import,
        kind: kind.name().into(),
        actor: principal.name.clone(),
        files,
    };
    tokio::spawn(app.clone().run_upload_process(arguments, spool.into_inner().into_std().await, permit));
    Ok(redirect_to_page(&page.build_path("/imports", &[("id", &import.0.to_string())])).into_response())
}
