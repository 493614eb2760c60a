//! Rows as bytes that compare as their values do.

use std::sync::Arc;

use arrow::array::{ArrayRef, NullArray};
use arrow::compute::SortOptions;
use arrow::datatypes::{DataType, Schema};
use arrow::row::{RowConverter, RowParser, Rows, SortField};

use crate::error::Result;

/// arrow-row, extended to rows of no columns: the key of a global aggregate, or of a cross join.
pub struct RowCodec {
    converter: RowConverter,
    parser: RowParser,
    columns: usize,
}

impl RowCodec {
    pub fn new(types: impl IntoIterator<Item = DataType>) -> Result<Self> {
        Self::sorted(types.into_iter().map(|of| (of, SortOptions::default())))
    }

    pub fn sorted(columns: impl Iterator<Item = (DataType, SortOptions)>) -> Result<Self> {
        let mut fields: Vec<_> = columns.map(|(of, options)| SortField::new_with_options(of, options)).collect();
        let columns = fields.len();
        if columns == 0 {
            fields.push(SortField::new(DataType::Null));
        }
        let converter = RowConverter::new(fields)?;
        Ok(RowCodec { parser: converter.parser(), converter, columns })
    }

    pub fn for_columns(schema: &Schema, columns: &[usize]) -> Result<Self> {
        Self::new(columns.iter().map(|column| schema.field(*column).data_type().clone()))
    }

    pub fn for_schema(schema: &Schema) -> Result<Self> {
        Self::new(schema.fields().iter().map(|field| field.data_type().clone()))
    }

    pub fn encode(&self, columns: &[ArrayRef], rows: usize) -> Result<Rows> {
        Ok(match self.columns {
            0 => self.converter.convert_columns(&[Arc::new(NullArray::new(rows))])?,
            _ => self.converter.convert_columns(columns)?,
        })
    }

    /// `rows` must have come from [`RowCodec::encode`].
    pub fn decode<'a>(&'a self, rows: impl IntoIterator<Item = &'a [u8]>) -> Result<Vec<ArrayRef>> {
        let mut columns = self.converter.convert_rows(rows.into_iter().map(|row| self.parser.parse(row)))?;
        columns.truncate(self.columns);
        Ok(columns)
    }
}
