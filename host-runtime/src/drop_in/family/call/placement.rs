//! Chooses the family in which a call runs.
//!
//! An *anchor* is an argument that cannot leave its family: a fixed member, or a struct with an
//! opaque pointer. The first anchor decides. Without one, a call runs where its described members
//! are, or in a family that pure calls share, or else in a new one.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::replay::Image;
use super::{Call, Table};
use crate::Result;
use crate::drop_in::family::described::{Described, Homes};
use crate::drop_in::family::library::Families;
use crate::drop_in::family::state::{Family, Held, Stamp};
use crate::drop_in::family::structs::flat;
use crate::drop_in::family::table::{Gives, Life, Pass};
use crate::drop_in::instances::ended;

impl<'a, T: Table> Call<'a, T> {
    /// Locks the family, and collects the images of the fixed members that are elsewhere. No thread
    /// waits for one family while it has locked another, unless it is in a callback.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn place(self, images: &mut Vec<Image>) -> Result<Held> {
        let anchor = self.anchor();
        if let Some(anchor) = anchor {
            each!(at, pass in self.routine(), T => match pass {
                Pass::Member(it) if it.kind.image.is_some() => images.extend(self.rolled().image(at, it.kind, anchor)?),
                Pass::Struct(it) if it.moves.is_some() => self.move_struct(at, it, anchor),
                _ => {}
            });
        }
        let family = match (self.moving(), anchor) {
            (Some(member), _) => self.place_moving(member, anchor)?,
            (None, Some(anchor)) => Held::at(anchor)?,
            (None, None) => match (self.homes(), self.routine().opens) {
                (Some(homes), _) => homes.enter(|| self.families.start())?,
                (None, Some(opens)) => self.rolled().family_for(opens)?,
                (None, None)
                    if self.routine().pure || self.described().is_some() && !self.makes() =>
                {
                    self.families.enter_common()?
                }
                (None, None) => self.families.start()?,
            },
        };
        if let Some(opens) = self.routine().opens {
            self.rolled().grant(&family, opens)?;
        }
        Ok(family)
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn anchor(self) -> Option<Stamp> {
        each!(at, pass in self.routine(), T => {
            let arg = self.arg(at);
            let stamp = match pass {
                Pass::Member(it) if it.kind.life == Life::Fixed && arg.bits != 0 => Some(Stamp::of(arg.bits)),
                Pass::Out { reads: Some(_), .. } if arg.bits != 0 => Some(Stamp::of(arg.bits)),
                Pass::Struct(it) if it.read && it.moves.is_none() && !arg.region.is_null() => {
                    flat::stamp_of(it.layout, arg.region)
                }
                _ => None,
            };
            if stamp.is_some() {
                return stamp;
            }
        });
        None
    }

    /// Those of the first described member that has any.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn homes(self) -> Option<&'a Arc<Homes>> {
        each!(at, _pass in self.routine(), T => if let Some(Described { homes: Some(homes), .. }) = self.described_at(at) {
            return Some(homes);
        });
        None
    }

    /// The subject, if it moves.
    #[inline(always)]
    pub(super) fn moving(self) -> Option<&'a Described> {
        match self.routine().slots[self.routine().subject?].pass {
            Pass::Member(it) if it.kind.life == Life::Moving => self.described(),
            _ => None,
        }
    }

    #[inline(always)]
    fn makes(self) -> bool {
        let mut all = self.routine().slots.iter().map(|it| &it.pass);
        all.any(|it| {
            matches!(it, Pass::Gives(Gives::New(..)) | Pass::Out { gives: Gives::New(..), .. })
        })
    }

    #[inline(always)]
    fn place_moving(self, member: &Described, anchor: Option<Stamp>) -> Result<Held> {
        let token = member.token.load(Relaxed);
        let own = Stamp::of(token as u64);
        if token != 0 && anchor.is_none_or(|it| it.place() == own.place()) {
            let family = Held::at(own)?;
            if family.instance.is_alive() {
                return Ok(family);
            }
        }
        self.rolled().relocate(member, anchor)
    }
}

impl Call<'_> {
    /// Frees the subject where it is, and makes it again in the family of the anchor or in another.
    #[inline(never)]
    fn relocate(self, member: &Described, anchor: Option<Stamp>) -> Result<Held> {
        if !self.routine().restarts && self.routine().setting.is_none() {
            return Err(ended());
        }
        self.evict(member.token.swap(0, Relaxed));
        let family = match anchor {
            Some(anchor) => Held::at(anchor)?,
            None if member.is_pure => self.families.enter_common()?,
            None => self.families.start()?,
        };
        member.token.store(self.families.replay(&family, &member.journal())?.token, Relaxed);
        Ok(family)
    }
}

impl Families {
    /// A new family, with the library's settings.
    #[inline(never)]
    pub(super) fn start(&'static self) -> Result<Held> {
        let family = Family::start(self.library.instance_for(self)?)?;
        self.settings().iter().try_for_each(|call| self.repeat(&family, call, None).map(drop))?;
        Ok(family)
    }

    #[inline(always)]
    fn enter_common(&'static self) -> Result<Held> {
        self.common.enter(|| Family::start(self.library.instance_for(&self.common)?))
    }
}
