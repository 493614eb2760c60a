//! PRINTF, with the formats of Java's `Formatter`. As in Flink, one that Java rejects gives NULL.

mod float;
mod format;

use arrow::array::ArrayRef;
use chrono_tz::Tz;
use datafusion::error::Result;
use datafusion::logical_expr::Expr;
use format::{Field, Format, Item};

use super::Parameter::{Any, Text};
use super::pattern::Patterns;
use super::string::{count_characters, split_after, write_characters};
use super::{Call, Function, function};
use crate::cast::{Writer, writer};
use crate::kernel::{Input, Operand, append, check_size};
use crate::types::Type;

pub(super) const FUNCTIONS: &[Function] = &[function("PRINTF", &[Text, Any], printf).optional(1).repeating().about(
    "The values in a format of Java's, with `%s`, `%b`, `%c`, `%d`, `%o`, `%x`, `%e`, `%f` and `%g`. As in Flink, a \
     value that does not suit its field gives NULL, and a DECIMAL suits only `%s`.",
)];

struct Argument<'a> {
    of: &'a Type,
    is_valid: Box<dyn Fn(usize) -> bool + 'a>,
    text: Writer<'a>,
    integer: Option<Box<dyn Fn(usize) -> i64 + 'a>>,
    double: Option<Box<dyn Fn(usize) -> f64 + 'a>>,
}

fn printf(call: Call) -> Result<Expr> {
    let (formats, types) = (Patterns::new(&call.args[0], Format::new)?, call.types.clone());
    let zone = call.binder.environment.zone;
    call.returns_in(zone, Type::STRING, move |input| formatted(input, &formats, &types, zone))
}

fn formatted(input: &Input, formats: &Patterns<Option<Format>>, types: &[Type], zone: Tz) -> Result<ArrayRef> {
    let arguments = input.operands.iter().zip(types).skip(1).map(|(value, of)| Argument::new(*value, of, zone));
    let (arguments, mut formats, mut text) = (Vec::from_iter(arguments), formats.of(input[0]), Vec::new());
    input.output_nulled_by(&[input[0]]).optional_bytes(|row, out| {
        let Some(format) = formats.at(row)? else { return Ok(None) };
        for item in format.items.iter() {
            match item {
                Item::Text(text) => append(out, text)?,
                Item::Field(field) => {
                    check_size(field.width.max(field.precision.unwrap_or(0)), 1)?;
                    text.clear();
                    let argument = arguments.get(field.argument);
                    if argument.map(|own| own.write(field, row, &mut text)).transpose()?.flatten().is_none() {
                        return Ok(None);
                    }
                    justify(out, str::from_utf8(&text).unwrap_or_default(), field)?;
                }
            }
        }
        Ok(Some(()))
    })
}

impl<'a> Argument<'a> {
    fn new(value: Operand<'a>, of: &'a Type, zone: Tz) -> Self {
        Argument {
            of,
            is_valid: Box::new(value.validity()),
            text: writer(value, of, zone),
            integer: (of.is_integer() || *of == Type::Boolean).then(|| Box::new(value.integers()) as _),
            double: of.is_float().then(|| Box::new(value.doubles()) as _),
        }
    }

    /// `None` if the field does not suit the value.
    fn write(&self, field: &Field, row: usize, out: &mut Vec<u8>) -> Result<Option<()>> {
        let is_boolean = *self.of == Type::Boolean;
        let integer = self.integer.as_ref().map(|integer| integer(row));
        match (field.conversion, integer) {
            (b'b', _) if !(self.is_valid)(row) => append(out, "false")?,
            _ if !(self.is_valid)(row) => append(out, "null")?,
            (b'b' | b's', Some(0)) if is_boolean => append(out, "false")?,
            (b'b', _) => append(out, "true")?,
            (b's', _) if is_boolean => append(out, "true")?,
            (b's', _) => (self.text)(row, out)?,
            (b'c', Some(code)) if !is_boolean && *self.of != Type::BigInt => {
                let character = u32::try_from(code).ok().and_then(char::from_u32);
                return character.map(|character| write_characters(out, [character].into_iter())).transpose();
            }
            (b'd' | b'o' | b'x', Some(number)) if !is_boolean => return Ok(self.write_integer(field, number, out)),
            (b'e' | b'f' | b'g', _) => {
                return Ok(self.double.as_ref().map(|double| float::write(out, double(row), field)));
            }
            _ => return Ok(None),
        }
        if let Some(precision) = field.precision {
            out.truncate(split_after(str::from_utf8(out).unwrap_or_default(), precision).0.len());
        }
        Ok(Some(()))
    }

    fn write_integer(&self, field: &Field, number: i64, out: &mut Vec<u8>) -> Option<()> {
        use std::io::Write;
        let bits = number as u64 & u64::MAX >> (64 - 8 * self.of.data_type().primitive_width()?);
        let prefix = match field.conversion {
            b'd' => {
                out.extend_from_slice(itoa::Buffer::new().format(number.unsigned_abs()).as_bytes());
                finish_number(out, number < 0, true, field);
                return Some(());
            }
            _ if field.has(b'+') || field.has(b' ') || field.has(b'(') => return None,
            b'o' => write!(out, "{bits:o}").map(|()| "0"),
            _ => write!(out, "{bits:x}").map(|()| "0x"),
        };
        put_before(out, prefix.ok().filter(|_| field.has(b'#')).unwrap_or_default(), field.has(b'0'), field);
        Some(())
    }
}

/// Gives the digits in `out` their commas, zeros and sign.
fn finish_number(out: &mut Vec<u8>, is_negative: bool, is_finite: bool, field: &Field) {
    let whole = if field.has(b',') { out.iter().take_while(|byte| byte.is_ascii_digit()).count() } else { 0 };
    (1..whole.div_ceil(3)).for_each(|group| out.insert(whole - 3 * group, b','));
    let sign = match is_negative {
        true if field.has(b'(') => "(",
        true => "-",
        false if field.has(b'+') => "+",
        false if field.has(b' ') => " ",
        false => "",
    };
    out.extend((sign == "(").then_some(b')'));
    put_before(out, sign, is_finite && field.has(b'0'), field);
}

fn put_before(out: &mut Vec<u8>, prefix: &str, fills_with_zeros: bool, field: &Field) {
    let (length, width) = (out.len(), if fills_with_zeros { field.width } else { 0 });
    out.extend_from_slice(prefix.as_bytes());
    out.resize(width.max(out.len()), b'0');
    out.rotate_left(length);
}

fn justify(out: &mut Vec<u8>, text: &str, field: &Field) -> Result<()> {
    let spaces = std::iter::repeat_n(b' ', field.width.saturating_sub(count_characters(text)));
    out.extend(spaces.clone().take(if field.has(b'-') { 0 } else { usize::MAX }));
    if field.is_upper { write_characters(out, text.chars().flat_map(char::to_uppercase)) } else { append(out, text) }?;
    out.extend(spaces.take(if field.has(b'-') { usize::MAX } else { 0 }));
    Ok(())
}
