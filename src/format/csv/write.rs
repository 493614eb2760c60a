//! Rows as CSV lines, quoted where Flink quotes them.

use arrow::array::{Array, ArrayRef, AsArray, LargeBinaryArray};
use arrow::buffer::OffsetBuffer;
use rillway_udfs::Type;

use super::options::CsvOptions;
use crate::change::Changes;
use crate::error::Result;
use crate::format::Encoder;
use crate::format::spell::{self, Style, WriteValue, infallible};

/// Flink does not look into a longer text, and just quotes it.
const LONGEST_BARE: usize = 24;

pub struct CsvEncoder {
    pub columns: Vec<(String, Type)>,
    pub options: CsvOptions,
}

impl Encoder for CsvEncoder {
    fn encode(&mut self, changes: &Changes) -> Result<LargeBinaryArray> {
        let (options, quoting) = (&self.options, Quoting::new(&self.options));
        let writers = self.columns.iter().zip(changes.rows.columns());
        let writers: Vec<_> =
            writers.map(|((_, of), array)| (Writer::new(of, array, options), is_number(of))).collect();
        let (mut out, mut ends, mut scratch) = (Vec::new(), vec![0], Vec::new());
        for row in 0..changes.len() {
            for (index, (writer, is_number)) in writers.iter().enumerate() {
                if index > 0 {
                    options.delimiter.bytes().for_each(|byte| out.push(byte));
                }
                let start = out.len();
                writer.write(&mut out, row)?;
                if let Some(quoting) = &quoting
                    && (!is_number || quoting.splits_numbers)
                    && writer.array.is_valid(row)
                    && quoting.is_needed(&out[start..])
                {
                    quoting.enclose(&mut out, start, &mut scratch);
                }
            }
            ends.push(out.len() as i64);
        }
        Ok(LargeBinaryArray::try_new(OffsetBuffer::new(ends.into()), out.into(), None)?)
    }
}

fn is_number(of: &Type) -> bool {
    *of == Type::Boolean || of.data_type().is_numeric()
}

struct Writer<'a> {
    array: &'a ArrayRef,
    null: &'a [u8],
    write_value: WriteValue<'a>,
}

impl<'a> Writer<'a> {
    fn new(of: &Type, array: &'a ArrayRef, options: &'a CsvOptions) -> Self {
        let style = Style { quotes: false, separator: b' ', plain_decimals: !options.scientific_decimals };
        let write_value = spell::scalars(of, array, style).unwrap_or_else(|| match of {
            Type::Array(element) => {
                let list = array.as_list::<i32>();
                let (elements, ends) = (Writer::new(element, list.values(), options), list.offsets());
                Box::new(move |out, row| {
                    join(out, (ends[row]..ends[row + 1]).map(|element| (&elements, element as usize)), options)
                })
            }
            Type::Row(fields) => {
                let fields = fields.iter().zip(array.as_struct().columns());
                let fields: Vec<_> = fields.map(|((_, of), array)| Writer::new(of, array, options)).collect();
                Box::new(move |out, row| join(out, fields.iter().map(|field| (field, row)), options))
            }
            _ => {
                let texts = array.as_string::<i32>();
                infallible(|out, row| out.extend_from_slice(texts.value(row).as_bytes()))
            }
        });
        Writer { array, null: options.null_literal.as_deref().unwrap_or_default().as_bytes(), write_value }
    }

    #[inline]
    fn write(&self, out: &mut Vec<u8>, row: usize) -> Result<()> {
        if self.array.is_valid(row) {
            return (self.write_value)(out, row);
        }
        out.extend_from_slice(self.null);
        Ok(())
    }
}

fn join<'a>(
    out: &mut Vec<u8>,
    parts: impl Iterator<Item = (&'a Writer<'a>, usize)>,
    options: &CsvOptions,
) -> Result<()> {
    for (index, (writer, row)) in parts.enumerate() {
        if index > 0 {
            out.extend_from_slice(options.element_delimiter.as_bytes());
        }
        writer.write(out, row)?;
    }
    Ok(())
}

struct Quoting {
    quote: u8,
    escape: Option<u8>,
    /// Flink quotes for any character up to the delimiter or the quote.
    highest: u8,
    splits_numbers: bool,
}

impl Quoting {
    fn new(options: &CsvOptions) -> Option<Self> {
        let (quote, delimiter) = (options.quote?, options.delimiter.as_bytes()[0]);
        let highest = quote.max(delimiter).max(if options.allow_comments { b'#' } else { b'\r' });
        let splits_numbers = delimiter.is_ascii_alphanumeric() || b".+-".contains(&delimiter);
        Some(Quoting { quote, escape: options.escape, highest, splits_numbers })
    }

    #[inline]
    fn is_needed(&self, text: &[u8]) -> bool {
        let escape = self.escape.unwrap_or(b'\\');
        let utf16_units = || text.iter().map(|byte| usize::from(byte & 0xc0 != 0x80) + usize::from(*byte >= 0xf0));
        text.len() > 3 * LONGEST_BARE
            || text.iter().any(|byte| *byte <= self.highest || *byte == escape)
            || text.len() > LONGEST_BARE && utf16_units().sum::<usize>() > LONGEST_BARE
            || text.starts_with("\u{feff}".as_bytes())
    }

    /// Quotes what `out` has from `start` on.
    fn enclose(&self, out: &mut Vec<u8>, start: usize, scratch: &mut Vec<u8>) {
        scratch.clear();
        scratch.extend_from_slice(&out[start..]);
        out.truncate(start);
        out.push(self.quote);
        let mut from = 0;
        for special in memchr::memchr2_iter(self.quote, self.escape.unwrap_or(self.quote), scratch) {
            // It ends this piece and starts the next, and so is doubled.
            out.extend_from_slice(&scratch[from..=special]);
            from = special;
        }
        out.extend_from_slice(&scratch[from..]);
        out.push(self.quote);
    }
}
