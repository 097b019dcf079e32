//! Impressions, clicks and votes, as the widget sends them.

use std::collections::BTreeSet;
use std::sync::Arc;

use axum::Json;
use axum::extract::{Request, State};
use chrono::Utc;
use serde::Deserialize;
use utoipa::ToSchema;

use super::fields::Id;
use super::parameters::CatalogPath;
use super::responses::{BodyErrorResponses, CommonErrorResponses, PageErrorResponses, ServerErrorResponses};
use super::visitor::{ACCEPTED, ALREADY_VOTED, NOT_LISTED, PageResponse, identify_visitor, respond_ignored};
use crate::catalog::Field;
use crate::http::body::{self, BodyLimit};
use crate::http::{App, Problem, ServedCatalog};
use crate::ingest::{QuotaKey, Visitor};
use crate::recommend::recommender::{Recommendation, RecommendationQuery};
use crate::recommend::{EntryKind, ListKind, SourceKind};
use crate::store::{DailyTotal, FeedbackCounter, InboxMessage, MessageBatch, Vote};

#[derive(Clone, Copy, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
#[schema(as = Kind)]
enum FeedbackKind {
    /// The box was shown.
    Impression,
    /// More of its entries were shown. That counts for the parts in `shown`, but is not another box.
    More,
    Click,
    /// A link's context menu was opened. Not a click, but the view that may follow is left out.
    Menu,
    VoteUp,
    VoteDown,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(as = Signal)]
struct FeedbackRequest<'a> {
    kind: FeedbackKind,
    /// The record whose page holds the box.
    #[serde(borrow)]
    document_id: Option<Id<'a>>,
    /// Instead of `document_id`, for any other list. It takes no votes.
    list: Option<ListKind>,
    /// The entry. Needed for every kind but `impression` and `more`.
    #[serde(borrow)]
    recommended_id: Option<Id<'a>>,
    /// The parts of the box that an impression showed. Tested entries alone, unless given.
    #[schema(value_type = Option<Vec<SourceKind>>)]
    shown: Option<BTreeSet<SourceKind>>,
    token: Option<String>,
}

/// Report an impression, a click or a vote
///
/// Kept as daily totals for each part of the box, and votes also for each pair and test. An address has
/// one vote on a pair of works in two days, and a second is answered with `already_voted`. A document that the visitor
/// reaches through the box stays out of that visit's basket.
#[utoipa::path(post, path = "/v1/catalogs/{catalog}/feedback", operation_id = "feedback", tag = "pages", params(CatalogPath),
    request_body(content = FeedbackRequest, example = json!({"kind": "click", "document_id": "b16", "recommended_id": "b17"})),
    responses(
        (status = 200, description = "Accepted, or ignored for the reason given", body = PageResponse),
        CommonErrorResponses, PageErrorResponses, BodyErrorResponses, ServerErrorResponses,
    )
)]
pub async fn post_feedback(State(app): State<Arc<App>>, request: Request) -> Result<Json<PageResponse>, Problem> {
    let (parts, body) = request.into_parts();
    let catalog = &app.find_catalog_in_path(parts.uri.path())?;
    let body = body::read_body(&parts.headers, body, BodyLimit::Anonymous).await?;
    let feedback: FeedbackRequest = body::parse_single_object(&body)?;
    let document =
        feedback.document_id.map(|document| document.parse("document_id")).transpose().map_err(Problem::bad_request)?;
    if document.is_some() == feedback.list.is_some() {
        return Err(Problem::bad_request("either document_id or list is needed, and not both"));
    }
    let recommended =
        feedback.recommended_id.map(|id| id.parse("recommended_id")).transpose().map_err(Problem::bad_request)?;
    if recommended.is_none() && !matches!(feedback.kind, FeedbackKind::Impression | FeedbackKind::More) {
        return Err(Problem::bad_request("recommended_id is needed for this kind"));
    }
    let visitor = match identify_visitor(&app, catalog, &parts, document.as_deref(), feedback.token.as_deref()) {
        Ok((visitor, _)) => visitor,
        Err(reason) => return respond_ignored(reason),
    };
    let Some(FeedbackEffects { counter, entry_kinds, message, quota_key }) =
        resolve_feedback(catalog, &feedback, visitor, document.as_deref(), recommended.as_deref())
    else {
        return Ok(Json(NOT_LISTED));
    };
    let widget_amount = u64::from(!matches!(feedback.kind, FeedbackKind::More));
    let mut batch = MessageBatch::default();
    message.iter().for_each(|message| batch.push(message));
    if let (Some(FeedbackCounter::Clicks), Some(InboxMessage::Click { document, .. })) = (counter, &message) {
        batch.push(&InboxMessage::BoxClick(*document));
    }
    if let Some(counter) = counter {
        batch.push_total(DailyTotal::Feedback(counter), widget_amount);
        entry_kinds.iter().for_each(|&kind| batch.push_total(DailyTotal::FeedbackOn(counter, kind), 1));
    }
    match quota_key {
        Some(quota_key) if !app.submit_once(catalog, quota_key, &batch).await? => return Ok(Json(ALREADY_VOTED)),
        Some(_) => {}
        None => app.submit(catalog, batch).await?,
    }
    if let Some(counter) = counter {
        app.metrics.feedback.with_label_values(&[&catalog.name, counter.name()]).inc_by(widget_amount);
        entry_kinds.iter().for_each(|kind| {
            app.metrics.entry_feedback.with_label_values(&[&catalog.name, counter.name(), kind.name()]).inc()
        });
    }
    Ok(Json(ACCEPTED))
}

/// The counter to increment, the entry kinds that it applies to, and the message to store.
struct FeedbackEffects {
    counter: Option<FeedbackCounter>,
    entry_kinds: BTreeSet<EntryKind>,
    message: Option<InboxMessage<'static>>,
    /// Set for a vote, which an address may cast once.
    quota_key: Option<QuotaKey>,
}

/// Returns `None` unless the feedback matches the served recommendations, which keeps fake pairs out of the database.
fn resolve_feedback(
    catalog: &ServedCatalog,
    request: &FeedbackRequest,
    visitor: Visitor,
    document: Option<&str>,
    recommended: Option<&str>,
) -> Option<FeedbackEffects> {
    let state = catalog.cache.read();
    let recommender = state.recommender();
    // An id without a title is stored only because somebody viewed it. Unless it is already recommended, the response
    // must be the same as for an unknown id.
    let has_title = |document| state.fields_of(document).get(Field::Title).is_some();
    let document = document.and_then(|id| state.find(id)).map(|document| state.visibility().successor(document));
    let entries = document
        .map_or_default(|document| recommender.recommend(&[document], &RecommendationQuery::with_limit(usize::MAX)));
    let is_recommended = |other| entries.iter().any(|entry| entry.work == recommender.works().work_of(other));
    let recommended =
        recommended.and_then(|id| state.find(id)).filter(|&other| has_title(other) || is_recommended(other));
    // The recommendations may have changed since the page loaded, and the view after a click must still be excluded.
    let click = || Some(InboxMessage::Click { visitor, at: Utc::now().timestamp_millis(), document: recommended? });
    let (entry_kinds, vote) = match request.list {
        Some(list) => (BTreeSet::from([EntryKind::List(list)]), None),
        None => {
            let document = document.filter(|&document| has_title(document) || !entries.is_empty())?;
            // Compare works, since a filter may have selected another edition.
            let is_target = |entry: &&Recommendation| match request.kind {
                FeedbackKind::Impression | FeedbackKind::More => {
                    request.shown.as_ref().map_or(entry.reason.source() == SourceKind::Tested, |shown| {
                        shown.contains(&entry.reason.source())
                    })
                }
                _ => recommended.is_some_and(|recommended| entry.work == recommender.works().work_of(recommended)),
            };
            if entries.is_empty() && matches!(request.kind, FeedbackKind::Impression) {
                return None;
            }
            let targets = entries.iter().filter(is_target);
            let up = matches!(request.kind, FeedbackKind::VoteUp);
            let vote = targets.clone().next().zip(recommended).map(|(entry, recommended)| Vote {
                document,
                recommended,
                reason: entry.reason,
                up,
            });
            (targets.map(|entry| EntryKind::Source(entry.reason.source())).collect(), vote)
        }
    };
    let get_work = |document| recommender.works().work_of(document);
    let quota_key = vote.map(|vote| visitor.address.vote_key(get_work(vote.document), get_work(vote.recommended)));
    let vote = || vote.map(InboxMessage::Vote);
    let (counter, message) = match request.kind {
        FeedbackKind::Impression | FeedbackKind::More => (Some(FeedbackCounter::Impressions), None),
        FeedbackKind::Click => (Some(FeedbackCounter::Clicks), Some(click()?)),
        FeedbackKind::Menu => (None, Some(click()?)),
        FeedbackKind::VoteUp => (Some(FeedbackCounter::VotesUp), Some(vote()?)),
        FeedbackKind::VoteDown => (Some(FeedbackCounter::VotesDown), Some(vote()?)),
    };
    let quota_key = quota_key.filter(|_| matches!(message, Some(InboxMessage::Vote(_))));
    Some(FeedbackEffects { counter, entry_kinds, message, quota_key })
}
