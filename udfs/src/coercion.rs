//! The families of types, and which type converts to which.

use crate::types::Type::{self, *};

pub(crate) const MAX_PRECISION: u8 = 38;

impl Type {
    pub fn is_integer(&self) -> bool {
        matches!(self, TinyInt | SmallInt | Int | BigInt)
    }

    pub(crate) fn is_float(&self) -> bool {
        matches!(self, Float | Double)
    }

    pub fn is_number(&self) -> bool {
        self.is_float() || self.digits().is_some()
    }

    pub(crate) fn is_text(&self) -> bool {
        matches!(self, Char(_) | VarChar(_))
    }

    pub(crate) fn is_bytes(&self) -> bool {
        matches!(self, Binary(_) | VarBinary(_))
    }

    pub fn is_timestamp(&self) -> bool {
        matches!(self, Timestamp(_) | TimestampLtz(_))
    }

    pub(crate) fn is_temporal(&self) -> bool {
        self.is_timestamp() || matches!(self, Date | Time(_))
    }

    pub(crate) fn is_interval(&self) -> bool {
        matches!(self, IntervalMonths | IntervalMillis)
    }

    pub(crate) fn is_nested(&self) -> bool {
        matches!(self, Array(_) | Map(..) | Row(_) | Structured(..))
    }

    /// The precision and scale of an exact number.
    pub(crate) fn digits(&self) -> Option<(u8, u8)> {
        match *self {
            TinyInt => Some((3, 0)),
            SmallInt => Some((5, 0)),
            Int => Some((10, 0)),
            BigInt => Some((19, 0)),
            Decimal(precision, scale) => Some((precision, scale)),
            _ => None,
        }
    }

    /// The most characters or bytes that text or bytes may have.
    pub(crate) fn length(&self) -> Option<u32> {
        match *self {
            Char(length) | VarChar(length) | Binary(length) | VarBinary(length) => Some(length),
            _ => None,
        }
    }
}

pub(crate) fn common_of_two(a: &Type, b: &Type) -> Option<Type> {
    // Types are declared from narrow to wide, so ordering the pair halves the cases.
    let (low, high) = if a <= b { (a, b) } else { (b, a) };
    Some(match (low, high) {
        _ if low == high => high.clone(),
        (Null, _) | (Time(_), Time(_)) | (Date, Timestamp(_) | TimestampLtz(_)) => high.clone(),
        (Float | Double, Decimal(..)) => Double,
        (_, Decimal(precision, scale)) => {
            let (low_precision, low_scale) = low.digits()?;
            let whole = precision.saturating_sub(*scale).max(low_precision.saturating_sub(low_scale));
            let scale = low_scale.max(*scale).min(MAX_PRECISION - whole);
            Decimal(whole + scale, scale)
        }
        _ if low.is_number() && high.is_number() => high.clone(),
        _ if low.is_text() && high.is_text() => VarChar(low.length().max(high.length())?),
        _ if low.is_bytes() && high.is_bytes() => VarBinary(low.length().max(high.length())?),
        (Timestamp(_), Timestamp(_)) => high.clone(),
        (Timestamp(p) | TimestampLtz(p), TimestampLtz(q)) => TimestampLtz(*p.max(q)),
        (Array(x), Array(y)) => Type::array(common_of_two(x, y)?),
        (Map(k, v), Map(l, w)) => Type::map(common_of_two(k, l)?, common_of_two(v, w)?),
        _ => match (a, b) {
            (Row(first), Row(second)) if first.len() == second.len() => {
                let fields =
                    first.iter().zip(second).map(|((name, x), (_, y))| Some((name.clone(), common_of_two(x, y)?)));
                Row(fields.collect::<Option<_>>()?)
            }
            _ => return None,
        },
    })
}

/// Whether INSERT casts `from` to a column of type `to` without being asked.
pub fn is_assignable(from: &Type, to: &Type) -> bool {
    match (from, to) {
        (Null, _) | (Time(_), Time(_)) | (Timestamp(_), Date | Time(_)) => true,
        (_, Decimal(..) | Double) => from.is_number(),
        (_, Float) => from.is_number() && *from != Double,
        _ if to.is_integer() => from.is_integer() && from <= to,
        _ if to.is_text() => from.is_text(),
        _ if to.is_bytes() => from.is_bytes(),
        _ if to.is_timestamp() => from.is_timestamp(),
        _ => from == to || parts_agree(from, to, is_assignable),
    }
}

pub(crate) fn is_castable(from: &Type, to: &Type) -> bool {
    match (from, to) {
        _ if from == to || *from == Null || to.is_text() => true,
        _ if from.is_text() => !(to.is_nested() || to.is_interval() || *to == Null),
        (Date, Time(_)) | (Time(_), Date) => false,
        (Int, IntervalMonths) | (IntervalMonths, Int) | (BigInt, IntervalMillis) | (IntervalMillis, BigInt) => true,
        (_, Boolean) => from.is_integer(),
        _ if to.is_number() => from.is_number() || *from == Boolean,
        _ if to.is_bytes() => from.is_bytes(),
        _ if to.is_temporal() => from.is_temporal(),
        _ => parts_agree(from, to, is_castable),
    }
}

/// Whether two nested types have the same shape, and `agree` holds for their parts. Fields pair by position.
fn parts_agree(from: &Type, to: &Type, agree: fn(&Type, &Type) -> bool) -> bool {
    match (from, to) {
        (Array(from), Array(to)) => agree(from, to),
        (Map(from_key, from), Map(to_key, to)) => agree(from_key, to_key) && agree(from, to),
        (Row(from) | Structured(_, from), Row(to)) => {
            from.len() == to.len() && from.iter().zip(to).all(|(from, to)| agree(&from.1, &to.1))
        }
        _ => false,
    }
}
