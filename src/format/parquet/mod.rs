//! The `parquet` format. It holds whole files and not messages, and so is no [`super::Format`].

mod convert;
mod read;
#[cfg(test)]
mod tests;
mod write;

use std::sync::Arc;

use arrow::array::ArrayRef;
use arrow::compute::{CastOptions, cast_with_options};
use arrow::datatypes::{DataType, TimeUnit};
use parquet::basic::Compression;
use parquet::file::properties::{WriterProperties, WriterPropertiesPtr};
use rillway_udfs::Type;

pub use self::read::ParquetFile;
use crate::error::{Code, Result};
use crate::options::{Options, Size, choice, declare, idle, option};

pub const NAME: &str = "parquet";

declare! {
    /// How a sink compresses. Any of them can be read.
    COMPRESSION: Codec = choice("compression", COMPRESSIONS).or("SNAPPY");
    /// The unit in which a sink writes timestamps. By default it is the one that keeps each column's digits.
    UNIT: TimeUnit = choice("timestamp.time.unit", UNITS);
    /// A sink cannot write INT96, which Parquet has deprecated. It can be read.
    INT64_TIMESTAMPS: () = choice("write.int64.timestamp", &[("true", ())]).or("true");
    /// A timestamp never depends on the server's time zone.
    UTC: () = choice("utc-timezone", &[("true", ())]).or("true");
    /// About the most that a row group has.
    ROW_GROUP_SIZE: Size = option("block.size").or("128MiB");
    /// About the most that a page has.
    PAGE_SIZE: Size = option("page.size").or("1MiB");
    /// Whether a sink tries dictionaries, for the columns whose first values repeat.
    HAS_DICTIONARIES: bool = option("enable.dictionary").or("true");
    /// it tunes Flink's reader and writer
    TUNING: () = idle(&["batch-size", "dictionary.page.size", "writer.max-padding"]);
}

const UNITS: &[(&str, TimeUnit)] =
    &[("millis", TimeUnit::Millisecond), ("micros", TimeUnit::Microsecond), ("nanos", TimeUnit::Nanosecond)];

/// The default levels are no constants.
type Codec = fn() -> Compression;

const COMPRESSIONS: &[(&str, Codec)] = &[
    ("UNCOMPRESSED", || Compression::UNCOMPRESSED),
    ("SNAPPY", || Compression::SNAPPY),
    ("GZIP", || Compression::GZIP(Default::default())),
    ("ZSTD", || Compression::ZSTD(Default::default())),
    ("LZ4", || Compression::LZ4),
    ("LZ4_RAW", || Compression::LZ4_RAW),
];

#[derive(Debug)]
pub struct Parquet {
    properties: WriterPropertiesPtr,
    unit: Option<TimeUnit>,
}

impl Parquet {
    pub fn new(options: &Options) -> Result<Parquet> {
        let options = options.under(&format!("{NAME}."));
        options.ignore([&TUNING]);
        [&INT64_TIMESTAMPS, &UTC].into_iter().try_for_each(|fixed| options.require(fixed))?;
        let properties = WriterProperties::builder()
            .set_compression(options.require(&COMPRESSION)?())
            .set_max_row_group_bytes(Some(options.require(&ROW_GROUP_SIZE)?.0.max(1 << 10)))
            .set_data_page_size_limit(options.require(&PAGE_SIZE)?.0.max(1 << 10))
            .set_dictionary_enabled(options.require(&HAS_DICTIONARIES)?)
            // The names inside lists and maps that the specification asks for.
            .set_coerce_types(true);
        Ok(Parquet { properties: Arc::new(properties.build()), unit: options.get(&UNIT)? })
    }

    pub fn check(&self, columns: &[(String, Type)]) -> Result<()> {
        fn fits(of: &Type) -> bool {
            match of {
                Type::Array(element) => fits(element),
                Type::Map(key, value) => fits(key) && fits(value),
                Type::Row(fields) => !fields.is_empty() && fields.iter().all(|(_, of)| fits(of)),
                Type::Null | Type::IntervalMonths | Type::IntervalMillis | Type::Structured(..) | Type::Postgres(_) => {
                    false
                }
                _ => true,
            }
        }
        match columns.iter().find(|(_, of)| !fits(of)) {
            Some((name, of)) => {
                Err(Code::InvalidDefinition.with(format!("Parquet cannot hold the type {of} of column {name}")))
            }
            None => Ok(()),
        }
    }
}

/// A value that does not fit is an error.
fn cast(values: &ArrayRef, to: &DataType, column: &str) -> Result<ArrayRef> {
    cast_with_options(values, to, &CastOptions { safe: false, ..CastOptions::default() })
        .map_err(|cause| Code::BadData.with(format!("a value of column {column} does not fit: {cause}")))
}
