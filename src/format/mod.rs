//! Bytes to Arrow and back. A format knows nothing of where its messages come from.

mod avro;
mod csv;
mod envelope;
mod json;
mod lines;
pub mod parquet;
mod raw;
mod spell;
#[cfg(test)]
mod testing;

use std::collections::BTreeMap;
use std::fmt::Debug;
use std::sync::Arc;

use arrow::array::{ArrayRef, LargeBinaryArray};
pub use json::syntax::write_string as write_json_string;
pub use lines::*;
use rillway_udfs::Type;

use crate::change::{Changes, Op};
use crate::error::{Code, Error, Result};
use crate::options::Options;

/// Sets a format up from the options under its name.
type Constructor = fn(&Options, &Site) -> Result<Arc<dyn Format>>;

const FORMATS: [(&str, Constructor); 9] = [
    ("avro", avro::create),
    ("avro-confluent", avro::create_confluent),
    ("debezium-avro-confluent", avro::create_debezium),
    ("canal-json", envelope::patch::create_canal),
    ("csv", csv::create),
    ("debezium-json", envelope::debezium::create),
    ("json", json::create),
    ("maxwell-json", envelope::patch::create_maxwell),
    ("raw", raw::create),
];

const OTHER_FLINK_FORMATS: [&str; 3] = ["ogg-json", "orc", "protobuf"];

/// What a format may need to know of its table, beside the columns.
#[derive(Debug, Clone, Default)]
pub struct Site {
    /// The names of the NOT NULL columns.
    pub required: Vec<String>,
    /// Whether a type has NOT NULL on an element or a field.
    pub has_inner_not_null: bool,
    /// Under which a schema is registered, unless an option says otherwise.
    pub subject: Option<String>,
    /// Whether its messages are the lines of a file.
    pub is_file: bool,
}

/// The format called `name`.
pub fn create(name: &str, options: &Options, site: &Site) -> Result<Arc<dyn Format>> {
    match FORMATS.iter().find(|(known, _)| *known == name) {
        Some((_, construct)) => construct(&options.under(&format!("{name}.")), site),
        None if name == parquet::NAME => {
            Err(Code::InvalidOption
                .with("the format 'parquet' holds whole files, and so needs the connector 'filesystem'"))
        }
        None if OTHER_FLINK_FORMATS.contains(&name) => Err(Error::unsupported(format!("the format '{name}'"))),
        None => {
            let known = FORMATS.map(|(known, _)| known).into_iter().chain([parquet::NAME]).chain(OTHER_FLINK_FORMATS);
            Err(Code::InvalidOption.with(format!("unknown format '{name}'")).suggest(name, known))
        }
    }
}

/// Each heading of the reference, with its options.
#[cfg(test)]
pub fn reference() -> [(&'static str, Vec<crate::options::Row>); 7] {
    [
        ("json, debezium-json, canal-json and maxwell-json", json::options::reference()),
        ("debezium-json", envelope::debezium::reference()),
        ("canal-json", envelope::patch::reference()),
        ("csv", csv::reference()),
        ("avro, avro-confluent and debezium-avro-confluent", avro::reference()),
        ("parquet", parquet::reference()),
        ("raw", raw::reference()),
    ]
}

pub trait Format: Debug + Send + Sync {
    /// Whether messages can update and delete rows.
    fn is_changelog(&self) -> bool {
        false
    }

    /// Whether, under a primary key, a message can empty the table, or leave a value to the key's earlier row.
    fn refers_back(&self) -> bool {
        false
    }

    /// The metadata that a message holds, by keys such as `source.table`.
    fn metadata(&self) -> Vec<(&'static str, Type)> {
        Vec::new()
    }

    /// Refuses columns that this format cannot hold.
    fn check(&self, columns: &[(String, Type)]) -> Result<()>;

    fn decoder(&self, request: &DecodeRequest) -> Result<Box<dyn Decoder>>;

    fn encoder(&self, columns: &[(String, Type)]) -> Result<Box<dyn Encoder>>;

    /// How a file of text holds such messages, if one can.
    fn lines(&self) -> Option<&dyn Lines> {
        None
    }
}

/// Gives a part of a file.
pub type Fetch = Box<dyn Fn(std::ops::Range<u64>) -> Result<bytes::Bytes> + Send>;

/// How much of a value a query reads.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Usage {
    Whole,
    /// Only these fields of a ROW, by position. The others are not converted, and come out as NULL.
    Fields(BTreeMap<usize, Usage>),
}

impl Usage {
    pub const NONE: Usage = Usage::Fields(BTreeMap::new());

    pub fn include(&mut self, more: Usage) {
        match (self, more) {
            (Usage::Fields(fields), Usage::Fields(more)) => {
                more.into_iter().for_each(|(field, usage)| fields.entry(field).or_insert(Usage::NONE).include(usage));
            }
            (all, _) => *all = Usage::Whole,
        }
    }
}

#[derive(Debug, Clone)]
pub struct DecodeRequest {
    /// Every column that the table declares in this part of the message.
    pub columns: Vec<(String, Type)>,
    /// The columns to decode, by position in `columns`, each once, in the order wanted.
    pub projection: Vec<(usize, Usage)>,
    /// Keys of [`Format::metadata`], whose columns follow those of `projection`.
    pub metadata: Vec<&'static str>,
    /// The primary key, by position in `columns`, and always projected. With one, a changelog format yields upserts:
    /// an added row replaces its key's row, and a delete need hold only the key.
    pub primary_key: Option<Vec<usize>>,
}

pub trait Decoder: Send {
    /// Appends a message's rows and returns their number. `None` is an absent message, such as a tombstone.
    /// A message that fails appends nothing. One that is skipped keeps only the whole objects before its fault.
    fn decode(&mut self, message: Option<&[u8]>) -> Result<usize>;

    /// What `ignore-parse-errors` let pass in the message that was just decoded.
    fn take_fault(&mut self) -> Option<Tolerated> {
        None
    }

    /// Whether the message that was just decoded empties the table. It has no rows then.
    fn take_truncate(&mut self) -> bool {
        false
    }

    /// Takes the rows appended since the last call.
    fn finish(&mut self) -> Result<Decoded>;
}

pub enum Tolerated {
    Skipped(Error),
    /// The first field that was read as NULL.
    Nulled(Error),
}

pub struct Decoded {
    pub columns: Vec<ArrayRef>,
    /// `None` unless the format is a changelog.
    pub ops: Option<Vec<Op>>,
    /// Messages dropped, or cut short, under `ignore-parse-errors`.
    pub skipped_messages: u64,
    /// Fields read as NULL under `ignore-parse-errors`.
    pub nulled_fields: u64,
}

pub trait Encoder: Send {
    /// One message for each row. A NULL stands for an absent message.
    fn encode(&mut self, changes: &Changes) -> Result<LargeBinaryArray>;
}
