//! A file of text, with a message on each line. Its split counts bytes.

use std::sync::Arc;

use bytes::Bytes;
use rillway_udfs::Type;

use super::OpenFile;
use crate::connector::{Reading, Split};
use crate::error::{Code, Error, Result};
use crate::format::{DecodeRequest, Decoded, Decoder, Fetch, Format, Line, Lines, OnePerLine, Tolerated};

const CHUNK_BYTES: u64 = 1 << 20;
const MAX_TITLE_LINES: usize = 20;
const MAX_LINE_BYTES: u64 = 64 << 20;

pub struct TextFile {
    format: Arc<dyn Format>,
    fields: Vec<(String, Type)>,
    fetch: Fetch,
    decoder: Box<dyn Decoder>,
    rows: usize,
    /// A file that Flink or Rillway has written has nothing but rows.
    is_from_sink: bool,
    /// That of its next line, if it has been read from its start.
    line_number: Option<usize>,
    /// Whether it has had only blank lines.
    is_at_head: bool,
    /// It comes again where files were joined end to end.
    header: Option<Vec<u8>>,
}

/// Its name has a UUID, and no extension.
fn is_name_from_sink(name: &str) -> bool {
    name.strip_prefix("part-").is_some_and(|rest| rest.len() >= 32 && !rest.contains('.'))
}

impl TextFile {
    pub fn open(
        format: &Arc<dyn Format>,
        request: &DecodeRequest,
        fetch: Fetch,
        url: &str,
        split: &Split,
    ) -> Result<Self> {
        Ok(TextFile {
            format: format.clone(),
            fields: request.columns.clone(),
            fetch,
            decoder: format.decoder(request)?,
            rows: 0,
            header: None,
            is_from_sink: url.rsplit('/').next().is_some_and(is_name_from_sink),
            line_number: (split.next == 0).then_some(1),
            is_at_head: split.next == 0,
        })
    }

    /// A spreadsheet pads a title with delimiters, which lets it pass for a row of texts.
    fn is_header_below_title(&self, lines: &dyn Lines, line: &[u8]) -> bool {
        let may_be = self.line_number.is_some_and(|number| number <= MAX_TITLE_LINES) && self.header.is_none();
        may_be && !self.is_at_head && matches!(lines.kind(line, &self.fields, true), Ok(Line::Header))
    }

    /// At least one whole line from where the split stands, and whether that is all the rest of the file.
    fn chunk(&self, split: &Split) -> Result<(Bytes, bool)> {
        let lines = self.format.lines().unwrap_or(&OnePerLine);
        let (start, end, mut wanted) = (split.next as u64, split.end as u64, CHUNK_BYTES);
        while wanted <= MAX_LINE_BYTES {
            let (text, is_last) = ((self.fetch)(start..end.min(start + wanted))?, end <= start + wanted);
            if is_last || lines.length(&text, false).is_some_and(|length| length + 1 < text.len()) {
                return Ok((text, is_last));
            }
            wanted *= 4;
        }
        Err(Code::LimitExceeded
            .with(format!("a line is longer than {} MiB, or a quote is never closed", MAX_LINE_BYTES >> 20)))
    }
}

impl OpenFile for TextFile {
    fn read(&mut self, split: &mut Split, out: &mut Reading) -> Result<bool> {
        let ((chunk, is_last), lines) = (self.chunk(split)?, self.format.lines().unwrap_or(&OnePerLine));
        let mut text = &chunk[..];
        if split.next == 0 {
            if !self.is_from_sink && matches!(text, [0 | 0xfe | 0xff, ..] | [_, 0, ..]) {
                return Err(Code::BadData.with("the file is not UTF-8 text").hint("if it is UTF-16, save it as UTF-8"));
            }
            text = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text);
            split.next = (chunk.len() - text.len()) as i64;
        }
        // Only the byte after a carriage return tells whether the break is longer.
        let next_length = |text: &[u8]| {
            lines
                .length(text, is_last)
                .filter(|length| if is_last { !text.is_empty() } else { length + 1 < text.len() })
        };
        while let Some(length) = next_length(text) {
            let line = &text[..length];
            let kind = if self.is_from_sink && !line.is_empty() {
                Line::Message
            } else if self.header.as_deref() == Some(line) {
                Line::Header
            } else if self.is_header_below_title(lines, line) {
                let error = Code::BadData.with("this line is a header, but has other lines above it");
                return Err(error.hint("remove those, or if all are rows set 'csv.ignore-first-line' = 'false'"));
            } else {
                lines.kind(line, &self.fields, self.is_at_head)?
            };
            if kind == Line::Header && self.is_at_head {
                self.header = Some(line.to_vec());
            }
            self.is_at_head &= matches!(kind, Line::Blank | Line::OnlyDelimiters);
            if kind == Line::Message {
                self.rows += self.decoder.decode(Some(line))?;
            }
            let mut note = |action, error: &Error| out.rejections.note(split, split.next, Some(line), action, error);
            match self.decoder.take_fault() {
                Some(Tolerated::Skipped(error)) => note("skipped", &error),
                Some(Tolerated::Nulled(error)) => note("nulled", &error),
                None if kind == Line::OnlyDelimiters => {
                    note("skipped", &Code::BadData.with("every field of the line is empty"));
                    out.counts.skipped_messages += 1;
                }
                None => {}
            }
            let passed = text.len().min(length + if text[length..].starts_with(b"\r\n") { 2 } else { 1 });
            self.line_number = self.line_number.map(|number| number + 1 + memchr::memchr_iter(b'\n', line).count());
            (text, split.next) = (&text[passed..], split.next + passed as i64);
            if self.decoder.take_truncate() {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn take(&mut self) -> Result<(Decoded, usize)> {
        Ok((self.decoder.finish()?, std::mem::take(&mut self.rows)))
    }

    fn place(&self, split: &Split) -> String {
        self.line_number.map_or(format!("from byte {}", split.next), |number| format!("line {number}"))
    }
}
