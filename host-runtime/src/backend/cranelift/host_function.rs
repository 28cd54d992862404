//! Host functions, as the guest calls them through Wasmtime's untyped convention.

#![allow(unsafe_code)]

use std::mem::MaybeUninit;
use std::sync::Arc;

use wasmtime::{
    Caller, ExternType, Func, FuncType, Linker, StoreContextMut, ValRaw, ValType, bail,
};

use super::instance::StoreData;
use crate::backend::Handler;
use crate::instance::{ImportFn, MAX_PARAMS, Signature};
use crate::memory::Core;
use crate::{Context, Error, imports};

/// How to read the arguments of a function that takes and returns only numbers.
#[derive(Clone, Copy)]
pub struct Shape {
    pub params: u8,
    /// One bit for each parameter that is 64 bits wide.
    wide: u32,
    returns: bool,
}

impl Shape {
    /// `None` for any other function, and for one with too many parameters or results.
    pub fn of(ty: &FuncType) -> Option<Self> {
        let (params, results) = (ty.params().len(), ty.results().len());
        if params > MAX_PARAMS || results > 1 || ty.results().any(|ty| core(&ty).is_none()) {
            return None;
        }
        let mut wide = 0;
        for (index, ty) in ty.params().enumerate() {
            wide |= u32::from(matches!(core(&ty)?, Core::I64 | Core::F64)) << index;
        }
        Some(Self { params: params as u8, wide, returns: results == 1 })
    }

    /// # Safety
    ///
    /// `slots` must hold the arguments of a function of this shape.
    #[inline]
    unsafe fn serve(
        self,
        mut caller: Caller<'_, StoreData>,
        slots: &mut [MaybeUninit<ValRaw>],
        run: ImportFn,
    ) -> wasmtime::Result<()> {
        let mut args = [const { MaybeUninit::<u64>::uninit() }; MAX_PARAMS];
        let params = usize::from(self.params);
        for (index, (arg, slot)) in args.iter_mut().zip(&slots[..params]).enumerate() {
            // SAFETY: a slot starts with its value, which is as wide as the shape says.
            arg.write(unsafe {
                match self.wide >> index & 1 {
                    0 => slot.as_ptr().cast::<u32>().read().into(),
                    _ => slot.as_ptr().cast::<u64>().read(),
                }
            });
        }
        // SAFETY: the loop wrote that many.
        let args = unsafe { args[..params].assume_init_ref() };
        let result = run(Context::new_mut(&mut caller), args).map_err(stop)?;
        if self.returns {
            slots[0].write(ValRaw::u64(result));
        }
        Ok(())
    }
}

pub fn define(
    linker: &mut Linker<StoreData>,
    module: &str,
    name: &str,
    ty: ExternType,
    run: ImportFn,
) -> wasmtime::Result<()> {
    let Some((shape, ty)) = ty.func().and_then(|ty| Some((Shape::of(ty)?, ty.clone()))) else {
        bail!(imports::wrong_type(name));
    };
    // SAFETY: the shape comes from this very type, and any bits are a valid number to return.
    unsafe {
        linker.func_new_unchecked(module, name, ty, move |caller, slots| {
            shape.serve(caller, slots, run)
        })?;
    }
    Ok(())
}

/// A [`Handler`] of any type.
pub(crate) trait Installable {
    /// Makes a Wasmtime function that runs the handler. The `'static` bound is on the method and
    /// not on the implementation, so that a handler with erased lifetimes has the trait too.
    fn into_func(self: Arc<Self>, store: StoreContextMut<'_, StoreData>) -> Func
    where
        Self: 'static;
}

impl<H: Handler> Installable for H {
    fn into_func(self: Arc<Self>, store: StoreContextMut<'_, StoreData>) -> Func
    where
        Self: 'static,
    {
        const { assert!(size_of::<ValRaw>() == size_of::<[u64; 2]>()) };
        let ty = func_type(store.engine(), H::SIGNATURE);
        // SAFETY: the function has the handler's signature, so Wasmtime passes the frame that it
        // needs, and only this store calls it. Any bits are a valid number to return.
        unsafe {
            Func::new_unchecked(store, ty, move |mut caller, frame| {
                let result = self.handle(&mut caller, frame.as_ptr().cast()).map_err(stop)?;
                // The CPU hands a store to a load fastest if the two have the same width.
                let place = frame.as_mut_ptr();
                match H::SIGNATURE.result {
                    Some(Core::I32 | Core::F32) => place.cast::<u32>().write(result as u32),
                    Some(Core::I64 | Core::F64) => place.cast::<u64>().write_unaligned(result),
                    None => {}
                }
                Ok(())
            })
        }
    }
}

#[cold]
#[inline(never)]
fn stop(error: Error) -> wasmtime::Error {
    wasmtime::Error::new(error)
}

pub fn has_signature(ty: &FuncType, signature: &Signature) -> bool {
    ty.params().map(|ty| core(&ty)).eq(signature.params.iter().copied().map(Some))
        && ty.results().map(|ty| core(&ty)).eq(signature.result.map(Some))
}

fn func_type(engine: &wasmtime::Engine, signature: &Signature) -> FuncType {
    let val_type = |core: &Core| match core {
        Core::I32 => ValType::I32,
        Core::I64 => ValType::I64,
        Core::F32 => ValType::F32,
        Core::F64 => ValType::F64,
    };
    let (params, result) = (signature.params.iter(), signature.result.iter());
    FuncType::new(engine, params.map(val_type), result.map(val_type))
}

fn core(ty: &ValType) -> Option<Core> {
    match ty {
        ValType::I32 => Some(Core::I32),
        ValType::I64 => Some(Core::I64),
        ValType::F32 => Some(Core::F32),
        ValType::F64 => Some(Core::F64),
        ValType::V128 | ValType::Ref(_) => None,
    }
}
