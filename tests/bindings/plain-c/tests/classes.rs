//! C++ is called as C++ calls it. The library is built by its own CMakeLists.txt.

use zoo_sandbox::{Result, Sandbox, raw};

#[test]
fn a_virtual_call_runs_the_object_s_own_method() -> Result<()> {
    let mut zoo = Sandbox::new()?;
    let mut raw = zoo.raw();
    let duck = raw.zoo_Duck_new()?;
    let (animal, swimmer) = (raw.zoo_Duck_as_Animal(duck)?, raw.zoo_Duck_as_Swimmer(duck)?);
    assert_eq!((raw.zoo_Animal_legs(animal.cast())?, raw.zoo_Animal_speed(animal)?), (2, 30));
    assert_eq!(raw.zoo_Swimmer_depth(swimmer.cast())?, 3);
    let guarded = raw.zoo_Guarded_only()?;
    assert_eq!(raw.zoo_Guarded_kind(guarded.cast())?, 2);
    Ok(())
}

#[test]
fn objects_are_made_copied_and_destroyed() -> Result<()> {
    let mut zoo = Sandbox::new()?;
    let duck = zoo.zoo_duck_new_2("Della")?;
    let twin = zoo.raw().zoo_Duck_clone(duck)?;
    assert_eq!(zoo.zoo_alive()?, 2);
    let swimmer = zoo.raw().zoo_Duck_as_Swimmer(duck)?;
    zoo.raw().zoo_Swimmer_delete(swimmer)?;
    let animal = zoo.raw().zoo_Duck_as_Animal(twin)?;
    assert_eq!((zoo.zoo_animal_name_rs(animal)?, zoo.zoo_alive()?), ("Della".to_owned(), 1));
    zoo.raw().zoo_Animal_Animal_destructor(animal)?;
    assert_eq!(zoo.zoo_alive()?, 0);
    Ok(())
}

#[test]
fn a_class_is_passed_by_value() -> Result<()> {
    let mut zoo = Sandbox::new()?;
    assert_eq!(zoo.raw().zoo_next(raw::zoo_Tag { number: 4 })?.number, 5);
    assert_eq!(zoo.zoo_alive()?, 1);
    assert_eq!(zoo.raw().zoo_after_empty_rs(7)?, 7);

    let ledger = zoo.zoo_tally_rs(&[3, 5, 3])?;
    assert_eq!(
        [zoo.raw().zoo_count_of_rs(ledger, 3)?, zoo.raw().zoo_count_of_rs(ledger, 5)?],
        [2, 1]
    );
    let animal = zoo.raw().zoo_hatch_rs()?;
    assert_eq!((zoo.raw().zoo_race_rs(animal)?, zoo.zoo_alive()?), (30, 1));
    zoo.raw().zoo_hatch_rs_delete(animal)?;
    Ok(())
}

#[test]
fn strings_and_sequences_cross_as_rust_s_own() -> Result<()> {
    let mut zoo = Sandbox::new()?;
    assert_eq!(
        zoo.zoo_greet_rs("a name\0with more than twenty-two bytes")?,
        "Hello, a name\0with more than twenty-two bytes"
    );
    assert_eq!(zoo.zoo_initial_rs_bytes("é")?, [0xc3]);
    assert_eq!((zoo.zoo_initial_rs("")?, zoo.zoo_halves_rs(&[0; 0])?), (String::new(), vec![]));
    assert_eq!(zoo.zoo_halves_rs(&[1, 4])?, [0.5, 2.0]);
    assert_eq!(zoo.zoo_append_rs("ca", b't' as _)?, (true, "cat".to_owned()));
    assert_eq!(zoo.zoo_negate_rs(&[1, -2])?, [-1, 2]);
    Ok(())
}

#[test]
fn a_header_that_cmake_writes_is_bound() {
    assert_eq!(raw::ZOO_VERSION, c"2.7");
}
