//! The cases that a well-behaved client cannot be made to produce on demand.

use kafka_protocol::records::{Compression, Record, RecordBatchEncoder, RecordEncodeOptions, TimestampType};

use super::Isolation::{ReadCommitted, ReadUncommitted};
use super::*;

fn batch(producer_id: i64, producer_epoch: i16, sequence: i32, transactional: bool) -> Vec<u8> {
    let record = Record {
        transactional,
        control: false,
        delete_horizon: false,
        partition_leader_epoch: -1,
        producer_id,
        producer_epoch,
        timestamp_type: TimestampType::Creation,
        offset: 0,
        sequence,
        timestamp: 0,
        key: None,
        value: Some(Bytes::from_static(b"value")),
        headers: Default::default(),
    };
    let options = RecordEncodeOptions { version: 2, compression: Compression::None };
    let mut batch = Vec::new();
    RecordBatchEncoder::encode(&mut batch, [&record], &options).unwrap();
    batch
}

fn append(log: &mut Log, batch: &[u8]) -> Result<i64> {
    let (header, records) = Header::split(batch)?;
    header.validate(records)?;
    log.append(header, records)
}

#[test]
fn sequences_are_enforced_across_a_reopen() {
    let dir = tempfile::tempdir().unwrap();
    let mut log = Log::open(dir.path(), 0).unwrap();
    assert_eq!(append(&mut log, &batch(7, 1, i32::MAX, false)), Ok(0));
    assert_eq!(append(&mut log, &batch(7, 1, 0, false)), Ok(1));

    let mut log = Log::open(dir.path(), 0).unwrap();
    let mut send = |epoch, sequence| append(&mut log, &batch(7, epoch, sequence, false));
    assert_eq!(send(1, i32::MAX), Ok(0), "a retry gets its first offset");
    assert_eq!(send(1, 2), Err(Error::OutOfOrderSequenceNumber));
    assert_eq!(send(0, 1), Err(Error::InvalidProducerEpoch));
    assert_eq!(send(2, 1), Err(Error::OutOfOrderSequenceNumber));
    assert_eq!(send(2, 0), Ok(2));
}

#[test]
fn damaged_batches_are_refused() {
    let dir = tempfile::tempdir().unwrap();
    let mut log = Log::open(dir.path(), 0).unwrap();
    let mut bytes = batch(7, 0, 0, false);
    assert_eq!(append(&mut log, &bytes.repeat(2)), Err(Error::InvalidRecord));
    assert_eq!(append(&mut log, &bytes[..HEADER_LEN]), Err(Error::CorruptMessage));
    bytes[HEADER_LEN] ^= 1;
    assert_eq!(append(&mut log, &bytes), Err(Error::CorruptMessage));
    assert_eq!(log.end_offset(), 0);
}

#[test]
fn a_torn_batch_is_dropped_wherever_it_was_cut() {
    let dir = tempfile::tempdir().unwrap();
    let mut log = Log::open(dir.path(), 0).unwrap();
    append(&mut log, &batch(7, 0, 0, false)).unwrap();
    let intact = log.len();
    for kept in 0..intact {
        assert_eq!(append(&mut log, &batch(7, 0, 1, false)), Ok(1));
        log.file.set_len(intact + kept).unwrap();
        log = Log::open(dir.path(), 0).unwrap();
        assert_eq!((log.end_offset(), log.file.metadata().unwrap().len()), (1, intact));
    }
}

#[test]
fn a_read_lists_exactly_the_aborted_transactions_that_it_overlaps() {
    let dir = tempfile::tempdir().unwrap();
    let mut log = Log::open(dir.path(), 0).unwrap();
    // Producer 1 spans offsets 0 to 3, producer 2 spans 1 to 2, and producer 3 is open from 4.
    append(&mut log, &batch(1, 0, 0, true)).unwrap();
    append(&mut log, &batch(2, 0, 0, true)).unwrap();
    log.end_transaction(2, 0, false).unwrap();
    log.end_transaction(1, 0, false).unwrap();
    append(&mut log, &batch(3, 0, 0, true)).unwrap();

    for log in [log, Log::open(dir.path(), 0).unwrap()] {
        let aborted_in_batch = |offset| {
            let (_, aborted) = log.read(offset, 0, true, ReadCommitted).unwrap().unwrap();
            Vec::from_iter(aborted.iter().map(|aborted| aborted.producer_id))
        };
        assert_eq!(aborted_in_batch(0), [1]);
        assert_eq!(aborted_in_batch(1), [2, 1]);
        assert_eq!(aborted_in_batch(3), [1]);
        assert!(log.read(4, 0, true, ReadCommitted).unwrap().is_none());
        assert!(log.read(4, 0, true, ReadUncommitted).unwrap().is_some());
    }
}
