//! Turning a format's many small reads into a few large requests.
//!
//! A format announces the ranges that it is about to read, such as the chunks of the columns that a
//! query uses. Those that are short and close together are merged, and all start to download at
//! once. A long one is cut into pieces, of which a few are fetched ahead of the reader:
//!
//! ```text
//! file      | a | b |   c   |                d                |   e   | footer |
//! wanted    | a | b |       |                d                |
//! requests  |   1   |       |    2     |    3     |    4      |
//! ```

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{Arc, Mutex};

use tenon_compute::{Result, lock};

use super::object::{Object, Piece};
use crate::errors::damaged;
use crate::storage::RangeReader;

/// A request of this size spends more time on its bytes than on waiting for the first.
const PIECE_BYTES: u64 = 4 << 20;
const PIECES_AHEAD: u64 = 2;
/// Ranges that are this close are fetched as one.
const MAX_GAP_BYTES: u64 = 16 << 10;
/// Most footers lie within this much of a file's end.
const TAIL_BYTES: u64 = 64 << 10;
/// The least that is fetched for a read that was not announced.
const MIN_REQUEST_BYTES: u64 = 4 << 10;

/// The end of a file of this size, which for a small file is all of it.
pub(super) fn tail(bytes: u64) -> Range<u64> {
    bytes.saturating_sub(TAIL_BYTES)..bytes
}

pub(super) struct ObjectReader {
    object: Arc<Object>,
    spans: Mutex<Vec<Span>>,
}

/// A range that is read from start to end.
struct Span {
    range: Range<u64>,
    /// The pieces around the place of the last read, by their numbers.
    window: BTreeMap<u64, Piece>,
}

impl Span {
    fn new(range: Range<u64>) -> Self {
        Self {
            range,
            window: BTreeMap::new(),
        }
    }

    fn covers(&self, range: &Range<u64>) -> bool {
        self.range.start <= range.start && range.end <= self.range.end
    }

    /// The piece that has the byte at `offset`. The next ones are set on their way.
    fn piece_at(&mut self, object: &Arc<Object>, offset: u64) -> Result<Piece> {
        let current = (offset - self.range.start) / PIECE_BYTES;
        let count = (self.range.end - self.range.start).div_ceil(PIECE_BYTES);
        let last = (current + PIECES_AHEAD).min(count - 1);
        // Threads that share a file are not quite in step, so the piece before is kept too.
        self.window
            .retain(|number, _| (current.saturating_sub(1)..=last + 1).contains(number));
        for number in current..=last {
            if !self.window.contains_key(&number) {
                let start = self.range.start + number * PIECE_BYTES;
                let range = start..self.range.end.min(start + PIECE_BYTES);
                let piece = object.piece(range.clone(), range)?;
                self.window.insert(number, piece);
            }
        }
        Ok(self.window[&current].clone())
    }
}

impl ObjectReader {
    pub fn new(object: Arc<Object>) -> Self {
        Self {
            object,
            spans: Mutex::default(),
        }
    }

    /// The piece that has the byte at `offset`, for a read of `range`.
    fn piece_at(&self, range: &Range<u64>, offset: u64) -> Result<Piece> {
        let mut spans = lock(&self.spans);
        // Spans overlap a little, and the read belongs to the one that starts nearest.
        let covering = spans.iter_mut().filter(|span| span.covers(range));
        if let Some(span) = covering.max_by_key(|span| span.range.start) {
            return span.piece_at(&self.object, offset);
        }
        let needed = offset..range.end.min(offset + (1 + PIECES_AHEAD) * PIECE_BYTES);
        let tail = tail(self.object.bytes());
        let fetched = if offset >= tail.start {
            tail
        } else {
            offset..needed.end.max(offset + MIN_REQUEST_BYTES)
        };
        self.object.piece(needed, fetched)
    }
}

impl RangeReader for ObjectReader {
    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> Result<()> {
        let range = offset..offset.saturating_add(buffer.len() as u64);
        if range.end > self.object.bytes() {
            return Err(damaged(self.object.path(), "a part lies past its end"));
        }
        let mut filled = 0;
        while filled < buffer.len() {
            let position = offset + filled as u64;
            let piece = self.piece_at(&range, position)?;
            let bytes = piece.bytes()?;
            let available = &bytes[(position - piece.range.start) as usize..];
            let count = available.len().min(buffer.len() - filled);
            buffer[filled..][..count].copy_from_slice(&available[..count]);
            filled += count;
        }
        Ok(())
    }

    fn will_read(&self, range: Range<u64>) {
        self.will_read_all(&[range]);
    }

    fn will_read_all(&self, ranges: &[Range<u64>]) {
        let mut spans = lock(&self.spans);
        let new = ranges
            .iter()
            .map(|range| range.start..range.end.min(self.object.bytes()))
            .filter(|range| !range.is_empty() && !spans.iter().any(|span| span.covers(range)))
            .collect();
        for range in merged(new) {
            let mut span = Span::new(range);
            // A failure comes up again when the bytes are read.
            _ = span.piece_at(&self.object, span.range.start);
            spans.push(span);
        }
    }
}

/// `ranges` with close neighbours joined, as long as they fit in one piece.
fn merged(mut ranges: Vec<Range<u64>>) -> Vec<Range<u64>> {
    ranges.sort_by_key(|range| range.start);
    let mut merged: Vec<Range<u64>> = Vec::new();
    for range in ranges {
        match merged.last_mut() {
            Some(last)
                if range.start <= last.end + MAX_GAP_BYTES
                    && range.end - last.start <= PIECE_BYTES =>
            {
                last.end = last.end.max(range.end);
            }
            _ => merged.push(range),
        }
    }
    merged
}

#[cfg(test)]
mod tests {
    use object_store::memory::InMemory;
    use object_store::path::Path as Key;
    use object_store::{ObjectStoreExt, PutPayload};

    use super::super::object::Owner;
    use super::super::runtime::Task;
    use super::*;
    use crate::storage::FileMeta;

    #[test]
    fn any_reads_give_the_bytes_of_the_object() {
        let mut random = fastrand::Rng::with_seed(1);
        let size = 5 * PIECE_BYTES + 17;
        let mut contents = vec![0; size as usize];
        random.fill(&mut contents);
        let store = Arc::new(InMemory::new());
        let put = |bytes: &[u8]| {
            let store = store.clone();
            let payload = PutPayload::from(bytes.to_vec());
            let request = async move { store.put(&Key::from("a"), payload).await.unwrap() };
            Task::start(request).unwrap().wait().unwrap()
        };
        let file = FileMeta {
            path: "s3://b/a".into(),
            bytes: size,
            version: put(&contents).e_tag.unwrap().trim_matches('"').to_string(),
            modified: std::time::UNIX_EPOCH,
        };
        let open = |owner| ObjectReader::new(Object::new(owner, store.clone(), "a".into(), &file));
        let mut any_range = || {
            let start = random.u64(0..size);
            let longest = 1 << random.u32(0..25);
            start..size.min(start + random.u64(0..=longest))
        };

        let owner = Owner::new();
        for _ in 0..20 {
            let reader = open(&owner);
            let announced = [any_range(), any_range(), any_range()];
            reader.will_read_all(&announced);
            for range in announced.into_iter().chain([any_range(), size - 8..size]) {
                let mut read = vec![0; (range.end - range.start) as usize];
                reader.read_at(range.start, &mut read).unwrap();
                assert!(read == contents[range.start as usize..range.end as usize]);
            }
        }
        assert!(open(&owner).read_at(size - 1, &mut [0; 2]).is_err());

        put(&contents);
        let error = open(&Owner::new()).read_at(0, &mut [0]).unwrap_err();
        assert!(error.message().contains("changed"), "{error}");
    }
}
