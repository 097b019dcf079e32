//! Settings in layers: built-in defaults, the dashboard, a TOML file, the environment, then flags.
//!
//! `config/alsoviewed.toml` describes every key.

mod catalog;
mod keys;
mod layer;
mod records;

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::time::Duration;

use anyhow::{Context, bail};
pub use catalog::{CatalogSettings, SettingDifference};
use config::{Config, Environment, File, FileFormat};
use ipnet::IpNet;
pub use keys::{ADMIN_NAME, Role, check_key};
pub use layer::{LockedSettings, SettingsLayer, is_fetched_address, is_within};
pub use records::{
    HarvestSchedules, HarvestSettings, HarvestSource, HidingRule, IdExtractor, IdTemplate, MarcFieldRef, RecordSettings,
};
use regex::Regex;
use serde::Deserialize;

use crate::base::secret::Credential;
use crate::base::settings_lists;

pub const DEFAULT_CATALOG: &str = "main";

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "snake_case")]
pub enum LogFormat {
    Text,
    Json,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    pub listen: SocketAddr,
    /// The address of a separate worker's metrics server, if not the default.
    pub worker_listen: Option<SocketAddr>,
    #[serde(with = "humantime_serde")]
    pub idle_timeout: Duration,
    pub data_dir: PathBuf,
    pub database_url: Option<Credential>,
    pub admin_key: Option<Credential>,
    pub secret: Option<Credential>,
    pub log_format: LogFormat,
    #[serde(deserialize_with = "settings_lists::deserialize_networks")]
    pub trusted_proxies: Vec<IpNet>,
    pub catalogs: BTreeMap<String, CatalogSettings>,
    /// False if `catalogs` contains only the implicit default catalogue.
    #[serde(skip)]
    pub declares_catalogs: bool,
    /// Set by `alsoviewed demo`, whose data is synthetic.
    #[serde(skip)]
    pub is_demo: bool,
    #[serde(skip)]
    pub declares_proxies: bool,
    /// The file that was read, if any.
    #[serde(skip)]
    pub file: Option<PathBuf>,
    /// For each declared catalogue, the keys that the dashboard cannot change.
    #[serde(skip)]
    pub locked: BTreeMap<String, LockedSettings>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            listen: ([127, 0, 0, 1], 8080).into(),
            worker_listen: None,
            idle_timeout: Duration::from_secs(75),
            data_dir: default_data_dir(),
            database_url: None,
            admin_key: None,
            secret: None,
            log_format: LogFormat::Text,
            trusted_proxies: ["127.0.0.0/8", "::1/128"].iter().flat_map(|network| network.parse()).collect(),
            catalogs: BTreeMap::new(),
            declares_catalogs: false,
            is_demo: false,
            declares_proxies: false,
            file: None,
            locked: BTreeMap::new(),
        }
    }
}

impl Settings {
    /// Loads `file`, if any, and then overrides from `environment`.
    pub fn load(file: Option<&Path>, environment: impl IntoIterator<Item = (String, String)>) -> anyhow::Result<Self> {
        let mut variables: config::Map<_, _> = environment
            .into_iter()
            .filter(|(name, value)| !value.is_empty() && !is_kubernetes_variable(name, value))
            .collect();
        let config_variable = variables.remove("ALSOVIEWED_CONFIG").map(PathBuf::from);
        let file = file.or(config_variable.as_deref());
        let file = file.map(std::path::absolute).transpose()?;
        let file = file.as_deref();
        let mut layers = Config::builder().set_override_option("database_url", variables.remove("DATABASE_URL"))?;
        if let Some(path) = file {
            let text = std::fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()))?;
            layers = layers.add_source(File::from_str(&text, FileFormat::Toml));
        }
        let variables =
            Environment::with_prefix("ALSOVIEWED").prefix_separator("_").separator("__").source(Some(variables));
        let loaded = layers.add_source(variables).build();
        let declares_proxies = loaded.as_ref().is_ok_and(|all| all.get::<config::Value>("trusted_proxies").is_ok());
        let locked = loaded.as_ref().map_or_default(|all| list_declared_keys(all, file));
        let loaded = loaded.and_then(Config::try_deserialize);
        let file_prefix = file.map_or(String::new(), |path| format!("{} or ", path.display()));
        let mut settings: Self =
            loaded.with_context(|| format!("bad setting in {file_prefix}the ALSOVIEWED_* environment"))?;
        (settings.file, settings.locked, settings.declares_proxies) = (file.map(Into::into), locked, declares_proxies);
        settings.declares_catalogs = !settings.catalogs.is_empty();
        if !settings.declares_catalogs {
            settings.catalogs.insert(DEFAULT_CATALOG.into(), CatalogSettings::default());
        }
        settings.validate().context("bad setting")?;
        Ok(settings)
    }

    /// Returns the effective settings of the catalogue `name`: the declared ones over `dashboard` if any catalogue is
    /// declared, or else `stored`.
    pub fn for_catalog(&self, name: &str, stored: &CatalogSettings, dashboard: &SettingsLayer) -> CatalogSettings {
        match self.catalogs.get(name) {
            Some(declared) if self.declares_catalogs => dashboard.apply_beneath(declared, self.locked_for(name)),
            _ if self.declares_proxies => {
                CatalogSettings { trusted_proxies: self.trusted_proxies.clone(), ..stored.clone() }
            }
            _ => stored.clone(),
        }
    }

    pub fn locked_for(&self, catalog: &str) -> &LockedSettings {
        static NONE: LockedSettings = LockedSettings::new();
        self.locked.get(catalog).unwrap_or(&NONE)
    }

    fn validate(&mut self) -> anyhow::Result<()> {
        if self.idle_timeout < Duration::from_secs(1) || self.idle_timeout > Duration::from_secs(86_400) {
            bail!("idle_timeout must be from 1s to 24h");
        }
        for (name, credential) in [("admin_key", &self.admin_key), ("secret", &self.secret)] {
            if credential.as_ref().is_some_and(|credential| credential.expose().trim().is_empty()) {
                bail!("{name} is blank");
            }
        }
        for (name, catalog) in &mut self.catalogs {
            if !is_valid_name(name) {
                bail!("the catalogue name `{name}` must be 1 to 64 small letters, digits, `_` or `-`");
            }
            if !catalog.trusted_proxies.is_empty() {
                bail!("catalogs.{name}.trusted_proxies belongs at the top of the file");
            }
            catalog.trusted_proxies.clone_from(&self.trusted_proxies);
            if let Err(error) = catalog.validate() {
                bail!("catalogs.{name}.{error}");
            }
        }
        self.check_staff_keys()
    }
}

/// Returns each catalogue's keys in `layers`, with their sources.
fn list_declared_keys(layers: &Config, file: Option<&Path>) -> BTreeMap<String, LockedSettings> {
    let mut declared = BTreeMap::<String, LockedSettings>::new();
    let mut pending = Vec::from_iter(layers.get_table("catalogs").unwrap_or_default());
    while let Some((path, value)) = pending.pop() {
        if let config::ValueKind::Table(table) = value.kind {
            pending.extend(table.into_iter().map(|(name, value)| (format!("{path}.{name}"), value)));
        } else if let Some((catalog, key)) = path.split_once('.') {
            // The file is given to `Config` as text, so only the environment's values have an origin.
            let source = match file.filter(|_| value.origin().is_none()) {
                Some(file) => format!("the file {}", file.display()),
                None => format!("the variable ALSOVIEWED_CATALOGS__{}", path.replace('.', "__").to_uppercase()),
            };
            declared.entry(catalog.into()).or_default().insert(key.into(), source);
        }
    }
    declared
}

/// Whether `name` can name a catalogue or a harvest.
pub fn is_valid_name(name: &str) -> bool {
    (1..=64).contains(&name.len()) && name.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'_' | b'-'))
}

/// Whether Kubernetes generated this variable. For each Service it sets `NAME_SERVICE_HOST`,
/// `NAME_PORT_80_TCP` and the like, so a Service called alsoviewed or alsoviewed-db gets our prefix.
fn is_kubernetes_variable(name: &str, value: &str) -> bool {
    static GENERATED: LazyLock<Regex> = LazyLock::new(|| {
        let pattern = "_(SERVICE_(HOST|PORT(_[A-Z0-9_]+)?)=|PORT_[0-9]+_(TCP|UDP|SCTP)(_(PROTO|PORT|ADDR))?=|PORT=(tcp|udp|sctp)://)";
        Regex::new(&format!("^ALSOVIEWED(_[A-Z0-9]+)*{pattern}")).expect("the pattern is valid")
    });
    name.starts_with("ALSOVIEWED_")
        && (name.contains("_PORT") || name.ends_with("_HOST"))
        && GENERATED.is_match(&format!("{name}={value}"))
}

fn default_data_dir() -> PathBuf {
    if rustix::process::geteuid().is_root() {
        return "/var/lib/alsoviewed".into();
    }
    let configured = std::env::var_os("XDG_DATA_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
    configured.unwrap_or_else(|| std::env::home_dir().unwrap_or_default().join(".local/share")).join("alsoviewed")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn load(toml: &str, variables: &[(&str, &str)]) -> Result<Settings, String> {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, toml).unwrap();
        let variables = variables.iter().map(|&(name, value)| (name.into(), value.into()));
        Settings::load(Some(file.path()), variables).map_err(|error| format!("{error:#}"))
    }

    #[test]
    fn the_example_file_states_the_defaults_and_locks_nothing() {
        let text = include_str!("../../config/alsoviewed.toml");
        assert_eq!(load(text, &[]).unwrap().locked, BTreeMap::new());
        let with_defaults = Regex::new(r"(?m)^#([a-z].*# the default)$").unwrap().replace_all(text, "$1");
        let example = load(&with_defaults, &[]).unwrap();
        let defaults =
            Settings { declares_catalogs: true, declares_proxies: true, file: None, ..load("", &[]).unwrap() };
        let unlisted =
            defaults.catalogs["main"].to_layer().0.into_keys().filter(|key| !example.locked["main"].contains_key(key));
        assert_eq!(Vec::from_iter(unlisted), ["origins", "trusted_proxies"]);
        assert_eq!(
            format!("{:?}", Settings { locked: BTreeMap::new(), file: None, ..example }),
            format!("{defaults:?}")
        );
    }

    #[test]
    fn the_example_files_commented_keys_load() {
        let uncommented = regex::Regex::new(r"(?m)^#([a-z\[])")
            .unwrap()
            .replace_all(include_str!("../../config/alsoviewed.toml"), "$1");
        let settings = load(&uncommented, &[]).unwrap();
        assert_eq!(settings.catalogs.len(), 2);
        assert!(settings.catalogs["main"].visits.id_pattern.is_some());
    }

    #[test]
    fn the_environment_overrides_the_file() {
        let settings = load(
            "listen = '127.0.0.1:1'\n[catalogs.main.lists]\nsupport_floor = 4\nlength = 9",
            &[
                ("ALSOVIEWED_LISTEN", "127.0.0.1:2"),
                ("ALSOVIEWED_ADMIN_KEY", "007"),
                ("ALSOVIEWED_CATALOGS__MAIN__LISTS__SUPPORT_FLOOR", "5"),
                ("ALSOVIEWED_CATALOGS__MAIN__ORIGINS", "https://A.example/, http://b.example:81"),
            ],
        )
        .unwrap();
        let main = &settings.catalogs["main"];
        assert_eq!((settings.listen.port(), main.lists.support_floor, main.lists.length), (2, 5, 9));
        assert_eq!(main.origins, ["https://a.example", "http://b.example:81"]);
        assert_eq!(
            settings.locked["main"]["lists.support_floor"],
            "the variable ALSOVIEWED_CATALOGS__MAIN__LISTS__SUPPORT_FLOOR"
        );
        assert!(settings.locked["main"]["lists.length"].starts_with("the file /"));
        assert_eq!(settings.admin_key.unwrap().expose(), "007");
    }

    #[test]
    fn only_given_settings_replace_stored_ones() {
        let stored = CatalogSettings { retention_days: Some(9), ..CatalogSettings::default() };
        let changed = |toml| {
            let differences =
                stored.diff(&load(toml, &[]).unwrap().for_catalog("main", &stored, &SettingsLayer::default()));
            differences.into_iter().map(|difference| difference.key).collect::<Vec<_>>()
        };
        assert!(changed("listen = '127.0.0.1:1'").is_empty());
        assert_eq!(changed("trusted_proxies = ['10.0.0.1']"), ["trusted_proxies"]);
        assert_eq!(changed("[catalogs.main]"), ["retention_days", "trusted_proxies"]);
    }

    #[test]
    fn a_bad_setting_is_named() {
        for (toml, name) in [
            ("lisen = 'x'", "lisen"),
            ("listen = 'x'", "listen"),
            ("[catalogs.main.staff_keys]\ndesk = 'x'", "staff_keys.desk must have at least"),
            ("[catalogs.main.staff_keys]\na = 'the-same-key'\nb = 'the-same-key'", "same as another"),
            ("[catalogs.main.lists]\nsupport_floor = 1", "catalogs.main.lists.support_floor"),
            ("[catalogs.main.lists]\nmethod = 'best'", "method"),
            ("[catalogs.main.lists.lsd]\ntrim = 0.9", "lsd.trim"),
            ("[catalogs.main.visits]\nid_pattern = '('", "id_pattern"),
            ("[catalogs.main]\norigins = ['https://a.example/opac']", "origins"),
            ("[catalogs.main]\nurl_template = 'javascript:{id}'", "url_template"),
            ("[catalogs.'a/b']\nretention_days = 9", "a/b"),
        ] {
            let error = load(toml, &[]).unwrap_err();
            assert!(error.contains(name), "{error}");
        }
        assert!(load("", &[("ALSOVIEWED_LISTN", "x")]).unwrap_err().contains("listn"));
    }

    #[test]
    fn kubernetes_service_variables_are_ignored_and_similar_mistakes_are_named() {
        let generated = [
            ("ALSOVIEWED_SERVICE_HOST", "10.0.0.11"),
            ("ALSOVIEWED_SERVICE_PORT", "8080"),
            ("ALSOVIEWED_SERVICE_PORT_HTTP", "8080"),
            ("ALSOVIEWED_PORT", "tcp://10.0.0.11:8080"),
            ("ALSOVIEWED_PORT_8080_TCP", "tcp://10.0.0.11:8080"),
            ("ALSOVIEWED_PORT_8080_TCP_ADDR", "10.0.0.11"),
            ("ALSOVIEWED_POSTGRES_SERVICE_HOST", "10.0.0.12"),
            ("ALSOVIEWED_WORKER_PORT_9180_TCP_PROTO", "tcp"),
        ];
        load("", &generated).unwrap();
        for (variable, key) in [("ALSOVIEWED_PORT", "port"), ("ALSOVIEWED_HOST", "host")] {
            assert!(load("", &[generated[0], (variable, "8080")]).unwrap_err().contains(key));
        }
    }
}
