//! Key groups: the units in which state is handed to workers.
//!
//! A key's group depends on its values alone, through a hash that must never change: a worker's stored state is that of its groups.

use arrow::array::{Array, ArrayRef, AsArray, UInt32Array};
use arrow::datatypes::DataType;
use xxhash_rust::xxh3::xxh3_64;

use crate::change::Changes;
use crate::error::{Error, Result};

/// How many groups there are, and so the most workers that a job can use.
pub const KEY_GROUPS: usize = 128;

const NULL_HASH: u64 = 0;

/// Each worker owns one run of groups.
pub fn owner(group: usize, workers: usize) -> usize {
    group * workers / KEY_GROUPS
}

/// The rows in each of `parts` parts, where a part is what one of that many workers owns. Order is kept.
pub fn partition(key: &[ArrayRef], rows: usize, parts: usize) -> Result<Vec<UInt32Array>> {
    let mut members = vec![Vec::with_capacity(rows / parts + 1); parts];
    for (row, hash) in hash_rows(key, rows)?.into_iter().enumerate() {
        let group = (hash >> 32) as usize % KEY_GROUPS;
        members[owner(group, parts)].push(row as u32);
    }
    Ok(members.into_iter().map(UInt32Array::from).collect())
}

/// The piece of `changes` for each worker.
pub fn split(changes: &Changes, key: &[usize], workers: usize) -> Result<Vec<Changes>> {
    if workers == 1 {
        return Ok(vec![changes.clone()]);
    }
    let parts = partition(&changes.columns(key), changes.len(), workers)?;
    parts
        .iter()
        .map(|rows| if rows.len() == changes.len() { Ok(changes.clone()) } else { changes.take(rows) })
        .collect()
}

fn combine(so_far: u64, next: u64) -> u64 {
    (so_far.rotate_left(23) ^ next).wrapping_mul(0x9E37_79B9_7F4A_7C15)
}

fn hash_rows(columns: &[ArrayRef], rows: usize) -> Result<Vec<u64>> {
    let mut hashes = vec![0; rows];
    for column in columns {
        hashes.iter_mut().zip(hash_values(column)?).for_each(|(hash, value)| *hash = combine(*hash, value));
    }
    Ok(hashes)
}

fn hash_values(array: &ArrayRef) -> Result<Vec<u64>> {
    let spans = |offsets: &[i32], hash: &dyn Fn(std::ops::Range<usize>) -> u64| -> Vec<u64> {
        offsets.windows(2).map(|ends| hash(ends[0] as usize..ends[1] as usize)).collect()
    };
    let sequences =
        |offsets: &[i32], elements: Vec<u64>| spans(offsets, &|span| elements[span].iter().copied().fold(1, combine));
    let mut hashes = match array.data_type() {
        DataType::Null => vec![NULL_HASH; array.len()],
        DataType::Boolean => array.as_boolean().values().iter().map(|value| xxh3_64(&[value.into()])).collect(),
        DataType::Utf8 => {
            let text = array.as_string::<i32>();
            spans(text.value_offsets(), &|span| xxh3_64(&text.value_data()[span]))
        }
        DataType::Binary => {
            let bytes = array.as_binary::<i32>();
            spans(bytes.value_offsets(), &|span| xxh3_64(&bytes.value_data()[span]))
        }
        DataType::Struct(_) => hash_rows(array.as_struct().columns(), array.len())?,
        DataType::List(_) => {
            let list = array.as_list::<i32>();
            sequences(list.value_offsets(), hash_values(list.values())?)
        }
        other => {
            let width = other.primitive_width().ok_or_else(|| Error::unsupported(format!("a key of type {other}")))?;
            let data = array.to_data();
            data.buffers()[0].chunks_exact(width).skip(data.offset()).take(array.len()).map(xxh3_64).collect()
        }
    };
    if let Some(nulls) = array.nulls() {
        hashes.iter_mut().zip(nulls).filter(|(_, valid)| !valid).for_each(|(hash, _)| *hash = NULL_HASH);
    }
    Ok(hashes)
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use arrow::array::{Int64Array, StringArray};

    use super::*;

    fn groups(key: &[ArrayRef]) -> Vec<usize> {
        let members = partition(key, key[0].len(), KEY_GROUPS).unwrap();
        (0..key[0].len() as u32).map(|row| members.iter().position(|m| m.values().contains(&row)).unwrap()).collect()
    }

    #[test]
    fn groups_never_change() {
        let numbers: ArrayRef = Arc::new(Int64Array::from(vec![Some(0), Some(1), Some(-7), None]));
        let words: ArrayRef = Arc::new(StringArray::from(vec![Some(""), Some("north"), None, Some("é")]));
        assert_eq!(groups(std::slice::from_ref(&numbers)), [46, 8, 101, 0]);
        assert_eq!(groups(&[numbers, words]), [71, 90, 39, 35]);
    }

    #[test]
    fn sequential_keys_spread_evenly_and_slices_agree() {
        let keys: ArrayRef = Arc::new(Int64Array::from_iter_values(0..12_000));
        let parts = partition(std::slice::from_ref(&keys), keys.len(), 3).unwrap();
        assert!(parts.iter().all(|part| (3700..4300).contains(&part.len())));
        assert_eq!(groups(&[keys.slice(5, 20)]), groups(&[keys.slice(0, 25)])[5..]);
    }
}
