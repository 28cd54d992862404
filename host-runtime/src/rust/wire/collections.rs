//! Sequences, sets and maps. Each is a count and that many values.

use std::collections::{BTreeMap, BTreeSet, BinaryHeap, HashMap, HashSet, LinkedList, VecDeque};
use std::hash::{BuildHasher, Hash};

use super::{Lift, Lower, Reader, Writer, wrong_length};
use crate::Result;

impl<S, T: Lower<S>> Lower<S> for [T] {
    fn lower<'a>(&'a self, to: &mut Writer<'_, 'a>) -> Result<()> {
        T::lower_all(self, to)
    }
}

/// Types that are a slice.
macro_rules! slices {
    ($([$($generics:tt)*] $ty:ty, $from_vec:expr;)*) => {$(
        impl<S, T: Lower<S>, $($generics)*> Lower<S> for $ty {
            fn lower<'a>(&'a self, to: &mut Writer<'_, 'a>) -> Result<()> {
                T::lower_all(self, to)
            }

            fn give(self, to: &mut Writer<'_, '_>) -> Result<()> {
                T::give_all(self.into(), to)
            }
        }

        impl<'a, S, T: Lift<'a, S>, $($generics)*> Lift<'a, S> for $ty {
            #[inline]
            fn lift(from: &mut Reader<'_, 'a>) -> Result<Self> {
                T::lift_all(from).and_then($from_vec)
            }
        }
    )*};
}

slices! {
    [] Vec<T>, Ok;
    [] Box<[T]>, |items| Ok(items.into());
    [const N: usize] [T; N],
        |items| items.try_into().map_err(|items: Vec<T>| wrong_length(items.len(), N));
}

/// Collections that are written value by value, so that numbers are not one block. Each comes with
/// the fewest places that it allocates, and with about what a place takes beside its value.
macro_rules! collections {
    ($($ty:ty, $least:literal, $more:literal: [$($param:ident),*] [$($hasher:ident)?] [$($bounds:tt)*] $item:tt $($part:ident)*;)*) => {$(
        impl<S, $($param: Lower<S>,)* $($hasher)?> Lower<S> for $ty {
            fn lower<'a>(&'a self, to: &mut Writer<'_, 'a>) -> Result<()> {
                to.length(self.len())?;
                for $item in self {
                    $($param::lower($part, to)?;)*
                }
                Ok(())
            }

            fn give(self, to: &mut Writer<'_, '_>) -> Result<()> {
                to.length(self.len())?;
                for $item in self {
                    $($param::give($part, to)?;)*
                }
                Ok(())
            }
        }

        impl<'a, S, $($param: Lift<'a, S>,)* $($hasher: BuildHasher + Default)?> Lift<'a, S> for $ty
        where
            $($bounds)*
        {
            fn lift(from: &mut Reader<'_, 'a>) -> Result<Self> {
                // A tuple never takes the shortcut of numbers.
                let items = <($($param,)*)>::lift_all(from)?;
                let places = if items.is_empty() { 0 } else { items.len().max($least) };
                from.charge(places.saturating_mul(size_of::<($($param,)*)>() + $more))?;
                Ok(items.into_iter().map(|($($part,)*)| $item).collect())
            }
        }
    )*};
}

collections! {
    VecDeque<T>, 1, 0: [T] [] [] item item;
    LinkedList<T>, 1, 32: [T] [] [] item item;
    BinaryHeap<T>, 1, 0: [T] [] [T: Ord] item item;
    BTreeSet<T>, 11, 4: [T] [] [T: Ord] item item;
    HashSet<T, H>, 4, 8: [T] [H] [T: Eq + Hash] item item;
    BTreeMap<K, V>, 11, 4: [K, V] [] [K: Ord] (key, value) key value;
    HashMap<K, V, H>, 4, 8: [K, V] [H] [K: Eq + Hash] (key, value) key value;
}
