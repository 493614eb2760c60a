//! The simple values of `faker`: texts from an expression such as `#{Name.firstName}`, read as the column's type.

mod directives;
mod regexify;
mod template;

use std::sync::Arc;

use arrow::array::{ArrayRef, StringBuilder};
use arrow::datatypes::{DataType, TimeUnit};
use fastrand::Rng;
use rillway_udfs::Type;

use self::template::Template;
use super::generator::{Field, Maker, Style, converted};
use super::options::field::EXPRESSION;
use crate::error::{Code, Result};

pub const FAKER: Style = Style { name: "faker", length: 1, element: None, whole };

/// So many values are tried when the table is created.
const TRIAL_ROWS: usize = 4;

fn whole(field: &Field, _: &mut i64) -> Result<Option<Maker>> {
    if matches!(field.of, Type::Array(_) | Type::Map(..) | Type::Row(_)) {
        return Ok(None);
    }
    let (key, of) = (field.options.key(&EXPRESSION), field.of.clone());
    let template = Template::parse(&field.options.require(&EXPRESSION)?);
    let template = template.map_err(|error| error.about(&format!("invalid value for '{key}'")))?;
    let bytes = template.most_bytes;
    let make = move |_, rows, random: &mut Rng| {
        let (mut texts, mut text) = (StringBuilder::new(), String::new());
        for _ in 0..rows {
            text.clear();
            template.write(&mut text, random);
            texts.append_value(&text);
        }
        typed(Arc::new(texts.finish()), &of)
            .map_err(|cause| Code::InvalidOption.with(format!("'{key}' gives no {of}")).detail(cause.message.clone()))
    };
    make(0, TRIAL_ROWS, &mut Rng::new())?;
    Ok(Some((Box::new(make), bytes)))
}

/// A time is spelled as a whole timestamp, of which a column may want only a part.
fn typed(texts: ArrayRef, of: &Type) -> Result<ArrayRef> {
    let whole = || converted(texts.clone(), &DataType::Timestamp(TimeUnit::Millisecond, None));
    let values = if matches!(of, Type::Date | Type::Time(_)) { whole().unwrap_or(texts) } else { texts };
    converted(values, &of.data_type())
}
