//! POSIX's thread-specific keys, with a set of values for each of the host's threads. The standard
//! library builds `thread_local!` on them.

use std::ffi::c_int;
use std::ptr::null_mut;

use super::object::Object;

type Destructor = Option<unsafe extern "C" fn(*mut u8)>;
/// One thread's value for each key.
type Values = Vec<*mut u8>;

/// How often destructors may set values again, as in glibc.
const ROUNDS: usize = 4;

static mut DESTRUCTORS: Vec<Destructor> = Vec::new();
/// The values of constructors, and of a transient call.
static mut FIRST: Values = Vec::new();
static mut CURRENT: *mut Values = &raw mut FIRST;

struct Thread(*mut Values);

/// Switches to a thread, or for null to a new one, which it returns.
#[unsafe(export_name = "wasmify:rust#thread")]
unsafe extern "C" fn switch(mut thread: *mut Object<Thread>) -> *mut Object<Thread> {
    if thread.is_null() {
        thread = Object::leak(Thread(Box::into_raw(Box::default())));
    }
    CURRENT = (*thread).value.0;
    thread
}

impl Drop for Thread {
    fn drop(&mut self) {
        unsafe {
            let caller = std::mem::replace(&mut CURRENT, self.0);
            for _ in 0..ROUNDS {
                for key in 0..DESTRUCTORS.len() {
                    let value = pthread_getspecific(key as u32);
                    if let Some(destructor) = DESTRUCTORS[key].filter(|_| !value.is_null()) {
                        pthread_setspecific(key as u32, null_mut());
                        destructor(value);
                    }
                }
            }
            drop(Box::from_raw(std::mem::replace(&mut CURRENT, caller)));
        }
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn pthread_key_create(key: *mut u32, destructor: Destructor) -> c_int {
    *key = DESTRUCTORS.len() as u32;
    DESTRUCTORS.push(destructor);
    0
}

/// A key is never used again, since other threads may still have values for it.
#[unsafe(no_mangle)]
unsafe extern "C" fn pthread_key_delete(key: u32) -> c_int {
    DESTRUCTORS[key as usize] = None;
    0
}

#[unsafe(no_mangle)]
unsafe extern "C" fn pthread_getspecific(key: u32) -> *mut u8 {
    (&*CURRENT).get(key as usize).copied().unwrap_or(null_mut())
}

#[unsafe(no_mangle)]
unsafe extern "C" fn pthread_setspecific(key: u32, value: *mut u8) -> c_int {
    let values = &mut *CURRENT;
    values.resize(DESTRUCTORS.len(), null_mut());
    values[key as usize] = value;
    0
}

/// This error tells rayon and its like to do without threads. The C library's would be `EAGAIN`.
#[unsafe(no_mangle)]
extern "C" fn pthread_create(_: usize, _: usize, _: usize, _: usize) -> c_int {
    const ENOSYS: c_int = 52;
    ENOSYS
}
