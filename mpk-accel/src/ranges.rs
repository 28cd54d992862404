//! Which parts of a range of addresses are free.

use std::collections::BTreeMap;
use std::ops::Range;

/// The free runs, as ends by start. No two of them touch.
#[derive(Debug)]
pub struct Ranges(BTreeMap<usize, usize>);

impl Ranges {
    /// With all of `free` free.
    pub fn new(free: Range<usize>) -> Self {
        Self(BTreeMap::from([(free.start, free.end)]))
    }

    /// The lowest `len` free bytes that start at a multiple of `align`. `len` must not be 0.
    pub fn take(&mut self, len: usize, align: usize) -> Option<Range<usize>> {
        let (run, taken) = self.0.iter().find_map(|(&start, &end)| {
            let first = start.checked_next_multiple_of(align)?;
            Some((start..end, first..first.checked_add(len).filter(|last| *last <= end)?))
        })?;
        self.0.remove(&run.start);
        let rests = [(run.start, taken.start), (taken.end, run.end)];
        self.0.extend(rests.into_iter().filter(|(start, end)| start < end));
        Some(taken)
    }

    /// Frees what [`take`](Self::take) gave. Panics if any of it is free already.
    pub fn give_back(&mut self, taken: Range<usize>) {
        let before = self.0.range(..taken.end).next_back().map(|(start, end)| *start..*end);
        assert!(before.as_ref().is_none_or(|run| run.end <= taken.start), "a double free");
        let start =
            before.filter(|run| run.end == taken.start).map_or(taken.start, |run| run.start);
        let end = self.0.remove(&taken.end).unwrap_or(taken.end);
        self.0.insert(start, end);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn freed_neighbours_join() {
        let mut ranges = Ranges::new(0..100);
        let taken =
            [(10, 1), (20, 16), (6, 1), (64, 1)].map(|(len, align)| ranges.take(len, align));
        assert_eq!(taken, [Some(0..10), Some(16..36), Some(10..16), Some(36..100)]);
        assert_eq!(ranges.take(1, 1), None);
        taken.into_iter().flatten().for_each(|run| ranges.give_back(run));
        assert_eq!((ranges.take(usize::MAX, 1), ranges.take(100, 64)), (None, Some(0..100)));
    }

    #[test]
    #[should_panic = "a double free"]
    fn a_double_free_is_noticed() {
        Ranges::new(0..100).give_back(10..20);
    }
}
