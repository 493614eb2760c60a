//! Writes rows by a schema, whose fields are found among the columns by name.

use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, LargeBinaryArray, RecordBatch, StringArray, StructArray, new_empty_array,
};
use arrow::buffer::OffsetBuffer;
use arrow::compute::{CastOptions, cast_with_options};
use arrow::datatypes::{DataType, Decimal128Type, Float64Type, Int64Type};
use rillway_udfs::Type;
use rillway_udfs::map::Entries;
use rillway_udfs::types::{timestamp_unit, unit_digits};

use super::bytes::{write_bytes, write_long};
use super::schema::{Field, Schema};
use crate::change::{Changes, Op};
use crate::error::{Code, Error, Result};
use crate::format::Encoder;
use crate::format::json::read::{NANOS_PER_DAY, Spelling};
use crate::format::spell::{WriteValue, infallible};

pub struct AvroEncoder {
    /// What each message starts with.
    pub header: Vec<u8>,
    schema: Arc<Schema>,
    row: Type,
    is_debezium: bool,
}

impl AvroEncoder {
    /// Refuses a schema that does not suit the columns.
    pub fn new(schema: Arc<Schema>, columns: &[(String, Type)], is_debezium: bool) -> Result<Self> {
        let mut encoder = AvroEncoder { header: Vec::new(), schema, row: Type::Row(columns.to_vec()), is_debezium };
        let none = RecordBatch::from(new_empty_array(&encoder.row.data_type()).as_struct());
        encoder.encode(&Changes::inserts(none)).map(|_| encoder)
    }

    /// As in Flink, an update is a delete and a create.
    fn events(&self, rows: ArrayRef, changes: &Changes) -> Result<(Type, ArrayRef)> {
        let adds = || (0..changes.len()).map(|row| Op::adds(changes.op(row)));
        let image = |wanted: bool| arrow::compute::nullif(&rows, &adds().map(|adds| Some(adds != wanted)).collect());
        let ops = Arc::new(StringArray::from_iter_values(adds().map(|adds| if adds { "c" } else { "d" })));
        let members = [
            ("before", self.row.clone(), image(false)?),
            ("after", self.row.clone(), image(true)?),
            ("op", Type::STRING, ops),
        ];
        let of = Type::Row(members.iter().map(|(name, of, _)| ((*name).to_owned(), of.clone())).collect());
        Ok((of, Arc::new(StructArray::try_from(Vec::from_iter(members.map(|(name, _, array)| (name, array))))?)))
    }
}

impl Encoder for AvroEncoder {
    fn encode(&mut self, changes: &Changes) -> Result<LargeBinaryArray> {
        let rows: ArrayRef = Arc::new(StructArray::from(changes.rows.clone()));
        let (of, rows) = if self.is_debezium { self.events(rows, changes)? } else { (self.row.clone(), rows) };
        let (write, mut out, mut ends) = (nullable(&self.schema, "the row", &of, &rows)?, Vec::new(), vec![0]);
        for row in 0..changes.len() {
            out.extend_from_slice(&self.header);
            write(&mut out, row)?;
            ends.push(out.len() as i64);
        }
        Ok(LargeBinaryArray::try_new(OffsetBuffer::new(ends.into()), out.into(), None)?)
    }
}

fn null_branch(schema: &Schema) -> Option<i64> {
    let Schema::Union(branches) = schema else { return None };
    branches.iter().position(|branch| matches!(**branch, Schema::Null)).map(|branch| branch as i64)
}

fn unfit(what: &str, name: &str) -> Error {
    Code::BadData.with(format!("cannot write {name} as Avro: its schema cannot hold {what}"))
}

/// Writes a value that may be NULL. Of a union it takes the first branch that suits the type.
fn nullable<'a>(schema: &'a Schema, name: &'a str, of: &'a Type, array: &'a ArrayRef) -> Result<WriteValue<'a>> {
    let (branch, write) = match schema {
        Schema::Union(branches) => {
            let mut tries = branches.iter().zip(0..).filter(|(branch, _)| !matches!(***branch, Schema::Null));
            let found =
                tries.by_ref().map(|(branch, at)| Ok((Some(at), values(branch, name, of, array)?))).reduce(Result::or);
            found.unwrap_or_else(|| Err(unfit("a value", name)))?
        }
        plain => (None, values(plain, name, of, array)?),
    };
    let (null, nulls) = (null_branch(schema), array.nulls());
    Ok(Box::new(move |out, row| {
        if nulls.is_some_and(|nulls| nulls.is_null(row)) {
            return null.map(|null| write_long(out, null)).ok_or_else(|| unfit("NULL", name));
        }
        branch.into_iter().for_each(|branch| write_long(out, branch));
        write(out, row)
    }))
}

fn values<'a>(schema: &'a Schema, name: &'a str, of: &'a Type, array: &'a ArrayRef) -> Result<WriteValue<'a>> {
    let cast = |to| cast_with_options(array, &to, &CastOptions { safe: false, ..CastOptions::default() });
    Ok(match (schema, of) {
        (Schema::Boolean, Type::Boolean) => {
            let values = array.as_boolean();
            infallible(|out, row| out.push(values.value(row).into()))
        }
        (Schema::Integer { is_long, spelling }, _) if let Some((times, over)) = scaling(of, *spelling) => {
            let values = cast(DataType::Int64)?.as_primitive::<Int64Type>().clone();
            Box::new(move |out, row| {
                let value = if over == 1 {
                    values.value(row).checked_mul(times)
                } else {
                    Some(values.value(row).div_euclid(over))
                };
                let value = value.filter(|value| *is_long || i32::try_from(*value).is_ok());
                value.map(|value| write_long(out, value)).ok_or_else(|| unfit("so large a value", name))
            })
        }
        (Schema::Float, Type::Float) | (Schema::Double, Type::Float | Type::Double) => {
            let values = cast(DataType::Float64)?.as_primitive::<Float64Type>().clone();
            match schema {
                Schema::Float => infallible(move |out, row| out.extend((values.value(row) as f32).to_le_bytes())),
                _ => infallible(move |out, row| out.extend(values.value(row).to_le_bytes())),
            }
        }
        (Schema::Bytes { size, scale: Some(scale) }, Type::Decimal(_, own))
            if (i32::from(*own)..=38).contains(scale) =>
        {
            let digits = cast(DataType::Decimal128(38, *scale as i8))?.as_primitive::<Decimal128Type>().clone();
            Box::new(move |out, row| {
                write_decimal(out, digits.value(row), *size).ok_or_else(|| unfit("so large a value", name))
            })
        }
        (Schema::Bytes { size, scale: None }, Type::Binary(_) | Type::VarBinary(_)) => Box::new(move |out, row| {
            match (array.as_binary::<i32>().value(row), size) {
                (bytes, None) => write_bytes(out, bytes),
                (bytes, Some(size)) if bytes.len() == *size => out.extend_from_slice(bytes),
                _ => return Err(unfit("bytes of this length", name)),
            }
            Ok(())
        }),
        (Schema::String(_), Type::Char(_) | Type::VarChar(_)) => {
            let texts = array.as_string::<i32>();
            infallible(|out, row| write_bytes(out, texts.value(row).as_bytes()))
        }
        (Schema::Enum(symbols), Type::Char(_) | Type::VarChar(_)) => Box::new(move |out, row| {
            let text = array.as_string::<i32>().value(row);
            let symbol = symbols.iter().position(|symbol| symbol == text);
            symbol
                .map(|symbol| write_long(out, symbol as i64))
                .ok_or_else(|| unfit(&format!("the symbol '{text}'"), name))
        }),
        (Schema::Array(items), Type::Array(element)) => {
            let list = array.as_list::<i32>();
            blocks(list.offsets(), nullable(items, name, element, list.values())?)
        }
        (Schema::Map(schema), Type::Map(_, value)) => {
            let Entries { offsets, keys, values } = Entries::of(array);
            let (keys, write) = (keys.as_string::<i32>(), nullable(schema, name, value, values)?);
            let write_entry = move |out: &mut Vec<u8>, entry| {
                keys.is_valid(entry)
                    .then(|| write_bytes(out, keys.value(entry).as_bytes()))
                    .ok_or_else(|| unfit("a NULL key", name))?;
                write(out, entry)
            };
            blocks(offsets, Box::new(write_entry))
        }
        (Schema::Record(fields), Type::Row(columns)) => records(fields, columns, array.as_struct())?,
        _ => {
            return Err(Code::InvalidDefinition
                .with(format!("cannot write {name}, of the type {of}, as an Avro {}", schema.noun())));
        }
    })
}

/// By what a column's numbers are multiplied, and by what divided.
fn scaling(of: &Type, spelling: Spelling) -> Option<(i64, i64)> {
    let own = match (of, spelling) {
        (Type::TinyInt | Type::SmallInt | Type::Int | Type::BigInt, _)
        | (Type::Date | Type::Time(_), Spelling::Usual) => return Some((1, 1)),
        (Type::Date, Spelling::SinceEpoch(_)) => NANOS_PER_DAY,
        (Type::Time(_), Spelling::SinceMidnight(_)) => 1_000_000,
        (Type::Timestamp(precision) | Type::TimestampLtz(precision), Spelling::SinceEpoch(_) | Spelling::Usual) => {
            10_i64.pow(9 - u32::from(unit_digits(timestamp_unit(*precision))))
        }
        _ => return None,
    };
    let unit = if let Spelling::SinceEpoch(unit) | Spelling::SinceMidnight(unit) = spelling { unit } else { 1_000_000 };
    Some(((own / unit).max(1), (unit / own).max(1)))
}

/// In two's complement, big-endian, and as short as can be unless it has a `size`.
fn write_decimal(out: &mut Vec<u8>, digits: i128, size: Option<usize>) -> Option<()> {
    let sign_bits = if digits < 0 { digits.leading_ones() } else { digits.leading_zeros() };
    let bytes = &digits.to_be_bytes()[(sign_bits as usize - 1) / 8..];
    match size {
        Some(size) => out.extend(std::iter::repeat_n((digits >> 127) as u8, size.checked_sub(bytes.len())?)),
        None => write_long(out, bytes.len() as i64),
    }
    out.extend_from_slice(bytes);
    Some(())
}

fn blocks<'a>(offsets: &'a [i32], write_item: WriteValue<'a>) -> WriteValue<'a> {
    Box::new(move |out, row| {
        let mut items = offsets[row] as usize..offsets[row + 1] as usize;
        if !items.is_empty() {
            write_long(out, items.len() as i64);
        }
        items.try_for_each(|item| write_item(out, item)).map(|()| out.push(0))
    })
}

fn records<'a>(fields: &'a [Field], columns: &'a [(String, Type)], rows: &'a StructArray) -> Result<WriteValue<'a>> {
    let lacks =
        |what: &str, name: &str| Code::InvalidDefinition.with(format!("cannot write Avro: there is no {what} {name}"));
    if let Some((name, _)) = columns.iter().find(|(name, _)| fields.iter().all(|field| field.name != *name)) {
        return Err(lacks("field for the column", name));
    }
    let field =
        |field: &'a Field| match (columns.iter().position(|(name, _)| *name == field.name), null_branch(&field.schema))
        {
            (Some(at), _) => nullable(&field.schema, &field.name, &columns[at].1, rows.column(at)),
            (None, Some(null)) => Ok(infallible(move |out, _| write_long(out, null))),
            (None, None) => Err(lacks("column for the field", &field.name)),
        };
    let writers: Vec<_> = fields.iter().map(field).collect::<Result<_>>()?;
    Ok(Box::new(move |out, row| writers.iter().try_for_each(|write| write(out, row))))
}
