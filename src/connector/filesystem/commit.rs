//! Writes rows to hidden files, and then moves those into place.
//!
//! A job's commit is a numbered record of the moves, written only if that number is free. Whoever comes after a crash
//! takes the next number, which fences the earlier writer, and finishes the moves of the last record.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Instant;

use bytes::Bytes;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::runtime::Handle;
use uuid::Uuid;

use super::encode::Piece;
use super::success::Progress;
use super::{FileFormat, FileTable};
use crate::change::Changes;
use crate::connector::{GiveUp, Marker, Publisher, Writer};
use crate::drill;
use crate::error::{Code, Result};
use crate::store::Store;

const HIDDEN: &str = ".rillway";
const RECORD: &str = "commit-";
/// For all folders together.
const MAX_BUFFERED_BYTES: usize = 64 << 20;

#[derive(Default, Serialize, Deserialize)]
struct Commit {
    marker: Option<Marker>,
    /// Each hidden file's name, and the folder that it goes to.
    moves: Vec<(String, String)>,
    success_files: Vec<String>,
    progress: Progress,
}

#[derive(Default)]
struct Buffer {
    pieces: Vec<Bytes>,
    bytes: usize,
}

pub struct Committer {
    table: Arc<FileTable>,
    runtime: Handle,
    id: String,
    /// That of the last record. Without checkpoints there are none.
    number: Option<u64>,
    next: Commit,
    buffers: BTreeMap<String, Buffer>,
    buffered_bytes: usize,
    /// What the next commit adds to `progress`, which other workers may share.
    dues: BTreeMap<String, i64>,
    watermarks: Vec<((usize, usize), i64)>,
    progress: Arc<Mutex<Progress>>,
    last_commit: Instant,
}

fn record_name(number: u64) -> String {
    format!("{RECORD}{number:020}")
}

async fn last_number(hidden: &Store) -> Result<Option<u64>> {
    Ok(hidden.list().await?.iter().filter_map(|name| name.strip_prefix(RECORD)?.parse().ok()).max())
}

impl Committer {
    pub fn direct(table: &Arc<FileTable>, progress: &Arc<Mutex<Progress>>) -> Self {
        Committer {
            table: table.clone(),
            runtime: Handle::current(),
            id: Uuid::new_v4().simple().to_string(),
            number: None,
            next: Commit::default(),
            buffers: BTreeMap::new(),
            buffered_bytes: 0,
            dues: BTreeMap::new(),
            watermarks: Vec::new(),
            progress: progress.clone(),
            last_commit: Instant::now(),
        }
    }

    pub fn recover(table: &Arc<FileTable>, id: &str) -> Result<Self> {
        let mut own = Committer::direct(table, &Arc::default());
        (own.id, own.number) = (id.to_owned(), Some(0));
        let (hidden, runtime) = (own.hidden(), own.runtime.clone());
        let earlier = runtime.block_on(hidden.list())?;
        if let Some(number) = runtime.block_on(last_number(&hidden))? {
            (own.number, own.next) = (Some(number), runtime.block_on(hidden.read_json(&record_name(number)))?);
            *own.progress.lock() = own.next.progress.clone();
        }
        runtime.block_on(own.commit())?;
        // Only what was there before, since a later owner may have begun to write.
        earlier.iter().try_for_each(|name| runtime.block_on(hidden.remove(name)))?;
        Ok(own)
    }

    fn hidden(&self) -> Store {
        self.table.folder.folder(HIDDEN).folder(&self.id)
    }

    fn write_out(&mut self, folder: &str) -> Result<()> {
        let Some(Buffer { pieces, bytes }) = self.buffers.remove(folder) else { return Ok(()) };
        let name = format!("part-{}-{}", chrono::Utc::now().format("%Y%m%dT%H%M%S%6f"), Uuid::new_v4().simple());
        self.buffered_bytes -= bytes;
        let (name, pieces) = match &self.table.format {
            FileFormat::Lines(_) => (name, pieces),
            FileFormat::Parquet(parquet) => (name + ".parquet", vec![parquet.file(&pieces)?.into()]),
        };
        self.runtime.block_on(self.table.folder.write_file(&format!("{HIDDEN}/{}/{name}", self.id), pieces))?;
        self.next.moves.push((name, folder.to_owned()));
        Ok(())
    }

    async fn commit(&mut self) -> Result<()> {
        let (hidden, folder) = (self.hidden(), &self.table.folder);
        if let Some(last) = self.number {
            // Old records are removed, so a free number may still be a stale one.
            let is_own = hidden.create_json(&record_name(last + 1), &self.next).await?;
            if !is_own || last_number(&hidden).await? != Some(last + 1) {
                return Err(Code::Unavailable.with(format!("another server has written to {}", hidden.url())));
            }
            self.number = Some(last + 1);
            hidden.remove(&record_name(last)).await?;
        }
        for (name, to) in std::mem::take(&mut self.next.moves) {
            drill::step("file-committed");
            folder.move_file(&format!("{HIDDEN}/{}/{name}", self.id), &format!("{to}{name}")).await?;
        }
        for path in std::mem::take(&mut self.next.success_files) {
            folder.write_file(&path, Vec::new()).await?;
        }
        Ok(())
    }

    /// Adds what has been written to the progress, and takes the success files that are then due.
    fn note_progress(&mut self) {
        let Some(trigger) = &self.table.trigger else { return };
        let mut progress = self.progress.lock();
        std::mem::take(&mut self.dues).into_iter().for_each(|(folder, due)| progress.note_rows(folder, due));
        self.watermarks.drain(..).for_each(|(place, watermark)| progress.note_watermark(place, watermark));
        self.next.success_files = progress.take_due(trigger);
        self.next.progress = progress.clone();
    }
}

impl Writer for Committer {
    fn write(&mut self, changes: &Changes, _: GiveUp) -> Result<()> {
        let (folder, lines, due) = match Piece::of(&changes.rows) {
            Piece::Lines { folder, lines, due } => (folder, lines, due),
            Piece::Watermark { place, watermark } => {
                self.watermarks.push((place, watermark));
                return Ok(());
            }
        };
        if self.table.trigger.is_some() {
            self.dues.entry(folder.clone()).or_insert(due);
        }
        let buffer = self.buffers.entry(folder.clone()).or_default();
        (buffer.bytes, self.buffered_bytes) = (buffer.bytes + lines.len(), self.buffered_bytes + lines.len());
        buffer.pieces.push(lines);
        if buffer.bytes >= self.table.file_size {
            self.write_out(&folder)?;
        }
        while self.buffered_bytes > MAX_BUFFERED_BYTES
            && let Some((largest, _)) = self.buffers.iter().max_by_key(|(_, buffer)| buffer.bytes)
        {
            self.write_out(&largest.clone())?;
        }
        Ok(())
    }

    fn check(&mut self) -> Result<()> {
        if self.last_commit.elapsed() >= self.table.rollover { self.flush(&|| false) } else { Ok(()) }
    }

    fn flush(&mut self, _: GiveUp) -> Result<()> {
        while let Some(folder) = self.buffers.keys().next().cloned() {
            self.write_out(&folder)?;
        }
        drill::step("files-written");
        let runtime = self.runtime.clone();
        if self.number.is_none() {
            // Another worker may write a success file as soon as it sees this one's progress.
            runtime.block_on(self.commit())?;
        }
        self.note_progress();
        self.last_commit = Instant::now();
        runtime.block_on(self.commit())
    }
}

impl Publisher for Committer {
    fn mark(&mut self, marker: Marker, _: GiveUp) -> Result<()> {
        self.next.marker = Some(marker);
        Ok(())
    }

    fn last_marker(&mut self, _: GiveUp) -> Result<Option<Marker>> {
        Ok(self.next.marker)
    }
}

/// Without a record, nobody will come for what is hidden.
impl Drop for Committer {
    fn drop(&mut self) {
        if self.number.is_none() {
            let hidden = self.hidden();
            self.runtime.spawn(async move { hidden.remove_all().await });
        }
    }
}
