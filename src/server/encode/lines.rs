//! The lines of `COPY` in text and in CSV.

use rillway_udfs::postgres::output::{Cell, quote};

use crate::error::{Code, Result};
use crate::plan::Columns;
use crate::sql;
use crate::sql::postgres::{CopyFormat, CopyOptions};

/// The bytes that the text format writes as a backslash and a letter.
const ESCAPES: [(u8, u8); 6] = [(8, b'b'), (12, b'f'), (b'\n', b'n'), (b'\r', b'r'), (b'\t', b't'), (11, b'v')];

pub struct Lines<'a> {
    options: &'a CopyOptions,
    /// For each column, whether it is always quoted.
    is_forced: Vec<bool>,
    /// For each byte, whether a value that holds it cannot stand as it is.
    is_special: [bool; 256],
}

impl<'a> Lines<'a> {
    pub fn new(options: &'a CopyOptions, columns: &Columns) -> Result<Self> {
        let mut is_forced = vec![options.force_quote.as_ref().is_some_and(Vec::is_empty); columns.len()];
        for name in options.force_quote.iter().flatten() {
            let index = sql::resolve(name, columns.iter().enumerate().map(|(index, (name, _))| (name.as_str(), index)));
            let missing = || Code::UndefinedColumn.with(format!("column \"{}\" does not exist", name.value));
            is_forced[index.ok_or_else(missing)?] = true;
        }
        let is_special = |byte: u8| match options.format {
            CopyFormat::Csv => [options.delimiter, options.quote, b'\n', b'\r'].contains(&byte),
            _ => byte == options.delimiter || byte == b'\\' || ESCAPES.iter().any(|(escaped, _)| *escaped == byte),
        };
        Ok(Lines { options, is_forced, is_special: std::array::from_fn(|byte| is_special(byte as u8)) })
    }

    pub fn header(&self, columns: &Columns) -> Vec<u8> {
        let mut out = Vec::new();
        for (index, (name, _)) in columns.iter().enumerate() {
            out.extend((index > 0).then_some(self.options.delimiter));
            let start = out.len();
            out.extend_from_slice(name.as_bytes());
            self.protect(start, false, &mut out);
        }
        out.push(b'\n');
        out
    }

    pub fn row<'c>(&self, cells: impl Iterator<Item = Option<&'c Cell<'c>>>, row: usize, out: &mut Vec<u8>) {
        for (index, cell) in cells.enumerate() {
            if index > 0 {
                out.push(self.options.delimiter);
            }
            let start = out.len();
            if let Some(cell) = cell {
                cell(row, out);
                self.protect(start, self.is_forced[index], out);
            } else {
                out.extend_from_slice(self.options.null.as_bytes());
            }
        }
        out.push(b'\n');
    }

    /// Quotes or escapes the value that is the end of `out`, if it needs that.
    fn protect(&self, start: usize, is_forced: bool, out: &mut Vec<u8>) {
        let (value, options) = (&out[start..], self.options);
        let has_special = value.iter().any(|byte| self.is_special[usize::from(*byte)]);
        if options.format == CopyFormat::Csv {
            // Alone on its line, `\.` would end the data.
            let reads_as_other = value == options.null.as_bytes() || (value == b"\\." && self.is_forced.len() == 1);
            if has_special || is_forced || reads_as_other {
                quote(&out.split_off(start), &[options.quote, options.escape], options.escape, out);
                let last = out.len() - 1;
                (out[start], out[last]) = (options.quote, options.quote);
            }
        } else if has_special {
            for byte in out.split_off(start) {
                out.extend(self.is_special[usize::from(byte)].then_some(b'\\'));
                out.push(ESCAPES.iter().find(|(escaped, _)| *escaped == byte).map_or(byte, |(_, letter)| *letter));
            }
        }
    }
}
