//! Prints the checks of this crate, of a dependency and of a proxy, all in sandboxes. Each is `a`
//! for assertions and `o` for overflow checks, or `-` in their place.

use std::hint::black_box;
use std::panic::{catch_unwind, set_hook};

use wasmify_runtime::sandbox;

#[cfg(debug_assertions)]
fn has_assertions() -> bool {
    true
}

#[cfg(not(debug_assertions))]
fn has_assertions() -> bool {
    false
}

fn debit(balance: u64, amount: u64) -> u64 {
    balance - amount
}

#[sandbox]
mod inside {
    pub fn has_assertions() -> bool {
        super::has_assertions()
    }

    pub fn debit(balance: u64, amount: u64) -> u64 {
        super::debit(balance, amount)
    }

    pub fn plain_has_assertions() -> bool {
        plain::has_assertions()
    }

    pub fn plain_debit(balance: u64, amount: u64) -> u64 {
        plain::debit(balance, amount)
    }
}

fn checks(has_assertions: bool, debit: fn(u64, u64) -> u64) -> String {
    assert_eq!(debit(7, 5), 2);
    let panics = catch_unwind(|| debit(5, black_box(7))).is_err();
    format!("{}{}", if has_assertions { 'a' } else { '-' }, if panics { 'o' } else { '-' })
}

fn main() {
    set_hook(Box::new(|_| {}));
    let own = checks(inside::has_assertions(), inside::debit);
    let dependency = checks(inside::plain_has_assertions(), inside::plain_debit);
    let proxy = checks(proxied::has_assertions(), proxied::debit);
    println!("{own} {dependency} {proxy}");
    assert_eq!(own, checks(has_assertions(), debit));
    assert_eq!(dependency, checks(plain::has_assertions(), plain::debit));
}
