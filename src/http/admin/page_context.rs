//! The per-request context of dashboard pages: the session, the selected catalogue, and link building.

use std::sync::Arc;

use axum::extract::FromRequestParts;
use axum::http::Uri;
use axum::http::request::Parts;
use axum::response::{IntoResponse, Response};

use super::menu::{self, MENU, MenuItem};
use super::notice::{self, Notice};
use super::responses::ErrorPage;
use super::session::{Session, redirect_to_page};
use crate::http::api::query::QueryParameters;
use crate::http::{App, Problem, ServedCatalog};
use crate::settings::Role;

/// The session of a signed-in request, and the catalogue that `?catalog=` selects.
pub struct PageContext {
    pub app: Arc<App>,
    pub session: Session,
    pub catalog: Arc<ServedCatalog>,
    /// What the previous form has done.
    pub notice: Option<String>,
    uri: Uri,
}

impl PageContext {
    /// Returns the response of `future`, or an error page with a link back to this catalogue.
    pub async fn respond(&self, future: impl Future<Output = Result<Response, Problem>>) -> Response {
        future.await.unwrap_or_else(|problem| self.render_error_page(problem))
    }

    pub fn render_error_page(&self, problem: Problem) -> Response {
        ErrorPage { root: self.session.root.clone(), home: self.link(""), problem }.into_response()
    }

    pub fn query(&self) -> QueryParameters<'_> {
        QueryParameters::parse_form(self.uri.query())
    }

    pub fn can_edit(&self) -> bool {
        self.session.role().includes(Role::Editor)
    }

    pub fn can_manage(&self) -> bool {
        self.session.role().includes(Role::Manager)
    }

    /// Lists the pages that take exactly `role`, if the session has it.
    pub fn list_menu_items(&self, role: Role) -> Vec<&'static MenuItem> {
        MENU.iter().filter(|item| item.role == role && self.session.role().includes(role)).collect()
    }

    /// Redirects to `path`, which is from the service's root, with `notice` at its top.
    pub fn redirect_with_notice(&self, path: &str, notice: impl Into<Notice>) -> Response {
        redirect_to_page(&notice::add_to_path(path, notice.into())).into_response()
    }

    async fn describe_notice(&self, notice: Notice) -> Option<String> {
        match notice {
            Notice::Changed(id) => {
                let entry = self.app.read_catalog(&self.catalog, |reader| Box::pin(reader.load_audit_entry(id))).await;
                Some(entry.ok()??.summary)
            }
            Notice::Unchanged => Some("Nothing needed changing: it was so already.".into()),
            Notice::Unsaved => {
                Some("Your last change was not saved, because you were not signed in. Make it again.".into())
            }
        }
    }

    /// The catalogues that the session may view.
    pub fn visible_catalogs(&self) -> Vec<&str> {
        self.app
            .catalogs
            .iter()
            .map(|catalog| catalog.name.as_str())
            .filter(|name| self.session.can_view(name))
            .collect()
    }

    /// The request's path and query, relative to the service's root.
    pub fn current_path(&self) -> String {
        notice::remove_from_path(self.uri.path_and_query().map_or("/admin", |page| page.as_str()))
    }

    /// Returns the link to this page for another `catalog`.
    pub fn link_to_catalog(&self, catalog: &str) -> String {
        format!("{}{}?catalog={catalog}", self.session.root, &self.uri.path()[1..])
    }

    pub fn link(&self, page: &str) -> String {
        self.link_with(page, &[])
    }

    pub fn link_with(&self, page: &str, parameters: &[(&str, &str)]) -> String {
        format!("{}{}", self.session.root, &self.build_path(page, parameters)[1..])
    }

    /// Returns the path of `page` from the service's root. Empty parameters are omitted.
    pub fn build_path(&self, page: &str, parameters: &[(&str, &str)]) -> String {
        let mut query = form_urlencoded::Serializer::new(String::new());
        query
            .append_pair("catalog", &self.catalog.name)
            .extend_pairs(parameters.iter().filter(|(_, value)| !value.is_empty()));
        format!("/admin{page}?{}", query.finish())
    }

    pub fn link_to_document(&self, id: &str) -> String {
        self.link_with("/document", &[("id", id)])
    }
}

impl FromRequestParts<Arc<App>> for PageContext {
    type Rejection = Response;

    async fn from_request_parts(parts: &mut Parts, app: &Arc<App>) -> Result<Self, Response> {
        let session = Session::from_request_parts(parts, app).await?;
        let first = app.catalogs.iter().find(|catalog| session.can_view(&catalog.name)).unwrap_or(&app.catalogs[0]);
        let mut page = Self {
            catalog: first.current.load_full(),
            app: app.clone(),
            session,
            notice: None,
            uri: parts.uri.clone(),
        };
        let query = parts.uri.query().unwrap_or_default();
        let name = menu::find_catalog_name(query).unwrap_or_else(|| first.name.clone());
        let requested = page
            .session
            .require(menu::find_required_role(parts.uri.path()), &name)
            .and_then(|()| app.find_catalog(&name));
        page.catalog = requested.map_err(|problem| page.render_error_page(problem))?;
        if let Some(notice) = Notice::from_query(query) {
            page.notice = page.describe_notice(notice).await;
        }
        Ok(page)
    }
}

/// One page of a longer list.
pub struct Pagination {
    pub number: usize,
    pub size: usize,
    /// The number of items on all pages.
    pub total: usize,
}

impl Pagination {
    /// Reads the page's number from the query. Anything but a number up to `max_number` means the first page.
    pub fn new(page: &PageContext, size: usize, max_number: u32) -> Self {
        Self {
            number: page.query().get_number("page", 1..=max_number).ok().flatten().unwrap_or(1) as usize,
            size,
            total: 0,
        }
    }

    pub fn offset(&self) -> usize {
        (self.number - 1) * self.size
    }

    /// Returns the label and link of the previous and next page, where they exist.
    pub fn build_adjacent_links(&self, page: &PageContext) -> Vec<(&'static str, String)> {
        let others = form_urlencoded::parse(page.uri.query().unwrap_or_default().as_bytes())
            .filter(|(name, _)| name != "page" && name != super::notice::PARAMETER);
        let link = |number: usize| {
            format!(
                "?{}",
                form_urlencoded::Serializer::new(String::new())
                    .extend_pairs(others.clone())
                    .append_pair("page", &number.to_string())
                    .finish()
            )
        };
        let previous = (self.number > 1).then(|| ("Previous page", link(self.number - 1)));
        previous
            .into_iter()
            .chain((self.number * self.size < self.total).then(|| ("Next page", link(self.number + 1))))
            .collect()
    }
}
