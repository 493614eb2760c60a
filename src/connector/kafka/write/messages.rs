//! Messages that are encoded and ready to send. Checkpoints store them as a batch with these columns' names.

use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, Int32Array, LargeBinaryArray, RecordBatch, StringArray, TimestampMillisecondArray,
};

use rillway_udfs::map::Entries;

use crate::error::{Code, Result};

/// The most that the lengths of a header's name and value take.
pub const HEADER_OVERHEAD: usize = 8;

/// A column that is absent, or NULL in a row, leaves the choice to the table or to Kafka.
pub struct Messages {
    pub values: LargeBinaryArray,
    pub keys: Option<LargeBinaryArray>,
    pub topics: Option<StringArray>,
    pub partitions: Option<Int32Array>,
    pub timestamps: Option<TimestampMillisecondArray>,
    /// Maps from text to bytes.
    pub headers: Option<ArrayRef>,
}

impl Messages {
    pub fn of(values: LargeBinaryArray) -> Self {
        Messages { values, keys: None, topics: None, partitions: None, timestamps: None, headers: None }
    }

    /// The bytes of the largest, or a few more.
    pub fn largest(&self) -> usize {
        let length = |offsets: &[i32], entry: usize| (offsets[entry + 1] - offsets[entry]) as usize;
        let headers = self.headers.as_ref().map(|maps| Entries::of(maps));
        let size = |row: usize| {
            let of_headers = headers.iter().flat_map(|all| {
                let (names, values) =
                    (all.keys.as_string::<i32>().value_offsets(), all.values.as_binary::<i32>().value_offsets());
                (all.offsets[row] as usize..all.offsets[row + 1] as usize)
                    .map(move |entry| length(names, entry) + length(values, entry) + HEADER_OVERHEAD)
            });
            self.keys
                .iter()
                .chain([&self.values])
                .map(|column| column.value_length(row) as usize)
                .chain(of_headers)
                .sum()
        };
        (0..self.values.len()).map(size).max().unwrap_or(0)
    }

    pub fn into_batch(self) -> Result<RecordBatch> {
        let columns: [(&str, Option<ArrayRef>); 6] = [
            ("value", Some(Arc::new(self.values))),
            ("key", self.keys.map(|column| Arc::new(column) as _)),
            ("topic", self.topics.map(|column| Arc::new(column) as _)),
            ("partition", self.partitions.map(|column| Arc::new(column) as _)),
            ("timestamp", self.timestamps.map(|column| Arc::new(column) as _)),
            ("headers", self.headers),
        ];
        Ok(RecordBatch::try_from_iter(columns.into_iter().filter_map(|(name, column)| Some((name, column?))))?)
    }

    pub fn from_batch(batch: &RecordBatch) -> Result<Self> {
        let column = |name| batch.column_by_name(name);
        Ok(Messages {
            values: column("value").ok_or_else(|| Code::Internal.with("messages have no values"))?.as_binary().clone(),
            keys: column("key").map(|column| column.as_binary().clone()),
            topics: column("topic").map(|column| column.as_string().clone()),
            partitions: column("partition").map(|column| column.as_primitive().clone()),
            timestamps: column("timestamp").map(|column| column.as_primitive().clone()),
            headers: column("headers").cloned(),
        })
    }
}
