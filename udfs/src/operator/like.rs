//! LIKE. In Flink nothing escapes unless ESCAPE says so, and in PostgreSQL and Arrow a backslash does.

use datafusion::error::Result;
use datafusion::logical_expr::{Expr, Like};

use crate::binder::Binder;
use crate::error::{FaultKind, mismatch};
use crate::kernel::{Notation, Operation};
use crate::types::Type;

impl Binder<'_> {
    pub(super) fn like(&self, like: Like) -> Result<Expr> {
        let types = self.types_of([&*like.expr, &*like.pattern])?;
        if !types.iter().all(|of| of.decayed().is_text() || *of == Type::Null) {
            return Err(mismatch("LIKE", &types).into());
        }
        // ILIKE is only PostgreSQL's.
        let is_postgres = self.is_postgres() || like.case_insensitive;
        let (escape, name) =
            if is_postgres { (like.escape_char.or(Some('\\')), "pattern") } else { (like.escape_char, "PATTERN") };
        let label = escape.map_or(name.to_owned(), |escape| format!("{name}<ESCAPE {escape}>"));
        let translation = Operation::new(label, Notation::Function, Type::STRING, move |input| {
            let pattern = input[0].text();
            input.output().bytes(|row, out| write_arrow_pattern(out, pattern(row), escape, is_postgres))
        });
        let pattern = Box::new(translation.apply(vec![self.widen(*like.pattern, &Type::STRING)?]));
        let expr = Box::new(self.widen(*like.expr, &Type::STRING)?);
        Ok(Expr::Like(Like::new(like.negated, expr, pattern, None, like.case_insensitive)))
    }
}

fn write_arrow_pattern(out: &mut Vec<u8>, pattern: &str, escape: Option<char>, escapes_any: bool) -> Result<()> {
    let mut characters = pattern.chars();
    while let Some(mut character) = characters.next() {
        let is_escaped = Some(character) == escape;
        if is_escaped {
            character = characters
                .next()
                .filter(|next| escapes_any || ['%', '_', character].contains(next))
                .ok_or_else(|| {
                    FaultKind::InvalidValue.with(format!(
                        "in the LIKE pattern '{pattern}', {character} must be followed by %, _ or itself"
                    ))
                })?;
        }
        if character == '\\' || (is_escaped && matches!(character, '%' | '_')) {
            out.push(b'\\');
        }
        out.extend_from_slice(character.encode_utf8(&mut [0; 4]).as_bytes());
    }
    Ok(())
}
