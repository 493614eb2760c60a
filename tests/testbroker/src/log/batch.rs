//! Record batches (magic 2). Appending and fetching only ever look at the fixed header.

use bytes::{Buf, Bytes};
use kafka_protocol::records::{
    Compression, NO_SEQUENCE, Record, RecordBatchDecoder, RecordBatchEncoder, RecordEncodeOptions, TimestampType,
};

use super::LEADER_EPOCH;
use crate::error::{Error, Result, storage};

pub const HEADER_LEN: usize = 61;

// Positions of the header's fields.
const BASE_OFFSET: usize = 0;
const LENGTH: usize = 8;
const PARTITION_LEADER_EPOCH: usize = 12;
const MAGIC: usize = 16;
const CRC: usize = 17;
const ATTRIBUTES: usize = 21;
const LAST_OFFSET_DELTA: usize = 23;
const MAX_TIMESTAMP: usize = 35;
const PRODUCER_ID: usize = 43;
const PRODUCER_EPOCH: usize = 51;
const BASE_SEQUENCE: usize = 53;
const RECORD_COUNT: usize = 57;

// Bits of the attributes field.
const LOG_APPEND_TIME: i16 = 1 << 3;
const TRANSACTIONAL: i16 = 1 << 4;
const CONTROL: i16 = 1 << 5;

/// The header of a batch, as it is on the wire.
pub struct Header(pub [u8; HEADER_LEN]);

impl Header {
    /// Splits a batch into its header and its records.
    pub fn split(batch: &[u8]) -> Result<(Self, &[u8])> {
        let (header, records) = batch.split_first_chunk().ok_or(Error::CorruptMessage)?;
        Ok((Self(*header), records))
    }

    /// Checks what a producer sent: exactly one intact data batch.
    pub fn validate(&self, records: &[u8]) -> Result<()> {
        let count = self.at(RECORD_COUNT).get_i32();
        if self.0[MAGIC] != 2 || self.batch_len() < HEADER_LEN + records.len() {
            Err(Error::InvalidRecord)
        } else if self.batch_len() > HEADER_LEN + records.len() || self.checksum(records) != self.at(CRC).get_u32() {
            Err(Error::CorruptMessage)
        } else if self.is_control() || count < 1 || count - 1 != self.last_offset_delta() {
            Err(Error::InvalidRecord)
        } else {
            Ok(())
        }
    }

    /// The size of the whole batch, header included.
    pub fn batch_len(&self) -> usize {
        self.at(LENGTH).get_u32() as usize + PARTITION_LEADER_EPOCH
    }

    pub fn base_offset(&self) -> i64 {
        self.at(BASE_OFFSET).get_i64()
    }

    pub fn next_offset(&self) -> i64 {
        self.base_offset() + i64::from(self.last_offset_delta()) + 1
    }

    pub fn max_timestamp(&self) -> i64 {
        self.at(MAX_TIMESTAMP).get_i64()
    }

    pub fn producer_id(&self) -> i64 {
        self.at(PRODUCER_ID).get_i64()
    }

    pub fn producer_epoch(&self) -> i16 {
        self.at(PRODUCER_EPOCH).get_i16()
    }

    pub fn first_sequence(&self) -> i32 {
        self.at(BASE_SEQUENCE).get_i32()
    }

    /// Sequence numbers wrap from `i32::MAX` to 0.
    pub fn last_sequence(&self) -> i32 {
        self.first_sequence().wrapping_add(self.last_offset_delta()) & i32::MAX
    }

    pub fn is_transactional(&self) -> bool {
        self.attributes() & TRANSACTIONAL != 0
    }

    pub fn is_control(&self) -> bool {
        self.attributes() & CONTROL != 0
    }

    /// Fills in the fields that belong to the broker, which the checksum does not cover.
    pub fn place_at(&mut self, offset: i64) {
        self.set(BASE_OFFSET, &offset.to_be_bytes());
        self.set(PARTITION_LEADER_EPOCH, &LEADER_EPOCH.to_be_bytes());
    }

    /// Overrides the producer's timestamps.
    pub fn set_append_time(&mut self, timestamp: i64, records: &[u8]) {
        self.set(ATTRIBUTES, &(self.attributes() | LOG_APPEND_TIME).to_be_bytes());
        self.set(MAX_TIMESTAMP, &timestamp.to_be_bytes());
        self.set(CRC, &self.checksum(records).to_be_bytes());
    }

    fn attributes(&self) -> i16 {
        self.at(ATTRIBUTES).get_i16()
    }

    fn last_offset_delta(&self) -> i32 {
        self.at(LAST_OFFSET_DELTA).get_i32()
    }

    fn checksum(&self, records: &[u8]) -> u32 {
        crc32c::crc32c_append(crc32c::crc32c(self.at(ATTRIBUTES)), records)
    }

    fn at(&self, position: usize) -> &[u8] {
        &self.0[position..]
    }

    fn set(&mut self, position: usize, value: &[u8]) {
        self.0[position..position + value.len()].copy_from_slice(value);
    }
}

/// A record's place in the log and in time.
#[derive(Clone, Copy)]
pub struct Stamp {
    pub offset: i64,
    pub timestamp: i64,
}

/// Decompresses a batch to list the offset and timestamp of each record.
pub fn stamps(mut batch: Bytes) -> Result<Vec<Stamp>> {
    let (header, _) = Header::split(&batch)?;
    let append_time = (header.attributes() & LOG_APPEND_TIME != 0).then(|| header.max_timestamp());
    let records = RecordBatchDecoder::decode(&mut batch).map_err(storage)?.records;
    let stamp = |record: &Record| Stamp { offset: record.offset, timestamp: append_time.unwrap_or(record.timestamp) };
    Ok(records.iter().map(stamp).collect())
}

/// Builds the control batch that ends a transaction.
pub fn marker(producer_id: i64, producer_epoch: i16, commit: bool) -> Result<Vec<u8>> {
    let record = Record {
        transactional: true,
        control: true,
        delete_horizon: false,
        partition_leader_epoch: LEADER_EPOCH,
        producer_id,
        producer_epoch,
        timestamp_type: TimestampType::Creation,
        offset: 0,
        sequence: NO_SEQUENCE,
        timestamp: crate::now_ms(),
        key: Some(marker_key(commit)),
        // Version 0, coordinator epoch 0.
        value: Some(Bytes::from_static(&[0; 6])),
        headers: Default::default(),
    };
    let options = RecordEncodeOptions { version: 2, compression: Compression::None };
    let mut batch = Vec::new();
    RecordBatchEncoder::encode(&mut batch, [&record], &options).map_err(storage)?;
    Ok(batch)
}

/// Whether a control batch aborts its transaction.
pub fn is_abort(mut marker: Bytes) -> anyhow::Result<bool> {
    let records = RecordBatchDecoder::decode(&mut marker)?.records;
    Ok(records.iter().any(|record| record.key == Some(marker_key(false))))
}

/// Version 0, then the type: 0 to abort, 1 to commit.
fn marker_key(commit: bool) -> Bytes {
    vec![0, 0, 0, u8::from(commit)].into()
}
