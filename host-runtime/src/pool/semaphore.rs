//! A counting semaphore for both threads and tasks. Waiters are served in order. While there are
//! none, acquiring and releasing each cost one atomic write.

use std::collections::VecDeque;
use std::pin::Pin;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Mutex, MutexGuard};
use std::task::{Context, Poll, Wake, Waker};
use std::thread::{self, Thread};
use std::time::Instant;

use crate::poison::lock;

pub struct Semaphore {
    free: AtomicUsize,
    /// The length of the queue.
    waiting: AtomicUsize,
    queue: Mutex<Queue>,
}

#[derive(Default)]
struct Queue {
    /// The waiters, sorted by their numbers. A waiter that has a number and is not here has been
    /// given a permit.
    waiters: VecDeque<(u64, Waker)>,
    next: u64,
}

/// A future that ends when it has a permit. If it is dropped before that, it gives up its turn.
pub struct Acquire<'a> {
    semaphore: &'a Semaphore,
    number: Option<u64>,
}

impl Semaphore {
    pub fn new(capacity: usize) -> Self {
        Self { free: capacity.into(), waiting: 0.into(), queue: Mutex::default() }
    }

    pub fn free(&self) -> usize {
        self.free.load(SeqCst)
    }

    pub fn waiting(&self) -> usize {
        self.waiting.load(SeqCst)
    }

    #[inline]
    pub fn try_acquire(&self) -> bool {
        self.waiting() == 0 && self.take()
    }

    pub fn acquire(&self) -> Acquire<'_> {
        Acquire { semaphore: self, number: None }
    }

    #[inline]
    pub fn release(&self) {
        // A waiter that arrives now is either counted below, or finds this permit free.
        self.free.fetch_add(1, SeqCst);
        if self.waiting() > 0 {
            self.admit(lock(&self.queue));
        }
    }

    #[inline]
    fn take(&self) -> bool {
        self.free.fetch_update(SeqCst, SeqCst, |free| free.checked_sub(1)).is_ok()
    }

    /// Gives the free permits to the first waiters.
    fn admit(&self, mut queue: MutexGuard<'_, Queue>) {
        let mut admitted = Vec::new();
        while !queue.waiters.is_empty() && self.take() {
            admitted.extend(queue.waiters.pop_front());
            self.waiting.fetch_sub(1, SeqCst);
        }
        drop(queue);
        admitted.into_iter().for_each(|(_, waker)| waker.wake());
    }
}

impl Queue {
    fn position(&self, number: u64) -> Option<usize> {
        self.waiters.binary_search_by_key(&number, |(number, _)| *number).ok()
    }
}

impl Acquire<'_> {
    /// Waits on this thread, and says whether it got a permit before `end`.
    pub fn block(mut self, end: Option<Instant>) -> bool {
        struct Unpark(Thread);
        impl Wake for Unpark {
            fn wake(self: Arc<Self>) {
                self.0.unpark();
            }
        }

        let waker = Waker::from(Arc::new(Unpark(thread::current())));
        while Pin::new(&mut self).poll(&mut Context::from_waker(&waker)).is_pending() {
            match end.map(|end| end.checked_duration_since(Instant::now())) {
                None => thread::park(),
                Some(Some(left)) => thread::park_timeout(left),
                Some(None) => return false,
            }
        }
        true
    }
}

impl Future for Acquire<'_> {
    type Output = ();

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        let semaphore = self.semaphore;
        let mut queue = lock(&semaphore.queue);
        match self.number.map(|number| queue.position(number)) {
            None => {
                let number = queue.next;
                (self.number, queue.next) = (Some(number), number + 1);
                queue.waiters.push_back((number, cx.waker().clone()));
                semaphore.waiting.fetch_add(1, SeqCst);
                semaphore.admit(queue);
            }
            Some(Some(at)) => queue.waiters[at].1.clone_from(cx.waker()),
            Some(None) => {
                self.number = None;
                return Poll::Ready(());
            }
        }
        Poll::Pending
    }
}

impl Drop for Acquire<'_> {
    fn drop(&mut self) {
        let Some(number) = self.number else { return };
        let mut queue = lock(&self.semaphore.queue);
        let waiter = queue.position(number).and_then(|at| queue.waiters.remove(at));
        if waiter.is_some() {
            self.semaphore.waiting.fetch_sub(1, SeqCst);
        }
        drop(queue);
        if waiter.is_none() {
            self.semaphore.release();
        }
    }
}
