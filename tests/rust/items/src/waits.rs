//! A sandbox with state, whose calls wait for closures.

use wasmify_runtime::sandbox;

#[sandbox(name = "waits")]
pub mod shared {
    use std::cell::Cell;
    use std::sync::Mutex;

    static TOTAL: Mutex<u64> = Mutex::new(0);
    thread_local!(static MARK: Cell<u64> = const { Cell::new(0) });

    /// Adds to the total before and after the closure, and checks that its own values have lasted.
    pub fn around(mark: u64, wait: &mut dyn FnMut()) -> u64 {
        let local = std::hint::black_box([mark; 64]);
        MARK.set(mark);
        *TOTAL.lock().unwrap() += 1;
        wait();
        assert!(MARK.get() == mark && std::hint::black_box(&local) == &[mark; 64]);
        let mut total = TOTAL.lock().unwrap();
        *total += 1;
        *total
    }
}

#[sandbox(name = "locks")]
pub mod locks {
    static ORDER: std::sync::Mutex<String> = std::sync::Mutex::new(String::new());

    pub fn locked(name: char, wait: &dyn Fn()) -> String {
        let mut order = ORDER.lock().unwrap();
        order.push(name);
        wait();
        order.push(name);
        order.clone()
    }
}

#[sandbox(name = "crashes")]
pub mod crashes {
    pub fn wait(wait: &dyn Fn()) -> Result<(), wasmify_runtime::Fault> {
        wait();
        Ok(())
    }

    pub fn crash() -> Result<(), wasmify_runtime::Fault> {
        std::process::abort()
    }
}
