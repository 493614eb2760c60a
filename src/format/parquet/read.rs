//! Reads a file's footer, and then the columns that a query uses.

use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, StructArray};
use arrow::datatypes::Schema;
use bytes::Bytes;
use parquet::DecodeResult;
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions};
use parquet::arrow::push_decoder::{ParquetPushDecoder, ParquetPushDecoderBuilder};
use parquet::errors::ParquetError;
use parquet::file::metadata::{PageIndexPolicy, ParquetMetaData, ParquetMetaDataPushDecoder};
use rillway_udfs::Type;

use super::convert::{field, position, with_far_timestamps};
use crate::change::BATCH_ROWS;
use crate::error::{Code, Error, Result};
use crate::format::{DecodeRequest, Fetch, Usage};

/// It holds one row group at a time, and of that only the columns that are read.
pub struct ParquetFile {
    pub rows: i64,
    fetch: Fetch,
    pass: Pass,
    /// In nanoseconds a far year of an INT96 wraps around. So such columns are first read in microseconds, to see that
    /// they fit.
    trial: Option<Pass>,
}

struct Pass {
    decoder: ParquetPushDecoder,
    wanted: Vec<(String, Type, Usage)>,
}

fn unreadable(cause: ParquetError) -> Error {
    Code::BadData.with(format!("cannot read Parquet: {}", cause.to_string().trim_start_matches("Parquet error: ")))
}

/// The `parquet` crate panics on some damaged files.
fn guarded<T>(read: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(read))
        .unwrap_or_else(|_| Err(Code::BadData.with("cannot read Parquet: the file is damaged")))
}

fn fetch_all(fetch: &Fetch, ranges: &[Range<u64>]) -> Result<Vec<Bytes>> {
    ranges.iter().cloned().map(fetch).collect()
}

fn footer(size: u64, fetch: &Fetch) -> Result<ParquetMetaData> {
    let decoder = ParquetMetaDataPushDecoder::try_new(size).map_err(unreadable)?;
    let mut decoder = decoder.with_page_index_policy(PageIndexPolicy::Skip);
    loop {
        match decoder.try_decode().map_err(unreadable)? {
            DecodeResult::NeedsData(ranges) => {
                fetch_all(fetch, &ranges).and_then(|parts| decoder.push_ranges(ranges, parts).map_err(unreadable))?;
            }
            DecodeResult::Data(footer) => return Ok(footer),
            DecodeResult::Finished => return Err(Code::BadData.with("cannot read Parquet: the file has no footer")),
        }
    }
}

impl ParquetFile {
    /// Reading starts after the first `passed` rows.
    pub fn open(size: u64, fetch: Fetch, request: &DecodeRequest, passed: usize) -> Result<ParquetFile> {
        guarded(|| {
            let (footer, options) = (footer(size, &fetch)?, ArrowReaderOptions::new().with_skip_arrow_metadata(true));
            let plain = ArrowReaderMetadata::try_new(Arc::new(footer), options.clone()).map_err(unreadable)?;
            let own = plain.schema().fields();
            if request.columns.iter().all(|(name, _)| position(own, name).is_none()) {
                let names = Vec::from_iter(own.iter().map(|field| field.name().as_str())).join(", ");
                return Err(Code::BadData.with(format!("the file has none of the table's columns, but {names}")));
            }
            let column = |(at, usage): &(usize, Usage)| {
                (request.columns[*at].0.clone(), request.columns[*at].1.clone(), usage.clone())
            };
            let pass = |schema: Schema, wanted: Vec<(String, Type, Usage)>| {
                let options = options.clone().with_schema(Arc::new(schema));
                let hinted = ArrowReaderMetadata::try_new(plain.metadata().clone(), options).map_err(unreadable)?;
                let roots = wanted.iter().filter_map(|(name, ..)| position(own, name));
                let builder = ParquetPushDecoderBuilder::new_with_metadata(hinted).with_batch_size(BATCH_ROWS);
                let builder = builder.with_projection(ProjectionMask::roots(plain.parquet_schema(), roots));
                let builder = if passed > 0 { builder.with_offset(passed) } else { builder };
                builder.build().map(|decoder| Pass { decoder, wanted }).map_err(unreadable)
            };
            let (exact, coarse) = (with_far_timestamps(&plain, &request.columns), with_far_timestamps(&plain, &[]));
            let differs = |name: &str| position(own, name).is_some_and(|at| exact.field(at) != coarse.field(at));
            let fine = Vec::from_iter(request.projection.iter().map(column).filter(|(name, ..)| differs(name)));
            let trial = (!fine.is_empty()).then(|| pass(coarse, fine)).transpose()?;
            let rows = plain.metadata().row_groups().iter().map(|group| group.num_rows()).sum();
            Ok((rows, pass(exact, request.projection.iter().map(column).collect())?, trial))
        })
        .map(|(rows, pass, trial)| ParquetFile { rows, fetch, pass, trial })
    }

    /// The next rows' columns, and how many rows those are.
    pub fn read(&mut self) -> Result<(Vec<ArrayRef>, usize)> {
        guarded(|| {
            self.trial.as_mut().map(|trial| trial.read(&self.fetch)).transpose()?;
            self.pass.read(&self.fetch)
        })
    }
}

impl Pass {
    fn read(&mut self, fetch: &Fetch) -> Result<(Vec<ArrayRef>, usize)> {
        loop {
            match self.decoder.try_decode().map_err(unreadable)? {
                DecodeResult::NeedsData(ranges) => {
                    let parts = fetch_all(fetch, &ranges)?;
                    self.decoder.push_ranges(ranges, parts).map_err(unreadable)?;
                }
                DecodeResult::Data(rows) => {
                    let rows = StructArray::from(rows);
                    let column = |(name, of, usage): &(String, _, _)| field(&rows, name, of, usage, name);
                    return Ok((self.wanted.iter().map(column).collect::<Result<_>>()?, rows.len()));
                }
                DecodeResult::Finished => {
                    return Err(Code::BadData.with("cannot read Parquet: the file has fewer rows than it says"));
                }
            }
        }
    }
}
