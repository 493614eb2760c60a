//! CSV's text, with no knowledge of columns.

use wide::u8x16;

use super::options::CsvOptions;
use crate::error::{Code, Error, Result};
use crate::format::json::syntax::find;

pub struct Fields<'a> {
    text: &'a [u8],
    pub at: usize,
    options: &'a CsvOptions,
    /// Whether the field that was read last was the last of its line.
    pub has_ended: bool,
}

fn malformed(why: &str) -> Error {
    Code::BadData.with(format!("cannot read CSV: {why}"))
}

impl<'a> Fields<'a> {
    pub fn new(text: &'a [u8], options: &'a CsvOptions) -> Self {
        Fields { text, at: 0, options, has_ended: true }
    }

    /// Moves past empty lines and comments, and returns whether a line follows.
    #[inline]
    pub fn start_line(&mut self) -> bool {
        loop {
            match self.text.get(self.at) {
                Some(b'\n' | b'\r') => self.at += 1,
                Some(b'#') if self.options.allow_comments => self.skip_line(),
                first => {
                    self.has_ended = first.is_none();
                    return first.is_some();
                }
            }
        }
    }

    pub fn since(&self, start: usize) -> &'a [u8] {
        &self.text[start..self.at]
    }

    /// It takes no notice of quotes.
    pub fn skip_line(&mut self) {
        self.at = memchr::memchr2(b'\n', b'\r', &self.text[self.at..]).map_or(self.text.len(), |end| self.at + end);
    }

    /// The next field's value, which is in `scratch` if it has escapes. At a line's end it stops before the break.
    #[inline(always)]
    pub fn next<'s>(&mut self, scratch: &'s mut Vec<u8>) -> Result<&'s [u8]>
    where
        'a: 's,
    {
        if self.options.trim_spaces {
            self.skip_spaces();
        }
        let value = match self.options.quote {
            Some(quote) if self.text.get(self.at) == Some(&quote) => self.quoted(quote, scratch)?,
            _ if self.options.trim_spaces => self.bare(scratch).trim_ascii_end(),
            _ => self.bare(scratch),
        };
        self.has_ended = !self.is_at_delimiter();
        if !self.has_ended {
            self.at += self.options.delimiter.len();
        } else if !matches!(self.text.get(self.at), None | Some(b'\n' | b'\r')) {
            return Err(malformed("text follows a closing quote"));
        }
        Ok(value)
    }

    #[inline(always)]
    fn is_at_delimiter(&self) -> bool {
        match self.options.delimiter.as_bytes() {
            [byte] => self.text.get(self.at) == Some(byte),
            bytes => self.text[self.at..].starts_with(bytes),
        }
    }

    fn skip_spaces(&mut self) {
        while matches!(self.text.get(self.at), Some(b' ' | b'\t')) && !self.is_at_delimiter() {
            self.at += 1;
        }
    }

    #[inline(always)]
    fn seek(&mut self, stops: [u8; 4]) -> Option<u8> {
        let [a, b, c, d] = stops.map(u8x16::splat);
        self.at =
            find(self.text, self.at, |bytes| bytes.simd_eq(a) | bytes.simd_eq(b) | bytes.simd_eq(c) | bytes.simd_eq(d));
        self.text.get(self.at).copied()
    }

    #[inline(always)]
    fn bare<'s>(&mut self, scratch: &'s mut Vec<u8>) -> &'s [u8]
    where
        'a: 's,
    {
        let (mut start, delimiter) = (self.at, self.options.delimiter.as_bytes()[0]);
        scratch.clear();
        loop {
            match self.seek([delimiter, b'\n', b'\r', self.options.escape.unwrap_or(delimiter)]) {
                stop @ Some(_) if stop == self.options.escape => start = self.unescape(start, scratch),
                // Another character starts with the same byte.
                Some(0x80..) if !self.is_at_delimiter() => self.at += 1,
                _ => return self.value(start, self.at, scratch),
            }
        }
    }

    fn quoted<'s>(&mut self, quote: u8, scratch: &'s mut Vec<u8>) -> Result<&'s [u8]>
    where
        'a: 's,
    {
        self.at += 1;
        let mut start = self.at;
        scratch.clear();
        loop {
            match self.seek([quote, quote, quote, self.options.escape.unwrap_or(quote)]) {
                None => return Err(malformed("a quote is never closed")),
                Some(stop) if stop != quote || self.text.get(self.at + 1) == Some(&quote) => {
                    start = self.unescape(start, scratch);
                }
                Some(_) => break,
            }
        }
        let end = self.at;
        self.at += 1;
        self.skip_spaces();
        Ok(self.value(start, end, scratch))
    }

    /// Copies the text from `start` and what the escape at hand stands for, and returns where the text goes on.
    #[cold]
    fn unescape(&mut self, start: usize, scratch: &mut Vec<u8>) -> usize {
        scratch.extend_from_slice(&self.text[start..self.at]);
        scratch.push(match *self.text.get(self.at + 1).unwrap_or(&self.text[self.at]) {
            b'0' => 0,
            b'n' => b'\n',
            b'r' => b'\r',
            b't' => b'\t',
            other => other,
        });
        self.at = self.text.len().min(self.at + 2);
        self.at
    }

    #[inline(always)]
    fn value<'s>(&self, start: usize, end: usize, scratch: &'s mut Vec<u8>) -> &'s [u8]
    where
        'a: 's,
    {
        if scratch.is_empty() {
            return &self.text[start..end];
        }
        scratch.extend_from_slice(&self.text[start..end]);
        scratch
    }
}
