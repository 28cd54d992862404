//! The versions that a patched project locks, publishes and moves to.

use crate::project::{ADD_C, ADD_RS, NATIVE_ONLY, Project, assert_says, expect};

/// A program whose lock file has these versions.
fn locked_at(dependencies: &str, versions: &[(&str, &str)]) -> Project {
    let project = Project::program("versioned", dependencies, "fn main() {}");
    for (name, version) in versions {
        expect(0, project.cargo(&["update", name, "--precise", version]));
    }
    project
}

#[test]
fn a_locked_version_may_be_yanked() {
    let project = locked_at("libz-sys = '1'", &[("libz-sys", "1.1.17")]);
    let before = project.contents();
    assert_says(
        &project.succeeds(&["patch", "libz-sys", "--no-verify"]).stdout,
        &["1.1.17 is patched"],
    );
    project.succeeds(&["update"]);
    project.succeeds(&["check", "--no-verify"]);
    project.succeeds(&["patch", "--undo", "libz-sys"]);
    project.assert_holds(&before);
}

#[test]
fn the_consumers_of_a_library_choose_their_own_version() {
    let library = locked_at("lz4-sys = '1'", &[("lz4-sys", "1.11.0")]);
    library.write("src/lib.rs", "");
    library.succeeds(&["patch", "--no-verify"]);
    expect(0, library.cargo(&["update"]));
    assert_eq!(library.locked("lz4-sys"), ["1.11.0"]);

    let dependencies = format!("lz4-sys = '=1.11.1'\nversioned.path = {:?}", library.path(""));
    let consumer = Project::program("consumer", &dependencies, "fn main() {}");
    expect(0, consumer.cargo(&["generate-lockfile"]));

    // Format 1 has the pin among the normal dependencies.
    let manifest = library.read("Cargo.toml");
    library.write("Cargo.toml", &manifest.replace(".dev-dependencies]", ".dependencies]"));
    expect(101, consumer.cargo(&["generate-lockfile"]));
    library.succeeds(&["update"]);
    expect(0, consumer.cargo(&["generate-lockfile"]));
    library.succeeds(&["check", "--no-verify"]);
}

#[test]
fn the_users_wasmtime_only_moves_forward() {
    let ours = wasmify_runtime::__private::tool::WASMTIME_VERSION;
    let major = ours.split('.').next().unwrap();
    let dependencies = format!(
        "tiny-sys.path = 'tiny-sys'\nwasmtime = {{ version = '{major}', default-features = false }}"
    );
    let project = Project::program("embedding", &dependencies, "fn main() {}");
    project.sys_crate("tiny-sys", ADD_C, ADD_RS);
    expect(0, project.cargo(&["generate-lockfile"]));
    let newest = project.locked("wasmtime");
    project.succeeds(&["patch", "tiny-sys", "--no-verify"]);
    assert_eq!(project.locked("wasmtime"), newest);

    expect(0, project.cargo(&["update", "wasmtime", "--precise", ours]));
    expect(0, project.cargo(&["update"]));
    assert_eq!(project.locked("wasmtime"), newest);
    for command in [&["update"][..], &["check"], &["patch", "--undo", "tiny-sys"]] {
        project.succeeds(command);
        assert_eq!(project.locked("wasmtime"), newest, "{command:?}");
    }

    expect(0, project.cargo(&["update", "wasmtime", "--precise", &format!("{major}.0.0")]));
    project.succeeds(&["patch", "tiny-sys", "--no-verify"]);
    let moved = project.locked("wasmtime");
    project.succeeds(&["patch", "--undo", "tiny-sys"]);
    assert_eq!(project.locked("wasmtime"), moved);
}

#[test]
fn a_patched_crate_moves_with_its_wrapper_and_a_proxied_one_moves() {
    let versions = [("lz4", "1.27.0"), ("lz4-sys", "1.11.0"), ("hex", "0.4.2")];
    let project = locked_at("lz4 = '1'\nhex = '0.4'", &versions);
    project.write("wasmify.toml", &format!("{NATIVE_ONLY}[crates]\nhex = {{}}\n"));
    project.succeeds(&["patch", "--no-verify"]);
    project.succeeds(&["init", "--no-verify"]);
    project.fails(&["update", "libc"], &["neither patched nor proxied"]);

    let text = project.succeeds(&["update", "lz4-sys", "hex", "--no-verify"]).stdout;
    for (name, old) in versions {
        assert_says(&text, &[&format!("Updated {name} v{old} -> ")]);
        assert!(matches!(&project.locked(name)[..], [new] if new != old), "{name}");
    }
    project.succeeds(&["check", "--no-verify"]);
    let before = project.contents();
    assert_says(&project.succeeds(&["update", "lz4"]).stdout, &["has its newest version"]);
    project.assert_holds(&before);
}

#[test]
fn a_raised_requirement_is_followed() {
    let project = locked_at("lz4-sys = '=1.11.0'", &[]);
    project.succeeds(&["patch", "--no-verify"]);
    expect(0, project.cargo(&["update", "typeid", "--precise", "1.0.2"]));
    assert_says(&project.succeeds(&["update", "lz4-sys"]).stdout, &["rules it out"]);
    project.write("Cargo.toml", &project.read("Cargo.toml").replace("'=1.11.0'", "'=1.11.1'"));
    let text = project.succeeds(&["update", "lz4-sys", "--no-verify"]).stdout;
    assert_says(&text, &["Updated lz4-sys v1.11.0 -> v1.11.1"]);
    assert_eq!(project.locked("typeid"), ["1.0.2"]);
    project.succeeds(&["check", "--no-verify"]);
}
