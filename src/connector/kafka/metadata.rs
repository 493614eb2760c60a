//! What Kafka knows of a message besides its key and value, as columns.

use std::sync::Arc;

use arrow::array::{ArrayRef, BinaryBuilder, Int32Builder, Int64Builder, StringBuilder, TimestampMillisecondBuilder};
use arrow::buffer::OffsetBuffer;
use rillway_udfs::Type;

use super::native::Message;
use crate::error::Result;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Metadata {
    Topic,
    Partition,
    Offset,
    LeaderEpoch,
    Timestamp,
    TimestampType,
    Headers,
}

impl Metadata {
    pub const ALL: [Metadata; 7] = [
        Self::Topic,
        Self::Partition,
        Self::Offset,
        Self::LeaderEpoch,
        Self::Timestamp,
        Self::TimestampType,
        Self::Headers,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Topic => "topic",
            Self::Partition => "partition",
            Self::Offset => "offset",
            Self::LeaderEpoch => "leader-epoch",
            Self::Timestamp => "timestamp",
            Self::TimestampType => "timestamp-type",
            Self::Headers => "headers",
        }
    }

    pub fn of(self) -> Type {
        match self {
            Self::Topic | Self::TimestampType => Type::STRING,
            Self::Partition | Self::LeaderEpoch => Type::Int,
            Self::Offset => Type::BigInt,
            Self::Timestamp => Type::TimestampLtz(3),
            Self::Headers => Type::map(Type::STRING, Type::BYTES),
        }
    }

    pub fn is_writable(self) -> bool {
        matches!(self, Self::Topic | Self::Timestamp | Self::Headers)
    }
}

pub enum MetadataColumn {
    Topic(StringBuilder),
    Partition(Int32Builder),
    Offset(Int64Builder),
    LeaderEpoch(Int32Builder),
    Timestamp(TimestampMillisecondBuilder),
    TimestampType(StringBuilder),
    Headers { counts: Vec<usize>, names: StringBuilder, values: BinaryBuilder },
}

impl MetadataColumn {
    pub fn new(key: Metadata) -> Self {
        match key {
            Metadata::Topic => Self::Topic(Default::default()),
            Metadata::Partition => Self::Partition(Default::default()),
            Metadata::Offset => Self::Offset(Default::default()),
            Metadata::LeaderEpoch => Self::LeaderEpoch(Default::default()),
            Metadata::Timestamp => {
                Self::Timestamp(TimestampMillisecondBuilder::new().with_data_type(key.of().data_type()))
            }
            Metadata::TimestampType => Self::TimestampType(Default::default()),
            Metadata::Headers => {
                Self::Headers { counts: Vec::new(), names: Default::default(), values: Default::default() }
            }
        }
    }

    pub fn append(&mut self, topic: &str, message: &Message) {
        match self {
            Self::Topic(column) => column.append_value(topic),
            Self::Partition(column) => column.append_value(message.partition()),
            Self::Offset(column) => column.append_value(message.offset()),
            Self::LeaderEpoch(column) => column.append_option(message.leader_epoch()),
            Self::Timestamp(column) => column.append_option(message.timestamp().to_millis()),
            Self::TimestampType(column) => column.append_value(match message.timestamp() {
                rdkafka::Timestamp::NotAvailable => "NoTimestampType",
                rdkafka::Timestamp::CreateTime(_) => "CreateTime",
                rdkafka::Timestamp::LogAppendTime(_) => "LogAppendTime",
            }),
            Self::Headers { counts, names, values } => {
                // Of headers with one name the last counts: reversed, the stable sort puts it first.
                let mut headers: Vec<_> = message.headers().collect();
                headers.reverse();
                headers.sort_by_key(|(name, _)| *name);
                headers.dedup_by_key(|(name, _)| *name);
                counts.push(headers.len());
                for (name, value) in headers {
                    names.append_value(String::from_utf8_lossy(name));
                    values.append_option(value);
                }
            }
        }
    }

    pub fn finish(&mut self) -> Result<ArrayRef> {
        Ok(match self {
            Self::Topic(column) | Self::TimestampType(column) => Arc::new(column.finish()),
            Self::Partition(column) | Self::LeaderEpoch(column) => Arc::new(column.finish()),
            Self::Offset(column) => Arc::new(column.finish()),
            Self::Timestamp(column) => Arc::new(column.finish()),
            Self::Headers { counts, names, values } => {
                let (of, offsets) = (Metadata::Headers.of().data_type(), OffsetBuffer::from_lengths(counts.drain(..)));
                rillway_udfs::map::build(&of, offsets, Arc::new(names.finish()), Arc::new(values.finish()), None)?
            }
        })
    }
}
