//! The list of rules, and the forms that add and remove them.

use askama::Template;
use axum::response::Response;
use serde::Deserialize;

use super::page_context::{PageContext, Pagination};
use super::responses::{download_csv, render_page};
use super::submission::Submission;
use crate::base::day::Day;
use crate::base::format;
use crate::catalog::audit::CatalogChange;
use crate::catalog::{MAX_RULES, Rule, RuleAudit, RuleChange, RuleKind, check_stored_id, normalize_text};
use crate::http::Problem;
use crate::http::access::Editor;
use crate::http::body::with_field_name;
use crate::reports::csv;
use crate::reports::rules::RuleRow;

const PAGE_SIZE: usize = 200;

#[derive(Template)]
#[template(path = "http/admin/templates/rules.html")]
struct RulesPage<'a> {
    page: &'a PageContext,
    rules: Vec<RuleRow<'a>>,
    paging: Pagination,
}

pub async fn show_page(page: PageContext) -> Response {
    let render = async {
        let all = page.app.list_rules(&page.catalog).await?;
        let paging = Pagination { total: all.len(), ..Pagination::new(&page, PAGE_SIZE, MAX_RULES as u32) };
        let newest = all.iter().rev().skip(paging.offset()).take(PAGE_SIZE);
        let rules = newest.map(|rule| RuleRow::new(&page.catalog.cache.read(), rule)).collect();
        render_page(&RulesPage { page: &page, rules, paging })
    };
    page.respond(render).await
}

pub async fn download_rules(page: PageContext) -> Response {
    let render = async {
        let all = page.app.list_rules(&page.catalog).await?;
        Ok(download_csv(&format!("{}-rules", page.catalog.name), |output| csv::rules::write_rules(all, output)))
    };
    page.respond(render).await
}

#[derive(Deserialize)]
pub struct RuleForm {
    document_id: String,
    /// The submit button sets one of these two.
    block: Option<String>,
    pick: Option<String>,
    #[serde(default)]
    note: String,
    #[serde(default)]
    undo: bool,
    /// The page to return to, unless that is the record's.
    back: Option<String>,
}

impl RuleForm {
    fn to_change(&self, key_name: &str) -> Result<RuleChange, String> {
        let rule = Rule::from_fields(&self.document_id, self.block.as_deref(), self.pick.as_deref())?;
        with_field_name("the id", check_stored_id(&rule.document).and_then(|()| check_stored_id(&rule.other)))?;
        let note = with_field_name("the note", normalize_text(&self.note))?.unwrap_or_default();
        Ok(if self.undo {
            RuleChange::Remove(rule)
        } else {
            RuleChange::Add(rule, RuleAudit { note, day: Day::today(), key_name: key_name.into() })
        })
    }
}

pub async fn change_rule(Submission { page, principal, form, .. }: Submission<Editor, RuleForm>) -> Response {
    let render = async {
        let change = form.to_change(&principal.name).map_err(Problem::bad_request)?;
        let entry = page.app.apply_change(&page.catalog, &principal, CatalogChange::Rules(vec![change])).await?;
        let back = form.back.unwrap_or_else(|| page.build_path("/document", &[("id", &form.document_id)]));
        Ok(page.redirect_with_notice(&back, entry))
    };
    page.respond(render).await
}
