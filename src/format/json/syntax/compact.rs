//! An object or array as the text that Flink gives it in a STRING column.

use std::ops::Range;

use hashbrown::HashMap;

use super::cursor::Cursor;
use super::number::{Fractions, Number, write_number_or_word};
use super::string::write_string;
use crate::error::Result;

/// Reads a value, and writes it with no spaces, with fresh escapes and numbers, and with each key once.
pub fn write_compact(
    cursor: &mut Cursor,
    out: &mut Vec<u8>,
    fractions: Fractions,
    scratch: &mut Vec<u8>,
) -> Result<()> {
    Compactor { cursor, out, fractions, scratch, members: Vec::new() }.value()
}

struct Compactor<'a, 'text> {
    cursor: &'a mut Cursor<'text>,
    out: &'a mut Vec<u8>,
    fractions: Fractions,
    scratch: &'a mut Vec<u8>,
    /// The members of all open objects.
    members: Vec<Member>,
}

/// Places in the output.
struct Member {
    start: usize,
    colon: usize,
    end: usize,
}

impl Compactor<'_, '_> {
    /// The cursor's limit on depth bounds this recursion.
    fn value(&mut self) -> Result<()> {
        match self.cursor.peek() {
            b'{' => self.object(),
            b'[' => self.array(),
            first => self.scalar(first),
        }
    }

    #[inline(never)]
    fn scalar(&mut self, first: u8) -> Result<()> {
        if first == b'"' {
            write_string(self.out, self.cursor.string()?.text(self.scratch));
        } else if Number::starts_with(first) {
            let number = self.cursor.number()?;
            write_number_or_word(self.out, |out| number.write_respelled(out, self.fractions));
        } else {
            self.out.extend_from_slice(self.cursor.value()?);
        }
        Ok(())
    }

    fn array(&mut self) -> Result<()> {
        self.cursor.open()?;
        self.out.push(b'[');
        let start = self.out.len();
        while self.cursor.next_item(b']', self.out.len() == start)? {
            self.separate(start);
            self.value()?;
        }
        self.out.push(b']');
        Ok(())
    }

    fn object(&mut self) -> Result<()> {
        self.cursor.open()?;
        self.out.push(b'{');
        let (body, first_member) = (self.out.len(), self.members.len());
        while self.cursor.next_item(b'}', self.out.len() == body)? {
            self.separate(body);
            let start = self.out.len();
            write_string(self.out, self.cursor.key()?.text(self.scratch));
            let colon = self.out.len();
            self.out.push(b':');
            self.value()?;
            self.members.push(Member { start, colon, end: self.out.len() });
        }
        self.drop_repeated_keys(body, first_member);
        self.members.truncate(first_member);
        self.out.push(b'}');
        Ok(())
    }

    #[inline(never)]
    fn drop_repeated_keys(&mut self, body: usize, first_member: usize) {
        let key = |member: usize| &self.out[self.members[member].start..self.members[member].colon];
        let Some(kept) = last_of_each_key(first_member..self.members.len(), key) else { return };
        let written = self.out.split_off(body);
        for member in kept {
            self.separate(body);
            let Member { start, end, .. } = self.members[member];
            self.out.extend_from_slice(&written[start - body..end - body]);
        }
    }

    fn separate(&mut self, first_item: usize) {
        if self.out.len() > first_item {
            self.out.push(b',');
        }
    }
}

/// If any key is repeated among `entries`, those to keep: each key's last, in the place of its first.
pub fn last_of_each_key<'a>(entries: Range<usize>, key: impl Fn(usize) -> &'a [u8]) -> Option<Vec<usize>> {
    const CHEAPER_THAN_HASHING: usize = 16;
    let is_repeat = |entry| (entries.start..entry).any(|earlier| key(earlier) == key(entry));
    if entries.len() <= CHEAPER_THAN_HASHING && !entries.clone().any(is_repeat) {
        return None;
    }
    let mut places = HashMap::with_capacity(entries.len());
    let mut kept = Vec::with_capacity(entries.len());
    for entry in entries.clone() {
        let place = *places.entry(key(entry)).or_insert(kept.len());
        match kept.get_mut(place) {
            Some(earlier) => *earlier = entry,
            None => kept.push(entry),
        }
    }
    (kept.len() < entries.len()).then_some(kept)
}
