//! Length-prefixed frames, with record data spliced in straight from the log files.
//!
//! `kafka-protocol` wants the records of a Fetch response in memory. It is given a
//! [`placeholder`] of the right length instead, which [`Frame`] recognises by address and
//! replaces with a note of where the file's bytes belong.

use std::io::{self, Read, Write};
use std::net::TcpStream;
use std::ops::Range;
use std::sync::LazyLock;

use bytes::buf::UninitSlice;
use bytes::{BufMut, Bytes};
use kafka_protocol::messages::ResponseHeader;
use kafka_protocol::protocol::buf::ByteBufMut;
use kafka_protocol::protocol::{Encodable, HeaderVersion};

use crate::log::FileSlice;
use crate::os;

/// Kafka's `socket.request.max.bytes`, and so also a bound on any one batch.
const MAX_REQUEST_BYTES: usize = 100 << 20;
/// Below this size, a copy is cheaper than a packet of its own.
const MIN_SENDFILE_BYTES: usize = 16 << 10;

/// Never read or written, so it takes address space but no memory.
static BLANK: LazyLock<&[u8]> = LazyLock::new(|| vec![0; MAX_REQUEST_BYTES].leak());

/// Stands in for `slice` in a message passed to [`Frame::encode`].
pub fn placeholder(slice: &FileSlice) -> Bytes {
    Bytes::from_static(&BLANK[..slice.len])
}

/// Reads one request, without its length prefix.
pub fn read(reader: &mut impl Read) -> io::Result<Bytes> {
    let mut prefix = [0; 4];
    reader.read_exact(&mut prefix)?;
    let len = u32::from_be_bytes(prefix) as usize;
    if len > MAX_REQUEST_BYTES {
        return Err(io::ErrorKind::InvalidData.into());
    }
    let mut request = Vec::with_capacity(len);
    if reader.take(len as u64).read_to_end(&mut request)? < len {
        return Err(io::ErrorKind::UnexpectedEof.into());
    }
    Ok(request.into())
}

/// An encoded response.
pub struct Frame {
    bytes: Vec<u8>,
    /// For each of `slices`, the position in `bytes` where it goes.
    splices: Vec<usize>,
    slices: Vec<FileSlice>,
}

impl Frame {
    /// Encodes `body`, whose placeholders stand for the non-empty `slices`, in order.
    pub fn encode<T: Encodable + HeaderVersion>(
        correlation_id: i32,
        version: i16,
        body: &T,
        slices: Vec<FileSlice>,
    ) -> anyhow::Result<Self> {
        let mut frame = Self { bytes: vec![0; 4], splices: Vec::new(), slices };
        let header = ResponseHeader::default().with_correlation_id(correlation_id);
        header.encode(&mut frame, T::header_version(version))?;
        body.encode(&mut frame, version)?;
        anyhow::ensure!(frame.splices.len() == frame.slices.len(), "a placeholder was copied");
        let spliced: usize = frame.slices.iter().map(|slice| slice.len).sum();
        let len = i32::try_from(frame.bytes.len() - 4 + spliced)?;
        frame.bytes[..4].copy_from_slice(&len.to_be_bytes());
        Ok(frame)
    }

    pub fn send(&self, mut socket: &TcpStream) -> io::Result<()> {
        let (mut pending, mut done) = (Vec::new(), 0);
        for (&position, slice) in self.splices.iter().zip(&self.slices) {
            pending.extend_from_slice(&self.bytes[done..position]);
            done = position;
            if slice.len < MIN_SENDFILE_BYTES {
                pending.extend_from_slice(&slice.load()?);
            } else {
                socket.write_all(&pending)?;
                pending.clear();
                os::send_file(socket, slice)?;
            }
        }
        pending.extend_from_slice(&self.bytes[done..]);
        socket.write_all(&pending)
    }
}

// SAFETY: every method that the trait's contract covers is forwarded to the `Vec`.
unsafe impl BufMut for Frame {
    fn remaining_mut(&self) -> usize {
        self.bytes.remaining_mut()
    }

    unsafe fn advance_mut(&mut self, count: usize) {
        // SAFETY: the caller has initialised `count` bytes of `chunk_mut`.
        unsafe { self.bytes.advance_mut(count) }
    }

    fn chunk_mut(&mut self) -> &mut UninitSlice {
        self.bytes.chunk_mut()
    }

    fn put_slice(&mut self, source: &[u8]) {
        if source.as_ptr() == BLANK.as_ptr() {
            self.splices.push(self.bytes.len());
        } else {
            self.bytes.extend_from_slice(source);
        }
    }
}

impl ByteBufMut for Frame {
    fn offset(&self) -> usize {
        self.bytes.len()
    }

    fn seek(&mut self, offset: usize) {
        self.bytes.resize(offset, 0);
    }

    fn range(&mut self, range: Range<usize>) -> &mut [u8] {
        &mut self.bytes[range]
    }
}
