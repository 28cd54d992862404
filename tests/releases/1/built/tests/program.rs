//! A user's program, which must go on compiling and giving these answers.

use std::time::Duration;

use sampler_sandbox::raw::point;
use sampler_sandbox::{ErrorKind, FaultKind, Limits, Result, Sandbox};

#[test]
fn it_works() -> Result<()> {
    assert_eq!(sampler_sandbox::repeat(b"ho", 2, 4)?, b"hoho");
    let limits = Limits::new().memory(8 << 20).deadline(Duration::from_secs(60));
    let pool = Sandbox::builder().limits(limits).pool(2)?;
    let mut sandbox = pool.get()?;

    let text = sandbox.repeat("la", 3, 64)?;
    assert_eq!(sandbox.view(&text)?, b"lalala");
    assert_eq!(sandbox.repeat(&text, 20, 64).unwrap_err().kind(), ErrorKind::Limit);
    assert_eq!(sandbox.shout("hey")?, "HEY");
    assert_eq!(sandbox.raw().point_scale(point { x: 1, y: 2.0 }, 2)?, point { x: 2, y: 4.0 });
    assert_eq!(sandbox.each(&[20, 22], |cx, (_, value)| cx.get(value))?, 42);
    let counter = sandbox.counter_new(None, "one")?;
    assert_eq!(sandbox.counter_add(&counter, 5)?, 5);

    let fault = sandbox.divide(1, 0).unwrap_err();
    assert_eq!(fault.fault().map(|it| it.kind()), Some(FaultKind::Arithmetic));
    assert_eq!(pool.get()?.divide(7, 2)?, (3, 1));
    Ok(())
}
