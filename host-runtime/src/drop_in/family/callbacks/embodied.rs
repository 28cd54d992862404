//! A member that is a struct of the caller's. The guest has a twin of it, and of each struct that it
//! links to. The two sides agree whenever either starts to run: around each call, and around each
//! callback in those structs.

#![allow(unsafe_code)]

use super::forward::Forward;
use super::window::Buffers;
use crate::drop_in::caller::Region;
use crate::drop_in::family::library::Families;
use crate::drop_in::family::state::{Body, Current, Family, Held, Linked};
use crate::drop_in::family::structs::{Lifter, flat};
use crate::drop_in::family::table::{Callback, Holds, Layout, Link, Refresh, Role, Scope};
use crate::{Context, Error, Ptr, Result};

/// The subject of the `current` call.
#[derive(Clone, Copy)]
pub struct Embodied<'a> {
    pub families: &'static Families,
    pub family: &'a Family,
    pub current: Current,
}

/// A callback: the token of its member, and its own offset and that of its link.
#[derive(Clone, Copy)]
struct Field {
    token: usize,
    link: (usize, &'static Link),
    at: usize,
    table: &'static Callback,
}

impl Embodied<'_> {
    /// Gives the guest the struct at the start of a call, with the arrays at the offsets `sends`.
    pub fn start(self, cx: &mut Context, sends: &[usize], is_outermost: bool) -> Result<()> {
        self.family.with_body(self.current.subject, |twin, body| {
            body.links.iter_mut().for_each(|it| it.window.has_ended &= !is_outermost);
            let fields =
                body.layout.pointers.iter().enumerate().filter(|(_, it)| sends.contains(&it.0));
            let children = fields
                .filter_map(|(field, _)| body.mirror.parts.first()?.children.get(field).copied());
            for child in children.filter(|it| *it != 0).collect::<Vec<_>>() {
                let part = &mut body.mirror.parts[child];
                let (layout, Some(block)) = (part.layout, &mut part.block) else { continue };
                let elements = cx
                    .view_at_mut(part.guest, part.count * layout.size)?
                    .chunks_exact_mut(layout.size);
                block.with_region(|from| {
                    (0..).step_by(layout.size).zip(elements).try_for_each(|(at, to)| {
                        flat::send(layout, from.after(at), to, self.family.stamp)
                    })
                })?;
            }
            self.send(cx, twin, body, None)
        })
    }

    /// Gives the caller what the guest has changed. Arrays other than `refreshes` stay as they are.
    pub fn receive(self, lifter: Lifter<'_>, refreshes: &[Refresh]) -> Result<()> {
        self.family.with_body(self.current.subject, |twin, Body { layout, mirror, links, .. }| {
            lifter.structure(mirror, (layout, twin), self.region(layout), Some(refreshes))?;
            for (at, link) in self.links(layout) {
                let Some(linked) = links.iter_mut().find(|it| it.at == at && it.pointer != 0)
                else {
                    continue;
                };
                let (region, bytes) = (
                    linked.region(link),
                    lifter.cx.view_at(linked.twin.ptr().bits(), link.layout.size)?,
                );
                flat::check(link.layout, bytes, lifter.scope)?;
                Buffers::of(link, linked, region).map_or(Ok(()), |mut it| it.account(lifter.cx))?;
                flat::deliver(link.layout, bytes, region, self.family.stamp);
            }
            Ok(())
        })
    }

    /// `renewed` is the offset of a link whose buffer a callback may have changed, and whether it was
    /// asked for more.
    fn send(
        self,
        cx: &mut Context,
        twin: u64,
        body: &mut Body,
        renewed: Option<(usize, bool)>,
    ) -> Result<()> {
        let (layout, region) = (body.layout, self.region(body.layout));
        flat::send(layout, region, cx.view_at_mut(twin, layout.size)?, self.family.stamp)?;
        let is_stray = |it: &(usize, Holds)| matches!(it.1, Holds::Null);
        for (at, link) in self.links(layout) {
            let pointer = region.after(at).pointer().expose_provenance();
            let linked = match body.links.iter().position(|it| it.at == at) {
                Some(known) => &mut body.links[known],
                None if pointer == 0 => continue,
                None => body.links.push_mut(self.link(cx, (at, link))?),
            };
            // The library may put a struct of its own there for a while.
            if std::mem::replace(&mut linked.pointer, pointer) != pointer {
                linked.window.left = None;
                cx.set(
                    Ptr::<u64>::from_bits(twin + at as u64),
                    if pointer == 0 { 0 } else { linked.twin.ptr().bits() },
                )?;
            }
            if pointer == 0 {
                continue;
            }
            let (from, to) =
                (linked.region(link), cx.view_at_mut(linked.twin.ptr().bits(), link.layout.size)?);
            if link
                .layout
                .pointers
                .iter()
                .any(|it| is_stray(it) && !from.after(it.0).pointer().is_null())
            {
                return Err(Error::invalid("a pointer that the sandbox cannot follow is not null"));
            }
            flat::send(link.layout, from, to, self.family.stamp)?;
            for ((at, _), (index, _)) in callbacks(link.layout).zip(&linked.callbacks) {
                let index = if from.after(at).pointer().is_null() { 0 } else { *index };
                to[at..][..8].copy_from_slice(&index.to_le_bytes());
            }
            let renewed = renewed.filter(|it| it.0 == at).map(|it| it.1);
            Buffers::of(link, linked, from).map_or(Ok(()), |mut it| it.offer(cx, renewed))?;
        }
        Ok(())
    }

    fn link(self, cx: &mut Context, link: (usize, &'static Link)) -> Result<Linked> {
        let (families, stamp, token) = (self.families, self.family.stamp, self.current.subject);
        let install = |(at, table): (usize, &'static Callback)| {
            let body = move |cx: &mut Context, bits: &[u64]| {
                let family = &*Held::of(stamp)?;
                Embodied { families, family, current: family.current.get() }.call(
                    cx,
                    Field { token, link, at, table },
                    bits,
                )
            };
            (table.install)(cx, Box::new(body))
        };
        let callbacks = callbacks(link.1.layout).map(install).collect::<Result<_>>()?;
        Ok(Linked {
            at: link.0,
            pointer: 0,
            twin: cx.alloc(link.1.layout.size)?,
            callbacks,
            window: Default::default(),
        })
    }

    /// The guest has called a callback. It gets the function that the caller's struct has now.
    fn call(self, cx: &mut Context, field: Field, bits: &[u64]) -> Result<u64> {
        let (Self { families, family, current }, Field { link: (offset, link), at, table, .. }) =
            (self, field);
        let may_call = current.routine.is_some_and(|it| {
            it.is_among(link.during)
                && it.is_among(table.during)
                && !matches!(it.role, Role::Free(_))
        });
        if current.subject != field.token || !may_call {
            return Err(Error::invalid("a callback was called by a function that may not call it"));
        }
        self.receive(Lifter::new(families, family, cx, Scope::new(&[])), &[])?;
        let function = family.with_body(field.token, |_, body| {
            let linked = body.links.iter_mut().find(|it| it.at == offset && it.pointer != 0);
            let linked = linked.ok_or_else(|| Error::invalid("a callback's struct is gone"))?;
            let region = linked.region(link);
            let is_needed =
                Buffers::of(link, linked, region).map_or(Ok(true), |mut it| it.prepare(cx, at))?;
            Ok(is_needed.then(|| region.after(at).pointer().expose_provenance()))
        })?;
        let result = match function {
            None => return Ok(1),
            Some(0) => return Err(Error::invalid("a callback is null")),
            Some(function) => {
                Forward { families, family, table, function, context: 0 }
                    .call(cx, bits, |_, _, _| Ok(0))?
                    .0
            }
        };
        let is_refill = link.cursor.as_ref().is_some_and(|it| it.refill == at);
        family.with_body(field.token, |twin, body| {
            self.send(cx, twin, body, Some((offset, is_refill)))
        })?;
        Ok(result)
    }

    /// The links that the running call uses. The caller's pointers for the others may be stale.
    fn links(self, layout: &'static Layout) -> impl Iterator<Item = (usize, &'static Link)> {
        layout.pointers.iter().filter_map(move |(at, holds)| match holds {
            Holds::Link(link) if self.current.routine?.is_among(link.during) => Some((*at, *link)),
            _ => None,
        })
    }

    fn region(self, layout: &Layout) -> Region {
        // SAFETY: the running call was given this struct, which had this layout when it became a member.
        unsafe { Region::new(std::ptr::with_exposed_provenance(self.current.pointer), layout.size) }
    }
}

impl Linked {
    fn region(&self, link: &Link) -> Region {
        // SAFETY: the caller's struct has had this pointer since the caller's code last ran, and the
        // running call is one that C lets follow it.
        unsafe { Region::new(std::ptr::with_exposed_provenance(self.pointer), link.layout.size) }
    }
}

fn callbacks(layout: &'static Layout) -> impl Iterator<Item = (usize, &'static Callback)> {
    layout.pointers.iter().filter_map(|(at, holds)| {
        if let Holds::Callback(it) = holds { Some((*at, *it)) } else { None }
    })
}
