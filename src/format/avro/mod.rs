//! The formats `avro`, `avro-confluent` and `debezium-avro-confluent`.
//!
//! They fill the same columns as JSON does, and not arrow-avro's, from which one bad message cannot be taken back.

mod bytes;
mod decoder;
mod derive;
mod options;
mod read;
mod registry;
mod schema;
#[cfg(test)]
mod tests;
mod write;

use std::sync::Arc;

use rillway_udfs::Type;
use serde_json::Value;

use self::decoder::AvroDecoder;
use self::options::*;
use self::registry::Registry;
use self::schema::Schema;
use self::write::AvroEncoder;
use super::{DecodeRequest, Decoder, Encoder, Format, Site};
use crate::error::{Code, Error, Result};
use crate::options::Options;

#[derive(Debug)]
struct Avro {
    prefix: String,
    /// With one, each message starts with its schema's id.
    registry: Option<Arc<Registry>>,
    is_debezium: bool,
    /// In place of the one that the columns imply.
    schema: Option<String>,
    /// Whether a TIMESTAMP is written as an instant, as Flink does by default.
    has_legacy_timestamps: bool,
    site: Site,
}

pub fn create(options: &Options, site: &Site) -> Result<Arc<dyn Format>> {
    options.ignore([&CODEC]);
    if options.require(&IS_JSON)? {
        return Err(Error::unsupported("Avro's JSON encoding"));
    }
    Ok(Arc::new(Avro::read(options, site)?))
}

pub fn create_confluent(options: &Options, site: &Site) -> Result<Arc<dyn Format>> {
    Ok(Arc::new(Avro::registered(options, site)?))
}

pub fn create_debezium(options: &Options, site: &Site) -> Result<Arc<dyn Format>> {
    Ok(Arc::new(Avro { is_debezium: true, ..Avro::registered(options, site)? }))
}

#[cfg(test)]
pub fn reference() -> Vec<crate::options::Row> {
    [options::reference(), crate::options::rows_under("ssl.", crate::keystore::reference())].concat()
}

impl Avro {
    fn read(options: &Options, site: &Site) -> Result<Avro> {
        let (prefix, schema) = (&options.prefix, options.get(&SCHEMA)?);
        if let Some(Err(error)) = schema.as_deref().map(|text| Schema::parse(text, &[])) {
            return Err(Code::InvalidOption.with(format!("invalid value for '{prefix}schema': {}", error.message)));
        }
        let has_legacy_timestamps = options.require(&LEGACY_TIMESTAMPS)?;
        let (prefix, site) = (prefix.to_owned(), site.clone());
        Ok(Avro { prefix, registry: None, is_debezium: false, schema, has_legacy_timestamps, site })
    }

    fn registered(options: &Options, site: &Site) -> Result<Avro> {
        let mut avro = Avro::read(options, site)?;
        avro.site.subject = options.get(&SUBJECT)?.or(avro.site.subject);
        Ok(Avro { registry: Some(Arc::new(Registry::read(options)?)), ..avro })
    }

    /// The text of the schema with which such rows are written.
    fn own_schema(&self, columns: &[(String, Type)]) -> Result<String> {
        match &self.schema {
            Some(given) => Ok(given.clone()),
            // It would change how the bytes are laid out, and a type does not keep it.
            None if self.site.has_inner_not_null => {
                Err(Error::unsupported("deriving an Avro schema from NOT NULL inside a type")
                    .hint(format!("give the schema as '{}schema'", self.prefix)))
            }
            None => derive::schema(self, columns).map(|schema| Value::to_string(&schema)),
        }
    }
}

impl Format for Avro {
    fn is_changelog(&self) -> bool {
        self.is_debezium
    }

    fn refers_back(&self) -> bool {
        self.is_debezium
    }

    fn check(&self, columns: &[(String, Type)]) -> Result<()> {
        derive::schema(self, columns).map(drop)
    }

    fn decoder(&self, request: &DecodeRequest) -> Result<Box<dyn Decoder>> {
        let mut decoder = AvroDecoder::new(request, self.registry.clone(), self.is_debezium);
        if self.registry.is_none() {
            decoder.learn(0, &Schema::parse(&self.own_schema(&request.columns)?, &[])?)?;
        }
        Ok(Box::new(decoder))
    }

    /// It registers the schema.
    fn encoder(&self, columns: &[(String, Type)]) -> Result<Box<dyn Encoder>> {
        let text = self.own_schema(columns)?;
        let mut encoder = AvroEncoder::new(Schema::parse(&text, &[])?, columns, self.is_debezium)?;
        if let Some(registry) = &self.registry {
            let lacking = || Code::MissingOption.with(format!("the option '{}subject' is required", self.prefix));
            let id = registry.register(self.site.subject.as_ref().ok_or_else(lacking)?, &text)?;
            encoder.header = [&[0][..], &id.to_be_bytes()].concat();
        }
        Ok(Box::new(encoder))
    }
}
