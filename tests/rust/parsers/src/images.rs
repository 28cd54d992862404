use std::io::Cursor;

const SIDE: usize = 200;

fn pixels() -> Vec<u8> {
    (0..SIDE * SIDE * 3).map(|at| (at * at / 977 + at / 600) as u8).collect()
}

fn digest(bytes: &[u8]) -> u64 {
    bytes.iter().fold(0, |sum: u64, byte| sum.wrapping_mul(31).wrapping_add((*byte).into()))
}

#[cfg(feature = "png")]
pub fn png() {
    use std::io::Write;

    let (mut file, mut streamed) = (Vec::new(), Vec::new());
    let mut encoder = png::Encoder::new(&mut file, SIDE as u32, SIDE as u32);
    encoder.set_color(png::ColorType::Rgb);
    encoder.add_text_chunk("Title".into(), "Bands".into()).unwrap();
    encoder.write_header().unwrap().write_image_data(&pixels()).unwrap();

    let mut writer = png::Encoder::new(&mut streamed, 600, 200).write_header().unwrap();
    let mut stream = writer.stream_writer().unwrap();
    stream.write_all(&pixels()).unwrap();
    stream.finish().unwrap();
    writer.finish().unwrap();
    println!("{} {}", digest(&file), digest(&streamed));

    let mut decoder = png::Decoder::new(Cursor::new(&file));
    decoder.set_transformations(png::Transformations::EXPAND);
    let mut reader = decoder.read_info().unwrap();
    let mut frame = vec![0; reader.output_buffer_size().unwrap()];
    println!("{:?} {}", reader.next_frame(&mut frame).unwrap(), frame == pixels());
    let info = reader.info();
    println!("{} {:?} {:?}", info.width, info.color_type, info.uncompressed_latin1_text);

    let mut reader = png::Decoder::new(Cursor::new(streamed)).read_info().unwrap();
    let mut sum = 0;
    while let Some(row) = reader.next_row().unwrap() {
        sum ^= digest(row.data());
    }
    println!("{sum}");
    for bad in [&file[..40], &file[1..]] {
        println!(
            "{:?}",
            png::Decoder::new(Cursor::new(bad)).read_info().err().map(|it| it.to_string())
        );
    }
}

#[cfg(feature = "zune-jpeg")]
pub fn jpeg() {
    use zune_jpeg::JpegDecoder;
    use zune_jpeg::zune_core::bytestream::ZCursor;
    use zune_jpeg::zune_core::colorspace::ColorSpace;
    use zune_jpeg::zune_core::options::DecoderOptions;

    let (mut file, side) = (Vec::new(), SIDE as u16);
    let encoder = jpeg_encoder::Encoder::new(&mut file, 90);
    encoder.encode(&pixels(), side, side, jpeg_encoder::ColorType::Rgb).unwrap();

    let mut decoder = JpegDecoder::new(ZCursor::new(&file));
    decoder.decode_headers().unwrap();
    let info = decoder.info().unwrap();
    println!("{} {} {:?}", info.width, info.components, decoder.dimensions());
    println!("{}", digest(&decoder.decode().unwrap()));

    let options = DecoderOptions::default().jpeg_set_out_colorspace(ColorSpace::Luma);
    let mut grey = vec![0; SIDE * SIDE];
    JpegDecoder::new_with_options(Cursor::new(&file), options).decode_into(&mut grey).unwrap();
    println!("{}", digest(&grey));
    println!("{}", JpegDecoder::new(ZCursor::new(&file[..30])).decode().unwrap_err());
}
