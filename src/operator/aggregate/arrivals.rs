//! The accumulator that keeps a group's values in order of arrival: for a list, or for its first or last value.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use arrow::array::{ArrayRef, ListArray};
use arrow::datatypes::DataType;

use super::accumulator::{Accumulator, required, weights_in};
use super::value::{Value, ValueCodec, offsets};
use super::{AggregateCall, AggregateKind};
use crate::error::Result;

pub struct Arrivals {
    codec: ValueCodec,
    call: AggregateCall,
    result: DataType,
    updating: bool,
    groups: Vec<Group>,
    clock: u64,
    entries: usize,
}

#[derive(Default)]
struct Group {
    by_time: BTreeMap<u64, Value>,
    /// The same entries, where a value must be looked up.
    by_value: BTreeSet<(Value, u64)>,
    /// Retractions that came before their rows.
    owed: BTreeMap<Value, i64>,
}

impl Group {
    fn earliest(&self, value: &Value) -> Option<u64> {
        self.by_value.range((value.clone(), 0)..).next().filter(|(found, _)| found == value).map(|(_, time)| *time)
    }

    fn owe(&mut self, value: Value, more: i64) {
        let owed = self.owed.remove(&value).unwrap_or(0) + more;
        self.owed.extend((owed > 0).then_some((value, owed)));
    }

    fn shown(&self, distinct: bool) -> impl DoubleEndedIterator<Item = &Value> + Clone {
        let shows = move |(time, value): &(&u64, &Value)| !distinct || self.earliest(value) == Some(**time);
        self.by_time.iter().filter(shows).map(|(_, value)| value)
    }
}

impl Arrivals {
    pub fn new(of: &DataType, call: &AggregateCall, result: &DataType, updating: bool) -> Result<Self> {
        let (codec, result) = (ValueCodec::new(of)?, result.clone());
        Ok(Arrivals { codec, call: *call, result, updating, groups: Vec::new(), clock: 0, entries: 0 })
    }
}

impl Accumulator for Arrivals {
    fn resize(&mut self, groups: usize) {
        self.groups.resize_with(groups, Group::default);
    }

    /// A retraction takes out the earliest of equal values, as in Flink.
    fn update(&mut self, groups: &[u32], values: Option<&ArrayRef>, weights: &[i64]) -> Result<()> {
        self.codec.each(required(values)?, weights, |row, value| {
            let group = &mut self.groups[groups[row] as usize];
            match (weights[row], group.earliest(&value)) {
                (..0, Some(time)) => {
                    group.by_time.remove(&time);
                    group.by_value.remove(&(value, time));
                    self.entries -= 1;
                }
                (weight, _) if weight < 0 || group.owed.contains_key(&value) => group.owe(value, -weight),
                (_, Some(_)) if !self.updating => {}
                _ => {
                    (self.clock, self.entries) = (self.clock + 1, self.entries + 1);
                    if self.updating || self.call.distinct {
                        group.by_value.insert((value.clone(), self.clock));
                    }
                    group.by_time.insert(self.clock, value);
                }
            }
        })
    }

    fn evaluate(&self, groups: &[u32]) -> Result<ArrayRef> {
        let groups = groups.iter().map(|group| self.groups[*group as usize].shown(self.call.distinct));
        match (self.call.kind, &self.result) {
            (AggregateKind::List, DataType::List(element)) => {
                let offsets = offsets(groups.clone().map(Iterator::count))?;
                let has_values = offsets.lengths().map(|length| length > 0).collect();
                let values = self.codec.decode(groups.flatten().map(Some))?;
                Ok(Arc::new(ListArray::try_new(element.clone(), offsets, values, Some(has_values))?))
            }
            (AggregateKind::First, _) => self.codec.decode(groups.map(|mut shown| shown.next())),
            _ => self.codec.decode(groups.map(|mut shown| shown.next_back())),
        }
    }

    fn clear(&mut self, group: u32) {
        self.entries -= std::mem::take(&mut self.groups[group as usize]).by_time.len();
    }

    fn settle(&mut self, group: u32) -> bool {
        let group = &self.groups[group as usize];
        group.by_time.is_empty() && group.owed.is_empty()
    }

    fn kept_values(&self) -> usize {
        self.entries
    }

    /// The values in their order, each with its weight.
    fn snapshot(&self, groups: &[u32]) -> Result<(Vec<u32>, Vec<ArrayRef>)> {
        let entries = groups.iter().flat_map(|owner| {
            let Group { by_time, owed, .. } = &self.groups[*owner as usize];
            let entries = by_time.values().map(|value| (value, 1)).chain(owed.iter().map(|(value, n)| (value, -n)));
            entries.map(|entry| (*owner, entry))
        });
        self.codec.counted(entries)
    }

    fn restore(&mut self, groups: &[u32], columns: &[ArrayRef]) -> Result<()> {
        self.update(groups, Some(&columns[0]), weights_in(&columns[1]))
    }
}
