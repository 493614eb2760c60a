//! The `json` format. [`syntax`] knows JSON's text, [`read`] fills columns from it, and [`write`] spells them out.

pub mod options;
pub mod read;
pub mod syntax;
#[cfg(test)]
mod tests;
pub mod write;

use std::sync::Arc;

use rillway_udfs::Type;

use self::options::JsonOptions;
use self::read::{Context, MessageDecoder, Row};
use self::write::{JsonEncoder, Wrapping};
use super::{DecodeRequest, Decoder, Encoder, Format, Lines, OnePerLine, Site};
use crate::error::{Code, Result};
use crate::options::Options;

pub fn create(options: &Options, site: &Site) -> Result<Arc<dyn Format>> {
    Ok(Arc::new(Json(JsonOptions::for_rows(options, site)?)))
}

#[derive(Debug)]
struct Json(JsonOptions);

impl Format for Json {
    fn check(&self, columns: &[(String, Type)]) -> Result<()> {
        check(columns)
    }

    fn decoder(&self, request: &DecodeRequest) -> Result<Box<dyn Decoder>> {
        check(&request.columns)?;
        Ok(Box::new(MessageDecoder::new(Row::requested(request), Context::new(&self.0, &request.columns))))
    }

    fn encoder(&self, columns: &[(String, Type)]) -> Result<Box<dyn Encoder>> {
        check(columns)?;
        Ok(Box::new(JsonEncoder::new(columns, &self.0, Wrapping::default())))
    }

    fn lines(&self) -> Option<&dyn Lines> {
        Some(&OnePerLine)
    }
}

/// Refuses columns that JSON cannot hold.
pub fn check(columns: &[(String, Type)]) -> Result<()> {
    let is_unfit = |of: &Type| match of {
        Type::Map(key, _) => !matches!(**key, Type::Char(_) | Type::VarChar(_)),
        other => *other == Type::Null,
    };
    for (name, of) in columns {
        if let Some(unfit) = find_type(of, &is_unfit) {
            let error = Code::InvalidDefinition.with(format!("JSON cannot hold the type {unfit} of column {name}"));
            return Err(if *unfit == Type::Null { error } else { error.hint("a map's keys must be strings") });
        }
    }
    Ok(())
}

/// The first type that is `wanted`, at any depth of `of`.
fn find_type<'a>(of: &'a Type, wanted: &impl Fn(&Type) -> bool) -> Option<&'a Type> {
    match of {
        _ if wanted(of) => Some(of),
        Type::Array(inner) | Type::Map(_, inner) => find_type(inner, wanted),
        Type::Row(fields) => fields.iter().find_map(|(_, field)| find_type(field, wanted)),
        _ => None,
    }
}
