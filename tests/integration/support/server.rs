use std::time::Duration;

use serde_json::{Value, json};
use ureq::http::{HeaderMap, Request};

use super::{ChildProcess, assert_contains};

pub const ADMIN_KEY: &str = "the-admin-key";
pub const ORIGIN: &str = "https://opac.example.org";
pub const FORM: (&str, &str) = ("content-type", "application/x-www-form-urlencoded");
pub const BROWSER: &str = "Mozilla/5.0 (X11; Linux x86_64; rv:128.0) Gecko/20100101 Firefox/128.0";

pub struct TestServer {
    pub process: ChildProcess,
    pub address: String,
    agent: ureq::Agent,
}

#[derive(Debug)]
pub struct TestResponse {
    pub status: u16,
    pub headers: HeaderMap,
    pub text: String,
}

impl TestResponse {
    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", |value| value.to_str().unwrap())
    }

    /// Asserts status 200, and returns the JSON body.
    #[track_caller]
    pub fn assert_ok(&self) -> Value {
        assert_eq!(self.status, 200, "{}", self.text);
        serde_json::from_str(&self.text).unwrap()
    }

    #[track_caller]
    pub fn assert_problem(&self, status: u16, cause: &str) {
        assert_eq!((self.status, self.header("content-type")), (status, "application/problem+json"), "{}", self.text);
        assert_contains(&self.text, cause);
    }
}

impl TestServer {
    pub fn new(process: ChildProcess) -> Self {
        let address = process.wait_for("listening on http://").chars().take_while(|&c| c != '"').collect();
        let config = ureq::Agent::config_builder().http_status_as_error(false).max_redirects(0).proxy(None);
        // The server closes a connection whose body it has refused, and ureq would not retry on another.
        let config = config.max_idle_connections(0);
        Self { process, address, agent: config.timeout_global(Some(Duration::from_secs(60))).build().into() }
    }

    /// A path without a leading slash is under the catalogue `main`. A later header replaces an earlier one.
    pub fn try_request(
        &self,
        method: &str,
        path: &str,
        headers: &[(&'static str, &str)],
        body: impl AsRef<[u8]>,
    ) -> Result<TestResponse, ureq::Error> {
        let prefix = if path.starts_with('/') { "" } else { "/v1/catalogs/main/" };
        let mut request =
            Request::builder().method(method).uri(format!("http://{}{prefix}{path}", self.address)).body(())?;
        headers.iter().for_each(|&(name, value)| _ = request.headers_mut().insert(name, value.parse().unwrap()));
        let response = if ["POST", "PATCH"].contains(&method) {
            self.agent.run(request.map(|()| body.as_ref()))
        } else {
            self.agent.run(request)
        };
        let (parts, mut body) = response?.into_parts();
        Ok(TestResponse {
            status: parts.status.as_u16(),
            headers: parts.headers,
            text: String::from_utf8_lossy(&body.read_to_vec()?).into(),
        })
    }

    #[track_caller]
    pub fn request(
        &self,
        method: &str,
        path: &str,
        headers: &[(&'static str, &str)],
        body: impl AsRef<[u8]>,
    ) -> TestResponse {
        self.try_request(method, path, headers, body).unwrap()
    }

    pub fn get(&self, path: &str) -> TestResponse {
        self.request("GET", path, &[], "")
    }

    pub fn get_as_admin(&self, path: &str) -> TestResponse {
        self.request("GET", path, &[("authorization", &format!("Bearer {ADMIN_KEY}"))], "")
    }

    pub fn try_post(&self, path: &str, body: impl ToString) -> Result<TestResponse, ureq::Error> {
        self.try_request("POST", path, &[("authorization", &format!("Bearer {ADMIN_KEY}"))], body.to_string())
    }

    /// With the admin key.
    pub fn post(&self, path: &str, body: impl ToString) -> TestResponse {
        self.try_post(path, body).unwrap()
    }

    /// As the widget would, from a browser at `address` behind a trusted proxy.
    pub fn post_from_page(
        &self,
        path: &str,
        address: &str,
        headers: &[(&'static str, &str)],
        body: Value,
    ) -> TestResponse {
        let default_headers = [("origin", ORIGIN), ("user-agent", BROWSER), ("x-forwarded-for", address)];
        self.request("POST", path, &[&default_headers, headers].concat(), body.to_string())
    }

    #[track_caller]
    pub fn post_views(&self, address: &str, ids: &[&str]) {
        for id in ids {
            assert_eq!(
                self.post_from_page("views", address, &[], json!({"document_id": id})).assert_ok()["accepted"],
                true
            );
        }
    }

    /// Posts each basket in three sessions, and recomputes.
    #[track_caller]
    pub fn seed_sessions(&self, baskets: &[&[&str]]) {
        self.seed_sessions_with_count(3, baskets);
    }

    /// Posts each basket in `sessions` sessions, and recomputes. A basket larger than a pair needs more than three to
    /// be significant.
    #[track_caller]
    pub fn seed_sessions_with_count(&self, sessions: u32, baskets: &[&[&str]]) {
        let sessions = baskets.iter().flat_map(|basket| {
            (0..sessions).map(move |round| (basket, blake3::hash(format!("{basket:?}{round}").as_bytes()).to_string()))
        });
        let events = sessions.flat_map(|(basket, session)| {
            basket.iter().map(move |id| json!({"session_id": session, "document_id": id}))
        });
        self.post("events", events.collect::<Value>()).assert_ok();
        self.recompute();
    }

    #[track_caller]
    pub fn recompute(&self) -> Value {
        self.post("recompute", "").assert_ok()
    }

    pub fn get_entries(&self, ids: &[&str]) -> Vec<Value> {
        let query = form_urlencoded::Serializer::new(String::new())
            .extend_pairs(ids.iter().map(|id| ("document", id)))
            .finish();
        serde_json::from_value(
            self.get(&format!("recommendations?limit=50&{query}")).assert_ok()["recommendations"].take(),
        )
        .unwrap()
    }

    pub fn get_list(&self, id: &str) -> Vec<String> {
        self.get_entries(&[id]).iter().map(|entry| entry["document_id"].as_str().unwrap().into()).collect()
    }

    /// Returns the recommendations for `query`, as `id` for a tested entry, `~id` for a similar title and `*id` for a
    /// pick.
    #[track_caller]
    pub fn get_summary(&self, query: &str) -> String {
        let response = self.get(&format!("recommendations?{query}")).assert_ok();
        let parts = [("picks", "*"), ("recommendations", ""), ("similar", "~")].into_iter().flat_map(|(part, sign)| {
            response[part]
                .as_array()
                .unwrap()
                .iter()
                .map(move |entry| format!("{sign}{}", entry["document_id"].as_str().unwrap()))
        });
        parts.collect::<Vec<_>>().join(" ")
    }

    /// Posts each basket as one session, and recomputes.
    pub fn post_sessions(&self, baskets: &[&[&str]]) {
        let events = baskets.iter().flat_map(|basket| {
            let session = rand::random::<u64>();
            basket.iter().map(move |id| json!({"session_id": session, "document_id": id}))
        });
        self.post("events", events.collect::<Value>()).assert_ok();
        self.recompute();
    }

    /// Sends enough sessions of an unrelated document to advance the popularity snapshot.
    pub fn advance_snapshot(&self) {
        self.post_sessions(&[&["unrelated"][..]; alsoviewed::recommend::MIN_SNAPSHOT_STEP]);
    }

    /// The ids that an explanation says are listed, in order.
    pub fn get_explained_list(&self, id: &str) -> Vec<String> {
        let explanation = self.get_as_admin(&format!("explanation?document={id}")).assert_ok();
        let listed = explanation["neighbours"].as_array().unwrap().iter().filter(|other| !other["rank"].is_null());
        listed.map(|other| other["document_id"].as_str().unwrap().into()).collect()
    }

    pub fn get_stats(&self) -> Value {
        self.get_as_admin("stats").assert_ok()
    }

    /// The message of the dashboard's warning of this kind.
    pub fn find_warning(&self, kind: &str) -> Option<String> {
        let warnings = self.get_stats()["warnings"].take();
        let found = warnings.as_array().unwrap().iter().find(|warning| warning["kind"] == kind)?;
        found["message"].as_str().map(Into::into)
    }

    /// Returns the value of `series`, which is given without the prefix `alsoviewed_`.
    pub fn get_metric(&self, series: &str) -> Option<f64> {
        self.get("/metrics")
            .text
            .lines()
            .find_map(|line| line.strip_prefix(&format!("alsoviewed_{series} "))?.parse().ok())
    }
}
