//! Literals, whose types follow from their spelling.

use datafusion::common::ScalarValue;
use datafusion::error::Result;
use datafusion::logical_expr::{Expr, lit};

use crate::cast::parse;
use crate::coercion::MAX_PRECISION;
use crate::error::{Fault, FaultKind, overflow};
use crate::kernel::constant;
use crate::text::{NumberError, parse_decimal, parse_double, split_digits, split_sign};
use crate::types::Type;
use crate::value::MILLIS_PER_DAY;

/// A number, maybe negative: DOUBLE with an exponent, DECIMAL with a fraction, and otherwise the first of INT, BIGINT
/// and DECIMAL that holds it.
pub fn number_literal(text: &str) -> Result<Expr> {
    let malformed = || FaultKind::InvalidValue.with(format!("{text} is not a number"));
    if text.contains(['e', 'E']) {
        let value = parse_double(text.as_bytes()).ok_or_else(malformed)?;
        return if value.is_finite() { Ok(lit(value)) } else { Err(overflow(text, &Type::Double).into()) };
    }
    let (whole, rest) = split_digits(split_sign(text.as_bytes()).1);
    let digits = |count: usize| count.min(MAX_PRECISION.into()) as u8;
    let scale = digits(rest.len().saturating_sub(1));
    let precision = digits(whole.len() + usize::from(scale));
    let unscaled = parse_decimal(text.as_bytes(), precision, scale).map_err(|error| match error {
        NumberError::Malformed => malformed(),
        NumberError::Overflow => overflow(text, &Type::Decimal(precision, scale)),
    })?;
    Ok(match (scale, i32::try_from(unscaled), i64::try_from(unscaled)) {
        (0, Ok(int), _) => lit(int),
        (0, _, Ok(bigint)) => lit(bigint),
        _ => lit(ScalarValue::Decimal128(Some(unscaled), precision, scale as i8)),
    })
}

/// `DATE '…'`, `TIME '…'` or `TIMESTAMP '…'`, as `kind` says, with as much precision as it has digits.
pub fn typed_literal(kind: &str, text: &str) -> Result<Expr> {
    let bytes = text.trim().as_bytes();
    let precision = text.trim().split_once('.').map_or(0, |(_, fraction)| fraction.len().min(9) as u8);
    // Unlike CAST, a literal must name a whole date that exists, and a DATE nothing more.
    let date = parse::date(bytes).and(parse::timestamp(bytes));
    let (of, moment, example) = match kind {
        "DATE" => (Type::Date, date.filter(|_| !bytes.contains(&b' ')), "2024-02-29"),
        "TIME" => (Type::Time(precision), parse::time(bytes), "13:05:09"),
        "TIMESTAMP" => (Type::Timestamp(precision), date, "2024-02-29 13:05:09"),
        _ => return Err(FaultKind::Unsupported.with(format!("{kind} literals are not supported")).into()),
    };
    let moment = moment.ok_or_else(|| {
        FaultKind::InvalidValue
            .with(format!("'{text}' is not a valid {kind}"))
            .hint(format!("write it like '{example}'"))
    })?;
    constant(moment.value(&of).ok_or_else(|| overflow(format!("'{text}'"), &of))?, &of)
}

/// A field of an interval.
struct Unit {
    name: &'static str,
    of: Type,
    /// In months or milliseconds.
    size: i64,
    /// What comes before it where it follows a larger field, as in `DAY TO SECOND`.
    separator: Option<char>,
}

static UNITS: [Unit; 9] = [
    Unit { name: "QUARTER", of: Type::IntervalMonths, size: 3, separator: None },
    Unit { name: "YEAR", of: Type::IntervalMonths, size: 12, separator: None },
    Unit { name: "MONTH", of: Type::IntervalMonths, size: 1, separator: Some('-') },
    Unit { name: "WEEK", of: Type::IntervalMillis, size: 7 * MILLIS_PER_DAY, separator: None },
    Unit { name: "DAY", of: Type::IntervalMillis, size: MILLIS_PER_DAY, separator: None },
    Unit { name: "HOUR", of: Type::IntervalMillis, size: 3_600_000, separator: Some(' ') },
    Unit { name: "MINUTE", of: Type::IntervalMillis, size: 60_000, separator: Some(':') },
    Unit { name: "SECOND", of: Type::IntervalMillis, size: 1000, separator: Some(':') },
    Unit { name: "MILLISECOND", of: Type::IntervalMillis, size: 1, separator: None },
];

/// `INTERVAL 'text' leading [TO trailing]`. With an empty `leading` the text names its units, as in `'1 day 2 hours'`.
pub fn interval_literal(text: &str, leading: &str, trailing: Option<&str>) -> Result<Expr> {
    let parsed = if leading.is_empty() {
        named_fields(text)
    } else {
        let units = UNITS.get(position_of(leading)?..=position_of(trailing.unwrap_or(leading))?);
        units.and_then(|units| positional_fields(text, units))
    };
    let (amount, of) = parsed.ok_or_else(|| {
        let units = trailing.map_or(leading.to_owned(), |trailing| format!("{leading} TO {trailing}"));
        FaultKind::InvalidValue.with(format!("'{text}' is not a valid INTERVAL {units}").trim_end())
    })?;
    let limit = if *of == Type::IntervalMonths { i32::MAX.into() } else { i64::MAX };
    match i64::try_from(amount) {
        Ok(amount) if (-limit..=limit).contains(&amount) => constant(amount, of),
        _ => Err(overflow(format!("'{text}'"), of).into()),
    }
}

fn position_of(name: &str) -> Result<usize, Fault> {
    let position = UNITS.iter().position(|unit| unit.name.eq_ignore_ascii_case(name));
    position.ok_or_else(|| FaultKind::Unsupported.with(format!("intervals in {name} are not supported")))
}

fn positional_fields(text: &str, units: &'static [Unit]) -> Option<(i128, &'static Type)> {
    let (first, text) = (units.first()?, text.trim());
    let (negative, unsigned) = split_sign(text.as_bytes());
    let mut rest = &text[text.len() - unsigned.len()..];
    let mut total = 0;
    for pair in units.windows(2).rev() {
        let (before, field) = rest.rsplit_once(pair[1].separator?)?;
        total += amount_of(field, &pair[1]).filter(|&amount| amount < pair[0].size.into())?;
        rest = before;
    }
    total += amount_of(rest, first)?;
    Some((if negative { -total } else { total }, &first.of))
}

fn named_fields(text: &str) -> Option<(i128, &'static Type)> {
    let mut words = text.split_whitespace();
    let (mut total, mut of) = (0, None);
    while let Some(number) = words.next() {
        let position = position_of(words.next()?.trim_end_matches(['s', 'S'])).ok()?;
        let (amount, kind) = positional_fields(number, &UNITS[position..=position])?;
        if of.replace(kind).is_some_and(|before| before != kind) {
            return None;
        }
        total += amount;
    }
    Some((total, of?))
}

/// The months or milliseconds in a field. Only seconds have a fraction, which is cut to milliseconds.
fn amount_of(field: &str, unit: &Unit) -> Option<i128> {
    let (whole, fraction) = field.split_once('.').filter(|_| unit.name == "SECOND").unwrap_or((field, ""));
    if !whole.bytes().chain(fraction.bytes()).all(|byte| byte.is_ascii_digit()) {
        return None;
    }
    let millis = fraction.bytes().zip([100, 10, 1]).map(|(digit, size)| i128::from(digit - b'0') * size);
    Some(i128::from(whole.parse::<u64>().ok()?) * i128::from(unit.size) + millis.sum::<i128>())
}
