#![allow(warnings, clippy::all, dangerous_implicit_autorefs, invalid_reference_casting)]
#![forbid(unsafe_code)]
pub fn is_sandboxed() -> bool {
    use ::wasmify_runtime::__private::rust::{self as __rt, deliveries::*};
    type __Wire = crate::__wasmify::Wire;
    let __outcome: __rt::Result<bool> = __rt::attempt(move || {
        let __result: bool = ::wasmify_runtime::__sandboxes!(
            find "wasmify.helper.1.0.0.lib.helper"[0 of 1]
        )
            .call_flat(3u32, ())?;
        __rt::Ok(__result)
    });
    let __failed = __rt::Failed::of(&__outcome);
    let __value = match __outcome {
        __rt::Ok(__value) => __value,
        __rt::Err(__error) => (&&&&__failed).deliver(__error),
    };
    __value
}
extern crate wasmify_runtime;
mod __wasmify {
    pub struct Wire;
}
#[doc(hidden)]
#[diagnostic::on_unimplemented(
    message = "this function of `helper` cannot run in its sandbox",
    note = "PROXY.md, in the proxy's folder, says why. Put `#[wasmify_runtime::sandbox]` on the code that calls it instead"
)]
pub trait __Sandboxed {}
::wasmify_runtime::__sandboxes! {
    define "wasmify.helper.1.0.0.lib.helper" { ::wasmify_runtime::__sandboxes!(link
    "wasmify_module_9ec835cdcc6c3324"); ::wasmify_runtime::__code!(1 native
    "wasmify_module_9ec835cdcc6c3324") }, & ["wasmify:rust#inbox", "wasmify:rust#drop",
    "wasmify:rust#restore", "wasmify:rust#3"], 1,
    0::wasmify_runtime::__private::rust::Settings { name : "helper", transient : false,
    memory_mib : ::wasmify_runtime::__private::rust::Option::None, deadline_ms :
    ::wasmify_runtime::__private::rust::Option::None, callees : & [], }
}
