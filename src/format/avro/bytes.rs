//! Avro's binary encoding, with no knowledge of columns.

use super::schema::Schema;
use crate::error::{Code, Error, Result};

/// An item may take no bytes, so a count alone could ask for any amount of work.
const SPARE_ITEMS: usize = 1024;

#[derive(Clone)]
pub struct Input<'a> {
    pub rest: &'a [u8],
    /// How many more items of arrays and maps the message may have.
    items: usize,
}

#[cold]
pub fn malformed(why: &str) -> Error {
    Code::BadData.with(format!("cannot read Avro: {why}"))
}

impl<'a> Input<'a> {
    pub fn new(message: &'a [u8]) -> Self {
        Input { rest: message, items: message.len() + SPARE_ITEMS }
    }

    #[inline]
    pub fn take(&mut self, length: usize) -> Result<&'a [u8]> {
        self.rest.split_off(..length).ok_or_else(|| malformed("the message ends too soon"))
    }

    #[inline]
    pub fn array<const N: usize>(&mut self) -> Result<[u8; N]> {
        self.take(N).map(|bytes| std::array::from_fn(|at| bytes[at]))
    }

    #[inline]
    pub fn long(&mut self) -> Result<i64> {
        let mut zigzag = 0_u64;
        for (at, byte) in self.rest.iter().take(10).enumerate() {
            zigzag |= u64::from(byte & 0x7f) << (7 * at);
            if byte & 0x80 == 0 {
                self.rest = &self.rest[at + 1..];
                return Ok((zigzag >> 1) as i64 ^ -((zigzag & 1) as i64));
            }
        }
        Err(malformed(if self.rest.len() < 10 { "the message ends too soon" } else { "a number is too long" }))
    }

    /// Of a fixed, or else after their length.
    #[inline]
    pub fn bytes(&mut self, size: Option<usize>) -> Result<&'a [u8]> {
        let length = size.map_or_else(|| self.long().map(|length| length as usize), Ok)?;
        self.take(length)
    }

    /// One of a union's branches, or of an enum's symbols.
    #[inline]
    pub fn choose<'b, T>(&mut self, choices: &'b [T]) -> Result<&'b T> {
        choices.get(self.long()? as usize).ok_or_else(|| malformed("a union or an enum has no such choice"))
    }

    /// Has `read` take each item of an array or a map.
    #[inline]
    pub fn items(&mut self, mut read: impl FnMut(&mut Self) -> Result<()>) -> Result<()> {
        loop {
            let count = match self.long()? {
                0 => return Ok(()),
                // The block's size follows.
                count @ ..0 => self.long().map(|_| count.unsigned_abs() as usize)?,
                count => count as usize,
            };
            self.items =
                self.items.checked_sub(count).ok_or_else(|| malformed("a count is larger than the message"))?;
            (0..count).try_for_each(|_| read(self))?;
        }
    }

    pub fn skip(&mut self, schema: &Schema) -> Result<()> {
        match schema {
            Schema::Null => Ok(()),
            Schema::Boolean => self.take(1).map(drop),
            Schema::Integer { .. } | Schema::Enum(_) => self.long().map(drop),
            Schema::Float => self.take(4).map(drop),
            Schema::Double => self.take(8).map(drop),
            Schema::Bytes { size, .. } => self.bytes(*size).map(drop),
            Schema::String(_) => self.bytes(None).map(drop),
            Schema::Array(items) => self.items(|input| input.skip(items)),
            Schema::Map(values) => self.items(|input| input.bytes(None).and_then(|_| input.skip(values))),
            Schema::Union(branches) => self.choose(branches).and_then(|branch| self.skip(branch)),
            Schema::Record(fields) => fields.iter().try_for_each(|field| self.skip(&field.schema)),
        }
    }
}

#[inline]
pub fn write_long(out: &mut Vec<u8>, value: i64) {
    let mut zigzag = (value << 1 ^ value >> 63) as u64;
    while zigzag >= 0x80 {
        out.push(zigzag as u8 | 0x80);
        zigzag >>= 7;
    }
    out.push(zigzag as u8);
}

#[inline]
pub fn write_bytes(out: &mut Vec<u8>, bytes: &[u8]) {
    write_long(out, bytes.len() as i64);
    out.extend_from_slice(bytes);
}
