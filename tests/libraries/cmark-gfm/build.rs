use std::fs;
use std::path::PathBuf;

/// What CMake would generate.
const HEADERS: [(&str, &str); 4] = [
    ("config.h", "#include <stdbool.h>\n#define CMARK_ATTRIBUTE(x)\n#define CMARK_INLINE inline\n"),
    ("cmark-gfm_version.h", "#define CMARK_GFM_VERSION 0\n#define CMARK_GFM_VERSION_STRING \"\"\n"),
    ("cmark-gfm_export.h", "#define CMARK_GFM_EXPORT\n"),
    ("cmark-gfm-extensions_export.h", "#define CMARK_GFM_EXTENSIONS_EXPORT\n"),
];

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    let root = bundled_sources::folder("cmark-gfm-sys").join("cmark-gfm");
    let out = PathBuf::from(std::env::var_os("OUT_DIR").unwrap());
    for (name, text) in HEADERS {
        fs::write(out.join(name), text).unwrap();
    }
    let mut build = cc::Build::new();
    for folder in ["src", "extensions"].map(|name| root.join(name)) {
        let files = fs::read_dir(&folder).unwrap().map(|entry| entry.unwrap().path());
        let sources = files.filter(|file| file.extension().is_some_and(|it| it == "c"));
        build.files(sources.filter(|file| !file.ends_with("main.c"))).include(folder);
    }
    build.include(out).opt_level(0).warnings(false).compile("cmark-gfm");
}
