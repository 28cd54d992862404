//! Checks everything in a guest's answer that a caller would trust. Only this file can make a
//! [`Checked`].
//!
//! The result comes first, since it says whether the call has failed and how long its arrays are.

use super::scratch::Unread;
use super::{Unchecked, cursor, deliver, lift};
use crate::drop_in::caller::{Block, Transfer, Value, empty_array, static_copy, total_of};
use crate::drop_in::table::{Cursor, Function, Observed, Operand, Owner, Shape, Slot, Usage};
use crate::entry::call_builtin;
use crate::module::{Builtin, own_export};
use crate::{Context, Error, Ptr, Result};

/// An answer that has passed every check, and so may be delivered.
///
/// ```
/// # use wasmify_runtime::__private::drop_in::{Checked, Region};
/// fn finish(answer: Checked, result: Region) {
///     let _ = answer.deliver(result, 0);
/// }
/// ```
///
/// An unchecked answer cannot be delivered:
///
/// ```compile_fail,E0599
/// # use wasmify_runtime::__private::drop_in::{Region, Unchecked};
/// fn finish(answer: Unchecked, result: Region) {
///     let _ = answer.deliver(result, 0);
/// }
/// ```
///
/// One checked answer can take the place of another:
///
/// ```
/// # use wasmify_runtime::__private::drop_in::Checked;
/// fn replace(answer: &mut Checked, other: Checked) {
///     *answer = other.into();
/// }
/// ```
///
/// But an unchecked one cannot, and no answer's values can be changed after the check:
///
/// ```compile_fail,E0277
/// # use wasmify_runtime::__private::drop_in::{Checked, Unchecked};
/// fn replace(answer: &mut Checked, other: Unchecked) {
///     *answer = other.into();
/// }
/// ```
///
/// ```compile_fail,E0616
/// # use wasmify_runtime::__private::drop_in::Checked;
/// fn replace(answer: &mut Checked, other: Checked) {
///     answer.values = other.values;
/// }
/// ```
pub struct Checked {
    pub(super) function: &'static Function,
    pub(super) values: Vec<Value>,
    failed: bool,
    pub(crate) moved: Moved,
    /// The guest's pointer for a new handle, or 0.
    pub(crate) made: u64,
    /// The values of the function's `tells`.
    pub(crate) observed: Vec<(&'static str, i128)>,
    /// Copies that the values point to, each with whether the function's next call replaces it.
    /// The subject must take them before the answer is delivered.
    pub(crate) lent: Vec<(Block, bool)>,
}

/// What a call has done with its cursors.
#[derive(Default)]
pub(crate) struct Moved {
    pub consumed: usize,
    pub produced: usize,
    /// Whether some input was offered and not taken.
    pub has_unread: bool,
    /// How much input has not been offered.
    pub withheld: usize,
    /// Whether the call had no room for output.
    pub blocked: bool,
}

/// The result of a checked answer, and whether it is a failure.
pub(crate) struct Status(i128, bool);

impl Checked {
    pub(crate) fn function(&self) -> &'static Function {
        self.function
    }

    /// Whether the library reports an error.
    pub(crate) fn failed(&self) -> bool {
        self.failed
    }

    pub(crate) fn values(&self) -> &[Value] {
        &self.values
    }

    /// The values for another call. They cannot be delivered without another check.
    pub(crate) fn into_values(self) -> Vec<Value> {
        self.values
    }

    /// `None` if the result is not a number.
    pub(crate) fn status(&self) -> Option<Status> {
        let Some(Value::Number(code)) = self.values.last() else { return None };
        Some(Status(*code, self.failed))
    }

    /// Reports no progress of the cursors that only count.
    pub(crate) fn take_back(&mut self) {
        cursor::take_back(self.function.slots, &mut self.values);
    }

    /// Reports the status of an earlier answer of the same function.
    pub(crate) fn set_status(&mut self, Status(code, failed): Status) {
        (self.values[self.function.params().len()], self.failed) = (Value::Number(code), failed);
    }
}

impl Unchecked {
    /// `refreshed` is how much of a cursor's input was copied for this call, and `unread` is set to
    /// what the guest has left of it.
    #[inline]
    pub(super) fn check(
        self,
        cx: &mut Context,
        observed: &Observed,
        refreshed: usize,
        unread: &mut Option<Unread>,
    ) -> Result<Checked> {
        let Self { function, mut values } = self;
        let code = values[function.params().len()].number().unwrap_or(0);
        function.check_code(code)?;
        if let Some(ensures) = &function.ensures
            && ensures.for_check(&values, observed)? == Some(0)
        {
            return Err(Function::ruled_out());
        }
        let failed = match (function.result(), &function.failed) {
            (Shape::NewHandle | Shape::Buffer { .. }, _) if code == 0 => true,
            (_, Some(failed)) => failed.for_check(&values, observed)?.is_some_and(|it| it != 0),
            (_, None) => false,
        };
        let told = if failed { Vec::new() } else { tells(function, &values, observed)? };
        let counts = !function.uncounted.is_some_and(|it| it.holds(&values));
        let input = values.iter().filter_map(Value::input).map(<[u8]>::len).sum();
        let (moved, lent) = Default::default();
        let mut answer =
            Checked { function, values: Vec::new(), failed, moved, made: 0, observed: told, lent };
        Checker { cx, answer: &mut answer, observed, counts, input, refreshed, unread }
            .scope(function.slots, &mut values)?;
        answer.values = values;
        Ok(answer)
    }
}

/// The values of a function's `tells`, if they agree with those of earlier calls.
fn tells(
    function: &Function,
    values: &[Value],
    observed: &Observed,
) -> Result<Vec<(&'static str, i128)>> {
    let mut told = Vec::new();
    for (name, expression) in function.tells {
        let Some(now) = expression.for_check(values, observed)? else { continue };
        if let Some((_, then)) = observed.iter().find(|it| it.0 == *name && it.1 != now) {
            return Err(Error::invalid(format_args!("its {name} was {then}, and is now {now}")));
        }
        told.push((*name, now));
    }
    Ok(told)
}

/// Walks the values. It replaces the guest's counts with the host's, and its pointers with copies.
struct Checker<'a> {
    cx: &'a mut Context,
    answer: &'a mut Checked,
    observed: &'a Observed,
    /// Whether the totals have to advance.
    counts: bool,
    /// The bytes of the call's input arrays.
    input: usize,
    refreshed: usize,
    unread: &'a mut Option<Unread>,
}

impl Checker<'_> {
    fn scope(&mut self, slots: &[Slot], values: &mut [Value]) -> Result<()> {
        for (index, slot) in slots.iter().enumerate() {
            match &slot.shape {
                Shape::Number(number) if number.valid.is_empty() => {}
                Shape::Ignored | Shape::Total(_) | Shape::Input { .. } => {}
                shape => {
                    let mut value = std::mem::take(&mut values[index]);
                    self.value(shape, &mut value, slots, values)?;
                    values[index] = value;
                }
            }
        }
        Ok(())
    }

    /// The caller's arrays in a struct are read again by the next call, at the length it gives then.
    fn fields(&mut self, fields: &[Slot], values: &mut [Value]) -> Result<()> {
        for (field, value) in fields.iter().zip(&*values) {
            let (before, after) = match (&field.shape, value.input()) {
                (Shape::Input { size, len, .. }, Some(_)) => (0, len.bytes(*size, values, &[])?),
                (Shape::Rows(rows), Some(_)) => rows.extent(values)?,
                _ => continue,
            };
            let had_before = if let Value::Rows(rows) = value { rows.before } else { 0 };
            if before > had_before || had_before + after > value.input().map_or(0, <[u8]>::len) {
                return Err(Error::invalid("it made an array of its caller's longer"));
            }
        }
        self.scope(fields, values)
    }

    fn value(
        &mut self,
        shape: &Shape,
        value: &mut Value,
        slots: &[Slot],
        scope: &mut [Value],
    ) -> Result<()> {
        let failed = self.answer.failed;
        match (shape, &mut *value) {
            (Shape::Number(number), Value::Number(found)) if !number.allows(*found) => {
                if !failed {
                    return Err(Error::invalid(format_args!("{found} is no value of its type")));
                }
                *found = number.fault.unwrap_or(number.blank());
            }
            (Shape::Struct(fields, _), Value::Items(values)) => self.fields(fields, values)?,
            (Shape::Array(of, _), Value::Items(items)) => {
                items.iter_mut().try_for_each(|item| self.value(&of.shape, item, slots, scope))?;
            }
            (Shape::Cell { write: true, .. }, Value::Pointee(it)) => {
                self.value(&it.to.shape, &mut it.value, slots, scope)?;
            }
            (Shape::Handle { fields, usage, .. }, Value::Handle(it)) if *usage != Usage::Read => {
                self.fields(fields, it.fields.items_mut(fields.len()))?;
            }
            (Shape::Cursor(cursor), Value::Transfer(array)) if cursor.active => {
                self.cursor(cursor, array, scope)?;
                if !self.counts && total_of(cursor, slots, scope) == array.total {
                    array.total = array.total.wrapping_sub(array.done as u64);
                }
                cursor::recount(cursor, array, slots, scope);
            }
            // A copy gets the totals of the caller's original.
            (Shape::Cursor(cursor), array) if self.answer.function.copies.is_none() => {
                let before = if let Value::Transfer(array) = array { array.total } else { 0 };
                cursor::check_idle_total(before, total_of(cursor, slots, scope), self.input)?;
            }
            (Shape::Output { size, written, .. }, Value::Transfer(array)) if !failed => {
                let (room, mut len) = (array.offered, array.offered);
                // A caller that has passed null for the count expects all of the array.
                if let Some(count) = written
                    && count.for_check(scope, self.observed)?.is_some()
                {
                    len = count.bytes(*size, scope, self.observed)?;
                }
                if len > room {
                    return Err(Error::invalid(format_args!("it wrote {len} bytes into {room}")));
                }
                array.pending = 0..len;
            }
            (Shape::NewHandle, Value::GuestAddress(at)) if !failed => self.answer.made = *at,
            // Some callers go by the length, and do not ask whether the call has failed.
            (Shape::Buffer { len, .. }, Value::GuestAddress(_)) if failed => {
                *value = Value::Absent;
                len.slots(&mut |slot| {
                    let is_result = std::ptr::eq(&slots[slot].shape, self.answer.function.result());
                    if scope[slot].number().is_some() && !is_result {
                        scope[slot].set(0);
                    }
                });
            }
            (Shape::Buffer { size, len, owner }, &mut Value::GuestAddress(at)) => {
                *value = match len.bytes(*size, scope, self.observed)? {
                    0 if at == 0 => Value::Absent,
                    len => self.hand_over(Block::new(self.cx.view_at(at, len)?)?, at, owner)?,
                };
            }
            (Shape::Boxed(cases, owner), &mut Value::GuestAddress(at)) => {
                *value = Value::Absent;
                if let Some((_, to)) =
                    cases.iter().find(|it| at != 0 && !failed && it.0.holds(scope))
                {
                    lift::load(self.cx, &to.shape, self.cx.view_at(at, to.size)?, value)?;
                    self.value(&to.shape, value, slots, scope)?;
                    let mut block = Block::zeroed(to.size)?;
                    block.with_region(|region| deliver::store(&to.shape, value, region, 0));
                    *value = self.hand_over(block, at, owner)?;
                }
            }
            (Shape::Text { optional: true, .. }, Value::GuestAddress(0)) => *value = Value::Absent,
            (Shape::Text { owner, .. }, &mut Value::GuestAddress(at)) => {
                let text = self.cx.view_c_str(Ptr::from_bits(at))?;
                *value = match owner {
                    Owner::Forever => Value::HostAddress(static_copy(text)?),
                    _ => self.hand_over(Block::new(text.to_bytes_with_nul())?, at, owner)?,
                };
            }
            _ => {}
        }
        Ok(())
    }

    fn cursor(&mut self, cursor: &Cursor, array: &mut Transfer, scope: &[Value]) -> Result<()> {
        let used = cursor::used(cursor, array, scope).ok_or_else(cursor::astray)?;
        let (start, moved) = (array.done, &mut self.answer.moved);
        array.done += used;
        if cursor.output {
            array.pending = start..array.done;
            (moved.produced, moved.blocked) = (used, array.offered == 0);
            return Ok(());
        }
        let (fresh, offered) = (self.refreshed.min(used), array.region.after(start));
        if self.cx.view_at(array.guest, used)?[fresh..] != offered.bytes(used)[fresh..] {
            return Err(Error::invalid("the input changed while its stream was being finished"));
        }
        let (rest, len) = (offered.after(used), array.offered - used);
        let (address, guest) = (rest.address(), array.guest + used as u64);
        (moved.consumed, moved.withheld, moved.has_unread) = (used, rest.len() - len, len > 0);
        *self.unread = (len > 0).then_some(Unread { address, guest, len, last_used: used });
        Ok(())
    }

    /// Gives `block`, the copy of what the guest has at `at`, to its owner.
    fn hand_over(&mut self, block: Block, at: u64, owner: &Owner) -> Result<Value> {
        match *owner {
            Owner::Caller { free: None } => _ = call_builtin(self.cx, Builtin::Release, &[at])?,
            Owner::Caller { free: Some(free) } => {
                self.cx.machine_mut().call(own_export(free), &[at])?;
            }
            Owner::Handle { replaced } => {
                let address = if block.len == 0 { empty_array() } else { block.address() };
                self.answer.lent.push((block, replaced));
                return Ok(Value::HostAddress(address));
            }
            Owner::Forever => {}
        }
        Ok(Value::Block(block))
    }
}
