//! Reads the files that a folder has when the query starts. A split is a file, and its offsets count bytes.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::{ArrayRef, UInt32Array};
use arrow::compute::take;
use serde_json::{Value, json};
use tokio::runtime::Handle;

use super::{FileTable, METADATA};
use crate::change::{Changes, batch};
use crate::connector::{
    Changelog, Fetched, ReadContext, Reader, Reading, Scan, ScanColumn, Source, Split, WatermarkOptions,
};
use crate::error::{Code, Error, Result};
use crate::format::{self, DecodeRequest, Decoder, Line, OnePerLine, Site, Tolerated, Usage};
use crate::options::{OptionMap, Options};
use crate::store::File;

const CHUNK_BYTES: u64 = 1 << 20;
const MAX_LINE_BYTES: u64 = 64 << 20;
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
        self.changelog() == Changelog::Upsert && self.0.format.refers_back()
    }

    fn watermark_options(&self) -> WatermarkOptions {
        self.0.watermarks.clone()
    }

    fn open(&self, scan: &Scan, context: &ReadContext, stored: Option<&[Split]>) -> Result<Vec<Box<dyn Reader>>> {
        let folder = &self.0.folder;
        let files = Handle::current().block_on(folder.visible_files())?;
        if let Some(file) =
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

/// A file that Flink or Rillway has written has nothing but rows.
fn is_from_sink(url: &str) -> bool {
    url.rsplit('/').next().is_some_and(|name| name.starts_with("part-") && !name.contains('.'))
}

/// Where a column is found.
enum Origin {
    Lines(usize),
    /// The same for all of a file's rows.
    File(usize),
}

struct FileReader {
    table: Arc<FileTable>,
    runtime: Handle,
    scan: Scan,
    origins: Vec<Origin>,
    fields: Vec<(String, rillway_udfs::Type)>,
    decoder: Box<dyn Decoder>,
    /// Reads the values of [`Origin::File`] from JSON, which has their texts' conversions.
    constants: Box<dyn Decoder>,
    files: Arc<HashMap<String, File>>,
    splits: Vec<Split>,
    /// The split that is being read.
    current: usize,
    /// That of its next line, if it has been read from its start.
    line_number: Option<usize>,
    /// Whether it has had only blank lines.
    is_at_head: bool,
}

fn request(columns: Vec<(String, rillway_udfs::Type)>) -> DecodeRequest {
    DecodeRequest { columns, projection: Vec::new(), metadata: Vec::new(), primary_key: None }
}

impl FileReader {
    fn new(table: &Arc<FileTable>, scan: &Scan, files: &Arc<HashMap<String, File>>) -> Result<Self> {
        let layout = &table.layout;
        let of_file = layout.partition_key.iter().map(|column| layout.columns[*column].clone());
        let of_file = of_file.chain(METADATA.map(|(key, of)| (format!("${key}"), of)));
        let (mut in_lines, mut constants) = (request(table.fields()), request(of_file.collect()));
        let in_files = |column: &usize| table.in_files.iter().position(|own| own == column);
        in_lines.primary_key = layout.primary_key.as_ref().map(|key| key.iter().filter_map(in_files).collect());
        let mut origins = Vec::new();
        for column in &scan.columns {
            let name = match column {
                ScanColumn::Physical(column, usage) if let Some(position) = in_files(column) => {
                    origins.push(Origin::Lines(in_lines.projection.len()));
                    in_lines.projection.push((position, usage.clone()));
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
            decoder: table.format.decoder(&in_lines)?,
            fields: in_lines.columns,
            constants: format::create("json", "", &Options::new(&OptionMap::new()), &Site::default())?
                .decoder(&constants)?,
            files: files.clone(),
            splits: Vec::new(),
            current: 0,
            line_number: None,
            is_at_head: false,
        })
    }

    /// One row of what the current file's path says.
    fn file_values(&mut self) -> Result<Vec<ArrayRef>> {
        let Split { topic: path, end, .. } = &self.splits[self.current];
        let file = self.files.get(path).filter(|file| file.size >= *end as u64);
        let file = file.ok_or_else(|| Code::External.with("a file that was being read is gone, or has shrunk"))?;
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

    /// At least one whole line from where the current file stands, and whether that is all the rest of it.
    fn fetch(&self) -> Result<(bytes::Bytes, bool)> {
        let (split, lines) = (&self.splits[self.current], self.table.format.lines().unwrap_or(&OnePerLine));
        let (start, end, mut wanted) = (split.next as u64, split.end as u64, CHUNK_BYTES);
        while wanted <= MAX_LINE_BYTES {
            let range = start..end.min(start + wanted);
            let text = self.runtime.block_on(self.table.folder.read_file(&split.topic, range.clone()))?;
            if text.len() as u64 != range.end - start {
                return Err(Code::External.with("a file has shrunk while it was being read"));
            }
            if range.end == end || lines.length(&text, false).is_some_and(|length| length + 1 < text.len()) {
                return Ok((text, range.end == end));
            }
            wanted *= 4;
        }
        Err(Code::LimitExceeded
            .with(format!("a line is longer than {} MiB, or a quote is never closed", MAX_LINE_BYTES >> 20)))
    }

    /// Decodes whole lines and moves the split past them, up to a truncate. Returns whether it met one.
    fn decode(&mut self, rows: &mut usize, out: &mut Reading) -> Result<bool> {
        let ((chunk, is_last), lines) = (self.fetch()?, self.table.format.lines().unwrap_or(&OnePerLine));
        let (split, mut text) = (&mut self.splits[self.current], &chunk[..]);
        if split.next == 0 {
            text = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text);
            split.next = (chunk.len() - text.len()) as i64;
        }
        // Only the byte after a carriage return tells whether the break is longer.
        let next_length = |text: &[u8]| {
            lines
                .length(text, is_last)
                .filter(|length| if is_last { !text.is_empty() } else { length + 1 < text.len() })
        };
        let is_from_sink = is_from_sink(&self.table.folder.file_url(&split.topic));
        while let Some(length) = next_length(text) {
            let line = &text[..length];
            let kind = if is_from_sink && !line.is_empty() {
                Line::Message
            } else {
                lines.kind(line, &self.fields, self.is_at_head)?
            };
            self.is_at_head &= matches!(kind, Line::Blank | Line::OnlyDelimiters);
            if kind == Line::Message {
                *rows += self.decoder.decode(Some(line))?;
            }
            let mut note = |action, error: &Error| out.rejections.note(split, split.next, Some(line), action, error);
            match self.decoder.take_fault() {
                Some(Tolerated::Skipped(error)) => note("skipped", &error),
                Some(Tolerated::Nulled(error)) => note("nulled", &error),
                None if kind == Line::OnlyDelimiters => {
                    note("skipped", &Code::BadData.with("every field of the line is empty"));
                    out.counts.skipped_messages += 1;
                }
                None => {}
            }
            let passed = text.len().min(length + if text[length..].starts_with(b"\r\n") { 2 } else { 1 });
            self.line_number = self.line_number.map(|number| number + 1 + memchr::memchr_iter(b'\n', line).count());
            (text, split.next) = (&text[passed..], split.next + passed as i64);
            if self.decoder.take_truncate() {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn read_chunk(&mut self, out: &mut Reading) -> Result<()> {
        let (of_file, start, mut rows) = (self.file_values()?, self.splits[self.current].next, 0);
        let outcome = self.decode(&mut rows, out);
        let (decoded, repeats) = (self.decoder.finish()?, UInt32Array::from(vec![0; rows]));
        let column = |origin: &Origin| match origin {
            Origin::Lines(at) => Ok(decoded.columns[*at].clone()),
            Origin::File(at) => take(&of_file[*at], &repeats, None),
        };
        let columns = self.origins.iter().map(column).collect::<Result<_, _>>()?;
        let changes = Changes { rows: batch(&self.scan.schema, columns, rows)?, ops: decoded.ops };
        self.check_not_null(&changes)
            .inspect_err(|_| (self.splits[self.current].next, self.line_number) = (start, None))?;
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
                    Code::NotNullViolation.with(format!("column {name} is NOT NULL, but a line has no value for it"))
                );
            }
        }
        Ok(())
    }
}

impl Reader for FileReader {
    fn read(&mut self, out: &mut Reading) -> Result<()> {
        while self.splits.get(self.current).is_some_and(Split::is_done) {
            (self.current, self.line_number) = (self.current + 1, None);
        }
        let Some(split) = self.splits.get(self.current) else {
            out.is_finished = true;
            return Ok(());
        };
        if split.next == 0 {
            (self.line_number, self.is_at_head) = (Some(1), true);
        }
        out.has_advanced = true;
        self.read_chunk(out).map_err(|error| {
            let split = &self.splits[self.current];
            let place = self.line_number.map_or(format!("from byte {}", split.next), |number| format!("line {number}"));
            let cause = error.detail.as_ref().map(|cause| format!(": {cause}")).unwrap_or_default();
            error.detail(format!("{}, {place}{cause}", self.table.folder.file_url(&split.topic)))
        })
    }

    fn splits(&mut self) -> &mut [Split] {
        &mut self.splits
    }
}
