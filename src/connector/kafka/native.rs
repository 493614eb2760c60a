//! The calls into librdkafka that the rdkafka crate does not wrap. All of the project's `unsafe` is here.
//!
//! Taking messages one at a time builds an event for each, which costs more than decoding them. [`Fetcher`] takes them in
//! runs. It uses the API that has no consumer group, so reading a topic needs no rights on any group.
#![allow(unsafe_code)]

use std::collections::HashMap;
use std::ffi::{CStr, CString, c_void};
use std::ptr::null_mut;
use std::thread::{self, Thread};
use std::time::Duration;

use rdkafka::Timestamp;
use rdkafka::bindings::*;
use rdkafka::consumer::Consumer;
use rdkafka::error::RDKafkaErrorCode;
use rdkafka::producer::{BaseProducer, Producer, ProducerContext};

use super::cluster::Cluster;
use crate::error::{Code, Error, Result};

const OK: rd_kafka_resp_err_t = rd_kafka_resp_err_t::RD_KAFKA_RESP_ERR_NO_ERROR;

/// Making, taking and freeing a message each write to counters that its partition shares with the fetching thread. Done
/// for a run at once, and not between decodings, the two threads seldom contend for them.
const RUN: usize = 256;
/// The queue may fill as fast as it is drained.
const DRAIN_BYTES: usize = 6 << 20;
const DRAIN_MESSAGES: usize = 32 << 10;

/// Reads partitions into one queue.
pub struct Fetcher {
    queue: *mut rd_kafka_queue_t,
    /// The partitions being read, each with the number that `start` was given. Each holds a reference to its topic.
    started: HashMap<(*mut rd_kafka_topic_t, i32), usize>,
    /// Boxed, because librdkafka holds its address.
    reader: Option<Box<Thread>>,
    /// Owns the client, which as a field outlives everything that `drop` releases.
    pub cluster: Cluster,
}

// SAFETY: librdkafka's queues and topics may be used from any thread.
unsafe impl Send for Fetcher {}

impl Fetcher {
    pub fn new(cluster: Cluster) -> Self {
        // SAFETY: the client is alive.
        let queue = unsafe { rd_kafka_queue_new(cluster.consumer.client().native_ptr()) };
        Fetcher { queue, started: HashMap::new(), reader: None, cluster }
    }

    /// Starts to read a partition, whose messages will come with the number `split`.
    pub fn start(&mut self, split: usize, topic: &str, partition: i32, offset: i64) -> Result<()> {
        let name = CString::new(topic).map_err(|_| Code::InvalidOption.with("a topic's name holds a zero byte"))?;
        // SAFETY: the client and the queue are alive, and librdkafka copies the name.
        unsafe {
            let handle = rd_kafka_topic_new(self.cluster.consumer.client().native_ptr(), name.as_ptr(), null_mut());
            if handle.is_null() {
                return Err(last_error(topic));
            }
            if rd_kafka_consume_start_queue(handle, partition, offset, self.queue) != 0 {
                let error = last_error(topic);
                rd_kafka_topic_destroy(handle);
                return Err(error);
            }
            self.started.insert((handle, partition), split);
        }
        Ok(())
    }

    /// Stops reading the splits that `is_done` picks.
    pub fn stop(&mut self, is_done: impl Fn(usize) -> bool) {
        for ((topic, partition), _) in self.started.extract_if(|_, split| is_done(*split)) {
            // SAFETY: the entry held this reference to the topic, and is gone.
            unsafe {
                rd_kafka_consume_stop(topic, partition);
                rd_kafka_topic_destroy(topic);
            }
        }
    }

    /// Calls `visit` with a bounded number of queued messages, and their splits. Any more unpark this thread.
    pub fn drain(&mut self, mut visit: impl FnMut(usize, &Message)) {
        if self.reader.is_none() {
            let reader: *const Thread = &**self.reader.insert(Box::new(thread::current()));
            // SAFETY: the box lives until `drop` has turned the callback off, which waits for a call in progress.
            unsafe { rd_kafka_queue_cb_event_enable(self.queue, Some(unpark), reader.cast_mut().cast()) };
        }
        let (mut run, mut bytes) = (Vec::<Message>::with_capacity(RUN), 0);
        for _ in 0..DRAIN_MESSAGES / RUN {
            // SAFETY: the queue is alive. It fills as many places as it says with messages that are then ours, and a
            // `Message` is laid out as the pointer.
            unsafe {
                let count = rd_kafka_consume_batch_queue(self.queue, 0, run.as_mut_ptr().cast(), RUN);
                run.set_len(count.try_into().unwrap_or(0));
            }
            for messages in run.chunk_by(|a, b| a.origin() == b.origin()) {
                let Some(&split) = self.started.get(&messages[0].origin()) else { continue };
                for message in messages {
                    bytes += message.fields().len + message.fields().key_len;
                    visit(split, message);
                }
            }
            if run.len() < RUN || bytes >= DRAIN_BYTES {
                break;
            }
            run.clear();
        }
        // The queue tells only of a message that finds it empty.
        // SAFETY: the queue is alive.
        if unsafe { rd_kafka_queue_length(self.queue) } > 0 {
            thread::current().unpark();
        }
    }
}

impl Drop for Fetcher {
    fn drop(&mut self) {
        self.stop(|_| true);
        // SAFETY: the queue is alive, and is not used again.
        unsafe {
            rd_kafka_queue_cb_event_enable(self.queue, None, null_mut());
            rd_kafka_queue_destroy(self.queue);
        }
    }
}

fn last_error(topic: &str) -> Error {
    // SAFETY: it only reads a thread-local value.
    let code = RDKafkaErrorCode::from(unsafe { rd_kafka_last_error() });
    Code::External.with(format!("cannot read topic {topic}: {code}"))
}

unsafe extern "C" fn unpark(_: *mut rd_kafka_t, thread: *mut c_void) {
    // SAFETY: `Fetcher::drain` passed the address of its boxed thread.
    unsafe { &*thread.cast::<Thread>() }.unpark();
}

/// A message, or news of a partition. It is only ever lent out by [`Fetcher::drain`], so it never outlives its client.
#[repr(transparent)]
pub struct Message(*mut rd_kafka_message_t);

impl Drop for Message {
    fn drop(&mut self) {
        // SAFETY: the message is ours, and is not used again.
        unsafe { rd_kafka_message_destroy(self.0) }
    }
}

impl Message {
    fn fields(&self) -> &rd_kafka_message_t {
        // SAFETY: the pointer is valid until `drop`.
        unsafe { &*self.0 }
    }

    fn origin(&self) -> (*mut rd_kafka_topic_t, i32) {
        (self.fields().rkt, self.partition())
    }

    /// # Safety
    /// `start` is null, or points at `length` bytes that the message owns.
    unsafe fn bytes(&self, start: *const c_void, length: usize) -> Option<&[u8]> {
        // SAFETY: as the caller promised.
        (!start.is_null()).then(|| unsafe { std::slice::from_raw_parts(start.cast(), length) })
    }

    /// If there is one, this is no message, and the value describes the error.
    pub fn error(&self) -> Option<RDKafkaErrorCode> {
        let code = self.fields().err;
        (code != OK).then(|| code.into())
    }

    pub fn partition(&self) -> i32 {
        self.fields().partition
    }

    pub fn offset(&self) -> i64 {
        self.fields().offset
    }

    pub fn key(&self) -> Option<&[u8]> {
        // SAFETY: the pointer and the length are the message's own.
        unsafe { self.bytes(self.fields().key, self.fields().key_len) }
    }

    pub fn value(&self) -> Option<&[u8]> {
        // SAFETY: the pointer and the length are the message's own.
        unsafe { self.bytes(self.fields().payload, self.fields().len) }
    }

    pub fn leader_epoch(&self) -> Option<i32> {
        // SAFETY: the message is valid.
        Some(unsafe { rd_kafka_message_leader_epoch(self.0) }).filter(|epoch| *epoch >= 0)
    }

    pub fn timestamp(&self) -> Timestamp {
        use rd_kafka_timestamp_type_t::*;
        let mut kind = RD_KAFKA_TIMESTAMP_NOT_AVAILABLE;
        // SAFETY: the message is valid.
        let millis = unsafe { rd_kafka_message_timestamp(self.0, &mut kind) };
        match kind {
            RD_KAFKA_TIMESTAMP_NOT_AVAILABLE => Timestamp::NotAvailable,
            RD_KAFKA_TIMESTAMP_CREATE_TIME => Timestamp::CreateTime(millis),
            RD_KAFKA_TIMESTAMP_LOG_APPEND_TIME => Timestamp::LogAppendTime(millis),
        }
    }

    pub fn headers(&self) -> impl Iterator<Item = (&[u8], Option<&[u8]>)> {
        let mut headers = null_mut();
        // SAFETY: the message is valid, and keeps the headers that this parses.
        let has_headers = unsafe { rd_kafka_message_headers(self.0, &mut headers) } == OK;
        (0..).map_while(move |index| {
            let (mut name, mut value, mut length) = (std::ptr::null(), std::ptr::null(), 0);
            // SAFETY: on success the name ends in a zero byte and the value has `length` bytes, all in the message.
            unsafe {
                (has_headers && rd_kafka_header_get_all(headers, index, &mut name, &mut value, &mut length) == OK)
                    .then(|| (CStr::from_ptr(name).to_bytes(), self.bytes(value, length)))
            }
        })
    }
}

/// A message's key and value.
pub type Pair<'a> = (Option<&'a [u8]>, Option<&'a [u8]>);

/// Queues messages for one topic in one call, which takes far fewer locks than a call for each. Returns how many of the
/// first were taken before the queue was full. After any other error, later ones may have been taken too.
pub fn produce<'a, C: ProducerContext<DeliveryOpaque = ()>>(
    producer: &BaseProducer<C>,
    topic: &str,
    partition: Option<i32>,
    pairs: impl Iterator<Item = Pair<'a>>,
) -> Result<usize, RDKafkaErrorCode> {
    let name = CString::new(topic).map_err(|_| RDKafkaErrorCode::InvalidTopic)?;
    let parts =
        |bytes: Option<&[u8]>| bytes.map_or((null_mut(), 0), |bytes| (bytes.as_ptr().cast_mut().cast(), bytes.len()));
    let message = |(key, value)| {
        let ((key, key_len), (payload, len), err) = (parts(key), parts(value), OK);
        rd_kafka_message_t {
            err,
            rkt: null_mut(),
            partition: 0,
            payload,
            len,
            key,
            key_len,
            offset: 0,
            _private: null_mut(),
        }
    };
    let mut messages: Vec<_> = pairs.map(message).collect();
    // SAFETY: the client is alive, and the bytes outlive the call, which copies them. A null pointer is the opaque `()`.
    unsafe {
        let handle = rd_kafka_topic_new(producer.client().native_ptr(), name.as_ptr(), null_mut());
        if handle.is_null() {
            return Err(rd_kafka_last_error().into());
        }
        rd_kafka_produce_batch(
            handle,
            partition.unwrap_or(-1),
            RD_KAFKA_MSG_F_COPY,
            messages.as_mut_ptr(),
            messages.len() as i32,
        );
        rd_kafka_topic_destroy(handle);
    }
    match messages
        .iter()
        .map(|message| RDKafkaErrorCode::from(message.err))
        .enumerate()
        .find(|(_, code)| *code != RDKafkaErrorCode::NoError)
    {
        None => Ok(messages.len()),
        Some((taken, RDKafkaErrorCode::QueueFull)) => Ok(taken),
        Some((_, code)) => Err(code),
    }
}

/// Sends without lingering for up to `timeout`, and returns whether all is acknowledged. The crate's own `flush` leaves
/// the flushing state at once, and then sleeps in steps of 100 ms.
pub fn flush<C: ProducerContext>(producer: &BaseProducer<C>, timeout: Duration) -> bool {
    // SAFETY: the client is alive.
    let code = unsafe { rd_kafka_flush(producer.client().native_ptr(), timeout.as_millis() as i32) };
    code == OK
}
