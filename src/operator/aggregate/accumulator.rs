//! An accumulator holds one aggregate for every group, in flat vectors. Here are those that add up.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, Int64Array, PrimitiveArray};
use arrow::compute::concat;
use arrow::datatypes::{
    ArrowNativeTypeOp, ArrowPrimitiveType, DataType, Decimal128Type, Decimal256Type, Float64Type, Int64Type,
};

use super::arrivals::Arrivals;
use super::distinct::Distinct;
use super::ordered::{Counted, Extreme};
use super::variance::Moments;
use super::{AggregateCall, AggregateKind};
use crate::error::{Code, Error, Result};

pub trait Accumulator: Send {
    fn resize(&mut self, groups: usize);

    /// Adds each value to its group `weight` times: 1, -1 to take it back, or 0 for a NULL or a row that is filtered.
    fn update(&mut self, groups: &[u32], values: Option<&ArrayRef>, weights: &[i64]) -> Result<()>;

    fn evaluate(&self, groups: &[u32]) -> Result<ArrayRef>;

    /// As [`Accumulator::update`], and returns the result of each row's group just after each row that `shows`.
    fn run(&mut self, groups: &[u32], values: Option<&ArrayRef>, weights: &[i64], shows: &[bool]) -> Result<ArrayRef> {
        run_in_pieces(self, groups, values, weights, shows)
    }

    fn clear(&mut self, group: u32);

    /// Called when an epoch has changed the group. Returns whether it is as if the group had never had a row.
    fn settle(&mut self, group: u32) -> bool;

    /// How many values it holds, beyond a fixed number for each group.
    fn kept_values(&self) -> usize {
        0
    }

    /// Rows of state for `groups`: the group that owns each, and their columns.
    fn snapshot(&self, groups: &[u32]) -> Result<(Vec<u32>, Vec<ArrayRef>)>;

    fn restore(&mut self, groups: &[u32], columns: &[ArrayRef]) -> Result<()>;
}

/// The last row must show.
pub fn run_in_pieces<A: Accumulator + ?Sized>(
    accumulator: &mut A,
    groups: &[u32],
    values: Option<&ArrayRef>,
    weights: &[i64],
    shows: &[bool],
) -> Result<ArrayRef> {
    let (mut results, mut start) = (vec![accumulator.evaluate(&[])?], 0);
    for end in (1..=shows.len()).filter(|end| shows[end - 1]) {
        let values = values.map(|values| values.slice(start, end - start));
        accumulator.update(&groups[start..end], values.as_ref(), &weights[start..end])?;
        results.push(accumulator.evaluate(&groups[end - 1..end])?);
        start = end;
    }
    Ok(concat(&results.iter().map(AsRef::as_ref).collect::<Vec<_>>())?)
}

fn count() -> Box<dyn Accumulator> {
    Box::new(Count(Vec::new()))
}

pub fn create(
    call: &AggregateCall,
    argument: Option<&DataType>,
    result: &DataType,
    updating: bool,
) -> Result<Box<dyn Accumulator>> {
    use AggregateKind::*;
    let Some(argument) = argument else { return Ok(count()) };
    let plain: Box<dyn Accumulator> = match (call.kind, result) {
        (Count, _) => count(),
        (Sum, DataType::Int64) => self::Sum::<Int64Type>::boxed(result),
        (Sum, DataType::Float64) => self::Sum::<Float64Type>::boxed(result),
        (Sum, DataType::Decimal128(..)) => self::Sum::<Decimal128Type>::boxed(result),
        (Sum, DataType::Decimal256(..)) => self::Sum::<Decimal256Type>::boxed(result),
        (Sum, other) => return Err(Error::unsupported(format!("SUM of {other}"))),
        (Variance, _) => Box::<Moments>::default(),
        (Collect, _) => Box::new(Counted::new(argument, Collect, result)?),
        (Min | Max | First | Last, _) if !updating => return Ok(Box::new(Extreme::new(result, call.kind)?)),
        (Min | Max, _) => return Ok(Box::new(Counted::new(result, call.kind, result)?)),
        (First | Last | List, _) => return Ok(Box::new(Arrivals::new(argument, call, result, updating)?)),
    };
    Ok(if call.distinct { Box::new(Distinct::new(argument, plain)?) } else { plain })
}

pub fn required(values: Option<&ArrayRef>) -> Result<&ArrayRef> {
    values.ok_or_else(|| Code::Internal.with("an aggregate has no argument"))
}

pub fn weights_in(column: &ArrayRef) -> &[i64] {
    column.as_primitive::<Int64Type>().values()
}

struct Count(Vec<i64>);

impl Accumulator for Count {
    fn resize(&mut self, groups: usize) {
        self.0.resize(groups, 0);
    }

    fn update(&mut self, groups: &[u32], _: Option<&ArrayRef>, weights: &[i64]) -> Result<()> {
        groups.iter().zip(weights).for_each(|(group, weight)| self.0[*group as usize] += weight);
        Ok(())
    }

    fn evaluate(&self, groups: &[u32]) -> Result<ArrayRef> {
        Ok(Arc::new(Int64Array::from_iter_values(groups.iter().map(|group| self.0[*group as usize]))))
    }

    fn run(&mut self, groups: &[u32], _: Option<&ArrayRef>, weights: &[i64], shows: &[bool]) -> Result<ArrayRef> {
        let counts = groups.iter().zip(weights).zip(shows).filter_map(|((group, weight), shows)| {
            self.0[*group as usize] += weight;
            shows.then_some(self.0[*group as usize])
        });
        Ok(Arc::new(Int64Array::from(counts.collect::<Vec<_>>())))
    }

    fn clear(&mut self, group: u32) {
        self.0[group as usize] = 0;
    }

    fn settle(&mut self, group: u32) -> bool {
        self.0[group as usize] == 0
    }

    fn snapshot(&self, groups: &[u32]) -> Result<(Vec<u32>, Vec<ArrayRef>)> {
        Ok((groups.to_vec(), vec![self.evaluate(groups)?]))
    }

    fn restore(&mut self, groups: &[u32], columns: &[ArrayRef]) -> Result<()> {
        self.update(groups, None, weights_in(&columns[0]))
    }
}

/// The planner widens the argument so that this cannot wrap, and checks the result against Flink's type.
struct Sum<T: ArrowPrimitiveType> {
    result: DataType,
    sums: Vec<T::Native>,
    /// Of values that are not NULL. The sum of none is NULL.
    counts: Count,
}

impl<T: ArrowPrimitiveType> Sum<T> {
    fn boxed(result: &DataType) -> Box<dyn Accumulator> {
        Box::new(Sum::<T> { result: result.clone(), sums: Vec::new(), counts: Count(Vec::new()) })
    }

    #[inline]
    fn add(&mut self, group: u32, value: T::Native, weight: i64) {
        let sum = &mut self.sums[group as usize];
        match weight {
            0 => {}
            1.. => *sum = sum.add_wrapping(value),
            _ => *sum = sum.sub_wrapping(value),
        }
    }

    fn sums(&self, groups: &[u32], keep: impl Fn(i64) -> bool) -> ArrayRef {
        let sum = |group: &u32| keep(self.counts.0[*group as usize]).then(|| self.sums[*group as usize]);
        Arc::new(groups.iter().map(sum).collect::<PrimitiveArray<T>>().with_data_type(self.result.clone()))
    }
}

impl<T: ArrowPrimitiveType> Accumulator for Sum<T> {
    fn resize(&mut self, groups: usize) {
        self.sums.resize(groups, T::Native::ZERO);
        self.counts.resize(groups);
    }

    fn update(&mut self, groups: &[u32], values: Option<&ArrayRef>, weights: &[i64]) -> Result<()> {
        for ((group, value), weight) in groups.iter().zip(required(values)?.as_primitive::<T>().values()).zip(weights) {
            self.add(*group, *value, *weight);
        }
        self.counts.update(groups, None, weights)
    }

    fn evaluate(&self, groups: &[u32]) -> Result<ArrayRef> {
        Ok(self.sums(groups, |count| count > 0))
    }

    fn run(&mut self, groups: &[u32], values: Option<&ArrayRef>, weights: &[i64], shows: &[bool]) -> Result<ArrayRef> {
        let mut sums = Vec::new();
        for (row, (&group, value)) in groups.iter().zip(required(values)?.as_primitive::<T>().values()).enumerate() {
            self.add(group, *value, weights[row]);
            self.counts.0[group as usize] += weights[row];
            let has_values = !self.settle(group);
            sums.extend(shows[row].then(|| has_values.then(|| self.sums[group as usize])));
        }
        Ok(Arc::new(PrimitiveArray::<T>::from_iter(sums).with_data_type(self.result.clone())))
    }

    fn clear(&mut self, group: u32) {
        self.sums[group as usize] = T::Native::ZERO;
        self.counts.clear(group);
    }

    fn settle(&mut self, group: u32) -> bool {
        let (no_values, sum) = (self.counts.settle(group), &mut self.sums[group as usize]);
        if no_values && self.result.is_floating() {
            *sum = T::Native::ZERO; // What is left is rounding error.
        }
        no_values && sum.is_zero()
    }

    fn snapshot(&self, groups: &[u32]) -> Result<(Vec<u32>, Vec<ArrayRef>)> {
        Ok((groups.to_vec(), vec![self.sums(groups, |_| true), self.counts.evaluate(groups)?]))
    }

    fn restore(&mut self, groups: &[u32], columns: &[ArrayRef]) -> Result<()> {
        let sums = columns[0].as_primitive::<T>().values();
        groups.iter().zip(sums).for_each(|(group, sum)| self.sums[*group as usize] = *sum);
        self.counts.restore(groups, &columns[1..])
    }
}
