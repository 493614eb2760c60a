//! Fills columns from CSV lines, by position.

use memchr::memmem;

use super::options::CsvOptions;
use super::syntax::Fields;
use crate::error::{Code, Error, Result};
use crate::format::json::options::TimestampStandard;
use crate::format::json::read::{Column, Values};
use crate::format::json::syntax::excerpt;
use crate::format::{DecodeRequest, Decoded, Decoder, Tolerated, Usage};

pub struct CsvDecoder {
    options: CsvOptions,
    table: Table,
    scratch: Vec<u8>,
    skipped_messages: u64,
}

struct Table {
    /// For each field of a line, its place in `columns` if it is read.
    places: Vec<Option<usize>>,
    columns: Vec<Column>,
    rows: usize,
    faults: Faults,
}

#[derive(Default)]
struct Faults {
    nulled_fields: u64,
    /// In the message at hand.
    first: Option<Tolerated>,
}

impl CsvDecoder {
    pub fn new(options: &CsvOptions, request: &DecodeRequest) -> Self {
        let (mut places, mut columns) = (vec![None; request.columns.len()], Vec::new());
        for (position, _) in &request.projection {
            let (name, of) = &request.columns[*position];
            places[*position] = Some(columns.len());
            columns.push(Column::new(name.clone(), of, &Usage::Whole));
        }
        let table = Table { places, columns, rows: 0, faults: Faults::default() };
        CsvDecoder { options: options.clone(), table, scratch: Vec::new(), skipped_messages: 0 }
    }

    fn read_message(&mut self, message: &[u8]) -> Result<()> {
        let text = message.strip_prefix("\u{feff}".as_bytes()).unwrap_or(message);
        if simdutf8::basic::from_utf8(text).is_err() {
            return self.table.faults.skip(Code::BadData.with("cannot read CSV: invalid UTF-8"), &self.options);
        }
        let fields = &mut Fields::new(text, &self.options);
        while fields.start_line() {
            let nulled_fields = self.table.faults.nulled_fields;
            match self.table.read_line(fields, &mut self.scratch, &self.options) {
                Ok(()) => self.table.rows += 1,
                Err(error) => {
                    self.table.truncate(self.table.rows);
                    self.table.faults.nulled_fields = nulled_fields;
                    self.table.faults.skip(error, &self.options)?;
                    fields.skip_line();
                }
            }
        }
        Ok(())
    }
}

impl Table {
    #[inline]
    fn read_line(&mut self, fields: &mut Fields, scratch: &mut Vec<u8>, options: &CsvOptions) -> Result<()> {
        let (start, width) = (fields.at, self.places.len());
        // A line of the wrong shape is the cause of any bad field in it, and so is told first.
        let (mut count, mut ends_empty, mut bad_field) = (0, false, None);
        while !fields.has_ended {
            let text = fields.next(scratch)?;
            if let Some(Some(place)) = self.places.get(count)
                && let Err(error) = put(&mut self.columns[*place], self.rows, text, options, &mut self.faults)
            {
                bad_field.get_or_insert(error);
            }
            (count, ends_empty) = (count + 1, text.is_empty());
        }
        let may_lack = options.ignore_parse_errors && !options.fail_on_missing_columns;
        let may_exceed =
            options.ignore_extra_fields || options.allow_trailing_comma && ends_empty && count == width + 1;
        if count < width && !may_lack || count > width && !may_exceed {
            return Err(wrong_width(fields.since(start), count, width, options));
        }
        bad_field.map_or(Ok(()), Err)
    }

    fn truncate(&mut self, rows: usize) {
        self.rows = rows;
        self.columns.iter_mut().for_each(|column| column.truncate(rows));
    }
}

#[cold]
fn wrong_width(line: &[u8], count: usize, width: usize, options: &CsvOptions) -> Error {
    let (shown, plural) = (excerpt(line), if count == 1 { "" } else { "s" });
    let error =
        Code::BadData.with(format!("the CSV line {shown} has {count} field{plural}, but the table has {width}"));
    let splits_right =
        |(byte, _): &(u8, &str)| line.iter().filter(|own| *own == byte).count() + 1 == width && width > 1;
    match [(b';', ";"), (b'\t', r"\t"), (b'|', "|"), (b',', ",")].into_iter().find(splits_right) {
        Some((byte, other)) if options.delimiter.as_bytes() != [byte] => error
            .hint(format!("if '{other}' separates its fields, set '{}field-delimiter' = '{other}'", options.prefix)),
        _ => error,
    }
}

/// Reads a field, or a part of one, into `row`.
#[inline(always)]
fn put(column: &mut Column, row: usize, text: &[u8], options: &CsvOptions, faults: &mut Faults) -> Result<()> {
    let is_literal = || options.null_literal.as_ref().is_some_and(|literal| literal.as_bytes() == text);
    if options.empty_as_null && text.is_empty() || is_literal() && !matches!(column.values, Values::List(_)) {
        return Ok(());
    }
    let fits = column.fill(row, |values| match values {
        Values::Fixed(values) => Ok(values.push_text(text.trim_ascii(), TimestampStandard::Sql).is_some()),
        Values::Text(values) => {
            values.push(text);
            Ok(true)
        }
        Values::Binary(values) => Ok(values.push_base64(text)),
        nested => put_parts(nested, row, text, options, faults),
    })?;
    if fits { Ok(()) } else { faults.null(column, text, options) }
}

#[inline(never)]
fn put_parts(values: &mut Values, row: usize, text: &[u8], options: &CsvOptions, faults: &mut Faults) -> Result<bool> {
    let delimiter = options.element_delimiter.as_bytes();
    let parts = || {
        let ends = memmem::find_iter(text, delimiter).chain((!text.is_empty()).then_some(text.len()));
        ends.scan(0, |start, end| Some(&text[std::mem::replace(start, end + delimiter.len())..end]))
    };
    match values {
        Values::List(list) => list.push(|elements, end| {
            parts().try_for_each(|part| put(elements, std::mem::replace(end, *end + 1), part, options, faults))
        })?,
        Values::Row(nested) if options.ignore_parse_errors || parts().count() == nested.row.columns.len() => {
            let mut fields = nested.row.columns.iter_mut().zip(parts());
            fields.try_for_each(|(column, part)| put(column, row, part, options, faults))?;
        }
        _ => return Ok(false),
    }
    Ok(true)
}

impl Faults {
    #[cold]
    fn null(&mut self, column: &Column, text: &[u8], options: &CsvOptions) -> Result<()> {
        let error = || column.unfit(&format!("'{}'", excerpt(text)));
        if options.ignore_parse_errors {
            self.nulled_fields += 1;
            self.first.get_or_insert_with(|| Tolerated::Nulled(error()));
            return Ok(());
        }
        let option = if text.is_empty() { "null-literal' = '" } else { "ignore-parse-errors' = 'true" };
        Err(error().hint(format!("to read such fields as NULL, set '{}{option}'", options.prefix)))
    }

    #[cold]
    fn skip(&mut self, error: Error, options: &CsvOptions) -> Result<()> {
        if options.ignore_parse_errors {
            self.first = Some(Tolerated::Skipped(error));
            return Ok(());
        }
        let skipping = format!("to skip such lines, set '{}ignore-parse-errors' = 'true'", options.prefix);
        Err(if error.hint.is_some() { error } else { error.hint(skipping) })
    }
}

impl Decoder for CsvDecoder {
    fn decode(&mut self, message: Option<&[u8]>) -> Result<usize> {
        let before = self.table.rows;
        self.table.faults.first = None;
        self.read_message(message.unwrap_or_default()).inspect_err(|_| self.table.truncate(before))?;
        self.skipped_messages += u64::from(matches!(self.table.faults.first, Some(Tolerated::Skipped(_))));
        Ok(self.table.rows - before)
    }

    fn take_fault(&mut self) -> Option<Tolerated> {
        self.table.faults.first.take()
    }

    fn finish(&mut self) -> Result<Decoded> {
        let rows = std::mem::take(&mut self.table.rows);
        Ok(Decoded {
            columns: self.table.columns.iter_mut().map(|column| column.finish(rows)).collect::<Result<_>>()?,
            ops: None,
            skipped_messages: std::mem::take(&mut self.skipped_messages),
            nulled_fields: std::mem::take(&mut self.table.faults.nulled_fields),
        })
    }
}
