//! Credentials and keyed hashes. The installation's secret is never stored in the database.

use std::fmt;

use serde::Deserialize;

/// An API key or password. It is compared in constant time and redacted in debug output.
#[derive(Clone, Deserialize)]
#[serde(from = "String")]
pub struct Credential {
    text: String,
    hash: blake3::Hash,
}

impl Credential {
    pub fn generate() -> Self {
        blake3::Hash::from_bytes(rand::random()).to_string().into()
    }

    pub fn expose(&self) -> &str {
        &self.text
    }

    /// Derives an independent key for the context `purpose`. Changing that string invalidates stored hashes.
    pub fn derive(&self, purpose: &str) -> Key {
        Key(blake3::derive_key(purpose, self.text.as_bytes()))
    }

    /// A hash that is stored in the database, to detect a process with a different secret.
    pub fn fingerprint(&self) -> [u8; 32] {
        self.derive("alsoviewed fingerprint").0
    }

    pub fn hash(&self) -> blake3::Hash {
        self.hash
    }
}

impl From<String> for Credential {
    fn from(text: String) -> Self {
        Self { hash: blake3::hash(text.as_bytes()), text }
    }
}

impl fmt::Debug for Credential {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("<hidden>")
    }
}

#[derive(Clone)]
pub struct Key([u8; 32]);

impl Key {
    pub fn sign(&self, message: &[u8]) -> blake3::Hash {
        blake3::keyed_hash(&self.0, message)
    }

    pub fn hash(&self, message: &[u8]) -> u64 {
        truncate_hash(self.sign(message))
    }

    pub fn derive_subkey(&self, context: &[u8]) -> Self {
        Self(self.sign(context).into())
    }
}

pub fn truncate_hash(hash: blake3::Hash) -> u64 {
    u64::from_le_bytes(hash.as_bytes().as_chunks().0[0])
}
