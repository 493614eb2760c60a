//! The `filesystem` connector: a folder of text files, on a local disk or in S3.

mod commit;
mod encode;
mod partition;
mod read;
mod success;

use std::sync::Arc;
use std::time::Duration;

use rillway_udfs::Type;

use self::commit::Committer;
use self::encode::Encode;
use self::partition::Partitioning;
use self::success::Trigger;
use super::{
    Connector, ExactlyOnce, Layout, MetadataKey, ONE_PARALLELISM, Publisher, Sink, Source, WatermarkOptions, Writers,
};
use crate::error::{Code, Error, Result};
use crate::format::{self, Format, Site};
use crate::options::{Options, Size};
use crate::store::Store;

const METADATA: [(&str, Type); 4] = [
    ("file.path", Type::STRING),
    ("file.name", Type::STRING),
    ("file.size", Type::BigInt),
    ("file.modification-time", Type::TimestampLtz(3)),
];

#[derive(Debug)]
struct FileTable {
    folder: Store,
    format: Arc<dyn Format>,
    layout: Layout,
    /// The table's columns that files hold. The others are in the names of folders.
    in_files: Vec<usize>,
    partitioning: Partitioning,
    file_size: usize,
    /// For how long rows may wait in memory where there are no checkpoints.
    rollover: Duration,
    trigger: Option<Trigger>,
    watermarks: WatermarkOptions,
}

pub fn create(layout: &Layout, options: &Options) -> Result<Arc<dyn Connector>> {
    let path: String = options.require("path")?;
    // Flink's two clients for S3 have a scheme each.
    let other_scheme = ["s3a://", "s3p://"].iter().find_map(|scheme| path.strip_prefix(scheme));
    let folder = Store::open(&other_scheme.map_or(path.clone(), |rest| format!("s3://{rest}")))?;
    folder.location("")?.check()?;
    let name: String = options.require("format")?;
    let format = format::create(&name, "", options, &Site::default())?;
    if format.lines().is_none() {
        return Err(Error::unsupported(format!("a file of the format '{name}'")));
    }
    for key in ["source.monitor-interval", "source.path.regex-pattern"] {
        options.text(key).map_or(Ok(()), |_| Err(Error::unsupported(format!("the option '{key}'"))))?;
    }
    options.ignore("sink.parallelism", ONE_PARALLELISM);
    for key in [
        "auto-compaction",
        "compaction.file-size",
        "sink.shuffle-by-partition.enable",
        "sink.rolling-policy.check-interval",
        "sink.rolling-policy.inactivity-interval",
    ] {
        options.ignore(key, "each checkpoint gives a file to each partition that has new rows");
    }
    let partitioning = Partitioning::new(layout, options);
    let table = FileTable {
        folder,
        format,
        in_files: (0..layout.columns.len()).filter(|column| !layout.partition_key.contains(column)).collect(),
        layout: layout.clone(),
        file_size: options.get("sink.rolling-policy.file-size")?.map_or(usize::MAX, |Size(bytes)| bytes),
        rollover: options.get("sink.rolling-policy.rollover-interval")?.unwrap_or(Duration::from_mins(30)),
        trigger: Trigger::read(options, &partitioning.names)?,
        partitioning,
        watermarks: WatermarkOptions::read(options)?,
    };
    if table.in_files.is_empty() {
        return Err(Code::InvalidDefinition.with("a table of files needs a column beside those of PARTITIONED BY"));
    }
    table.partitioning.check(layout)?;
    table.format.check(&table.fields())?;
    Ok(Arc::new(table))
}

impl FileTable {
    fn fields(&self) -> Vec<(String, Type)> {
        self.in_files.iter().map(|column| self.layout.columns[*column].clone()).collect()
    }
}

impl Connector for FileTable {
    fn metadata(&self) -> Vec<MetadataKey> {
        METADATA.map(|(key, of)| MetadataKey { key: key.to_owned(), of, writable: false }).into()
    }

    fn source(self: Arc<Self>) -> Result<Option<Arc<dyn Source>>> {
        Ok(Some(Arc::new(read::FileSource(self))))
    }

    fn sink(self: Arc<Self>) -> Result<Arc<dyn Sink>> {
        Ok(Arc::new(FileSink(self)))
    }
}

#[derive(Debug)]
struct FileSink(Arc<FileTable>);

impl Sink for FileSink {
    fn takes_updates(&self) -> bool {
        self.0.format.is_changelog()
    }

    fn open(&self, metadata: &[String], writers: usize) -> Result<Writers> {
        let progress = Arc::default();
        self.open_staged(metadata, (0..writers).map(|_| Box::new(Committer::direct(&self.0, &progress)) as _).collect())
    }

    fn exactly_once(self: Arc<Self>) -> Option<Arc<dyn ExactlyOnce>> {
        Some(self)
    }
}

impl ExactlyOnce for FileSink {
    fn is_demanded(&self) -> bool {
        false
    }

    fn open_staged(&self, _: &[String], stages: Writers) -> Result<Writers> {
        let workers = stages.len();
        let encode = |(worker, next)| Ok(Box::new(Encode::new(&self.0, (worker, workers), next)?) as _);
        stages.into_iter().enumerate().map(encode).collect()
    }

    fn publisher(&self, id: &str) -> Result<Box<dyn Publisher>> {
        Ok(Box::new(Committer::recover(&self.0, id)?))
    }
}
