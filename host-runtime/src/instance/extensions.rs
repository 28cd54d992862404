//! The state that optional subsystems attach to an instance.

#![allow(unsafe_code)]

use std::any::{Any, TypeId};
use std::ptr;

/// What one subsystem keeps for an instance. Only that subsystem knows the type.
pub(crate) trait Extension: Any + Send + Sync {
    /// Whether a fault drops it at once, for state that holds resources which others wait for.
    const ENDS_WITH_FAULT: bool = false;
}

/// At most one value of each type. An instance that uses no subsystem allocates nothing here.
#[derive(Default)]
pub(crate) struct Extensions(Vec<Attached>);

struct Attached {
    /// The type of `value`. Comparing it here spares each lookup a virtual call.
    id: TypeId,
    ends_with_fault: bool,
    value: Box<dyn Any + Send + Sync>,
}

impl Extensions {
    #[inline]
    pub fn get<T: Extension>(&self) -> Option<&T> {
        let found = self.0.iter().find(|it| it.id == TypeId::of::<T>())?;
        // SAFETY: the `id` has just been compared, and `insert` takes it from the value's type.
        Some(unsafe { &*ptr::from_ref(&*found.value).cast() })
    }

    #[inline]
    pub fn get_mut<T: Extension>(&mut self) -> Option<&mut T> {
        let found = self.0.iter_mut().find(|it| it.id == TypeId::of::<T>())?;
        // SAFETY: as in `get`.
        Some(unsafe { &mut *ptr::from_mut(&mut *found.value).cast() })
    }

    #[inline]
    pub fn get_or_default<T: Extension + Default>(&mut self) -> &mut T {
        if self.get::<T>().is_none() {
            self.insert(T::default());
        }
        self.get_mut().expect("it has just been inserted")
    }

    /// Attaches a value, in place of any other of its type.
    pub fn insert<T: Extension>(&mut self, value: T) {
        let (id, ends_with_fault) = (TypeId::of::<T>(), T::ENDS_WITH_FAULT);
        self.0.retain(|it| it.id != id);
        self.0.push(Attached { id, ends_with_fault, value: Box::new(value) });
    }

    pub(super) fn end_with_fault(&mut self) {
        self.0.retain(|it| !it.ends_with_fault);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[derive(Debug, Default, PartialEq)]
    struct Lasting(u8);
    impl Extension for Lasting {}

    #[derive(Debug, PartialEq)]
    struct Ending(u64);
    impl Extension for Ending {
        const ENDS_WITH_FAULT: bool = true;
    }

    #[test]
    fn each_type_has_one_value_and_a_fault_drops_only_those_that_ask() {
        let mut extensions = Extensions::default();
        assert_eq!(extensions.get::<Lasting>(), None);
        extensions.insert(Ending(1));
        extensions.get_or_default::<Lasting>().0 += 7;
        extensions.insert(Ending(2));
        assert_eq!(extensions.get_mut(), Some(&mut Ending(2)));

        extensions.end_with_fault();
        assert_eq!(extensions.get::<Ending>(), None);
        assert_eq!(extensions.get_or_default::<Lasting>(), &Lasting(7));
    }
}
