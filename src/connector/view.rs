//! Follows a materialized view: its rows, and then what has changed since the reader last looked.
//!
//! A job reads a view that only appends as it would a topic, with row ids for offsets. Its checkpoint waits until the
//! view's own has those rows, so no restart gives them other ids. A view that updates is read anew after a restart,
//! and the job's `Mirror` takes back what it had read before.

use std::sync::Arc;
use std::thread::Thread;

use arrow::array::{RecordBatch, new_null_array};
use arrow::datatypes::SchemaRef;

use super::{Changelog, Fetched, ReadContext, Reader, Reading, Scan, ScanColumn, Source, Split};
use crate::change::{Changes, Op, batch};
use crate::error::{Code, Error, Result};
use crate::view::{Contents, MaterializedView, Snapshot};

#[derive(Debug, Clone)]
pub struct ViewSource {
    pub view: Arc<MaterializedView>,
    pub is_mirrored: bool,
}

struct ViewReader {
    source: ViewSource,
    columns: Vec<usize>,
    schema: SchemaRef,
    /// One, for the reader that has the rows. Its `cluster_id` is that of the contents, once it has read them.
    splits: Vec<Split>,
    thread: Option<Arc<Thread>>,
    /// What it has given.
    seen: Option<Arc<Snapshot>>,
}

impl ViewSource {
    fn went_back(&self) -> Error {
        Code::Unavailable.with(format!("materialized view \"{}\" has gone back to a checkpoint", self.view.name))
    }
}

impl Source for ViewSource {
    fn name(&self) -> String {
        format!("materialized view {} of job {}", self.view.name, self.view.job)
    }

    fn changelog(&self) -> Changelog {
        if self.view.shape.is_updating { Changelog::Retract } else { Changelog::Append }
    }

    fn open(&self, scan: &Scan, context: &ReadContext, stored: Option<&[Split]>) -> Result<Vec<Box<dyn Reader>>> {
        let position = |column: &ScanColumn| if let ScanColumn::Physical(at, _) = column { Some(*at) } else { None };
        let stored = stored.and_then(<[Split]>::first).filter(|_| !self.view.shape.is_updating);
        let mut splits = vec![Split {
            topic: self.view.name.clone(),
            partition: 0,
            cluster_id: None,
            next: stored.map_or(0, |split| split.next),
            end: Split::UNBOUNDED,
            watermark: None,
        }];
        let reader = |_| {
            Box::new(ViewReader {
                source: self.clone(),
                columns: scan.columns.iter().filter_map(position).collect(),
                schema: scan.schema.clone(),
                splits: std::mem::take(&mut splits),
                thread: None,
                seen: None,
            }) as _
        };
        Ok((0..context.readers).map(reader).collect())
    }

    fn lag(&self, splits: &[Split]) -> Result<Vec<i64>> {
        let end = self.view.shown()?.ok_or_else(|| self.went_back())?.contents.snapshot().next_id() as i64;
        Ok(splits.iter().map(|split| (end - split.next).max(0)).collect())
    }

    fn is_lasting(&self, splits: &[Split]) -> Result<bool> {
        let ([Split { cluster_id: Some(read), next, .. }], false) = (splits, self.view.shape.is_updating) else {
            return Ok(true);
        };
        let shown = self.view.shown().ok().flatten().filter(|shown| shown.contents.id == *read);
        let contents = shown.ok_or_else(|| self.went_back())?.contents;
        let is_lasting = *next as u64 <= contents.stored();
        if !is_lasting {
            contents.checkpoint_wanted.notify_one();
        }
        Ok(is_lasting)
    }
}

impl ViewReader {
    fn give(&self, batches: Vec<RecordBatch>, kind: impl Fn(RecordBatch) -> Changes, out: &mut Reading) -> Result<()> {
        for rows in batches.into_iter().filter(|rows| rows.num_rows() > 0) {
            let changes = kind(batch(&self.schema, rows.columns().to_vec(), rows.num_rows())?);
            out.counts.rows_in += changes.len() as u64;
            out.batches.push(Fetched { splits: vec![0; changes.len()], changes });
        }
        Ok(())
    }

    /// Turns to contents that it has not read yet.
    fn begin(&mut self, contents: &Contents, out: &mut Reading) -> Result<()> {
        match (self.seen.as_ref(), self.source.view.shape.is_updating) {
            (Some(_), false) => return Err(self.source.went_back()),
            (Some(seen), true) => {
                self.give(seen.rows_from(0, &self.columns)?, Changes::deletes, out)?;
                (self.splits[0].next, self.seen) = (0, None);
            }
            (None, _) if self.splits[0].next as u64 > contents.snapshot().next_id() => {
                let name = &self.source.view.name;
                return Err(Code::Damaged.with(format!("materialized view \"{name}\" has lost rows that were read")));
            }
            (None, _) if self.source.is_mirrored => {
                let nulls = self.schema.fields().iter().map(|field| new_null_array(field.data_type(), 1));
                let (rows, ops) = (batch(&self.schema, nulls.collect(), 1)?, Some(vec![Op::UpdateBefore]));
                out.batches.push(Fetched { splits: vec![0], changes: Changes { rows, ops } });
            }
            (None, _) => {}
        }
        self.splits[0].cluster_id = Some(contents.id.clone());
        Ok(())
    }
}

impl Reader for ViewReader {
    /// It gives whole epochs, so that what is made of them never shows half of one.
    fn read(&mut self, out: &mut Reading) -> Result<()> {
        if self.splits.is_empty() {
            out.is_finished = true;
            return Ok(());
        }
        let view = &self.source.view;
        let thread = self.thread.get_or_insert_with(|| {
            let thread = Arc::new(std::thread::current());
            view.waiters.add(&thread);
            thread
        });
        let Some(shown) = view.shown()? else { return Ok(()) };
        if self.splits[0].cluster_id.as_ref() != Some(&shown.contents.id) {
            shown.contents.waiters.add(thread);
            self.begin(&shown.contents, out)?;
        }
        let latest = shown.contents.snapshot();
        out.is_finished = shown.is_final;
        match &self.seen {
            Some(seen) if Arc::ptr_eq(seen, &latest) => return Ok(()),
            Some(seen) if self.source.view.shape.is_updating => {
                self.give(seen.removed_in(&latest, &self.columns)?, Changes::deletes, out)?;
            }
            _ => {}
        }
        self.give(latest.rows_from(self.splits[0].next as u64, &self.columns)?, Changes::inserts, out)?;
        (self.splits[0].next, self.seen, out.has_advanced) = (latest.next_id() as i64, Some(latest), true);
        Ok(())
    }

    fn splits(&mut self) -> &mut [Split] {
        &mut self.splits
    }

    fn has_read_past(&self) -> bool {
        self.seen.is_some()
    }
}
