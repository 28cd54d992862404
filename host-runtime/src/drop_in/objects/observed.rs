//! Holds a thread's consecutive calls on the same input to the same `tells`, where there is no
//! handle to remember them.

use std::cell::Cell;
use std::hash::{DefaultHasher, Hasher};

use crate::drop_in::caller::Value;
use crate::drop_in::table::{Function, Observed, Operand};

/// How many values are remembered.
const MAX_OBSERVED: usize = 4;

/// The digest of a call's inputs, and what has been observed of them.
#[derive(Clone, Copy, Default)]
pub(crate) struct LastInput {
    digest: u64,
    pub observed: [(&'static str, i128); MAX_OBSERVED],
}

thread_local! {
    static LAST: Cell<Option<LastInput>> = const { Cell::new(None) };
}

impl LastInput {
    /// What is known of the inputs among `values`. `None` for a function without `tells`.
    pub fn recall(function: &Function, values: &[Value]) -> Option<Self> {
        (!function.tells.is_empty()).then(|| {
            let mut hasher = DefaultHasher::new();
            values.iter().filter_map(Value::input).for_each(|input| hasher.write(input));
            let digest = hasher.finish();
            LAST.get()
                .filter(|it| it.digest == digest)
                .unwrap_or(Self { digest, ..Self::default() })
        })
    }

    /// Makes this the thread's last input, with what a call has just observed.
    pub fn remember(self, new: &Observed) {
        let mut all = new.iter().chain(&self.observed).copied();
        let observed = std::array::from_fn(|_| all.next().unwrap_or_default());
        LAST.set(Some(Self { observed, ..self }));
    }
}
