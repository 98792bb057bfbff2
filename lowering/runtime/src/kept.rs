//! The program's bytes that stay on the device from one nest in a host loop to the next.
//!
//! A download is only noted, and its buffer kept. An upload of noted bytes becomes a copy inside the device, so
//! nests need not agree on layouts, sizes or which pointer is which. A kept buffer is never written again, so what
//! earlier nests left is intact if a later one fails.

use crate::device::{Device, Failure, Result};
use crate::directory::{Directory, Entry, State};
use crate::host;
use crate::rows::{self, Rows};
use crate::stats::{self, Count};
use crate::transfer::{Piece, Queue};
use std::collections::{BTreeMap, BTreeSet};

/// A loop that moves on through memory gives up its buffers when they hold this many times what one nest needs.
const MOST_NESTS_WORTH: usize = 16;

#[derive(Default)]
pub struct Kept {
    directory: Directory,
    /// The sizes, by address, of the buffers that finished nests left.
    buffers: BTreeMap<u64, usize>,
    most_for_one_nest: usize,
    /// The present nest's copies, still to be made.
    pub uploads: Vec<Piece>,
    pub downloads: Vec<Piece>,
    /// Bytes that have crossed the bus, and calls that copied inside the device.
    crossed: usize,
    pub copies: usize,
}

impl Kept {
    fn with_state(&self, state: State) -> impl Iterator<Item = Piece> {
        self.directory.entries().iter().filter(move |entry| entry.state == state).map(|entry| entry.piece)
    }

    /// The bytes that have crossed the bus, or are bound to.
    pub fn traffic(&self) -> usize {
        self.crossed + self.with_state(State::Device).map(|piece| piece.bytes).sum::<usize>()
    }

    /// The size of the buffer that [`Kept::send`] needs.
    pub fn missing_bytes(&self) -> usize {
        let entries = self.uploads.iter().flat_map(|upload| self.directory.find(upload.host, upload.bytes));
        entries.filter(|entry| entry.state == State::Host).map(|entry| entry.piece.bytes).sum()
    }

    /// Makes the uploads. What the device lacks goes there first, packed into `buffer`.
    ///
    /// # Safety
    /// Their bytes must be readable.
    pub unsafe fn send(&mut self, device: &mut dyn Device, buffer: u64) -> Result {
        let (mut queue, mut sent, mut copies, mut free) = (Queue::default(), Vec::new(), Vec::new(), buffer);
        for upload in std::mem::take(&mut self.uploads) {
            for Entry { mut piece, state } in self.directory.find(upload.host, upload.bytes) {
                if state == State::Host {
                    piece = Piece { device: free, allocation: buffer, ..piece };
                    free += piece.bytes as u64;
                    queue.push(piece)?;
                    sent.push(Entry { piece, state: State::Both });
                }
                let target = upload.device + (piece.host.addr() - upload.host.addr()) as u64;
                copies.push(Rows::one([piece.allocation, upload.allocation], [piece.device, target], piece.bytes));
            }
        }
        if !queue.is_empty() {
            unsafe { device.upload(&queue.chunks(|_| false)) }?;
            stats::add(Count::BytesIn, (free - buffer) as usize);
            self.crossed += (free - buffer) as usize;
            self.directory.record(sent);
        }
        let copies = rows::join(copies);
        self.copies += copies.len();
        copies.iter().try_for_each(|rows| device.copy(rows))
    }

    /// Takes the downloads as made, once every kernel has succeeded.
    pub fn commit(&mut self) {
        self.directory.record(self.downloads.drain(..).map(|piece| Entry { piece, state: State::Device }).collect());
    }

    /// Takes over a finished nest's buffers, and frees all that hold nothing. Returns whether the rest may stay.
    pub fn adopt(&mut self, device: &mut dyn Device, buffers: Vec<(u64, usize)>) -> bool {
        self.most_for_one_nest = self.most_for_one_nest.max(buffers.iter().map(|&(_, bytes)| bytes).sum());
        self.buffers.extend(buffers);
        let used: BTreeSet<_> = self.directory.entries().iter().map(|entry| entry.piece.allocation).collect();
        // The results are safe, so there is nothing to do about an error.
        self.buffers.extract_if(.., |address, _| !used.contains(address)).for_each(|(at, _)| _ = device.free(at));
        self.buffers.values().sum::<usize>() / MOST_NESTS_WORTH <= self.most_for_one_nest
    }

    /// There is no other copy of these bytes, so a failure ends the process.
    unsafe fn fetch(&mut self, device: &mut dyn Device, mut pieces: Vec<Piece>) {
        if pieces.is_empty() {
            return;
        }
        pieces.sort_by_key(|piece| piece.allocation);
        let mut queue = Queue::default();
        let queued = pieces.iter().try_for_each(|&piece| queue.push(piece));
        let chunks = queue.chunks(|_| true);
        if let Err(Failure::Unavailable(why) | Failure::Violation(why)) =
            queued.and_then(|()| unsafe { device.download(&chunks) })
        {
            host::fatal(format_args!("{why}, and the results of earlier nests are only on the device"));
        }
        let bytes = chunks.iter().map(|chunk| chunk.bytes()).sum();
        stats::add(Count::BytesOut, bytes);
        self.crossed += bytes;
    }

    /// Brings some of the program's bytes up to date.
    ///
    /// # Safety
    /// All the bytes that were noted as downloaded must still be writable.
    pub unsafe fn before_read(&mut self, device: &mut dyn Device, host: *mut u8, bytes: usize) {
        let stale = self.directory.find(host, bytes).into_iter().filter(|entry| entry.state == State::Device);
        let pieces: Vec<_> = stale.map(|entry| entry.piece).collect();
        self.directory.record(pieces.iter().map(|&piece| Entry { piece, state: State::Both }).collect());
        unsafe { self.fetch(device, pieces) };
    }

    pub fn before_write(&mut self, host: *mut u8, bytes: usize) {
        self.directory.record(vec![Entry::on_host(host, bytes)]);
    }

    /// Does the work of `memmove`. Bytes that are only on the device stay there, and get a second entry.
    ///
    /// # Safety
    /// As for `memmove` and [`Kept::before_read`].
    pub unsafe fn copy(&mut self, device: &mut dyn Device, to: *mut u8, from: *mut u8, bytes: usize) {
        if to.addr().abs_diff(from.addr()) < bytes {
            unsafe { self.before_read(device, from, bytes) };
            unsafe { to.copy_from(from, bytes) };
            return self.before_write(to, bytes);
        }
        let mut news = Vec::new();
        for Entry { piece, state } in self.directory.find(from, bytes) {
            let target = to.wrapping_add(piece.host.addr() - from.addr());
            if state == State::Device {
                news.push(Entry { piece: Piece { host: target, ..piece }, state });
                continue;
            }
            // A border that is copied over itself need not go to the device again.
            let is_current = self.directory.find(target, piece.bytes).iter().all(|old| old.state != State::Device);
            if !is_current || unsafe { libc::memcmp(target.cast(), piece.host.cast(), piece.bytes) } != 0 {
                unsafe { target.copy_from_nonoverlapping(piece.host, piece.bytes) };
                news.push(Entry::on_host(target, piece.bytes));
            }
        }
        self.directory.record(news);
    }

    /// Brings all of the program's memory up to date, and frees the buffers.
    ///
    /// # Safety
    /// As for [`Kept::before_read`].
    pub unsafe fn settle(&mut self, device: &mut dyn Device) {
        unsafe { self.fetch(device, self.with_state(State::Device).collect()) };
        self.buffers.keys().for_each(|&address| _ = device.free(address));
    }
}
