use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

const INPUTS: usize = 20_000;

#[test]
fn no_lie_breaks_a_wrapper() {
    static CAUGHT: AtomicUsize = AtomicUsize::new(0);
    wasmify_runtime::drop_in::on_failure(|_| _ = CAUGHT.fetch_add(1, Relaxed));
    let mut random = fastrand::Rng::with_seed(9);
    for _ in 0..INPUTS {
        let mut bytes = Vec::new();
        for _ in 0..random.usize(1..12) {
            // Most lies are close to the truth, since those pass a careless check.
            let value = if random.bool() { random.i32(-2..3) } else { random.i32(..) };
            bytes.extend([random.u8(..5), random.u8(..)].into_iter().chain(value.to_le_bytes()));
        }
        wasmify_fuzz_shims::exercise(random.u8(..), random.u8(..), &bytes);
    }
    assert!(CAUGHT.load(Relaxed) > INPUTS / 10, "only {CAUGHT:?} lies were caught");
}
