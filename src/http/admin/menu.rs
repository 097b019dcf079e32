//! The dashboard's pages, and the role that each takes.

use crate::http::access::Principal;
use crate::settings::Role;

pub struct MenuItem {
    /// After `/admin`.
    pub path: &'static str,
    pub label: &'static str,
    pub role: Role,
}

pub const MENU: [MenuItem; 13] = [
    MenuItem { path: "", label: "Overview", role: Role::Viewer },
    MenuItem { path: "/document", label: "Records", role: Role::Viewer },
    MenuItem { path: "/rules", label: "Rules", role: Role::Viewer },
    MenuItem { path: "/trends", label: "Popular", role: Role::Viewer },
    MenuItem { path: "/report", label: "Report", role: Role::Viewer },
    MenuItem { path: "/quality", label: "Quality", role: Role::Viewer },
    MenuItem { path: "/experiments", label: "Experiments", role: Role::Viewer },
    MenuItem { path: "/audit", label: "Audit trail", role: Role::Viewer },
    MenuItem { path: "/box", label: "Box", role: Role::Viewer },
    MenuItem { path: "/imports", label: "Imports", role: Role::Manager },
    MenuItem { path: "/settings", label: "Settings", role: Role::Manager },
    MenuItem { path: "/keys", label: "Keys", role: Role::Manager },
    MenuItem { path: "/setup", label: "Set-up", role: Role::Manager },
];

/// Returns the role that any request for `path` takes. A form may take a higher one.
pub fn find_required_role(path: &str) -> Role {
    let page = path.trim_prefix("/admin");
    MENU.iter().rfind(|item| page.starts_with(item.path)).map_or(Role::Viewer, |item| item.role)
}

/// Returns the catalogue that `query` selects.
pub fn find_catalog_name(query: &str) -> Option<String> {
    form_urlencoded::parse(query.as_bytes()).find(|(name, _)| name == "catalog").map(|(_, catalog)| catalog.into())
}

pub fn may_open(principal: &Principal, path_and_query: &str) -> bool {
    let (path, query) = path_and_query.split_once('?').unwrap_or((path_and_query, ""));
    let role = find_required_role(path);
    find_catalog_name(query).map_or(principal.role.includes(role), |catalog| principal.require(role, &catalog).is_ok())
}
