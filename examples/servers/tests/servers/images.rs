use crate::client::Server;

pub const PROGRAM: &str = env!("CARGO_BIN_EXE_images");

/// Both are 48 by 32 pixels, red on the left and blue on the right. The JPEG is progressive.
pub const PNG: &[u8] = include_bytes!("halves.png");
pub const JPEG: &[u8] = include_bytes!("halves.jpg");

pub fn webp() -> Vec<u8> {
    let (rgba, ..) = libpng_sandbox::decode_rgba(PNG, 1 << 20).unwrap();
    libwebp_sandbox::encode_lossless_rgba(&rgba, 48, 32, 48 * 4).unwrap()
}

/// A JPEG that claims 12,000 by 12,000 pixels, for which the decoder asks for over 400 MB.
pub fn greedy() -> Vec<u8> {
    let mut file = JPEG.to_vec();
    let frame = file.windows(2).position(|marker| marker == [0xff, 0xc2]).unwrap();
    file[frame + 5..][..4].copy_from_slice(&[0x2e, 0xe0, 0x2e, 0xe0]);
    file
}

#[test]
fn each_format_gives_a_thumbnail() {
    let server = Server::start(PROGRAM, &["--deadline", "20000"]);
    assert!(server.get("/").contains("type=\"file\""));
    for file in [PNG, JPEG, &webp()] {
        for (size, expected) in [(24, (24, 16)), (1000, (48, 32))] {
            let (status, thumbnail) = server.post(&format!("/thumbnail?size={size}"), file);
            assert_eq!(status, 200);
            let (rgb, width, height) = libwebp_sandbox::decode_rgb(&thumbnail, 1 << 20).unwrap();
            assert_eq!((width, height), expected);
            let strong = |pixel: &[u8]| pixel.iter().map(|part| *part > 128).collect::<Vec<_>>();
            assert_eq!(strong(&rgb[..3]), [true, false, false]);
            assert_eq!(strong(&rgb[rgb.len() - 3..]), [false, false, true]);
        }
    }
}

#[test]
fn a_bad_upload_spoils_only_its_own_request() {
    let (server, webp) = (Server::start(PROGRAM, &["--instances", "1"]), webp());
    let good = server.post("/thumbnail", JPEG);
    for (file, status) in [
        (&b""[..], 415),
        (b"GIF89a", 415),
        (&PNG[..PNG.len() / 2], 400),
        (&JPEG[..JPEG.len() / 2], 400),
        (&webp[..webp.len() / 2], 400),
        (&vec![0; (20 << 20) + 1], 413),
        (&greedy(), 422),
    ] {
        let (found, message) = server.post("/thumbnail", file);
        assert_eq!(found, status, "{}", String::from_utf8_lossy(&message));
        assert_eq!(server.post("/thumbnail", JPEG), good);
    }
    assert_eq!(server.post("/thumbnail?size=0", PNG).0, 400);
    assert_eq!((good.0, server.metric("sandbox_faults")), (200, 1));
}
