//! Results in Postgres's types and forms. Each column's writer is chosen once for a batch, and appends straight to
//! the bytes that go to the socket.

mod binary;
mod lines;

use std::panic::{AssertUnwindSafe, catch_unwind};

use arrow::array::{Array, RecordBatch};
use arrow::buffer::NullBuffer;
pub use binary::{EPOCH_DAYS, EPOCH_MICROS, JSONB_VERSION, binary};
use chrono_tz::Tz;
pub use lines::Lines;
use pgwire::messages::data::{FieldDescription, RowDescription};
use rillway_udfs::Type;
use rillway_udfs::postgres::output::{Cell, text};

use super::wire::FLUSH_BYTES;
use crate::error::{Code, Error, Result};
use crate::plan::Columns;

pub const BINARY: i16 = 1;
/// Of a binary `COPY`: its signature, no flags and no extension.
pub const BINARY_HEADER: &[u8] = b"PGCOPY\n\xff\r\n\0\0\0\0\0\0\0\0\0";
pub const BINARY_TRAILER: &[u8] = &[0xff, 0xff];

/// How rows are put into messages.
pub enum Framing<'a> {
    /// With the columns' format codes: none for all text, one for all, or one each.
    Rows(&'a [i16]),
    /// `COPY` in text or CSV.
    Lines(&'a Lines<'a>),
    /// `COPY` in binary, with these bytes before each row.
    Binary(&'a [u8]),
    Skipped,
}

pub fn format_code(formats: &[i16], index: usize) -> i16 {
    formats.get(index).or(formats.first()).copied().unwrap_or_default()
}

pub fn check_formats(formats: &[i16], values: usize, what: &str) -> Result<()> {
    if formats.len() > 1 && formats.len() != values {
        let message = format!("bind message has {} {what} formats but {values} values", formats.len());
        return Err(Code::ProtocolViolation.with(message));
    }
    let unknown = formats.iter().find(|code| !(0..=BINARY).contains(code));
    unknown.map_or(Ok(()), |code| Err(Code::InvalidOption.with(format!("unsupported format code: {code}"))))
}

pub fn width(columns: &Columns) -> Result<i16> {
    columns
        .len()
        .try_into()
        .map_err(|_| Code::LimitExceeded.with(format!("a result can have at most {} columns", i16::MAX)))
}

pub fn describe(columns: &Columns, formats: &[i16]) -> Result<RowDescription> {
    width(columns)?;
    let field = |(index, (name, of)): (usize, &(String, Type))| {
        let (name, oid) = (name.replace('\0', ""), of.oid());
        FieldDescription::new(name, 0, 0, oid, size(oid), of.modifier(), format_code(formats, index))
    };
    Ok(RowDescription::new(columns.iter().enumerate().map(field).collect()))
}

/// How many bytes PostgreSQL stores a type in, or -1 if that varies.
fn size(oid: u32) -> i16 {
    match oid {
        16 | 18 => 1,
        21 => 2,
        23 | 24 | 26 | 700 | 1082 | 2205 | 2206 | 4089 | 4096 => 4,
        20 | 701 | 1083 | 1114 | 1184 => 8,
        1186 => 16,
        _ => -1,
    }
}

struct Column<'a> {
    cell: Cell<'a>,
    nulls: Option<NullBuffer>,
}

impl Column<'_> {
    /// `None` for NULL.
    fn at(&self, row: usize) -> Option<&Cell<'_>> {
        self.nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row)).then_some(&self.cell)
    }
}

/// Appends a message for each of the first `wanted` rows, or for fewer if that fills `out`. Returns for how many.
pub fn rows(
    batch: &RecordBatch,
    wanted: usize,
    columns: &Columns,
    framing: &Framing,
    zone: Tz,
    out: &mut Vec<u8>,
) -> Result<usize> {
    let (kind, prefix, formats) = match framing {
        Framing::Rows(formats) => (b'D', &[][..], *formats),
        Framing::Binary(prefix) => (b'd', *prefix, &[BINARY][..]),
        Framing::Lines(_) => (b'd', &[][..], &[][..]),
        Framing::Skipped => return Ok(wanted),
    };
    let (width, whole) = (width(columns)?.to_be_bytes(), out.len());
    let write = || {
        let mut cells = Vec::new();
        for (index, (array, (_, of))) in batch.columns().iter().zip(columns).enumerate() {
            let cell =
                if format_code(formats, index) == BINARY { binary(array, of, zone) } else { text(array, of, zone) };
            cells.push(Column { cell, nulls: array.logical_nulls() });
        }
        for row in 0..wanted {
            out.extend_from_slice(&[kind, 0, 0, 0, 0]);
            let start = out.len() - 4;
            if let Framing::Lines(lines) = framing {
                lines.row(cells.iter().map(|column| column.at(row)), row, out);
            } else {
                out.extend_from_slice(prefix);
                out.extend_from_slice(&width);
                cells.iter().for_each(|column| with_length(column.at(row), row, out));
            }
            let length =
                i32::try_from(out.len() - start).map_err(|_| Code::LimitExceeded.with("a row is over 2 GiB"))?;
            out[start..start + 4].copy_from_slice(&length.to_be_bytes());
            if out.len() >= FLUSH_BYTES {
                return Ok(row + 1);
            }
        }
        Ok(wanted)
    };
    // Half a message would leave the client unable to read the error.
    let outcome = catch_unwind(AssertUnwindSafe(write)).unwrap_or_else(|panic| Err(Error::from_panic(&*panic)));
    outcome.inspect_err(|_| out.truncate(whole))
}

/// A value after its length, which for NULL is -1.
fn with_length(cell: Option<&Cell>, row: usize, out: &mut Vec<u8>) {
    out.extend_from_slice(&[0xff; 4]);
    if let Some(cell) = cell {
        let start = out.len();
        cell(row, out);
        let length = (out.len() - start) as i32;
        out[start - 4..start].copy_from_slice(&length.to_be_bytes());
    }
}
