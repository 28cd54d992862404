use std::ffi::{c_int, c_void};
use std::fmt::Debug;
use std::mem::MaybeUninit;

use sys::*;

use crate::trial::{Trial, digest, text};
use crate::{call, step};

const SIZE: c_int = size_of::<z_stream>() as c_int;

unsafe extern "C" {
    fn calloc(count: usize, size: usize) -> *mut c_void;
    fn free(block: *mut c_void);
}

/// zlib-ng's output depends on what its memory held before, so this gives it zeros.
unsafe extern "C" fn allocate(_: *mut c_void, count: u32, size: u32) -> *mut c_void {
    calloc(count as usize, size as usize)
}

unsafe extern "C" fn release(_: *mut c_void, block: *mut c_void) {
    free(block);
}

unsafe fn blank() -> Box<z_stream> {
    let mut stream = Box::new(MaybeUninit::<z_stream>::zeroed());
    (&raw mut (*stream.as_mut_ptr()).zalloc).write(allocate);
    (&raw mut (*stream.as_mut_ptr()).zfree).write(release);
    stream.assume_init()
}

unsafe fn fields(it: &z_stream) -> impl Debug + use<> {
    (it.total_in, it.total_out, it.adler, it.data_type, text(it.msg), it.state.is_null())
}

/// Logs a call on a stream that moves no cursor.
macro_rules! on {
    ($trial:ident, $function:ident($stream:ident $(, $argument:expr)*)) => {{
        let result = $function(&raw mut *$stream $(, $argument)*);
        $trial.log(stringify!($function), (result, fields(&$stream)));
        result
    }};
}

pub unsafe fn sequence(trial: &mut Trial) {
    let (plain, dictionary) = (trial.input(), trial.input());
    if trial.one_in(5) {
        return whole(trial, &plain);
    }
    let bits = trial.near(9, 15);
    let bits = trial.pick(&[bits, bits, -bits, bits + 16]);
    let mut packed = pack(trial, &plain, bits, &dictionary);
    trial.damage(&mut packed);
    let bits = trial.pick(&[bits, bits, bits, 47]);
    unpack(trial, &packed, bits, &dictionary);
}

unsafe fn whole(trial: &mut Trial, plain: &[u8]) {
    let (start, len) = (plain.as_ptr(), plain.len());
    let sums = (call!(trial, crc32(7, start, len as _)), call!(trial, adler32(1, start, len as _)));
    call!(trial, crc32(7, std::ptr::null(), 0));
    call!(trial, crc32_combine(sums.0, 5, len as _));
    call!(trial, adler32_combine(sums.1, 5, len as _));
    let bound = call!(trial, compressBound(len as _));
    let mut packed = trial.room(bound as usize);
    let (mut size, level) = (packed.len() as _, trial.near(-1, 9));
    if call!(trial, compress2(packed.as_mut_ptr(), &mut size, start, len as _, level)) == Z_OK {
        packed.truncate(size as usize);
        trial.damage(&mut packed);
        let mut again = trial.room(len);
        size = again.len() as _;
        let result = uncompress(again.as_mut_ptr(), &mut size, packed.as_ptr(), packed.len() as _);
        trial.log("uncompress", (result, digest(&packed), digest(&again[..size as usize])));
    }
}

unsafe fn pack(trial: &mut Trial, mut input: &[u8], bits: c_int, dictionary: &[u8]) -> Vec<u8> {
    let (mut stream, mut output) = (blank(), Vec::new());
    let (level, memory, strategy) = (trial.near(-1, 9), trial.near(1, 9), trial.near(0, 4));
    let version = zlibVersion();
    if on!(trial, deflateInit2_(stream, level, Z_DEFLATED, bits, memory, strategy, version, SIZE))
        != Z_OK
    {
        return output;
    }
    for turn in 0..trial.random.u32(..40) {
        let (len, mut room) = trial.step(input.len());
        match trial.random.u32(..if turn == 0 { 8 } else { 60 }) {
            0 => {
                _ = on!(
                    trial,
                    deflateSetDictionary(stream, dictionary.as_ptr(), dictionary.len() as _)
                )
            }
            1 => _ = on!(trial, deflateBound(stream, input.len() as _)),
            2 => _ = on!(trial, deflateTune(stream, 4, 8, 16, trial.random.i32(4..64))),
            3 => {
                on!(trial, deflateReset(stream));
                output.clear();
            }
            4 => {
                let mut copy = blank();
                on!(trial, deflateCopy(copy, &raw mut *stream));
                on!(trial, deflateEnd(stream));
                stream = copy;
            }
            5 => {
                let (level, strategy) = (trial.near(-1, 9), trial.near(0, 4));
                step!(trial, stream, input[..len], room => output, deflateParams(&mut *stream, level, strategy), fields(&stream));
            }
            _ => {
                let flush = if trial.one_in(5) { trial.near(0, 5) } else { Z_NO_FLUSH };
                let flush = if input.is_empty() { Z_FINISH } else { flush };
                if step!(trial, stream, input[..len], room => output, deflate(&mut *stream, flush), fields(&stream))
                    == Z_STREAM_END
                {
                    break;
                }
            }
        }
    }
    on!(trial, deflateEnd(stream));
    if trial.one_in(8) {
        on!(trial, deflateEnd(stream));
        on!(trial, deflateReset(stream));
    }
    output
}

unsafe fn unpack(trial: &mut Trial, mut input: &[u8], bits: c_int, dictionary: &[u8]) {
    let (mut stream, mut output) = (blank(), Vec::new());
    if on!(trial, inflateInit2_(stream, bits, zlibVersion(), SIZE)) != Z_OK {
        return;
    }
    let mut last = Z_OK;
    for _ in 0..trial.random.u32(..40) {
        let (len, mut room) = trial.step(input.len());
        last = match if last == Z_NEED_DICT { 0 } else { trial.random.u32(..70) } {
            0 => {
                on!(trial, inflateSetDictionary(stream, dictionary.as_ptr(), dictionary.len() as _))
            }
            1 => on!(trial, inflateMark(stream)).min(0) as c_int,
            2 => on!(trial, inflateReset(stream)),
            3 => on!(trial, inflateReset2(stream, trial.near(8, 15))),
            4 => on!(trial, inflatePrime(stream, trial.near(0, 16), 1)),
            5 => {
                step!(trial, stream, input[..len], room => output, inflateSync(&mut *stream), fields(&stream))
            }
            6 => {
                let mut copy = blank();
                on!(trial, inflateCopy(copy, &raw mut *stream));
                let mut old = std::mem::replace(&mut stream, copy);
                on!(trial, inflateEnd(old))
            }
            _ => {
                let flush = if trial.one_in(4) { trial.near(0, 6) } else { Z_NO_FLUSH };
                step!(trial, stream, input[..len], room => output, inflate(&mut *stream, flush), fields(&stream))
            }
        };
        if last != Z_OK && last != Z_NEED_DICT && input.is_empty() && trial.one_in(2) {
            break;
        }
    }
    on!(trial, inflateEnd(stream));
}
