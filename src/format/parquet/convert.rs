//! From a file's columns to the table's.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, ListArray, StructArray, new_null_array};
use arrow::datatypes::{DataType, FieldRef, Fields, Schema, TimeUnit};
use parquet::arrow::arrow_reader::ArrowReaderMetadata;
use parquet::basic::Type as Physical;
use parquet::schema::types::ColumnDescPtr;
use rillway_udfs::Type;

use super::cast;
use crate::error::{Code, Result};
use crate::format::Usage;

/// The file's schema, but that INT96 is read in microseconds, unless `columns` want more digits of it.
pub fn with_far_timestamps(file: &ArrowReaderMetadata, columns: &[(String, Type)]) -> Schema {
    type Leaves<'a> = std::slice::Iter<'a, ColumnDescPtr>;
    fn all(fields: &Fields, wanted: &[(String, Type)], leaves: &mut Leaves) -> Fields {
        let of = |at| wanted.iter().find(|(name, _)| position(fields, name) == Some(at)).map(|(_, of)| of);
        fields.iter().enumerate().map(|(at, field)| one(field, of(at), leaves)).collect()
    }
    fn one(field: &FieldRef, wanted: Option<&Type>, leaves: &mut Leaves) -> FieldRef {
        let inner = if let Some(Type::Array(inner) | Type::Map(_, inner)) = wanted { Some(&**inner) } else { None };
        let of = match field.data_type() {
            DataType::Struct(fields) => {
                DataType::Struct(all(fields, wanted.and_then(Type::fields).unwrap_or_default(), leaves))
            }
            DataType::List(element) => DataType::List(one(element, inner, leaves)),
            DataType::Map(entries, is_sorted) if let DataType::Struct(parts) = entries.data_type() => {
                let parts = parts.iter().zip([None, inner]).map(|(part, of)| one(part, of, leaves)).collect();
                DataType::Map(Arc::new(entries.as_ref().clone().with_data_type(DataType::Struct(parts))), *is_sorted)
            }
            _ if leaves.next().is_some_and(|leaf| leaf.physical_type() == Physical::INT96)
                && !matches!(wanted, Some(Type::Timestamp(7..) | Type::TimestampLtz(7..))) =>
            {
                DataType::Timestamp(TimeUnit::Microsecond, None)
            }
            of => of.clone(),
        };
        Arc::new(field.as_ref().clone().with_data_type(of))
    }
    Schema::new(all(file.schema().fields(), columns, &mut file.parquet_schema().columns().iter()))
}

/// As in Flink, letter case counts only where it must.
pub fn position(fields: &Fields, name: &str) -> Option<usize> {
    let alike = || fields.iter().position(|field| field.name().eq_ignore_ascii_case(name));
    fields.find(name).map(|(at, _)| at).or_else(alike)
}

pub fn field(rows: &StructArray, name: &str, of: &Type, usage: &Usage, path: &str) -> Result<ArrayRef> {
    match position(rows.fields(), name) {
        Some(at) => converted(rows.column(at), of, usage, path),
        None => Ok(new_null_array(&of.data_type(), rows.len())),
    }
}

fn converted(values: &ArrayRef, of: &Type, usage: &Usage, path: &str) -> Result<ArrayRef> {
    use DataType::*;
    let (from, to) = (values.data_type(), of.data_type());
    let part = |values, of| converted(values, of, &Usage::Whole, path);
    match (from, &to, of) {
        (Null, ..) => Ok(new_null_array(&to, values.len())),
        (Struct(_), Struct(held), Type::Row(fields)) => {
            let own = |(at, (name, of)): (usize, &(String, Type))| {
                let usage = if let Usage::Fields(used) = usage { used.get(&at) } else { Some(usage) };
                let read = |usage| field(values.as_struct(), name, of, usage, &format!("{path}.{name}"));
                usage.map_or_else(|| Ok(new_null_array(&of.data_type(), values.len())), read)
            };
            let columns = fields.iter().enumerate().map(own).collect::<Result<_>>()?;
            Ok(Arc::new(StructArray::try_new(held.clone(), columns, values.nulls().cloned())?))
        }
        (List(_), List(item), Type::Array(element)) => {
            let lists = values.as_list::<i32>();
            let elements = part(lists.values(), element)?;
            Ok(Arc::new(ListArray::try_new(item.clone(), lists.offsets().clone(), elements, lists.nulls().cloned())?))
        }
        (Map(..), _, Type::Map(key, value)) => {
            let maps = values.as_map();
            let (keys, values) = (part(maps.keys(), key)?, part(maps.values(), value)?);
            Ok(rillway_udfs::map::of_distinct(&to, maps.value_offsets(), &keys, &values, maps.nulls().cloned())?)
        }
        (FixedSizeBinary(_), Utf8, _) => cast(&cast(values, &Binary, path)?, &to, path),
        (Utf8 | Binary | FixedSizeBinary(_), Utf8 | Binary, _)
        | (Boolean, Boolean, _)
        | (Float16 | Float32, Float32 | Float64, _)
        | (Float64, Float64, _)
        | (Decimal128(..) | Decimal256(..), Decimal128(..) | Float64, _)
        | (Date32, Date32, _)
        | (Time32(_) | Time64(_), Time32(_), _)
        | (Timestamp(..), Timestamp(..), _) => cast(values, &to, path),
        _ if from.is_integer() && to.is_numeric() => cast(values, &to, path),
        _ => Err(Code::BadData
            .with(format!("cannot read column {path} as {of}, since the file has it as {from}"))
            .hint("declare the column as the file has it, and cast it in the query")),
    }
}
