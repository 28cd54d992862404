//! The Rust side of `tests/exchange.rs`.

use wasmify_exchange::guest::{Object, borrow};
use wasmify_exchange::{Array, ObjectError};

type Numbers = Array<u32>;

/// A new object with the loan's numbers and then those of `owned`, which it frees.
#[unsafe(no_mangle)]
extern "C" fn join_in_rust(loan: u64, owned: u64) -> u64 {
    let join = || {
        let second = Object::<Numbers>::open(owned)?;
        assert_eq!(Object::<Numbers>::open(owned).unwrap_err(), ObjectError::BadHandle);
        assert_eq!(Object::<Numbers>::open(loan).unwrap_err(), ObjectError::BadHandle);
        assert_eq!(Object::<Numbers>::new(1 << 30).unwrap_err(), ObjectError::Refused);
        let first = borrow::<Numbers, _>(loan, |first| first.slice(**first).map(<[_]>::to_vec))??;
        let all = [&first, second.slice(**second)?].concat();
        let mut joined = Object::<Numbers>::new(4 * all.len())?;
        let numbers = joined.new_array(all.len())?;
        **joined = numbers;
        joined.slice_mut(numbers)?.copy_from_slice(&all);
        Ok::<_, ObjectError>(Object::<Numbers>::open(joined.into_handle())?.into_handle())
    };
    join().unwrap_or(0)
}
