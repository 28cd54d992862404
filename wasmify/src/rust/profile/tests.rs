use super::*;

/// The checks of the member `app`, of `json` 0.12.4 and of any other dependency. Each is `a` for
/// assertions and `o` for overflow checks, or `-` in their place.
fn checks(name: &str, files: &[&str], observed: &str) -> String {
    let files = files.iter().map(|text| (Default::default(), text.parse().unwrap())).collect();
    let settings = CargoSettings { files, absent: Vec::new(), has_variables: false };
    let rustflags = settings.rustflags().unwrap();
    let mut profile = Profile::new(name, settings, ["app".to_owned()].into(), rustflags);
    let version = Version::new(0, 12, 4);
    profile.observe("app", &version, observed);
    let shown = [Some("app"), Some("json"), None].map(|name| {
        let checks = profile.effective(name.map(|name| (name, &version)));
        let marks = checks.by_key().into_iter().zip(['a', 'o']);
        marks.map(|((_, is_on), mark)| if is_on { mark } else { '-' }).collect::<String>()
    });
    shown.join(" ")
}

#[test]
fn a_named_package_comes_before_the_star_and_that_before_the_profile() {
    let manifest = "
        [profile.release]
        overflow-checks = true
        package.'json@0.12'.overflow-checks = true
        package.'json@0.11'.debug-assertions = false
        [profile.audit]
        inherits = 'release'
        package.'*' = { debug-assertions = true, overflow-checks = false }";
    assert_eq!(checks("dev", &[manifest], ""), "ao ao ao");
    assert_eq!(checks("bench", &[manifest], ""), "-o -o -o");
    assert_eq!(checks("audit", &[manifest], ""), "-o ao a-");
    let config = "profile.release.overflow-checks = false";
    assert_eq!(checks("release", &[config, manifest], ""), "-- -o --");
}

#[test]
fn flags_for_rustc_come_after_those_of_cargo() {
    for (name, config, expected) in [
        ("release", "build.rustflags = ['-C', 'debug-assertions']", "ao ao ao"),
        ("release", "build.rustflags = '-Coverflow_checks=y -Coverflow-checks=no'", "-- -- --"),
        ("dev", "build.rustflags = ['-O']", "-- -- --"),
        ("dev", "build.rustflags = ['-O']\nprofile.dev.opt-level = 1", "ao ao ao"),
        ("dev", "target.'cfg(all())'.rustflags = ['--codegen=overflow-checks=off']", "a- a- a-"),
        ("dev", "target.'cfg(any())'.rustflags = ['--codegen=overflow-checks=off']", "ao ao ao"),
    ] {
        assert_eq!(checks(name, &[config], ""), expected, "{config}");
    }
}

#[test]
fn a_build_script_speaks_for_the_profile_unless_it_has_settings_of_its_own() {
    for (manifest, expected) in [
        ("", "a- a- a-"),
        ("profile.dev.package.app.overflow-checks = false", "a- ao ao"),
        ("profile.dev.build-override.overflow-checks = false", "ao ao ao"),
    ] {
        assert_eq!(checks("dev", &[manifest], "true false"), expected, "{manifest}");
    }
}
