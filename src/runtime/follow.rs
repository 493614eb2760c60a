//! Runs a streaming query whose changes go to the caller.

use std::sync::Arc;

use futures::stream::{self, BoxStream, StreamExt};
use tokio::sync::{mpsc, watch};

use super::attempt::{Attempt, Origin};
use super::status::Status;
use super::{Pipeline, Task, rehearsal};
use crate::change::Changes;
use crate::connector::{Counters, GiveUp, Sink, Writer, Writers};
use crate::error::{Code, Result};
use crate::plan::{Node, Target};

/// Dropping the stream stops the query, and not reading it pauses it.
pub async fn follow(plan: Node, workers: usize) -> Result<(BoxStream<'static, Result<Changes>>, Arc<Counters>)> {
    let (sender, mut receiver) = mpsc::channel(2);
    let outputs = Arc::new([(plan, Target::unchecked("the client", Arc::new(Client(sender))))]);
    let pipeline = Pipeline { outputs, workers, checkpoint_interval: None, is_job: false, view: None };
    let status = Arc::new(Status::default());
    let attempt = Attempt::prepare(pipeline, rehearsal::folder().await?, Origin::Fresh, status.clone()).await?;
    let run = Task::spawn(async move { rehearsal::run(attempt, watch::channel(None).1).await });
    let failure = stream::once(run).filter_map(|outcome| std::future::ready(outcome.err().map(Err)));
    let changes = stream::poll_fn(move |context| receiver.poll_recv(context)).map(Ok);
    Ok((changes.chain(failure).boxed(), status.counters.clone()))
}

#[derive(Debug, Clone)]
struct Client(mpsc::Sender<Changes>);

impl Sink for Client {
    fn takes_updates(&self) -> bool {
        true
    }

    fn open(&self, _: &[String], writers: usize) -> Result<Writers> {
        Ok((0..writers).map(|_| Box::new(self.clone()) as _).collect())
    }
}

impl Writer for Client {
    fn write(&mut self, changes: &Changes, _: GiveUp) -> Result<()> {
        self.0.blocking_send(changes.clone()).map_err(|_| Code::Cancelled.with("the client has gone"))
    }
}
