use sys::*;

use crate::trial::Trial;
use crate::{call, step};

fn totals(it: &bz_stream) -> [u32; 4] {
    [it.total_in_lo32, it.total_in_hi32, it.total_out_lo32, it.total_out_hi32]
}

pub unsafe fn sequence(trial: &mut Trial) {
    let (plain, mut packed) = (trial.input(), Vec::new());
    let (mut stream, mut input) = (std::mem::zeroed::<bz_stream>(), &*plain);
    let (size, work) = (if trial.one_in(9) { trial.near(1, 9) } else { 1 }, trial.near(0, 250));
    call!(trial, BZ2_bzCompressInit(&mut stream, size, 0, work));
    let (mut action, mut len) = (BZ_RUN, 0);
    for _ in 0..trial.random.u32(..60) {
        let (new, mut room) = trial.step(input.len());
        // A flush must go on with the same input, which a few calls forget.
        if action == BZ_RUN || trial.one_in(30) {
            let other = if trial.one_in(8) { trial.near(0, 2) } else { BZ_RUN };
            (action, len) = (if input.is_empty() { BZ_FINISH } else { other }, new);
        }
        let result = step!(trial, stream, input[..len], room => packed, BZ2_bzCompress(&mut stream, action), totals(&stream));
        len = stream.avail_in as usize;
        match result {
            BZ_STREAM_END if !trial.one_in(5) => break,
            BZ_FLUSH_OK | BZ_FINISH_OK => {}
            _ => action = BZ_RUN,
        }
    }
    call!(trial, BZ2_bzCompressEnd(&mut stream));

    trial.damage(&mut packed);
    let (mut input, mut again) = (&*packed, Vec::new());
    let small = trial.near(0, 1);
    call!(trial, BZ2_bzDecompressInit(&mut stream, 0, small));
    for _ in 0..trial.random.u32(..60) {
        let (len, mut room) = trial.step(input.len());
        let result = step!(trial, stream, input[..len], room => again, BZ2_bzDecompress(&mut stream), totals(&stream));
        // After an error in the data, the library must not be called again.
        if result < 0 || input.is_empty() && trial.one_in(3) {
            break;
        }
    }
    for _ in 0..trial.pick(&[1, 1, 1, 2]) {
        call!(trial, BZ2_bzDecompressEnd(&mut stream));
    }
}
