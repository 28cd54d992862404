//! The record of an instance's callbacks. `call/callback.rs` adds them.

#![allow(unsafe_code)]

use std::any::{Any, TypeId};
use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

use super::Machine;
use crate::Result;

/// The cell that holds one closure, whatever its type.
pub(crate) trait AnyClosure: Send + Sync {
    /// Records in the cell that its closure is running.
    ///
    /// # Safety
    ///
    /// The caller must have the cell's instance mutably.
    unsafe fn mark_running(&self);

    /// Drops the closure, unless it is running. Says whether it did.
    ///
    /// # Safety
    ///
    /// The caller must have the cell's instance mutably.
    unsafe fn vacate(&self) -> bool;
}

#[derive(Default)]
pub(crate) struct Callbacks {
    pub entries: Vec<Registration>,
    /// The positions of the vacant entries, by the type of their cell, oldest first.
    pub free: HashMap<TypeId, VecDeque<u32>>,
    /// The position of a closure that is running, though its cell does not say so yet. The cell is
    /// marked only if a nested call or a release needs to know. Writing to it on every call would
    /// nearly double the cost of a callback on a CPU that does not let loads pass stores, because
    /// the cell's address comes from a long chain of loads.
    pub unmarked: Option<u32>,
    /// The payload of a closure's panic. It waits here until the guest's frames are gone, and the
    /// panic then resumes.
    pub panic: Option<Box<dyn Any + Send>>,
}

pub(crate) struct Registration {
    pub cell: Arc<dyn AnyClosure>,
    pub cell_type: TypeId,
    pub table_index: u32,
    pub add_to: AddToTable,
}

/// Adds a cell to a machine's table, and gives its index there.
pub(crate) type AddToTable = Box<dyn Fn(&mut dyn Machine) -> Result<u32> + Send + Sync>;

impl Callbacks {
    /// Whether it holds no closure.
    pub fn is_empty(&self) -> bool {
        self.free.values().map(VecDeque::len).sum::<usize>() == self.entries.len()
    }

    /// Records in its cell that the `unmarked` closure is running. This must come before guest code
    /// runs in a nested call.
    pub fn mark_running(&mut self) {
        if let Some(index) = self.unmarked.take() {
            // SAFETY: `&mut self` comes from the instance's state, so the instance is borrowed
            // mutably.
            unsafe { self.entries[index as usize].cell.mark_running() };
        }
    }

    /// Drops the closure. If it is running, its cell calls this again once it has returned.
    pub fn release(&mut self, index: u32) {
        self.mark_running();
        let entry = &self.entries[index as usize];
        // SAFETY: `&mut self` comes from the instance's state, so the instance is borrowed mutably.
        if unsafe { entry.cell.vacate() } {
            self.free.entry(entry.cell_type).or_default().push_back(index);
        }
    }
}
