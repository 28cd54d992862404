//! Copies of the calls that have made and configured a member.

use std::cell::Cell;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};

use crate::Result;
use crate::drop_in::caller::{Block, Region};
use crate::drop_in::family::table::{Arg, Kind, Pass, Routine};

/// It never changes. A setting gives its member a new one.
pub struct Journal {
    /// No other has this number.
    pub id: u64,
    pub kind: &'static Kind,
    /// The constructor comes first.
    pub calls: Vec<Arc<Recorded>>,
    /// The bytes from which a guest makes a replica more quickly, once they have been needed.
    pub image: OnceLock<Vec<u8>>,
}

pub struct Recorded {
    pub routine: &'static Routine,
    args: Vec<Saved>,
}

struct Saved {
    bits: u64,
    /// What it points to.
    copy: Option<Block>,
    /// The journal of a member, unless it is the one that the call configures.
    other: Option<Arc<Journal>>,
}

impl Journal {
    pub fn new(kind: &'static Kind, calls: Vec<Arc<Recorded>>) -> Arc<Self> {
        static NEXT: AtomicU64 = AtomicU64::new(1);
        Arc::new(Self { id: NEXT.fetch_add(1, Relaxed), kind, calls, image: OnceLock::new() })
    }

    pub fn with(&self, setting: Recorded) -> Arc<Self> {
        let mut calls = self.calls.clone();
        setting.add_to(&mut calls);
        Self::new(self.kind, calls)
    }
}

impl Recorded {
    /// `other` gives the journal for a slot.
    pub fn new(
        routine: &'static Routine,
        args: &[Cell<Arg>],
        other: impl Fn(usize) -> Option<Arc<Journal>>,
    ) -> Result<Self> {
        let args = args.iter().enumerate().map(|(at, arg)| {
            let Arg { bits, region, .. } = arg.get();
            let is_read = match routine.slots[at].pass {
                Pass::Struct(it) => it.read,
                ref other => matches!(other, Pass::Input(_)),
            };
            let mut copy = (!region.is_null()).then(|| Block::zeroed(region.len())).transpose()?;
            copy.iter_mut()
                .filter(|_| is_read)
                .for_each(|it| it.with_region(|to| to.copy_from(region)));
            Ok(Saved { bits, copy, other: other(at) })
        });
        Ok(Self { routine, args: args.collect::<Result<_>>()? })
    }

    /// Adds a setting to a list, in place of the earlier one that it overrides.
    pub fn add_to(self, calls: &mut Vec<Arc<Self>>) {
        let is_same = |one: &Saved, other: &Saved| match (&one.copy, &other.copy) {
            (Some(one), Some(other)) => one.bytes() == other.bytes(),
            _ => one.bits == other.bits,
        };
        let per = self.routine.setting.unwrap_or_default();
        calls.retain(|it| {
            !std::ptr::eq(it.routine, self.routine)
                || per.iter().any(|at| !is_same(&it.args[*at], &self.args[*at]))
        });
        calls.push(Arc::new(self));
    }

    /// The journals of the other members that it was given, with their slots.
    pub fn others(&self) -> impl Iterator<Item = (usize, &Arc<Journal>)> {
        self.args.iter().enumerate().filter_map(|(at, it)| Some((at, it.other.as_ref()?)))
    }

    /// Overwrites `to` with what the caller had in a slot.
    pub fn recall(&self, slot: usize, to: Region) {
        self.args[slot].copy.iter().for_each(|it| it.copy_to(to));
    }

    /// Runs `call` with new copies of the arguments, which it may write to.
    pub fn with_args<T>(&self, call: impl FnOnce(&[Cell<Arg>]) -> Result<T>) -> Result<T> {
        let blocks = self.args.iter().map(|it| it.copy.as_ref().map(|it| Block::zeroed(it.len)));
        let mut blocks = blocks.map(Option::transpose).collect::<Result<Vec<_>>>()?;
        let args = blocks.iter_mut().enumerate().map(|(at, block)| {
            let region =
                block.as_mut().map_or_else(Region::default, |it| it.with_region(|all| all));
            self.recall(at, region);
            Cell::new(Arg { bits: self.args[at].bits, region, guest: 0 })
        });
        call(&args.collect::<Vec<_>>())
    }
}
