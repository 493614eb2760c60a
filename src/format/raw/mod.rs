//! The `raw` format: a message is the value of one column.

mod charset;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use arrow::array::{
    Array, ArrayData, ArrayRef, AsArray, BinaryBuilder, BooleanArray, LargeBinaryArray, LargeBinaryBuilder,
    StringArray, make_array,
};
use arrow::buffer::MutableBuffer;
use arrow::compute::cast;
use arrow::datatypes::DataType;
use rillway_udfs::Type;

use self::charset::Charset;
use super::{DecodeRequest, Decoded, Decoder, Encoder, Format, Site};
use crate::change::Changes;
use crate::error::{Code, Result};
use crate::options::{Options, choice, declare};

declare! {
    /// The order of a number's bytes.
    IS_BIG_ENDIAN: bool = choice("endianness", &[("big-endian", true), ("little-endian", false)]).or("big-endian");
    /// That of a text. Unreadable bytes become U+FFFD, and unwritable characters `?`.
    CHARSET: Charset = choice("charset", &Charset::NAMES).or("UTF-8");
}

pub fn create(options: &Options, _: &Site) -> Result<Arc<dyn Format>> {
    let (is_big_endian, charset) = (options.require(&IS_BIG_ENDIAN)?, options.require(&CHARSET)?);
    Ok(Arc::new(Raw { charset, swaps_bytes: is_big_endian != cfg!(target_endian = "big") }))
}

#[derive(Debug)]
struct Raw {
    charset: Charset,
    /// Whether messages order a number's bytes otherwise than this machine.
    swaps_bytes: bool,
}

#[derive(Clone, Copy)]
enum Layout {
    Bytes,
    Text(Charset),
    Boolean,
    Number { width: usize, swaps_bytes: bool },
}

impl Raw {
    fn layout(&self, columns: &[(String, Type)]) -> Result<Layout> {
        let [(name, of)] = columns else {
            return Err(Code::InvalidDefinition
                .with(format!("the raw format holds one column, but is given {}", columns.len()))
                .hint("computed and metadata columns do not count"));
        };
        let number = |width| Ok(Layout::Number { width, swaps_bytes: self.swaps_bytes });
        match of {
            Type::Binary(_) | Type::VarBinary(_) => Ok(Layout::Bytes),
            Type::Char(_) | Type::VarChar(_) => Ok(Layout::Text(self.charset)),
            Type::Boolean => Ok(Layout::Boolean),
            Type::TinyInt => number(1),
            Type::SmallInt => number(2),
            Type::Int | Type::Float => number(4),
            Type::BigInt | Type::Double => number(8),
            _ => Err(Code::InvalidDefinition
                .with(format!("the raw format cannot hold the type {of} of column {name}"))
                .hint("it holds strings, bytes, booleans, integers, FLOAT and DOUBLE")),
        }
    }
}

impl Format for Raw {
    fn check(&self, columns: &[(String, Type)]) -> Result<()> {
        self.layout(columns).map(drop)
    }

    fn decoder(&self, request: &DecodeRequest) -> Result<Box<dyn Decoder>> {
        let layout = self.layout(&request.columns)?;
        let column = request.projection.first().map(|(position, _)| request.columns[*position].clone());
        Ok(Box::new(RawDecoder { layout, column, messages: BinaryBuilder::new() }))
    }

    fn encoder(&self, columns: &[(String, Type)]) -> Result<Box<dyn Encoder>> {
        Ok(Box::new(self.layout(columns)?))
    }
}

struct RawDecoder {
    layout: Layout,
    /// `None` if the query does not read it.
    column: Option<(String, Type)>,
    messages: BinaryBuilder,
}

impl Decoder for RawDecoder {
    fn decode(&mut self, message: Option<&[u8]>) -> Result<usize> {
        let Some((name, of)) = &self.column else { return Ok(1) };
        let width = match self.layout {
            Layout::Boolean => Some(1),
            Layout::Number { width, .. } => Some(width),
            Layout::Bytes | Layout::Text(_) => None,
        };
        if let Some((width, length)) = width.zip(message.map(<[u8]>::len)).filter(|(width, length)| width != length) {
            return Err(Code::BadData
                .with(format!("cannot read {length} bytes as {of} for column {name}, which takes {width}"))
                .hint("raw numbers are binary; for digits, declare the column as STRING and CAST it"));
        }
        self.messages.append_option(message);
        Ok(1)
    }

    fn finish(&mut self) -> Result<Decoded> {
        let columns = self.column.iter().map(|(_, of)| {
            let messages = self.messages.finish();
            self.messages = BinaryBuilder::with_capacity(messages.len(), messages.value_data().len());
            Ok(match self.layout {
                Layout::Bytes => Arc::new(messages) as ArrayRef,
                Layout::Text(Charset::Utf8) if let Ok(texts) = StringArray::try_from_binary(messages.clone()) => {
                    Arc::new(texts)
                }
                Layout::Text(charset) => {
                    Arc::new(StringArray::from_iter(messages.iter().map(|bytes| Some(charset.decode(bytes?)))))
                }
                Layout::Boolean => Arc::new(BooleanArray::from_iter(messages.iter().map(|bytes| Some(bytes? != [0])))),
                Layout::Number { width, swaps_bytes } => {
                    let mut values = MutableBuffer::new(messages.len() * width);
                    messages.iter().for_each(|bytes| values.extend_from_slice(bytes.unwrap_or(&[0; 8][..width])));
                    if swaps_bytes {
                        values.chunks_mut(width).for_each(<[u8]>::reverse);
                    }
                    let data = ArrayData::builder(of.data_type()).len(messages.len()).add_buffer(values.into());
                    make_array(data.nulls(messages.nulls().cloned()).build()?)
                }
            })
        });
        Ok(Decoded { columns: columns.collect::<Result<_>>()?, ops: None, skipped_messages: 0, nulled_fields: 0 })
    }
}

impl Encoder for Layout {
    fn encode(&mut self, changes: &Changes) -> Result<LargeBinaryArray> {
        let column = changes.rows.column(0);
        let mut messages = LargeBinaryBuilder::with_capacity(column.len(), 0);
        match *self {
            // The bytes are shared, and not copied.
            Layout::Bytes | Layout::Text(Charset::Utf8) => {
                return Ok(cast(column, &DataType::LargeBinary)?.as_binary().clone());
            }
            Layout::Text(charset) => {
                messages.extend(column.as_string::<i32>().iter().map(|text| Some(charset.encode(text?))));
            }
            Layout::Boolean => messages.extend(column.as_boolean().iter().map(|flag| Some([u8::from(flag?)]))),
            Layout::Number { width, swaps_bytes } => {
                let data = column.to_data();
                let mut values = data.buffers()[0][data.offset() * width..][..data.len() * width].to_vec();
                if swaps_bytes {
                    values.chunks_mut(width).for_each(<[u8]>::reverse);
                }
                messages
                    .extend(values.chunks(width).enumerate().map(|(row, bytes)| data.is_valid(row).then_some(bytes)));
            }
        }
        Ok(messages.finish())
    }
}
