//! A wrapper may make, configure and free a small object for each search. If the calls for that take
//! only numbers and other described members, their thread remembers the outcome. The new member then
//! shares a journal with earlier ones, and so their replicas, and no guest is called.

use std::cell::RefCell;
use std::sync::Arc;

use super::Journal;

/// How many outcomes a thread remembers.
const ROOM: usize = 16;

/// The address of a routine, and each number and each journal's id among its arguments.
pub type Key = [u64; 4];

thread_local! {
    /// Each has the journal that the call has led to, and its result.
    static OUTCOMES: RefCell<Vec<(Key, Arc<Journal>, u64)>> = const { RefCell::new(Vec::new()) };
}

#[inline]
pub fn recall(key: Key) -> Option<(Arc<Journal>, u64)> {
    let find = |all: &RefCell<Vec<(Key, Arc<Journal>, u64)>>| {
        all.borrow().iter().rfind(|it| it.0 == key).map(|it| (it.1.clone(), it.2))
    };
    OUTCOMES.try_with(find).ok().flatten()
}

pub fn remember(key: Key, journal: Arc<Journal>, result: u64) {
    let _ = OUTCOMES.try_with(|all| {
        let mut all = all.borrow_mut();
        if all.len() == ROOM {
            all.remove(0);
        }
        all.push((key, journal, result));
    });
}
