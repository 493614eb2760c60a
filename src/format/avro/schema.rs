//! An Avro schema, as far as it bears on values.

use std::collections::HashMap;
use std::sync::Arc;

use serde_json::Value;

use crate::error::{Code, Error, Result};
use crate::format::envelope::debezium::logical_spelling;
use crate::format::json::read::{NANOS_PER_DAY, Spelling};

/// Each use of a name counts as a copy, so a short text could stand for a vast or a deep tree.
const MAX_TYPES: usize = 100_000;
const MAX_DEPTH: usize = 100;

#[derive(Debug)]
pub enum Schema {
    Null,
    Boolean,
    /// An int or a long.
    Integer {
        is_long: bool,
        spelling: Spelling,
    },
    Float,
    Double,
    /// With a size it is a fixed, and with a scale a decimal.
    Bytes {
        size: Option<usize>,
        scale: Option<i32>,
    },
    String(Spelling),
    Enum(Vec<String>),
    Array(Arc<Schema>),
    Map(Arc<Schema>),
    Union(Vec<Arc<Schema>>),
    Record(Vec<Field>),
}

#[derive(Debug)]
pub struct Field {
    pub name: String,
    pub schema: Arc<Schema>,
}

#[derive(Default)]
struct Parser {
    /// Each with how many types it holds, and how deep.
    named: HashMap<String, (Arc<Schema>, usize, usize)>,
    types: usize,
    deepest: usize,
}

fn invalid(why: impl std::fmt::Display) -> Error {
    Code::InvalidDefinition.with(format!("cannot use the Avro schema: {why}"))
}

fn full_name(name: &str, namespace: &str) -> String {
    if name.contains('.') || namespace.is_empty() { name.to_owned() } else { format!("{namespace}.{name}") }
}

impl Schema {
    /// `references` define names that it uses, each before its own first use.
    pub fn parse(text: &str, references: &[String]) -> Result<Arc<Schema>> {
        let mut parser = Parser::default();
        let mut parse = |text: &str| parser.schema(&serde_json::from_str(text).map_err(invalid)?, "", 0);
        references.iter().try_for_each(|text| parse(text).map(drop))?;
        parse(text)
    }

    pub fn noun(&self) -> &'static str {
        match self {
            Schema::Null => "null",
            Schema::Boolean => "boolean",
            Schema::Integer { is_long, .. } => ["int", "long"][usize::from(*is_long)],
            Schema::Float => "float",
            Schema::Double => "double",
            Schema::Bytes { scale, .. } => ["bytes", "decimal"][usize::from(scale.is_some())],
            Schema::String(_) => "string",
            Schema::Enum(_) => "enum",
            Schema::Array(_) => "array",
            Schema::Map(_) => "map",
            Schema::Union(_) => "union",
            Schema::Record(_) => "record",
        }
    }
}

impl Parser {
    fn count(&mut self, types: usize, depth: usize) -> Result<()> {
        (self.types, self.deepest) = (self.types + types, self.deepest.max(depth));
        match self.types > MAX_TYPES || depth > MAX_DEPTH {
            true => {
                Err(invalid(format!("it has more than {MAX_TYPES} types, or nests them more than {MAX_DEPTH} deep")))
            }
            false => Ok(()),
        }
    }

    fn schema(&mut self, json: &Value, namespace: &str, depth: usize) -> Result<Arc<Schema>> {
        self.count(1, depth)?;
        if let Value::Array(branches) = json {
            let branches = branches.iter().map(|branch| self.schema(branch, namespace, depth + 1));
            return Ok(Arc::new(Schema::Union(branches.collect::<Result<_>>()?)));
        }
        let Some(kind) = json.as_str().or(json["type"].as_str()) else {
            return self.schema(json.get("type").ok_or_else(|| invalid("a type is missing"))?, namespace, depth + 1);
        };
        Ok(Arc::new(match kind {
            "null" => Schema::Null,
            "boolean" => Schema::Boolean,
            "int" | "long" => Schema::Integer { is_long: kind == "long", spelling: spelling(json) },
            "float" => Schema::Float,
            "double" => Schema::Double,
            "bytes" => Schema::Bytes { size: None, scale: scale(json) },
            "string" => Schema::String(spelling(json)),
            "array" => Schema::Array(self.schema(&json["items"], namespace, depth + 1)?),
            "map" => Schema::Map(self.schema(&json["values"], namespace, depth + 1)?),
            "record" | "error" | "enum" | "fixed" if json.is_object() => {
                return self.define(json, kind, namespace, depth);
            }
            name => {
                let found = self.named.get(&full_name(name, namespace)).or(self.named.get(name)).cloned();
                let (schema, types, height) =
                    found.ok_or_else(|| invalid(format!("the type {name} is unknown, or holds itself")))?;
                return self.count(types, depth + height).map(|()| schema);
            }
        }))
    }

    fn define(&mut self, json: &Value, kind: &str, namespace: &str, depth: usize) -> Result<Arc<Schema>> {
        let name_of =
            |json: &Value| json["name"].as_str().map(String::from).ok_or_else(|| invalid("a name is missing"));
        let list = |key: &str| json[key].as_array().ok_or_else(|| invalid(format!("a {kind} has no {key}")));
        let name = full_name(&name_of(json)?, json["namespace"].as_str().unwrap_or(namespace));
        let (namespace, before) = (name.rsplit_once('.').map_or("", |(namespace, _)| namespace), self.types);
        let outer_deepest = std::mem::replace(&mut self.deepest, depth);
        let schema = Arc::new(match kind {
            "enum" => {
                Schema::Enum(list("symbols")?.iter().map(|symbol| symbol.as_str().unwrap_or_default().into()).collect())
            }
            "fixed" => {
                let size = json["size"]
                    .as_u64()
                    .filter(|size| *size < 1 << 24)
                    .ok_or_else(|| invalid("a fixed has no usable size"))?;
                Schema::Bytes { size: Some(size as usize), scale: scale(json) }
            }
            _ => {
                let field = |field| {
                    Ok(Field { name: name_of(field)?, schema: self.schema(&field["type"], namespace, depth + 1)? })
                };
                Schema::Record(list("fields")?.iter().map(field).collect::<Result<_>>()?)
            }
        });
        self.named.insert(name, (schema.clone(), self.types - before, self.deepest - depth));
        self.deepest = self.deepest.max(outer_deepest);
        Ok(schema)
    }
}

fn scale(json: &Value) -> Option<i32> {
    (json["logicalType"] == "decimal").then(|| json["scale"].as_i64().unwrap_or(0).clamp(-1000, 1000) as i32)
}

fn spelling(json: &Value) -> Spelling {
    match json["logicalType"].as_str().unwrap_or_default().trim_start_matches("local-") {
        "date" => Spelling::SinceEpoch(NANOS_PER_DAY),
        "time-millis" => Spelling::SinceMidnight(1_000_000),
        "time-micros" => Spelling::SinceMidnight(1000),
        "timestamp-millis" => Spelling::SinceEpoch(1_000_000),
        "timestamp-micros" => Spelling::SinceEpoch(1000),
        "timestamp-nanos" => Spelling::SinceEpoch(1),
        _ => {
            json["connect.name"].as_str().and_then(|name| logical_spelling(name.as_bytes())).unwrap_or(Spelling::Usual)
        }
    }
}
