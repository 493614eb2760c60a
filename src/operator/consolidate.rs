//! Reduces an epoch's changes to their net effect, whatever order they came in. It keeps nothing between epochs.

use std::iter::repeat_n;

use arrow::datatypes::SchemaRef;

use super::{Close, Operator, Output, emit_encoded};
use crate::change::{Changes, Op};
use crate::error::Result;
use crate::state::{KeyTable, RowCodec};

pub struct Consolidate {
    schema: SchemaRef,
    codec: RowCodec,
    /// The columns by which a retraction finds its row.
    identity: Vec<usize>,
    identities: KeyTable,
    /// A key that loses one row and gains another is updated, and so is never missing from a sink.
    key: Vec<usize>,
    keys: KeyTable,
    /// By identity.
    entries: Vec<Entry>,
}

#[derive(Default)]
struct Entry {
    row: Box<[u8]>,
    key: u32,
    count: i64,
}

impl Consolidate {
    pub fn new(schema: &SchemaRef, identity: &[usize], key: &[usize]) -> Result<Self> {
        Ok(Consolidate {
            schema: schema.clone(),
            codec: RowCodec::for_schema(schema)?,
            identity: identity.to_vec(),
            identities: KeyTable::new(RowCodec::for_columns(schema, identity)?),
            key: key.to_vec(),
            keys: KeyTable::new(RowCodec::for_columns(schema, key)?),
            entries: Vec::new(),
        })
    }
}

impl Operator for Consolidate {
    fn push(&mut self, _: usize, changes: Changes, _: &mut Output) -> Result<()> {
        let slots = self.identities.intern(&changes.columns(&self.identity), changes.len())?;
        let keys = self.keys.intern(&changes.columns(&self.key), changes.len())?;
        let encoded = self.codec.encode(changes.rows.columns(), changes.len())?;
        self.entries.resize_with(self.identities.slot_count(), Entry::default);
        for (row, (slot, key)) in slots.iter().zip(keys).enumerate() {
            let (entry, op) = (&mut self.entries[*slot as usize], changes.op(row));
            if op.adds() || entry.count == 0 {
                (entry.row, entry.key) = (encoded.row(row).data().into(), key);
            }
            entry.count += op.sign();
        }
        for slot in slots.into_iter().filter(|slot| self.entries[*slot as usize].count == 0) {
            self.identities.remove(slot);
        }
        Ok(())
    }

    fn close_epoch(&mut self, _: &mut Close, out: &mut Output) -> Result<()> {
        let mut entries = std::mem::take(&mut self.entries);
        entries.retain(|entry| entry.count != 0);
        entries.sort_by_key(|entry| (entry.key, entry.count > 0));
        let steps = entries.chunk_by(|a, b| a.key == b.key).flat_map(|of_key| {
            let updated = of_key[0].count < 0 && of_key[of_key.len() - 1].count > 0;
            let (lose, gain) = if updated { (Op::UpdateBefore, Op::UpdateAfter) } else { (Op::Delete, Op::Insert) };
            of_key.iter().flat_map(move |entry| {
                repeat_n((if entry.count < 0 { lose } else { gain }, &*entry.row), entry.count.unsigned_abs() as usize)
            })
        });
        self.identities.clear();
        self.keys.clear();
        emit_encoded(&self.codec, &self.schema, steps, out)
    }
}
