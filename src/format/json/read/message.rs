//! Finds the objects in a message, and undoes or skips a message that is bad.

use arrow::array::ArrayRef;

use super::Context;
use super::row::Row;
use crate::change::Op;
use crate::error::{Code, Error, Result};
use crate::format::json::options::IGNORE_PARSE_ERRORS;
use crate::format::json::syntax::Cursor;
use crate::format::{Decoded, Decoder, Tolerated};

/// What a format makes of a message's objects.
pub trait Records: Send {
    /// Reads the object whose brace was just peeked at into the rows from `row` on, and returns their number.
    fn read(&mut self, cursor: &mut Cursor, row: usize, context: &mut Context) -> Result<usize>;

    /// Forgets all but the first `rows` rows, and whatever a failed read left behind.
    fn truncate(&mut self, rows: usize);

    fn finish(&mut self, rows: usize) -> Result<(Vec<ArrayRef>, Option<Vec<Op>>)>;
}

impl Records for Row {
    #[inline]
    fn read(&mut self, cursor: &mut Cursor, row: usize, context: &mut Context) -> Result<usize> {
        Row::read(self, cursor, row, context)?;
        Ok(1)
    }

    fn truncate(&mut self, rows: usize) {
        Row::truncate(self, rows);
    }

    fn finish(&mut self, rows: usize) -> Result<(Vec<ArrayRef>, Option<Vec<Op>>)> {
        Ok((Row::finish(self, rows)?, None))
    }
}

pub struct MessageDecoder<R> {
    records: R,
    context: Context,
    /// As of the last whole object.
    progress: Progress,
    skipped_messages: u64,
}

#[derive(Clone, Copy, Default)]
struct Progress {
    rows: usize,
    nulled_fields: u64,
}

impl<R: Records> MessageDecoder<R> {
    pub fn new(records: R, context: Context) -> Self {
        MessageDecoder { records, context, progress: Progress::default(), skipped_messages: 0 }
    }

    fn read_message(&mut self, message: &[u8]) -> Result<()> {
        let text = match message {
            // A schema registry's prefix, or a byte order mark.
            [0, _, _, _, _, text @ ..] | [0xef, 0xbb, 0xbf, text @ ..] => text,
            text => text,
        };
        simdutf8::basic::from_utf8(text).map_err(|_| Code::BadData.with("cannot read JSON: invalid UTF-8"))?;
        let cursor = &mut Cursor::new(text);
        loop {
            if cursor.peek() == b'[' {
                cursor.open()?;
                let mut is_first = true;
                while cursor.next_item(b']', std::mem::take(&mut is_first))? {
                    self.read_object(cursor)?;
                }
            } else {
                self.read_object(cursor)?;
            }
            if !more_objects_follow(cursor) {
                let is_whole = self.context.options.ignores_trailing_text || cursor.is_at_end();
                return if is_whole { Ok(()) } else { Err(cursor.expected("the end of the line")) };
            }
        }
    }

    #[inline]
    fn read_object(&mut self, cursor: &mut Cursor) -> Result<()> {
        if cursor.peek() != b'{' {
            return Err(cursor.expected("an object"));
        }
        self.progress.rows += self.records.read(cursor, self.progress.rows, &mut self.context)?;
        self.progress.nulled_fields = self.context.nulled_fields;
        Ok(())
    }

    #[cold]
    fn recover(&mut self, error: Error, before_message: Progress) -> Result<()> {
        let options = &self.context.options;
        let outcome = match error.is_bad_message() {
            true if options.ignore_parse_errors => {
                self.context.fault = Some(Tolerated::Skipped(error));
                Ok(())
            }
            true if error.hint.is_none() => {
                Err(error.hint(options.advice("skip such messages", &IGNORE_PARSE_ERRORS, "true")))
            }
            _ => Err(error),
        };
        // Flink has emitted the objects before the fault by the time it skips the rest.
        match outcome {
            Ok(()) => self.skipped_messages += 1,
            Err(_) => self.progress = before_message,
        }
        self.records.truncate(self.progress.rows);
        self.context.nulled_fields = self.progress.nulled_fields;
        outcome
    }
}

#[inline]
fn more_objects_follow(cursor: &mut Cursor) -> bool {
    if cursor.peek() == b',' {
        cursor.eat(b",");
    }
    match cursor.peek() {
        b'[' => {
            let mut ahead = cursor.clone();
            ahead.eat(b"[") && matches!(ahead.peek(), b'{' | b']')
        }
        next => next == b'{',
    }
}

impl<R: Records> Decoder for MessageDecoder<R> {
    fn decode(&mut self, message: Option<&[u8]>) -> Result<usize> {
        let before = self.progress;
        if let Some(message @ [_, ..]) = message
            && let Err(error) = self.read_message(message)
        {
            self.recover(error, before)?;
        }
        if self.context.truncates && self.progress.rows > before.rows {
            self.recover(Error::unsupported("a truncate event in one message with others"), before)?;
        }
        Ok(self.progress.rows - before.rows)
    }

    fn take_truncate(&mut self) -> bool {
        std::mem::take(&mut self.context.truncates)
    }

    fn take_fault(&mut self) -> Option<Tolerated> {
        self.context.fault.take()
    }

    fn finish(&mut self) -> Result<Decoded> {
        let Progress { rows, nulled_fields } = std::mem::take(&mut self.progress);
        self.context.nulled_fields = 0;
        let (columns, ops) = self.records.finish(rows)?;
        Ok(Decoded { columns, ops, skipped_messages: std::mem::take(&mut self.skipped_messages), nulled_fields })
    }
}
