//! The threads that follow a view.

use std::sync::{Arc, Weak};
use std::thread::Thread;

use parking_lot::Mutex;

#[derive(Default)]
pub struct Waiters(Mutex<Vec<Weak<Thread>>>);

impl Waiters {
    /// The thread is unparked at each change, for as long as the caller holds `thread`.
    pub fn add(&self, thread: &Arc<Thread>) {
        let mut threads = self.0.lock();
        threads.retain(|thread| thread.strong_count() > 0);
        threads.push(Arc::downgrade(thread));
    }

    pub(super) fn wake(&self) {
        self.0.lock().retain(|thread| thread.upgrade().inspect(|thread| thread.unpark()).is_some());
    }
}
