//! WIT's `flags`.

/// Declares a set of from 1 to 32 flags, each with the position of its bit.
#[doc(hidden)]
#[macro_export]
macro_rules! __flags {
    ($(#[$docs:meta])* $name:ident: $layout:expr; $($(#[$about:meta])* $flag:ident = $bit:literal,)+) => {
        $(#[$docs])*
        #[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
        pub struct $name(u32);

        impl $name {
            $($(#[$about])* pub const $flag: Self = Self(1 << $bit);)+

            /// No flag.
            pub const fn empty() -> Self {
                Self(0)
            }

            /// Every flag.
            pub const fn all() -> Self {
                Self($(Self::$flag.0)|+)
            }

            /// Whether every flag of `other` is set.
            pub const fn contains(self, other: Self) -> bool {
                self.0 & other.0 == other.0
            }
        }

        impl ::core::ops::BitOr for $name {
            type Output = Self;

            fn bitor(self, other: Self) -> Self {
                Self(self.0 | other.0)
            }
        }

        impl ::core::ops::BitOrAssign for $name {
            fn bitor_assign(&mut self, other: Self) {
                self.0 |= other.0;
            }
        }

        impl ::core::ops::BitAnd for $name {
            type Output = Self;

            fn bitand(self, other: Self) -> Self {
                Self(self.0 & other.0)
            }
        }

        impl ::core::ops::Not for $name {
            type Output = Self;

            fn not(self) -> Self {
                Self(!self.0 & Self::all().0)
            }
        }

        impl ::core::fmt::Debug for $name {
            fn fmt(&self, f: &mut ::core::fmt::Formatter<'_>) -> ::core::fmt::Result {
                let mut set = f.debug_set();
                $(if self.contains(Self::$flag) {
                    set.entry(&::core::format_args!(::core::stringify!($flag)));
                })+
                set.finish()
            }
        }

        impl $crate::__private::canonical::Type for $name {
            const LAYOUT: $crate::__private::canonical::Layout = $layout;
        }

        impl $crate::__private::canonical::Lift for $name {
            fn lift(from: &mut $crate::__private::canonical::Lifter<'_>) -> $crate::Result<Self> {
                from.flags(Self::all().0.count_ones()).map(Self)
            }
        }

        impl $crate::__private::canonical::Lower for $name {
            fn lower(&self, to: &mut $crate::__private::canonical::Lowerer<'_>) -> $crate::Result<()> {
                to.flags(self.0, Self::all().0.count_ones());
                Ok(())
            }
        }
    };
}
