use lzma_sandbox::{ErrorKind, Sandbox, raw};
use lzma_sys::*;

const TEXT: &[u8] = include_bytes!("../../../../Cargo.lock");

fn native_compress(data: &[u8], preset: u32) -> Vec<u8> {
    let (mut out, mut len) = (vec![0; data.len() + 1024], 0);
    // SAFETY: both arrays go with their lengths.
    let status = unsafe {
        let (from, to, room) = (data.as_ptr(), out.as_mut_ptr(), out.len());
        let (check, allocator) = (LZMA_CHECK_CRC64, std::ptr::null());
        lzma_easy_buffer_encode(preset, check, allocator, from, data.len(), to, &mut len, room)
    };
    assert_eq!(status, LZMA_OK);
    out[..len].to_vec()
}

#[test]
fn the_bytes_are_the_native_ones_both_ways() {
    for (data, preset) in [(TEXT, 0), (TEXT, 6), (&[], 1)] {
        let packed = native_compress(data, preset);
        assert_eq!(lzma_sandbox::compress(data, preset).unwrap(), packed);
        assert_eq!(lzma_sandbox::decompress(&packed, data.len()).unwrap(), data);
    }
    // SAFETY: the array goes with its length.
    let crc = unsafe { lzma_crc64(TEXT.as_ptr(), TEXT.len(), 0) };
    assert_eq!(lzma_sandbox::crc64(TEXT, 0).unwrap(), crc);
}

#[test]
fn bad_input_is_refused_and_the_sandbox_goes_on() {
    let (mut xz, packed) = (Sandbox::new().unwrap(), native_compress(TEXT, 1));
    let error = xz.decompress("this is not xz data", 99).unwrap_err();
    assert_eq!(error.to_string(), "lzma_code failed: LZMA_FORMAT_ERROR");
    assert_eq!(xz.decompress(&packed[..999], TEXT.len()).unwrap_err().kind(), ErrorKind::Library);
    assert_eq!(xz.decompress(&packed, TEXT.len() - 1).unwrap_err().kind(), ErrorKind::Limit);
    let twice = xz.decompress(&packed.repeat(2), TEXT.len() * 2).unwrap();
    assert_eq!(xz.view(&twice).unwrap(), TEXT.repeat(2));
}

#[test]
fn a_stream_is_encoded_in_steps() -> lzma_sandbox::Result<()> {
    let mut xz = Sandbox::new()?;
    let (encoder, room) = (xz.encoder(1, raw::LZMA_CHECK_CRC32)?, xz.alloc::<u8>(512)?);
    let (mut rest, mut packed) = (TEXT, Vec::new());
    loop {
        let step = xz.code(&encoder, rest, raw::LZMA_FINISH, &room)?;
        packed.extend(xz.view(room.slice(..step.written)?)?);
        rest = &rest[step.read..];
        if step.status == raw::LZMA_STREAM_END {
            break;
        }
    }
    assert_eq!(lzma_sandbox::decompress(&packed, TEXT.len())?, TEXT);
    Ok(())
}
