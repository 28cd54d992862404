use std::ptr::null_mut;

use sys::*;

use crate::call;
use crate::trial::{Trial, digest};

pub unsafe fn sequence(trial: &mut Trial) {
    let (width, height) = (trial.near(1, 20).max(0), trial.near(1, 12).max(0));
    let stride = 4 * width + trial.pick(&[0, 0, 8]);
    let mut pixels = trial.input();
    pixels.resize((stride * height) as usize + 4, 200);
    // With a negative stride, the first row is the last in memory.
    let (first, stride) = match trial.one_in(4) && height > 0 {
        true => (pixels.as_ptr().add((stride * (height - 1)) as usize), -stride),
        false => (pixels.as_ptr(), stride),
    };
    let mut file = match trial.one_in(2) {
        true => simply(trial, first, [width, height, stride]),
        false => with_picture(trial, first, [width, height, stride]),
    };
    for _ in 0..4 {
        trial.damage(&mut file);
        decode(trial, &file);
    }
}

unsafe fn simply(
    trial: &mut Trial,
    first: *const u8,
    [width, height, stride]: [i32; 3],
) -> Vec<u8> {
    let (mut start, quality) = (null_mut(), trial.near(0, 100) as f32);
    let len = match trial.random.u32(..12) {
        0 => WebPEncodeLosslessRGBA(first, width, height, stride, &mut start),
        1..4 => WebPEncodeBGRA(first, width, height, stride, quality, &mut start),
        _ => WebPEncodeRGB(first, width, height, stride, quality, &mut start),
    };
    let file = if len == 0 { Vec::new() } else { std::slice::from_raw_parts(start, len).to_vec() };
    trial.log("WebPEncode...", digest(&file));
    if len > 0 {
        WebPFree(start.cast());
    }
    file
}

unsafe fn with_picture(
    trial: &mut Trial,
    first: *const u8,
    [width, height, stride]: [i32; 3],
) -> Vec<u8> {
    let (mut config, mut picture) = (WebPConfig::new().unwrap(), WebPPicture::new().unwrap());
    (config.quality, config.method) = (trial.near(0, 100) as f32, trial.near(0, 4));
    (config.segments, config.lossless) = (trial.near(1, 4), trial.one_in(10).into());
    call!(trial, WebPValidateConfig(&config));
    (picture.width, picture.height, picture.use_argb) = (width, height, trial.one_in(3).into());
    trial.log("picture", (width, height, stride, picture.use_argb, config.lossless));
    let mut is_made = true;
    if picture.use_argb == 1
        && width.min(height) > 0
        && first.cast::<u32>().is_aligned()
        && trial.one_in(2)
    {
        (picture.argb, picture.argb_stride) = (first.cast_mut().cast(), stride / 4);
        // The lossless encoder cannot take a negative stride.
        (config.exact, config.lossless) = (1, config.lossless & i32::from(stride > 0));
    } else {
        is_made = call!(trial, WebPPictureImportRGBA(&mut picture, first, stride)) != 0;
    }
    if is_made {
        call!(trial, WebPPictureHasTransparency(&picture));
        match trial.random.u32(..8) {
            0 => {
                _ = call!(
                    trial,
                    WebPPictureRescale(&mut picture, trial.near(1, 9), trial.near(1, 9))
                )
            }
            1 => {
                _ = call!(
                    trial,
                    WebPPictureCrop(&mut picture, 2, 0, trial.near(1, 9), trial.near(1, 9))
                )
            }
            _ => {}
        }
    }
    let mut writer: WebPMemoryWriter = std::mem::zeroed();
    WebPMemoryWriterInit(&mut writer);
    picture.writer = Some(WebPMemoryWrite);
    picture.custom_ptr = (&raw mut writer).cast();
    let result = if is_made { WebPEncode(&config, &mut picture) } else { 0 };
    let file = if result == 0 {
        Vec::new()
    } else {
        std::slice::from_raw_parts(writer.mem, writer.size).to_vec()
    };
    trial.log(
        "WebPEncode",
        (result, digest(&file), picture.width, picture.height, picture.error_code),
    );
    WebPFree(writer.mem.cast());
    WebPPictureFree(&mut picture);
    file
}

unsafe fn decode(trial: &mut Trial, file: &[u8]) {
    let (start, len, mut width, mut height) = (file.as_ptr(), file.len(), 0, 0);
    let result = WebPGetInfo(start, len, &mut width, &mut height);
    trial.log("WebPGetInfo", (result != 0).then_some((width, height)));
    let mut features: WebPBitstreamFeatures = std::mem::zeroed();
    let status = WebPGetFeatures(start, len, &mut features);
    trial.log("WebPGetFeatures", (status, features.width, features.has_alpha, features.format));
    if result != 0 && width * height > 1 << 16 {
        return;
    }
    let (pixels, channels) = match trial.one_in(2) {
        true => (WebPDecodeRGB(start, len, &mut width, &mut height), 3),
        false => (WebPDecodeBGRA(start, len, &mut width, &mut height), 4),
    };
    let size = (width * height * channels) as usize;
    trial.log(
        "WebPDecode...",
        (!pixels.is_null()).then(|| digest(std::slice::from_raw_parts(pixels, size))),
    );
    WebPFree(pixels.cast());
}
