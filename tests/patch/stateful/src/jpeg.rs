//! mozjpeg, whose errors unwind through the library.

use std::io::{BufReader, Read};
use std::panic::{UnwindSafe, catch_unwind};

use mozjpeg::{ALL_MARKERS, ColorSpace, CompInfoExt, Compress, Decompress, Marker};

use crate::show;

pub fn encode(
    space: ColorSpace,
    (width, height): (usize, usize),
    configure: fn(&mut Compress),
) -> Vec<u8> {
    let (mut random, mut encoder) = (fastrand::Rng::with_seed(18), Compress::new(space));
    let len = width * height * mozjpeg::ColorSpaceExt::num_components(&space);
    let pixels: Vec<_> = (0..len).map(|at| (at / 7 % 200) as u8 + random.u8(..50)).collect();
    encoder.set_size(width, height);
    configure(&mut encoder);
    let mut started = encoder.start_compress(Vec::new()).unwrap();
    started.write_marker(Marker::COM, b"a comment");
    started.write_marker(Marker::APP(5), &pixels[..len.min(40_000)]);
    started.write_scanlines(&pixels).unwrap();
    started.finish().unwrap()
}

pub fn decode(file: &[u8]) -> std::io::Result<Vec<u8>> {
    let mut started = Decompress::new_mem(file)?.rgb()?;
    let pixels = started.read_scanlines()?;
    started.finish().map(|()| pixels)
}

fn outcome<T>(work: impl FnOnce() -> T + UnwindSafe) -> Result<T, String> {
    catch_unwind(work).map_err(|message| *message.downcast().unwrap())
}

pub fn run() {
    let settings: [fn(&mut Compress); 5] = [
        |_| {},
        Compress::set_fastest_defaults,
        |it| it.set_quality(97.0),
        |it| it.set_optimize_scans(false),
        |it| it.components_mut()[0].v_samp_factor = 1,
    ];
    for space in [ColorSpace::JCS_RGB, ColorSpace::JCS_GRAYSCALE, ColorSpace::JCS_EXT_BGRA] {
        for (size, configure) in
            [(1, 1), (45, 30), (320, 241), (17, 33), (64, 64)].into_iter().zip(settings)
        {
            let file = encode(space, size, configure);
            show("file", &file);
            show("pixels", decode(&file));
            read_in_pieces(&file);
        }
    }
    let file = encode(ColorSpace::JCS_RGB, (64, 48), Compress::set_fastest_defaults);
    recode_planes(&file);
    let mut random = fastrand::Rng::with_seed(18);
    for _ in 0..40 {
        let mut damaged = file.clone();
        damaged.drain(random.usize(file.len() - 2500..file.len())..).for_each(drop);
        show("cut", outcome(|| decode(&damaged).map(|it| it.len())));
    }
    show("no JPEG", outcome(|| decode(b"GIF89a")));
    show(
        "no size",
        outcome(|| Compress::new(ColorSpace::JCS_RGB).start_compress(Vec::new()).is_ok()),
    );
    show(
        "full",
        outcome(|| {
            let (mut encoder, mut room) = (Compress::new(ColorSpace::JCS_GRAYSCALE), [0; 10]);
            encoder.set_size(1, 1);
            let mut started = encoder.start_compress(&mut room[..]).unwrap();
            started.write_scanlines(&[0]).unwrap();
            started.finish().is_ok()
        }),
    );
}

fn read_in_pieces(file: &[u8]) {
    for (capacity, markers) in [(1, ALL_MARKERS), (999, &[]), (1 << 20, &[])] {
        let reader = BufReader::with_capacity(capacity, file.chain(&b"a trailer"[..]));
        let mut decoder = Decompress::with_markers(markers).from_reader(reader).unwrap();
        show("markers", decoder.markers().map(|it| (it.marker, it.data)).collect::<Vec<_>>());
        decoder.scale(3);
        let (mut started, mut rest) = (decoder.rgba().unwrap(), String::new());
        let parts: Vec<_> =
            started.components().iter().map(|it| (it.sampling(), it.qtable())).collect();
        show("scaled", (started.width(), parts, started.read_scanlines::<[u8; 4]>().unwrap()));
        started.finish_into_inner().unwrap().read_to_string(&mut rest).unwrap();
        show("rest", rest);
    }
}

fn recode_planes(file: &[u8]) {
    let [mut luma, mut blue, mut red] = Default::default();
    let mut started = Decompress::new_mem(file).unwrap().raw().unwrap();
    started.read_raw_data(&mut [&mut luma, &mut blue, &mut red]);
    started.finish().unwrap();
    let mut encoder = Compress::new(ColorSpace::JCS_YCbCr);
    encoder.set_size(64, 48);
    encoder.set_raw_data_in(true);
    let mut started = encoder.start_compress(Vec::new()).unwrap();
    assert!(started.write_raw_data(&[&luma, &blue, &red]));
    show("planes", (started.finish().unwrap(), luma, blue, red));
}
