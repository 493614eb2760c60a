//! The `csv` format. [`syntax`] splits lines into fields, [`read`] fills columns from them, and [`write`] spells them.

mod lines;
mod options;
mod read;
mod syntax;
#[cfg(test)]
mod tests;
mod write;

use std::sync::Arc;

use rillway_udfs::Type;

#[cfg(test)]
pub use self::options::reference;
use self::options::{CsvOptions, HAS_HEADER};
use super::{DecodeRequest, Decoder, Encoder, Format, Lines, Site};
use crate::error::{Code, Result};
use crate::options::Options;

pub fn create(options: &Options, site: &Site) -> Result<Arc<dyn Format>> {
    if !site.is_file && options.has(&HAS_HEADER) {
        return Err(Code::InvalidOption.with(format!("'{}' is only for files", options.key(&HAS_HEADER))));
    }
    Ok(Arc::new(CsvOptions::read(options)?))
}

impl Format for CsvOptions {
    fn check(&self, columns: &[(String, Type)]) -> Result<()> {
        let is_simple = |of: &Type| !matches!(of, Type::Array(_) | Type::Map(..) | Type::Row(_) | Type::Null);
        let fits = |of: &Type| match of {
            Type::Array(element) => is_simple(element),
            Type::Row(fields) => fields.iter().all(|(_, of)| is_simple(of)),
            other => is_simple(other),
        };
        match columns.iter().find(|(_, of)| !fits(of)) {
            Some((name, of)) => Err(Code::InvalidDefinition
                .with(format!("CSV cannot hold the type {of} of column {name}"))
                .hint("it holds simple values, and arrays and rows of those")),
            None => Ok(()),
        }
    }

    fn decoder(&self, request: &DecodeRequest) -> Result<Box<dyn Decoder>> {
        self.check(&request.columns)?;
        Ok(Box::new(read::CsvDecoder::new(self, request)))
    }

    fn encoder(&self, columns: &[(String, Type)]) -> Result<Box<dyn Encoder>> {
        self.check(columns)?;
        Ok(Box::new(write::CsvEncoder { columns: columns.to_vec(), options: self.clone() }))
    }

    fn lines(&self) -> Option<&dyn Lines> {
        Some(self)
    }
}
