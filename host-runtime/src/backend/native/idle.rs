//! Items that wait to be used again, in several stacks. Each thread prefers one stack, so that
//! threads share no lock and find their last item still in their cache.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};

pub struct Idle<T>(Box<[Shard<T>]>);

/// One stack, on a cache line of its own.
#[repr(align(128))]
struct Shard<T>(Mutex<Stack<T>>);

struct Stack<T> {
    items: Vec<T>,
    /// The number of items at the bottom that have not been taken since the last trim.
    stale: usize,
}

impl<T> Idle<T> {
    /// For at most `capacity` items.
    pub fn new(capacity: usize) -> Self {
        let threads = std::thread::available_parallelism().map_or(1, usize::from);
        let shard = |_| Shard(Mutex::new(Stack { items: Vec::new(), stale: 0 }));
        Self((0..threads.min(capacity).next_power_of_two()).map(shard).collect())
    }

    pub fn take(&self) -> Option<T> {
        let own = thread_number();
        (0..self.0.len()).find_map(|step| {
            let mut stack = self.stack(own.wrapping_add(step));
            let item = stack.items.pop()?;
            stack.stale = stack.stale.min(stack.items.len());
            Some(item)
        })
    }

    pub fn put(&self, item: T) {
        self.stack(thread_number()).items.push(item);
    }

    /// Drops what has not been taken since the last call.
    pub fn trim(&self) {
        for shard in 0..self.0.len() {
            let mut stack = self.stack(shard);
            let stale = stack.stale;
            let dropped: Vec<_> = stack.items.drain(..stale).collect();
            stack.stale = stack.items.len();
            drop((stack, dropped));
        }
    }

    fn stack(&self, number: usize) -> MutexGuard<'_, Stack<T>> {
        self.0[number & (self.0.len() - 1)].0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn thread_number() -> usize {
    static NEXT: AtomicUsize = AtomicUsize::new(0);
    thread_local!(static NUMBER: usize = NEXT.fetch_add(1, Ordering::Relaxed));
    NUMBER.with(|number| *number)
}
