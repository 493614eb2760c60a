//! Rows as JSON objects, spelled as Flink spells them.

use std::ops::Range;

use arrow::array::{Array, ArrayRef, AsArray, LargeBinaryArray, StringArray};
use arrow::buffer::{NullBuffer, OffsetBuffer};
use rillway_udfs::Type;
use rillway_udfs::map::Entries;

use super::options::{JsonOptions, NULL_KEYS, NullKeys, TimestampStandard};
use super::syntax::{needs_escapes, write_string};
use crate::change::Changes;
use crate::error::{Code, Result};
use crate::format::Encoder;
use crate::format::spell::{self, Style, WriteValue, infallible};

/// The texts before and after a row's object.
#[derive(Debug, Clone, Copy, Default)]
pub struct Wrapping {
    pub added: [&'static str; 2],
    pub retracted: [&'static str; 2],
}

pub struct JsonEncoder {
    columns: Vec<(String, Type)>,
    options: JsonOptions,
    wrapping: Wrapping,
    /// In the last batch.
    bytes_per_row: usize,
}

impl JsonEncoder {
    pub fn new(columns: &[(String, Type)], options: &JsonOptions, wrapping: Wrapping) -> Self {
        JsonEncoder { columns: columns.to_vec(), options: options.clone(), wrapping, bytes_per_row: 0 }
    }
}

impl Encoder for JsonEncoder {
    fn encode(&mut self, changes: &Changes) -> Result<LargeBinaryArray> {
        let write_row = objects(&self.columns, changes.rows.columns(), &self.options);
        // The room is a guess, which one huge row must not be able to multiply.
        let mut out = Vec::with_capacity(changes.len() * (self.bytes_per_row + 8).min(4096));
        let mut ends = Vec::with_capacity(changes.len() + 1);
        ends.push(0);
        for row in 0..changes.len() {
            let [before, after] = if changes.op(row).adds() { self.wrapping.added } else { self.wrapping.retracted };
            out.extend_from_slice(before.as_bytes());
            write_row(&mut out, row)?;
            out.extend_from_slice(after.as_bytes());
            ends.push(out.len() as i64);
        }
        self.bytes_per_row = out.len() / changes.len().max(1);
        Ok(LargeBinaryArray::try_new(OffsetBuffer::new(ends.into()), out.into(), None)?)
    }
}

struct Writer<'a> {
    nulls: Option<&'a NullBuffer>,
    write_value: WriteValue<'a>,
}

impl<'a> Writer<'a> {
    fn new(of: &Type, array: &'a ArrayRef, options: &'a JsonOptions) -> Self {
        Writer { nulls: array.nulls(), write_value: values(of, array, options) }
    }

    fn is_null(&self, row: usize) -> bool {
        self.nulls.is_some_and(|nulls| nulls.is_null(row))
    }

    #[inline]
    fn write(&self, out: &mut Vec<u8>, row: usize) -> Result<()> {
        if !self.is_null(row) {
            return (self.write_value)(out, row);
        }
        out.extend_from_slice(b"null");
        Ok(())
    }
}

fn values<'a>(of: &Type, array: &'a ArrayRef, options: &'a JsonOptions) -> WriteValue<'a> {
    let separator = if options.timestamps == TimestampStandard::Iso { b'T' } else { b' ' };
    let style = Style { quotes: true, separator, plain_decimals: options.plain_decimals };
    spell::scalars(of, array, style).unwrap_or_else(|| match *of {
        Type::Char(_) | Type::VarChar(_) => strings(array.as_string(), style),
        Type::Array(ref element) => {
            let array = array.as_list::<i32>();
            let elements = Writer::new(element, array.values(), options);
            Box::new(move |out, row| {
                enclose(out, b"[]", span(array.offsets(), row), |out, element| elements.write(out, element))
            })
        }
        Type::Map(_, ref value) => maps(value, Entries::of(array), options),
        Type::Row(ref fields) | Type::Structured(_, ref fields) => {
            objects(fields, array.as_struct().columns(), options)
        }
        // No table has a column of PostgreSQL's own types.
        _ => infallible(|out, _| out.extend_from_slice(b"null")),
    })
}

fn strings(array: &StringArray, style: Style) -> WriteValue<'_> {
    // One long search of the whole column is far quicker than a short one of each value.
    let offsets = array.offsets();
    if needs_escapes(&array.value_data()[offsets[0] as usize..offsets[array.len()] as usize]) {
        infallible(|out, row| write_string(out, array.value(row).as_bytes()))
    } else {
        infallible(move |out, row| style.quote(out, |out| out.extend_from_slice(array.value(row).as_bytes())))
    }
}

fn objects<'a>(fields: &[(String, Type)], arrays: &'a [ArrayRef], options: &'a JsonOptions) -> WriteValue<'a> {
    let member = |((name, of), array): (&(String, Type), _)| {
        let mut key = Vec::new();
        write_string(&mut key, name.as_bytes());
        key.push(b':');
        (key, Writer::new(of, array, options))
    };
    let members: Vec<_> = fields.iter().zip(arrays).map(member).collect();
    Box::new(move |out, row| {
        let written = members.iter().filter(|(_, value)| !(options.ignore_null_fields && value.is_null(row)));
        enclose(out, b"{}", written, |out, (key, value)| {
            out.extend_from_slice(key);
            value.write(out, row)
        })
    })
}

fn maps<'a>(value: &Type, map: Entries<'a>, options: &'a JsonOptions) -> WriteValue<'a> {
    let keys = Writer::new(&Type::STRING, map.keys, options);
    let values = Writer::new(value, map.values, options);
    Box::new(move |out, row| {
        let is_written = |entry: &usize| !(options.null_keys == NullKeys::Drop && keys.is_null(*entry));
        enclose(out, b"{}", span(map.offsets, row).filter(is_written), |out, entry| {
            if !keys.is_null(entry) {
                keys.write(out, entry)?;
            } else if options.null_keys == NullKeys::Literal {
                write_string(out, options.null_key_literal.as_bytes());
            } else {
                let hint = options.advice("leave such entries out", &NULL_KEYS, "DROP");
                return Err(Code::BadData.with("cannot write a map with a NULL key as JSON").hint(hint));
            }
            out.push(b':');
            values.write(out, entry)
        })
    })
}

fn span(offsets: &[i32], row: usize) -> Range<usize> {
    offsets[row] as usize..offsets[row + 1] as usize
}

/// Writes `items` between brackets, with commas.
#[inline]
fn enclose<T>(
    out: &mut Vec<u8>,
    [open, close]: &[u8; 2],
    items: impl Iterator<Item = T>,
    write: impl Fn(&mut Vec<u8>, T) -> Result<()>,
) -> Result<()> {
    out.push(*open);
    for (index, item) in items.enumerate() {
        if index > 0 {
            out.push(b',');
        }
        write(out, item)?;
    }
    out.push(*close);
    Ok(())
}
