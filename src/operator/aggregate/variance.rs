//! The variance, from sums that take changes in any order.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, Float64Array, Int64Array};
use arrow::datatypes::Float64Type;

use super::accumulator::{Accumulator, required, weights_in};
use crate::error::Result;

#[derive(Default)]
pub struct Moments(Vec<Group>);

/// The sums are of distances from the group's first value. Sums of large values would lose a small spread.
#[derive(Clone, Copy, Default, PartialEq)]
struct Group {
    count: i64,
    origin: f64,
    sum: f64,
    squares: f64,
}

impl Accumulator for Moments {
    fn resize(&mut self, groups: usize) {
        self.0.resize(groups, Group::default());
    }

    fn update(&mut self, groups: &[u32], values: Option<&ArrayRef>, weights: &[i64]) -> Result<()> {
        let rows = groups.iter().zip(required(values)?.as_primitive::<Float64Type>().values()).zip(weights);
        for ((group, value), weight) in rows.filter(|(_, weight)| **weight != 0) {
            let group = &mut self.0[*group as usize];
            if (group.count, group.sum, group.squares) == (0, 0.0, 0.0) {
                group.origin = *value;
            }
            let distance = value - group.origin;
            group.count += weight;
            group.sum += *weight as f64 * distance;
            group.squares += *weight as f64 * distance * distance;
        }
        Ok(())
    }

    fn evaluate(&self, groups: &[u32]) -> Result<ArrayRef> {
        let variance = |group: &u32| {
            let Group { count, sum, squares, .. } = self.0[*group as usize];
            let spread = (squares - sum * sum / count as f64) / count as f64;
            (count > 0).then_some(if spread < 0.0 { 0.0 } else { spread })
        };
        Ok(Arc::new(groups.iter().map(variance).collect::<Float64Array>()))
    }

    fn clear(&mut self, group: u32) {
        self.0[group as usize] = Group::default();
    }

    fn settle(&mut self, group: u32) -> bool {
        let group = &mut self.0[group as usize];
        if group.count == 0 {
            *group = Group::default(); // What is left is rounding error.
        }
        group.count == 0
    }

    fn snapshot(&self, groups: &[u32]) -> Result<(Vec<u32>, Vec<ArrayRef>)> {
        let each = || groups.iter().map(|group| self.0[*group as usize]);
        let column = |part: fn(Group) -> f64| Arc::new(Float64Array::from_iter_values(each().map(part))) as ArrayRef;
        let counts = Arc::new(Int64Array::from_iter_values(each().map(|group| group.count)));
        let columns = vec![counts, column(|g| g.origin), column(|g| g.sum), column(|g| g.squares)];
        Ok((groups.to_vec(), columns))
    }

    fn restore(&mut self, groups: &[u32], columns: &[ArrayRef]) -> Result<()> {
        for (row, (group, count)) in groups.iter().zip(weights_in(&columns[0])).enumerate() {
            let [origin, sum, squares] = [1, 2, 3].map(|at| columns[at].as_primitive::<Float64Type>().value(row));
            self.0[*group as usize] = Group { count: *count, origin, sum, squares };
        }
        Ok(())
    }
}
