use std::ptr::{null, null_mut};

use sys::*;

use crate::call;
use crate::trial::{Trial, digest, text};

pub unsafe fn sequence(trial: &mut Trial) {
    let plain = trial.input();
    if trial.one_in(2) {
        return block(trial, &plain);
    }
    let mut packed = pack(trial, &plain);
    trial.damage(&mut packed);
    unpack(trial, &packed);
}

unsafe fn block(trial: &mut Trial, plain: &[u8]) {
    let (start, len) = (plain.as_ptr().cast(), plain.len() as i32);
    call!(trial, LZ4_compressBound(trial.pick(&[-1, i32::MAX])));
    let bound = call!(trial, LZ4_compressBound(len));
    let mut packed = trial.room(bound as usize);
    let (to, room) = (packed.as_mut_ptr().cast(), packed.len() as i32);
    let size = match trial.random.u32(..3) {
        0 => LZ4_compress_default(start, to, len, room),
        1 => LZ4_compress_fast(start, to, len, room, trial.near(1, 20)),
        _ => LZ4_compress_HC(start, to, len, room, trial.near(1, 9)),
    };
    packed.truncate(size as usize);
    trial.log("LZ4_compress", digest(&packed));
    let whole = packed.clone();
    trial.damage(&mut packed);
    let mut again = trial.room(plain.len());
    let size = LZ4_decompress_safe(
        packed.as_ptr().cast(),
        again.as_mut_ptr().cast(),
        packed.len() as _,
        again.len() as _,
    );
    // A damaged block may copy from where nothing has been written.
    trial.log(
        "LZ4_decompress_safe",
        (size, (packed == whole).then(|| digest(&again[..size.max(0) as usize]))),
    );
}

/// Logs a function of frames, and appends what it has written.
unsafe fn wrote(
    trial: &mut Trial,
    function: &str,
    result: usize,
    room: &[u8],
    output: &mut Vec<u8>,
) -> bool {
    let failed = LZ4F_isError(result) != 0;
    let made = &room[..if failed { 0 } else { result }];
    trial.log(function, (result, digest(made), text(LZ4F_getErrorName(result))));
    output.extend(made);
    !failed
}

unsafe fn pack(trial: &mut Trial, mut input: &[u8]) -> Vec<u8> {
    let (mut context, mut output) = (LZ4FCompressionContext(null_mut()), Vec::new());
    call!(trial, LZ4F_createCompressionContext(&mut context, LZ4F_VERSION));
    let mut settings: LZ4FPreferences = std::mem::zeroed();
    if trial.one_in(2) {
        settings.frame_info.block_mode = BlockMode::Independent;
    }
    if trial.one_in(2) {
        settings.frame_info.content_checksum_flag = ContentChecksum::ChecksumEnabled;
    }
    (settings.compression_level, settings.auto_flush) =
        (trial.random.u32(..6), trial.random.u32(..2));
    let settings = if trial.one_in(4) { null() } else { &raw const settings };
    let last = trial.random.u32(1..12);
    for turn in u32::from(trial.one_in(20))..=last {
        let len = if turn + 1 == last { input.len() } else { trial.step(input.len()).0 };
        let bound = call!(trial, LZ4F_compressBound(len, settings));
        let mut room = trial.room(bound + 32);
        let (to, size) = (room.as_mut_ptr(), room.len());
        let (function, result) = match turn {
            0 => ("LZ4F_compressBegin", LZ4F_compressBegin(context, to, size, settings)),
            _ if turn == last => ("LZ4F_compressEnd", LZ4F_compressEnd(context, to, size, null())),
            _ if trial.one_in(6) => ("LZ4F_flush", LZ4F_flush(context, to, size, null())),
            _ => {
                let piece = input.split_off(..len).unwrap();
                (
                    "LZ4F_compressUpdate",
                    LZ4F_compressUpdate(context, to, size, piece.as_ptr(), len, null()),
                )
            }
        };
        if !wrote(trial, function, result, &room, &mut output) {
            break;
        }
    }
    call!(trial, LZ4F_freeCompressionContext(context));
    output
}

unsafe fn unpack(trial: &mut Trial, mut input: &[u8]) {
    let mut context = LZ4FDecompressionContext(null_mut());
    call!(trial, LZ4F_createDecompressionContext(&mut context, LZ4F_VERSION));
    for turn in 0..trial.random.u32(..30) {
        let (mut len, mut room) = trial.step(input.len());
        let mut size = room.len();
        let result = if trial.one_in(if turn == 0 { 3 } else { 30 }) {
            let mut info: LZ4FFrameInfo = std::mem::zeroed();
            let result = LZ4F_getFrameInfo(context, &mut info, input.as_ptr(), &mut len);
            trial.log(
                "LZ4F_getFrameInfo",
                (result, len, info.block_size_id as u32, info.block_mode as u32),
            );
            result
        } else {
            let result = LZ4F_decompress(
                context,
                room.as_mut_ptr(),
                &mut size,
                input.as_ptr(),
                &mut len,
                null(),
            );
            trial.log("LZ4F_decompress", (result, len, digest(&room[..size])));
            result
        };
        input = &input[len..];
        if LZ4F_isError(result) != 0 {
            LZ4F_resetDecompressionContext(context);
        }
        if input.is_empty() && trial.one_in(3) {
            break;
        }
    }
    call!(trial, LZ4F_freeDecompressionContext(context));
}
