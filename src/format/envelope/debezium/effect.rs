//! What each of Debezium's operations does, in any encoding.

use crate::change::Op;
use crate::error::{Code, Error, Result};
use crate::format::json::syntax::excerpt;

pub enum Effect<Image> {
    Changes([Option<(Op, Image)>; 2]),
    Truncate,
}

pub fn effect<Image>(op: &[u8], before: Option<Image>, after: Option<Image>, is_keyed: bool) -> Result<Effect<Image>> {
    let bad = |message: &str| Code::BadData.with(message);
    let after = || after.ok_or_else(|| bad("the Debezium event has no \"after\" image"));
    Ok(Effect::Changes(match (op, before) {
        (b"c" | b"r", _) => [None, Some((Op::Insert, after()?))],
        (b"u", Some(before)) => [Some((Op::UpdateBefore, before)), Some((Op::UpdateAfter, after()?))],
        (b"u", None) if is_keyed => [None, Some((Op::UpdateAfter, after()?))],
        (b"d", Some(before)) => [Some((Op::Delete, before)), None],
        (b"u" | b"d", None) => return Err(no_old_row(is_keyed)),
        (b"t", _) if is_keyed => return Ok(Effect::Truncate),
        (b"t", _) => return Err(bad("cannot apply a Debezium truncate event").hint("declare the table's PRIMARY KEY")),
        (b"", _) => return Err(bad("the Debezium event has no \"op\"")),
        _ => return Err(bad(&format!("unknown Debezium operation \"{}\"", excerpt(op)))),
    }))
}

fn no_old_row(is_keyed: bool) -> Error {
    let (message, remedy) = if is_keyed {
        ("the Debezium delete has no \"before\" image that holds the primary key", "")
    } else {
        ("the Debezium event has no \"before\" image", "declare the table's PRIMARY KEY, or ")
    };
    let logging = "have the database log old rows: in Postgres, ALTER TABLE … REPLICA IDENTITY FULL";
    Code::BadData.with(message).hint(format!("{remedy}{logging}"))
}
