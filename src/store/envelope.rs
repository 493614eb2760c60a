//! The header of everything that is stored: a mark, the format's version, and a checksum of the rest.

use bytes::Bytes;
use xxhash_rust::xxh3::xxh3_64;

use crate::error::{Code, Result};

/// Raise it with any change that an older release would misread. Every earlier version must still open.
const FORMAT_VERSION: u32 = 1;

const MARK: &[u8; 4] = b"RLWY";
const HEADER_BYTES: usize = 16;

/// What `write` appends, behind its header.
pub fn seal(write: impl FnOnce(&mut Vec<u8>) -> Result<()>) -> Result<Bytes> {
    let mut bytes = [MARK.as_slice(), &FORMAT_VERSION.to_le_bytes(), &[0; 8]].concat();
    write(&mut bytes)?;
    let checksum = xxh3_64(&bytes[HEADER_BYTES..]);
    bytes[8..HEADER_BYTES].copy_from_slice(&checksum.to_le_bytes());
    Ok(bytes.into())
}

/// The contents of `bytes`, which were read from `location`.
pub fn unseal(bytes: &Bytes, location: &str) -> Result<Bytes> {
    let (header, contents) =
        bytes.split_at_checked(HEADER_BYTES).ok_or_else(|| damaged(location, "it is cut short"))?;
    let version = u32::from_le_bytes([header[4], header[5], header[6], header[7]]);
    if !header.starts_with(MARK) || version == 0 {
        return Err(damaged(location, "it does not start as Rillway's files do"));
    }
    if version > FORMAT_VERSION {
        let message = format!("{location} has format version {version}, and this release reads up to {FORMAT_VERSION}");
        return Err(Code::Damaged.with(message).hint("a newer release wrote it: run that one"));
    }
    if header[8..] != xxh3_64(contents).to_le_bytes() {
        return Err(damaged(location, "its checksum does not match"));
    }
    Ok(bytes.slice(HEADER_BYTES..))
}

pub fn damaged(location: &str, why: impl std::fmt::Display) -> crate::error::Error {
    Code::Damaged.with(format!("{location} is damaged: {why}")).hint("it is left as it is: restore it from a backup")
}

#[test]
fn any_changed_or_missing_byte_is_noticed() {
    let sealed = seal(|bytes| {
        bytes.extend(b"some contents");
        Ok(())
    });
    let sealed = sealed.unwrap();
    assert_eq!(unseal(&sealed, "f").unwrap(), "some contents");
    for position in 0..sealed.len() {
        assert_eq!(unseal(&sealed.slice(..position), "f").unwrap_err().code, Code::Damaged);
        for bit in 0..8 {
            let mut changed = sealed.to_vec();
            changed[position] ^= 1 << bit;
            assert_eq!(unseal(&changed.into(), "f").unwrap_err().code, Code::Damaged);
        }
    }
}
