//! Cancel requests, which come on a connection of their own and name their target by its id and secret.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use subtle::ConstantTimeEq;
use tokio::sync::watch;

use crate::catalog::users::verifier::random;
use crate::error::Result;

#[derive(Clone, Default)]
pub struct Cancels(Arc<Mutex<Connections>>);

#[derive(Default)]
struct Connections {
    last_id: i32,
    by_id: HashMap<i32, (i32, watch::Sender<()>)>,
}

pub struct Registration {
    cancels: Cancels,
    pub id: i32,
    pub secret: i32,
    /// It changes with each request to cancel.
    pub requests: watch::Receiver<()>,
}

impl Cancels {
    pub fn cancel(&self, id: i32, secret: i32) {
        if let Some((own, requests)) = self.0.lock().by_id.get(&id)
            && own.ct_eq(&secret).into()
        {
            requests.send_replace(());
        }
    }

    pub fn register(&self) -> Result<Registration> {
        let (secret, (sender, requests)) = (i32::from_ne_bytes(random()?), watch::channel(()));
        let connections = &mut *self.0.lock();
        let id = loop {
            connections.last_id = connections.last_id.checked_add(1).unwrap_or(1);
            if !connections.by_id.contains_key(&connections.last_id) {
                break connections.last_id;
            }
        };
        connections.by_id.insert(id, (secret, sender));
        Ok(Registration { cancels: self.clone(), id, secret, requests })
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        self.cancels.0.lock().by_id.remove(&self.id);
    }
}
