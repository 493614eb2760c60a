//! JSON_ARRAYAGG and JSON_OBJECTAGG. Each value becomes JSON once, before it joins a list, and the last step only
//! puts these texts together.

use arrow::array::{Array, AsArray, StringArray};
use datafusion::logical_expr::Expr;

pub(super) use crate::function::json::write::text;
use crate::function::json::write::{sort_by_key, write_all, write_key};
use crate::kernel::{Input, Notation, Operation, append};
use crate::types::Type;

/// Flink declares this length, and keeps a longer result whole.
const RESULT: Type = Type::VarChar(2000);

/// `texts` is a list of JSON texts, which is NULL if there are none.
pub(super) fn array(texts: Expr) -> Expr {
    let kernel = |input: &Input| {
        let (range, is_valid) = (input[0].ranges(), input[0].validity());
        let texts = input[0].array.as_list::<i32>().values().as_string::<i32>();
        input.output_nulled_by(&[]).bytes(|row, out| {
            let elements = if is_valid(row) { range(row) } else { 0..0 };
            write_all(out, *b"[]", elements, |element, out| append(out, text_at(texts, element)))
        })
    };
    Operation::new("JSON_ARRAYAGG", Notation::Function, RESULT, kernel).apply(vec![texts])
}

/// `members` is a list of `ROW(key, JSON text)`, which is NULL if there are none.
pub(super) fn object(members: Expr, keeps_nulls: bool) -> Expr {
    let kernel = move |input: &Input| {
        let (range, is_valid, mut order) = (input[0].ranges(), input[0].validity(), Vec::new());
        let members = input[0].array.as_list::<i32>().values().as_struct();
        let (keys, texts) = (members.column(0).as_string::<i32>(), members.column(1).as_string::<i32>());
        input.output_nulled_by(&[]).bytes(|row, out| {
            sort_by_key(&mut order, keys, if is_valid(row) { range(row) } else { 0..0 })?;
            let kept = order.iter().copied().filter(|&member| keeps_nulls || texts.is_valid(member));
            write_all(out, *b"{}", kept, |member, out| {
                write_key(out, keys.value(member));
                append(out, text_at(texts, member))
            })
        })
    };
    let label = if keeps_nulls { "JSON_OBJECTAGG" } else { "JSON_OBJECTAGG<ABSENT ON NULL>" };
    Operation::new(label, Notation::Function, RESULT, kernel).apply(vec![members])
}

fn text_at(texts: &StringArray, index: usize) -> &str {
    if texts.is_valid(index) { texts.value(index) } else { "null" }
}
