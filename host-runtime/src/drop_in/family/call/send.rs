//! Copies what the pointers of a struct of the caller's lead to, and gives the guest its callbacks.

#![allow(unsafe_code)]

use super::Call;
use super::arguments::array;
use super::perform::Work;
use crate::drop_in::caller::Region;
use crate::drop_in::family::callbacks::Registration;
use crate::drop_in::family::structs::flat;
use crate::drop_in::family::table::{Callback, Holds, Keep, Layout, Scope, This};
use crate::{Context, Error, Ptr, Result};

impl Call<'_> {
    /// `guest` is the guest's copy of the struct, whose pointers are null so far.
    #[inline(never)]
    pub(super) fn send_pointers(
        self,
        cx: &mut Context,
        work: &mut Work,
        root: &'static Layout,
        from: Region,
        guest: u64,
    ) -> Result<()> {
        root.owned.as_ref().inspect(|it| work.rest().frees.push((Some(it.free), guest, it.with)));
        let (mut next, mut later) = (Some((root, from, guest)), Vec::new());
        while let Some((layout, from, guest)) = next.take().or_else(|| later.pop()) {
            let pointer = |at: usize| from.after(at).pointer().expose_provenance();
            let own = layout.pointers.iter().find(|it| matches!(it.1, Holds::Context));
            let context = own.map_or(self.context_address(), |it| pointer(it.0));
            for (at, holds) in layout.pointers.iter().filter(|it| pointer(it.0) != 0) {
                let bits = match holds {
                    Holds::Null => {
                        return Err(Error::invalid(
                            "a pointer that the sandbox cannot follow is not null",
                        ));
                    }
                    Holds::Constant(ty) => {
                        self.families.lower_constant(*ty, pointer(*at) as u64)?
                    }
                    Holds::Context => work.context,
                    Holds::Callback(table) => {
                        self.lower_callback(cx, work, (table, pointer(*at)), context)?
                    }
                    Holds::End(of) => {
                        let start = cx.get(Ptr::<u64>::from_bits(guest + *of as u64))?;
                        start.wrapping_add(pointer(*at).wrapping_sub(pointer(*of)) as u32 as u64)
                    }
                    Holds::Array(table) => {
                        let (of, scope) =
                            (table.of, Scope { this: This::Caller(from), ..self.scope() });
                        // SAFETY: the C function requires an array of this many bytes here.
                        let elements =
                            unsafe { array(pointer(*at), scope.bytes(table.len, of.size)?) }?;
                        // The library may resize and free the arrays of a struct that owns them.
                        let room = match root.owned {
                            Some(_) => cx.alloc_unset::<u8>(elements.len())?.into_ptr().bits(),
                            None => work.room(cx, elements.len(), Keep::Call)?,
                        };
                        let bytes = cx.view_at_mut(room, elements.len())?;
                        if of.is_bytes() {
                            bytes.copy_from_slice(elements.bytes(elements.len()));
                        } else {
                            bytes.fill(0);
                            for (offset, bytes) in
                                (0..).step_by(of.size).zip(bytes.chunks_exact_mut(of.size))
                            {
                                flat::send(of, elements.after(offset), bytes, work.family.stamp)?;
                                later.push((of, elements.after(offset), room + offset as u64));
                            }
                        }
                        room
                    }
                    Holds::Text | Holds::Place(_) | Holds::Member { .. } | Holds::Link(_) => {
                        continue;
                    }
                };
                cx.set(Ptr::<u64>::from_bits(guest + *at as u64), bits)?;
            }
        }
        Ok(())
    }

    /// The guest's pointer for a function of the caller's, which is passed `context`.
    #[inline(never)]
    pub(super) fn lower_callback(
        self,
        cx: &mut Context,
        work: &mut Work,
        (table, function): (&'static Callback, usize),
        context: usize,
    ) -> Result<u64> {
        if let Some(known) =
            work.rest().callbacks.iter().find(|it| it.0 == function && std::ptr::eq(it.1, table))
        {
            return Ok(known.2);
        }
        let (families, stamp, number) = (self.families, work.family.stamp, work.context);
        let (index, kept) =
            Registration { families, stamp, number, context, table, function }.install(cx)?;
        work.rest().callbacks.push((function, table, index));
        work.rest().with_context.push(kept);
        Ok(index)
    }
}
