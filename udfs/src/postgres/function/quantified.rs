//! `value op ANY (array)` and `value op ALL (array)`. The first argument is the operator's symbol.

use std::cmp::Ordering;

use arrow::array::{Array as _, ArrayRef};
use datafusion::common::ScalarValue;
use datafusion::error::Result;
use datafusion::logical_expr::{Expr, Like, lit};

use super::Function;
use super::Parameter::{Array, Element, Text};
use super::array::element_type;
use crate::error::FaultKind;
use crate::function::array::comparator;
use crate::function::{Call, function, text_literal};
use crate::kernel::{Input, literal, scalar};
use crate::postgres::output::validity;
use crate::types::Type;

pub(super) const FUNCTIONS: &[Function] = &[
    function("any", &[Text, Element, Array], quantify::<true>),
    function("all", &[Text, Element, Array], quantify::<false>),
];

fn quantify<const ANY: bool>(mut call: Call) -> Result<Expr> {
    let symbol = text_literal(&call.args[0]).unwrap_or_default().to_uppercase().replace("!=", "<>");
    let holds: fn(Ordering) -> bool = match symbol.as_str() {
        "=" => Ordering::is_eq,
        "<>" => Ordering::is_ne,
        "<" => Ordering::is_lt,
        "<=" => Ordering::is_le,
        ">" => Ordering::is_gt,
        ">=" => Ordering::is_ge,
        _ => return spelled_out(call, &symbol),
    };
    // DataFusion answers IN from a hash table, and pushes it down to scans.
    if symbol == if ANY { "=" } else { "<>" }
        && let Some(list) = constant_elements(&call)?.filter(|list| !list.is_empty())
    {
        let [_, value] = call.take();
        return call.binder.operator(value.in_list(list, !ANY));
    }
    call.returns(Type::Boolean, move |input| compare_each::<ANY>(input, holds))
}

fn constant_elements(call: &Call) -> Result<Option<Vec<Expr>>> {
    let Some(ScalarValue::List(array)) = call.args[2].as_literal().filter(|array| !array.is_null()) else {
        return Ok(None);
    };
    let (elements, of) = (array.value(0), element_type(call, 2));
    (0..elements.len()).map(|index| Ok(Some(literal(scalar(&elements.slice(index, 1))?, &of)))).collect()
}

/// One element settles the answer. Failing that, a NULL makes it unknown.
fn compare_each<const ANY: bool>(input: &Input, holds: fn(Ordering) -> bool) -> Result<ArrayRef> {
    let (elements, range, has_value) = (input[2].elements(), input[2].ranges(), input[1].validity());
    let (compare, is_valid) = (comparator(input[1].array, elements)?, validity(elements));
    input.output_nulled_by(&[input[2]]).try_booleans(|row| {
        let is_known = |index| has_value(row) && is_valid(index);
        let settles = |index| is_known(index) && holds(compare(input[1].index(row), index)) == ANY;
        Ok(if range(row).any(settles) { Some(ANY) } else { range(row).all(is_known).then_some(!ANY) })
    })
}

/// Any other operator is applied to each element of a constant array.
fn spelled_out(call: Call, symbol: &str) -> Result<Expr> {
    let binder = call.binder;
    let Some(elements) = constant_elements(&call)? else {
        let message = format!("{symbol} {} is supported only on a constant array", call.name.to_uppercase());
        return Err(FaultKind::Unsupported.with(message).into());
    };
    let apply = |element: Expr| {
        let value = call.args[1].clone();
        let (is_negated, ignores_case) = match symbol {
            "~~" | "LIKE" => (false, false),
            "~~*" | "ILIKE" => (false, true),
            "!~~" | "NOT LIKE" => (true, false),
            "!~~*" | "NOT ILIKE" => (true, true),
            _ => return binder.call(symbol, vec![value, element]),
        };
        binder.operator(Expr::Like(Like::new(is_negated, value.into(), element.into(), None, ignores_case)))
    };
    let answers = binder.call("ARRAY", elements.into_iter().map(apply).collect::<Result<_>>()?)?;
    binder.call(call.name, vec![lit("="), lit(true), answers])
}
