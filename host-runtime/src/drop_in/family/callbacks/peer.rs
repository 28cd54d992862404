//! A member of another family among a call's arguments. Two instances cannot be merged, so the guest
//! gets a function in its place, which takes a message to the other guest and brings back the answer.
//! What the messages mean is a matter between the two.

use crate::drop_in::family::state::{Current, Family, Held, Stamp};
use crate::drop_in::family::table::{Peer, Routine};
use crate::drop_in::marshal::install;
use crate::drop_in::table::Kept;
use crate::module::own_export;
use crate::{Context, Error, Result};

const MAX_MESSAGE: usize = 1 << 20;
/// What the function returns if the other member has been freed, or its family has had a fault.
const UNREACHABLE: i32 = -1;

/// The guest's pointer to an `int (void *message, size_t len)` for the member with this token.
/// `name` is the caller's string for the part of that member that the guest may ask about.
pub fn line_to(
    cx: &mut Context,
    family: &Family,
    peer: &'static Peer,
    token: usize,
    name: Option<Vec<u8>>,
) -> Result<(u64, Kept)> {
    let reentry = family.instance.reentry.clone();
    let body = move |cx: &mut Context, bits: &[u64]| {
        let len = Some(bits[1] as usize).filter(|len| *len <= MAX_MESSAGE);
        let len = len.ok_or_else(|| Error::limit("a message for another family is too long"))?;
        let mut message = cx.view_at(bits[0], len)?.to_vec();
        let result =
            reentry.call_back(cx, true, || deliver(peer, token, name.as_deref(), &mut message))?;
        cx.view_at_mut(bits[0], len)?.copy_from_slice(&message);
        Ok(result.unwrap_or(UNREACHABLE) as u64)
    };
    install::<(u64, u64), i32>(cx, Box::new(body))
}

/// Has the other guest replace the message with its answer.
fn deliver(peer: &Peer, token: usize, name: Option<&[u8]>, message: &mut [u8]) -> Result<i32> {
    let other = Held::at(Stamp::of(token as u64))?;
    let (address, root) =
        other.state().members.get(token, peer.kind).map(|it| (it.address, it.root))?;
    other.enter(|cx| {
        let bytes = [&message.len().to_le_bytes(), &*message, name.unwrap_or_default()].concat();
        let copy = cx.alloc_unset::<u64>(bytes.len().div_ceil(8))?;
        let (start, len) = (copy.ptr().bits(), message.len());
        let at = start + size_of::<usize>() as u64;
        cx.view_at_mut(start, bytes.len())?.copy_from_slice(&bytes);
        let args = [address, name.map_or(0, |_| at + len as u64), peer.selector as u64, start];
        // The other member's own callbacks may run, such as one that waits for a lock.
        let outer = other.current.replace(Current {
            routine: Some(&Routine::DEFAULT),
            subject: token,
            root,
            pointer: token,
        });
        let result = cx.machine_mut().call(own_export(peer.export), &args);
        other.current.set(outer);
        let result = result?;
        message.copy_from_slice(cx.view_at(at, len)?);
        Ok(result as i32)
    })
}
