//! Keeps what a call's arguments and result point to, for as long as something may use it.

use std::rc::Rc;

/// Values that are dropped together.
#[derive(Default)]
pub struct Frame(Vec<(*mut u8, unsafe fn(*mut u8))>);

/// The frames that an object may point into.
pub type Frames = Vec<Rc<Frame>>;

impl Frame {
    pub const EMPTY: Self = Self(Vec::new());

    /// `end` gets the value when the frame is dropped.
    pub fn keep_with<'a, T>(&mut self, value: T, end: unsafe fn(*mut u8)) -> &'a mut T {
        let value = Box::into_raw(Box::new(value));
        self.0.push((value.cast(), end));
        unsafe { &mut *value }
    }

    pub fn keep<'a, T>(&mut self, value: T) -> &'a mut T {
        self.keep_with(value, |value| drop(unsafe { Box::from_raw(value.cast::<T>()) }))
    }

    /// Keeps the contents of a vector, without a box around it.
    pub fn keep_plain<'a, T: Copy>(&mut self, values: Vec<T>) -> &'a mut [T] {
        let allocated = values.capacity() != 0;
        let values = values.leak();
        if allocated {
            self.0.push((values.as_mut_ptr().cast(), |block| unsafe { crate::libc::free(block) }));
        }
        values
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn append(&mut self, other: &mut Frame) {
        self.0.append(&mut other.0);
    }

    #[inline]
    pub fn clear(&mut self) {
        while let Some((value, end)) = self.0.pop() {
            unsafe { end(value) };
        }
    }
}

impl Drop for Frame {
    #[inline]
    fn drop(&mut self) {
        self.clear();
    }
}

pub fn merge(into: &mut Frames, frames: &Frames) {
    for frame in frames {
        if !into.iter().any(|known| Rc::ptr_eq(known, frame)) {
            into.push(frame.clone());
        }
    }
}
