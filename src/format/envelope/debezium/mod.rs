//! The `debezium-json` format.

mod effect;
mod events;
mod schema;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use rillway_udfs::Type;

pub use self::effect::{Effect, effect};
use self::events::Events;
pub use self::schema::logical_spelling;
use crate::error::{Code, Result};
use crate::format::json::options::JsonOptions;
use crate::format::json::read::{Context, MessageDecoder};
use crate::format::json::write::{JsonEncoder, Wrapping};
use crate::format::{DecodeRequest, Decoder, Encoder, Format, Lines, OnePerLine, Site, json};
use crate::options::{Options, declare, option};

declare! {
    /// Reading does not need it, since each message shows whether it is wrapped in `schema` and `payload`. It must be
    /// `false` for writing.
    SCHEMA_INCLUDE: bool = option("schema-include").or("false");
}

pub fn create(options: &Options, site: &Site) -> Result<Arc<dyn Format>> {
    let schema_include = options.require(&SCHEMA_INCLUDE)?;
    Ok(Arc::new(Debezium { options: JsonOptions::for_events(options, site)?, schema_include }))
}

#[derive(Debug)]
struct Debezium {
    options: JsonOptions,
    schema_include: bool,
}

impl Format for Debezium {
    fn is_changelog(&self) -> bool {
        true
    }

    fn refers_back(&self) -> bool {
        true
    }

    fn metadata(&self) -> Vec<(&'static str, Type)> {
        events::metadata().map(|metadata| (metadata.key, metadata.of)).collect()
    }

    fn check(&self, columns: &[(String, Type)]) -> Result<()> {
        json::check(columns)
    }

    fn decoder(&self, request: &DecodeRequest) -> Result<Box<dyn Decoder>> {
        self.check(&request.columns)?;
        Ok(Box::new(MessageDecoder::new(Events::new(request)?, Context::new(&self.options, &request.columns))))
    }

    /// As in Flink, an update is written as a delete and a create.
    fn encoder(&self, columns: &[(String, Type)]) -> Result<Box<dyn Encoder>> {
        self.check(columns)?;
        if self.schema_include {
            let hint = self.options.advice("write events without one", &SCHEMA_INCLUDE, "false");
            return Err(Code::InvalidOption.with("debezium-json cannot be written with a schema").hint(hint));
        }
        let wrapping = if self.options.ignore_null_fields {
            Wrapping { added: [r#"{"after":"#, r#","op":"c"}"#], retracted: [r#"{"before":"#, r#","op":"d"}"#] }
        } else {
            Wrapping {
                added: [r#"{"before":null,"after":"#, r#","op":"c"}"#],
                retracted: [r#"{"before":"#, r#","after":null,"op":"d"}"#],
            }
        };
        Ok(Box::new(JsonEncoder::new(columns, &self.options, wrapping)))
    }

    fn lines(&self) -> Option<&dyn Lines> {
        Some(&OnePerLine)
    }
}
