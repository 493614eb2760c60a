//! Where rows come from and go to. Readers and writers are plain blocking code, which either executor can drive.

mod blackhole;
mod kafka;
mod print;
mod values;

use std::collections::HashMap;
use std::fmt::Debug;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::time::Duration;

use arrow::datatypes::SchemaRef;
use parking_lot::Mutex;
use rillway_udfs::Type;
pub use values::ValuesSource;

use crate::change::Changes;
use crate::error::{Code, Error, Result};
use crate::format::Usage;
use crate::options::{OptionMap, Options};

/// How long a thread that drives readers and writers may sleep before it calls them again.
pub const TICK: Duration = Duration::from_secs(1);

type Constructor = fn(&Layout, &Options) -> Result<Arc<dyn Connector>>;

const CONNECTORS: [(&str, Constructor); 4] = [
    ("kafka", kafka::create),
    ("upsert-kafka", kafka::create_upsert),
    ("blackhole", blackhole::create),
    ("print", print::create),
];
const NOT_BUILT: [&str; 6] = ["datagen", "faker", "filesystem", "jdbc", "elasticsearch-7", "hbase-2.2"];

/// The connector that a table's options describe, and notices about options that have no effect.
pub fn create(layout: &Layout, given: &OptionMap) -> Result<(Arc<dyn Connector>, Vec<String>)> {
    let options = Options::new(given);
    options.text("property-version"); // A relic of Flink 1.12, which Flink accepts too.
    let name: String = options.require("connector")?;
    let Some((_, construct)) = CONNECTORS.iter().find(|(known, _)| *known == name) else {
        return Err(match NOT_BUILT.contains(&name.as_str()) {
            true => Error::unsupported(format!("the connector '{name}'")),
            false => {
                Code::InvalidOption.with(format!("unknown connector '{name}'")).suggest(&name, CONNECTORS.map(|c| c.0))
            }
        });
    };
    let connector = construct(layout, &options)?;
    Ok((connector, options.finish()?))
}

/// The columns that a table stores.
#[derive(Debug, Clone)]
pub struct Layout {
    pub columns: Vec<(String, Type)>,
    /// By position in `columns`.
    pub primary_key: Option<Vec<usize>>,
    pub not_null: Vec<usize>,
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

/// What changes a source gives.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Changelog {
    Append,
    /// A retraction holds the whole row that it takes back.
    Retract,
    /// An added row replaces the row of its primary key, and a retraction removes that row.
    Upsert,
}

pub trait Source: Debug + Send + Sync {
    fn changelog(&self) -> Changelog;

    /// Whether it starts at the present and has no bound, so that a query that ends would find nothing.
    fn has_no_past(&self) -> bool;

    /// Fixes where reading starts and ends, and returns `context.readers` readers. It may wait on the network.
    fn open(&self, scan: &Scan, context: &ReadContext) -> Result<Vec<Box<dyn Reader>>>;
}

/// The columns that a query reads. From a source of upserts they include the primary key.
#[derive(Debug, Clone)]
pub struct Scan {
    pub columns: Vec<ScanColumn>,
    pub schema: SchemaRef,
}

#[derive(Debug, Clone)]
pub enum ScanColumn {
    /// By position in [`Layout::columns`].
    Physical(usize, Usage),
    Metadata(String),
}

/// What all the sources of one query share.
#[derive(Debug)]
pub struct ReadContext {
    pub readers: usize,
    /// Whether the query ends at the data that is there now.
    pub ending: bool,
    pub counters: Arc<Counters>,
    /// Where each partition ended when the query first looked, so that two scans of a topic agree.
    ends: Mutex<HashMap<String, i64>>,
    /// Deals partitions out in turn across all sources, so that small topics do not all fall to the first reader.
    turn: Arc<AtomicUsize>,
}

impl ReadContext {
    pub fn new(readers: usize, ending: bool) -> Self {
        ReadContext { readers, ending, counters: Arc::default(), ends: Mutex::default(), turn: Arc::default() }
    }
}

#[derive(Debug, Default)]
pub struct Counters {
    pub rows_in: AtomicU64,
    pub rows_out: AtomicU64,
    pub skipped_messages: AtomicU64,
    pub nulled_fields: AtomicU64,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Progress {
    /// When more arrives, the reader unparks the thread that reads.
    Open,
    Finished,
}

/// One thread makes all the calls, at least once a [`TICK`] while it wants rows.
pub trait Reader: Send {
    /// Appends what has arrived, which is a bounded amount. On an error, `out` still gets the rows before it.
    fn read(&mut self, out: &mut Vec<Changes>) -> Result<Progress>;
}

pub trait Sink: Debug + Send + Sync {
    fn takes_updates(&self) -> bool;

    /// Whether every column is to be cast to STRING for it.
    fn takes_text(&self) -> bool {
        false
    }

    /// Writers of rows that hold the stored columns and then the keys in `metadata`. It may wait on the network.
    fn open(&self, metadata: &[String], writers: usize) -> Result<Vec<Box<dyn Writer>>>;
}

/// Tells a writer that waits whether its query is still wanted.
pub type GiveUp<'a> = &'a dyn Fn() -> bool;

pub trait Writer: Send {
    /// Waits while the destination is behind.
    fn write(&mut self, changes: &Changes, give_up: GiveUp) -> Result<()>;

    /// Reports a failure that came after `write` returned. Called once a [`TICK`].
    fn check(&mut self) -> Result<()> {
        Ok(())
    }

    /// Waits until everything written is safe.
    fn finish(&mut self, _give_up: GiveUp) -> Result<()> {
        Ok(())
    }
}

/// The error for an ending query on a table whose past it cannot read. `why` completes the message.
pub fn cannot_end(why: &str) -> Error {
    Code::InvalidQuery.with(format!("a query that ends cannot read {why}")).hint(
        "to follow the stream, end the query with EMIT CHANGES; to read the topic from its start, \
         write /*+ OPTIONS('scan.startup.mode' = 'earliest-offset') */ after the table's name",
    )
}

const ONE_PARALLELISM: &str = "every part of a job runs on all of its workers, as 'parallelism.default' sets them";
