//! Results in Postgres's types and forms.

mod binary;

use arrow::array::RecordBatch;
use bytes::{BufMut, BytesMut};
use chrono_tz::Tz;
use pgwire::messages::PgWireBackendMessage;
use pgwire::messages::data::{FieldDescription, RowDescription};
use rillway_udfs::Type;
use rillway_udfs::postgres::output::{Cell, quote, text, validity};

use crate::error::{Code, Result};
use crate::plan::Columns;

const BINARY: i16 = 1;

/// How rows are put into messages.
pub enum Framing {
    /// With the columns' format codes: none for all text, one for all, or one each.
    Rows(Vec<i16>),
    Copy {
        csv: bool,
    },
}

fn format_code(formats: &[i16], column: usize) -> i16 {
    formats.get(column).or(formats.first()).copied().unwrap_or_default()
}

pub fn width(columns: &Columns) -> Result<i16> {
    columns
        .len()
        .try_into()
        .map_err(|_| Code::LimitExceeded.with(format!("a result can have at most {} columns", i16::MAX)))
}

pub fn describe(columns: &Columns, formats: &[i16]) -> Result<PgWireBackendMessage> {
    width(columns)?;
    let field = |(index, (name, of)): (usize, &(String, Type))| {
        FieldDescription::new(name.replace('\0', ""), 0, 0, of.oid(), -1, of.modifier(), format_code(formats, index))
    };
    Ok(PgWireBackendMessage::RowDescription(RowDescription::new(columns.iter().enumerate().map(field).collect())))
}

/// Appends a message for each row.
pub fn rows(batch: &RecordBatch, columns: &Columns, framing: &Framing, zone: Tz, out: &mut BytesMut) -> Result<()> {
    let is_binary = |column| matches!(framing, Framing::Rows(formats) if format_code(formats, column) == BINARY);
    let mut cells = Vec::new();
    for (index, (array, (_, of))) in batch.columns().iter().zip(columns).enumerate() {
        cells.push((
            if is_binary(index) { binary::binary(array, of, zone) } else { text(array, of, zone) },
            validity(array),
        ));
    }
    let (mut body, mut value) = (Vec::new(), Vec::new());
    for row in 0..batch.num_rows() {
        let values = cells.iter().map(|(cell, is_valid)| is_valid(row).then_some(cell));
        body.clear();
        let kind = match framing {
            Framing::Rows(_) => {
                body.put_i16(width(columns)?);
                values.for_each(|cell| with_length(cell, row, &mut body));
                b'D'
            }
            Framing::Copy { csv } => {
                for cell in values {
                    value.clear();
                    cell.inspect(|cell| cell(row, &mut value));
                    let field = if *csv { csv_field } else { copy_field };
                    field(cell.map(|_| value.as_slice()), &mut body);
                }
                body.pop();
                body.push(b'\n');
                b'd'
            }
        };
        let length = i32::try_from(body.len() + 4).map_err(|_| Code::LimitExceeded.with("a row is over 2 GiB"))?;
        out.put_u8(kind);
        out.put_i32(length);
        out.put_slice(&body);
    }
    Ok(())
}

/// A value after its length, which for NULL is -1.
fn with_length(cell: Option<&Cell>, row: usize, out: &mut Vec<u8>) {
    out.put_i32(-1);
    if let Some(cell) = cell {
        let start = out.len();
        cell(row, out);
        let length = (out.len() - start) as i32;
        out[start - 4..start].copy_from_slice(&length.to_be_bytes());
    }
}

fn copy_field(value: Option<&[u8]>, out: &mut Vec<u8>) {
    match value {
        None => out.extend_from_slice(b"\\N"),
        Some(value) => value.iter().for_each(|byte| match byte {
            b'\\' => out.extend_from_slice(b"\\\\"),
            b'\t' => out.extend_from_slice(b"\\t"),
            b'\n' => out.extend_from_slice(b"\\n"),
            b'\r' => out.extend_from_slice(b"\\r"),
            _ => out.push(*byte),
        }),
    }
    out.push(b'\t');
}

fn csv_field(value: Option<&[u8]>, out: &mut Vec<u8>) {
    match value {
        Some(value) if value.is_empty() || value == b"\\." || value.iter().any(|byte| b",\"\n\r".contains(byte)) => {
            quote(value, b"\"", b'"', out);
        }
        _ => out.extend_from_slice(value.unwrap_or_default()),
    }
    out.push(b',');
}
