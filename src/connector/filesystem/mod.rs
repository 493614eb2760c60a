//! The `filesystem` connector: a folder of files, on a local disk or in S3.

mod commit;
mod encode;
mod options;
mod partition;
mod read;
mod success;

use std::sync::Arc;
use std::time::Duration;

use rillway_udfs::Type;

use self::commit::Committer;
use self::encode::Encode;
#[cfg(test)]
pub use self::options::reference;
use self::options::*;
use self::partition::Partitioning;
use self::success::Trigger;
use super::{Connector, ExactlyOnce, Layout, MetadataKey, Publisher, Sink, Source, WatermarkOptions, Writers};
use crate::error::{Code, Error, Result};
use crate::format::parquet::{self, Parquet};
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
    format: FileFormat,
    layout: Layout,
    /// The table's columns that files hold. The others are in the names of folders.
    in_files: Vec<usize>,
    /// Their names and types.
    fields: Vec<(String, Type)>,
    partitioning: Partitioning,
    file_size: usize,
    /// For how long rows may wait in memory where there are no checkpoints.
    rollover: Duration,
    trigger: Option<Trigger>,
    watermarks: WatermarkOptions,
}

#[derive(Debug)]
enum FileFormat {
    /// A message on each line.
    Lines(Arc<dyn Format>),
    Parquet(Parquet),
}

impl FileFormat {
    fn read(options: &Options, fields: &[(String, Type)]) -> Result<FileFormat> {
        let name = options.require(&FORMAT)?;
        if name == parquet::NAME {
            let parquet = Parquet::new(options)?;
            return parquet.check(fields).map(|()| FileFormat::Parquet(parquet));
        }
        let format = format::create(&name, options, &Site { is_file: true, ..Site::default() })?;
        if format.lines().is_none() {
            return Err(Error::unsupported(format!("a file of the format '{name}'")));
        }
        format.check(fields).map(|()| FileFormat::Lines(format))
    }

    fn is_changelog(&self) -> bool {
        matches!(self, FileFormat::Lines(format) if format.is_changelog())
    }
}

pub fn create(layout: &Layout, options: &Options) -> Result<Arc<dyn Connector>> {
    let path = options.require(&PATH)?;
    // Flink's two clients for S3 have a scheme each.
    let other_scheme = ["s3a://", "s3p://"].iter().find_map(|scheme| path.strip_prefix(scheme));
    let folder = Store::open(&other_scheme.map_or(path.clone(), |rest| format!("s3://{rest}")))?;
    folder.location("")?.check()?;
    if let Some(key) = NOT_BUILT.into_iter().find(|key| options.text(key).is_some()) {
        return Err(Error::unsupported(format!("the option '{key}'")));
    }
    options.ignore([&ROLLING]);
    let in_files = Vec::from_iter((0..layout.columns.len()).filter(|column| !layout.partition_key.contains(column)));
    if in_files.is_empty() {
        return Err(Code::InvalidDefinition.with("a table of files needs a column beside those of PARTITIONED BY"));
    }
    let fields = Vec::from_iter(in_files.iter().map(|column| layout.columns[*column].clone()));
    let partitioning = Partitioning::new(layout, options.require(&NULL_NAME)?);
    partitioning.check(layout)?;
    Ok(Arc::new(FileTable {
        folder,
        format: FileFormat::read(options, &fields)?,
        in_files,
        fields,
        layout: layout.clone(),
        file_size: options.get(&FILE_SIZE)?.map_or(usize::MAX, |Size(bytes)| bytes),
        rollover: options.require(&ROLLOVER)?,
        trigger: Trigger::read(options, &partitioning.names)?,
        partitioning,
        watermarks: WatermarkOptions::read(options)?,
    }))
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
