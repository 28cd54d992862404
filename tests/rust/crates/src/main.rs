//! A program that knows nothing of wasmify. Its output must be the same with proxies as without.

use async_graphql_parser::types::Selection;
use base64::engine::{GeneralPurpose, general_purpose};
use base64::prelude::*;
use elf_rs::{Elf, ElfFile};
use globset::{Glob, GlobBuilder, GlobSetBuilder};

fn main() {
    matrices();
    encodings();
    documents();
    executable();
    globs();
    accessors();
    queries();
}

fn matrices() {
    let (input, mut output): (Vec<u32>, _) = ((0..600).collect(), vec![0; 600]);
    transpose::transpose(&input, &mut output, 20, 30);
    let mut floats = [1.5f64, 2.5, 3.5, 4.5, 5.5, 6.5];
    transpose::transpose_inplace(&mut floats, &mut [0.0; 3], 3, 2);
    println!("{:?} {floats:?}", &output[..8]);
}

fn encodings() {
    const UNPADDED: GeneralPurpose =
        GeneralPurpose::new(&base64::alphabet::URL_SAFE, general_purpose::NO_PAD);
    let data: Vec<u8> = (0..=255).cycle().take(5000).collect();
    let text = BASE64_STANDARD.encode(&data);
    println!(
        "{} {} {}",
        &text[..20],
        BASE64_STANDARD.decode(&text).unwrap() == data,
        UNPADDED.encode([251, 255])
    );
    let error = BASE64_STANDARD.decode("a$==").unwrap_err();
    println!("{error} {error:?} {}", base64::display::Base64Display::new(b"hi", &BASE64_STANDARD));
}

fn documents() {
    let text = r#"{"name": "short", "long": "a string that is too long to be stored inline", "n": [1, -2.5, 3e10], "o": {"t": true}}"#;
    let mut value = json::parse(text).unwrap();
    println!("{} {:?} {:?}", value["name"], value["long"].as_str(), value["n"][1].as_f64());
    println!(
        "{:?} {} {}",
        value["name"].as_str(),
        value["o"]["t"] == true,
        value["absent"].is_null()
    );
    value["o"]["new"] = json::object! { list: [1, "two", null] };
    value["n"].push(4).unwrap();
    for (_, member) in value["o"].entries_mut() {
        *member = json::array![member.take()];
    }
    let keys: Vec<_> =
        value.entries().map(|(key, member)| format!("{key}:{}", member.len())).collect();
    println!("{keys:?} {} {}", value.remove("name"), value.clone() == value);
    println!("{}\n{}\n{}", value.dump(), value.pretty(1), json::stringify(vec![1, 2]));
    println!("{}", json::parse("[1, }").unwrap_err());
}

fn executable() {
    let mut file = vec![0u8; 320];
    let mut put = |at: usize, bytes: &[u8]| file[at..][..bytes.len()].copy_from_slice(bytes);
    put(0, b"\x7fELF\x02\x01\x01");
    put(16, &[2, 0, 0x3e, 0, 1, 0, 0, 0, 0x10, 0x40]);
    put(32, &[64, 0, 0, 0, 0, 0, 0, 0, 128]);
    put(52, &[64, 0, 56, 0, 1, 0, 64, 0, 2, 0, 1]);
    put(64, &[1, 0, 0, 0, 5]);
    put(128, &[1, 0, 0, 0, 1, 0, 0, 0, 6]);
    put(152, &[44, 1, 0, 0, 0, 0, 0, 0, 4]);
    put(192, &[7, 0, 0, 0, 3]);
    put(216, &[0, 1, 0, 0, 0, 0, 0, 0, 17]);
    put(256, b"\0.text\0.shstrtab\0");
    put(300, b"code");
    let elf = Elf::from_bytes(&file).unwrap();
    println!("{:?} {:#x} {:?}", elf.elf_header(), elf.entry_point(), elf.elf_header().machine());
    elf.program_header_iter()
        .for_each(|header| println!("{:?} {:?}", header.ph_type(), header.flags()));
    elf.section_header_iter().for_each(|header| println!("{header:?}"));
    let content = elf.lookup_section(b".text").unwrap().content();
    println!("{content:?} {:?}", Elf::from_bytes(b"short").err());
}

/// A handle remembers what `len` has given, until it changes.
fn accessors() {
    let mut object = json::object::Object::new();
    for key in ["a", "b"] {
        println!("{} {} {}", object.len(), object.len(), object.is_empty());
        object.insert(key, 1.into());
    }
}

fn globs() {
    let mut builder = GlobSetBuilder::new();
    builder.add(Glob::new("*.rs").unwrap()).add("src/**/{a,b}.?".parse().unwrap());
    let set = builder.build().unwrap();
    println!(
        "{:?} {} {}",
        set.matches("src/x/a.c"),
        set.is_match(String::from("lib.rs")),
        set.len()
    );
    let glob =
        GlobBuilder::new("*.TXT").case_insensitive(true).literal_separator(true).build().unwrap();
    let matcher = glob.compile_matcher();
    println!(
        "{glob} {} {:?}",
        glob.regex(),
        ["a.txt", "d/a.txt"].map(|path| matcher.is_match(path))
    );
    let error = Glob::new("[z-a]").unwrap_err();
    println!("{error} {:?} {:?} {}", error.kind(), error.glob(), globset::escape("a*b"));
}

fn queries() {
    let query = r#"query Q($id: ID! = 4) { user(id: $id, at: {x: 1.5, y: [RED, "s", null]}) @skip(if: false) { name ...F } }
                   fragment F on User { age }"#;
    let document = async_graphql_parser::parse_query(query).unwrap();
    for (name, operation) in document.operations.iter() {
        println!(
            "{name:?} {} {}",
            operation.node.ty, operation.node.variable_definitions[0].node.var_type
        );
        if let Selection::Field(field) = &operation.node.selection_set.node.items[0].node {
            println!("{} {}", field.pos, field.node.get_argument("at").unwrap());
        }
    }
    println!("{document:?}");
    let error = async_graphql_parser::parse_query("{ a(").unwrap_err();
    println!("{error} {:?}", error.positions().collect::<Vec<_>>());
    println!("{:?}", async_graphql_parser::parse_schema("type T { f: [Int!] }").unwrap());
}
