//! Writes in two steps: rows become pieces, which a checkpoint can store, and pieces become a file.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, ListArray, MapArray, RecordBatch, StructArray};
use arrow::datatypes::{DataType, Field, TimeUnit};
use arrow::ipc::reader::StreamReader;
use arrow::ipc::writer::StreamWriter;
use arrow::row::{RowConverter, SortField};
use bytes::Bytes;
use hashbrown::HashSet;
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_writer::ArrowWriterOptions;
use parquet::errors::ParquetError;
use rillway_udfs::Type;

use super::{Parquet, cast};
use crate::error::{Code, Result};

/// How many of a column's first values tell whether it repeats.
const SAMPLE: Range<usize> = 1024..4096;

fn field(name: &str, values: &dyn Array, is_nullable: bool) -> Arc<Field> {
    Arc::new(Field::new(name, values.data_type().clone(), is_nullable))
}

/// A dictionary of such values costs most of the time to write them, and makes the file larger.
fn seldom_repeats(values: &ArrayRef) -> Result<bool> {
    if values.data_type().is_nested() || values.len() < SAMPLE.start {
        return Ok(false);
    }
    let converter = RowConverter::new(vec![SortField::new(values.data_type().clone())])?;
    let sample = converter.convert_columns(&[values.slice(0, values.len().min(SAMPLE.end))])?;
    let distinct = sample.iter().map(|value| value.data()).collect::<HashSet<_>>().len();
    Ok(distinct * 100 >= sample.num_rows() * 98)
}

impl Parquet {
    /// An Arrow stream of the rows, in the types that the file will have. `values` must have been picked row by row, so
    /// that nothing lies hidden under a NULL.
    pub fn piece(&self, columns: &[(String, Type)], values: &[ArrayRef]) -> Result<Vec<u8>> {
        let rows = RecordBatch::from(self.stored_row(columns, values, None, None)?);
        let mut writer = StreamWriter::try_new(Vec::new(), rows.schema_ref())?;
        writer.write(&rows)?;
        Ok(writer.into_inner()?)
    }

    pub fn file(&self, pieces: &[Bytes]) -> Result<Vec<u8>> {
        let failed = |cause: ParquetError| Code::Internal.with(format!("cannot write Parquet: {cause}"));
        let open = |piece: &Bytes| StreamReader::try_new(std::io::Cursor::new(piece.clone()), None);
        let (mut first, mut properties) = (open(&pieces[0])?, (*self.properties).clone().into_builder());
        let schema = first.schema();
        for (field, values) in
            schema.fields().iter().zip(first.next().transpose()?.iter().flat_map(RecordBatch::columns))
        {
            if seldom_repeats(values)? {
                properties = properties.set_column_dictionary_enabled(field.name().as_str().into(), false);
            }
        }
        let options = ArrowWriterOptions::new().with_properties(properties.build()).with_skip_arrow_metadata(true);
        let mut writer = ArrowWriter::try_new_with_options(Vec::new(), schema, options).map_err(failed)?;
        for piece in pieces {
            open(piece)?.try_for_each(|rows| writer.write(&rows?).map_err(failed))?;
        }
        writer.into_inner().map_err(failed)
    }

    fn stored_row(
        &self,
        fields: &[(String, Type)],
        values: &[ArrayRef],
        whole: Option<&StructArray>,
        column: Option<&str>,
    ) -> Result<StructArray> {
        let stored = |((name, of), values): (&(String, Type), _)| {
            self.stored(values, of, column.unwrap_or(name)).map(|values| (field(name, &values, true), values))
        };
        let (fields, values): (Vec<_>, _) = fields.iter().zip(values).map(stored).collect::<Result<_>>()?;
        Ok(StructArray::try_new(fields.into(), values, whole.and_then(Array::nulls).cloned())?)
    }

    fn stored(&self, values: &ArrayRef, of: &Type, column: &str) -> Result<ArrayRef> {
        Ok(match (of, values.data_type()) {
            (_, DataType::Timestamp(unit, zone)) => {
                // Parquet has no unit of a second.
                let unit = self.unit.unwrap_or(TimeUnit::Millisecond.max(*unit));
                cast(values, &DataType::Timestamp(unit, zone.clone()), column)?
            }
            (Type::Row(fields), _) => {
                let whole = values.as_struct();
                Arc::new(self.stored_row(fields, whole.columns(), Some(whole), Some(column))?)
            }
            (Type::Array(element), _) => {
                let (_, offsets, elements, nulls) = values.as_list::<i32>().clone().into_parts();
                let elements = self.stored(&elements, element, column)?;
                Arc::new(ListArray::try_new(field("element", &elements, true), offsets, elements, nulls)?)
            }
            (Type::Map(key, value), _) => {
                let (_, offsets, entries, nulls) = values.as_list::<i32>().clone().into_parts();
                let part = |at, of| self.stored(entries.as_struct().column(at), of, column);
                let (keys, values) = (part(0, key)?, part(1, value)?);
                if keys.null_count() > 0 {
                    return Err(Code::BadData.with(format!("Parquet cannot hold a map's NULL key, as in {column}")));
                }
                let fields = [field("key", &keys, false), field("value", &values, true)];
                let entries = StructArray::try_new(fields.into(), vec![keys, values], None)?;
                Arc::new(MapArray::try_new(field("key_value", &entries, false), offsets, entries, nulls, false)?)
            }
            _ => values.clone(),
        })
    }
}
