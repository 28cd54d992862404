use std::ptr::null;

use sys::ZSTD_cParameter::*;
use sys::*;

use crate::call;
use crate::trial::{Trial, digest, text};

const RESETS: [ZSTD_ResetDirective; 3] = [
    ZSTD_ResetDirective::ZSTD_reset_session_only,
    ZSTD_ResetDirective::ZSTD_reset_parameters,
    ZSTD_ResetDirective::ZSTD_reset_session_and_parameters,
];

struct Dictionary {
    bytes: Vec<u8>,
    packs: *mut ZSTD_CDict,
    unpacks: *mut ZSTD_DDict,
}

pub unsafe fn sequence(trial: &mut Trial) {
    let (bytes, level) = (trial.input(), trial.near(1, 5).min(6));
    let packs = ZSTD_createCDict(bytes.as_ptr().cast(), bytes.len(), level);
    let dictionary =
        Dictionary { packs, unpacks: ZSTD_createDDict(bytes.as_ptr().cast(), bytes.len()), bytes };
    call!(trial, ZSTD_getDictID_fromDDict(dictionary.unpacks));
    // Enough contexts share a dictionary for some to start from its template.
    for _ in 0..trial.pick(&[1, 2, 100]) {
        let (packer, unpacker) = (ZSTD_createCCtx(), ZSTD_createDCtx());
        for _ in 0..trial.random.u32(1..4) {
            let (plain, way) = (trial.input(), trial.random.u32(..6));
            let mut packed = pack(trial, packer, &plain, &dictionary, way);
            let whole = packed.clone();
            trial.damage(&mut packed);
            let (start, len) = (packed.as_ptr().cast(), packed.len());
            call!(trial, ZSTD_getFrameContentSize(start, len));
            call!(trial, ZSTD_findFrameCompressedSize(start, len));
            unpack(
                trial,
                unpacker,
                (&packed, packed.starts_with(&whole)),
                plain.len(),
                &dictionary,
                way,
            );
        }
        call!(trial, ZSTD_freeCCtx(packer));
        call!(trial, ZSTD_freeDCtx(unpacker));
    }
    call!(trial, ZSTD_freeCDict(dictionary.packs));
    call!(trial, ZSTD_freeDDict(dictionary.unpacks));
}

/// Logs a function that returns the size of its output, and gives that output.
unsafe fn wrote(trial: &mut Trial, function: &str, result: usize, mut room: Vec<u8>) -> Vec<u8> {
    room.truncate(if ZSTD_isError(result) == 0 { result } else { 0 });
    trial.log(function, (result, digest(&room), text(ZSTD_getErrorName(result))));
    room
}

unsafe fn pack(
    trial: &mut Trial,
    context: *mut ZSTD_CCtx,
    plain: &[u8],
    dictionary: &Dictionary,
    way: u32,
) -> Vec<u8> {
    let (start, len, words) = (plain.as_ptr().cast(), plain.len(), &dictionary.bytes);
    let set = |trial: &mut Trial| {
        let (parameter, low, high) = trial.pick(&[
            (ZSTD_c_compressionLevel, -3, 6),
            (ZSTD_c_windowLog, 10, 18),
            (ZSTD_c_checksumFlag, 0, 1),
            (ZSTD_c_contentSizeFlag, 0, 1),
            (ZSTD_c_minMatch, 3, 7),
        ]);
        let value = trial.near(low, high).min(if parameter == ZSTD_c_compressionLevel {
            high
        } else {
            200
        });
        call!(trial, ZSTD_CCtx_setParameter(context, parameter, value));
    };
    (0..trial.random.u32(..3)).for_each(|_| set(trial));
    match way {
        0 => call!(trial, ZSTD_CCtx_refCDict(context, dictionary.packs)),
        1 => call!(trial, ZSTD_CCtx_loadDictionary(context, words.as_ptr().cast(), words.len())),
        2 => call!(trial, ZSTD_CCtx_refPrefix(context, words.as_ptr().cast(), words.len())),
        3 => call!(trial, ZSTD_CCtx_reset(context, trial.pick(&RESETS))),
        _ => call!(trial, ZSTD_CCtx_refCDict(context, null())),
    };
    if trial.one_in(2) {
        let bound = call!(trial, ZSTD_compressBound(len));
        let mut room = trial.room(bound);
        let (to, size) = (room.as_mut_ptr().cast(), room.len());
        let result = match (way, trial.one_in(2)) {
            (0, true) => ZSTD_compress_usingCDict(context, to, size, start, len, dictionary.packs),
            (4, true) => ZSTD_compress(to, size, start, len, 2),
            _ => ZSTD_compress2(context, to, size, start, len),
        };
        let packed = wrote(trial, "ZSTD_compress", result, room);
        call!(trial, ZSTD_CCtx_reset(context, RESETS[0]));
        return packed;
    }
    if trial.one_in(4) {
        call!(trial, ZSTD_CCtx_setPledgedSrcSize(context, trial.pick(&[len, len, len + 1]) as u64));
    }
    let (mut output, mut input) = (Vec::new(), ZSTD_inBuffer { src: start, size: 0, pos: 0 });
    for _ in 0..trial.random.u32(..40) {
        let (more, mut room) = trial.step(len - input.size);
        let action = match (input.size == len, trial.one_in(6)) {
            (true, _) => ZSTD_EndDirective::ZSTD_e_end,
            (_, true) => ZSTD_EndDirective::ZSTD_e_flush,
            _ => ZSTD_EndDirective::ZSTD_e_continue,
        };
        input.size += more;
        let mut to = ZSTD_outBuffer { dst: room.as_mut_ptr().cast(), size: room.len(), pos: 0 };
        let result = ZSTD_compressStream2(context, &mut to, &mut input, action);
        trial.log("ZSTD_compressStream2", (result, input.pos, digest(&room[..to.pos])));
        output.extend(&room[..to.pos]);
        if ZSTD_isError(result) != 0 || result == 0 && action == ZSTD_EndDirective::ZSTD_e_end {
            break;
        }
        if trial.one_in(30) {
            set(trial);
        }
    }
    call!(trial, ZSTD_CCtx_reset(context, RESETS[0]));
    output
}

/// A damaged frame may decode to what the context's window held before, so only an intact one's
/// output is logged.
unsafe fn unpack(
    trial: &mut Trial,
    context: *mut ZSTD_DCtx,
    (packed, is_intact): (&[u8], bool),
    len: usize,
    dictionary: &Dictionary,
    way: u32,
) {
    let (start, words) = (packed.as_ptr().cast(), &dictionary.bytes);
    match way {
        0 => call!(trial, ZSTD_DCtx_refDDict(context, dictionary.unpacks)),
        1 => call!(trial, ZSTD_DCtx_loadDictionary(context, words.as_ptr().cast(), words.len())),
        2 => call!(trial, ZSTD_DCtx_refPrefix(context, words.as_ptr().cast(), words.len())),
        3 => call!(trial, ZSTD_DCtx_reset(context, trial.pick(&RESETS))),
        _ => call!(
            trial,
            ZSTD_DCtx_setParameter(
                context,
                ZSTD_dParameter::ZSTD_d_windowLogMax,
                trial.near(10, 24)
            )
        ),
    };
    if trial.one_in(2) {
        let mut room = trial.room(len);
        let (to, size) = (room.as_mut_ptr().cast(), room.len());
        let result = match (way, trial.one_in(2)) {
            (0, true) => ZSTD_decompress_usingDDict(
                context,
                to,
                size,
                start,
                packed.len(),
                dictionary.unpacks,
            ),
            (4, true) => ZSTD_decompress(to, size, start, packed.len()),
            _ => ZSTD_decompressDCtx(context, to, size, start, packed.len()),
        };
        wrote(trial, "ZSTD_decompress", result, if is_intact { room } else { Vec::new() });
    } else {
        let mut input = ZSTD_inBuffer { src: start, size: 0, pos: 0 };
        for _ in 0..trial.random.u32(..40) {
            let (more, mut room) = trial.step(packed.len() - input.size);
            input.size += more;
            // Of more input than this, a shim may consume less if it is in an uncompressed block.
            if packed.len() > len / 2 {
                input.size = input.size.min(input.pos + 4096);
            }
            let mut to = ZSTD_outBuffer { dst: room.as_mut_ptr().cast(), size: room.len(), pos: 0 };
            let result = ZSTD_decompressStream(context, &mut to, &mut input);
            trial.log(
                "ZSTD_decompressStream",
                (result, input.pos, to.pos, is_intact.then(|| digest(&room[..to.pos]))),
            );
            if ZSTD_isError(result) != 0 || input.pos == packed.len() && trial.one_in(2) {
                break;
            }
        }
    }
    call!(trial, ZSTD_DCtx_reset(context, RESETS[0]));
}
