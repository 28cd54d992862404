//! The lowered module beside the 64-bit one, both on Wasmtime.

use fastrand::Rng;
use wasmify_runtime::__private::tool;
use wasmtime::{Engine, Instance, Store};

use super::code::SHORT_OFFSET;
use super::{PAGE, lower};
use crate::rewrite::sections;

const ORIGIN: u64 = tool::ORIGIN as u64;
const END: u64 = ORIGIN + 4 * PAGE;
/// From here on, every access is exact.
const START: u64 = ORIGIN + SHORT_OFFSET;

/// Each access. `@` stands for the address and `#` for the offset.
fn accesses() -> Vec<String> {
    let folded = |vector: String| format!("(call $fold {vector})");
    let mut all = Vec::new();
    for part in ["", "8_s", "8_u", "16_s", "16_u", "32_s", "32_u"] {
        all.push(format!("(i64.load{part} # @)"));
        if !part.starts_with("32") {
            all.push(format!("(i64.extend_i32_s (i32.load{part} # @))"));
        }
    }
    all.push("(i64.reinterpret_f64 (f64.load # @))".into());
    all.push("(i64.extend_i32_u (i32.reinterpret_f32 (f32.load # @)))".into());
    let parts = "8x8_s 8x8_u 16x4_s 16x4_u 32x2_s 32x2_u 8_splat 16_splat 32_splat 64_splat 32_zero 64_zero";
    all.extend(parts.split(' ').chain([""]).map(|it| folded(format!("(v128.load{it} # @)"))));
    // A value comes from simple instructions, from a call, from a load, or from a block.
    let values = [
        "(local.get $b)",
        "(call $fold (i64x2.splat (local.get $b)))",
        "(select (i64.load (i64.const 0x1002000)) (i64.add (local.get $b) (i64.const 8)) (i32.wrap_i64 (local.get $n)))",
        "(block (result i64) (local.tee $a (local.get $b)))",
    ];
    for value in values {
        let (narrow, vector) =
            (format!("(i32.wrap_i64 {value})"), format!("(i64x2.splat {value})"));
        let mut stores = vec![
            format!("(f32.store # @ (f32.reinterpret_i32 {narrow}))"),
            format!("(f64.store # @ (f64.reinterpret_i64 {value}))"),
            format!("(v128.store # @ {vector})"),
        ];
        stores.extend(["", "8", "16"].map(|it| format!("(i32.store{it} # @ {narrow})")));
        stores.extend(["", "8", "16", "32"].map(|it| format!("(i64.store{it} # @ {value})")));
        for bits in [8, 16, 32, 64] {
            stores.push(format!("(v128.store{bits}_lane # 1 @ {vector})"));
            all.push(folded(format!("(v128.load{bits}_lane # 1 @ {vector})")));
        }
        all.extend(stores.into_iter().map(|store| store + " (i64.const 0)"));
    }
    all
}

struct Guest(Store<()>, Instance);

impl Guest {
    fn call(&mut self, function: usize, args: (u64, u64, u64)) -> Option<u64> {
        let function = self.1.get_typed_func(&mut self.0, &function.to_string()).unwrap();
        function.call(&mut self.0, args).ok()
    }

    fn memory(&mut self) -> &[u8] {
        self.1.get_memory(&mut self.0, "memory").unwrap().data(&self.0)
    }
}

/// A 64-bit module with a function of `$a`, `$b` and `$n` for each body, and its lowered twin.
fn twins(bodies: &[String]) -> [Guest; 2] {
    let function = |(index, body)| {
        format!(
            r#"(func (export "{index}") (param $a i64) (param $b i64) (param $n i64) (result i64) {body})"#
        )
    };
    let wide = wat::parse_str(format!(
        r#"(module (memory (export "memory") i64 {pages} {most}) (data (i64.const {START}) "some data")
             (table i64 3 funcref) (elem (i64.const 1) func $double $fold)
             (func $double (param i64) (result i64) (i64.shl (local.get 0) (i64.const 1)))
             (func $fold (param v128) (result i64)
               (i64.sub (i64x2.extract_lane 0 (local.get 0)) (call $double (i64x2.extract_lane 1 (local.get 0)))))
             {functions})"#,
        pages = END / PAGE,
        most = END / PAGE + 8,
        functions = bodies.iter().enumerate().map(function).collect::<String>(),
    ));
    let mut module = sections::parse(wide.as_ref().unwrap()).unwrap();
    lower(&mut module).unwrap();
    let lowered = module.emit_wasm();
    sections::validate(&lowered).unwrap();
    [wide.unwrap(), lowered].map(|wasm| {
        let mut store = Store::new(&Engine::default(), ());
        let module = wasmtime::Module::new(store.engine(), wasm).unwrap();
        let instance = Instance::new(&mut store, &module, &[]).unwrap();
        Guest(store, instance)
    })
}

/// An address near one where something changes, from [`START`] to under 4 GiB.
fn address(random: &mut Rng) -> u64 {
    let near = [START + 64, START + PAGE, END, END, 1 << 31, (1 << 32) - 128];
    random.choice(near).unwrap() + random.u64(..128) - 64
}

fn assert_same_memory([wide, lowered]: &mut [Guest; 2]) {
    assert!(wide.memory()[ORIGIN as usize..] == *lowered.memory(), "the memories differ");
}

#[test]
fn every_access_agrees_with_the_64_bit_module() {
    let mut random = Rng::with_seed(15);
    let (mut bodies, mut constants) = (Vec::new(), Vec::new());
    for access in accesses().iter().flat_map(|access| [access; 3]) {
        let offset = random.choice([0, 8, SHORT_OFFSET - 1, SHORT_OFFSET, ORIGIN, START]).unwrap();
        let added = random.choice([0, 0, 16, -16, 5000, ORIGIN as i64]).unwrap();
        let base = format!("(i64.add (local.get $a) (i64.const {added}))");
        let base = if added == 0 { "(local.get $a)" } else { &base };
        bodies.push(access.replace('#', &format!("offset={offset}")).replace('@', base));
        constants.push(offset.wrapping_add_signed(added));
    }
    let (mut guests, mut traps) = (twins(&bodies), 0);
    for (function, constant) in constants.iter().enumerate().cycle().take(20 * bodies.len()) {
        let (target, value) = (address(&mut random), random.u64(..));
        let args = (target.wrapping_sub(*constant), value, random.u64(..2));
        let [wide, lowered] = guests.each_mut().map(|guest| guest.call(function, args));
        assert_eq!(wide, lowered, "{} at {target:#x}", bodies[function]);
        traps += usize::from(wide.is_none());

        let near_null = random.choice([0, 8, 4096, ORIGIN / 2, ORIGIN - 16]).unwrap();
        let args = (near_null.wrapping_sub(*constant), value, 0);
        assert_eq!(guests[1].call(function, args), None, "{} at {near_null:#x}", bodies[function]);
    }
    assert!((5 * bodies.len()..15 * bodies.len()).contains(&traps), "{traps} traps");
    assert_same_memory(&mut guests);
}

#[test]
fn bulk_operations_agree_and_no_length_wraps() {
    let lengths = ["(local.get $n)", "(i64.const 0)", "(i64.const 24)", "(i64.const 0x100000010)"];
    let bodies = lengths.map(|length| {
        ["copy (local.get $a) (local.get $b)", "fill (local.get $a) (i32.wrap_i64 (local.get $b))"]
            .map(|operation| format!("(memory.{operation} {length}) (i64.const 0)"))
    });
    let (mut random, mut guests) = (Rng::with_seed(15), twins(bodies.as_flattened()));
    for function in (0..2 * lengths.len()).cycle().take(4000) {
        let length = random.choice([1, 40, PAGE, 1 << 32, (1 << 32) + 8, u64::MAX]).unwrap();
        let args = (address(&mut random), address(&mut random), length);
        let [wide, lowered] = guests.each_mut().map(|guest| guest.call(function, args));
        // An empty range touches nothing, wherever it is.
        let expected = if lengths[function / 2] == "(i64.const 0)" { Some(0) } else { wide };
        assert_eq!(lowered, expected, "{function} of {args:#x?}");
    }
    assert_same_memory(&mut guests);
    for function in 0..2 {
        assert_eq!(guests[1].call(function, (0, 1, 0)), Some(0));
        assert_eq!(guests[1].call(function, (0, START, 1)), None);
    }
    assert_eq!(guests[1].call(0, (START, 0, 1)), None);
}

#[test]
fn growth_and_indirect_calls_agree() {
    let bodies = [
        "(memory.grow (local.get $a))",
        "(memory.size)",
        "(call_indirect (param i64) (result i64) (local.get $b) (local.get $a))",
        "(return_call_indirect (param i64) (result i64) (local.get $b) (local.get $a))",
    ];
    let mut guests = twins(&bodies.map(String::from));
    let pages = [0, 1, 1 << 32, (1 << 32) + 1, u64::MAX, 8, 7, 1].map(|pages| [(0, pages), (1, 0)]);
    let entries = [0, 1, 2, 3, 1 << 31].map(|entry| [(2, entry), (3, entry)]);
    for (function, first) in [pages.concat(), entries.concat()].concat() {
        let [wide, lowered] = guests.each_mut().map(|guest| guest.call(function, (first, 21, 0)));
        assert_eq!(wide, lowered, "{} of {first:#x}", bodies[function]);
    }
    assert_eq!(guests[1].call(1, (0, 0, 0)), Some(END / PAGE + 8));
    assert_eq!(guests[1].call(2, (1, 21, 0)), Some(42));
}

#[test]
fn what_has_no_lowering_is_refused() {
    let refusal = |items: &str| {
        let wasm = wat::parse_str(format!("(module {items})")).unwrap();
        lower(&mut sections::parse(&wasm).unwrap()).unwrap_err().to_string()
    };
    assert!(refusal("(memory 300)").contains("32-bit pointers"));
    assert!(refusal("(memory i64 70000)").contains("4 GiB"));
    assert!(refusal(r#"(memory i64 300) (data (i64.const 8) "x")"#).contains("outside its memory"));
    let tables = "(memory i64 300) (table i64 1 funcref) (func (drop (table.size)))";
    assert!(refusal(tables).contains("an instruction on tables"));
}
