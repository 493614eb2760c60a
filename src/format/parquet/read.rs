//! Reads a file's columns by their names, and converts them to the table's types.

use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, ListArray, StructArray, new_null_array};
use arrow::datatypes::{DataType, FieldRef, Fields, Schema, TimeUnit};
use bytes::Bytes;
use parquet::DecodeResult;
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions};
use parquet::arrow::push_decoder::{ParquetPushDecoder, ParquetPushDecoderBuilder};
use parquet::basic::Type as Physical;
use parquet::errors::ParquetError;
use parquet::file::metadata::{PageIndexPolicy, ParquetMetaData, ParquetMetaDataPushDecoder};
use rillway_udfs::Type;

use super::cast;
use crate::change::BATCH_ROWS;
use crate::error::{Code, Error, Result};
use crate::format::{DecodeRequest, Fetch, Usage};

/// It holds one row group at a time, and of that only the columns that are read.
pub struct ParquetFile {
    pub rows: i64,
    fetch: Fetch,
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
            let wanted = Vec::from_iter(request.projection.iter().map(column));
            let roots = wanted.iter().filter_map(|(name, ..)| position(own, name));
            let (mask, rows) = (ProjectionMask::roots(plain.parquet_schema(), roots), plain.metadata().row_groups());
            let rows = rows.iter().map(|group| group.num_rows()).sum();
            let options = options.with_schema(Arc::new(with_far_timestamps(&plain, request)));
            let hinted = ArrowReaderMetadata::try_new(plain.metadata().clone(), options).map_err(unreadable)?;
            let builder = ParquetPushDecoderBuilder::new_with_metadata(hinted).with_batch_size(BATCH_ROWS);
            let builder = if passed > 0 { builder.with_offset(passed) } else { builder };
            Ok((rows, builder.with_projection(mask).build().map_err(unreadable)?, wanted))
        })
        .map(|(rows, decoder, wanted)| ParquetFile { rows, fetch, decoder, wanted })
    }

    /// The next rows' columns, and how many rows those are.
    pub fn read(&mut self) -> Result<(Vec<ArrayRef>, usize)> {
        guarded(|| {
            loop {
                match self.decoder.try_decode().map_err(unreadable)? {
                    DecodeResult::NeedsData(ranges) => {
                        let parts = fetch_all(&self.fetch, &ranges)?;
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
        })
    }
}

/// The file's schema, but that INT96 is read in microseconds unless its column has more digits. In nanoseconds a year
/// such as 9999 would wrap around.
fn with_far_timestamps(file: &ArrowReaderMetadata, request: &DecodeRequest) -> Schema {
    fn hinted(field: &FieldRef, is_int96: &mut impl FnMut() -> bool) -> FieldRef {
        let of = match field.data_type() {
            DataType::Struct(fields) => DataType::Struct(fields.iter().map(|own| hinted(own, is_int96)).collect()),
            DataType::List(element) => DataType::List(hinted(element, is_int96)),
            DataType::Map(entries, is_sorted) => DataType::Map(hinted(entries, is_int96), *is_sorted),
            _ if is_int96() => DataType::Timestamp(TimeUnit::Microsecond, None),
            of => of.clone(),
        };
        Arc::new(field.as_ref().clone().with_data_type(of))
    }
    fn has_nanos(of: &Type) -> bool {
        match of {
            Type::Array(inner) | Type::Map(_, inner) => has_nanos(inner),
            Type::Row(fields) => fields.iter().any(|(_, of)| has_nanos(of)),
            _ => matches!(of, Type::Timestamp(7..) | Type::TimestampLtz(7..)),
        }
    }
    let (own, mut leaves) = (file.schema().fields(), file.parquet_schema().columns().iter());
    let fine = request.columns.iter().filter(|(_, of)| has_nanos(of)).filter_map(|(name, _)| position(own, name));
    let fine = Vec::from_iter(fine);
    let mut is_int96 = || leaves.next().is_some_and(|leaf| leaf.physical_type() == Physical::INT96);
    let root = |(at, field)| hinted(field, &mut || is_int96() && !fine.contains(&at));
    Schema::new(Fields::from_iter(own.iter().enumerate().map(root)))
}

/// As in Flink, letter case counts only where it must.
fn position(fields: &Fields, name: &str) -> Option<usize> {
    let alike = || fields.iter().position(|field| field.name().eq_ignore_ascii_case(name));
    fields.find(name).map(|(at, _)| at).or_else(alike)
}

fn field(rows: &StructArray, name: &str, of: &Type, usage: &Usage, path: &str) -> Result<ArrayRef> {
    match position(rows.fields(), name) {
        Some(at) => converted(rows.column(at), of, usage, path),
        None => Ok(new_null_array(&of.data_type(), rows.len())),
    }
}

fn converted(values: &ArrayRef, of: &Type, usage: &Usage, path: &str) -> Result<ArrayRef> {
    use DataType::*;
    let (from, to) = (values.data_type(), of.data_type());
    let part = |values, of| converted(values, of, &Usage::Whole, path);
    match (from, &to, of) {
        (Null, ..) => Ok(new_null_array(&to, values.len())),
        (Struct(_), Struct(held), Type::Row(fields)) => {
            let own = |(at, (name, of)): (usize, &(String, Type))| {
                let usage = if let Usage::Fields(used) = usage { used.get(&at) } else { Some(usage) };
                let read = |usage| field(values.as_struct(), name, of, usage, &format!("{path}.{name}"));
                usage.map_or_else(|| Ok(new_null_array(&of.data_type(), values.len())), read)
            };
            let columns = fields.iter().enumerate().map(own).collect::<Result<_>>()?;
            Ok(Arc::new(StructArray::try_new(held.clone(), columns, values.nulls().cloned())?))
        }
        (List(_), List(item), Type::Array(element)) => {
            let lists = values.as_list::<i32>();
            let elements = part(lists.values(), element)?;
            Ok(Arc::new(ListArray::try_new(item.clone(), lists.offsets().clone(), elements, lists.nulls().cloned())?))
        }
        (Map(..), _, Type::Map(key, value)) => {
            let maps = values.as_map();
            let (keys, values) = (part(maps.keys(), key)?, part(maps.values(), value)?);
            Ok(rillway_udfs::map::of_distinct(&to, maps.value_offsets(), &keys, &values, maps.nulls().cloned())?)
        }
        (FixedSizeBinary(_), Utf8, _) => cast(&cast(values, &Binary, path)?, &to, path),
        (Utf8 | Binary | FixedSizeBinary(_), Utf8 | Binary, _)
        | (Boolean, Boolean, _)
        | (Float16 | Float32, Float32 | Float64, _)
        | (Float64, Float64, _)
        | (Decimal128(..) | Decimal256(..), Decimal128(..) | Float64, _)
        | (Date32, Date32, _)
        | (Time32(_) | Time64(_), Time32(_), _)
        | (Timestamp(..), Timestamp(..), _) => cast(values, &to, path),
        _ if from.is_integer() && to.is_numeric() => cast(values, &to, path),
        _ => Err(Code::BadData
            .with(format!("cannot read column {path} as {of}, since the file has it as {from}"))
            .hint("declare the column as the file has it, and cast it in the query")),
    }
}
