//! OAI-PMH's requests over HTTP, with their limits and retries.

use std::time::{Duration, SystemTime};

use anyhow::{anyhow, bail, ensure};
use futures_util::future::BoxFuture;
use reqwest::{Client, Response, StatusCode, Url, header};

use crate::settings::HarvestSettings;

const MAX_PAGE_BYTES: usize = 64 << 20;
/// A repository may respond to any request with Retry-After (3.1.2.2).
const MAX_PAUSES: u32 = 10;
const MAX_PAUSE: Duration = Duration::from_secs(600);
/// The number of retries after a timeout, a dropped connection or a server error.
const MAX_RETRIES: u32 = 2;
/// A server that is restarting gets more. The waits double from one second.
const MAX_UNAVAILABLE_RETRIES: u32 = 5;

/// Called with the duration of a pause that the repository asked for, before it starts.
pub type PauseListener = Box<dyn Fn(Duration) -> BoxFuture<'static, ()> + Send + Sync>;

pub struct Transport {
    client: Client,
    base: Url,
    timeout: Duration,
    on_pause: PauseListener,
}

enum RequestError {
    RetryAfter(Duration),
    /// With the number of retries that it gets.
    Transient(anyhow::Error, u32),
    Permanent(anyhow::Error),
}

impl Transport {
    pub fn new(settings: &HarvestSettings, on_pause: PauseListener) -> anyhow::Result<Self> {
        // Fails only if a provider is already installed.
        #[expect(
            deprecated,
            reason = "ring lacks post-quantum key exchange, but the other provider is much harder to build"
        )]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let client = Client::builder()
            .user_agent(concat!("alsoviewed/", env!("CARGO_PKG_VERSION")))
            .timeout(settings.timeout)
            .build()?;
        // An address copied from a browser may contain request parameters. Other parameters, such as an API key, must
        // stay.
        let configured = Url::parse(&settings.url)?;
        let mut base = configured.clone();
        let is_request = |name: &str| HarvestSettings::REQUEST_PARAMETERS.contains(&name);
        ensure!(
            configured.query_pairs().all(|(name, _)| name != "set"),
            "the address names a set. Give that separately, as one of the harvest's sets"
        );
        base.query_pairs_mut().clear().extend_pairs(configured.query_pairs().filter(|(name, _)| !is_request(name)));
        Ok(Self { client, base, timeout: settings.timeout, on_pause })
    }

    pub async fn get(&self, verb: &str, arguments: &[(&str, String)]) -> anyhow::Result<String> {
        let mut url = self.base.clone();
        url.query_pairs_mut().append_pair("verb", verb).extend_pairs(arguments);
        let (mut pauses, mut retries) = (0, 0);
        loop {
            let wait = match self.send_once(url.clone()).await {
                Ok(body) => return Ok(body),
                Err(RequestError::RetryAfter(wait)) if wait > MAX_PAUSE => {
                    bail!(
                        "it asks for a pause of {} seconds, which is over the limit of 600. Harvest again after that",
                        wait.as_secs()
                    )
                }
                Err(RequestError::RetryAfter(_)) if pauses == MAX_PAUSES => {
                    bail!("it is still busy after {MAX_PAUSES} pauses. Harvest again when it has less to do")
                }
                Err(RequestError::RetryAfter(wait)) => {
                    pauses += 1;
                    (self.on_pause)(wait).await;
                    wait
                }
                Err(RequestError::Transient(_, max_retries)) if retries < max_retries => {
                    retries += 1;
                    Duration::from_secs(1 << (retries - 1))
                }
                Err(RequestError::Transient(error, _) | RequestError::Permanent(error)) => return Err(error),
            };
            tokio::time::sleep(wait).await;
        }
    }

    async fn send_once(&self, url: Url) -> Result<String, RequestError> {
        let mut response = self.client.get(url).send().await.map_err(|error| self.classify_error(error))?;
        let status = response.status();
        if matches!(status, StatusCode::SERVICE_UNAVAILABLE | StatusCode::TOO_MANY_REQUESTS)
            && let Some(wait) = parse_retry_after(&response)
        {
            return Err(RequestError::RetryAfter(wait));
        }
        let status_error = || anyhow!("it answered with HTTP status {status}. {}", get_status_remedy(status));
        match status.as_u16() {
            429 | 502..=504 => return Err(RequestError::Transient(status_error(), MAX_UNAVAILABLE_RETRIES)),
            500.. => return Err(RequestError::Transient(status_error(), MAX_RETRIES)),
            _ => {}
        }
        let mut body = Vec::new();
        while let Some(chunk) = response.chunk().await.map_err(|error| self.classify_error(error))? {
            if body.len() + chunk.len() > MAX_PAGE_BYTES {
                return Err(RequestError::Permanent(anyhow!(
                    "its answer is over the limit of 64 MiB. Have it send fewer records at a time"
                )));
            }
            body.extend_from_slice(&chunk);
        }
        // Responses are UTF-8 (3.2). One invalid byte in one record must not block every harvest.
        let body = String::from_utf8_lossy_owned(body);
        // FOLIO sends protocol errors, including an empty list, with a status of 400 or more.
        if status.is_success() || body.contains("error code=") {
            Ok(body)
        } else {
            Err(RequestError::Permanent(status_error()))
        }
    }

    /// The message leaves out the request's URL, which may contain an API key.
    fn classify_error(&self, error: reqwest::Error) -> RequestError {
        let error = error.without_url();
        let causes: Vec<String> = anyhow::Chain::new(&error).map(ToString::to_string).collect();
        let has_cause = |text: &str| causes.iter().any(|cause| cause.contains(text));
        let root_cause = causes.last().and_then(|cause| cause.split(" (os error").next()).unwrap_or_default();
        let message = match () {
            () if error.is_timeout() => {
                let timeout = humantime::format_duration(self.timeout);
                format!("it did not answer within {timeout}. A slow repository needs a longer timeout")
            }
            () if error.is_redirect() => "it redirects without end. Check that the address needs no sign-in".into(),
            () if has_cause("dns error") => {
                "its host name is unknown. Check the address, and this machine's DNS".into()
            }
            () if has_cause("certificate") => format!(
                "its certificate is not trusted ({root_cause}). Have it renewed, or add its authority to this machine's certificates"
            ),
            () if error.is_connect() => format!(
                "no connection could be made ({root_cause}). Check the address with its port and http or https, and any firewall"
            ),
            () => {
                format!("the connection broke ({root_cause}). Check the repository's log, and any proxy in front of it")
            }
        };
        RequestError::Transient(anyhow!(message), MAX_RETRIES)
    }
}

fn get_status_remedy(status: StatusCode) -> &'static str {
    match status.as_u16() {
        401 | 403 => "Allow this machine to use its OAI-PMH interface, or put its key in the address",
        429 | 502..=504 => "Harvest again when it is available",
        500.. => "The repository's own log should say why",
        _ => "Check the address, and that OAI-PMH is switched on",
    }
}

/// The header contains a number of seconds or an HTTP date.
fn parse_retry_after(response: &Response) -> Option<Duration> {
    let value = response.headers().get(header::RETRY_AFTER)?.to_str().ok()?.trim();
    let until = || Some(httpdate::parse_http_date(value).ok()?.duration_since(SystemTime::now()).unwrap_or_default());
    value.parse().ok().map(Duration::from_secs).or_else(until)
}
