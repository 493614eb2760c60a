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

use super::control::Control;
use crate::change::Changes;
use crate::state::key_group;

/// How many batches an operator may have sent that nothing has processed yet.
const MAX_BACKLOG: usize = 16;

#[derive(Clone, Default)]
pub struct Packet {
    pub changes: Option<Changes>,
    /// Shared by the pieces of one batch.
    ticket: Option<Arc<Ticket>>,
}

impl Packet {
    /// From a source, which the epochs in flight hold back instead of a [`Backlog`].
    pub fn from_source(changes: Changes) -> Self {
        Packet { changes: Some(changes), ticket: None }
    }
}

impl Accountable for Packet {
    fn record_count(&self) -> i64 {
        self.changes.as_ref().map_or(0, |changes| changes.len() as i64)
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
        Packet { changes: Some(changes), ticket: Some(Arc::new(Ticket(self.clone()))) }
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
    pub control: Arc<Control>,
}

impl Distributor<Packet> for ByKey {
    fn partition<T: Clone, P: Push<Message<T, Packet>>>(
        &mut self,
        packet: &mut Packet,
        stamp: &Stamp<T>,
        pushers: &mut [P],
    ) {
        let Packet { changes: Some(changes), ticket } = std::mem::take(packet) else { return };
        match key_group::split(&changes, &self.key, pushers.len()) {
            Ok(pieces) => {
                for (piece, pusher) in pieces.into_iter().zip(pushers).filter(|(piece, _)| !piece.is_empty()) {
                    Message::push_at(
                        &mut Packet { changes: Some(piece), ticket: ticket.clone() },
                        stamp.clone(),
                        pusher,
                    );
                }
            }
            Err(error) => self.control.fail(error),
        }
    }

    fn flush<T: Clone, P: Push<Message<T, Packet>>>(&mut self, _: &Stamp<T>, _: &mut [P]) {}
}
