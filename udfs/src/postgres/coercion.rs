//! Which type values meet in, by PostgreSQL's rules. A text literal there has no type until its place gives it one.

use datafusion::common::ScalarValue;
use datafusion::error::Result;
use datafusion::logical_expr::Expr;

use super::{Special, input};
use crate::binder::Binder;
use crate::coercion::{MAX_PRECISION, common_of_two};
use crate::types::Type::{self, *};

/// A `numeric` has a scale for each value, and a DECIMAL one for its whole column. This is it where none follows.
pub(crate) const FREE_SCALE: u8 = 16;

impl Type {
    pub(crate) fn has_special(&self) -> bool {
        match self {
            Array(element) => element.has_special(),
            other => matches!(other, Postgres(_)),
        }
    }

    /// The type whose operators it takes.
    pub(crate) fn decayed(&self) -> Type {
        match self {
            Postgres(special) if *special != Special::Jsonb => special.plain().unwrap_or_else(|| self.clone()),
            other => other.clone(),
        }
    }
}

/// The DECIMAL that a cast to `numeric` gives. A constant keeps just the digits that it has.
pub(crate) fn numeric_for(value: &Expr, of: &Type) -> Type {
    let written = match value.as_literal() {
        Some(ScalarValue::Utf8(Some(text))) => Some(text.clone()),
        Some(number @ (ScalarValue::Float32(Some(_)) | ScalarValue::Float64(Some(_)))) => Some(number.to_string()),
        _ => None,
    };
    match (of.decayed().digits(), written.as_deref().map(input::digits)) {
        (Some((precision, scale)), _) => Decimal(precision, scale),
        (_, Some((whole, scale))) => {
            let whole = whole.min(MAX_PRECISION.into()) as u8;
            let scale = scale.min((MAX_PRECISION - whole).into()) as u8;
            Decimal((whole + scale).max(1), scale)
        }
        _ => Decimal(MAX_PRECISION, FREE_SCALE),
    }
}

/// Unlike Flink's, it never drops a digit of a fraction: a value that is then too large is an error.
fn common(a: &Type, b: &Type) -> Option<Type> {
    let (low, high) = if a <= b { (a, b) } else { (b, a) };
    Some(match (low, high) {
        _ if low == high || *low == Null => high.clone(),
        (_, Decimal(precision, scale)) if let Some((other_precision, other_scale)) = low.digits() => {
            let (whole, scale) = ((precision - scale).max(other_precision - other_scale), other_scale.max(*scale));
            Decimal((whole + scale).min(MAX_PRECISION), scale)
        }
        (IntervalMonths | IntervalMillis, IntervalMillis | Postgres(Special::Interval)) => Type::INTERVAL,
        (Array(a), Array(b)) => Type::array(common(a, b)?),
        _ if low.is_jsonb() && *high == Type::JSONB => Type::JSONB,
        (_, Postgres(Special::Oid)) if low.is_integer() => Type::OID,
        (_, Postgres(_)) if (low.decayed(), high.decayed()) != (low.clone(), high.clone()) => {
            common(&low.decayed(), &high.decayed())?
        }
        _ => common_of_two(a, b)?,
    })
}

pub(crate) fn common_type(types: &[Type]) -> Option<Type> {
    types.iter().try_fold(Null, |so_far, next| common(&so_far, next))
}

pub(crate) fn is_untyped_text(expr: &Expr) -> bool {
    matches!(expr, Expr::Literal(ScalarValue::Utf8(_), None))
}

impl Binder<'_> {
    /// Whether values of these types meet by PostgreSQL's rules.
    pub(crate) fn follows_postgres(&self, types: &[Type]) -> bool {
        self.is_postgres() || types.iter().any(Type::has_special)
    }

    /// The type that values of all these types take in CASE, ARRAY, MAP, VALUES and UNION.
    pub fn common_type(&self, types: &[Type]) -> Option<Type> {
        match self.follows_postgres(types) {
            true => common_type(types),
            false => types.iter().try_fold(Null, |so_far, next| common_of_two(&so_far, next)),
        }
    }

    /// Reads each text literal among `values` as the type of the others.
    pub fn with_literals_typed(&self, values: Vec<Expr>) -> Result<Vec<Expr>> {
        let typed = self.types_of(values.iter().filter(|value| !is_untyped_text(value)))?;
        let wanted = match self.common_type(&typed).filter(|_| self.follows_postgres(&typed)) {
            None | Some(Null | Char(_) | VarChar(_)) => return Ok(values),
            Some(of) => of.as_literal_type(),
        };
        values
            .into_iter()
            .map(|value| if is_untyped_text(&value) { self.cast(value, &wanted) } else { Ok(value) })
            .collect()
    }
}

impl Type {
    /// The widest type that shows as the same one, so that a literal loses nothing.
    fn as_literal_type(&self) -> Type {
        match self {
            Postgres(special) if special.is_named_oid() => Type::OID,
            other => Type::of_oid(other.oid()).unwrap_or_else(|| other.clone()),
        }
    }
}
