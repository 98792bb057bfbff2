//! Which of the program's bytes have a copy on the device, and where.

use crate::transfer::Piece;
use std::ops::Range;

/// Where the value is.
#[derive(Clone, Copy, PartialEq, Debug)]
pub enum State {
    Host,
    Both,
    /// The program's memory is out of date.
    Device,
}

#[derive(Clone, Copy)]
pub struct Entry {
    pub piece: Piece,
    pub state: State,
}

impl Entry {
    pub fn on_host(host: *mut u8, bytes: usize) -> Self {
        Self { piece: Piece { device: 0, host, bytes, allocation: 0, changes_only: false }, state: State::Host }
    }

    fn span(&self) -> Range<usize> {
        self.piece.host.addr()..self.piece.host.addr() + self.piece.bytes
    }

    /// What it has of the host's addresses in `wanted`.
    fn part(&self, wanted: Range<usize>) -> Option<Self> {
        let (start, end) = (wanted.start.max(self.span().start), wanted.end.min(self.span().end));
        (start < end).then(|| Self { piece: self.piece.part(start - self.span().start, end - start), ..*self })
    }
}

/// In the order of the host's addresses. No two overlap, and none is `Host`.
#[derive(Default)]
pub struct Directory(Vec<Entry>);

impl Directory {
    pub fn entries(&self) -> &[Entry] {
        &self.0
    }

    fn overlapping(&self, span: &Range<usize>) -> Range<usize> {
        let first = self.0.partition_point(|entry| entry.span().end <= span.start);
        first..first + self.0[first..].iter().take_while(|entry| entry.span().start < span.end).count()
    }

    /// Entries for exactly those bytes, in order.
    pub fn find(&self, host: *mut u8, bytes: usize) -> Vec<Entry> {
        let (all, mut found) = (Entry::on_host(host, bytes), Vec::new());
        let mut rest = all.span();
        for entry in self.0[self.overlapping(&rest)].iter().filter_map(|entry| entry.part(all.span())) {
            found.extend(all.part(rest.start..entry.span().start).into_iter().chain([entry]));
            rest.start = entry.span().end;
        }
        found.extend(all.part(rest));
        found
    }

    /// Puts `news` in place of what is known of their bytes. Those that overlap each other must hold the same values.
    pub fn record(&mut self, mut news: Vec<Entry>) {
        news.sort_by_key(|entry| entry.span().start);
        let Some(end) = news.iter().map(|entry| entry.span().end).max() else { return };
        let window = self.overlapping(&(news[0].span().start..end));
        let (mut olds, mut merged, mut done) = (&self.0[window.clone()], Vec::new(), 0);
        for new in &news {
            let before = olds.iter().take_while(|old| old.span().start < new.span().start);
            merged.extend(before.filter_map(|old| old.part(done..new.span().start)));
            merged.extend(new.part(done..usize::MAX).filter(|new| new.state != State::Host));
            done = done.max(new.span().end);
            olds = &olds[olds.iter().take_while(|old| old.span().end <= done).count()..];
        }
        merged.extend(olds.iter().filter_map(|old| old.part(done..usize::MAX)));
        self.0.splice(window, merged);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_agrees_with_a_table_of_single_bytes() {
        const BYTES: usize = 60;
        let (mut directory, mut table, mut seed) = (Directory::default(), [None; BYTES], 1u64);
        let mut below = |bound: usize| {
            seed = seed.wrapping_mul(6364136223846793005).wrapping_add(1);
            (seed >> 33) as usize % bound
        };
        for round in 0..3000 {
            let (state, mut news) = ([State::Host, State::Both, State::Device][below(3)], Vec::new());
            for _ in 0..below(5) {
                let (start, bytes) = (below(BYTES - 12), below(13));
                let piece = Piece { device: (round * 100 + start) as u64, ..Entry::on_host(start as _, bytes).piece };
                news.push(Entry { piece, state });
                (start..start + bytes)
                    .for_each(|at| table[at] = (state != State::Host).then_some((state, round * 100 + at)));
            }
            directory.record(news);
            let start = below(BYTES);
            let found = directory.find(start as _, BYTES - start).into_iter().flat_map(|Entry { piece, state }| {
                (0..piece.bytes).map(move |at| (state != State::Host).then_some((state, piece.device as usize + at)))
            });
            assert_eq!(found.collect::<Vec<_>>(), table[start..], "round {round}");
        }
    }
}
