//! Arguments that travel through guest memory: those of a variadic function, and those of a
//! function with more parameters than the canonical ABI passes in registers.

use crate::memory::Owner;
use crate::{Buffer, Context, FnPtr, Ptr, Result, Value, Void};

/// Values one after the other, each at its own alignment.
pub struct Packed {
    bytes: Vec<u8>,
    owner: Owner,
}

impl Packed {
    /// An empty list of arguments for this instance.
    pub fn new(cx: &Context) -> Self {
        Self { bytes: Vec::new(), owner: cx.state().owner }
    }

    /// Appends a value. The padding before it is zero.
    pub fn push<T: Value>(mut self, value: T) -> Result<Self> {
        let start = self.bytes.len().next_multiple_of(T::ALIGN as usize);
        self.bytes.resize(start + T::SIZE as usize, 0);
        value.store(&mut self.bytes[start..], &mut self.owner)?;
        Ok(self)
    }

    /// Copies the values into a block of the guest's heap, which is aligned for any scalar.
    pub fn finish(self, cx: &mut Context) -> Result<Buffer> {
        cx.copy_in(&self.bytes)
    }
}

/// An argument in the `...` of a variadic function, made with `into()` from an integer, a float
/// or a pointer. C's promotions apply. `isize` and `usize` stand for `long` and `size_t`,
/// which have 64 bits, as a pointer has.
#[derive(Clone, Copy, Debug)]
pub struct VarArg(Promoted);

#[derive(Clone, Copy, Debug)]
enum Promoted {
    Int(i32),
    Unsigned(u32),
    Long(i64),
    UnsignedLong(u64),
    Double(f64),
    Pointer(Ptr<Void>),
    Function(FnPtr<(), ()>),
}

macro_rules! promote {
    ($($($ty:ty),+ => $variant:ident;)*) => {$($(
        impl From<$ty> for VarArg {
            fn from(value: $ty) -> Self {
                Self(Promoted::$variant(value as _))
            }
        }
    )+)*};
}

promote! {
    bool, i8, u8, i16, u16, i32 => Int;
    u32 => Unsigned;
    i64, isize => Long;
    u64, usize => UnsignedLong;
    f32, f64 => Double;
}

impl<T> From<Ptr<T>> for VarArg {
    fn from(ptr: Ptr<T>) -> Self {
        Self(Promoted::Pointer(ptr.cast()))
    }
}

impl<A, R> From<FnPtr<A, R>> for VarArg {
    fn from(ptr: FnPtr<A, R>) -> Self {
        Self(Promoted::Function(ptr.cast()))
    }
}

/// Lays out variadic arguments as the C ABI of wasm64 does. The callee gets a pointer to them.
pub fn variadic(cx: &mut Context, args: &[VarArg]) -> Result<Buffer> {
    let packed = args.iter().try_fold(Packed::new(cx), |packed, arg| match arg.0 {
        Promoted::Int(value) => packed.push(value),
        Promoted::Unsigned(value) => packed.push(value),
        Promoted::Long(value) => packed.push(value),
        Promoted::UnsignedLong(value) => packed.push(value),
        Promoted::Double(value) => packed.push(value),
        Promoted::Pointer(value) => packed.push(value),
        Promoted::Function(value) => packed.push(value),
    })?;
    packed.finish(cx)
}
