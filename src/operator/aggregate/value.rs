//! Single values of any type, as arrow-row bytes.

use arrow::array::{ArrayRef, new_null_array};
use arrow::buffer::OffsetBuffer;
use arrow::datatypes::DataType;

use crate::error::{Code, Result};
use crate::state::RowCodec;

const HEAD: usize = 16;

/// A value's bytes, in their order. Most values fit in the head, and so need no allocation and no pointer to follow.
/// No value's bytes start another's, so the padding of a short head decides no comparison.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Value {
    head: [u64; 2],
    tail: Box<[u8]>,
    head_length: u8,
}

impl Value {
    fn new(bytes: &[u8]) -> Self {
        let (start, tail) = bytes.split_at(bytes.len().min(HEAD));
        let mut head = [0; HEAD];
        head[..start.len()].copy_from_slice(start);
        let head = u128::from_be_bytes(head);
        Value { head: [(head >> 64) as u64, head as u64], tail: tail.into(), head_length: start.len() as u8 }
    }

    fn write(&self, out: &mut Vec<u8>) {
        let head = (u128::from(self.head[0]) << 64 | u128::from(self.head[1])).to_be_bytes();
        out.extend_from_slice(&head[..self.head_length.into()]);
        out.extend_from_slice(&self.tail);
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
}

/// The offsets of lists of these lengths.
pub fn offsets(lengths: impl Iterator<Item = usize>) -> Result<OffsetBuffer<i32>> {
    OffsetBuffer::try_from_lengths(lengths)
        .map_err(|_| Code::LimitExceeded.with("one batch of an aggregate's results holds over 2 billion elements"))
}
