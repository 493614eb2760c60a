//! A place in a JSON text, and the steps from it. Skipping checks as much as reading does.

use super::excerpt;
use super::number::Number;
use super::scan::Pattern;
use super::string::Quoted;
use crate::error::{Code, Error, Result};

/// How many objects and arrays may lie inside each other. Flink has the same limit.
const MAX_DEPTH: usize = 1000;

#[derive(Clone)]
pub struct Cursor<'a> {
    pub(super) bytes: &'a [u8],
    /// Never past the end.
    pub(super) at: usize,
    pub(super) depth: usize,
}

impl<'a> Cursor<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        Cursor { bytes, at: 0, depth: 0 }
    }

    #[inline(always)]
    pub fn position(&self) -> usize {
        self.at
    }

    pub fn is_at_end(&self) -> bool {
        self.at >= self.bytes.len()
    }

    #[inline(always)]
    pub fn since(&self, position: usize) -> &'a [u8] {
        &self.bytes[position..self.at]
    }

    /// The byte at the cursor, or 0 at the end.
    #[inline(always)]
    pub(super) fn byte(&self) -> u8 {
        self.bytes.get(self.at).copied().unwrap_or(0)
    }

    /// Moves past any whitespace, and returns the byte there.
    #[inline(always)]
    pub fn peek(&mut self) -> u8 {
        loop {
            let byte = self.byte();
            if byte > b' ' || !matches!(byte, b' ' | b'\n' | b'\r' | b'\t') {
                return byte;
            }
            self.at += 1;
        }
    }

    #[inline(always)]
    pub fn is_at(&self, pattern: &Pattern) -> bool {
        pattern.is_at(self.bytes, self.at)
    }

    /// Moves past `text`, if it comes next.
    #[inline(always)]
    pub fn eat(&mut self, text: &[u8]) -> bool {
        let found = self.bytes[self.at..].starts_with(text);
        if found {
            self.at += text.len();
        }
        found
    }

    #[inline(always)]
    pub fn word(&mut self, word: &[u8]) -> Result<()> {
        if self.eat(word) { Ok(()) } else { Err(self.expected("a value")) }
    }

    /// Enters the object or array whose bracket was just peeked at.
    #[inline]
    pub fn open(&mut self) -> Result<()> {
        if self.depth == MAX_DEPTH {
            return Err(too_deep());
        }
        self.depth += 1;
        self.at += 1;
        Ok(())
    }

    /// Moves to a container's next item, or else leaves the container by its bracket `close` and returns false.
    #[inline]
    pub fn next_item(&mut self, close: u8, is_first: bool) -> Result<bool> {
        match self.peek() {
            byte if byte == close => {
                self.depth -= 1;
                self.at += 1;
                Ok(false)
            }
            _ if is_first => Ok(true),
            b',' => {
                self.at += 1;
                Ok(true)
            }
            _ => Err(self.expected(if close == b'}' { "a comma or }" } else { "a comma or ]" })),
        }
    }

    /// Reads a key and its colon.
    #[inline]
    pub fn key(&mut self) -> Result<Quoted<'a>> {
        if self.peek() != b'"' {
            return Err(self.expected("a key in double quotes"));
        }
        let key = self.string()?;
        if self.peek() != b':' {
            return Err(self.expected("a colon"));
        }
        self.at += 1;
        Ok(key)
    }

    /// Moves past a value, and returns its text.
    pub fn value(&mut self) -> Result<&'a [u8]> {
        self.peek();
        let start = self.at;
        self.skip_value()?;
        Ok(self.since(start))
    }

    #[inline(always)]
    pub fn skip_value(&mut self) -> Result<()> {
        match self.peek() {
            b'{' | b'[' => self.skip_container(),
            first => self.skip_scalar(first),
        }
    }

    #[inline(always)]
    fn skip_scalar(&mut self, first: u8) -> Result<()> {
        match first {
            b'"' => self.string().map(drop),
            _ if Number::starts_with(first) => self.number().map(drop),
            b't' => self.word(b"true"),
            b'f' => self.word(b"false"),
            _ => self.word(b"null"),
        }
    }

    fn skip_container(&mut self) -> Result<()> {
        let outside = self.depth;
        // In place of recursion: one bit for each depth, set where the open container is an object.
        let mut objects = [0u64; MAX_DEPTH / 64 + 1];
        loop {
            let first = self.peek();
            let mut is_first = matches!(first, b'{' | b'[');
            if is_first {
                self.open()?;
                let (word, bit) = (&mut objects[self.depth / 64], self.depth % 64);
                *word = *word & !(1 << bit) | u64::from(first == b'{') << bit;
            } else {
                self.skip_scalar(first)?;
            }
            loop {
                let in_object = objects[self.depth / 64] >> (self.depth % 64) & 1 == 1;
                if self.next_item(if in_object { b'}' } else { b']' }, is_first)? {
                    if in_object {
                        self.key()?;
                    }
                    break;
                }
                if self.depth == outside {
                    return Ok(());
                }
                is_first = false;
            }
        }
    }

    #[cold]
    pub fn expected(&self, what: &str) -> Error {
        let found = match &self.bytes[self.at..] {
            [] => "the end of the message".to_owned(),
            rest => format!("'{}'", excerpt(rest)),
        };
        Code::BadData.with(format!("cannot read JSON at byte {}: expected {what}, found {found}", self.at))
    }
}

#[cold]
fn too_deep() -> Error {
    Code::LimitExceeded.with(format!("JSON is nested deeper than the limit of {MAX_DEPTH} levels"))
}
