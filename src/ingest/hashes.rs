//! The keyed hashes that replace session ids and visitors, so that neither is stored.

use serde::{Deserialize, Serialize};

use super::{ClientKey, HashedAddress};
use crate::base::day::Day;
use crate::base::secret::{Credential, Key};
use crate::recommend::UserBucket;

/// Hashes session ids to basket keys. The same id gives unrelated keys in two catalogues.
#[derive(Clone)]
pub struct SessionHasher(Key);

impl SessionHasher {
    pub fn new(secret: &Credential, catalog: &str) -> Self {
        Self(secret.derive("alsoviewed sessions").derive_subkey(catalog.as_bytes()))
    }

    pub fn hash_session(&self, session_id: &str) -> i64 {
        self.0.hash(session_id.as_bytes()) as i64
    }

    /// Returns a 24-bit hash of a row without its person: enough to detect a re-import, but too short to identify the
    /// row.
    pub fn fingerprint_row(&self, prefix: &str, document_id: &str, second: u32) -> i32 {
        (self.0.hash(&[b"\n", &second.to_le_bytes()[..], prefix.as_bytes(), b"\n", document_id.as_bytes()].concat())
            >> 40) as i32
    }
}

/// Assigns a user bucket that is stable across days, the widget and imports.
#[derive(Clone)]
pub struct ContributorHasher(Key);

impl ContributorHasher {
    pub fn new(secret: &Credential, catalog: &str) -> Self {
        Self(secret.derive("alsoviewed contributors").derive_subkey(catalog.as_bytes()))
    }

    pub fn hash_address(&self, client: ClientKey) -> UserBucket {
        UserBucket::from_hash(self.0.hash(&client.subnet_prefix()))
    }

    /// `name` is a logged user name or a borrower id.
    pub fn hash_person(&self, name: &str) -> UserBucket {
        UserBucket::from_hash(self.0.hash(name.as_bytes()))
    }
}

/// The random salts of one day and of the day before.
#[derive(Clone)]
pub struct Salts {
    pub day: Day,
    pub today: Vec<u8>,
    pub yesterday: Vec<u8>,
}

/// An address and user agent, hashed with today's and yesterday's salts so that a visit can cross midnight.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Visitor {
    pub today: u64,
    pub yesterday: u64,
    pub address: HashedAddress,
}

/// Hashes visitors with the daily salts. The hashes cannot be linked to an address once the salts are deleted.
pub struct VisitorHasher(Key);

impl VisitorHasher {
    pub fn new(secret: &Credential, catalog: &str) -> Self {
        Self(secret.derive("alsoviewed visitors").derive_subkey(catalog.as_bytes()))
    }

    /// Unlike a visitor's address, this is the same for all of an IPv6 subscriber's networks.
    pub fn hash_subnet(&self, salts: &Salts, client: ClientKey) -> HashedAddress {
        HashedAddress {
            day: salts.day,
            today: self.0.derive_subkey(&salts.today).hash(&client.subnet_prefix()),
            yesterday: 0,
        }
    }

    pub fn hash_visitor(&self, salts: &Salts, client: ClientKey, user_agent: &str, token: Option<&str>) -> Visitor {
        let [today, yesterday] = [&salts.today, &salts.yesterday].map(|salt| self.0.derive_subkey(salt));
        let browser = [&client.0, user_agent.as_bytes(), b"\n", token.unwrap_or_default().as_bytes()].concat();
        Visitor {
            today: today.hash(&browser),
            yesterday: yesterday.hash(&browser),
            address: HashedAddress {
                day: salts.day,
                today: today.hash(&client.0),
                yesterday: yesterday.hash(&client.0),
            },
        }
    }
}
