//! What the targets for formats share.

use std::sync::Arc;

use rillway::change::Changes;
use rillway::error::{Code, Result};
use rillway::format::{self, DecodeRequest, Format, Site, Usage};
use rillway::options::{OptionMap, Options};
use rillway_udfs::Type;

pub type Columns = Vec<(String, Type)>;

/// They are called `a`, `b` and so on.
pub fn named(types: impl IntoIterator<Item = Type>) -> Columns {
    ('a'..).map(String::from).zip(types).collect()
}

pub fn simple_types() -> Vec<Type> {
    use Type::*;
    let numbers = [TinyInt, BigInt, Float, Double, Decimal(10, 2), Decimal(38, 18)];
    let times = [Date, Time(3), Timestamp(3), TimestampLtz(6)];
    [Type::STRING, Type::BYTES, Boolean].into_iter().chain(numbers).chain(times).collect()
}

pub fn every_type() -> Columns {
    let row = Type::Row(named([Type::Int, Type::map(Type::STRING, Type::array(Type::STRING))]));
    named(simple_types().into_iter().chain([Type::array(row.clone()), row]))
}

/// With those of `options` that have their bit set in `chosen`.
pub fn format(name: &str, options: &[(&str, &str)], chosen: u8) -> Result<Arc<dyn Format>> {
    let options = options.iter().enumerate().filter(|(at, _)| chosen >> at & 1 == 1);
    let options = OptionMap::from_iter(options.map(|(_, (key, value))| (format!("{name}.{key}"), value.to_string())));
    format::create(name, &Options::new(&options), &Site::default())
}

/// Whatever the message is, each column must get as many values as it has rows, and those can be written again.
pub fn read(format: &dyn Format, columns: Columns, shape: u8, message: &[u8]) {
    let is_read = |at: &usize| *at == 0 || shape & 1 == 0 || at % 3 == usize::from(shape) % 3;
    let projection = Vec::from_iter((0..columns.len()).filter(is_read).map(|at| (at, Usage::Whole)));
    let read = Vec::from_iter(projection.iter().map(|(at, _)| columns[*at].clone()));
    let metadata = format.metadata().into_iter().map(|(key, _)| key).filter(|_| shape & 2 != 0).collect();
    let primary_key = (shape & 4 != 0 && format.is_changelog()).then(|| vec![0]);
    let Ok(mut decoder) = format.decoder(&DecodeRequest { columns, projection, metadata, primary_key }) else { return };
    let mut rows = 0;
    for message in [message, &message[..message.len() / 2], message] {
        match decoder.decode(Some(message)) {
            Ok(count) => rows += count,
            Err(error) => assert_ne!(error.code, Code::Internal, "{error}"),
        }
        let _ = (decoder.take_fault(), decoder.take_truncate());
    }
    let decoded = decoder.finish().expect("what was read makes columns");
    for column in &decoded.columns {
        assert_eq!(column.len(), rows);
        column.to_data().validate_full().expect("a column is valid");
    }
    let values = read.iter().map(|(name, _)| name).zip(decoded.columns);
    let changes = Changes { rows: arrow::array::RecordBatch::try_from_iter(values).unwrap(), ops: decoded.ops };
    let _ = format.encoder(&read).and_then(|mut encoder| encoder.encode(&changes));
}
