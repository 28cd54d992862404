//! Code that must not compile. Each marked line gives exactly the error that its comment names.

use sampler_sandbox::raw::getter;
use sampler_sandbox::{Buffer, Context, Ptr, Result, Sandbox};

fn view_across_a_call(sandbox: &mut Sandbox, buffer: &Buffer) -> Result<u8> {
    let view = sandbox.view(buffer)?;
    sandbox.raw().read_state()?; // E0502
    Ok(view[0])
}

fn mutable_view_across_a_call(sandbox: &mut Sandbox, buffer: &Buffer) -> Result<u8> {
    let view = sandbox.view_mut(buffer)?;
    sandbox.live_blocks()?; // E0499
    Ok(view[0])
}

fn string_across_an_allocation(sandbox: &mut Sandbox, text: Ptr<u8>) -> Result<usize> {
    let view = sandbox.view_str(text)?;
    sandbox.alloc::<u8>(1)?; // E0502
    Ok(view.len())
}

fn view_as_the_input_of_its_own_sandbox(sandbox: &mut Sandbox, buffer: &Buffer) -> Result<Buffer> {
    let view = sandbox.view(buffer)?;
    sandbox.repeat(view, 1, 100) // E0502
}

fn view_across_a_reset(sandbox: &mut Sandbox, buffer: &Buffer) -> Result<u8> {
    let view = sandbox.view(buffer)?;
    sandbox.reset()?; // E0502
    Ok(view[0])
}

fn view_after_the_sandbox(sandbox: Sandbox, buffer: &Buffer) -> Result<u8> {
    let view = sandbox.view(buffer)?;
    drop(sandbox); // E0505
    Ok(view[0])
}

fn view_out_of_a_callback(sandbox: &mut Sandbox) -> Result<i32> {
    let mut kept = Vec::new();
    sandbox.each(&[1], |cx, (_, value)| {
        kept.push(cx.view(value.span(1))?); // E0521
        Ok(0)
    })
}

fn view_of_a_type_with_invalid_values(sandbox: &Sandbox, flags: &Buffer<bool>) {
    let _ = sandbox.view(flags); // E0277
}

fn span_after_its_buffer(sandbox: &Sandbox, buffer: Buffer) -> Result<u8> {
    let span = buffer.slice(..)?;
    drop(buffer); // E0505
    Ok(sandbox.view(span)?[0])
}

fn reset_from_a_callback(cx: &mut Context) {
    let _ = cx.reset(); // E0599
}

fn swap_instances_from_a_callback(cx: &mut Context, other: &mut Sandbox) {
    std::mem::swap(cx, &mut **other); // E0277
}

fn context_on_another_thread(cx: &mut Context) {
    std::thread::scope(|scope| drop(scope.spawn(|| cx.live_blocks()))); // E0277
}

fn lasting_callback_that_borrows(sandbox: &mut Sandbox) {
    let local = 1;
    let _ = sandbox.callback::<getter>(|_, _| Ok(local)); // E0373
}

fn main() {}
