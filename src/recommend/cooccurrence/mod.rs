//! Counts how often each pair of works shares a basket. The pair matrix is never stored: each row is accumulated on
//! demand from the baskets and their transpose.

mod counter;
mod matrix;
mod transpose;

pub use counter::{CooccurrenceRow, Neighbour, RowCounter};
pub use matrix::InteractionMatrix;
