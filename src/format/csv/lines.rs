//! The lines of a CSV file: where each ends, and which hold no row.

use rillway_udfs::Type;
use rillway_udfs::text::parse_double;

use super::options::{CsvOptions, HAS_HEADER, TRIM_SPACES};
use super::syntax::Fields;
use crate::error::{Code, Result};
use crate::format::{Line, Lines, line_length};

/// So that `Order ID` heads the column `order_id`.
fn plain_name(name: &str) -> String {
    name.chars().filter(|character| character.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

impl CsvOptions {
    /// Whether there are words, and no digits, where the table has numbers and times. A query that does not read those
    /// columns would take the line for a row.
    fn has_only_words(&self, fields: &[String], columns: &[(String, Type)]) -> bool {
        let has_digits = |of: &Type| of.data_type().is_numeric() || of.data_type().is_temporal();
        let texts = fields.iter().zip(columns).filter(|(_, (_, of))| has_digits(of)).map(|(text, _)| text.trim());
        let texts = Vec::from_iter(texts.filter(|text| !text.is_empty() && self.null_literal.as_deref() != Some(text)));
        let is_value = |text: &&str| text.contains(char::is_numeric) || parse_double(text.as_bytes()).is_some();
        fields.len() == columns.len() && !texts.is_empty() && !texts.iter().any(is_value)
    }

    fn fields(&self, line: &[u8]) -> Vec<String> {
        let (mut fields, scratch) = (Fields::new(line, self), &mut Vec::new());
        fields.start_line();
        let next = || Some(String::from_utf8_lossy((!fields.has_ended).then(|| fields.next(scratch))?.ok()?).into());
        std::iter::from_fn(next).collect()
    }
}

impl Lines for CsvOptions {
    fn length(&self, text: &[u8], is_all: bool) -> Option<usize> {
        let length = line_length(text, is_all)?;
        let [quote, escape] = [self.quote, self.escape].map(|special| special.unwrap_or(b'\n'));
        if memchr::memchr2(quote, escape, &text[..length]).is_none() || self.allow_comments && text[0] == b'#' {
            return Some(length);
        }
        let (mut fields, scratch) = (Fields::new(text, self), &mut Vec::new());
        fields.start_line();
        while !fields.has_ended {
            if fields.next(scratch).is_err() {
                // A quote that is never closed must not take the lines after it along. Near the end, more text may mend it.
                return (is_all || fields.at + self.delimiter.len() <= text.len()).then_some(length);
            }
        }
        Some(fields.at).filter(|end| is_all || *end < text.len())
    }

    fn kind(&self, line: &[u8], columns: &[(String, Type)], is_first: bool) -> Result<Line> {
        let delimiter = self.delimiter.as_bytes();
        if line.is_empty() || self.allow_comments && line[0] == b'#' || columns.len() > 1 && is_blank(line, delimiter) {
            return Ok(Line::Blank);
        }
        if line.chunks(delimiter.len()).all(|piece| piece == delimiter) {
            return Ok(Line::OnlyDelimiters);
        }
        match self.has_header {
            Some(true) if is_first => return Ok(Line::Header),
            None if is_first => {}
            _ => return Ok(Line::Message),
        }
        let (fields, names) = (self.fields(line), Vec::from_iter(columns.iter().map(|(name, _)| plain_name(name))));
        let place = |field: &String| names.iter().position(|name| !name.is_empty() && *name == plain_name(field));
        let places: Vec<_> = fields.iter().map(place).collect();
        if let Some((at, Some(place))) = places.iter().enumerate().find(|(at, own)| own.is_some_and(|own| own != *at))
            && places.iter().flatten().count() > 1
        {
            let (name, at, place) = (&columns[*place].0, at + 1, place + 1);
            return Err(Code::BadData
                .with(format!("the header has {name} as field {at}, but the table has it as column {place}"))
                .hint("fields are read by position: declare the columns in the file's order"));
        }
        let named = places.iter().flatten().count();
        if named == columns.len() {
            let is_text = |(_, of): &(String, Type)| matches!(of, Type::Char(_) | Type::VarChar(_));
            let is_spaced = fields[1..].iter().all(|field| field.starts_with(' '));
            if is_spaced && !self.states_trimming && columns[1..].iter().any(is_text) {
                let key = format!("{}{}", self.prefix, TRIM_SPACES.key);
                return Err(Code::BadData
                    .with("the header has a space after each delimiter, which would become part of each text")
                    .hint(format!("set '{key}' to 'true' to drop such spaces, or to 'false' to keep them")));
            }
            return Ok(Line::Header);
        }
        if named > 0 || !self.ignore_parse_errors && self.has_only_words(&fields, columns) {
            let key = format!("{}{}", self.prefix, HAS_HEADER.key);
            return Err(Code::BadData
                .with("the first line looks like a header or a title, but does not name every column")
                .hint(format!("set '{key}' to 'true' if it is one, and to 'false' if it is a row")));
        }
        Ok(Line::Message)
    }
}

fn is_blank(line: &[u8], delimiter: &[u8]) -> bool {
    line.iter().all(|byte| byte.is_ascii_whitespace() && *byte != delimiter[0])
}
