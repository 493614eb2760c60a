//! The schema that Flink derives from a table's columns.

use rillway_udfs::Type;
use serde_json::{Value, json};

use super::Avro;
use crate::error::{Code, Result};

const NAME: &str = "org.apache.flink.avro.generated.record";

pub fn schema(avro: &Avro, columns: &[(String, Type)]) -> Result<Value> {
    let row = |name: &str| record(avro, name, columns, &avro.site.required);
    if !avro.is_debezium {
        return row(NAME);
    }
    let image = format!("{NAME}_before");
    let fields = [
        field("before", row(&image)?, false),
        field("after", json!(image), false),
        field("op", json!("string"), false),
    ];
    Ok(json!({"type": "record", "name": NAME, "fields": fields}))
}

fn field(name: &str, of: Value, is_required: bool) -> Value {
    if is_required {
        json!({"name": name, "type": of})
    } else {
        json!({"name": name, "type": ["null", of], "default": null})
    }
}

fn record(avro: &Avro, name: &str, fields: &[(String, Type)], required: &[String]) -> Result<Value> {
    let field =
        |(own, of): &(String, Type)| Ok(field(own, value(avro, &format!("{name}_{own}"), of)?, required.contains(own)));
    Ok(json!({"type": "record", "name": name, "fields": fields.iter().map(field).collect::<Result<Vec<_>>>()?}))
}

/// `name` is for a record.
fn value(avro: &Avro, name: &str, of: &Type) -> Result<Value> {
    let timestamp = |kind: &str, precision: u8| {
        let unit = ["millis", "millis", "micros", "nanos"][usize::from(precision.div_ceil(3))];
        json!({"type": "long", "logicalType": format!("{kind}-{unit}")})
    };
    Ok(match of {
        Type::Boolean => json!("boolean"),
        Type::TinyInt | Type::SmallInt | Type::Int => json!("int"),
        Type::BigInt => json!("long"),
        Type::Float => json!("float"),
        Type::Double => json!("double"),
        Type::Decimal(precision, scale) => {
            json!({"type": "bytes", "logicalType": "decimal", "precision": precision, "scale": scale})
        }
        Type::Char(_) | Type::VarChar(_) => json!("string"),
        Type::Binary(_) | Type::VarBinary(_) => json!("bytes"),
        Type::Date => json!({"type": "int", "logicalType": "date"}),
        Type::Time(_) => json!({"type": "int", "logicalType": "time-millis"}),
        Type::Timestamp(precision) if !avro.has_legacy_timestamps => timestamp("local-timestamp", *precision),
        Type::Timestamp(precision) | Type::TimestampLtz(precision) => timestamp("timestamp", *precision),
        Type::Array(element) => json!({"type": "array", "items": ["null", value(avro, name, element)?]}),
        Type::Map(key, values) if matches!(**key, Type::Char(_) | Type::VarChar(_)) => {
            json!({"type": "map", "values": ["null", value(avro, name, values)?]})
        }
        Type::Row(fields) => record(avro, name, fields, &[])?,
        _ => {
            return Err(Code::InvalidDefinition
                .with(format!("Avro cannot hold the type {of}"))
                .hint("a map's keys must be strings"));
        }
    })
}
