//! Flink's data types, and how each is held in Arrow.

use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;

use arrow::datatypes::{DataType, Field, IntervalUnit, TimeUnit};

use crate::error::{Fault, FaultKind};
use crate::map;
use crate::postgres::Special;

/// The length of STRING and BYTES.
pub const MAX_LENGTH: u32 = i32::MAX as u32;

/// Field metadata for a length or precision that the Arrow type does not imply.
const SIZE: &str = "flink.size";
/// Field metadata that marks CHAR and BINARY.
const FIXED: &str = "flink.fixed";

/// Field metadata that names the class of a STRUCTURED type.
const CLASS: &str = "flink.class";
/// Field metadata that names a type which only PostgreSQL has.
const POSTGRES: &str = "postgres.type";

/// A Flink type. Nullability is not part of it: every Arrow field is nullable.
#[derive(Debug, Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Type {
    /// The type of a bare `NULL`.
    Null,
    Boolean,
    TinyInt,
    SmallInt,
    Int,
    BigInt,
    Float,
    Double,
    /// Precision and scale.
    Decimal(u8, u8),
    Char(u32),
    VarChar(u32),
    Binary(u32),
    VarBinary(u32),
    Date,
    /// Held in milliseconds at every precision, as Flink holds it.
    Time(u8),
    /// Held in the unit that [`timestamp_unit`] gives.
    Timestamp(u8),
    TimestampLtz(u8),
    /// Years and months, held in months.
    IntervalMonths,
    /// Days to seconds, held in milliseconds.
    IntervalMillis,
    Array(Box<Type>),
    Map(Box<Type>, Box<Type>),
    Row(Vec<(String, Type)>),
    /// A row that names a Java class. Only OBJECT_OF makes one.
    Structured(String, Vec<(String, Type)>),
    Postgres(Special),
}

/// The coarsest unit that holds `precision` digits. Nanoseconds reach only from the year 1677 to 2262.
pub fn timestamp_unit(precision: u8) -> TimeUnit {
    match precision {
        0 => TimeUnit::Second,
        1..=3 => TimeUnit::Millisecond,
        4..=6 => TimeUnit::Microsecond,
        _ => TimeUnit::Nanosecond,
    }
}

/// How many digits of a second `unit` holds.
pub fn unit_digits(unit: TimeUnit) -> u8 {
    match unit {
        TimeUnit::Second => 0,
        TimeUnit::Millisecond => 3,
        TimeUnit::Microsecond => 6,
        TimeUnit::Nanosecond => 9,
    }
}

impl Type {
    pub const STRING: Type = Type::VarChar(MAX_LENGTH);
    pub const BYTES: Type = Type::VarBinary(MAX_LENGTH);

    pub fn array(element: Type) -> Type {
        Type::Array(Box::new(element))
    }

    pub fn map(key: Type, value: Type) -> Type {
        Type::Map(Box::new(key), Box::new(value))
    }

    /// Those of a ROW or a STRUCTURED type.
    pub fn fields(&self) -> Option<&[(String, Type)]> {
        if let Type::Row(fields) | Type::Structured(_, fields) = self { Some(fields) } else { None }
    }

    pub fn data_type(&self) -> DataType {
        match self {
            Type::Null => DataType::Null,
            Type::Boolean => DataType::Boolean,
            Type::TinyInt => DataType::Int8,
            Type::SmallInt => DataType::Int16,
            Type::Int => DataType::Int32,
            Type::BigInt => DataType::Int64,
            Type::Float => DataType::Float32,
            Type::Double => DataType::Float64,
            Type::Decimal(precision, scale) => DataType::Decimal128(*precision, *scale as i8),
            Type::Char(_) | Type::VarChar(_) => DataType::Utf8,
            Type::Binary(_) | Type::VarBinary(_) => DataType::Binary,
            Type::Date => DataType::Date32,
            Type::Time(_) => DataType::Time32(TimeUnit::Millisecond),
            Type::Timestamp(precision) => DataType::Timestamp(timestamp_unit(*precision), None),
            Type::TimestampLtz(precision) => DataType::Timestamp(timestamp_unit(*precision), Some("UTC".into())),
            Type::IntervalMonths => DataType::Interval(IntervalUnit::YearMonth),
            Type::IntervalMillis => DataType::Duration(TimeUnit::Millisecond),
            Type::Array(element) => DataType::List(Arc::new(element.field("item"))),
            Type::Map(key, value) => map::data_type(key.field("key"), value.field("value")),
            Type::Row(fields) | Type::Structured(_, fields) => {
                DataType::Struct(fields.iter().map(|(name, of)| of.field(name)).collect())
            }
            Type::Postgres(special) => special.data_type(),
        }
    }

    /// A nullable field from which [`Type::of`] gives this type back.
    pub fn field(&self, name: &str) -> Field {
        let size = match *self {
            Type::Char(length) | Type::Binary(length) => Some(length),
            Type::VarChar(length) | Type::VarBinary(length) if length != MAX_LENGTH => Some(length),
            Type::Time(precision) if precision != 3 => Some(precision.into()),
            Type::Timestamp(precision) | Type::TimestampLtz(precision) if precision % 3 != 0 => Some(precision.into()),
            _ => None,
        };
        let mut metadata: HashMap<_, _> = size.map(|size| (SIZE.to_owned(), size.to_string())).into_iter().collect();
        if matches!(self, Type::Char(_) | Type::Binary(_)) {
            metadata.insert(FIXED.to_owned(), String::new());
        }
        if let Type::Structured(class, _) = self {
            metadata.insert(CLASS.to_owned(), class.clone());
        }
        if matches!(self, Type::Postgres(special) if special.plain().is_some()) {
            metadata.insert(POSTGRES.to_owned(), self.postgres_short_name().to_owned());
        }
        Field::new(name, self.data_type(), true).with_metadata(metadata)
    }

    pub fn of(field: &Field) -> Result<Type, Fault> {
        // DataFusion may keep a value's metadata on an aggregate of it that has another type.
        if let Some(special) = field.metadata().get(POSTGRES).and_then(|name| Type::of_postgres_name(name))
            && special.data_type() == *field.data_type()
        {
            return Ok(special);
        }
        let size = field.metadata().get(SIZE).and_then(|size| size.parse::<u32>().ok());
        let length = size.unwrap_or(MAX_LENGTH);
        let precision = |unit| size.map_or(unit_digits(unit), |size| size as u8);
        let fixed = field.metadata().contains_key(FIXED);
        let unknown = || FaultKind::Unsupported.with(format!("the type {} is not supported", field.data_type()));
        Ok(match field.data_type() {
            DataType::Null => Type::Null,
            DataType::Boolean => Type::Boolean,
            DataType::Int8 => Type::TinyInt,
            DataType::Int16 => Type::SmallInt,
            DataType::Int32 => Type::Int,
            DataType::Int64 => Type::BigInt,
            DataType::Float32 => Type::Float,
            DataType::Float64 => Type::Double,
            DataType::Decimal128(precision, scale @ 0..) => Type::Decimal(*precision, *scale as u8),
            DataType::Utf8 if fixed => Type::Char(length),
            DataType::Utf8 => Type::VarChar(length),
            DataType::Binary if fixed => Type::Binary(length),
            DataType::Binary => Type::VarBinary(length),
            DataType::Date32 => Type::Date,
            DataType::Time32(TimeUnit::Millisecond) => Type::Time(precision(TimeUnit::Millisecond)),
            DataType::Timestamp(unit, None) => Type::Timestamp(precision(*unit)),
            DataType::Timestamp(unit, Some(_)) => Type::TimestampLtz(precision(*unit)),
            DataType::Interval(IntervalUnit::YearMonth) => Type::IntervalMonths,
            DataType::Interval(IntervalUnit::MonthDayNano) => Type::INTERVAL,
            DataType::Duration(TimeUnit::Millisecond) => Type::IntervalMillis,
            DataType::List(element) => match map::entry_fields(element) {
                Some(entry) => Type::map(Type::of(&entry[0])?, Type::of(&entry[1])?),
                None => Type::array(Type::of(element)?),
            },
            DataType::Struct(fields) => {
                let fields = fields.iter().map(|field| Ok((field.name().clone(), Type::of(field)?)));
                let fields = fields.collect::<Result<_, Fault>>()?;
                match field.metadata().get(CLASS) {
                    Some(class) => Type::Structured(class.clone(), fields),
                    None => Type::Row(fields),
                }
            }
            _ => return Err(unknown()),
        })
    }
}

/// The type as Flink's DDL spells it.
impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Type::Null => write!(f, "NULL"),
            Type::Boolean => write!(f, "BOOLEAN"),
            Type::TinyInt => write!(f, "TINYINT"),
            Type::SmallInt => write!(f, "SMALLINT"),
            Type::Int => write!(f, "INT"),
            Type::BigInt => write!(f, "BIGINT"),
            Type::Float => write!(f, "FLOAT"),
            Type::Double => write!(f, "DOUBLE"),
            Type::Decimal(precision, scale) => write!(f, "DECIMAL({precision}, {scale})"),
            Type::Char(length) => write!(f, "CHAR({length})"),
            Type::VarChar(MAX_LENGTH) => write!(f, "STRING"),
            Type::VarChar(length) => write!(f, "VARCHAR({length})"),
            Type::Binary(length) => write!(f, "BINARY({length})"),
            Type::VarBinary(MAX_LENGTH) => write!(f, "BYTES"),
            Type::VarBinary(length) => write!(f, "VARBINARY({length})"),
            Type::Date => write!(f, "DATE"),
            Type::Time(precision) => write!(f, "TIME({precision})"),
            Type::Timestamp(precision) => write!(f, "TIMESTAMP({precision})"),
            Type::TimestampLtz(precision) => write!(f, "TIMESTAMP_LTZ({precision})"),
            Type::IntervalMonths => write!(f, "INTERVAL YEAR TO MONTH"),
            Type::IntervalMillis => write!(f, "INTERVAL DAY TO SECOND"),
            Type::Postgres(special) => special.fmt(f),
            Type::Array(element) => write!(f, "ARRAY<{element}>"),
            Type::Map(key, value) => write!(f, "MAP<{key}, {value}>"),
            Type::Row(fields) | Type::Structured(_, fields) => {
                match self {
                    Type::Structured(class, _) => write!(f, "STRUCTURED<'{}', ", class.replace('\'', "''"))?,
                    _ => write!(f, "ROW<")?,
                }
                for (index, (name, of)) in fields.iter().enumerate() {
                    write!(f, "{}`{}` {of}", if index == 0 { "" } else { ", " }, name.replace('`', "``"))?;
                }
                write!(f, ">")
            }
        }
    }
}
