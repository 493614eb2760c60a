//! Publishes messages in transactions.

use std::time::Duration;

use rdkafka::error::{KafkaError, KafkaResult};
use rdkafka::producer::{BaseRecord, Producer};

use super::produce::Produce;
use super::{KafkaSink, markers};
use crate::change::Changes;
use crate::connector::kafka::cluster::{self, TIMEOUT};
use crate::connector::{GiveUp, Marker, Publisher, Writer};
use crate::drill;
use crate::error::{Code, Result};

/// A broker can take this long to create its transaction log, or to settle the transaction of a process that died.
const PATIENCE: Duration = Duration::from_secs(20);

pub struct Transaction {
    sink: KafkaSink,
    id: String,
    produce: Produce,
    is_open: bool,
}

impl Transaction {
    pub fn connect(sink: &KafkaSink, id: &str) -> Result<Self> {
        let mut config = sink.table.properties.producer.clone();
        config.set("transactional.id", format!("{}-{id}", sink.table.transactional_id_prefix));
        config.remove("delivery.timeout.ms"); // The transaction's own timeout takes its place.
        let mut produce = Produce::connect(sink, &config)?;
        produce.patience = TIMEOUT;
        // Asked before it has a connection, librdkafka looks for the coordinator only half a second later.
        sink.topics().iter().try_for_each(|topic| produce.await_topic(topic).map(drop))?;
        step("start transactions", produce.producer.init_transactions(PATIENCE))?;
        Ok(Transaction { sink: sink.clone(), id: id.to_owned(), produce, is_open: false })
    }

    fn begin(&mut self) -> Result<()> {
        match std::mem::replace(&mut self.is_open, true) {
            true => Ok(()),
            false => step("begin a transaction", self.produce.producer.begin_transaction()),
        }
    }
}

fn step(what: &str, outcome: KafkaResult<()>) -> Result<()> {
    outcome.map_err(|cause: KafkaError| {
        let error = cluster::code_of(&cause).with(format!("cannot {what} in Kafka: {cause}"));
        match error.code {
            Code::External => {
                error.hint("to write without transactions, set 'sink.delivery-guarantee' = 'at-least-once'")
            }
            _ => error,
        }
    })
}

impl Writer for Transaction {
    fn write(&mut self, changes: &Changes, give_up: GiveUp) -> Result<()> {
        self.begin()?;
        self.produce.write(changes, give_up)
    }

    fn flush(&mut self, give_up: GiveUp) -> Result<()> {
        if self.is_open {
            self.produce.flush(give_up)?;
            drill::step("marker-sent");
            step("commit a transaction", self.produce.producer.commit_transaction(TIMEOUT))?;
            self.is_open = false;
        }
        Ok(())
    }
}

impl Publisher for Transaction {
    fn mark(&mut self, marker: Marker, give_up: GiveUp) -> Result<()> {
        self.begin()?;
        // The marker goes last: while it is open, no other job's marker behind it can be read.
        self.produce.flush(give_up)?;
        drill::step("output-sent");
        let value = serde_json::to_vec(&marker).map_err(|cause| Code::Internal.with(cause.to_string()))?;
        let record = BaseRecord::to(markers::TOPIC).partition(0).key(self.id.as_bytes()).payload(value.as_slice());
        self.produce.send(record, give_up)
    }

    fn last_marker(&mut self, give_up: GiveUp) -> Result<Option<Marker>> {
        markers::last(&self.sink.table.properties, &self.id, give_up)
    }
}

/// Readers wait for an open transaction until it times out, so it is worth a short try to end it.
impl Drop for Transaction {
    fn drop(&mut self) {
        if self.is_open {
            let _ = self.produce.producer.abort_transaction(Duration::from_millis(500));
        }
    }
}
