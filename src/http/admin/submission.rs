//! The extractor of the dashboard's forms.

use std::marker::PhantomData;
use std::sync::Arc;

use axum::Form;
use axum::body::Bytes;
use axum::extract::{FromRequest, FromRequestParts, Request};
use axum::response::Response;
use serde::de::DeserializeOwned;

use super::page_context::PageContext;
use crate::http::access::{Principal, RequiredRole};
use crate::http::{App, Problem};

/// A form with a valid CSRF token, from a key that has the role `R`.
pub struct Submission<R, T> {
    pub page: PageContext,
    pub principal: Arc<Principal>,
    pub form: T,
    role: PhantomData<R>,
}

impl<R: RequiredRole, T: DeserializeOwned + Send> FromRequest<Arc<App>> for Submission<R, T> {
    type Rejection = Response;

    async fn from_request(request: Request, app: &Arc<App>) -> Result<Self, Response> {
        let (mut parts, body) = request.into_parts();
        let page = PageContext::from_request_parts(&mut parts, app).await?;
        let parse = async {
            page.session.require(R::ROLE, &page.catalog.name)?;
            let body = Bytes::from_request(Request::from_parts(parts.clone(), body), app).await;
            let body = body.map_err(|rejection| Problem::new(rejection.status(), rejection.body_text()))?;
            let token = form_urlencoded::parse(&body)
                .find(|(name, _)| name == "token")
                .map_or_default(|(_, token)| token.into_owned());
            let principal = page.session.check_form(&parts.headers, &token)?;
            let form = Form::from_request(Request::from_parts(parts, body.into()), app).await;
            Ok((principal, form.map_err(|rejection| Problem::bad_request(rejection.body_text()))?))
        };
        let (principal, Form(form)) = parse.await.map_err(|problem| page.render_error_page(problem))?;
        Ok(Self { page, principal, form, role: PhantomData })
    }
}
