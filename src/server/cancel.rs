//! Cancel requests, which come on a connection of their own and name their target by its id and secret.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use pgwire::messages::startup::SecretKey;
use tokio_util::sync::CancellationToken;

type Key = (i32, SecretKey);

/// The token of what each connection is doing now.
#[derive(Clone, Default)]
pub struct Cancels(Arc<Mutex<HashMap<Key, CancellationToken>>>);

impl Cancels {
    pub fn cancel(&self, key: &Key) {
        self.0.lock().get(key).inspect(|token| token.cancel());
    }

    pub fn register(&self, key: Key) -> Registration {
        Registration { cancels: self.clone(), key }
    }
}

pub struct Registration {
    cancels: Cancels,
    key: Key,
}

impl Registration {
    /// A token for the next request, which an earlier cancel does not touch.
    pub fn renew(&self) -> CancellationToken {
        let token = CancellationToken::new();
        self.cancels.0.lock().insert(self.key.clone(), token.clone());
        token
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        self.cancels.0.lock().remove(&self.key);
    }
}
