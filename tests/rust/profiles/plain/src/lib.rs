//! A dependency that is compiled into the guest of its caller.

pub fn has_assertions() -> bool {
    cfg!(debug_assertions)
}

pub fn debit(balance: u64, amount: u64) -> u64 {
    balance - amount
}
