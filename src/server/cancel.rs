//! Cancel requests, which come on a connection of their own and name their target by its id and secret.

use std::collections::HashMap;
use std::sync::Arc;

use bytes::Bytes;
use parking_lot::Mutex;
use pgwire::messages::startup::SecretKey;
use tokio_util::sync::CancellationToken;

/// The secret as bytes: pgwire reads the same one as a number or as bytes, by the version of the protocol.
type Key = (i32, Bytes);

/// The token of what each connection is doing now.
#[derive(Clone, Default)]
pub struct Cancels(Arc<Mutex<HashMap<Key, CancellationToken>>>);

impl Cancels {
    pub fn cancel(&self, id: i32, secret: &SecretKey) {
        self.0.lock().get(&(id, secret.to_bytes())).inspect(|token| token.cancel());
    }

    pub fn register(&self, (id, secret): (i32, SecretKey)) -> Registration {
        Registration { cancels: self.clone(), key: (id, secret.to_bytes()) }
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
