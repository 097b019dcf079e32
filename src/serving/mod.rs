//! The in-memory data that reads need, and the task that keeps it in sync with the database.

mod acquisitions;
mod cache;
mod replica;
mod search;
mod state;
mod trends;

pub use cache::CatalogCache;
pub use replica::Replica;
pub use state::CatalogState;
pub use trends::HiddenWorks;
