//! A dependency that has a proxy.

pub fn has_assertions() -> bool {
    cfg!(debug_assertions)
}

pub fn debit(balance: u64, amount: u64) -> u64 {
    balance - amount
}
