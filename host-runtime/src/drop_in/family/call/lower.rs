//! Writes a call's arguments into its family's instance. Only numbers and the bytes of inputs go in:
//! no padding, no old contents of an output, and no address of the host's.

use super::perform::Work;
use super::{Call, Table};
use crate::drop_in::caller::Block;
use crate::drop_in::family::callbacks::{self, Embodied};
use crate::drop_in::family::state::Current;
use crate::drop_in::family::structs::flat;
use crate::drop_in::family::table::{Input, Keep, Lasts, Layout, Pass, Peer, Struct, Token, Use};
use crate::drop_in::marshal::allocate;
use crate::drop_in::table::bits_of;
use crate::{Context, Error, Ptr, Result};

impl<T: Table> Call<'_, T> {
    /// Gives each slot the value that the guest is passed. `outer` is the call that this one is in.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn lower(self, cx: &mut Context, work: &mut Work, outer: Current) -> Result<()> {
        each!(at, pass in self.routine(), T => {
            let arg = self.arg(at);
            let guest = match pass {
                Pass::Number(_) => arg.bits,
                Pass::Member(it) => {
                    if matches!(it.kind.token, Token::Field(_)) && arg.guest != 0 {
                        self.rolled().lower_embodied(cx, work, (at, it), outer)?;
                    }
                    arg.guest
                }
                Pass::Constant(ty) => self.families.lower_constant(*ty, arg.bits)?,
                Pass::Context => if arg.bits == 0 && !self.notifies() { 0 } else { work.context },
                Pass::Destructor { instead: Some(instead), .. } => *instead as u64,
                Pass::Destructor { .. } if self.routine().registers.is_some_and(|it| it.lasts == Lasts::Member) => {
                    callbacks::destroyer(cx, work.family)?
                }
                Pass::Notification if arg.bits != 0 => callbacks::notifier(cx, work.family)?,
                Pass::Callback(table) if arg.bits != 0 => {
                    self.rolled().lower_callback(cx, work, (table, arg.bits as usize), self.rolled().context_address())?
                }
                Pass::Peer(peer) => self.rolled().lower_peer(cx, work, peer, arg.bits as usize)?,
                Pass::Rows(rows) if arg.bits != 0 => self.rolled().lower_rows(cx, work, rows, arg.bits as usize)?,
                _ if arg.region.is_null() => 0,
                Pass::Input(input) => self.lower_input(cx, work, at, input)?,
                Pass::Output { .. } => work.room(cx, arg.region.len(), Keep::Call)?,
                Pass::Struct(table) => self.lower_struct(cx, work, at, table)?,
                Pass::Out { .. } => {
                    let room = work.room(cx, size_of::<u64>(), Keep::Call)?;
                    cx.set(Ptr::<u64>::from_bits(room), arg.guest).map(|()| room)?
                }
                _ => 0,
            };
            self.set_guest(at, guest);
        });
        each!(at, pass in self.routine(), T => if let Pass::Place(of) = pass {
            let (input, place) = (self.arg(*of), self.arg(at).bits);
            let offset = place.checked_sub(input.bits).filter(|it| *it <= input.region.len() as u64);
            self.set_guest(at, input.guest + offset.ok_or_else(|| Error::invalid("a pointer lies outside its input"))?);
        });
        Ok(())
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn lower_input(
        self,
        cx: &mut Context,
        work: &mut Work,
        at: usize,
        input: &Input,
    ) -> Result<u64> {
        let region = self.arg(at).region;
        if input.on_demand {
            let room = work.room(cx, callbacks::ON_DEMAND_HEADER + region.len(), Keep::Call)?;
            return callbacks::offer(cx, work.family, region, room);
        }
        let room = work.room(cx, region.len(), input.keep)?;
        cx.view_at_mut(room, region.len())?.copy_from_slice(region.bytes(region.len()));
        Ok(room)
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn lower_struct(
        self,
        cx: &mut Context,
        work: &mut Work,
        at: usize,
        table: &Struct,
    ) -> Result<u64> {
        let (layout, region) = (table.layout, self.arg(at).region);
        if layout.owned.is_some() && !table.read {
            return twin(cx, work, layout);
        }
        let room = work.room(cx, layout.size, table.keep)?;
        let bytes = cx.view_at_mut(room, layout.size)?;
        bytes.fill(0);
        if table.read {
            flat::send(layout, region, bytes, work.family.stamp)?;
            if !layout.pointers.is_empty() {
                self.rolled().send_pointers(cx, work, layout, region, room)?;
            }
        }
        Ok(room)
    }

    #[inline(always)]
    fn notifies(self) -> bool {
        self.routine().slots.iter().any(|it| matches!(it.pass, Pass::Notification))
    }
}

impl Call<'_> {
    /// The address of the arguments of a variadic function that follow those that it declares.
    pub(super) fn lower_rest(
        self,
        cx: &mut Context,
        work: &mut Work,
        declared: usize,
    ) -> Result<u64> {
        let rest = declared..self.routine().last();
        let (start, mut offset) = (work.room(cx, 8 * rest.len(), Keep::Call)?, 0usize);
        for (width, bits) in rest.map(|at| (self.routine().slots[at].size, self.arg(at).guest)) {
            // A flag is passed as an `int`.
            let (width, bits) = if width == 1 { (4, (bits != 0).into()) } else { (width, bits) };
            offset = offset.next_multiple_of(width) + width;
            cx.view_at_mut(start + (offset - width) as u64, width)?
                .copy_from_slice(&bits.to_le_bytes()[..width]);
        }
        Ok(start)
    }

    fn lower_embodied(
        self,
        cx: &mut Context,
        work: &mut Work,
        (at, table): (usize, &Use),
        outer: Current,
    ) -> Result<()> {
        let region = self.arg(at).region;
        let fixed = table.fixed.iter().map(|(at, len)| bits_of(region.after(*at).bytes(*len)));
        if fixed.len() > 0 {
            work.rest().fixed.extend(fixed);
        }
        if self.routine().ensures.is_some() {
            let (_, copy) = work.rest().before.insert((at, Block::zeroed(region.len())?));
            copy.with_region(|to| to.copy_from(region));
        }
        let member =
            Embodied { families: self.families, family: work.family, current: work.current };
        member.start(cx, table.sends, outer.subject != work.current.subject)
    }

    fn lower_peer(
        self,
        cx: &mut Context,
        work: &mut Work,
        peer: &'static Peer,
        token: usize,
    ) -> Result<u64> {
        if let Ok(own) = work.family.state().members.get(token, peer.kind) {
            return Ok(own.address);
        }
        let name = peer.name.map(|at| self.arg(at).region).filter(|it| !it.is_null());
        let (index, line) = callbacks::line_to(
            cx,
            work.family,
            peer,
            token,
            name.map(|it| it.bytes(it.len()).to_vec()),
        )?;
        work.rest().with_member.push(line);
        Ok(index)
    }
}

impl Work<'_> {
    /// The guest's address of `len` bytes. No two blocks touch, or a library could take them for one.
    #[inline(always)]
    pub(super) fn room(&mut self, cx: &mut Context, len: usize, keep: Keep) -> Result<u64> {
        let ((start, end), padded) = (self.family.pad.get(), (len as u64 + 1).next_multiple_of(16));
        if keep != Keep::Call || padded > end - start {
            return self.other_room(cx, len, keep);
        }
        self.family.pad.set((start + padded, end));
        Ok(start)
    }

    #[inline(never)]
    fn other_room(&mut self, cx: &mut Context, len: usize, keep: Keep) -> Result<u64> {
        let family = self.family;
        if keep == Keep::Call {
            let scratch = self.rest().scratch.get_or_insert_with(|| {
                let mut scratch = family.instance.take_scratch();
                scratch.start_call();
                scratch
            });
            return scratch.block(cx, len);
        }
        let buffer = allocate(cx, len)?;
        let at = buffer.ptr().bits();
        match keep {
            Keep::Context => self.rest().with_context.push(Box::new(buffer)),
            Keep::Member => self.rest().with_member.push(Box::new(buffer)),
            _ => family.state().kept.push(Box::new(buffer)),
        }
        Ok(at)
    }
}

/// A struct that owns its arrays and that the call only writes. It keeps them for the next call.
#[inline]
fn twin(cx: &mut Context, work: &Work, layout: &'static Layout) -> Result<u64> {
    let spare = work.family.state().twins.pop_if(|it| std::ptr::eq(it.0, layout));
    spare.map_or_else(|| Ok(cx.alloc::<u8>(layout.size)?.into_ptr().bits()), |it| Ok(it.1))
}
