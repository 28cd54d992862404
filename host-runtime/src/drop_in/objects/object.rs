//! An object of the library's in one instance.

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, AtomicUsize, Ordering};

use super::journal::SettingKey;
use crate::drop_in::marshal::Checked;
use crate::drop_in::table::{Function, Kept, Kind};
use crate::module::own_export;
use crate::poison::lock;
use crate::{Buffer, Context, Result};

/// Only the thread that has entered the instance changes an object.
pub(crate) struct Object {
    kind: &'static Kind,
    address: AtomicU64,
    /// The guest's copy of the caller's struct, if the handle is one.
    _structure: Option<Buffer>,
    /// The arguments that the library still points to, by the call that passed them.
    kept: Mutex<Vec<(SettingKey, Vec<Kept>)>>,
    /// For input in pieces: the size of the next call's first piece, or 0 if that is not known.
    pub next_piece: AtomicUsize,
    pub reads_ahead: AtomicBool,
    /// For stalls: how many calls have done no work since the last that did some.
    pub stalls: AtomicU32,
}

impl Object {
    pub fn new(cx: &mut Context, kind: &'static Kind) -> Result<Self> {
        let structure = kind.object.map(|(size, _)| cx.alloc::<u8>(size)).transpose()?;
        let address = structure.as_ref().map_or(0, |it| it.ptr().bits()).into();
        let (kept, next_piece, reads_ahead, stalls) = Default::default();
        Ok(Self { kind, address, _structure: structure, kept, next_piece, reads_ahead, stalls })
    }

    /// Its address in the guest, or 0 before a constructor has given one.
    #[inline]
    pub fn address(&self) -> u64 {
        self.address.load(Ordering::Relaxed)
    }

    /// Notes what a call has made of the object, if it is a constructor. `address` may be 0.
    #[inline]
    pub fn note_made(&self, function: &Function, address: u64) {
        if function.reads_ahead {
            self.reads_ahead.store(true, Ordering::Relaxed);
        }
        if address != 0 {
            self.address.store(address, Ordering::Relaxed);
        }
    }

    /// Takes over what a call that has not failed leaves behind: the address that a constructor
    /// gives, and `new`, the arguments that the library keeps. A setting drops those it replaces.
    pub fn adopt(&self, answer: &Checked, new: Vec<Kept>) {
        let function = answer.function();
        self.note_made(function, answer.made);
        if function.setting.is_none() && new.is_empty() {
            return;
        }
        let (key, mut kept) = (SettingKey::of(function, answer.values()), lock(&self.kept));
        if function.setting.is_some() {
            kept.retain(|(other, _)| *other != key);
        }
        kept.extend((!new.is_empty()).then_some((key, new)));
    }

    /// Has the library free an object that no caller is going to free.
    pub fn free(&self, cx: &mut Context) -> Result<()> {
        let with = self.kind.free_with.iter().map(|value| *value as u64);
        let args: Vec<_> = [self.address()].into_iter().chain(with).collect();
        cx.machine_mut().call(own_export(self.kind.free), &args).map(drop)
    }
}
