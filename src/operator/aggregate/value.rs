//! Single values of any type, as arrow-row bytes.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array, new_null_array};
use arrow::buffer::OffsetBuffer;
use arrow::datatypes::DataType;

use crate::error::{Code, Result};
use crate::state::RowCodec;

const HEAD: usize = 15;

/// A value's bytes, in their order. Most values fit in the head, and so need no allocation and no pointer to follow.
/// No value's bytes start another's, so neither the padding of a short head nor its last byte, which is its length,
/// decides a comparison.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Value {
    head: [u64; 2],
    /// Boxed twice, to take one word.
    tail: Option<Box<Box<[u8]>>>,
}

impl Value {
    #[inline]
    fn new(bytes: &[u8]) -> Self {
        let (start, tail) = bytes.split_at(bytes.len().min(HEAD));
        let mut head = [0; HEAD + 1];
        match start.as_array::<9>() {
            // Numbers and timestamps, whose copy is then a single move.
            Some(start) => head[..9].copy_from_slice(start),
            None => head[..start.len()].copy_from_slice(start),
        }
        head[HEAD] = start.len() as u8;
        let head = u128::from_be_bytes(head);
        Value { head: [(head >> 64) as u64, head as u64], tail: (!tail.is_empty()).then(|| Box::new(tail.into())) }
    }

    fn write(&self, out: &mut Vec<u8>) {
        let head = (u128::from(self.head[0]) << 64 | u128::from(self.head[1])).to_be_bytes();
        out.extend_from_slice(&head[..head[HEAD].into()]);
        self.tail.iter().for_each(|tail| out.extend_from_slice(tail));
    }
}

impl Hash for Value {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.head.iter().for_each(|half| state.write_u64(*half));
        self.tail.iter().for_each(|tail| state.write(tail));
    }
}

pub struct ValueCodec {
    codec: RowCodec,
    null: Value,
}

impl ValueCodec {
    pub fn new(of: &DataType) -> Result<Self> {
        let codec = RowCodec::new([of.clone()])?;
        let null = Value::new(codec.encode(&[new_null_array(of, 1)], 1)?.row(0).data());
        Ok(ValueCodec { codec, null })
    }

    /// Calls `visit` with each row that has a weight, and its value.
    pub fn each(&self, values: &ArrayRef, weights: &[i64], mut visit: impl FnMut(usize, Value)) -> Result<()> {
        let encoded = self.codec.encode(std::slice::from_ref(values), values.len())?;
        let weighted = encoded.iter().enumerate().filter(|(row, _)| weights[*row] != 0);
        weighted.for_each(|(row, value)| visit(row, Value::new(value.data())));
        Ok(())
    }

    pub fn decode<'a>(&self, values: impl Iterator<Item = Option<&'a Value>>) -> Result<ArrayRef> {
        let (mut bytes, mut ends) = (Vec::new(), vec![0]);
        for value in values {
            value.unwrap_or(&self.null).write(&mut bytes);
            ends.push(bytes.len());
        }
        Ok(self.codec.decode(ends.windows(2).map(|ends| &bytes[ends[0]..ends[1]]))?.remove(0))
    }

    /// Rows of state: each value with its count, and the group that owns it.
    pub fn counted<'a>(
        &self,
        entries: impl Iterator<Item = (u32, (&'a Value, i64))>,
    ) -> Result<(Vec<u32>, Vec<ArrayRef>)> {
        let (owners, (values, counts)): (Vec<u32>, (Vec<&Value>, Vec<i64>)) = entries.unzip();
        Ok((owners, vec![self.decode(values.into_iter().map(Some))?, Arc::new(Int64Array::from(counts))]))
    }
}

/// The offsets of lists of these lengths.
pub fn offsets(lengths: impl Iterator<Item = usize>) -> Result<OffsetBuffer<i32>> {
    OffsetBuffer::try_from_lengths(lengths)
        .map_err(|_| Code::LimitExceeded.with("one batch of an aggregate's results holds over 2 billion elements"))
}
