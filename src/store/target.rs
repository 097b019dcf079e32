//! The database to connect to, and its connection options.

use std::path::PathBuf;
use std::str::FromStr;

use anyhow::{Context, ensure};
use serde::{Deserialize, Serialize};
use sqlx::ConnectOptions;
use sqlx::postgres::PgConnectOptions;

use crate::embedded;

/// May contain a password, so it has no `Debug`, and is passed to a child process through a pipe.
#[derive(Clone, Serialize, Deserialize)]
pub enum DatabaseTarget {
    Url(String),
    /// The directory of the embedded server's socket.
    Embedded(PathBuf),
}

impl DatabaseTarget {
    pub(super) fn build_connect_options(&self) -> anyhow::Result<PgConnectOptions> {
        let options = match self {
            Self::Embedded(directory) => embedded::build_connect_options(directory),
            Self::Url(url) => {
                ensure!(url.starts_with("postgres"), "DATABASE_URL must start with postgres://");
                // `system` makes libpq trust the machine's authorities, which we do by default. Here it would name a file.
                let url = normalize_empty_host(url)
                    .replace("sslrootcert=system&", "")
                    .trim_suffix("sslrootcert=system")
                    .to_owned();
                PgConnectOptions::from_str(&url).context("DATABASE_URL is not valid")?
            }
        };
        // PgBouncer rejects a client that sets `extra_float_digits`, which only text results need.
        Ok(options.application_name("alsoviewed").extra_float_digits(None).disable_statement_logging())
    }
}

/// libpq accepts `user:password@:port` without a host, which is not a valid URL. Moves those parts into query
/// parameters.
fn normalize_empty_host(url: &str) -> String {
    let Some((scheme, rest)) = url.split_once("://") else { return url.into() };
    let (authority, tail) = rest.split_at(rest.find(['/', '?']).unwrap_or(rest.len()));
    let (user_info, server) = authority.rsplit_once('@').unwrap_or(("", authority));
    let Some(port) = server.strip_prefix(':').or(server.is_empty().then_some("")) else { return url.into() };
    let (user, password) = user_info.split_once(':').unwrap_or((user_info, ""));
    let (path, query) = tail.split_once('?').unwrap_or((tail, ""));
    let mut parameters = form_urlencoded::Serializer::new(String::new());
    for (name, value) in [("user", user), ("password", password), ("port", port)] {
        if !value.is_empty() {
            parameters.append_pair(name, &percent_encoding::percent_decode_str(value).decode_utf8_lossy());
        }
    }
    format!("{scheme}://{path}?{}&{query}", parameters.finish())
}

/// Returns advice to append to a connection error, or an empty string if the error is clear by itself.
pub(super) fn get_connect_hint(error: &super::Error) -> &'static str {
    let error = error.to_string();
    if ["UnknownIssuer", "NotValidFor", "certificate not valid for", "Expired", "expired"]
        .iter()
        .any(|marker| error.contains(marker))
    {
        ", because its TLS certificate is not trusted. It must be current and name the host in DATABASE_URL, \
         and `sslrootcert=FILE` there names your own authority"
    } else if error.contains("invalid peer certificate") {
        ", because its TLS certificate cannot be read. The usual cause is an old X.509 version 1 certificate. \
         Give the server a version 3 certificate, which is one with an extension such as subjectAltName. \
         On a network that you trust, `sslmode=disable` in DATABASE_URL connects without TLS"
    } else {
        ""
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_url_may_have_a_user_and_no_host() {
        let options = |url: &str| DatabaseTarget::Url(url.into()).build_connect_options().unwrap();
        let by_socket = options("postgres://a+b%40c:se&cret@:6432/db?host=/socket/dir");
        assert_eq!(
            (by_socket.get_username(), by_socket.get_port(), by_socket.get_database()),
            ("a+b@c", 6432, Some("db"))
        );
        assert_eq!(by_socket.to_url_lossy().password(), Some("se%26cret"));
        assert_eq!(
            options("postgres://user@/db?host=/socket/dir").get_socket().unwrap(),
            &PathBuf::from("/socket/dir")
        );
        assert_eq!(options("postgres://user@db.example.org/db").get_host(), "db.example.org");
    }
}
