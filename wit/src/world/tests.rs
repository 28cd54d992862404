use std::fs;

use super::{Package, World};

fn read(text: impl AsRef<[u8]>) -> Result<Package, String> {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("a.wit"), text).unwrap();
    Package::read(folder.path())
}

fn world(items: &str) -> Result<World, String> {
    read(format!("package a:b;\nworld w {{\n{items}\n}}"))?.only_world().unwrap()
}

fn refusal(items: &str) -> String {
    world(items).err().expect("the world is refused")
}

#[test]
fn a_mistake_has_its_file_line_and_column() {
    for (items, place) in [("export f: func(x u8);", "3:18"), ("export f: func(x: nope);", "3:19")]
    {
        let message = refusal(items);
        assert!(message.contains(&format!("a.wit:{place}")), "{message}");
        assert!(!message.contains("failed to"), "{message}");
    }
}

#[test]
fn a_byte_order_mark_and_crlf_are_read() {
    let package = read("\u{feff}package a:b;\r\nworld w {\r\n/// Hi\r\nexport f: func();\r\n}\r\n");
    let files = package.unwrap().only_world().unwrap().unwrap().generate("");
    assert!(files.iter().any(|file| file.text.contains("/// Hi\n")));
}

#[test]
fn latin_1_and_utf_16_are_named_with_their_file() {
    for bytes in [&b"// caf\xe9\npackage a:b;"[..], b"\xff\xfep\0"] {
        let message = read(bytes).err().unwrap();
        assert!(message.contains("a.wit") && message.contains("not UTF-8"), "{message}");
    }
}

#[test]
fn what_cannot_be_bound_is_named() {
    let many = format!("tuple<{}>", ["u8"; 13].join(", "));
    for (ty, named) in [
        ("stream<u8>", "`stream`"),
        ("list<future<u8>>", "`future`"),
        ("error-context", "`error-context`"),
        ("map<u8, u8>", "`map`"),
        ("list<u8, 4>", "fixed length"),
        (&many, "more than 12"),
    ] {
        let message = refusal(&format!("export f: func(x: {ty});"));
        assert!(message.contains("a.wit:3:8: `f` uses") && message.contains(named), "{message}");
    }
    assert!(refusal("import f: async func(); export g: func();").contains("`f` uses `async`"));
    assert!(refusal("import f: func();").contains("exports no function"));
    assert!(read("package a:b;").err().unwrap().contains("has no world"));
}

#[test]
fn a_type_that_doubles_at_each_step_is_refused() {
    let types: String = (0..24).map(|n| format!("type t{} = tuple<t{n}, t{n}>;", n + 1)).collect();
    assert!(refusal(&format!("type t0 = u8; {types} export f: func();")).contains("split it"));
}

#[test]
fn functions_avoid_keywords_the_context_and_each_other() {
    let world = world(
        "export %type: func(); export view: func(); export run: func();
         export data: func() -> list<u8>; export data-buffer: func();
         export one: interface { run: func(); resource r { new: static func(); constructor(); } }",
    );
    let names: Vec<_> = world.unwrap().functions().map(|(_, rust)| rust).collect();
    let expected =
        ["R::new_function", "R::new", "one_run", "type_", "view_", "run", "data", "data_buffer"];
    assert_eq!(names.len(), expected.len());
    assert!(expected.iter().all(|name| names.iter().any(|found| found == name)), "{names:?}");
}

#[test]
fn the_module_says_which_of_several_worlds_it_implements() {
    let package =
        read("package a:b@1.0.0; world x { export f: func(); } world y { export g: func(); }");
    let package = package.unwrap();
    assert!(package.only_world().is_none());
    let section = "component-type:wit-bindgen:0.60.0:a:b@1.0.0:y:encoded world".to_owned();
    assert_eq!(package.world(&[section]).unwrap().name, "y");
    assert!(package.world(&[]).err().unwrap().contains("none of the worlds `x`, `y`"));
}
