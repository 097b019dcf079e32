use askama::Template;
use axum::response::Response;

use super::page_context::PageContext;
use super::plots::BarChart;
use super::responses::render_page;
use crate::base::format::{self, compute_ratio};
use crate::recommend::coview::SignificanceTest;
use crate::reports::overview::{Overview, RECENT_DAYS};

#[derive(Template)]
#[template(path = "http/admin/templates/overview.html")]
struct OverviewPage<'a> {
    page: &'a PageContext,
    overview: &'a Overview,
    chart: Option<BarChart>,
}

impl OverviewPage<'_> {
    /// Each test with its lists, and the votes for and against its entries.
    fn test_rows(&self) -> Vec<(&'static str, u64, i64, i64)> {
        SignificanceTest::ALL
            .iter()
            .map(|&test| {
                let lists = self.overview.summary.lists_by_test.get(&test).copied().unwrap_or(0);
                let votes = self.overview.votes_by_test.iter().find(|votes| votes.test == test.name());
                (test.title(), lists, votes.map_or(0, |votes| votes.up), votes.map_or(0, |votes| votes.down))
            })
            .collect()
    }

    /// The rows of the LSD paper's table 5, each with its share of the works viewed.
    fn fit_count_rows(&self) -> [(&'static str, u64, Option<f64>); 7] {
        let (viewed, fit_counts) = (self.overview.summary.documents_viewed, self.overview.summary.lsd_models);
        let modelled = fit_counts.untestable + fit_counts.fits + fit_counts.rejected;
        [
            ("Viewed", viewed),
            ("Viewed together with others", modelled + fit_counts.no_model + fit_counts.too_few_neighbours),
            ("Enough neighbours for LSD", modelled + fit_counts.no_model),
            ("With a model", modelled),
            ("… that fits", fit_counts.fits),
            ("… that is rejected", fit_counts.rejected),
            ("… with too few classes to test", fit_counts.untestable),
        ]
        .map(|(label, documents)| (label, documents, compute_ratio(documents as f64, viewed as f64)))
    }
}

pub async fn show_page(page: PageContext) -> Response {
    let render = async {
        let overview = page.app.load_overview(&page.catalog, page.session.is_admin()).await?;
        render_page(&OverviewPage { page: &page, overview: &overview, chart: BarChart::new(&overview.views_by_day) })
    };
    page.respond(render).await
}
