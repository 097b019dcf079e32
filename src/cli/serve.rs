//! The commands that run until they are stopped.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use tokio::net::{TcpListener, TcpSocket};
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

use super::registration::ProcessRegistration;
use crate::base::metrics::Metrics;
use crate::demo;
use crate::http::{self, App, Credentials, Server};
use crate::settings::{LogFormat, Settings};
use crate::store::{OpenMode, Store};
use crate::worker::Worker;

const DEFAULT_WORKER_ADDRESS: SocketAddr = SocketAddr::new(std::net::IpAddr::V4(std::net::Ipv4Addr::LOCALHOST), 9180);
/// How long startup waits for the recomputation that a raised `support_floor` requires.
const STARTUP_RECOMPUTE_TIMEOUT: Duration = Duration::from_secs(30);

#[derive(clap::Args)]
pub struct ServeCommand {
    #[command(flatten)]
    listen: ListenOption,
    /// Be a replica that leaves draining and passes to another process
    #[arg(long)]
    no_worker: bool,
    #[command(flatten)]
    pub logging: LogOptions,
}

#[derive(clap::Args)]
pub struct WorkerCommand {
    /// Where to serve /metrics and /healthz, in place of ALSOVIEWED_WORKER_LISTEN [default: 127.0.0.1:9180]
    #[arg(long, value_name = "ADDRESS")]
    listen: Option<SocketAddr>,
    #[command(flatten)]
    pub logging: LogOptions,
}

#[derive(clap::Args)]
pub struct ListenOption {
    /// The address and port, in place of ALSOVIEWED_LISTEN [default: 127.0.0.1:8080]
    #[arg(long, value_name = "ADDRESS")]
    listen: Option<SocketAddr>,
}

#[derive(clap::Args)]
pub struct LogOptions {
    /// How to write the log on standard error [default: text]
    #[arg(long)]
    pub log_format: Option<LogFormat>,
}

fn bind_listener(address: SocketAddr) -> anyhow::Result<TcpListener> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    socket.set_reuseaddr(true)?;
    socket
        .bind(address)
        .and_then(|()| socket.listen(4_096))
        .with_context(|| format!("cannot listen on {address}; --listen names another address"))
}

impl ServeCommand {
    pub async fn run(self, settings: Settings) -> anyhow::Result<()> {
        let settings = Settings { listen: self.listen.listen.unwrap_or(settings.listen), ..settings };
        let listener = bind_listener(settings.listen)?;
        HttpService::open(&settings).await?.run(listener, !self.no_worker).await
    }
}

pub async fn run_demo(listen: ListenOption, settings: Settings) -> anyhow::Result<()> {
    let listener = bind_listener(listen.listen.unwrap_or(settings.listen))?;
    let address = listener.local_addr()?;
    let settings = demo::build_settings(settings, address);
    let service = HttpService::open(&settings).await?;
    demo::populate(&service.store, &settings).await?;
    println!("\n  The demo catalogue:  http://{address}/\n  Its dashboard:       http://{address}/admin\n");
    service.run(listener, true).await
}

impl WorkerCommand {
    pub async fn run(self, settings: &Settings) -> anyhow::Result<()> {
        let listener = match self.listen.or(settings.worker_listen) {
            Some(address) => Some(bind_listener(address)?),
            // A second worker on one machine must still start.
            None => bind_listener(DEFAULT_WORKER_ADDRESS)
                .inspect_err(|error| tracing::warn!("continuing without /metrics: {error:#}"))
                .ok(),
        };
        let secret = settings.load_secret()?;
        let store = Store::open(settings, OpenMode::Create).await?;
        store.check_secret(&secret).await?;
        let registration = ProcessRegistration::open("worker", settings, &store).await?;
        let (stop, metrics) = (cancel_on_signal()?, Arc::<Metrics>::default());
        let worker = Worker::new(store.clone(), metrics.clone());
        worker.record_heartbeat();
        if let Some(listener) = listener {
            tracing::info!("listening on http://{}", listener.local_addr()?);
            let router = http::build_worker_router(store, metrics.clone());
            tokio::spawn(Server::new(router, settings.idle_timeout, metrics, stop.clone()).run(listener));
        }
        tokio::select! {
            stopped = worker.run(stop) => stopped?,
            // A worker without declared catalogues always uses the stored settings.
            () = registration.run_heartbeat(), if settings.declares_catalogs => {}
        }
        registration.deregister().await;
        Ok(())
    }
}

struct HttpService<'s> {
    settings: &'s Settings,
    store: Store,
    credentials: Credentials,
}

impl<'s> HttpService<'s> {
    async fn open(settings: &'s Settings) -> anyhow::Result<Self> {
        let credentials = Credentials { admin_key: settings.load_admin_key()?, secret: settings.load_secret()? };
        let store = Store::open(settings, OpenMode::Create).await?;
        store.check_secret(&credentials.secret).await?;
        Ok(Self { settings, store, credentials })
    }

    async fn run(self, listener: TcpListener, with_worker: bool) -> anyhow::Result<()> {
        let (stop, metrics) = (cancel_on_signal()?, Arc::<Metrics>::default());
        let registration = ProcessRegistration::open("serve", self.settings, &self.store).await?;
        let app = App::load(
            self.settings,
            registration.list_catalog_names(),
            self.store.clone(),
            self.credentials,
            metrics.clone(),
            stop.clone(),
        );
        let app = Arc::new(app.await?);
        let worker =
            with_worker.then(|| tokio::spawn(Worker::new(self.store.clone(), metrics.clone()).run(stop.clone())));
        let router = http::build_router(app.clone());
        let router = if self.settings.is_demo { demo::add_site(router) } else { http::add_front_page(router) };
        let server = Server::new(router, self.settings.idle_timeout, metrics, stop.clone());
        let address = listener.local_addr()?;
        let serve = async {
            if with_worker || self.store.has_leader().await.unwrap_or(false) {
                _ = tokio::time::timeout(
                    STARTUP_RECOMPUTE_TIMEOUT,
                    stop.run_until_cancelled(app.wait_until_lists_served()),
                )
                .await;
            }
            tracing::info!("listening on http://{address}");
            server.run(listener).await;
            app.flush_ignored_counts().await;
            app.wait_for_uploads_to_end().await;
        };
        let restore_settings = async {
            loop {
                app.replica.wait_for_rollback().await;
                if let Err(error) = registration.store_settings().await {
                    tracing::warn!(%error, "cannot store this process's settings again");
                }
            }
        };
        // These run on the main thread, so applying a change never blocks a request's thread.
        tokio::select! {
            () = serve => {}
            _ = async { tokio::join!(app.run_background_tasks(), registration.run_heartbeat(), restore_settings) } => {}
        }
        registration.deregister().await;
        if let Some(worker) = worker {
            worker.await??;
        }
        tracing::info!("stopped");
        Ok(())
    }
}

/// Returns a token that SIGTERM or SIGINT cancels.
fn cancel_on_signal() -> anyhow::Result<CancellationToken> {
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let stop = CancellationToken::new();
    let guard = stop.clone().drop_guard();
    tokio::spawn(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
        tracing::info!("stopping once the requests in progress are answered");
        drop(guard);
    });
    Ok(stop)
}
