//! The aggregates with `WITHIN GROUP`. Each gathers its group's values, and picks from them in order.

use std::cmp::Ordering;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, Float64Array, UInt32Array, make_comparator};
use arrow::compute::{SortOptions, take};
use arrow::datatypes::Float64Type;
use datafusion::error::Result;
use datafusion::functions_aggregate::array_agg::array_agg_udaf;
use datafusion::logical_expr::Expr;

use super::Call;
use crate::binder::Binder;
use crate::error::{FaultKind, mismatch};
use crate::kernel::{Input, Notation, Operation};
use crate::types::Type;

impl Binder<'_> {
    pub(super) fn ordered_set(&self, name: &str, args: &[Expr], call: &Call) -> Result<Expr> {
        let ([key], false) = (&call.order[..], call.distinct) else {
            return Err(FaultKind::InvalidValue.with(format!("{name} needs WITHIN GROUP (ORDER BY value)")).into());
        };
        let (of, is_mode, is_continuous) = (self.type_of(&key.expr)?, name == "MODE", name == "PERCENTILE_CONT");
        if args.len() == usize::from(is_mode) || args.len() > 1 || is_continuous && !of.is_number() {
            return Err(mismatch(name, &self.types_of(args.iter().chain([&key.expr]))?).into());
        }
        let of = if is_continuous { Type::Double } else { of };
        let unordered = Call { order: Vec::new(), ..call.only(key.expr.clone().is_not_null()) };
        let mut operands = vec![unordered.of(array_agg_udaf(), self.cast(key.expr.clone(), &of)?)];
        operands.extend(args.first().map(|fraction| self.cast(fraction.clone(), &Type::Double)).transpose()?);
        let descending = !key.asc;
        let label = format!("{}{}", name.to_lowercase(), if descending { "<DESC>" } else { "" });
        let kernel = move |input: &Input| pick(input, descending, is_continuous);
        Ok(Operation::new(label, Notation::Function, of, kernel).apply(operands))
    }
}

fn pick(input: &Input, descending: bool, is_continuous: bool) -> Result<ArrayRef> {
    let (values, range) = (input[0].array.as_list::<i32>().values(), input[0].ranges());
    let compare = make_comparator(values, values, SortOptions { descending, nulls_first: false })?;
    let compare = |a: &usize, b: &usize| compare(*a, *b);
    let (fraction, has_values) = (input.operands.get(1), input[0].validity());
    let fraction = fraction.map(|fraction| (fraction.doubles(), fraction.validity()));
    let (mut picked, mut between, mut order) = (Vec::new(), Vec::new(), Vec::new());
    for row in 0..input.rows {
        order.clear();
        order.extend(range(row).filter(|_| has_values(row)));
        match &fraction {
            None => picked.push(most_frequent(&mut order, compare)),
            Some((_, is_valid)) if order.is_empty() || !is_valid(row) => {
                picked.push(None);
                between.push(None);
            }
            Some((fraction, _)) if !(0.0..=1.0).contains(&fraction(row)) => {
                let message = format!("percentile value {} is not between 0 and 1", fraction(row));
                return Err(FaultKind::Overflow.with(message).into());
            }
            Some((fraction, _)) if is_continuous => {
                let (position, numbers) =
                    (fraction(row) * (order.len() - 1) as f64, values.as_primitive::<Float64Type>());
                let (_, low, higher) = order.select_nth_unstable_by(position as usize, compare);
                let [low, high] =
                    [*low, higher.iter().copied().min_by(compare).unwrap_or(*low)].map(|at| numbers.value(at));
                between.push(Some(if position.fract() == 0.0 { low } else { low + (high - low) * position.fract() }));
            }
            Some((fraction, _)) => {
                let position = ((fraction(row) * order.len() as f64).ceil() as usize).max(1) - 1;
                picked.push(Some(*order.select_nth_unstable_by(position, compare).1 as u32));
            }
        }
    }
    if is_continuous {
        return Ok(Arc::new(Float64Array::from(between)));
    }
    if values.is_empty() {
        return Ok(arrow::array::new_null_array(input.data_type, input.rows));
    }
    Ok(take(values, &UInt32Array::from(picked), None)?)
}

/// Of several that are as frequent, the first in order.
fn most_frequent(values: &mut [usize], compare: impl Fn(&usize, &usize) -> Ordering) -> Option<u32> {
    values.sort_unstable_by(&compare);
    values.chunk_by(|a, b| compare(a, b).is_eq()).rev().max_by_key(|run| run.len()).map(|run| run[0] as u32)
}
