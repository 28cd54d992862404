//! FreeType, on the font that the variable `FONT` names.

use std::fmt::Debug;

use freetype::face::{KerningMode, LoadFlag};
use freetype::outline::Curve;
use freetype::tt_os2::TrueTypeOS2Table;
use freetype::{
    Bitmap, Face, Library, Matrix, RenderMode, StrokerLineCap, StrokerLineJoin, Vector,
};

use crate::show;

pub fn path() -> String {
    std::env::var("FONT").expect("scripts/test-patch names a font")
}

pub fn run() {
    let (library, bytes) = (Library::init().unwrap(), std::fs::read(path()).unwrap());
    show("missing", library.new_face("missing.ttf", 0).err());
    show("cut", library.new_memory_face(bytes[..300].to_vec(), 0).err());
    show("faces", library.new_face(path(), -1).map(|it| it.num_faces()));
    let faces = [library.new_face(path(), 0).unwrap(), library.new_memory_face(bytes, 0).unwrap()];
    transform(&library, &faces[0]);
    // The faces keep their library.
    drop(library);
    for mut face in faces.clone() {
        describe(&mut face);
        for (size, flags) in [
            (9, LoadFlag::TARGET_MONO),
            (24, LoadFlag::DEFAULT),
            (40, LoadFlag::FORCE_AUTOHINT),
            (300, LoadFlag::TARGET_LCD),
        ] {
            face.set_pixel_sizes(0, size).unwrap();
            show("size", face.size_metrics().map(|it| (it.x_ppem, it.ascender, it.height)));
            show("glyphs", (0..120).map(|index| glyph(&face, index, flags)).collect::<Vec<_>>());
        }
        face.set_pixel_sizes(0, 16384).unwrap();
        show(
            "not rendered",
            face.load_char('W' as usize, LoadFlag::NO_HINTING)
                .map(|()| face.glyph().bitmap().rows()),
        );
        show("no glyph", face.load_glyph(1 << 20, LoadFlag::DEFAULT));
    }
}

fn describe(face: &mut Face) {
    show(
        "names",
        (face.family_name(), face.style_name(), face.postscript_name(), face.get_name_index("A")),
    );
    show(
        "facts",
        (
            face.num_glyphs(),
            face.em_size(),
            face.ascender(),
            face.has_kerning(),
            face.style_flags(),
        ),
    );
    show("characters", face.chars().collect::<Vec<_>>());
    show("kerning", face.get_kerning(36, 57, KerningMode::KerningUnscaled));
    show("OS/2", TrueTypeOS2Table::from_face(face).map(|it| (it.version(), it.us_weight_class())));
    for map in (0..face.num_charmaps()).rev().map(|at| face.get_charmap(at as isize)) {
        show(
            "map",
            (
                map.platform_id(),
                map.encoding(),
                face.set_charmap(&map),
                face.get_char_index('é' as usize),
            ),
        );
    }
}

fn pixels(bitmap: &Bitmap) -> impl Debug + use<> {
    (bitmap.width(), bitmap.rows(), bitmap.pitch(), bitmap.pixel_mode(), bitmap.buffer().to_vec())
}

fn points(curve: Curve) -> Vec<Vector> {
    match curve {
        Curve::Line(a) => vec![a],
        Curve::Bezier2(a, b) => vec![a, b],
        Curve::Bezier3(a, b, c) => vec![a, b, c],
    }
}

fn glyph(face: &Face, index: u32, flags: LoadFlag) -> impl Debug {
    face.load_glyph(index, flags).unwrap();
    let slot = face.glyph();
    let outline = slot.outline().filter(|_| slot.raw().outline.n_contours > 0);
    let curves = outline.map(|it| it.contours_iter().flatten().map(points).collect::<Vec<_>>());
    face.load_glyph(index, flags | LoadFlag::RENDER).unwrap();
    (curves, slot.advance(), slot.metrics(), slot.bitmap_top(), pixels(&slot.bitmap()))
}

fn transform(library: &Library, face: &Face) {
    let (matrix, delta) =
        (Matrix { xx: 60000, xy: 9000, yx: -9000, yy: 60000 }, Vector { x: 10, y: 99 });
    let stroker = library.new_stroker().unwrap();
    stroker.set(64, StrokerLineCap::Round, StrokerLineJoin::Round, 0);
    face.set_char_size(30 * 64, 0, 96, 96).unwrap();
    for letter in "Ag&".chars() {
        face.load_char(letter as usize, LoadFlag::NO_BITMAP).unwrap();
        let glyph = face.glyph().get_glyph().unwrap();
        face.glyph().render_glyph(RenderMode::Light).unwrap();
        show("slot", pixels(&face.glyph().bitmap()));
        glyph.transform(Some(matrix), Some(delta)).unwrap();
        for glyph in [
            glyph.stroke(&stroker).unwrap(),
            glyph.stroke_border(&stroker, true).unwrap(),
            glyph.clone(),
        ] {
            let bitmap = glyph.to_bitmap(RenderMode::Normal, None).unwrap().clone();
            show(
                "glyph",
                (glyph.get_cbox(0), glyph.advance_x(), bitmap.left(), pixels(&bitmap.bitmap())),
            );
        }
    }
}
