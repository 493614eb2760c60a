//! Changes as timely carries them, and their exchange between workers.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;

use timely::Accountable;
use timely::communication::Push;
use timely::dataflow::channels::pushers::exchange::Distributor;
use timely::dataflow::channels::{ContainerBytes, Message};
use timely::progress::Stamp;
use timely::scheduling::SyncActivator;

use super::watermarks::Progress;
use super::{Barrier, Control};
use crate::change::Changes;
use crate::error::Result;
use crate::state::key_group::{self, KEY_GROUPS};

/// How many batches an operator may have sent that nothing has processed yet.
const MAX_BACKLOG: usize = 16;

#[derive(Clone, Default)]
pub struct Packet {
    pub content: Content,
    /// Shared by the pieces of one batch.
    ticket: Option<Arc<Ticket>>,
}

#[derive(Clone, Default)]
pub enum Content {
    #[default]
    Nothing,
    /// With its shares, of which there are at first enough for a piece to each worker.
    Changes(Changes, usize),
    /// With its shares. It starts with one for each worker, which an exchange deals out. So on any input, an epoch is
    /// whole once as many shares have come as there are workers.
    Mark(Mark, usize),
}

/// The last that a worker's source or operator sends in an epoch.
#[derive(Clone, Copy)]
pub struct Mark {
    pub barrier: Option<Barrier>,
    pub progress: Progress,
    pub now: i64,
}

impl Mark {
    pub fn with(self, other: Mark) -> Mark {
        Mark { progress: self.progress.with(other.progress), now: self.now.min(other.now), ..self }
    }
}

impl Packet {
    /// From a source, which the epochs in flight hold back instead of a [`Backlog`].
    pub fn from_source(changes: Changes) -> Self {
        Packet { content: Content::Changes(changes, KEY_GROUPS), ticket: None }
    }

    pub fn mark(mark: Mark, shares: usize) -> Self {
        Packet { content: Content::Mark(mark, shares), ticket: None }
    }
}

/// The pieces of an exchange must count as much as the whole.
impl Accountable for Packet {
    fn record_count(&self) -> i64 {
        match &self.content {
            Content::Nothing => 0,
            Content::Changes(changes, _) if changes.is_empty() => 0,
            Content::Changes(_, shares) | Content::Mark(_, shares) => *shares as i64,
        }
    }
}

/// timely asks for this of anything that is exchanged, but calls it only between processes.
impl ContainerBytes for Packet {
    fn from_bytes(_: timely::bytes::arc::Bytes) -> Self {
        unreachable!("all workers are in one process")
    }

    fn length_in_bytes(&self) -> usize {
        unreachable!("all workers are in one process")
    }

    fn into_bytes<W: std::io::Write>(&self, _: &mut W) {
        unreachable!("all workers are in one process")
    }
}

/// Backpressure within an epoch, of which timely has none: an operator pauses while too much of its output waits.
///
/// It cannot deadlock. An operator emits epochs in order, so the batches that it waits for are of its current epoch or
/// earlier. Their receivers wait only for still earlier epochs to close, or for operators nearer to the sink.
pub struct Backlog {
    waiting: AtomicUsize,
    sender: SyncActivator,
}

struct Ticket(Arc<Backlog>);

impl Backlog {
    pub fn new(sender: SyncActivator) -> Arc<Self> {
        Arc::new(Backlog { waiting: AtomicUsize::new(0), sender })
    }

    pub fn is_full(&self) -> bool {
        self.waiting.load(SeqCst) >= MAX_BACKLOG
    }

    pub fn packet(self: &Arc<Self>, changes: Changes) -> Packet {
        self.waiting.fetch_add(1, SeqCst);
        Packet { content: Content::Changes(changes, KEY_GROUPS), ticket: Some(Arc::new(Ticket(self.clone()))) }
    }
}

impl Drop for Ticket {
    fn drop(&mut self) {
        if self.0.waiting.fetch_sub(1, SeqCst) == MAX_BACKLOG {
            let _ = self.0.sender.activate(); // It fails only if the sender has ended.
        }
    }
}

/// Sends each row to the worker that owns its key's group.
pub struct ByKey {
    pub key: Vec<usize>,
    pub has_truncates: bool,
    pub control: Arc<Control>,
}

impl ByKey {
    fn split(&self, changes: Changes, workers: usize) -> Result<Vec<Changes>> {
        match self.has_truncates && changes.is_truncate() {
            true => Ok(vec![changes; workers]),
            false => key_group::split(&changes, &self.key, workers),
        }
    }
}

impl Distributor<Packet> for ByKey {
    fn partition<T: Clone, P: Push<Message<T, Packet>>>(
        &mut self,
        packet: &mut Packet,
        stamp: &Stamp<T>,
        pushers: &mut [P],
    ) {
        let Packet { content, ticket } = std::mem::take(packet);
        let pieces = match content {
            Content::Nothing => return,
            Content::Mark(mark, _) => vec![Content::Mark(mark, 1); pushers.len()],
            Content::Changes(changes, shares) => match self.split(changes, pushers.len()) {
                Ok(pieces) => {
                    // The first piece with rows takes the shares that are left over.
                    let mut spare = shares - pieces.iter().filter(|piece| !piece.is_empty()).count();
                    let share = |piece: Changes| match piece.is_empty() {
                        true => Content::Nothing,
                        false => Content::Changes(piece, 1 + std::mem::take(&mut spare)),
                    };
                    pieces.into_iter().map(share).collect()
                }
                Err(error) => return self.control.fail(error),
            },
        };
        for (content, pusher) in pieces.into_iter().zip(pushers) {
            let mut piece = Packet { content, ticket: ticket.clone() };
            if piece.record_count() > 0 {
                Message::push_at(&mut piece, stamp.clone(), pusher);
            }
        }
    }

    fn flush<T: Clone, P: Push<Message<T, Packet>>>(&mut self, _: &Stamp<T>, _: &mut [P]) {}
}
