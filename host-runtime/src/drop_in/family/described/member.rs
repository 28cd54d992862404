//! What the caller's pointer for a described member leads to. Such a member ends only when its
//! caller frees it, so the pointer can be a real one.

#![allow(unsafe_code)]

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::sync::{Arc, Mutex};

use super::{Homes, Journal};
use crate::drop_in::family::state::Loans;
use crate::drop_in::family::table::Facts;
use crate::poison::lock;

pub struct Described {
    /// That of its journal, which a call can read without the lock.
    id: AtomicU64,
    journal: Mutex<Arc<Journal>>,
    pub homes: Option<Arc<Homes>>,
    /// For one that moves: its token in the family that has it, or 0.
    pub token: AtomicUsize,
    /// Whether it shares a family with others until a call needs it elsewhere.
    pub is_pure: bool,
    pub facts: Facts,
    pub loans: Mutex<Loans>,
}

impl Described {
    #[inline]
    pub fn new(journal: Arc<Journal>, homes: Option<Arc<Homes>>) -> Box<Self> {
        let (id, is_pure) = (journal.id.into(), journal.calls[0].routine.pure);
        let (journal, (token, loans)) = (Mutex::new(journal), Default::default());
        Box::new(Self { id, journal, homes, token, is_pure, facts: Facts::new(), loans })
    }

    #[inline]
    pub fn into_pointer(self: Box<Self>) -> usize {
        Box::into_raw(self).expose_provenance()
    }

    /// # Safety
    ///
    /// The pointer must be null or from [`into_pointer`](Self::into_pointer), and must not be freed
    /// while the result is in use.
    #[inline(always)]
    pub unsafe fn at<'a>(pointer: usize) -> Option<&'a Self> {
        // SAFETY: the caller vouches for it.
        unsafe { std::ptr::with_exposed_provenance::<Self>(pointer).as_ref() }
    }

    /// # Safety
    ///
    /// The pointer must be from [`into_pointer`](Self::into_pointer), and must not be used again.
    #[inline]
    pub unsafe fn free(pointer: usize) {
        // SAFETY: the caller vouches for it.
        drop(unsafe { Box::from_raw(std::ptr::with_exposed_provenance_mut::<Self>(pointer)) });
    }

    #[inline(always)]
    pub fn id(&self) -> u64 {
        self.id.load(Relaxed)
    }

    pub fn journal(&self) -> Arc<Journal> {
        lock(&self.journal).clone()
    }

    #[inline]
    pub fn set_journal(&self, journal: Arc<Journal>) {
        self.id.store(journal.id, Relaxed);
        *lock(&self.journal) = journal;
    }
}
