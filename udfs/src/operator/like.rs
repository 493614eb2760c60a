//! LIKE. In Flink nothing escapes unless ESCAPE says so, and in Arrow a backslash always does.

use datafusion::error::Result;
use datafusion::logical_expr::{Expr, Like};

use crate::binder::Binder;
use crate::error::{FaultKind, mismatch};
use crate::kernel::{Notation, Operation};
use crate::types::Type;

impl Binder<'_> {
    pub(super) fn like(&self, like: Like) -> Result<Expr> {
        let types = self.types_of([&*like.expr, &*like.pattern])?;
        if !types.iter().all(|of| of.is_text() || *of == Type::Null) {
            return Err(mismatch("LIKE", &types).into());
        }
        let escape = like.escape_char;
        let label = escape.map_or("PATTERN".to_owned(), |escape| format!("PATTERN<ESCAPE {escape}>"));
        let translation = Operation::new(label, Notation::Function, Type::STRING, move |input| {
            let pattern = input[0].text();
            input.output().bytes(|row, out| write_arrow_pattern(out, pattern(row), escape))
        });
        let pattern = Box::new(translation.apply(vec![self.widen(*like.pattern, &Type::STRING)?]));
        let expr = Box::new(self.widen(*like.expr, &Type::STRING)?);
        Ok(Expr::Like(Like::new(like.negated, expr, pattern, None, like.case_insensitive)))
    }
}

fn write_arrow_pattern(out: &mut Vec<u8>, pattern: &str, escape: Option<char>) -> Result<()> {
    let mut characters = pattern.chars();
    while let Some(mut character) = characters.next() {
        let is_escaped = Some(character) == escape;
        if is_escaped {
            character = characters.next().filter(|next| ['%', '_', character].contains(next)).ok_or_else(|| {
                FaultKind::InvalidValue
                    .with(format!("in the LIKE pattern '{pattern}', {character} must be followed by %, _ or itself"))
            })?;
        }
        if character == '\\' || (is_escaped && matches!(character, '%' | '_')) {
            out.push(b'\\');
        }
        out.extend_from_slice(character.encode_utf8(&mut [0; 4]).as_bytes());
    }
    Ok(())
}
