//! Opens the database, and manages its connection pools.

use std::collections::HashMap;
use std::ops::{Deref, DerefMut};
use std::sync::Arc;

use anyhow::anyhow;
use parking_lot::Mutex;
use sqlx::pool::PoolConnection;
use sqlx::postgres::{PgConnectOptions, PgPoolOptions};
use sqlx::{ConnectOptions, Executor, PgConnection, PgPool, Postgres};

use super::{CatalogId, DatabaseTarget, QUERY_TIMEOUT, Result, schema, target, with_timeout};
use crate::embedded::{self, EmbeddedServer};
use crate::settings::Settings;

/// The size of the pool for requests and commands.
const POOL_SIZE: u32 = 6;

/// A migrated database. Clones share one pool.
#[derive(Clone)]
pub struct Store {
    pool: PgPool,
    pub(super) shared: Arc<SharedState>,
}

pub(super) struct SharedState {
    target: DatabaseTarget,
    pub(super) options: PgConnectOptions,
    /// For each catalogue, the mutex that serializes this process's write requests.
    pub(super) write_locks: Mutex<HashMap<CatalogId, Arc<tokio::sync::Mutex<()>>>>,
    /// The embedded server runs for as long as any process holds one of these.
    _embedded: Option<EmbeddedServer>,
}

/// What to do if the data directory or the database holds no installation.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum OpenMode {
    Create,
    Existing,
}

impl Store {
    /// Opens the database, and migrates it to this binary's schema.
    pub async fn open(settings: &Settings, mode: OpenMode) -> anyhow::Result<Self> {
        let store = Self::open_unmigrated(settings, mode).await?;
        let mut connection = store.connect().await?;
        schema::migrate(&mut connection.0, None).await?;
        sqlx::Connection::close(connection.0).await?;
        Ok(store)
    }

    /// Opens the database with whatever schema it has, for a backup or a restore.
    pub async fn open_unmigrated(settings: &Settings, mode: OpenMode) -> anyhow::Result<Self> {
        let missing = || match settings.database_url {
            Some(_) => anyhow!("there is no installation in the database that DATABASE_URL names"),
            None => anyhow!(
                "there is no installation in {}. --data-dir names another directory",
                settings.data_dir.display()
            ),
        };
        let store = match &settings.database_url {
            Some(url) => {
                let store = Self::from_target(DatabaseTarget::Url(url.expose().into()))?;
                let options = &store.shared.options;
                let host = options.get_socket().map_or(options.get_host().into(), |socket| socket.to_string_lossy());
                let name = options.get_database().unwrap_or(options.get_username());
                tracing::info!("database: `{name}` on {host}:{}, from DATABASE_URL", options.get_port());
                store
            }
            None if mode == OpenMode::Existing && !embedded::has_cluster(&settings.data_dir)? => return Err(missing()),
            None => {
                let embedded = EmbeddedServer::attach(settings).await?;
                Self::new(DatabaseTarget::Embedded(embedded.socket_directory()), Some(embedded))?
            }
        };
        let connected = store.connect().await;
        let mut connection = connected
            .map_err(|error| anyhow!("cannot connect to the database{}: {error}", target::get_connect_hint(&error)))?;
        schema::check_server(&mut connection.0).await?;
        if mode == OpenMode::Existing && schema::load_version(&mut connection.0).await?.is_none() {
            return Err(missing());
        }
        sqlx::Connection::close(connection.0).await?;
        Ok(store)
    }

    /// Connects to a database that the parent process has opened and migrated.
    pub fn from_target(target: DatabaseTarget) -> anyhow::Result<Self> {
        Self::new(target, None)
    }

    fn new(target: DatabaseTarget, embedded: Option<EmbeddedServer>) -> anyhow::Result<Self> {
        let shared = SharedState {
            options: target.build_connect_options()?,
            target,
            write_locks: Mutex::default(),
            _embedded: embedded,
        };
        Ok(Self { pool: new_pool(&shared.options, POOL_SIZE), shared: Arc::new(shared) })
    }

    /// Returns a store with a separate pool, so that background jobs and requests do not compete for connections.
    pub fn with_separate_pool(&self, pool_size: u32) -> Self {
        Self { pool: new_pool(&self.shared.options, pool_size), shared: self.shared.clone() }
    }

    pub fn target(&self) -> &DatabaseTarget {
        &self.shared.target
    }

    /// Opens a connection outside the pool, for a long-running task. Dropping it closes it.
    pub async fn connect(&self) -> Result<DedicatedConnection> {
        with_timeout(QUERY_TIMEOUT, async {
            let mut connection = self.shared.options.connect().await?;
            configure_connection(&mut connection).await?;
            Ok(DedicatedConnection(connection))
        })
        .await
    }

    pub(super) async fn acquire(&self) -> Result<ConnectionGuard> {
        Ok(ConnectionGuard(Some(self.pool.acquire().await?)))
    }

    /// Returns the number of open connections and the number of idle ones.
    pub fn pool_size(&self) -> (u32, usize) {
        (self.pool.size(), self.pool.num_idle())
    }
}

fn new_pool(options: &PgConnectOptions, pool_size: u32) -> PgPool {
    PgPoolOptions::new()
        .max_connections(pool_size)
        .acquire_timeout(QUERY_TIMEOUT)
        .after_connect(|connection, _| Box::pin(configure_connection(connection)))
        .connect_lazy_with(options.clone())
}

async fn configure_connection(connection: &mut PgConnection) -> sqlx::Result<()> {
    // Statements take arrays, and only a custom plan handles each array's size well. The timeout keeps a paused process
    // from holding a catalogue's lock.
    let settings =
        "SET jit = off; SET plan_cache_mode = force_custom_plan; SET idle_in_transaction_session_timeout = '10s'";
    connection.execute(settings).await?;
    // Cancels the statement of a disconnected client. Servers on some platforms do not support it.
    match connection.execute("SET client_connection_check_interval = '1s'").await {
        Ok(_) | Err(sqlx::Error::Database(_)) => Ok(()),
        Err(error) => Err(error),
    }
}

/// A pooled connection, which only [`Self::release`] returns to the pool.
///
/// A future can be cancelled at any `await`, leaving the connection in the middle of a response or a transaction.
/// Dropping the guard therefore closes the connection.
pub(super) struct ConnectionGuard(Option<PoolConnection<Postgres>>);

impl ConnectionGuard {
    /// Returns the connection to the pool, and passes `result` through.
    pub fn release<T>(mut self, result: T) -> T {
        self.0 = None;
        result
    }
}

impl Drop for ConnectionGuard {
    fn drop(&mut self) {
        drop(self.0.take().map(PoolConnection::detach));
    }
}

impl Deref for ConnectionGuard {
    type Target = PgConnection;

    fn deref(&self) -> &PgConnection {
        self.0.as_ref().expect("the guard has a connection until it is released")
    }
}

impl DerefMut for ConnectionGuard {
    fn deref_mut(&mut self) -> &mut PgConnection {
        self.0.as_mut().expect("the guard has a connection until it is released")
    }
}

pub struct DedicatedConnection(pub(super) PgConnection);
