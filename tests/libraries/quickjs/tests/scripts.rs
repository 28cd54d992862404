//! QuickJS through the raw layer. Its `JSValue` is a 64-bit tag beside a union, in bindings that
//! were generated on x86-64, and nearly every function passes one by value.

use std::ffi::CString;

use libquickjs_sandbox::raw::{self, JSContext, JSValue, JSValueUnion};
use libquickjs_sandbox::{Ptr, Result, Sandbox};

const GLOBAL: i32 = raw::JS_EVAL_TYPE_GLOBAL as i32;

/// The tag and the text of a script's value, or of what it threw.
type Outcome = Result<(i64, String), (i64, String)>;

fn native(script: &str) -> Outcome {
    use libquickjs_sys::*;
    let (len, script) = (script.len() as size_t, CString::new(script).unwrap());
    // SAFETY: each string comes with its own length, and each object is freed after its last use.
    unsafe {
        let runtime = JS_NewRuntime();
        let context = JS_NewContext(runtime);
        let result = JS_Eval(context, script.as_ptr(), len, c"script".as_ptr(), GLOBAL);
        let has_thrown = result.tag == JS_TAG_EXCEPTION.into();
        let (value, mut len) = (if has_thrown { JS_GetException(context) } else { result }, 0);
        let bytes = JS_ToCStringLen2(context, &mut len, value, 0);
        let text = std::slice::from_raw_parts(bytes.cast(), len as usize);
        let outcome = (value.tag, str::from_utf8(text).unwrap().to_owned());
        JS_FreeCString(context, bytes);
        JS_FreeValue(context, value);
        JS_FreeContext(context);
        JS_FreeRuntime(runtime);
        if has_thrown { Err(outcome) } else { Ok(outcome) }
    }
}

struct Engine {
    sandbox: Sandbox,
    context: Ptr<JSContext>,
}

impl Engine {
    fn new() -> Result<Self> {
        let mut sandbox = Sandbox::new()?;
        let runtime = sandbox.raw().JS_NewRuntime()?;
        let context = sandbox.raw().JS_NewContext(runtime)?;
        Ok(Self { sandbox, context })
    }

    fn eval(&mut self, script: &str) -> Result<JSValue> {
        let (text, name) = (self.sandbox.copy_in_str(script)?, self.sandbox.copy_in_str("script")?);
        self.sandbox.raw().JS_Eval(self.context, text.ptr(), script.len(), name.ptr(), GLOBAL)
    }

    /// Values stay allocated until the sandbox is dropped.
    fn outcome(&mut self, script: &str) -> Result<Outcome> {
        let result = self.eval(script)?;
        let Self { sandbox, context } = self;
        let has_thrown = result.tag == raw::JS_TAG_EXCEPTION.into();
        let value = if has_thrown { sandbox.raw().JS_GetException(*context)? } else { result };
        let len = sandbox.copy_in(&[0])?;
        let bytes = sandbox.raw().JS_ToCStringLen2(*context, len.ptr(), value, 0)?;
        let text = sandbox.copy_out(bytes.span(sandbox.get(len.ptr())?))?;
        sandbox.raw().JS_FreeCString(*context, bytes)?;
        let outcome = (value.tag, String::from_utf8(text).unwrap());
        Ok(if has_thrown { Err(outcome) } else { Ok(outcome) })
    }
}

fn compare(scripts: &[&str], throws: bool) -> Result<()> {
    let mut engine = Engine::new()?;
    for script in scripts {
        let expected = native(script);
        assert_eq!(expected.is_err(), throws, "{script} gives {expected:?}");
        assert_eq!(engine.outcome(script)?, expected, "{script}");
    }
    Ok(())
}

#[test]
fn arithmetic_is_the_native_one() -> Result<()> {
    let scripts = [
        "6 * 7",
        "2147483647 + 1",
        "0.1 + 0.2",
        "[-1 >>> 0, 2 ** 53 + 1, -7 % 3, 1 / 0, Math.sqrt(2)].join()",
        "(3n ** 200n / 7n ** 30n).toString(36)",
        "(function fib(n) { return n < 2 ? n : fib(n - 1) + fib(n - 2) })(20)",
    ];
    compare(&scripts, false)
}

#[test]
fn strings_are_the_native_ones() -> Result<()> {
    let scripts = [
        "'Grüße, café'.toUpperCase() + '\\0' + '🦀'.length",
        r"'on 2024-02-29'.replace(/(\d+)-(\d+)-(\d+)/, '$3.$2.$1')",
        "'the quick brown fox'.split(' ').sort().map(it => it.padEnd(6, '.')).join('')",
        "new Date(5e12).toISOString()",
    ];
    compare(&scripts, false)
}

#[test]
fn json_is_the_native_one() -> Result<()> {
    let scripts = [
        r#"JSON.stringify(JSON.parse('{"a": [1, 2.5, 5000000000, null], "é": {}}'), null, 1)"#,
        "JSON.stringify(Array.from({ length: 5000 }, (_, id) => ({ id, cube: id ** 3 })))",
    ];
    compare(&scripts, false)
}

#[test]
fn exceptions_are_the_native_ones() -> Result<()> {
    let scripts =
        ["throw new RangeError('too far')", "throw 7", "null.field", "1 +", "JSON.parse('{')"];
    compare(&scripts, true)
}

#[test]
fn a_value_crosses_in_both_directions() -> Result<()> {
    let mut engine = Engine::new()?;
    let mut half = JSValueUnion::default();
    half.set(JSValueUnion::float64, 0.5)?;
    let half = JSValue { u: half, tag: raw::JS_TAG_FLOAT64.into() };
    let name = engine.sandbox.copy_in_str("half")?;
    let global = engine.sandbox.raw().JS_GetGlobalObject(engine.context)?;
    let status =
        engine.sandbox.raw().JS_SetPropertyStr(engine.context, global, name.ptr(), half)?;
    assert_eq!(status, 1);

    let answer = engine.eval("half * 84 | 0")?;
    assert_eq!((answer.tag, answer.u.get(JSValueUnion::int32)?), (raw::JS_TAG_INT.into(), 42));
    Ok(())
}

/// The crate declares the first without its result, and the second with a `u32` for a pointer.
#[test]
fn the_functions_that_the_crate_declares_loosely_work() -> Result<()> {
    let mut engine = Engine::new()?;
    let (text, context) = (engine.eval("'4' + Math.max(1, 2)")?, engine.context);
    let (runtime, number) =
        (engine.sandbox.raw().JS_GetRuntime(context)?, engine.sandbox.alloc::<u32>(1)?);
    let references = text.u.get(JSValueUnion::ptr)?.cast::<i32>();
    let before = engine.sandbox.get(references)?;
    engine.sandbox.raw().JS_DupValueRT_real(runtime, text)?;
    assert_eq!(engine.sandbox.get(references)?, before + 1);
    assert_eq!(engine.sandbox.raw().JS_ToUint32_real(context, number.ptr().address(), text)?, 0);
    assert_eq!(engine.sandbox.get(number.ptr())?, 42);
    Ok(())
}
