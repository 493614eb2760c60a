//! The rows of one partition that are, or may come to be, among its best.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry::{Occupied, Vacant};
use std::sync::Arc;

use super::{Ranking, TopSpec};

/// A row's sort key and then the row itself, as arrow-row bytes.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Entry {
    bytes: Arc<[u8]>,
    key_length: usize,
}

impl Entry {
    pub fn new(key: &[u8], row: &[u8]) -> Self {
        let mut bytes: Arc<[u8]> = std::iter::repeat_n(0, key.len() + row.len()).collect();
        if let Some((own_key, own_row)) = Arc::get_mut(&mut bytes).map(|bytes| bytes.split_at_mut(key.len())) {
            own_key.copy_from_slice(key);
            own_row.copy_from_slice(row);
        }
        Entry { bytes, key_length: key.len() }
    }

    pub fn key(&self) -> &[u8] {
        &self.bytes[..self.key_length]
    }

    pub fn row(&self) -> &[u8] {
        &self.bytes[self.key_length..]
    }
}

pub enum Partition {
    /// A row that has been beaten never returns. The first `ranked` are in order, and the rest have come since.
    Appending { rows: Vec<Entry>, ranked: usize, is_full: bool },
    /// Every row, with its count: less than none where a retraction came first.
    Updating(BTreeMap<Entry, i64>),
}

/// The rows that rank high enough, each with its rank. `rows` are in order.
fn best<'a>(rows: impl Iterator<Item = &'a Entry>, spec: &TopSpec) -> impl Iterator<Item = (&'a Entry, u64)> {
    let ranked = rows.zip(1..).scan((None, 0), |(previous, rank), (entry, position)| {
        let is_tied = previous.replace(entry.key()) == Some(entry.key());
        *rank = match spec.ranking {
            Ranking::RowNumber => position,
            _ if is_tied => *rank,
            Ranking::Rank => position,
            Ranking::DenseRank => *rank + 1,
        };
        Some((entry, *rank))
    });
    ranked.take_while(|(_, rank)| rank <= spec.ranks.end())
}

impl Partition {
    pub fn new(updating: bool) -> Self {
        match updating {
            true => Partition::Updating(BTreeMap::new()),
            false => Partition::Appending { rows: Vec::new(), ranked: 0, is_full: false },
        }
    }

    pub fn len(&self) -> usize {
        match self {
            Partition::Appending { rows, .. } => rows.len(),
            Partition::Updating(rows) => rows.len(),
        }
    }

    /// Whether a row with this sort key could make a difference.
    pub fn admits(&self, key: &[u8], spec: &TopSpec) -> bool {
        let Partition::Appending { rows, ranked, is_full: true } = self else { return true };
        let takes_ties = spec.later_wins || spec.ranking != Ranking::RowNumber;
        key.cmp(rows[ranked - 1].key()).then(takes_ties.cmp(&false).reverse()).is_lt()
    }

    pub fn add(&mut self, key: &[u8], row: &[u8], weight: i64, spec: &TopSpec) {
        match self {
            Partition::Appending { rows, ranked, is_full } if spec.has_one_row() => {
                rows.clear();
                rows.reserve_exact(1);
                rows.push(Entry::new(key, row));
                (*ranked, *is_full) = (1, true);
            }
            Partition::Appending { rows, ranked, .. } => {
                rows.push(Entry::new(key, row));
                if rows.len() > 2 * *ranked + 16 {
                    self.settle(spec);
                }
            }
            Partition::Updating(rows) => match rows.entry(Entry::new(key, row)) {
                Vacant(entry) => drop(entry.insert(weight)),
                Occupied(entry) if entry.get() + weight == 0 => drop(entry.remove()),
                Occupied(mut entry) => *entry.get_mut() += weight,
            },
        }
    }

    /// Ranks the rows that have come, and forgets those that are beaten. Of tied rows, the earlier ranks higher.
    pub fn settle(&mut self, spec: &TopSpec) {
        let Partition::Appending { rows, ranked, is_full } = self else { return };
        rows.sort_by(|a, b| a.key().cmp(b.key()));
        let (kept, last_rank) = best(rows.iter(), spec).fold((0, 0), |(kept, _), (_, rank)| (kept + 1, rank));
        rows.truncate(kept);
        let taken = if spec.ranking == Ranking::DenseRank { last_rank } else { kept as u64 };
        (*ranked, *is_full) = (kept, kept > 0 && taken >= *spec.ranks.end());
    }

    /// The rows that show, each with its rank. It must have been settled.
    pub fn shown(&self, spec: &TopSpec) -> Vec<(Entry, u64)> {
        let copies = self.entries().flat_map(|(entry, count)| std::iter::repeat_n(entry, count.max(0) as usize));
        let shown = best(copies, spec).filter(|(_, rank)| spec.ranks.contains(rank));
        shown.map(|(entry, rank)| (entry.clone(), if spec.is_numbered { rank } else { 1 })).collect()
    }

    /// In order, each with its count.
    pub fn entries(&self) -> impl Iterator<Item = (&Entry, i64)> {
        let (appending, updating) = match self {
            Partition::Appending { rows, .. } => (rows.as_slice(), None),
            Partition::Updating(rows) => (&[][..], Some(rows)),
        };
        let counted = updating.into_iter().flatten().map(|(entry, count)| (entry, *count));
        appending.iter().map(|entry| (entry, 1)).chain(counted)
    }
}
