//! PostgreSQL's types: those that Flink lacks, and the one that each of Flink's shows as.

use std::fmt;

use arrow::datatypes::{DataType, IntervalUnit};

use crate::types::Type;

/// A type that only PostgreSQL has. No table's column is of one.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Special {
    /// `"char"`, the one-letter codes of the catalog.
    Char,
    Oid,
    /// An `oid` that reads and prints as its object's name.
    RegClass,
    RegType,
    RegProc,
    RegNamespace,
    RegRole,
    /// Arrays of the catalog, which count from 0 and print with spaces between.
    Int2Vector,
    OidVector,
    /// Held as its text, in the form that PostgreSQL prints.
    Jsonb,
    /// Months, days and nanoseconds, which are always whole microseconds.
    Interval,
    /// `numeric` with no precision. It is only ever asked for: a cast to it gives the DECIMAL that suits the value.
    Numeric,
}

/// A type as the wire and the catalog know it.
struct Known {
    of: Type,
    oid: u32,
    array_oid: u32,
    /// In `pg_type`.
    name: &'static str,
    /// In messages and `format_type`.
    sql_name: &'static str,
}

const fn known(of: Type, oid: u32, array_oid: u32, name: &'static str, sql_name: &'static str) -> Known {
    Known { of, oid, array_oid, name, sql_name }
}

/// The first with a type is how that type shows. Later ones are only read as it.
static KNOWN: [Known; 31] = [
    known(Type::Boolean, 16, 1000, "bool", "boolean"),
    known(Type::SmallInt, 21, 1005, "int2", "smallint"),
    known(Type::Int, 23, 1007, "int4", "integer"),
    known(Type::BigInt, 20, 1016, "int8", "bigint"),
    known(Type::Float, 700, 1021, "float4", "real"),
    known(Type::Double, 701, 1022, "float8", "double precision"),
    known(Type::STRING, 25, 1009, "text", "text"),
    known(Type::BYTES, 17, 1001, "bytea", "bytea"),
    known(Type::Date, 1082, 1182, "date", "date"),
    known(Type::Time(3), 1083, 1183, "time", "time without time zone"),
    known(Type::Timestamp(6), 1114, 1115, "timestamp", "timestamp without time zone"),
    known(Type::TimestampLtz(6), 1184, 1185, "timestamptz", "timestamp with time zone"),
    known(Type::Postgres(Special::Numeric), 1700, 1231, "numeric", "numeric"),
    known(Type::Postgres(Special::Interval), 1186, 1187, "interval", "interval"),
    known(Type::Postgres(Special::Jsonb), 3802, 3807, "jsonb", "jsonb"),
    known(Type::Postgres(Special::Char), 18, 1002, "char", "\"char\""),
    known(Type::Postgres(Special::Oid), 26, 1028, "oid", "oid"),
    known(Type::Postgres(Special::RegClass), 2205, 2210, "regclass", "regclass"),
    known(Type::Postgres(Special::RegType), 2206, 2211, "regtype", "regtype"),
    known(Type::Postgres(Special::RegProc), 24, 1008, "regproc", "regproc"),
    known(Type::Postgres(Special::RegNamespace), 4089, 4090, "regnamespace", "regnamespace"),
    known(Type::Postgres(Special::RegRole), 4096, 4097, "regrole", "regrole"),
    known(Type::Postgres(Special::Int2Vector), 22, 1006, "int2vector", "int2vector"),
    known(Type::Postgres(Special::OidVector), 30, 1013, "oidvector", "oidvector"),
    known(Type::STRING, 1043, 1015, "varchar", "character varying"),
    known(Type::STRING, 1042, 1014, "bpchar", "character"),
    known(Type::STRING, 19, 1003, "name", "name"),
    known(Type::STRING, 2950, 2951, "uuid", "uuid"),
    known(Type::Postgres(Special::Jsonb), 114, 199, "json", "json"),
    known(Type::Postgres(Special::RegProc), 2202, 2207, "regprocedure", "regprocedure"),
    known(Type::Postgres(Special::Oid), 28, 1011, "xid", "xid"),
];

impl Special {
    /// The type whose operators and functions it takes. An interval has none.
    pub fn plain(self) -> Option<Type> {
        use Special::*;
        Some(match self {
            Char | Jsonb => Type::STRING,
            Oid | RegClass | RegType | RegProc | RegNamespace | RegRole => Type::BigInt,
            Int2Vector => Type::array(Type::SmallInt),
            OidVector => Type::array(Type::Postgres(Oid)),
            Numeric => Type::Decimal(38, 16),
            Interval => return None,
        })
    }

    pub fn is_named_oid(self) -> bool {
        (Special::RegClass..=Special::RegRole).contains(&self)
    }

    pub(crate) fn data_type(self) -> DataType {
        self.plain().map_or(DataType::Interval(IntervalUnit::MonthDayNano), |plain| plain.data_type())
    }
}

impl fmt::Display for Special {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&Type::Postgres(*self).postgres_name())
    }
}

impl Type {
    pub const INTERVAL: Type = Type::Postgres(Special::Interval);
    pub const JSONB: Type = Type::Postgres(Special::Jsonb);
    pub const NUMERIC: Type = Type::Postgres(Special::Numeric);
    pub const OID: Type = Type::Postgres(Special::Oid);

    /// Whether PostgreSQL sees it as `jsonb`: a ROW, a MAP or an array of nested values.
    pub fn is_jsonb(&self) -> bool {
        match self {
            Type::Array(element) => element.is_nested(),
            other => other.is_nested() || *other == Type::JSONB,
        }
    }

    /// How it shows, and whether that is as an array of that.
    fn known(&self) -> (&'static Known, bool) {
        let shown = match self {
            _ if self.is_jsonb() => &Type::JSONB,
            Type::Array(element) => return (element.known().0, true),
            Type::TinyInt => &Type::SmallInt,
            Type::Decimal(..) => &Type::NUMERIC,
            Type::Null | Type::Char(_) | Type::VarChar(_) => &Type::STRING,
            Type::Binary(_) | Type::VarBinary(_) => &Type::BYTES,
            Type::Time(_) => &Type::Time(3),
            Type::Timestamp(_) => &Type::Timestamp(6),
            Type::TimestampLtz(_) => &Type::TimestampLtz(6),
            Type::IntervalMonths | Type::IntervalMillis => &Type::INTERVAL,
            other => other,
        };
        (KNOWN.iter().find(|known| known.of == *shown).expect("every type is listed"), false)
    }

    pub fn oid(&self) -> u32 {
        let (known, is_array) = self.known();
        if is_array { known.array_oid } else { known.oid }
    }

    /// PostgreSQL's code for a precision and scale, or -1.
    pub fn modifier(&self) -> i32 {
        match self {
            Type::Decimal(precision, scale) => (i32::from(*precision) << 16 | i32::from(*scale)) + 4,
            Type::Array(element) if !self.is_jsonb() => element.modifier(),
            _ => -1,
        }
    }

    /// Without a length or precision.
    pub fn postgres_name(&self) -> String {
        let (known, is_array) = self.known();
        format!("{}{}", known.sql_name, if is_array { "[]" } else { "" })
    }

    /// Its name in `pg_type`, or for an array its element's.
    pub fn postgres_short_name(&self) -> &'static str {
        self.known().0.name
    }

    /// The widest type that a value of PostgreSQL's type is read as.
    pub fn of_oid(oid: u32) -> Option<Type> {
        let known = KNOWN.iter().find(|known| known.oid == oid || known.array_oid == oid)?;
        Some(if known.oid == oid { known.of.clone() } else { Type::array(known.of.clone()) })
    }

    /// The same, by a name of either kind.
    pub fn of_postgres_name(name: &str) -> Option<Type> {
        KNOWN.iter().find(|known| known.name == name || known.sql_name == name).map(|known| known.of.clone())
    }
}
