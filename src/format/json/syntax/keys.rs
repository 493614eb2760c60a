//! Walks an object's keys, expecting each to be followed by the same key as last time.
//!
//! What is remembered is the very text from the end of one value to the start of the next, such as `, "price": `.
//! So one comparison checks the comma, the key, the colon and the spacing, however a producer lays them out.

use hashbrown::HashMap;

use super::cursor::Cursor;
use super::scan::Pattern;
use crate::error::Result;

/// These bound the memory spent on keys that nobody asked for. Past them, keys are only looked up.
const MAX_UNWANTED_KEYS: usize = 1024;
const MAX_LEAD_BYTES: usize = 256;

/// The key that follows an object's last.
const END: usize = usize::MAX;

/// Keys are numbered: the wanted ones in their order, then an object's start, then one number shared by all the keys
/// that are not remembered, then those that are.
pub struct Keys {
    numbers: HashMap<Box<[u8]>, usize>,
    start: usize,
    /// For each key, what last followed its value.
    successors: Vec<Successor>,
    scratch: Vec<u8>,
}

struct Successor {
    lead: Pattern,
    key: usize,
}

impl Successor {
    fn unknown() -> Self {
        Successor { lead: Pattern::unmatchable(), key: END }
    }
}

impl Keys {
    pub fn new<'a>(wanted: impl IntoIterator<Item = &'a str>) -> Self {
        let numbers: HashMap<_, _> = wanted.into_iter().map(|name| name.as_bytes().into()).zip(0..).collect();
        let start = numbers.len();
        let successors = std::iter::repeat_with(Successor::unknown).take(start + 2).collect();
        Keys { numbers, start, successors, scratch: Vec::new() }
    }

    /// Enters the object whose brace was just peeked at, and returns the key to advance from.
    #[inline(always)]
    pub fn open(&self, cursor: &mut Cursor) -> Result<usize> {
        cursor.open().map(|()| self.start)
    }

    /// Moves from the end of `key`'s value to the next key's value, or else leaves the object and returns false.
    #[inline(always)]
    pub fn advance(&mut self, cursor: &mut Cursor, key: &mut usize) -> Result<bool> {
        let expected = &self.successors[*key];
        if cursor.is_at(&expected.lead) {
            cursor.at += expected.lead.len();
            cursor.depth -= usize::from(expected.key == END);
            *key = expected.key;
        } else {
            *key = self.learn_successor(cursor, *key)?;
        }
        Ok(*key != END)
    }

    #[inline(never)]
    fn learn_successor(&mut self, cursor: &mut Cursor, previous: usize) -> Result<usize> {
        let start = cursor.position();
        let mut key = END;
        if cursor.next_item(b'}', previous == self.start)? {
            let name = cursor.key()?.text(&mut self.scratch);
            key = match self.numbers.get(name) {
                Some(number) => *number,
                None if self.numbers.len() - self.start < MAX_UNWANTED_KEYS && name.len() < MAX_LEAD_BYTES => {
                    self.numbers.insert(name.into(), self.successors.len());
                    self.successors.push(Successor::unknown());
                    self.successors.len() - 1
                }
                None => self.start + 1,
            };
            cursor.peek();
        }
        let lead = cursor.since(start);
        if lead.len() <= MAX_LEAD_BYTES {
            self.successors[previous].lead.set(lead);
            self.successors[previous].key = key;
        }
        Ok(key)
    }
}
