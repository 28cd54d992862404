//! One call of a flat function whose arrays fit on the guest's stack. It makes
//! the checks of `check.rs` that such a function needs, and delivers nothing before all have passed.

use super::end_instance;
use super::flat_stream::{self, Answer, Places};
use super::stack::GuestStack;
use crate::drop_in::caller::{Argument, Region, Stream};
use crate::drop_in::table::{Expr, Function, Shape, Unevaluable, Word, bits_of, each_slot};
use crate::module::own_export;
use crate::{Context, Error, Result};

/// `IS_STREAM` says whether its subject is a struct. The compiler leaves out the code for that if not.
pub(crate) struct FlatCall<const N: usize, const IS_STREAM: bool> {
    function: &'static Function,
    args: [Argument; N],
    stream: Option<Stream>,
    /// Where each argument and each array of the stream lie among the copies, and how many bytes
    /// those have together.
    offsets: [usize; N],
    array_offsets: [usize; 2],
    size: usize,
    /// Whether any argument needs a copy.
    has_copies: bool,
}

/// What the engine needs to know of a call whose answer has been delivered.
pub(crate) struct Outcome {
    /// Whether the library reports an error.
    pub failed: bool,
    /// The guest's pointer for a new handle. The result is left for its token.
    pub made: u64,
    /// Whether any cursor has moved.
    pub has_moved: bool,
}

impl<const N: usize, const IS_STREAM: bool> FlatCall<N, IS_STREAM> {
    /// `None` if the arrays are too large.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn new(
        function: &'static Function,
        args: [Argument; N],
        stream: Option<Stream>,
    ) -> Option<Self> {
        let (mut offsets, mut array_offsets, mut size, mut has_copies) = ([0; N], [0; 2], 0, false);
        let mut place = |region: Region| {
            let len = Some(region.len()).filter(|len| *len <= GuestStack::ROOM)?;
            (size, has_copies) = (size + GuestStack::padded(len), true);
            // The first lies highest, and so on the page of the stack that every call writes.
            Some(size)
        };
        each_slot!(at < N => if is_copied(&function.slots[at].shape) {
            offsets[at] = place(args[at].region)?;
        });
        if let Some(Stream { arrays: [input, output], .. }) = stream {
            array_offsets = [place(input)?, place(output)?];
        }
        let (offsets, array_offsets) =
            (offsets.map(|it| size - it), array_offsets.map(|it| size - it));
        (size <= GuestStack::ROOM).then_some(Self {
            function,
            args,
            stream,
            offsets,
            array_offsets,
            size,
            has_copies,
        })
    }

    /// Makes the call. `subject` is the guest's address of the handle. `None` means that the guest's
    /// stack has no room, and that nothing has been done.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn run(&self, cx: &mut Context, subject: u64, result: Region) -> Option<Result<Outcome>> {
        let mut stack = if self.has_copies { Some(GuestStack::new(cx)?) } else { None };
        let base = stack.as_mut().map_or(Some(0), |it| it.take(self.size))?;
        let bits = match self.lower(cx, base, subject) {
            Ok(bits) => bits,
            Err(error) => return Some(Err(error)),
        };
        let export = own_export(self.function.export);
        let returned = match stack {
            Some(stack) => stack.call(cx, export, &bits),
            None => cx.machine_mut().call(export, &bits),
        };
        Some(match returned {
            Ok(returned) => self
                .finish(cx, base, subject, returned, result)
                .map_err(|error| end_instance(cx, error)),
            Err(error) => Err(error),
        })
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn places(&self, stream: &Stream, base: u64, object: u64) -> Places {
        let place = |side: usize| match stream.arrays[side].is_null() {
            true => 0,
            false => base + self.array_offsets[side] as u64,
        };
        Places { object, arrays: [place(0), place(1)] }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn lower(&self, cx: &mut Context, base: u64, subject: u64) -> Result<[u64; N]> {
        let copies = if self.has_copies { cx.view_at_mut(base, self.size)? } else { &mut [] };
        let mut bits = [0; N];
        each_slot!(at < N => {
            let (Argument { word, region }, offset) = (self.args[at], self.offsets[at]);
            let number = if let Word::Number(number) = word { number as u64 } else { 0 };
            bits[at] = match &self.function.slots[at].shape {
                Shape::Number(_) => number,
                Shape::Handle { .. } => subject,
                shape if !is_copied(shape) || region.is_null() => 0,
                shape => {
                    let copy = &mut copies[offset..][..region.len()];
                    match shape {
                        Shape::Cell { to, .. } => copy.copy_from_slice(&number.to_le_bytes()[..to.size]),
                        Shape::Output { .. } => {}
                        _ => copy.copy_from_slice(region.bytes(region.len())),
                    }
                    base + offset as u64
                }
            };
        });
        if IS_STREAM && let Some(stream @ Stream { arrays: [input, _], .. }) = &self.stream {
            copies[self.array_offsets[0]..][..input.len()]
                .copy_from_slice(input.bytes(input.len()));
            flat_stream::lower(cx, stream, self.places(stream, base, subject))?;
        }
        Ok(bits)
    }

    /// Checks the answer, and then delivers it.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn finish(
        &self,
        cx: &Context,
        base: u64,
        subject: u64,
        returned: u64,
        result: Region,
    ) -> Result<Outcome> {
        let (function, slots) = (self.function, self.function.slots);
        let copies = if self.has_copies { cx.view_at(base, self.size)? } else { &[] };
        let mut words = self.args.map(|it| it.word);
        each_slot!(at < N => {
            if let Shape::Cell { to, write: true, .. } = &slots[at].shape
                && let (Shape::Number(number), false) = (&to.shape, self.args[at].region.is_null())
            {
                words[at] = Word::Number(number.decode(bits_of(&copies[self.offsets[at]..][..to.size])));
            }
        });
        let made = if matches!(slots[N].shape, Shape::NewHandle) { Some(returned) } else { None };
        let code = match &slots[N].shape {
            Shape::Number(it) => it.decode(returned),
            _ => made.unwrap_or(0).into(),
        };
        function.check_code(code)?;
        if check(function.ensures.as_ref(), &words, code)? == Some(0) {
            return Err(Function::ruled_out());
        }
        let failed = made == Some(0)
            || check(function.failed.as_ref(), &words, code)?.is_some_and(|it| it != 0);
        let mut lens = [0; N];
        each_slot!(at < N => {
            if let (Shape::Output { size, written, .. }, false) = (&slots[at].shape, failed) {
                let room = self.args[at].region.len();
                let len = check(written.as_ref(), &words, code)?.map(|it| it.saturating_mul(*size as i128));
                lens[at] = match len.unwrap_or(room as i128) {
                    len if (0..=room as i128).contains(&len) => len as usize,
                    len => return Err(overrun(len, room)),
                };
            }
        });
        let mut answer = Answer::EMPTY;
        if IS_STREAM && let Some(stream) = &self.stream {
            let counts = check(function.uncounted.as_ref(), &words, code)?.is_none_or(|it| it == 0);
            let mut input = 0;
            each_slot!(at < N => if matches!(slots[at].shape, Shape::Input { .. }) {
                input += self.args[at].region.len();
            });
            flat_stream::check(
                cx,
                stream,
                self.places(stream, base, subject),
                counts,
                input,
                &mut answer,
            )?;
            stream.arrays[1].write(&copies[self.array_offsets[1]..][..answer.used[1]]);
            if !(failed && function.subject.is_some_and(|it| slots[it].shape.is_left_by_failure()))
            {
                flat_stream::deliver(stream, &answer);
            }
        }

        each_slot!(at < N => match (&slots[at].shape, words[at]) {
            (Shape::Output { .. }, _) if lens[at] > 0 => {
                self.args[at].region.write(&copies[self.offsets[at]..][..lens[at]]);
            }
            (Shape::Cell { to, write: true, .. }, Word::Number(value)) => {
                if let Shape::Number(number) = &to.shape {
                    self.args[at].region.set_number(number, value);
                }
            }
            _ => {}
        });
        if let Shape::Number(number) = &slots[N].shape {
            result.set_number(number, code);
        }
        Ok(Outcome { failed, made: made.unwrap_or(0), has_moved: answer.used != [0; 2] })
    }
}

#[cfg_attr(not(debug_assertions), inline(always))]
fn is_copied(shape: &Shape) -> bool {
    matches!(
        shape,
        Shape::Input { .. } | Shape::Output { .. } | Shape::String { .. } | Shape::Cell { .. }
    )
}

/// The value of an expression, if there is one and it reads no output that the caller has declined.
#[cfg_attr(not(debug_assertions), inline(always))]
fn check<const N: usize>(
    expression: Option<&Expr>,
    words: &[Word; N],
    code: i128,
) -> Result<Option<i128>> {
    let Some(expression) = expression else { return Ok(None) };
    Unevaluable::in_check(expression.of_words(words, Word::Number(code)))
}

#[cold]
fn overrun(len: i128, room: usize) -> Error {
    Error::invalid(format_args!("it wrote {len} bytes into {room}"))
}
