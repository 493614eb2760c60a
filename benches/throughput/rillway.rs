//! Rillway as an engine: a new server for every job, and no warm-up.

use std::time::Duration;

use tokio::runtime::Runtime;

use crate::engine::Engine;
use crate::job::{Cost, Job};
use crate::support::{Client, Server, describe};
use crate::topic::Extent;
use crate::{Result, cpu};

struct Rillway {
    client: Client,
    server: Server,
    runtime: Runtime,
}

pub fn measure(job: &Job) -> Result<Cost> {
    let (runtime, server) = (Runtime::new()?, Server::start_with(&[], &[("TZ", "UTC")]));
    let mut rillway = Rillway { client: runtime.block_on(server.connect()), server, runtime };
    rillway.configure(&[("table.dml-sync", "true"), ("execution.checkpointing.interval", "0")])?;
    job.run(&mut rillway, Extent::Whole)
}

impl Engine for Rillway {
    fn execute(&mut self, sql: &str) -> Result {
        self.runtime.block_on(self.client.batch_execute(sql)).map_err(|error| describe(&error).into())
    }

    fn cpu_time(&self) -> Result<Duration> {
        cpu::of_process(self.server.pid())
    }
}
