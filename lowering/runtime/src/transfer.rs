//! Copies between the program's rows and the device, in chunks that each cross the bus at once.
//!
//! Generated code asks for one copy for each row. Rows that lie close together on the device share a chunk, and pass
//! through a buffer, so only the program's own bytes are touched and short rows cost no call of the driver each.

use crate::device::{Failure, Result};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

/// No chunk crosses a multiple of this on the device.
pub const CHUNK_BYTES: usize = 1 << 20;

#[derive(Clone, Copy)]
pub struct Piece {
    pub device: u64,
    pub host: *mut u8,
    pub bytes: usize,
    /// The address of the allocation that it is in.
    pub allocation: u64,
    /// Whether a download leaves alone the bytes that it would not change.
    pub changes_only: bool,
}

impl Piece {
    fn end(&self) -> u64 {
        self.device + self.bytes as u64
    }

    pub fn part(&self, offset: usize, bytes: usize) -> Self {
        Self { device: self.device + offset as u64, host: self.host.wrapping_add(offset), bytes, ..*self }
    }

    fn may_share_a_chunk_with(&self, next: &Self) -> bool {
        let slot = |piece: &Self| (piece.allocation, piece.device / CHUNK_BYTES as u64);
        slot(self) == slot(next) && self.end() <= next.device
    }
}

/// The copies that wait to be made in one direction.
#[derive(Default)]
pub struct Queue(Vec<Piece>);

impl Queue {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn push(&mut self, mut rest: Piece) -> Result {
        while rest.bytes > 0 {
            let bytes = rest.bytes.min(CHUNK_BYTES - (rest.device % CHUNK_BYTES as u64) as usize);
            let continues = |last: &&mut Piece| {
                last.may_share_a_chunk_with(&rest)
                    && last.changes_only == rest.changes_only
                    && (last.end(), last.host.wrapping_add(last.bytes)) == (rest.device, rest.host)
            };
            if let Some(last) = self.0.last_mut().filter(continues) {
                last.bytes += bytes;
            } else {
                self.0.try_reserve(1).map_err(|_| Failure::Unavailable("no host memory to list the copies".into()))?;
                self.0.push(Piece { bytes, ..rest });
            }
            rest = rest.part(bytes, rest.bytes - bytes);
        }
        Ok(())
    }

    /// `may_span` says of an allocation whether the bytes between two pieces may be copied with them.
    pub fn chunks(&self, may_span: impl Fn(u64) -> bool) -> Vec<Chunk<'_>> {
        let together =
            |a: &Piece, b: &Piece| a.may_share_a_chunk_with(b) && (a.end() == b.device || may_span(a.allocation));
        self.0.chunk_by(together).map(|pieces| Chunk { pieces, delivered: false.into() }).collect()
    }
}

pub struct Chunk<'a> {
    pieces: &'a [Piece],
    delivered: AtomicBool,
}

// SAFETY: the thread that owns the pieces waits while others copy them, and pieces that are written do not overlap.
unsafe impl Sync for Chunk<'_> {}

impl Chunk<'_> {
    pub fn device(&self) -> u64 {
        self.pieces[0].device
    }

    pub fn bytes(&self) -> usize {
        (self.pieces[self.pieces.len() - 1].end() - self.device()) as usize
    }

    /// Whether it has been written to the host.
    pub fn is_delivered(&self) -> bool {
        self.delivered.load(Relaxed)
    }

    fn place(&self, piece: &Piece, buffer: *mut u8) -> *mut u8 {
        buffer.wrapping_add((piece.device - self.device()) as usize)
    }

    /// # Safety
    /// `buffer` must hold [`Chunk::bytes`], and the pieces must be readable.
    pub unsafe fn gather(&self, buffer: *mut u8) {
        for piece in self.pieces {
            unsafe { piece.host.copy_to_nonoverlapping(self.place(piece, buffer), piece.bytes) };
        }
    }

    /// # Safety
    /// `buffer` must hold [`Chunk::bytes`], and the pieces must be writable.
    pub unsafe fn scatter(&self, buffer: *mut u8) {
        self.delivered.store(true, Relaxed);
        for piece in self.pieces {
            let (&Piece { host, bytes, .. }, new) = (piece, self.place(piece, buffer));
            match piece.changes_only {
                true => unsafe { store_changes(host, host, new, bytes) },
                false => unsafe { host.copy_from_nonoverlapping(new, bytes) },
            }
        }
    }
}

/// Stores the bytes of `new` that differ from those of `old`, and no others.
///
/// # Safety
/// `old` and `new` must be readable, and `to` writable where they differ.
pub unsafe fn store_changes(to: *mut u8, old: *const u8, new: *const u8, bytes: usize) {
    const BLOCK: usize = 64;
    for start in (0..bytes).step_by(BLOCK) {
        let block = |of: *const u8| unsafe { of.add(start).cast::<[u8; BLOCK]>().read() };
        if start + BLOCK > bytes || block(old) != block(new) {
            for at in (start..bytes.min(start + BLOCK)).filter(|&at| unsafe { *old.add(at) != *new.add(at) }) {
                unsafe { to.wrapping_add(at).write(*new.add(at)) };
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn spans(rows: &[(u64, usize, usize)], may_span: bool) -> Vec<(u64, usize)> {
        let mut queue = Queue::default();
        for &(device, host, bytes) in rows {
            queue.push(Piece { device, host: host as *mut u8, bytes, allocation: 0, changes_only: false }).unwrap();
        }
        queue.chunks(|_| may_span).iter().map(|chunk| (chunk.device(), chunk.bytes())).collect()
    }

    #[test]
    fn rows_share_a_chunk_unless_the_bytes_between_them_matter() {
        let rows = [(0, 1000, 8), (8, 2000, 8), (24, 3000, 8), (16, 4000, 8)];
        assert_eq!(spans(&rows, true), [(0, 32), (16, 8)]);
        assert_eq!(spans(&rows, false), [(0, 16), (24, 8), (16, 8)]);
    }

    #[test]
    fn no_chunk_is_larger_than_a_buffer() {
        let whole = CHUNK_BYTES as u64;
        assert_eq!(
            spans(&[(8, 8, 2 * CHUNK_BYTES)], true),
            [(8, CHUNK_BYTES - 8), (whole, CHUNK_BYTES), (2 * whole, 8)]
        );
    }
}
