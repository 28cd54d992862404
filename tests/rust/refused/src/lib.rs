//! One of each kind of item that cannot be sandboxed. `expected.txt` has the compiler's errors.

#![allow(unused)]

use std::sync::Mutex;

use wasmify_runtime::{Shared, sandbox, sandboxed};

#[sandbox]
pub fn raw_pointer(data: *const u8) {}

#[sandbox]
pub fn function_pointer(callback: fn()) {}

#[sandbox]
pub fn trait_object(value: &dyn std::any::Any) {}

#[sandbox]
pub fn system_resource(file: std::fs::File) {}

#[sandbox]
pub fn shared_ownership(value: std::rc::Rc<u8>) {}

pub struct Checked(usize);

#[sandbox]
pub fn private_fields() -> Checked {
    Checked(0)
}

struct Trusted {
    len: usize,
}

impl Trusted {
    fn get(&self, data: &[u8]) -> u8 {
        unsafe { *data.get_unchecked(self.len) }
    }
}

#[sandbox]
fn trusted_by_unsafe(value: &mut Trusted) {}

pub struct Holder {
    pub pointer: *mut u8,
}

#[sandbox]
pub fn bad_field(holders: Vec<Holder>) {}

pub union Either {
    pub number: u32,
}

#[sandbox]
pub fn a_union(value: Either) {}

#[sandbox]
pub fn borrowed_value(items: &[String]) -> &String {
    &items[0]
}

#[sandbox]
pub fn borrowed_from_mut(items: &mut [u8]) -> &mut [u8] {
    items
}

#[sandbox]
pub fn nested_mut(item: Vec<&mut u8>) {}

#[sandbox]
pub fn closures_in_a_list<F: Fn()>(callbacks: Vec<F>) {}

#[sandbox]
pub fn hidden_result() -> impl std::fmt::Debug {}

#[sandbox]
pub fn unlisted<T: std::error::Error>(reader: T) {}

#[sandbox]
pub fn const_parameter<const N: usize>(items: [u8; N]) {}

#[sandbox]
pub async fn asynchronous() {}

#[sandbox]
pub const fn constant() {}

#[sandbox]
pub static NOT_CODE: u8 = 0;

#[sandbox(transiet = true)]
pub fn unknown_option() {}

#[sandbox(transient = true)]
pub fn transient_view(values: &Shared<u8>) {}

static TOTAL: Mutex<u32> = Mutex::new(0);

#[sandbox]
pub fn static_on_both_sides() {
    *TOTAL.lock().unwrap() += 1;
}

pub fn read_total() -> u32 {
    *TOTAL.lock().unwrap()
}

#[sandbox(name = "callee")]
pub fn closure_between_sandboxes(callback: &dyn Fn()) {}

#[sandbox(name = "caller")]
pub fn caller() {
    closure_between_sandboxes(&|| ());
}

pub fn untyped_capture(at: usize) {
    sandboxed!(|at| { at });
}

macro_rules! generate {
    () => {
        #[sandbox]
        pub fn from_a_macro() {}
    };
}
generate!();

#[sandbox]
pub fn numbers_only<T: Copy>(item: T) {}

pub fn unbuilt_instance() {
    numbers_only("text");
}

#[sandbox]
pub fn two_lifetimes<T: Copy>(text: &str, item: T) -> Result<&str, &'static str> {
    Ok(text)
}

#[sandbox]
pub mod with_a_const_fn {
    pub const fn first(bytes: &[u8]) -> u8 {
        unsafe { *bytes.as_ptr() }
    }
}

#[sandbox]
pub mod with_an_unknown_cfg {
    pub fn known() {}

    #[cfg(from_the_flags)]
    pub fn unknown() {}
}
