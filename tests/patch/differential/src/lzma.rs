use std::ptr::{null, null_mut};

use sys::*;

use crate::trial::{Trial, digest};
use crate::{call, step};

pub unsafe fn sequence(trial: &mut Trial) {
    let mut options: lzma_options_lzma = std::mem::zeroed();
    call!(trial, lzma_lzma_preset(&mut options, 0));
    options.dict_size = 1 << trial.near(12, 16).min(20);
    (options.lc, options.pb) = (trial.near(0, 4) as u32, trial.near(0, 4) as u32);
    let first = if cfg!(feature = "lzma-5-4") {
        trial.pick(&[LZMA_FILTER_X86, 10])
    } else {
        LZMA_FILTER_X86
    };
    let mut filters = [
        lzma_filter { id: first, options: null_mut() },
        lzma_filter { id: LZMA_FILTER_LZMA2, options: (&raw mut options).cast() },
        lzma_filter { id: LZMA_VLI_UNKNOWN, options: null_mut() },
    ];
    let filters = filters[trial.pick(&[0, 1, 1, 1, 1, 1, 1, 2])..].as_mut_ptr();
    let check =
        trial.pick(&[LZMA_CHECK_NONE, LZMA_CHECK_CRC32, LZMA_CHECK_CRC64, LZMA_CHECK_SHA256, 3]);
    let (plain, format) = (trial.input(), trial.random.u32(..5));
    if format == 4 {
        return whole(trial, &plain, filters, check);
    }
    let mut stream: lzma_stream = std::mem::zeroed();
    match format {
        0 => call!(trial, lzma_alone_encoder(&mut stream, &options)),
        1 => call!(trial, lzma_raw_encoder(&mut stream, filters)),
        2 if trial.one_in(4) => {
            call!(trial, lzma_easy_encoder(&mut stream, trial.pick(&[0, 0, 10]), check))
        }
        _ => call!(trial, lzma_stream_encoder(&mut stream, filters, check)),
    };
    let mut packed = run(trial, &mut stream, &plain, true);
    if trial.one_in(2) {
        lzma_end(&mut stream);
    }
    trial.damage(&mut packed);
    let limit = trial.pick(&[u64::MAX, 1 << 26, 1 << 26, 1]).min(1 << 28);
    let flags = trial.pick(&[0, 0, LZMA_CONCATENATED, LZMA_TELL_ANY_CHECK, 1 << 20]);
    match format {
        0 => call!(trial, lzma_alone_decoder(&mut stream, limit)),
        1 => call!(trial, lzma_raw_decoder(&mut stream, filters)),
        2 => call!(trial, lzma_auto_decoder(&mut stream, limit, flags)),
        _ => call!(trial, lzma_stream_decoder(&mut stream, limit, flags)),
    };
    run(trial, &mut stream, &packed, false);
    lzma_end(&mut stream);
    #[cfg(feature = "lzma-5-4")]
    properties(trial);
}

unsafe fn run(
    trial: &mut Trial,
    stream: &mut lzma_stream,
    mut input: &[u8],
    encodes: bool,
) -> Vec<u8> {
    let (mut output, mut action, mut len) = (Vec::new(), LZMA_RUN, 0);
    for _ in 0..trial.random.u32(..50) {
        match trial.random.u32(..60) {
            0 => _ = call!(trial, lzma_memlimit_get(stream)),
            1 => _ = call!(trial, lzma_memlimit_set(stream, trial.pick(&[1, 1 << 26]))),
            _ => {}
        }
        let (new, mut room) = trial.step(input.len());
        // A flush must go on with the same input, which a few calls forget.
        if action == LZMA_RUN || trial.one_in(40) {
            let other =
                if encodes && trial.one_in(8) { trial.near(0, 4).max(0) as _ } else { LZMA_RUN };
            (action, len) = (if input.is_empty() { LZMA_FINISH } else { other }, new);
        }
        let result = step!(trial, stream, input[..len], room => output, lzma_code(stream, action), (stream.total_in, stream.total_out));
        len = stream.avail_in;
        if result != LZMA_OK
            && (action == LZMA_FINISH || result > LZMA_GET_CHECK)
            && !trial.one_in(4)
        {
            break;
        }
        action = if result == LZMA_OK { action } else { LZMA_RUN };
    }
    output
}

unsafe fn whole(trial: &mut Trial, plain: &[u8], filters: *mut lzma_filter, check: lzma_check) {
    let (start, len) = (plain.as_ptr(), plain.len());
    call!(trial, lzma_crc32(start, len, 1));
    call!(trial, lzma_crc64(start, len, 1));
    call!(trial, lzma_check_is_supported(check));
    // Sizes of memory depend on the CPU that the library is built for.
    trial.log("lzma_raw_decoder_memusage", lzma_raw_decoder_memusage(filters) == u64::MAX);
    let bound = call!(trial, lzma_stream_buffer_bound(len));
    let (mut packed, mut size) = (trial.room(3 * bound), 0);
    for _ in 0..3 {
        call!(
            trial,
            lzma_stream_buffer_encode(
                filters,
                check,
                null(),
                start,
                len,
                packed.as_mut_ptr(),
                &mut size,
                packed.len()
            )
        );
    }
    packed.truncate(size);
    trial.log("packed", digest(&packed));
    trial.damage(&mut packed);
    let (mut again, mut taken, mut made) = (trial.room(3 * len), 0, 0);
    for _ in 0..3 {
        let (mut limit, flags) =
            (trial.pick(&[1 << 26, 1 << 26, 1]), trial.pick(&[0, 0, 0, LZMA_CONCATENATED]));
        let result = lzma_stream_buffer_decode(
            &mut limit,
            flags,
            null(),
            packed.as_ptr(),
            &mut taken,
            packed.len(),
            again.as_mut_ptr(),
            &mut made,
            again.len(),
        );
        trial.log("lzma_stream_buffer_decode", (result, limit > 1, taken, digest(&again[..made])));
    }
}

#[cfg(feature = "lzma-5-4")]
unsafe fn properties(trial: &mut Trial) {
    let id = trial.pick(&[LZMA_FILTER_LZMA1, LZMA_FILTER_LZMA2, LZMA_FILTER_X86, 3, 99]);
    let bytes: Vec<u8> = (0..trial.pick(&[0, 1, 4, 5])).map(|_| trial.random.u8(..30)).collect();
    let mut filters = [id, LZMA_VLI_UNKNOWN].map(|id| lzma_filter { id, options: null_mut() });
    call!(trial, lzma_properties_decode(filters.as_mut_ptr(), null(), bytes.as_ptr(), bytes.len()));
    trial.log("options", filters[0].options.cast::<u32>().as_ref());
    if id != LZMA_FILTER_LZMA2 && !filters[0].options.is_null() {
        trial.log(
            "lzma_raw_decoder_memusage",
            lzma_raw_decoder_memusage(filters.as_ptr()) == u64::MAX,
        );
    }
    lzma_filters_free(filters.as_mut_ptr(), null());
    trial.log("lzma_filters_free", filters[0].options);
}
