//! What a query means in PostgreSQL, where that is not what it means in Flink, and what only PostgreSQL has.

mod by_row;
mod coercion;
pub(crate) mod function;
pub(crate) mod input;
pub mod output;
mod sets;
mod types;

pub(crate) use coercion::{FREE_SCALE, common_type, is_untyped_text, numeric_for};
pub use function::{has_function, quote_identifier};
pub use sets::{SetColumns, set_columns};
pub use types::Special;

pub use crate::cast::from_postgres_text;
