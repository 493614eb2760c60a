//! Where rows come from and go to. Readers and writers are plain blocking code, which either executor can drive.

mod blackhole;
mod counters;
mod datagen;
mod filesystem;
mod history;
mod jdbc;
mod kafka;
mod options;
mod print;
#[cfg(test)]
mod reference;
mod sink;
mod source;
mod values;
mod view;

use std::fmt::Debug;
use std::sync::Arc;
use std::time::Duration;

pub use blackhole::Blackhole;
pub use counters::{Counters, Counts, Rejection, Rejections};
pub use history::{History, IS_GONE};
pub use options::WatermarkOptions;
use rillway_udfs::Type;
pub use sink::*;
pub use source::*;
pub use values::ValuesSource;
pub use view::ViewSource;

use crate::error::{Code, Error, Result};
use crate::options::{OptionMap, Options};

/// How long a thread that drives readers and writers may sleep before it calls them again.
pub const TICK: Duration = Duration::from_secs(1);

type Constructor = fn(&Layout, &Options) -> Result<Arc<dyn Connector>>;

const CONNECTORS: [(&str, Constructor); 8] = [
    ("jdbc", jdbc::create),
    ("filesystem", filesystem::create),
    ("datagen", datagen::create),
    ("faker", datagen::create_faker),
    ("kafka", kafka::create),
    ("upsert-kafka", kafka::create_upsert),
    ("blackhole", blackhole::create),
    ("print", print::create),
];
const NOT_BUILT: [&str; 2] = ["elasticsearch-7", "hbase-2.2"];

/// The connector that a table's options describe, and notices about options that have no effect.
pub fn create(layout: &Layout, given: &OptionMap) -> Result<(Arc<dyn Connector>, Vec<String>)> {
    let options = Options::new(given);
    options.text("property-version"); // A relic of Flink 1.12, which Flink accepts too.
    let name: String = options.require(&options::CONNECTOR)?;
    let Some((_, construct)) = CONNECTORS.iter().find(|(known, _)| *known == name) else {
        return Err(match NOT_BUILT.contains(&name.as_str()) {
            true => Error::unsupported(format!("the connector '{name}'")),
            false => {
                Code::InvalidOption.with(format!("unknown connector '{name}'")).suggest(&name, CONNECTORS.map(|c| c.0))
            }
        });
    };
    options.ignore([&options::PARALLELISM]);
    let connector = construct(layout, &options)?;
    Ok((connector, options.finish()?))
}

/// The columns that a table stores.
#[derive(Debug, Clone)]
pub struct Layout {
    pub columns: Vec<(String, Type)>,
    /// By position in `columns`.
    pub primary_key: Option<Vec<usize>>,
    pub partition_key: Vec<usize>,
    pub not_null: Vec<usize>,
    /// Whether a type has NOT NULL on an element or a field.
    pub has_inner_not_null: bool,
}

#[derive(Debug, Clone)]
pub struct MetadataKey {
    pub key: String,
    pub of: Type,
    pub writable: bool,
}

pub trait Connector: Debug + Send + Sync {
    fn metadata(&self) -> Vec<MetadataKey> {
        Vec::new()
    }

    /// `None` if the table cannot be read.
    fn source(self: Arc<Self>) -> Result<Option<Arc<dyn Source>>> {
        Ok(None)
    }

    fn sink(self: Arc<Self>) -> Result<Arc<dyn Sink>>;
}
