//! The state that handlers share.

use std::num::NonZeroU32;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use arc_swap::ArcSwap;
use axum::http::StatusCode;
use governor::{DefaultKeyedRateLimiter, Quota, RateLimiter};
use prometheus::IntCounter;
use tokio::sync::{Mutex, Semaphore};
use tokio_util::sync::CancellationToken;

use super::Problem;
use super::access::{AuthFailureLimiter, Keyring};
use super::api::{ResponseCache, ResponseVersion};
use super::fair_queue::FairQueue;
use super::upload_process::MAX_CONCURRENT_UPLOADS;
use crate::base::metrics::Metrics;
use crate::base::secret::{Credential, Key};
use crate::catalog::{CoverTemplate, LinkTemplate};
use crate::ingest::{ClientKey, ContributorHasher, IgnoreReason, RequestFilter, SessionHasher, VisitorHasher};
use crate::reports::text::traffic::TrafficSampler;
use crate::serving::{CatalogCache, Replica};
use crate::settings::{CatalogSettings, Settings};
use crate::store::{self, Experiment, GroupCommitQueue, Store};

pub struct Credentials {
    pub admin_key: Credential,
    pub secret: Credential,
}

pub struct App {
    pub(super) store: Store,
    pub(super) commit_queue: GroupCommitQueue,
    pub replica: Replica,
    pub(super) metrics: Arc<Metrics>,
    /// Sorted by name.
    pub(super) catalogs: Vec<CatalogSlot>,
    pub(super) response_cache: ResponseCache,
    /// For reads with many parameters, or with a filter over a whole ranking.
    pub(super) expensive_reads: FairQueue,
    /// For ranking a period. Home pages ask for the default one, so that never waits for the others.
    pub(super) default_rankings: FairQueue,
    pub(super) other_rankings: FairQueue,
    pub(super) keys: ArcSwap<Keyring>,
    pub(super) failure_limiter: AuthFailureLimiter,
    pub(super) credentials: Credentials,
    /// The token of the stored configuration that is in effect. Its lock orders reloads.
    configuration_token: Mutex<i64>,
    pub(super) installation_id: String,
    pub(super) upload_permits: Arc<Semaphore>,
    /// Signs the dashboard's cookies and forms.
    pub(super) signing_key: Key,
    pub(super) stop: CancellationToken,
    /// The settings with which this process was started.
    pub(super) settings: Settings,
}

pub(super) struct CatalogSlot {
    pub name: String,
    pub current: ArcSwap<ServedCatalog>,
}

/// A catalogue as this process serves it. A change of its settings or experiment replaces the whole value, so a request sees one
/// version of them.
pub struct ServedCatalog {
    pub name: String,
    pub settings: CatalogSettings,
    pub(super) experiment: Option<Experiment>,
    /// The number of earlier values.
    generation: u64,
    pub cache: Arc<CatalogCache>,
    pub(super) link: Option<LinkTemplate>,
    pub(super) cover: Option<CoverTemplate>,
    pub(super) request_filter: RequestFilter,
    pub(super) limiter: DefaultKeyedRateLimiter<ClientKey>,
    pub(super) sessions: SessionHasher,
    pub(super) visitors: VisitorHasher,
    pub(super) contributors: ContributorHasher,
    pub(super) events_accepted: IntCounter,
    /// Counts of ignored views that are not yet in the daily totals, by reason. Batching them keeps a robot from
    /// causing a commit with each request.
    pub(super) ignored_counts: Arc<[AtomicU64; IgnoreReason::ALL.len()]>,
    pub(super) traffic: TrafficSampler,
}

impl App {
    /// Loads the catalogues `names` into memory.
    pub async fn load(
        settings: &Settings,
        mut names: Vec<String>,
        store: Store,
        credentials: Credentials,
        metrics: Arc<Metrics>,
        stop: CancellationToken,
    ) -> store::Result<Self> {
        names.sort_unstable();
        let replica = Replica::load(&store, &names).await?;
        let stored = store.load_configuration(None).await?.ok_or(store::Error::Restoring)?;
        let create_slot = |name: String| {
            let row = stored.catalogs.iter().find(|row| row.name == name).ok_or(store::Error::CatalogDeleted)?;
            let served =
                ServedCatalog::new(&name, row.resolve(settings), replica.cache(&name), &credentials.secret, &metrics);
            let served = ServedCatalog { experiment: stored.find_experiment(&name), ..served };
            Ok(CatalogSlot { name, current: ArcSwap::from_pointee(served) })
        };
        Ok(Self {
            settings: settings.clone(),
            catalogs: names.into_iter().map(create_slot).collect::<store::Result<_>>()?,
            commit_queue: GroupCommitQueue::start(store.clone(), &credentials.secret),
            signing_key: credentials.secret.derive("alsoviewed dashboard"),
            store,
            replica,
            metrics,
            response_cache: ResponseCache::default(),
            expensive_reads: FairQueue::default(),
            default_rankings: FairQueue::default(),
            other_rankings: FairQueue::default(),
            keys: ArcSwap::from_pointee(Keyring::new(&credentials.admin_key, settings, stored.keys)),
            failure_limiter: AuthFailureLimiter::default(),
            credentials,
            configuration_token: Mutex::new(stored.token),
            installation_id: stored.installation_id,
            upload_permits: Arc::new(Semaphore::new(MAX_CONCURRENT_UPLOADS as usize)),
            stop,
        })
    }

    /// Applies the stored settings, keys and experiments, if they have changed.
    pub(super) async fn reload_configuration(&self) -> store::Result<()> {
        let mut token = self.configuration_token.lock().await;
        let load = store::with_timeout(store::QUERY_TIMEOUT, self.store.load_configuration(Some(*token)));
        let Some(stored) = load.await? else { return Ok(()) };
        for row in &stored.catalogs {
            let Ok(slot) = self.find_slot(&row.name) else { continue };
            let (old, settings, experiment) =
                (slot.current.load(), row.resolve(&self.settings), stored.find_experiment(&row.name));
            if old.settings.to_json() != settings.to_json() || old.experiment != experiment {
                let new =
                    ServedCatalog::new(&old.name, settings, old.cache.clone(), &self.credentials.secret, &self.metrics);
                let (generation, ignored_counts) = (old.generation + 1, old.ignored_counts.clone());
                slot.current.store(Arc::new(ServedCatalog { experiment, generation, ignored_counts, ..new }));
            }
        }
        self.keys.store(Arc::new(Keyring::new(&self.credentials.admin_key, &self.settings, stored.keys)));
        *token = stored.token;
        Ok(())
    }

    pub(super) fn list_catalogs(&self) -> impl Iterator<Item = Arc<ServedCatalog>> {
        self.catalogs.iter().map(|slot| slot.current.load_full())
    }

    fn find_slot(&self, name: &str) -> Result<&CatalogSlot, Problem> {
        let index = self.catalogs.binary_search_by(|slot| slot.name.as_str().cmp(name));
        index
            .map(|index| &self.catalogs[index])
            .map_err(|_| Problem::new(StatusCode::NOT_FOUND, format!("there is no catalog named `{name}`")))
    }

    pub fn find_catalog(&self, name: &str) -> Result<Arc<ServedCatalog>, Problem> {
        self.find_slot(name).map(|slot| slot.current.load_full())
    }

    /// Returns the catalogue that an API `path` names, or a 404 error.
    pub(super) fn find_catalog_in_path(&self, path: &str) -> Result<Arc<ServedCatalog>, Problem> {
        let name = path.strip_prefix("/v1/catalogs/").and_then(|rest| rest.split('/').next()).unwrap_or_default();
        self.find_catalog(name)
    }
}

impl ServedCatalog {
    fn new(
        name: &str,
        settings: CatalogSettings,
        cache: Arc<CatalogCache>,
        secret: &Credential,
        metrics: &Metrics,
    ) -> Self {
        let per_minute = NonZeroU32::new(settings.visits.requests_per_minute).unwrap_or(NonZeroU32::MIN);
        Self {
            name: name.into(),
            experiment: None,
            generation: 0,
            cache,
            link: settings.url_template.as_deref().and_then(LinkTemplate::new),
            cover: settings.cover_template.as_deref().and_then(CoverTemplate::new),
            request_filter: RequestFilter::new(&settings.visits, &settings.trusted_proxies),
            limiter: RateLimiter::keyed(Quota::per_minute(per_minute)),
            sessions: SessionHasher::new(secret, name),
            visitors: VisitorHasher::new(secret, name),
            contributors: ContributorHasher::new(secret, name),
            events_accepted: metrics.accepted.with_label_values(&[name, "key"]),
            ignored_counts: Arc::default(),
            traffic: TrafficSampler::default(),
            settings,
        }
    }

    /// Differs after every change that can alter a public response.
    pub(super) fn response_version(&self) -> ResponseVersion {
        (self.generation, self.cache.version())
    }

    pub(super) fn allows_origin(&self, origin: &[u8]) -> bool {
        self.settings.origins.iter().any(|allowed| allowed.as_bytes() == origin)
    }
}
