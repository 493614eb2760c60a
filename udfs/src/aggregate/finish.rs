//! The last steps of aggregates: from a variance, a list or a map of counts to what Flink returns.

use std::sync::Arc;

use arrow::array::{AsArray, Float64Array, UInt32Array};
use arrow::buffer::OffsetBuffer;
use arrow::compute::take;
use arrow::datatypes::{Float64Type, Int32Type, Int64Type, IntervalMonthDayNano, IntervalMonthDayNanoType};
use datafusion::error::Result;
use datafusion::logical_expr::Expr;

use crate::error::{FaultKind, overflow};
use crate::kernel::{Input, Notation, Operation, append, nested, or_null};
use crate::map::Entries;
use crate::types::Type;

/// Added before a result is cut to a whole number, so that rounding cannot take 14 down to 13.
const NUDGE: f64 = 1e-13;

/// `name` is that of a variance or a deviation, and `variance` is of the whole population.
pub(super) fn spread(name: &str, variance: Expr, count: Expr, is_whole: bool) -> Expr {
    let (is_sample, is_root) = (!name.ends_with("_POP"), name.starts_with("STDDEV"));
    let label = format!("{name}_{}", if is_whole { "WHOLE" } else { "OF" });
    let kernel = move |input: &Input| {
        let (variance, count) = (input[0].doubles(), input[1].integers());
        input.output().null_where(|row| is_sample && count(row) < 2).doubles(|row| {
            let count = count(row) as f64;
            let variance = if is_sample { variance(row) * count / (count - 1.0) } else { variance(row) };
            let spread = if is_root { variance.sqrt() } else { variance };
            if is_whole { spread * (1.0 + NUDGE) } else { spread }
        })
    };
    Operation::new(label, Notation::Function, Type::Double, kernel).apply(vec![variance, count])
}

pub(super) fn joined(list: Expr, separator: Expr) -> Expr {
    let kernel = |input: &Input| {
        let (range, separator) = (input[0].ranges(), input[1].text());
        let texts = input[0].array.as_list::<i32>().values().as_string::<i32>();
        input.output().bytes(|row, out| {
            range(row).enumerate().try_for_each(|(position, element)| {
                append(out, if position == 0 { "" } else { separator(row) })?;
                append(out, texts.value(element))
            })
        })
    };
    Operation::new("LISTAGG", Notation::Function, Type::STRING, kernel).apply(vec![list, separator])
}

/// An interval's months, days and nanoseconds, in a type that no sum of them overflows.
pub(super) fn interval_parts(interval: &Expr) -> [Expr; 3] {
    [0, 1, 2].map(|part| {
        let kernel = move |input: &Input| {
            let intervals = input[0].array.as_primitive::<IntervalMonthDayNanoType>();
            let parts = |of: IntervalMonthDayNano| [of.months.into(), of.days.into(), i128::from(of.nanoseconds)];
            input.output().values(|row| Some(parts(intervals.value(input[0].index(row)))[part]), or_null)
        };
        Operation::new(format!("interval_part<{part}>"), Notation::Function, Type::Decimal(38, 0), kernel)
            .apply(vec![interval.clone()])
    })
}

pub(super) fn interval_of(parts: [Expr; 3]) -> Expr {
    let kernel = |input: &Input| {
        let [months, days, nanos] = [0, 1, 2].map(|part| input[part].unscaled());
        let interval = |row| {
            let (months, days) = (months(row).try_into().ok()?, days(row).try_into().ok()?);
            Some(IntervalMonthDayNano::new(months, days, nanos(row).try_into().ok()?))
        };
        input.output().values(interval, |_| Err(overflow("a SUM", &Type::INTERVAL).into()))
    };
    Operation::new("interval_of", Notation::Function, Type::INTERVAL, kernel).apply(parts.into())
}

pub(super) fn only_element(list: Expr, of: &Type) -> Expr {
    let kernel = |input: &Input| {
        let (range, is_valid) = (input[0].ranges(), input[0].validity());
        let only = |row| match range(row).len() {
            2.. if is_valid(row) => {
                Err(FaultKind::TooManyRows.with("a subquery that is a value has more than one row"))
            }
            length => Ok((length == 1 && is_valid(row)).then_some(range(row).start as u32)),
        };
        let elements: UInt32Array = (0..input.rows).map(only).collect::<Result<_, _>>()?;
        Ok(take(input[0].array.as_list::<i32>().values(), &elements, None)?)
    };
    Operation::new("SINGLE_VALUE", Notation::Function, of.clone(), kernel).apply(vec![list])
}

/// `counts` maps `ROW(value, frequency)` to a count, in order. `fractions` is a constant array, and so is each result.
pub(super) fn percentiles(counts: Expr, fractions: Expr) -> Expr {
    let kernel = |input: &Input| {
        let Entries { keys, values: counts, .. } = Entries::of(input[0].array);
        let (values, frequencies) = (keys.as_struct().column(0), keys.as_struct().column(1));
        let (values, frequencies) = (values.as_primitive::<Float64Type>(), frequencies.as_primitive::<Int64Type>());
        let weight =
            |entry| frequencies.value(entry) as f64 * f64::from(counts.as_primitive::<Int32Type>().value(entry));
        let fractions = input[1].array.as_list::<i32>().value(0);
        let fractions = fractions.as_primitive::<Float64Type>();
        if fractions.iter().any(|fraction| fraction.is_none_or(|fraction| !(0.0..=1.0).contains(&fraction))) {
            return Err(FaultKind::InvalidValue.with("the fraction in PERCENTILE must be from 0 to 1").into());
        }
        let (range, mut results) = (input[0].ranges(), Vec::new());
        for row in 0..input.rows {
            let ends: Vec<_> = range(row)
                .scan(0.0, |end, entry| {
                    *end += weight(entry);
                    Some(*end)
                })
                .collect();
            let at = |position: f64| {
                values.value(range(row).start + ends.partition_point(|end| *end <= position).min(ends.len() - 1))
            };
            results.extend(fractions.values().iter().map(|fraction| {
                let position = fraction * (ends.last()? - 1.0);
                let (low, high) = (at(position.floor()), at(position.ceil()));
                Some(if low == high { low } else { low + (high - low) * position.fract() })
            }));
        }
        let offsets = OffsetBuffer::from_repeated_length(fractions.len(), input.rows);
        let has_values = (0..input.rows).map(|row| !range(row).is_empty()).collect();
        nested::list(input.data_type, offsets, Arc::new(Float64Array::from(results)), Some(has_values))
    };
    Operation::new("PERCENTILE", Notation::Function, Type::array(Type::Double), kernel).apply(vec![counts, fractions])
}
