//! Functions that take some input and give some output in each call.

use super::Room;
use crate::entry::as_one_call;
use crate::instance::Wraps;
use crate::{Buffer, Context, Error, ErrorKind, Result, Span};

/// What one step of a stream did.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Progress<S> {
    /// How much of the input it consumed. This is never more than it was given.
    pub read: usize,
    /// How much of the output it filled. This is never more than there was room for.
    pub written: usize,
    /// What the C function returned, which is not one of its errors.
    pub status: S,
}

/// Makes a [`Progress`] from counts that have been checked.
pub fn progress<S>(read: usize, written: usize, status: S) -> Progress<S> {
    Progress { read, written, status }
}

/// Runs all of `input` through streams that `open` starts, under one deadline. A step's status
/// says whether its stream has ended. Input after the end starts another stream if they are
/// `concatenated`, and is an error otherwise.
pub fn drain<L: Wraps + ?Sized, H>(
    library: &mut L,
    input: Span<'_>,
    room: Room<u8>,
    concatenated: bool,
    mut open: impl FnMut(&mut L) -> Result<H>,
    mut step: impl FnMut(&mut L, &H, Span<'_>, Span<'_>) -> Result<Progress<bool>>,
) -> Result<Buffer> {
    let refusal = |message: &str| Error::new(ErrorKind::Library, None, message);
    as_one_call(library.unwrap_mut().machine_mut(), |machine| {
        let library = L::wrap_mut(Context::new_mut(machine));
        let (mut input, mut output) = (input, room.span());
        let mut stream = open(library)?;
        loop {
            let Progress { read, written, status: ended } = step(library, &stream, input, output)?;
            (input, output) = (input.slice(read..)?, output.slice(written..)?);
            if ended && input.is_empty() {
                break;
            } else if read == 0 && written == 0 {
                return Err(match output.is_empty() {
                    true => room.full(library.unwrap_mut()),
                    false => refusal("the input ends in the middle of the stream"),
                });
            } else if ended && concatenated {
                drop(stream);
                stream = open(library)?;
            } else if ended {
                return Err(refusal("the input goes on after the end of the stream"));
            }
        }
        let written = room.span().len() - output.len();
        room.finish(library.unwrap_mut(), written)
    })
}
