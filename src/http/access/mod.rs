//! Authentication and authorization by key.

mod failure_limiter;
mod keyring;

use std::marker::PhantomData;
use std::sync::Arc;

use axum::extract::FromRequestParts;
use axum::http::request::Parts;
use axum::http::{StatusCode, header};
pub use failure_limiter::AuthFailureLimiter;
pub use keyring::{Keyring, Principal};

use super::server::PeerAddress;
use super::{App, Problem, ServedCatalog};
use crate::settings::Role;

/// Where a key was submitted.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum KeySource {
    Form,
    Header,
}

impl App {
    /// The subnet that sent `request`, after any trusted proxies.
    pub(super) fn resolve_client_subnet(&self, request: &Parts) -> [u8; 16] {
        let hops: Vec<_> =
            request.headers.get_all("x-forwarded-for").iter().filter_map(|line| line.to_str().ok()).collect();
        let client = |&PeerAddress(peer)| {
            self.catalogs[0]
                .current
                .load()
                .request_filter
                .resolve_client(peer, (!hops.is_empty()).then(|| hops.join(",")).as_deref())
        };
        request.extensions.get().map(client).map_or([0; 16], |client| client.subnet_prefix())
    }

    pub(super) fn authenticate(
        &self,
        request: &Parts,
        key: &[u8],
        key_source: KeySource,
    ) -> Result<Arc<Principal>, Problem> {
        let address = || self.resolve_client_subnet(request);
        let (key, failure_limiter) = (blake3::hash(key.trim_ascii()), &self.failure_limiter);
        match self.keys.load().find(&key) {
            Some(principal) if failure_limiter.allow_valid_key(address) => Ok(principal),
            None if failure_limiter.allow_invalid_key(address(), (key_source == KeySource::Header).then_some(key)) => {
                Err(Problem::new(StatusCode::UNAUTHORIZED, "the key is not valid"))
            }
            _ => Err(Problem::new(
                StatusCode::TOO_MANY_REQUESTS,
                "too many wrong keys came from this address; try again in a minute",
            )
            .with_retry_after(failure_limiter::WINDOW)),
        }
    }

    /// Returns the principal for the request's bearer key.
    pub(super) fn authenticate_bearer(&self, request: &Parts) -> Result<Arc<Principal>, Problem> {
        let value = request.headers.get(header::AUTHORIZATION).map_or(&[][..], |value| value.as_bytes());
        match value.split_at_checked(7).filter(|(scheme, _)| scheme.eq_ignore_ascii_case(b"bearer ")) {
            Some((_, key)) => self.authenticate(request, key, KeySource::Header),
            None => Err(Problem::new(StatusCode::UNAUTHORIZED, "a key is needed, as `Authorization: Bearer KEY`")),
        }
    }

    /// Returns the catalogue in the path and the caller. Fails unless the caller's key grants `role` there.
    pub(super) fn authorize(
        &self,
        request: &Parts,
        role: Role,
    ) -> Result<(Arc<ServedCatalog>, Arc<Principal>), Problem> {
        let (catalog, principal) = (self.find_catalog_in_path(request.uri.path())?, self.authenticate_bearer(request)?);
        principal.require(role, &catalog.name).map(|()| (catalog, principal))
    }
}

/// Names a role in a handler's signature, so that no handler can omit the check.
pub trait RequiredRole {
    const ROLE: Role;
}

macro_rules! declare_required_roles {
    ($($role:ident),*) => {$(
        pub struct $role;

        impl RequiredRole for $role {
            const ROLE: Role = Role::$role;
        }
    )*};
}

declare_required_roles!(Viewer, Editor, Manager);

/// Extracts the catalogue in the path and the caller, whose key must grant the role `R` there.
pub struct Authorized<R> {
    pub catalog: Arc<ServedCatalog>,
    pub principal: Arc<Principal>,
    role: PhantomData<R>,
}

impl<R: RequiredRole> FromRequestParts<Arc<App>> for Authorized<R> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, app: &Arc<App>) -> Result<Self, Problem> {
        app.authorize(parts, R::ROLE).map(|(catalog, principal)| Self { catalog, principal, role: PhantomData })
    }
}
