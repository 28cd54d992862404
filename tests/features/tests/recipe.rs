//! The methods that `wasmify.toml` describes.

#![forbid(unsafe_code)]

use std::sync::mpsc;

use sampler_sandbox::raw::point;
use sampler_sandbox::{ErrorKind, FaultKind, Limits, Result, Sandbox};

#[test]
fn input_is_a_slice_a_buffer_or_a_part_of_one() -> Result<()> {
    assert_eq!(sampler_sandbox::repeat(b"ab", 3, 6)?, b"ababab");
    let mut sandbox = Sandbox::new()?;
    let first = sandbox.repeat("xyz", 2, 100)?;
    let second = sandbox.repeat(first.slice(2..4)?, 2, 100)?;
    assert_eq!(sandbox.view(&second)?, b"zxzx");
    assert_eq!(sandbox.repeat_into(&second, 1, first.slice(1..)?)?, 4);
    assert_eq!(sandbox.view(&first)?, b"xzxzxz");
    Ok(())
}

#[test]
fn a_status_is_an_error_that_leaves_the_sandbox_working() -> Result<()> {
    let mut sandbox = Sandbox::new()?;
    let error = sandbox.repeat("a", -1, 10).unwrap_err();
    assert_eq!((error.kind(), error.code()), (ErrorKind::Library, Some(-1)));
    assert_eq!(error.to_string(), "repeat failed: BAD_INPUT");

    let error = sandbox.repeat("a", 11, 10).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Limit);
    assert_eq!(error.to_string(), "the output is longer than the maximum of 10");
    assert_eq!(sandbox.repeat("a", 10, 10)?.len(), 10);
    Ok(())
}

#[test]
fn a_maximum_above_the_memory_limit_costs_nothing_until_it_is_needed() -> Result<()> {
    assert_eq!(sampler_sandbox::repeat(b"a", 2, usize::MAX)?, b"aa");
    let mut sandbox = Sandbox::with_limits(Limits::new().memory(16 << 20))?;
    let kept =
        (0..100).map(|_| sandbox.repeat("abc", 1000, usize::MAX)).collect::<Result<Vec<_>>>()?;
    assert_eq!(sandbox.view(&kept[99])?.len(), 3000);
    let error = sandbox.repeat("a", 17 << 20, usize::MAX).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Limit);
    assert!(error.to_string().contains("memory limit"), "{error}");
    Ok(())
}

#[test]
fn a_count_that_cannot_be_true_is_a_fault() -> Result<()> {
    assert_eq!(Sandbox::new()?.claim(8, 8)?.len(), 8);
    for count in [9, -1, i32::MAX] {
        let error = Sandbox::new()?.claim(count, 8).unwrap_err();
        assert_eq!(error.fault().unwrap().kind(), FaultKind::Corrupt);
    }
    let error = Sandbox::new()?.iota(1, u32::MAX, usize::MAX).unwrap_err();
    assert_eq!(error.fault().unwrap().kind(), FaultKind::Corrupt);
    Ok(())
}

#[test]
fn an_input_that_is_too_short_for_the_other_arguments_is_refused() -> Result<()> {
    assert_eq!(sampler_sandbox::sum_rows(&[1, 2, 3, 4, 5, 6], 2)?, 21);
    for rows in [3, -1] {
        assert_eq!(
            sampler_sandbox::sum_rows(&[0; 6], rows).unwrap_err().kind(),
            ErrorKind::Invalid
        );
    }
    Ok(())
}

#[test]
fn what_the_library_allocates_is_freed_by_its_own_function() -> Result<()> {
    let mut sandbox = Sandbox::new()?;
    assert_eq!(sandbox.shout("quiet")?, "QUIET");
    assert_eq!(sandbox.shout(b"\xff").unwrap_err().kind(), ErrorKind::Invalid);
    assert_eq!(sandbox.iota(3, 3, 2).unwrap_err().kind(), ErrorKind::Limit);
    assert_eq!(sandbox.iota(0, 0, 2).unwrap_err().kind(), ErrorKind::Library);
    let values = sandbox.iota(3, 3, 3)?;
    assert_eq!((sandbox.copy_out(&values)?, sandbox.live_blocks()?), (vec![0, 1, 2], 1));
    drop(values);
    assert_eq!(sandbox.live_blocks()?, 0);
    Ok(())
}

#[test]
fn single_values_go_in_and_come_out() -> Result<()> {
    let mut sandbox = Sandbox::new()?;
    assert_eq!(sandbox.divide(17, 5)?, (3, 2));
    assert_eq!((sandbox.length_or(Some("abc"), 9)?, sandbox.length_or(None, 9)?), (3, 9));
    // A reference says enough by itself: this one has no entry in the recipe.
    let mut p = point { x: 4, y: 1.0 };
    sandbox.point_flip(&mut p)?;
    assert_eq!(p, point { x: -4, y: 1.0 });
    Ok(())
}

#[test]
fn a_closure_borrows_for_one_call_and_reenters_the_sandbox() -> Result<()> {
    let mut seen = Vec::new();
    let sum = Sandbox::new()?.each(&[7, 9], |cx, (_, value)| {
        seen.push(cx.get(value)?);
        Ok(cx.shout("x".repeat(seen.len()))?.len() as i32)
    })?;
    assert_eq!((sum, seen), (3, vec![7, 9]));
    Ok(())
}

#[test]
fn a_handle_keeps_what_it_needs_until_it_is_freed() -> Result<()> {
    let (mut sandbox, (sender, seen)) = (Sandbox::new()?, mpsc::channel());
    let parent = sandbox.counter_new(None, "parent ")?;
    sandbox.counter_watch(&parent, move |_, (value,)| {
        sender.send(value).map_err(sampler_sandbox::Error::host)
    })?;
    assert_eq!(sandbox.counter_add(&parent, 2)?, 2);
    let error = sandbox.counter_add(&parent, -1).unwrap_err();
    assert_eq!(
        (&*error.to_string(), error.code()),
        ("counter_add failed: only counts up", Some(-7))
    );

    let child = sandbox.counter_new(Some(&parent), "child ")?;
    assert_eq!(Sandbox::new()?.counter_add(&child, 1).unwrap_err().kind(), ErrorKind::Invalid);
    drop(parent);
    assert_eq!(sandbox.freed_names()?, "");
    drop(child);
    assert_eq!(sandbox.freed_names()?, "child parent ");
    assert_eq!(seen.iter().collect::<Vec<_>>(), [2, -1]);
    Ok(())
}
