//! Typed objects that move between the host and sandboxes without a copy. Each has one owner.
//!
//! ```no_run
//! use wasmify_runtime::exchange::{Array, Exchange, Object};
//! # use wasmify_runtime::{Context, Result};
//! # fn example(sorter: &mut Context, sort: fn(&mut Context, u64) -> Result<u64>) -> Result<()> {
//!
//! let exchange = Exchange::new(64 << 20)?;
//! exchange.admit(sorter, 16 << 20)?;
//!
//! let mut numbers: Object<Array<u32>> = exchange.create(1 << 20)?;
//! numbers.write(|object| {
//!     **object = object.new_array(3)?;
//!     Ok(object.slice_mut(**object)?.copy_from_slice(&[3, 1, 2]))
//! })?;
//! let handle = exchange.give(numbers, sorter)?;
//! let handle = sort(sorter, handle)?;
//! let numbers: Object<Array<u32>> = exchange.take(sorter, handle)?;
//! numbers.read(|object| Ok(println!("{:?}", object.slice(**object)?)))?;
//! # Ok(()) }
//! ```

// The comment above is the public documentation. Inside this folder:
//
// - The *store* is the file in memory that holds all objects.
// - A *region* is one object's range of the store. Ownership is not looked up anywhere: a `Region`
//   is a Rust value that lies in an `Object` or in one `Member`, and dropping it frees the object.
// - A *member* is a sandbox that has been admitted. Its *window* is the part of its memory in which
//   its objects appear, at the same offsets as in the store.
//
// | File | Its job |
// |---|---|
// | `heap.rs` | Cuts the store into regions. |
// | `object.rs` | An object that the host owns. |
// | `member.rs` | The record of what an instance owns and has been lent. |
// | `window.rs` | Makes objects appear in a window, and vanish from it. |
// | `imports.rs` | What a guest can ask of its exchange. |

mod heap;
mod imports;
mod member;
mod object;
mod window;

use std::fmt;
use std::sync::Arc;

use wasmify_exchange::__private::place_of;
pub use wasmify_exchange::{Array, Child, Contents, Data, ObjectError, Queue, data};

use self::heap::{Heap, Trust};
pub(crate) use self::imports::find as find_import;
pub(crate) use self::member::is_member;
use self::member::{Member, member_of};
pub use self::object::{Object, Refused};
use crate::borrow_lock::OwnedBorrowLock;
use crate::instance::Wraps;
use crate::memory::{WASM_PAGE, address_of};
use crate::{Context, Error, Ptr, Result};

/// Smaller objects are copied, which takes less time than changing the page tables. At this size the
/// two take about as long.
const LEAST_MAPPED: usize = 256 << 10;

/// A heap of objects, and the sandboxes that have been admitted to it. Clones share both.
///
/// A sandbox knows an object by a `u64` handle, which is new with each move and works in no other
/// sandbox. The exchange needs Linux.
#[derive(Clone)]
pub struct Exchange(Arc<Heap>);

impl Exchange {
    /// An exchange with room for `capacity` bytes of objects, in which a sandbox can reach only the
    /// objects that it owns or has been lent.
    pub fn new(capacity: usize) -> Result<Self> {
        Self::mapping_from(capacity, LEAST_MAPPED)
    }

    /// For benchmarks: objects of less than `least_mapped` bytes, a power of two, are copied.
    #[doc(hidden)]
    pub fn mapping_from(capacity: usize, least_mapped: usize) -> Result<Self> {
        let least_mapped = least_mapped.clamp(WASM_PAGE, 1 << 31).next_power_of_two();
        Heap::new(capacity, Trust::None, least_mapped).map(Self)
    }

    /// An exchange whose **members can read and change all of its objects**, the host's too. A move
    /// then takes nanoseconds. The host stays safe, but cannot rely on any object's contents.
    ///
    /// The host's borrows and the members' calls take turns, across all threads.
    pub fn with_mutual_trust(capacity: usize) -> Result<Self> {
        Heap::new(capacity, Trust::Mutual(OwnedBorrowLock::new()), LEAST_MAPPED).map(Self)
    }

    /// Makes a sandbox a member, which may own up to `quota` bytes of objects. That lasts until it has
    /// a fault, is reset or is dropped. What it owns then is freed.
    ///
    /// Its memory grows by the exchange's capacity, and up to 2 MiB more, which counts against its
    /// memory limit. A sandbox can be in one exchange.
    pub fn admit(&self, sandbox: &mut Context, quota: usize) -> Result<()> {
        Member::admit(sandbox, &self.0, quota)
    }

    /// A new object of zeros, with at least `room` bytes for its parts. Each part takes a multiple of
    /// 16 bytes, and a queue 16 more.
    pub fn create<T: Data>(&self, room: usize) -> Result<Object<T>> {
        self.0.allocate(size_of::<T>(), room).map(Object::new)
    }

    /// Moves an object to a member, and gives the handle to pass to its guest.
    #[inline]
    pub fn give<T: Data>(&self, object: Object<T>, to: &mut Context) -> Result<u64, Refused<T>> {
        let region = &object.region;
        let shown = self.0.check(region).and_then(|()| {
            member_of(to, &self.0)?.has_room(region.range().len())?;
            window::give(to, &self.0, region)
        });
        match shown.and_then(|()| member_of(to, &self.0)) {
            Ok(member) => Ok(member.insert(object.region)),
            Err(error) => Err(Refused { error, object }),
        }
    }

    /// Moves an object from a member to the host. It is an error if the member does not own one under
    /// this handle, or if its root has another size than `T`.
    #[inline]
    pub fn take<T: Data>(&self, from: &mut Context, handle: u64) -> Result<Object<T>> {
        let member = member_of(from, &self.0)?;
        member.owned(handle)?.check_root(size_of::<T>())?;
        let region = member.remove(handle)?;
        window::take(from, &self.0, region).map(Object::new)
    }

    /// Moves an object from one member to another, and gives its handle there. After an error it is
    /// where it was.
    #[inline]
    pub fn pass(&self, from: &mut Context, handle: u64, to: &mut Context) -> Result<u64> {
        let (sender, receiver) = (member_of(from, &self.0)?, member_of(to, &self.0)?);
        let range = sender.owned(handle)?.range();
        receiver.has_room(range.len())?;
        if let Trust::Mutual(_) = self.0.trust {
            return Ok(receiver.insert(sender.remove(handle)?));
        }
        window::pass(from, to, &self.0, range)?;
        let region = member_of(from, &self.0)?.remove(handle)?;
        // If this fails it ends the sender, and the object has moved all the same.
        let _ = window::hide(from, &self.0, region.range());
        Ok(member_of(to, &self.0)?.insert(region))
    }

    /// Lets a member read an object while `scope` runs, which gets the loan's handle. A write of the
    /// guest's changes only what it sees itself, unless the exchange is one of mutual trust.
    ///
    /// For a `Sandbox`, `to` is written `&mut *sandbox`.
    pub fn lend<T: Data, L: Wraps + ?Sized, R>(
        &self,
        object: &Object<T>,
        to: &mut L,
        scope: impl FnOnce(&mut L, u64) -> Result<R>,
    ) -> Result<R> {
        let (heap, region, cx) = (&self.0, &object.region, to.unwrap_mut());
        heap.check(region)?;
        member_of(cx, heap)?.can_borrow(region)?;
        window::lend(cx, heap, region)?;
        let handle = member_of(cx, heap)?.start_loan(region);
        // The guard ends the loan while the object is still borrowed. A context cannot be moved out
        // from behind its reference, so the borrower cannot keep the pages.
        let mut borrower = scopeguard::guard(to, |borrower| {
            let cx = borrower.unwrap_mut();
            // A borrower that has faulted never runs again, so it may keep the pages. If they
            // cannot be taken away, `hide` ends the borrower.
            if let Some(extent) = member_of(cx, heap).ok().and_then(|it| it.end_loan(handle)) {
                let _ = window::hide(cx, heap, extent.range());
            }
        });
        scope(&mut borrower, handle)
    }

    /// Where a member's guest sees an array of an object that it owns or has been lent. This is for
    /// the raw layer of a library that knows nothing of the exchange. Views refuse such a pointer.
    pub fn pointer<U: Data>(
        &self,
        sandbox: &mut Context,
        handle: u64,
        array: Array<U>,
    ) -> Result<Ptr<U>> {
        let member = member_of(sandbox, &self.0)?;
        let range = member.owned(handle).map(|region| region.range());
        let range =
            range.or_else(|error| member.borrowed(handle).map(|loan| loan.range()).ok_or(error))?;
        let start = range.start + place_of(array, range.len())?.start;
        let state = sandbox.state();
        Ok(Ptr::new(address_of(state.window.start + start), state.owner))
    }

    /// The bytes that all objects take now, whoever owns them.
    pub fn used(&self) -> usize {
        self.0.used()
    }
}

impl fmt::Debug for Exchange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (capacity, used) = (self.0.capacity, self.used());
        f.debug_struct("Exchange").field("capacity", &capacity).field("used", &used).finish()
    }
}

impl From<ObjectError> for Error {
    fn from(error: ObjectError) -> Self {
        match error {
            ObjectError::Full | ObjectError::Refused => Self::limit(error),
            _ => Self::invalid(error),
        }
    }
}
