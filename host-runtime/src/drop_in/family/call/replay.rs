//! Brings a member into a family that does not have it: by its journal, or by its *image*, which is
//! the bytes that one guest turns it into and another makes a copy from.

use std::cell::Cell;
use std::sync::Arc;

use super::perform::{Made, Outcome};
use super::roles::leave;
use super::{Call, Table};
use crate::drop_in::caller::Region;
use crate::drop_in::family::described::{Homes, Journal, Recorded};
use crate::drop_in::family::library::Families;
use crate::drop_in::family::state::{Family, Held, Replica, Stamp};
use crate::drop_in::family::structs::flat;
use crate::drop_in::family::table::{Arg, Kind, Pass, Struct, Use};
use crate::drop_in::marshal::{allocate, end_instance};
use crate::entry::call_builtin;
use crate::module::Builtin;
use crate::{Error, Ptr, Result};

/// The image of a fixed member, with its slot.
pub(super) struct Image {
    slot: usize,
    kind: &'static Kind,
    bytes: Vec<u8>,
}

impl<T: Table> Call<'_, T> {
    /// Frees and clears a struct that belongs to a family other than the anchor's.
    #[inline(always)]
    pub(super) fn move_struct(self, at: usize, table: &Struct, anchor: Stamp) {
        let region = self.arg(at).region;
        let own = (!region.is_null()).then(|| flat::stamp_of(table.layout, region)).flatten();
        if let Some(routine) =
            table.moves.filter(|_| own.is_some_and(|it| it.place() != anchor.place()))
        {
            let args = [Cell::new(Arg { region, ..Arg::NONE }), Cell::new(Arg::NONE)];
            Call { table: routine, args: &args, described: None, ..self.rolled() }.free_moved();
            region.zero();
        }
    }
}

impl Call<'_> {
    /// Gets the image of the member in a slot, if the anchor's family may need it. A described
    /// member keeps its own.
    #[inline(never)]
    pub(super) fn image(
        self,
        slot: usize,
        kind: &'static Kind,
        anchor: Stamp,
    ) -> Result<Option<Image>> {
        let (token, families) = (self.arg(slot).bits, self.families);
        if let Some(member) = self.described_at(slot) {
            let journal = member.journal();
            if let (None, Some(homes)) = (journal.image.get(), &member.homes) {
                let home = homes.enter(|| families.start())?;
                let image = home.save(kind, families.replica(&home, &journal)?)?;
                journal.image.get_or_init(|| image);
            }
        } else if token != 0 && Stamp::of(token).place() != anchor.place() {
            let other = Held::at(Stamp::of(token))?;
            let address = other.state().members.get(token as usize, kind)?.address;
            return Ok(Some(Image { slot, kind, bytes: other.save(kind, address)? }));
        }
        Ok(None)
    }

    /// Makes the call with copies in the place of the members that are elsewhere.
    #[inline(never)]
    pub(super) fn perform_with_copies(self, family: &Family, images: &[Image]) -> Result<Outcome> {
        let copies = images.iter().map(|it| Ok((it.slot, family.load(it.kind, &it.bytes)?)));
        let copies = copies.collect::<Result<Vec<_>>>()?;
        let outcome = self.perform(family, &copies)?;
        images
            .iter()
            .zip(copies)
            .try_for_each(|(image, (_, address))| family.free(image.kind, address))?;
        Ok(outcome)
    }

    /// Copies a member into a family that no long call keeps busy, unless it is in one. Says whether it has.
    pub(super) fn detach(self, at: usize) -> Result<bool> {
        let (token, pass) = (self.arg(at).bits as usize, &self.routine().slots[at].pass);
        let Pass::Member(Use { kind, .. }) = *pass else { return Ok(false) };
        let family = Held::at(Stamp::of(token as u64))?;
        let (address, root) =
            family.state().members.get(token, kind).map(|it| (it.address, it.root))?;
        if root == token {
            return Ok(false);
        }
        let image = family.save(kind, address)?;
        let homes = family.state().beside.get_or_insert_with(|| Arc::new(Homes::new())).clone();
        drop(family);
        let homes: &Homes = homes.downcast_ref().expect("only this function sets them");
        let home = homes.enter(|| self.families.start())?;
        self.result().region.set_pointer(home.adopt(kind, home.load(kind, &image)?, None)?);
        Ok(true)
    }

    /// The family that has had the struct may be gone, and then there is nothing to free.
    #[inline(never)]
    fn free_moved(self) {
        let _ = self.call();
    }

    /// Frees a member that moves, in the family that has it.
    #[inline(never)]
    pub(super) fn evict(self, token: usize) {
        let Ok(family) = Held::at(Stamp::of(token as u64)) else { return };
        let Ok((kind, address)) = family.state().members.any(token).map(|it| (it.kind, it.address))
        else {
            return;
        };
        if family.instance.is_alive() && family.pins.get() > 1 {
            family.free(kind, address).err().inspect(|error| self.reporter().report(error));
        }
        family.forget(token);
        leave(family, token, false);
    }
}

impl Families {
    /// The guest's address for a shared member.
    #[inline(never)]
    pub(super) fn replica(&'static self, family: &Family, journal: &Arc<Journal>) -> Result<u64> {
        if let Some(known) = family.replica(journal.id) {
            return Ok(known);
        }
        let address = match journal.image.get() {
            Some(image) => family.load(journal.kind, image)?,
            None => self.replay(family, journal)?.address,
        };
        family.add_replica(Replica::of(journal, address)).map(|()| address)
    }

    pub(super) fn replay(&'static self, family: &Family, journal: &Journal) -> Result<Made> {
        let made = self.repeat(family, &journal.calls[0], None)?.made.ok_or_else(refused)?;
        let settings = journal.calls[1..]
            .iter()
            .try_for_each(|it| self.repeat(family, it, Some(made)).map(drop));
        settings.map(|()| made).inspect_err(|_| family.forget(made.token))
    }

    /// Makes a recorded call again. `subject` is the replica that it configures.
    pub(super) fn repeat(
        &'static self,
        family: &Family,
        call: &Recorded,
        subject: Option<Made>,
    ) -> Result<Outcome> {
        call.with_args(|args| {
            let replayed = Some(subject.map_or(0, |it| it.token));
            let again =
                Call { families: self, table: call.routine, args, described: None, replayed };
            for (at, journal) in call.others() {
                again.set_guest(at, self.replica(family, journal)?);
            }
            subject.zip(call.routine.subject).inspect(|(it, at)| again.set_guest(*at, it.address));
            let outcome = again.perform(family, &[])?;
            // The copies of the arguments end here.
            let made = outcome.made.map(|it| Made { at: Region::NULL, ..it });
            if outcome.failed { Err(refused()) } else { Ok(Outcome { made, ..outcome }) }
        })
    }
}

impl Family {
    #[inline(always)]
    pub(super) fn replica(&self, id: u64) -> Option<u64> {
        self.state().replicas.iter().find(|it| it.id == id).map(|it| it.address)
    }

    /// Adds a replica, and frees those whose members have been freed or changed.
    pub(super) fn add_replica(&self, replica: Replica) -> Result<()> {
        let mut state = self.state();
        let unused: Vec<_> =
            state.replicas.extract_if(.., |it| it.journal.strong_count() == 0).collect();
        state.replicas.push(replica);
        drop(state);
        unused.iter().try_for_each(|it| self.free(it.kind, it.address))
    }

    fn free(&self, kind: &Kind, address: u64) -> Result<()> {
        kind.free.map_or(Ok(()), |free| self.enter(|cx| self.call(cx, free, &[address]).map(drop)))
    }

    /// The guest gives a block from `malloc` that starts with the length of the rest, as a `size_t`.
    fn save(&self, kind: &Kind, address: u64) -> Result<Vec<u8>> {
        let (save, _) = kind.image.ok_or_else(refused)?;
        self.enter(|cx| {
            let at = self.call(cx, save, &[address])?;
            let len = cx.get(Ptr::<u64>::from_bits(at));
            let image = len.and_then(|len| Ok(cx.view_at(at + 8, len as usize)?.to_vec()));
            let image = image.map_err(|error| end_instance(cx, error))?;
            call_builtin(cx, Builtin::Release, &[at]).map(|_| image)
        })
    }

    fn load(&self, kind: &Kind, image: &[u8]) -> Result<u64> {
        let (_, load) = kind.image.ok_or_else(refused)?;
        self.enter(|cx| {
            let copy = allocate(cx, image.len())?;
            cx.view_at_mut(copy.ptr().bits(), image.len())?.copy_from_slice(image);
            Some(self.call(cx, load, &[copy.ptr().bits()])?)
                .filter(|it| *it != 0)
                .ok_or_else(refused)
        })
    }
}

fn refused() -> Error {
    Error::invalid("the library has refused to make one of its objects again")
}
