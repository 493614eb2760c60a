//! Searching and comparing sixteen bytes at a time, inline: most spans are too short to pay for a call.

use wide::u8x16;

const WIDTH: usize = 16;

/// The bytes from `at` on, with zeros past the end.
#[inline(always)]
pub fn window(bytes: &[u8], at: usize) -> [u8; WIDTH] {
    match bytes.get(at..at.wrapping_add(WIDTH)).and_then(<[u8]>::as_array) {
        Some(window) => *window,
        None => last_window(bytes, at).to_le_bytes(),
    }
}

#[cold]
#[inline(never)]
fn last_window(bytes: &[u8], at: usize) -> u128 {
    match (bytes.get(at..).unwrap_or_default(), bytes.last_chunk()) {
        ([], _) => 0,
        (rest, Some(last)) => u128::from_le_bytes(*last) >> (8 * (WIDTH - rest.len())),
        (rest, None) => rest.iter().rev().fold(0, |window, byte| window << 8 | u128::from(*byte)),
    }
}

/// The place of the first byte from `at` on that `select` marks, or else the length of `bytes`.
#[inline(always)]
pub fn find(bytes: &[u8], mut at: usize, select: impl Fn(u8x16) -> u8x16) -> usize {
    while at < bytes.len() {
        let marks = select(u8x16::from_array(window(bytes, at))).to_bitmask();
        if marks != 0 {
            return bytes.len().min(at + marks.trailing_zeros() as usize);
        }
        at += WIDTH;
    }
    bytes.len()
}

/// Bytes to look for at a given place. They must not end in a zero, which would match past the end.
pub struct Pattern {
    head: u8x16,
    /// One bit for each byte of `head` that counts.
    mask: u32,
    bytes: Vec<u8>,
}

impl Pattern {
    pub fn new(bytes: &[u8]) -> Self {
        let mut pattern = Pattern::unmatchable();
        pattern.set(bytes);
        pattern
    }

    pub fn unmatchable() -> Self {
        Pattern { head: u8x16::splat(0), mask: 1 << WIDTH, bytes: Vec::new() }
    }

    pub fn set(&mut self, bytes: &[u8]) {
        self.head = u8x16::from_array(window(bytes, 0));
        self.mask = (1 << bytes.len().min(WIDTH)) - 1;
        bytes.clone_into(&mut self.bytes);
    }

    #[inline(always)]
    pub fn len(&self) -> usize {
        self.bytes.len()
    }

    #[inline(always)]
    pub fn is_at(&self, bytes: &[u8], at: usize) -> bool {
        u8x16::from_array(window(bytes, at)).simd_eq(self.head).to_bitmask() & self.mask == self.mask
            && (self.len() <= WIDTH || bytes[at..].starts_with(&self.bytes))
    }
}
