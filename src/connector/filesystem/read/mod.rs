//! Reads the files that a folder has when the query starts. A split is a file.

mod lines;
mod parquet;

use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::{ArrayRef, UInt32Array};
use arrow::compute::take;
use serde_json::{Value, json};
use tokio::runtime::Handle;

use self::lines::TextFile;
use super::{FileFormat, FileTable, METADATA};
use crate::change::{Changes, batch};
use crate::connector::{
    Changelog, Fetched, ReadContext, Reader, Reading, Scan, ScanColumn, Source, Split, WatermarkOptions,
};
use crate::error::{Code, Error, Result};
use crate::format::{self, DecodeRequest, Decoded, Decoder, Fetch, Site, Usage};
use crate::options::{OptionMap, Options};
use crate::store::File;

const COMPRESSED: [&str; 7] = [".gz", ".gzip", ".bz2", ".xz", ".zst", ".deflate", ".zip"];

#[derive(Debug)]
pub struct FileSource(pub Arc<FileTable>);

impl Source for FileSource {
    fn name(&self) -> String {
        format!("files {}", self.0.folder.url())
    }

    fn changelog(&self) -> Changelog {
        match (self.0.format.is_changelog(), &self.0.layout.primary_key) {
            (false, _) => Changelog::Append,
            (true, None) => Changelog::Retract,
            (true, Some(_)) => Changelog::Upsert,
        }
    }

    fn refers_back(&self) -> bool {
        self.changelog() == Changelog::Upsert
            && matches!(&self.0.format, FileFormat::Lines(format) if format.refers_back())
    }

    fn watermark_options(&self) -> WatermarkOptions {
        self.0.watermarks.clone()
    }

    fn open(&self, scan: &Scan, context: &ReadContext, stored: Option<&[Split]>) -> Result<Vec<Box<dyn Reader>>> {
        let folder = &self.0.folder;
        let files = Handle::current().block_on(folder.visible_files())?;
        if let FileFormat::Lines(_) = self.0.format
            && let Some(file) =
                files.iter().find(|file| COMPRESSED.iter().any(|end| folder.file_url(&file.path).ends_with(end)))
        {
            return Err(Error::unsupported(format!(
                "reading a compressed file, such as {},",
                folder.file_url(&file.path)
            )));
        }
        let whole = |file: &File| Split {
            topic: file.path.clone(),
            partition: 0,
            cluster_id: None,
            next: 0,
            end: file.size as i64,
            watermark: None,
        };
        let mut splits = stored.map_or_else(|| files.iter().map(whole).collect(), <[Split]>::to_vec);
        splits.sort_by(|a, b| a.topic.cmp(&b.topic));
        let files = Arc::new(HashMap::from_iter(files.into_iter().map(|file| (file.path.clone(), file))));
        let mut readers: Vec<_> =
            (0..context.readers).map(|_| FileReader::new(&self.0, scan, &files)).collect::<Result<_>>()?;
        // Changes must be read in order.
        let sharing = if self.0.format.is_changelog() { 1 } else { readers.len() };
        splits.into_iter().enumerate().for_each(|(turn, split)| readers[turn % sharing].splits.push(split));
        Ok(readers.into_iter().map(|reader| Box::new(reader) as _).collect())
    }
}

trait OpenFile: Send {
    /// Reads on, and moves the split past what it has read. Returns whether that ends in a truncate.
    fn read(&mut self, split: &mut Split, out: &mut Reading) -> Result<bool>;

    /// The rows that were read, even before an error, and their number.
    fn take(&mut self) -> Result<(Decoded, usize)>;

    /// Where it stands, as in `line 4`.
    fn place(&self, split: &Split) -> String;
}

/// Where a column is found.
enum Origin {
    Contents(usize),
    /// The same for all of a file's rows.
    File(usize),
}

struct FileReader {
    table: Arc<FileTable>,
    runtime: Handle,
    scan: Scan,
    origins: Vec<Origin>,
    request: DecodeRequest,
    /// Reads the values of [`Origin::File`] from JSON, which has their texts' conversions.
    constants: Box<dyn Decoder>,
    files: Arc<HashMap<String, File>>,
    splits: Vec<Split>,
    /// The split that is being read.
    current: usize,
    /// Its file, and one row of what that file's path says.
    open: Option<(Box<dyn OpenFile>, Vec<ArrayRef>)>,
}

fn request(columns: Vec<(String, rillway_udfs::Type)>) -> DecodeRequest {
    DecodeRequest { columns, projection: Vec::new(), metadata: Vec::new(), primary_key: None }
}

impl FileReader {
    fn new(table: &Arc<FileTable>, scan: &Scan, files: &Arc<HashMap<String, File>>) -> Result<Self> {
        let layout = &table.layout;
        let of_file = layout.partition_key.iter().map(|column| layout.columns[*column].clone());
        let of_file = of_file.chain(METADATA.map(|(key, of)| (format!("${key}"), of)));
        let (mut in_contents, mut constants) = (request(table.fields.clone()), request(of_file.collect()));
        let in_files = |column: &usize| table.in_files.iter().position(|own| own == column);
        in_contents.primary_key = layout.primary_key.as_ref().map(|key| key.iter().filter_map(in_files).collect());
        let mut origins = Vec::new();
        for column in &scan.columns {
            let name = match column {
                ScanColumn::Physical(column, usage) if let Some(position) = in_files(column) => {
                    origins.push(Origin::Contents(in_contents.projection.len()));
                    in_contents.projection.push((position, usage.clone()));
                    continue;
                }
                ScanColumn::Physical(column, _) => layout.columns[*column].0.clone(),
                ScanColumn::Metadata(key) => format!("${key}"),
            };
            origins.extend(constants.columns.iter().position(|(own, _)| *own == name).map(Origin::File));
        }
        constants.projection = (0..constants.columns.len()).map(|position| (position, Usage::Whole)).collect();
        Ok(FileReader {
            table: table.clone(),
            runtime: Handle::current(),
            scan: scan.clone(),
            origins,
            request: in_contents,
            constants: format::create("json", &Options::new(&OptionMap::new()), &Site::default())?
                .decoder(&constants)?,
            files: files.clone(),
            splits: Vec::new(),
            current: 0,
            open: None,
        })
    }

    fn open_current(&mut self) -> Result<(Box<dyn OpenFile>, Vec<ArrayRef>)> {
        let (files, split) = (self.files.clone(), &mut self.splits[self.current]);
        let file = files.get(&split.topic).ok_or_else(|| Code::External.with("a file that was being read is gone"))?;
        let (table, runtime, path, size) = (self.table.clone(), self.runtime.clone(), file.path.clone(), file.size);
        let fetch: Fetch = Box::new(move |range| {
            let part = (range.end <= size).then(|| runtime.block_on(table.folder.read_file(&path, range.clone())));
            let part = part.transpose()?.filter(|part| part.len() as u64 == range.end - range.start);
            part.ok_or_else(|| Code::External.with("the file is cut short, or has shrunk while it was being read"))
        });
        let open: Box<dyn OpenFile> = match &self.table.format {
            FileFormat::Lines(format) => {
                Box::new(TextFile::open(format, &self.request, fetch, &self.table.folder.file_url(&file.path), split)?)
            }
            FileFormat::Parquet(_) => Box::new(parquet::Columns::open(&self.request, fetch, size, split)?),
        };
        Ok((open, self.path_values(file)?))
    }

    fn path_values(&mut self, file: &File) -> Result<Vec<ArrayRef>> {
        let path = &file.path;
        let url = self.table.folder.file_url(path);
        let (full_path, name) = (url.strip_prefix("file://").unwrap_or(&url), url.rsplit('/').next());
        let metadata = [json!(full_path), json!(name), json!(file.size), json!(file.modified.to_rfc3339())];
        let names = self.table.partitioning.names.iter().cloned().chain(METADATA.map(|(key, _)| format!("${key}")));
        let values = self.table.partitioning.values(path)?.into_iter().map(Value::from).chain(metadata);
        let row = Value::from_iter(names.zip(values)).to_string();
        self.constants
            .decode(Some(row.as_bytes()))
            .map_err(|error| error.hint("the value is in the name of a folder"))?;
        Ok(self.constants.finish()?.columns)
    }

    fn read_chunk(&mut self, file: &mut dyn OpenFile, of_file: &[ArrayRef], out: &mut Reading) -> Result<()> {
        let split = &mut self.splits[self.current];
        let (start, outcome) = (split.next, file.read(split, out));
        let outcome = outcome.map_err(|error| within(error, &file.place(split)));
        let (decoded, rows) = file.take()?;
        if rows == 0 && outcome.is_err() {
            return outcome.map(drop);
        }
        let repeats = UInt32Array::from(vec![0; rows]);
        let column = |origin: &Origin| match origin {
            Origin::Contents(at) => Ok(decoded.columns[*at].clone()),
            Origin::File(at) => take(&of_file[*at], &repeats, None),
        };
        let columns = self.origins.iter().map(column).collect::<Result<_, _>>()?;
        let changes = Changes { rows: batch(&self.scan.schema, columns, rows)?, ops: decoded.ops };
        self.check_not_null(&changes).inspect_err(|_| self.splits[self.current].next = start)?;
        out.counts.rows_in += rows as u64;
        out.counts.skipped_messages += decoded.skipped_messages;
        out.counts.nulled_fields += decoded.nulled_fields;
        let truncate = matches!(outcome, Ok(true)).then(|| Changes::truncate_table(&self.scan.schema)).transpose()?;
        for changes in [changes].into_iter().chain(truncate).filter(|changes| !changes.is_empty()) {
            out.batches.push(Fetched { splits: vec![self.current as u32; changes.len()], changes });
        }
        outcome.map(drop)
    }

    fn check_not_null(&self, changes: &Changes) -> Result<()> {
        for (column, values) in self.scan.columns.iter().zip(changes.rows.columns()) {
            if let ScanColumn::Physical(at, _) = column
                && self.table.layout.not_null.contains(at)
                && (0..changes.len()).any(|row| values.is_null(row) && changes.op(row).adds())
            {
                let name = &self.table.layout.columns[*at].0;
                return Err(
                    Code::NotNullViolation.with(format!("column {name} is NOT NULL, but a row has no value for it"))
                );
            }
        }
        Ok(())
    }
}

/// Puts `place` before the error's detail.
fn within(error: Error, place: &str) -> Error {
    let rest = error.detail.as_ref().map(|rest| format!(", {rest}")).unwrap_or_default();
    error.detail(format!("{place}{rest}"))
}

impl Reader for FileReader {
    fn read(&mut self, out: &mut Reading) -> Result<()> {
        while self.splits.get(self.current).is_some_and(Split::is_done) {
            (self.current, self.open) = (self.current + 1, None);
        }
        if self.current == self.splits.len() {
            out.is_finished = true;
            return Ok(());
        }
        out.has_advanced = true;
        let outcome = self.open.take().map_or_else(|| self.open_current(), Ok).and_then(|(mut file, of_file)| {
            if !self.splits[self.current].is_done() {
                self.read_chunk(&mut *file, &of_file, out)?;
            }
            self.open = Some((file, of_file));
            Ok(())
        });
        outcome.map_err(|error| within(error, &self.table.folder.file_url(&self.splits[self.current].topic)))
    }

    fn splits(&mut self) -> &mut [Split] {
        &mut self.splits
    }
}
