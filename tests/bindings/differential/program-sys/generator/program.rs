//! Functions, their declarations, and the list of them that the test reads.

use crate::code::Code;
use crate::expression::Scope;
use crate::random::Random;
use crate::record::Record;
use crate::scalar::Scalar;

const RECORDS: usize = 20;
const FUNCTIONS: usize = 60;
const STATEMENTS: usize = 5;
const DEPTH: u32 = 2;

#[derive(Default)]
pub struct Program {
    pub definitions: Code,
    /// The root of the crate.
    pub declarations: String,
    externs: String,
    /// The body of the macro `for_each_case`.
    cases: String,
}

pub fn generate(seed: u64) -> Program {
    let (mut random, mut program, mut records) = (Random(seed), Program::default(), Vec::new());
    for _ in 0..RECORDS {
        let record = Record::generate(&mut random, &records);
        program.definitions.c += &record.definition.c;
        program.declarations += &record.definition.rust;
        records.push(record);
    }
    let mut scope =
        Scope { random: &mut random, records: &records, variables: vec![], arrays: vec![] };
    records.iter().for_each(|record| program.add_record_functions(&mut scope, record));
    (0..FUNCTIONS).for_each(|index| program.add_scalar_function(&mut scope, index));
    program.declarations += &format!(
        "pub const SEED: u64 = {seed};\nunsafe extern \"C\" {{\n{}}}\n\
         #[macro_export]\nmacro_rules! for_each_case {{ ($case:ident) => {{\n{}}} }}\n",
        program.externs, program.cases
    );
    program
}

fn parameter(name: &str, ty: &Code) -> Code {
    Code::fill("$1 $0", "$0: $1", &[&Code::same(name), ty])
}

impl Program {
    /// Defines `c_NAME` in C and `rust_NAME` in Rust, and declares both in both.
    fn add(&mut self, name: &str, parameters: &[Code], result: &Code, body: &[Code]) {
        let (parameters, body) = (Code::join(parameters, ", "), Code::join(body, "\n    "));
        let parts = [&Code::same(name), &parameters, result, &body];
        let definition = Code::fill(
            "$2 rust_$0($1);\n$2 c_$0($1) {\n    $3\n}\n",
            "#[unsafe(no_mangle)]\n\
             unsafe extern \"C\" fn rust_$0($1) -> $2 { unsafe {\n    $3\n} }\n",
            &parts,
        );
        self.definitions.c += &definition.c;
        self.definitions.rust += &definition.rust;
        self.externs +=
            &Code::fill("", "pub fn c_$0($1) -> $2;\npub fn rust_$0($1) -> $2;\n", &parts).rust;
    }

    /// One function that takes and returns the struct by value, and one that has the other
    /// language's do so for each element of an array.
    fn add_record_functions(&mut self, scope: &mut Scope, record: &Record) {
        let (ty, name) = (Code::same(&record.name), record.name.to_lowercase());
        let leaves = record.leaves.iter().map(|(path, ty)| (Code::same(format!("old{path}")), *ty));
        scope.variables = leaves.chain([(Code::same("salt"), Scalar::Long)]).collect();
        scope.arrays.clear();
        let mut body = vec![Code::fill("$0 next = old;", "let mut next = old;", &[&ty])];
        for (path, leaf) in &record.leaves {
            // The old value takes part, so that a field which arrives wrong shows.
            let old = leaf.to_integer(&Code::same(format!("old{path}")));
            let parts = [&Scalar::LongLong.of_integer(&old), &scope.of_type(Scalar::LongLong, 1)];
            let value = leaf.of_integer(&Code::fill("($0 ^ $1)", "($0 ^ $1)", &parts));
            body.push(Code::fill("next$0 = $1;", "next$0 = $1;", &[&Code::same(path), &value]));
        }
        body.push(Code::same("return next;"));
        let parameters = [parameter("old", &ty), parameter("salt", &Scalar::Long.name())];
        self.add(&name, &parameters, &ty, &body);

        let pointer = Code::fill("$0 *", "*mut $0", &[&ty]);
        let parameters = [parameter("all", &pointer), parameter("len", &Scalar::Size.name())];
        let body = Code::fill(
            "for (size_t i = 0; i < len; i++) all[i] = rust_$0(all[i], -i);\n    \
             return len * sizeof *all;",
            "for i in 0..len { *all.add(i) = c_$0(*all.add(i), i.wrapping_neg() as c_long); }\n    \
             len * size_of::<$1>()",
            &[&Code::same(&name), &ty],
        );
        self.add(&format!("{name}_array"), &parameters, &Scalar::Size.name(), &[body]);

        let paths: String = record.leaves.iter().map(|(path, _)| format!("[{path}]")).collect();
        let functions = format!("c_{name} rust_{name}, c_{name}_array rust_{name}_array");
        self.cases += &format!("$case!(record {}, {functions}, {paths});\n", record.name);
    }

    /// A function of scalars, whose result depends on all of its variables.
    fn add_scalar_function(&mut self, scope: &mut Scope, index: usize) {
        let count = 1 + scope.random.below(9);
        let names: Vec<_> = (0..count).map(|index| format!("a{index}")).collect();
        scope.variables = names
            .iter()
            .map(|name| (Code::same(name), *scope.random.pick(&Scalar::all())))
            .collect();
        scope.arrays.clear();
        let parameters: Vec<_> =
            scope.variables.iter().map(|(name, ty)| parameter(&name.c, &ty.name())).collect();

        let mut body: Vec<_> = (0..STATEMENTS).map(|index| statement(scope, index)).collect();
        let mut hash = Code::new("0ULL", "0u64");
        for (variable, ty) in &scope.variables {
            let parts = [&hash, &ty.to_integer(variable)];
            hash =
                Code::fill("($0 * 31 + $1)", "$0.wrapping_mul(31).wrapping_add($1 as u64)", &parts);
        }
        body.push(Code::fill("uint64_t hash = $0;", "let hash = $0;", &[&hash]));
        // A narrow result still shows a difference in the upper half.
        let result = *scope.random.pick(&Scalar::ARITHMETIC);
        let folded = result.of_integer(&Code::same("(hash ^ hash >> 32)"));
        body.push(Code::fill("return $0;", "return $0;", &[&folded]));

        let name = format!("function{index}");
        self.add(&name, &parameters, &result.name(), &body);
        self.cases += &format!("$case!(function c_{name} rust_{name}, {});\n", names.join(" "));
    }
}

/// Declares a variable, or an array that a loop fills, and adds it to the scope.
fn statement(scope: &mut Scope, index: usize) -> Code {
    let (name, ty) = (Code::same(format!("v{index}")), *scope.random.pick(&Scalar::ARITHMETIC));
    if scope.random.below(4) > 0 {
        let value = scope.of_type(ty, DEPTH);
        scope.variables.push((name.clone(), ty));
        return Code::fill("$1 $0 = $2;", "let $0: $1 = $2;", &[&name, &ty.name(), &value]);
    }
    let len = 2 + scope.random.below(30);
    scope.variables.push((Code::same("i"), Scalar::Size));
    let value = scope.of_type(ty, DEPTH);
    scope.variables.pop();
    scope.arrays.push((name.clone(), len));
    let chosen = Code::fill("$0[$1]", "$0[$1]", &[&name, &scope.index(len, 0)]);
    scope.variables.push((chosen, ty));
    Code::fill(
        "$1 $0[$3]; for (size_t i = 0; i < $3; i++) $0[i] = $2;",
        "let mut $0: [$1; $3] = [0; $3]; for i in 0..$3usize { $0[i] = $2; }",
        &[&name, &ty.name(), &value, &Code::same(len.to_string())],
    )
}
