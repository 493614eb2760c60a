//! Messages as the lines of a file.

use rillway_udfs::Type;

use crate::error::{Code, Result};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Line {
    Message,
    Blank,
    Header,
    /// As a spreadsheet saves an empty row.
    OnlyDelimiters,
}

pub trait Lines: Sync {
    /// That of the first line, without its break. `None` if `text` stops before the break, unless it `is_all` the rest.
    fn length(&self, text: &[u8], is_all: bool) -> Option<usize> {
        line_length(text, is_all)
    }

    /// A line `is_first` if only blank ones are before it.
    fn kind(&self, line: &[u8], columns: &[(String, Type)], is_first: bool) -> Result<Line>;
}

/// For JSON, whose messages need no line break.
pub struct OnePerLine;

impl Lines for OnePerLine {
    fn kind(&self, line: &[u8], _: &[(String, Type)], is_first: bool) -> Result<Line> {
        match line.trim_ascii() {
            [] => Ok(Line::Blank),
            b"{" | b"[" | b"[{" if is_first => Err(Code::BadData
                .with("the file's JSON is spread over lines")
                .hint("each line must hold whole objects, as `jq -c` writes them")),
            _ => Ok(Line::Message),
        }
    }
}

pub fn line_length(text: &[u8], is_all: bool) -> Option<usize> {
    memchr::memchr2(b'\n', b'\r', text).or(is_all.then_some(text.len()))
}
