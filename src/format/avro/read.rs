//! Reads values of a writer's schema into columns. Fields go by name: a column that the writer lacks is NULL.

use std::borrow::Cow;
use std::sync::Arc;

use rillway_udfs::Type;
use rillway_udfs::text::{write_double, write_float};

use super::bytes::Input;
use super::schema::Schema;
use crate::error::Result;
use crate::format::json::options::TimestampStandard;
use crate::format::json::read::{Column, NANOS_PER_DAY, Row, Spelling, Values};
use crate::unchanged;

/// How a value of one schema gets into one column.
pub enum Plan {
    Null,
    Union(Vec<Plan>),
    Array(Box<Plan>),
    Map(Box<Plan>),
    Record(RecordPlan),
    /// A simple value, or one that does not suit its column and so fails if it comes.
    Single {
        schema: Arc<Schema>,
        refuses_placeholder: bool,
    },
}

/// A field's schema, and the column that it fills, if any.
type FieldPlan = (Arc<Schema>, Option<(usize, Plan)>);

pub struct RecordPlan(Vec<FieldPlan>);

impl RecordPlan {
    /// With `is_debezium`, a placeholder fails the columns that cannot take one.
    pub fn new(fields: &[super::schema::Field], row: &Row, is_debezium: bool) -> Self {
        let mut unfilled: hashbrown::HashMap<_, _> = row.names.iter().zip(0..).collect();
        let mut plan = |field: &super::schema::Field| {
            let column = unfilled.remove(&field.name)?;
            Some((column, Plan::new(&field.schema, &row.columns[column], is_debezium)))
        };
        RecordPlan(fields.iter().map(|field| (field.schema.clone(), plan(field))).collect())
    }

    #[inline]
    pub fn read(&self, input: &mut Input, columns: &mut [Column], row: usize) -> Result<()> {
        self.0.iter().try_for_each(|(schema, plan)| match plan {
            Some((column, plan)) => plan.read(input, &mut columns[*column], row),
            None => input.skip(schema),
        })
    }
}

impl Plan {
    fn new(schema: &Arc<Schema>, column: &Column, is_debezium: bool) -> Plan {
        let inner = |schema, column| Plan::new(schema, column, is_debezium);
        match (&**schema, &column.values) {
            (Schema::Null, _) => Plan::Null,
            (Schema::Union(branches), _) => Plan::Union(branches.iter().map(|branch| inner(branch, column)).collect()),
            (Schema::Array(items), Values::List(list)) => Plan::Array(Box::new(inner(items, &list.elements))),
            (Schema::Map(values), Values::Map(map)) => Plan::Map(Box::new(inner(values, &map.values.elements))),
            (Schema::Record(fields), Values::Row(nested)) => {
                Plan::Record(RecordPlan::new(fields, &nested.row, is_debezium))
            }
            _ => Plan::Single { schema: schema.clone(), refuses_placeholder: is_debezium && !column.takes_placeholder },
        }
    }

    #[inline]
    fn read(&self, input: &mut Input, column: &mut Column, row: usize) -> Result<()> {
        let mut plan = self;
        while let Plan::Union(branches) = plan {
            plan = input.choose(branches)?;
        }
        match plan {
            Plan::Null => Ok(()),
            Plan::Single { schema, refuses_placeholder } => {
                read_single(input, schema, column, row, *refuses_placeholder)
            }
            nested => column.fill(row, |values| nested.read_nested(input, values, row).map(|()| true)).map(drop),
        }
    }

    #[inline(never)]
    fn read_nested(&self, input: &mut Input, values: &mut Values, row: usize) -> Result<()> {
        match (self, values) {
            (Plan::Array(items), Values::List(list)) => list.push(|elements, end| {
                input.items(|input| items.read(input, elements, std::mem::replace(end, *end + 1)))
            }),
            (Plan::Map(plan), Values::Map(map)) => map.values.push(|values, end| {
                input.items(|input| {
                    map.keys.push(text(input.bytes(None)?).as_bytes());
                    plan.read(input, values, std::mem::replace(end, *end + 1))
                })
            }),
            (Plan::Record(plan), Values::Row(nested)) => plan.read(input, &mut nested.row.columns, row),
            _ => unreachable!("a plan is made for its column"),
        }
    }
}

/// As in Java, what is not UTF-8 is replaced.
#[inline]
fn text(bytes: &[u8]) -> Cow<'_, str> {
    simdutf8::basic::from_utf8(bytes).map_or_else(|_| String::from_utf8_lossy(bytes), Cow::Borrowed)
}

#[inline(always)]
fn read_single(
    input: &mut Input,
    schema: &Schema,
    column: &mut Column,
    row: usize,
    refuses_placeholder: bool,
) -> Result<()> {
    let fits = match schema {
        Schema::Integer { spelling, .. } => put_integer(column, row, input.long()?, *spelling)?,
        Schema::Boolean => {
            put_text(column, row, if input.array()? == [0] { b"false" } else { b"true" }, Spelling::Usual)?
        }
        Schema::Float => put_float(column, row, f32::from_le_bytes(input.array()?), write_float)?,
        Schema::Double => put_float(column, row, f64::from_le_bytes(input.array()?), write_double)?,
        Schema::Enum(symbols) => put_text(column, row, input.choose(symbols)?.as_bytes(), Spelling::Usual)?,
        Schema::Bytes { size, scale: Some(scale) } => put_decimal(column, row, input.bytes(*size)?, *scale)?,
        Schema::Bytes { .. } | Schema::String(_) => {
            let bytes = input.bytes(if let Schema::Bytes { size, .. } = schema { *size } else { None })?;
            if refuses_placeholder && bytes == unchanged::PLACEHOLDER.as_bytes() {
                return Err(column.unavailable());
            }
            put_text(
                column,
                row,
                bytes,
                if let Schema::String(spelling) = schema { *spelling } else { Spelling::Usual },
            )?
        }
        // Debezium's decimal of varying scale.
        Schema::Record(fields) if fields.iter().map(|field| &field.name).eq(["scale", "value"]) => {
            let scale = input.long()?.clamp(-1000, 1000) as i32;
            put_decimal(column, row, input.bytes(None)?, scale)?
        }
        _ => false,
    };
    if fits { Ok(()) } else { Err(column.unfit(&format!("this Avro {}", schema.noun()))) }
}

#[inline(always)]
fn put_text(column: &mut Column, row: usize, bytes: &[u8], spelling: Spelling) -> Result<bool> {
    column.fill(row, |values| {
        match values {
            Values::Text(values) => values.push(text(bytes).as_bytes()),
            Values::Binary(values) => values.push(bytes),
            Values::Fixed(values) => {
                values.spelling = spelling;
                return Ok(values.push_text(bytes, TimestampStandard::Sql).is_some());
            }
            _ => return Ok(false),
        }
        Ok(true)
    })
}

#[inline(always)]
fn put_integer(column: &mut Column, row: usize, value: i64, spelling: Spelling) -> Result<bool> {
    // Without a logical type, the units are Flink's.
    let unit = match (&column.of, spelling) {
        (Type::TinyInt | Type::SmallInt | Type::Int | Type::BigInt, _) => None,
        (Type::Date, Spelling::Usual) => Some(Spelling::SinceEpoch(NANOS_PER_DAY)),
        (Type::Time(_), Spelling::Usual) => Some(Spelling::SinceMidnight(1_000_000)),
        (Type::Timestamp(_) | Type::TimestampLtz(_), Spelling::Usual) => Some(Spelling::SinceEpoch(1_000_000)),
        (Type::Date | Type::Time(_) | Type::Timestamp(_) | Type::TimestampLtz(_), _) => Some(spelling),
        _ => return put_text(column, row, itoa::Buffer::new().format(value).as_bytes(), Spelling::Usual),
    };
    column.fill(row, |values| {
        let Values::Fixed(values) = values else { return Ok(false) };
        let Some(unit) = unit else { return Ok(values.push_integer(value).is_some()) };
        values.spelling = unit;
        Ok(values.push_count(value).is_some())
    })
}

#[inline(always)]
fn put_float<T: Into<f64>>(column: &mut Column, row: usize, value: T, write: fn(&mut Vec<u8>, T)) -> Result<bool> {
    let is_float = column.of == Type::Float;
    if column.of == Type::Double || is_float && size_of::<T>() == 4 {
        return column.fill(row, |values| {
            let Values::Fixed(values) = values else { return Ok(false) };
            Ok(if is_float { values.push(Some(value.into() as f32)) } else { values.push(Some(value.into())) }
                .is_some())
        });
    }
    let mut digits = Vec::new();
    write(&mut digits, value);
    put_text(column, row, &digits, Spelling::Usual)
}

fn put_decimal(column: &mut Column, row: usize, digits: &[u8], scale: i32) -> Result<bool> {
    column.fill(row, |values| {
        Ok(if let Values::Fixed(values) = values { values.push_unscaled(digits, scale).is_some() } else { false })
    })
}
