//! `canal-json` and `maxwell-json`. An event of theirs holds rows as `data`, and as `old` the values that an update
//! has replaced in them.

mod events;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use rillway_udfs::Type;

use self::events::{DATABASE, Events, TABLE};
use super::metadata::Metadata;
use crate::error::Result;
use crate::format::json::options::JsonOptions;
use crate::format::json::read::{Context, MessageDecoder};
use crate::format::json::write::{JsonEncoder, Wrapping};
use crate::format::{DecodeRequest, Decoder, Encoder, Format, Lines, OnePerLine, Site, json};
use crate::options::{NamePattern, Options, declare, option};

declare! {
    /// An event is read only if this matches the whole name of its database.
    DATABASES: NamePattern = option("database.include");
    /// The same for its table.
    TABLES: NamePattern = option("table.include");
}

/// What tells the two apart.
#[derive(Debug)]
struct Producer {
    name: &'static str,
    /// Whether `data` and `old` are arrays.
    has_several_rows: bool,
    /// The `type` of an insert, an update and a delete.
    types: [&'static str; 3],
    /// The types that change no row.
    idle_types: &'static [&'static str],
    /// The keys of metadata, each with its type and the member that holds it.
    metadata: fn() -> Vec<(&'static str, Type, &'static str)>,
    wrapping: Wrapping,
}

const CANAL: Producer = Producer {
    name: "Canal",
    has_several_rows: true,
    types: ["INSERT", "UPDATE", "DELETE"],
    idle_types: &["CREATE"],
    metadata: || {
        vec![
            ("database", Type::STRING, "database"),
            ("table", Type::STRING, "table"),
            ("sql-type", Type::map(Type::STRING, Type::Int), "sqlType"),
            ("pk-names", Type::array(Type::STRING), "pkNames"),
            ("ingestion-timestamp", Type::TimestampLtz(3), "ts"),
            ("event-timestamp", Type::TimestampLtz(3), "es"),
        ]
    },
    wrapping: Wrapping {
        added: [r#"{"data":["#, r#"],"type":"INSERT"}"#],
        retracted: [r#"{"data":["#, r#"],"type":"DELETE"}"#],
    },
};

const MAXWELL: Producer = Producer {
    name: "Maxwell",
    has_several_rows: false,
    types: ["insert", "update", "delete"],
    idle_types: &[],
    metadata: || {
        vec![
            ("database", Type::STRING, "database"),
            ("table", Type::STRING, "table"),
            ("primary-key-columns", Type::array(Type::STRING), "primary_key_columns"),
            ("ingestion-timestamp", Type::TimestampLtz(0), "ts"),
        ]
    },
    wrapping: Wrapping {
        added: [r#"{"data":"#, r#","type":"insert"}"#],
        retracted: [r#"{"data":"#, r#","type":"delete"}"#],
    },
};

pub fn create_canal(options: &Options, site: &Site) -> Result<Arc<dyn Format>> {
    let mut filters = Vec::new();
    for (member, option) in [(DATABASE, &DATABASES), (TABLE, &TABLES)] {
        filters.extend(options.get(option)?.map(|pattern| (member, pattern)));
    }
    Ok(Arc::new(Patches { producer: &CANAL, options: JsonOptions::for_events(options, site)?, filters }))
}

pub fn create_maxwell(options: &Options, site: &Site) -> Result<Arc<dyn Format>> {
    Ok(Arc::new(Patches { producer: &MAXWELL, options: JsonOptions::for_events(options, site)?, filters: Vec::new() }))
}

#[derive(Debug)]
struct Patches {
    producer: &'static Producer,
    options: JsonOptions,
    /// An event is read only if these members match.
    filters: Vec<(usize, NamePattern)>,
}

impl Format for Patches {
    fn is_changelog(&self) -> bool {
        true
    }

    fn metadata(&self) -> Vec<(&'static str, Type)> {
        self.producer.metadata().map(|Metadata { key, of, .. }| (key, of)).collect()
    }

    fn check(&self, columns: &[(String, Type)]) -> Result<()> {
        json::check(columns)
    }

    fn decoder(&self, request: &DecodeRequest) -> Result<Box<dyn Decoder>> {
        self.check(&request.columns)?;
        Ok(Box::new(MessageDecoder::new(Events::new(self, request)?, Context::new(&self.options, &request.columns))))
    }

    /// As in Flink, an update is written as a delete and an insert.
    fn encoder(&self, columns: &[(String, Type)]) -> Result<Box<dyn Encoder>> {
        self.check(columns)?;
        Ok(Box::new(JsonEncoder::new(columns, &self.options, self.producer.wrapping)))
    }

    fn lines(&self) -> Option<&dyn Lines> {
        Some(&OnePerLine)
    }
}
