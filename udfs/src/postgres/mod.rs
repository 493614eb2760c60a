//! What a query means in PostgreSQL, where that is not what it means in Flink, and what only PostgreSQL has.

pub(crate) mod function;
pub mod output;
mod types;

pub use function::quote_identifier;
pub use types::Special;
