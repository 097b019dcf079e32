use serde_json::{Value, json};

use super::{ADMIN_KEY, FORM, TestResponse, TestServer};

/// Someone who uses the API and the dashboard with one key.
#[derive(Clone)]
pub struct StaffClient<'a> {
    server: &'a TestServer,
    pub key: String,
}

impl TestServer {
    pub fn with_key(&self, key: &str) -> StaffClient<'_> {
        StaffClient { server: self, key: key.into() }
    }

    pub fn as_admin(&self) -> StaffClient<'_> {
        self.with_key(ADMIN_KEY)
    }

    /// Makes a key in `catalog` that is named like its `role`.
    pub fn create_staff(&self, catalog: &str, role: &str) -> StaffClient<'_> {
        let created =
            self.post(&format!("/v1/catalogs/{catalog}/keys"), json!({"name": role, "role": role})).assert_ok();
        self.with_key(created["key"].as_str().unwrap())
    }
}

impl StaffClient<'_> {
    pub fn send(
        &self,
        method: &str,
        path: &str,
        headers: &[(&'static str, &str)],
        body: impl AsRef<[u8]>,
    ) -> TestResponse {
        self.server.request(
            method,
            path,
            &[&[("authorization", &*format!("Bearer {}", self.key))], headers].concat(),
            body,
        )
    }

    pub fn get(&self, path: &str) -> TestResponse {
        self.send("GET", path, &[], "")
    }

    pub fn patch_settings(&self, patch: Value) -> TestResponse {
        self.send("PATCH", "settings", &[], patch.to_string())
    }

    /// It is empty for a key that is shown no form.
    pub fn fetch_form_token(&self) -> String {
        let pages = ["/admin/keys", "/admin/document?id=a"].into_iter().map(|path| self.get(path).text);
        let mut tokens =
            pages.filter_map(|page| Some(page.split_once(r#"name="token" value=""#)?.1.split('"').next()?.to_owned()));
        tokens.next().unwrap_or_default()
    }

    /// `fields` are URL-encoded.
    pub fn submit_form(&self, path: &str, fields: &str) -> TestResponse {
        self.send("POST", path, &[FORM], format!("token={}&{fields}", self.fetch_form_token()))
    }

    /// Returns the page to which `response` redirects.
    #[track_caller]
    pub fn follow_redirect(&self, response: &TestResponse) -> String {
        assert_eq!(response.status, 303, "{}", response.text);
        self.get(response.header("location").trim_prefix("..")).text
    }

    /// Each part is a field's name, a file name unless it is an option, and the content.
    pub fn upload(&self, path: &str, parts: &[(&str, Option<&str>, &[u8])]) -> TestResponse {
        let (token, mut body) = (self.fetch_form_token(), Vec::new());
        for (field, file_name, content) in [("token", None, token.as_bytes())].iter().chain(parts) {
            let file_name = file_name.map_or_default(|name| format!("; filename=\"{name}\""));
            body.extend(
                format!("--boundary\r\nContent-Disposition: form-data; name=\"{field}\"{file_name}\r\n\r\n").bytes(),
            );
            body.extend([content, &b"\r\n"[..]].concat());
        }
        body.extend(b"--boundary--\r\n");
        self.send("POST", path, &[("content-type", "multipart/form-data; boundary=boundary")], body)
    }

    /// Returns the summaries of the audit entries that match `search_text`, newest first.
    pub fn search_audit(&self, search_text: &str) -> Vec<String> {
        let entries = self.get(&format!("audit?q={search_text}")).assert_ok();
        entries.as_array().unwrap().iter().map(|entry| entry["summary"].as_str().unwrap().into()).collect()
    }
}
