//! Reads JSON straight into Arrow buffers, led by the columns that a query wants. No tree or tape is built.
//!
//! A value is written at a row number, and a column fills the rows before it with NULL only then, or at the end of the
//! batch. So a NULL, a missing key and the fields of a NULL ROW cost nothing when they are met. A repeated key, or a
//! bad message, is undone by cutting columns back to a row number.

mod buffer;
mod collection;
mod column;
mod fixed;
mod message;
mod row;
mod time;

pub use column::{Column, Values};
pub use fixed::Spelling;
pub use message::{MessageDecoder, Records};
use rillway_udfs::Type;
pub use row::Row;
pub use time::NANOS_PER_DAY;

use super::find_type;
use super::options::JsonOptions;
use super::syntax::{Fractions, Pattern};
use crate::format::Tolerated;

/// What all the columns of a decoder share.
pub struct Context {
    options: JsonOptions,
    fractions: Fractions,
    /// Texts that a producer sends in place of a value that it does not know.
    pub placeholders: &'static [Pattern],
    pub nulled_fields: u64,
    /// Whether the message at hand empties the table.
    pub truncates: bool,
    /// In the message at hand.
    fault: Option<Tolerated>,
    pub scratch: Vec<u8>,
}

impl Context {
    /// `columns` are all that the table declares: in Flink, one DECIMAL among them changes how fractions are parsed.
    pub fn new(options: &JsonOptions, columns: &[(String, Type)]) -> Self {
        let has_decimal = columns.iter().any(|(_, of)| find_type(of, &|of| matches!(of, Type::Decimal(..))).is_some());
        let fractions = if has_decimal { Fractions::BigDecimal } else { Fractions::Double };
        Context {
            options: options.clone(),
            fractions,
            placeholders: &[],
            nulled_fields: 0,
            truncates: false,
            fault: None,
            scratch: Vec::new(),
        }
    }
}
