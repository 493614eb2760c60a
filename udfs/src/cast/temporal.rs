//! Casts to dates, times and timestamps.

use arrow::array::ArrayRef;
use datafusion::error::Result;

use super::{Cast, parse};
use crate::types::Type;
use crate::value::Moment;

pub(super) fn cast(cast: &Cast) -> Result<ArrayRef> {
    if !cast.from.is_text() {
        let value = cast.value.integers();
        return convert(cast, |row| Some(Moment::of(value(row), cast.from)));
    }
    let text = cast.value.bytes();
    match cast.to {
        Type::Date => convert(cast, |row| parse::date(text(row))),
        Type::Time(_) => convert(cast, |row| parse::time(text(row))),
        _ => convert(cast, |row| parse::timestamp(text(row))),
    }
}

fn convert(cast: &Cast, read: impl Fn(usize) -> Option<Moment>) -> Result<ArrayRef> {
    let moved = |moment: Moment| match (cast.from, cast.to) {
        (Type::TimestampLtz(_), Type::TimestampLtz(_)) => moment,
        (Type::TimestampLtz(_), _) => moment.to_wall_clock(cast.zone),
        (_, Type::TimestampLtz(_)) => moment.to_instant(cast.zone),
        _ => moment,
    };
    cast.output().integers(
        |row| moved(read(row)?).value(cast.to),
        |row| if read(row).is_some() { cast.overflowed(row) } else { cast.invalid(row) },
    )
}
