//! What the formats' tests share.

use std::sync::Arc;

use arrow::array::ArrayRef;
use arrow::datatypes::Schema;
use rillway_udfs::Type;

use super::{DecodeRequest, Decoded, Decoder, Format, Usage, create};
use crate::change::{Changes, Op, batch};
use crate::error::{Code, Result};
use crate::options::{OptionMap, Options};

pub type Columns = Vec<(String, Type)>;

pub const LENIENT: &[(&str, &str)] = &[("ignore-parse-errors", "true")];

pub fn columns(columns: &[(&str, Type)]) -> Columns {
    columns.iter().map(|(name, of)| ((*name).to_owned(), of.clone())).collect()
}

/// A format under the prefix `value.`.
pub fn format(name: &str, options: &[(&str, &str)]) -> Result<Arc<dyn Format>> {
    let given: OptionMap =
        options.iter().map(|(key, value)| (format!("value.{name}.{key}"), (*value).into())).collect();
    let options = Options::new(&given);
    let format = create(name, &options.under("value."), &Default::default())?;
    options.finish().map(|_| format)
}

/// A request for all of every column.
pub fn request(columns: &[(String, Type)]) -> DecodeRequest {
    let projection = (0..columns.len()).map(|position| (position, Usage::Whole)).collect();
    DecodeRequest { columns: columns.to_vec(), projection, metadata: Vec::new(), primary_key: None }
}

/// Fails unless `arrays` have exactly the columns' types.
pub fn changes(columns: &[(String, Type)], arrays: Vec<ArrayRef>, rows: usize, ops: Option<Vec<Op>>) -> Changes {
    arrays.iter().for_each(|array| array.to_data().validate_full().unwrap());
    let schema = Schema::new(columns.iter().map(|(name, of)| of.field(name)).collect::<Vec<_>>());
    Changes { rows: batch(&Arc::new(schema), arrays, rows).unwrap(), ops }
}

pub fn encode(format: &dyn Format, columns: &[(String, Type)], changes: &Changes) -> Result<Vec<String>> {
    let messages = format.encoder(columns)?.encode(changes)?;
    Ok(messages.iter().map(|message| String::from_utf8(message.unwrap().to_vec()).unwrap()).collect())
}

/// A decoder whose rows can be seen as text.
pub struct Reader {
    decoder: Box<dyn Decoder>,
    columns: Columns,
    rows: usize,
    /// The skipped messages and the nulled fields of the last batch.
    pub dropped: (u64, u64),
}

impl Reader {
    pub fn new(name: &str, options: &[(&str, &str)], request: &DecodeRequest) -> Self {
        let format = format(name, options).unwrap();
        let physical = request.projection.iter().map(|(position, _)| request.columns[*position].clone());
        let metadata = request.metadata.iter().map(|key| {
            format.metadata().into_iter().find(|(known, _)| known == key).map(|(key, of)| (key.to_owned(), of)).unwrap()
        });
        let columns = physical.chain(metadata).collect();
        Reader { decoder: format.decoder(request).unwrap(), columns, rows: 0, dropped: (0, 0) }
    }

    pub fn decode(&mut self, message: Option<&[u8]>) -> Result<usize> {
        self.decoder.decode(message).inspect(|rows| self.rows += rows)
    }

    pub fn read(&mut self, message: impl AsRef<[u8]>) -> Result<usize> {
        self.decode(Some(message.as_ref()))
    }

    pub fn read_all(&mut self, messages: &[impl AsRef<[u8]>]) -> &mut Self {
        for message in messages {
            self.read(message).unwrap();
        }
        self
    }

    pub fn finish(&mut self) -> Changes {
        let Decoded { columns, ops, skipped_messages, nulled_fields } = self.decoder.finish().unwrap();
        self.dropped = (skipped_messages, nulled_fields);
        changes(&self.columns, columns, std::mem::take(&mut self.rows), ops)
    }

    /// Each row as JSON with no NULL fields, after its op if it has one.
    pub fn rows(&mut self) -> Vec<String> {
        let changes = self.finish();
        let options = [("encode.ignore-null-fields", "true"), ("encode.decimal-as-plain-number", "true")];
        let rows = encode(&*format("json", &options).unwrap(), &self.columns, &changes).unwrap();
        match changes.ops {
            Some(ops) => ops.iter().zip(rows).map(|(op, row)| format!("{} {row}", op.symbol())).collect(),
            None => rows,
        }
    }
}

#[test]
fn other_formats_are_unsupported_or_unknown() {
    assert_eq!(format("orc", &[]).unwrap_err().code, Code::Unsupported);
    let error = format("debezium_json", &[]).unwrap_err();
    assert_eq!((error.code, error.hint.as_deref()), (Code::InvalidOption, Some("did you mean \"debezium-json\"?")));
}
