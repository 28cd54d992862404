//! The values that the host has handles to.

use std::collections::BTreeMap;

use super::exchange::serve_here;
use super::frame::{self, Frames};
use super::{Reader, Writer, panics};
use crate::{Error, Result};

#[repr(C)]
pub struct Object<T> {
    drop: unsafe fn(*mut u8),
    pub value: T,
}

impl<T> Object<T> {
    /// A new object, which the host is to drop.
    pub fn leak<'a>(value: T) -> &'a mut Self {
        unsafe fn drop_as<T>(object: *mut u8) {
            let object = Box::from_raw(object.cast::<Object<T>>());
            let _frames = BORROWED.remove(&(&raw const object.value).addr());
            drop(object);
        }

        Box::leak(Box::new(Object { drop: drop_as::<T>, value }))
    }
}

/// What the objects that have lifetimes point into, by the address of their value.
static mut BORROWED: BTreeMap<usize, Frames> = BTreeMap::new();

#[unsafe(export_name = "wasmify:rust#drop")]
unsafe extern "C" fn drop_object(object: *mut Object<()>) {
    panics::printed(|| ((*object).drop)(object.cast()));
}

/// Drops an object in a call of its own, in which its destructor can reach what its handle keeps.
#[unsafe(export_name = "wasmify:rust#finish")]
extern "C" fn finish(address: usize, len: usize, relayed: u32) -> u64 {
    serve_here((address, len, relayed), |from| {
        unsafe { drop_object(from.place::<()>()?.1) };
        Ok(from.reply())
    })
}

/// Makes the object at this address keep these frames too.
pub fn retain(value: usize, frames: &Frames) {
    if let Some(kept) = unsafe { BORROWED.get_mut(&value) } {
        frame::merge(kept, frames);
    }
}

/// A reference to a trait object, as the struct `H` that consists of a pointer to it. The same
/// object gives the same address, by which the host knows that it has a handle for it already.
pub fn hold<T: ?Sized, H>(object: &T) -> &'static H {
    static mut HELD: BTreeMap<[usize; 2], &[usize; 2]> = BTreeMap::new();
    const { assert!(size_of::<&T>() == size_of::<[usize; 2]>() && size_of::<H>() == size_of::<&T>()) };
    unsafe {
        let pointer: [usize; 2] = std::mem::transmute_copy(&object);
        &*HELD.entry(pointer).or_insert_with(|| Box::leak(Box::new(pointer))).as_ptr().cast()
    }
}

fn unrelayed(relayed: bool) -> Result<()> {
    if relayed { Err(Error::invalid("a handle cannot go to another sandbox")) } else { Ok(()) }
}

impl Writer<'_, '_> {
    pub fn lend_object<T>(&mut self, value: &T) -> Result<()> {
        unrelayed(self.relayed)?;
        self.length(std::ptr::from_ref(value).expose_provenance())?;
        self.length(0)
    }

    /// `borrows` is whether the type has parameters, through which it may point into arguments.
    pub fn give_object<T>(&mut self, value: T, borrows: bool) -> Result<()> {
        if self.discarding {
            std::mem::forget(value);
            return Ok(());
        }
        unrelayed(self.relayed)?;
        let object = Object::leak(value);
        let address = (&raw mut object.value).expose_provenance();
        if borrows {
            unsafe { BORROWED.insert(address, self.frames().clone()) };
        }
        self.length(address)?;
        self.length(std::ptr::from_mut(object).expose_provenance())
    }
}

impl<'a> Reader<'_, 'a> {
    fn place<T>(&mut self) -> Result<(*mut T, *mut Object<T>)> {
        unrelayed(!self.trusted())?;
        let (value, object) = (self.number()? as usize, self.number()? as usize);
        if let Some(frames) = unsafe { BORROWED.get(&value) } {
            frame::merge(&mut self.inherited, frames);
        }
        Ok((value as *mut T, object as *mut Object<T>))
    }

    pub fn object<T>(&mut self) -> Result<T> {
        let (value, object) = self.place::<T>()?;
        if object.is_null() {
            // It is a part of something that is borrowed, whose frame will not drop this copy.
            self.copied += 1;
            return Ok(unsafe { value.read() });
        }
        unsafe { BORROWED.remove(&value.addr()) };
        Ok(unsafe { Box::from_raw(object) }.value)
    }

    pub fn object_ref<T>(&mut self) -> Result<&'a T> {
        Ok(unsafe { &*self.place::<T>()?.0 })
    }

    pub fn object_mut<T>(&mut self) -> Result<&'a mut T> {
        let value = self.place::<T>()?.0;
        if unsafe { BORROWED.contains_key(&value.addr()) } {
            self.changed.push(value.addr());
        }
        Ok(unsafe { &mut *value })
    }
}
