//! Dashboard sessions. A cookie is valid while it is in the database, and while the key that signed it is.

use std::sync::Arc;

use askama::Template;
use axum::Form;
use axum::extract::rejection::FormRejection;
use axum::extract::{FromRequestParts, State};
use axum::http::request::Parts;
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Redirect, Response};
use chrono::{TimeDelta, Utc};
use serde::Deserialize;

use super::notice::{self, Notice};
use super::responses::{ErrorPage, find_root, render};
use crate::base::secret::Credential;
use crate::http::access::{KeySource, Principal};
use crate::http::{App, Problem};
use crate::settings::Role;

const LIFETIME: TimeDelta = TimeDelta::hours(12);

pub struct Session {
    /// `None` for a guest of the demo, who has read-only access.
    pub holder: Option<Arc<Principal>>,
    /// The CSRF token for every form. It is derived from the key, so a tab from before the last sign-in still works.
    pub form_token: Option<String>,
    /// The relative path from the page to the service's root.
    pub root: String,
}

impl Session {
    /// A guest may see every page.
    pub fn role(&self) -> Role {
        self.holder.as_ref().map_or(Role::Admin, |principal| principal.role)
    }

    pub fn is_admin(&self) -> bool {
        self.role() == Role::Admin
    }

    pub fn can_view(&self, catalog: &str) -> bool {
        self.require(Role::Viewer, catalog).is_ok()
    }

    pub fn require(&self, role: Role, catalog: &str) -> Result<(), Problem> {
        self.holder.as_ref().map_or(Ok(()), |principal| principal.require(role, catalog))
    }

    /// Verifies the CSRF `token`, and returns the principal who submitted the form.
    pub fn check_form(&self, headers: &HeaderMap, token: &str) -> Result<Arc<Principal>, Problem> {
        reject_cross_site(headers)?;
        let principal = self.holder.clone().filter(|_| {
            self.form_token
                .as_ref()
                .is_some_and(|expected| blake3::hash(token.as_bytes()) == blake3::hash(expected.as_bytes()))
        });
        principal
            .ok_or_else(|| Problem::new(StatusCode::FORBIDDEN, "this form is out of date; go back and reload the page"))
    }
}

fn reject_cross_site(headers: &HeaderMap) -> Result<(), Problem> {
    if headers.get("sec-fetch-site").is_some_and(|site| site != "same-origin") {
        return Err(Problem::new(StatusCode::FORBIDDEN, "forms are accepted only from the dashboard itself"));
    }
    Ok(())
}

fn sign_for(app: &App, principal: &Principal, text: &str) -> blake3::Hash {
    app.signing_key.derive_subkey(principal.key_hash.as_bytes()).sign(text.as_bytes())
}

/// Browsers share cookies between the ports of a host, so each installation needs its own name.
fn get_cookie_name(app: &App) -> String {
    format!("alsoviewed_{:.8}", app.signing_key.sign(app.installation_id.as_bytes()).to_hex())
}

/// Returns the principal and the stored hash of each cookie with a valid signature.
fn verify_cookies(app: &App, headers: &HeaderMap) -> Vec<(Arc<Principal>, [u8; 32])> {
    let (name, keys) = (get_cookie_name(app), app.keys.load());
    let all =
        headers.get_all(header::COOKIE).iter().filter_map(|line| line.to_str().ok()).flat_map(|line| line.split(';'));
    let verify = |cookie: &str| {
        let (random, signature) = cookie.trim().strip_prefix(&name)?.strip_prefix('=')?.split_once('.')?;
        let signature = blake3::Hash::from_hex(signature).ok()?;
        let principal = keys.iter().find(|principal| sign_for(app, principal, random) == signature)?;
        Some((principal.clone(), blake3::hash(random.as_bytes()).into()))
    };
    all.filter_map(verify).collect()
}

fn check_dashboard_role(principal: Arc<Principal>) -> Result<Arc<Principal>, Problem> {
    let error = || Problem::new(StatusCode::FORBIDDEN, "an ingest key can only add events to its own catalog");
    principal.role.includes(Role::Viewer).then_some(principal).ok_or_else(error)
}

async fn authenticate_request(app: &App, request: &Parts) -> Result<Option<Arc<Principal>>, Problem> {
    for (principal, hash) in verify_cookies(app, &request.headers) {
        if app.with_database(app.store.is_signed_in(&hash)).await? {
            return Ok(Some(principal));
        }
    }
    match app.authenticate_bearer(request).and_then(check_dashboard_role) {
        Err(problem) if problem.status() == StatusCode::UNAUTHORIZED => Ok(None),
        other => other.map(Some),
    }
}

impl FromRequestParts<Arc<App>> for Session {
    type Rejection = Response;

    async fn from_request_parts(parts: &mut Parts, app: &Arc<App>) -> Result<Self, Response> {
        let root = find_root(&parts.uri);
        let principal =
            authenticate_request(app, parts).await.map_err(|problem| ErrorPage::new(&root, problem).into_response())?;
        if principal.is_none() && !(app.settings.is_demo && parts.method.is_safe()) {
            // A form cannot be resubmitted, so the sign-in returns to the page that contained it.
            let referrer = parts.headers.get(header::REFERER).and_then(|page| page.to_str().ok()).unwrap_or_default();
            let path_end = referrer.find('?').unwrap_or(referrer.len());
            let form_page = referrer[..path_end].rfind("/admin").map(|start| &referrer[start..]);
            let form_page = notice::add_to_path(form_page.unwrap_or("/admin"), Notice::Unsaved);
            let page = match parts.uri.path_and_query().filter(|_| parts.method.is_safe()) {
                Some(page) => LoginPage { root: &root, error: None, next: page.as_str() },
                None => LoginPage {
                    root: &root,
                    error: Some("your change was not saved. Sign in, and make it again"),
                    next: &form_page,
                },
            };
            return Err(render(StatusCode::UNAUTHORIZED, &page));
        }
        let form_token = principal.as_ref().map(|principal| sign_for(app, principal, "form").to_string());
        Ok(Self { holder: principal, form_token, root })
    }
}

/// Redirects to `page`, a dashboard path from the service's root. Any other value redirects to the overview.
pub fn redirect_to_page(page: &str) -> Redirect {
    let is_dashboard_path = page.starts_with("/admin") && page.bytes().all(|byte| byte.is_ascii_graphic());
    Redirect::to(&format!("..{}", if is_dashboard_path { page } else { "/admin" }))
}

#[derive(Template)]
#[template(path = "http/admin/templates/login.html")]
struct LoginPage<'a> {
    root: &'a str,
    /// The requested page.
    next: &'a str,
    error: Option<&'a str>,
}

#[derive(Deserialize)]
pub struct LoginForm {
    key: String,
    #[serde(default)]
    next: String,
}

pub async fn sign_in(
    State(app): State<Arc<App>>,
    request: Parts,
    form: Result<Form<LoginForm>, FormRejection>,
) -> Result<Response, ErrorPage> {
    let Form(login) = form.map_err(|rejection| Problem::new(rejection.status(), rejection.body_text()))?;
    reject_cross_site(&request.headers)?;
    let principal = match app
        .authenticate(&request, login.key.as_bytes(), KeySource::Form)
        .and_then(check_dashboard_role)
    {
        Ok(principal) => principal,
        Err(problem) => {
            let page =
                render(problem.status(), &LoginPage { root: "../", error: Some(&problem.detail), next: &login.next });
            return Ok((problem.headers(), page).into_response());
        }
    };
    end_sessions(&app, &request.headers).await?;
    let random = Credential::generate();
    app.with_database(app.store.sign_in(blake3::hash(random.expose().as_bytes()).as_bytes(), Utc::now() + LIFETIME))
        .await?;
    let value = format!("{}.{}", random.expose(), sign_for(&app, &principal, random.expose()));
    // The page may have been left open by someone with another catalogue or role.
    let next = if super::menu::may_open(&principal, &login.next) { &login.next } else { "/admin" };
    Ok((build_cookie_header(&app, &request.headers, &value, LIFETIME), redirect_to_page(next)).into_response())
}

/// Needs no CSRF token, so it works from any tab. Cross-site forms carry no cookie.
pub async fn sign_out(State(app): State<Arc<App>>, headers: HeaderMap) -> Result<Response, ErrorPage> {
    reject_cross_site(&headers)?;
    end_sessions(&app, &headers).await?;
    Ok((build_cookie_header(&app, &headers, "", TimeDelta::zero()), redirect_to_page("/admin")).into_response())
}

async fn end_sessions(app: &App, headers: &HeaderMap) -> Result<(), Problem> {
    for (_, hash) in verify_cookies(app, headers) {
        app.with_database(app.store.sign_out(&hash)).await?;
    }
    Ok(())
}

/// With no `Path`, the browser scopes the cookie to `/admin` under whatever sub-path it used. `Lax` lets a
/// link from another site work, and no GET request changes anything.
fn build_cookie_header(
    app: &App,
    request: &HeaderMap,
    value: &str,
    lifetime: TimeDelta,
) -> [(header::HeaderName, String); 1] {
    let https = request.get(header::ORIGIN).is_some_and(|origin| origin.as_bytes().starts_with(b"https:"));
    let secure = if https { "; Secure" } else { "" };
    [(
        header::SET_COOKIE,
        format!("{}={value}; Max-Age={}; HttpOnly; SameSite=Lax{secure}", get_cookie_name(app), lifetime.num_seconds()),
    )]
}
