fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    let lib = bundled_sources::folder("expat-sys").join("expat/lib");
    let mut build = cc::Build::new();
    for name in ["HAVE_MEMMOVE", "XML_DTD", "XML_NS"] {
        build.define(name, None);
    }
    build.files(["xmlparse.c", "xmlrole.c", "xmltok.c"].map(|file| lib.join(file)));
    build.define("BYTEORDER", "1234").opt_level(0).warnings(false).compile("expat");
}
