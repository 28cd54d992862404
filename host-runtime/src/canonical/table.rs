//! The handles that the guest holds. It knows each by a number, which is checked at every use.

use std::any::{Any, TypeId};

use super::World;
use crate::instance::{Free, Release, State};
use crate::{Error, Ptr, Result};

/// What a handle costs the host, counted against the memory limit: its record, the spare capacity
/// of the table, and a box.
const HANDLE_COST: usize = 2 * size_of::<Record>() + 32;

#[derive(Default)]
pub struct Table {
    /// A handle is an index into these plus one, since 0 is never a handle.
    records: Vec<Record>,
    free: Vec<u32>,
}

struct Record {
    /// Counts the handles that have had this number.
    generation: u32,
    held: Option<(TypeId, Referent)>,
}

pub enum Referent {
    /// An object in the guest.
    Guest { rep: u32, destroy: Free },
    /// An object of the host's, which the guest owns or has on loan for one call.
    Host { object: Box<dyn Any + Send + Sync>, lent: bool },
}

/// A handle with its generation. The guest may drop a handle and get the same number again, and
/// this tells the two apart.
#[derive(Clone, Copy)]
pub struct HandleId {
    pub handle: u32,
    generation: u32,
}

/// Adds a handle to a resource of the type `R`.
pub fn insert<R: ?Sized + 'static>(state: &mut State, referent: Referent) -> Result<HandleId> {
    let index = match World::of(state).table.free.pop() {
        Some(index) => index,
        None if state.try_charge(HANDLE_COST) => {
            let records = &mut World::of(state).table.records;
            records.push(Record { generation: 0, held: None });
            records.len() as u32 - 1
        }
        None => {
            let limit = state.limits.memory;
            return Err(Error::limit(format_args!(
                "no room for another handle: the sandbox's memory limit is {limit}"
            )));
        }
    };
    let record = &mut World::of(state).table.records[index as usize];
    record.generation = record.generation.wrapping_add(1);
    record.held = Some((TypeId::of::<R>(), referent));
    Ok(HandleId { handle: index + 1, generation: record.generation })
}

/// Removes a handle that the guest was never given.
pub fn take_back(state: &mut State, id: HandleId) {
    if let Some(Referent::Guest { rep, destroy }) = World::of(state).table.remove_if(id, |_| true) {
        state.releases.push(Release::With(destroy, Ptr::new(rep.into(), state.owner)));
    }
}

/// The table of a snapshot.
pub(crate) struct Handles(Table);

impl Handles {
    /// A copy of the guest's handles. `None` if one of them is to a resource of the host's.
    pub fn of(state: &mut State) -> Option<Self> {
        World::of(state).table.copy().map(Self)
    }

    pub fn restore(&self, state: &mut State) -> Result<()> {
        if !self.0.records.is_empty() {
            state.charge(self.0.records.len() * HANDLE_COST)?;
            World::of(state).table = self.0.copy().unwrap_or_default();
        }
        Ok(())
    }
}

impl Table {
    /// `None` if it holds an object of the host's.
    fn copy(&self) -> Option<Self> {
        let records = self.records.iter().map(|record| {
            let held = match record.held {
                Some((_, Referent::Host { .. })) => return None,
                Some((ty, Referent::Guest { rep, destroy })) => {
                    Some((ty, Referent::Guest { rep, destroy }))
                }
                None => None,
            };
            Some(Record { generation: record.generation, held })
        });
        Some(Self { records: records.collect::<Option<_>>()?, free: self.free.clone() })
    }

    pub fn get<R: ?Sized + 'static>(&self, handle: u32) -> Result<&Referent> {
        let record = self.records.get(handle.wrapping_sub(1) as usize);
        match record.and_then(|record| record.held.as_ref()) {
            Some((ty, referent)) if *ty == TypeId::of::<R>() => Ok(referent),
            _ => Err(not_a_handle(handle)),
        }
    }

    pub fn remove<R: ?Sized + 'static>(&mut self, handle: u32) -> Result<Referent> {
        self.get::<R>(handle)?;
        self.vacate(handle).ok_or_else(|| not_a_handle(handle))
    }

    /// Removes a handle if it is on loan and the guest has not dropped it.
    pub fn end_loan(&mut self, id: HandleId) {
        self.remove_if(id, |referent| matches!(referent, Referent::Host { lent: true, .. }));
    }

    fn remove_if(
        &mut self,
        id: HandleId,
        test: impl FnOnce(&Referent) -> bool,
    ) -> Option<Referent> {
        let record = &self.records[id.handle as usize - 1];
        let due = record.generation == id.generation && test(&record.held.as_ref()?.1);
        due.then(|| self.vacate(id.handle))?
    }

    fn vacate(&mut self, handle: u32) -> Option<Referent> {
        let (_, referent) = self.records[handle as usize - 1].held.take()?;
        self.free.push(handle - 1);
        Some(referent)
    }
}

#[cold]
pub fn not_a_handle(handle: u32) -> Error {
    Error::invalid(format_args!("{handle} is not a handle that the guest has to that resource"))
}
