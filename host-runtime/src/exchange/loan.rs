//! Shows a member one of the host's objects for the length of a scope.

use std::sync::Arc;

use super::heap::{Heap, Region};
use super::member::member_of;
use super::window;
use crate::Result;
use crate::instance::Wraps;

/// Dropping it ends the loan. It borrows the object, and a context cannot be moved out from behind
/// its reference, so the borrower cannot keep the pages.
pub(super) struct Loan<'a, L: Wraps + ?Sized> {
    pub borrower: &'a mut L,
    pub handle: u64,
    heap: &'a Arc<Heap>,
}

impl<'a, L: Wraps + ?Sized> Loan<'a, L> {
    pub fn new(heap: &'a Arc<Heap>, region: &'a Region, borrower: &'a mut L) -> Result<Self> {
        let cx = borrower.unwrap_mut();
        heap.check(region)?;
        member_of(cx, heap)?.can_borrow(region)?;
        window::lend(cx, heap, region)?;
        let handle = member_of(cx, heap)?.start_loan(region);
        Ok(Self { borrower, handle, heap })
    }
}

impl<L: Wraps + ?Sized> Drop for Loan<'_, L> {
    fn drop(&mut self) {
        let cx = self.borrower.unwrap_mut();
        // A borrower that has faulted never runs again, so it may keep the pages. If they cannot be
        // taken away, `hide` ends the borrower.
        if let Some(extent) = member_of(cx, self.heap).ok().and_then(|it| it.end_loan(self.handle))
        {
            let _ = window::hide(cx, self.heap, extent.range());
        }
    }
}
