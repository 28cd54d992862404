//! Expressions that are defined for every value of their variables, and have no side effects.

use crate::code::Code;
use crate::random::Random;
use crate::record::Record;
use crate::scalar::Scalar;

/// Every template has its own outer brackets, or binds as tightly. `$0` and `$1` are the operands,
/// `$2` is their type, and `$3` is its unsigned twin.
const OPERATIONS: [(&str, &str); 20] = [
    ("(($2)(($3)$0 + ($3)$1))", "$0.wrapping_add($1)"),
    ("(($2)(($3)$0 - ($3)$1))", "$0.wrapping_sub($1)"),
    ("(($2)(($3)$0 * ($3)$1))", "$0.wrapping_mul($1)"),
    ("($0 ^ $1)", "($0 ^ $1)"),
    ("($0 | $1 >> 9)", "($0 | $1 >> 9)"),
    ("($0 & ~$1)", "($0 & !$1)"),
    // The divisor is neither 0 nor -1.
    ("($0 / (($1 >> 19 & ~1) | 2))", "($0 / (($1 >> 19 & !1) | 2))"),
    ("($0 % (($1 & ~1) | 2))", "($0 % (($1 & !1) | 2))"),
    ("($0 / 1000 + $1 % 7)", "($0 / 1000).wrapping_add($1 % 7)"),
    ("(($2)(($3)$0 << (($3)$1 % (8 * sizeof($2)))))", "$0.wrapping_shl($1 as u32)"),
    ("($0 >> (($3)$1 % (8 * sizeof($2))))", "$0.wrapping_shr($1 as u32)"),
    ("(($2)($0 < $1 ? 0x5555 : -3))", "((if $0 < $1 { 0x5555 } else { -3i32 }) as $2)"),
    (
        "(($2)((long)(int)$0 * (long)(short)$1))",
        "(($0 as i32 as c_long).wrapping_mul($1 as i16 as c_long) as $2)",
    ),
    (
        "(($2)((unsigned __int128)($3)$0 * ($3)$1 >> 64))",
        "(($0 as $3 as u128 * $1 as $3 as u128 >> 64) as $2)",
    ),
    (
        "(($2)(((unsigned __int128)($3)$0 * ($3)$1 + (1ul << 63)) >> 64))",
        "((($0 as $3 as u128 * $1 as $3 as u128 + (1 << 63)) >> 64) as $2)",
    ),
    (
        "(($2)((__int128)(long)$0 * (long)$1 >> 47))",
        "(($0 as c_long as i128 * $1 as c_long as i128 >> 47) as $2)",
    ),
    (
        "(($2)(((unsigned __int128)(size_t)$0 << 64) / ((size_t)$1 | 1)))",
        "(((($0 as usize as u128) << 64) / ($1 as usize | 1) as u128) as $2)",
    ),
    (
        "(($2)(__builtin_clzl($0 | 1) << 8 | __builtin_popcountl($1)))",
        "(((($0 | 1) as c_ulong).leading_zeros() << 8 | ($1 as c_ulong).count_ones()) as $2)",
    ),
    (
        "({ $2 left = $0, product; __builtin_mul_overflow(left, $1, &product) ? left : product; })",
        "({ let left = $0; left.checked_mul($1).unwrap_or(left) })",
    ),
    // C's usual conversions make this a signed sum only if a long is wider than an unsigned.
    (
        "(($2)(((long)(int)$0 + (unsigned)$1) / 3))",
        "((($0 as i32 as i64 + $1 as u32 as i64) / 3) as $2)",
    ),
];

pub struct Scope<'a> {
    pub random: &'a mut Random,
    pub records: &'a [Record],
    pub variables: Vec<(Code, Scalar)>,
    /// Each array's name and length. The elements are integers.
    pub arrays: Vec<(Code, usize)>,
}

impl Scope<'_> {
    /// An expression of exactly this type, with operations nested this deep at most.
    pub fn of_type(&mut self, ty: Scalar, depth: u32) -> Code {
        ty.of_integer(&self.integer(depth))
    }

    fn integer(&mut self, depth: u32) -> Code {
        let Some(depth) = depth.checked_sub(1) else { return self.leaf() };
        match self.random.below(14) {
            0 => self.variadic(depth),
            1 => self.printed(depth),
            2 => self.pointer_difference(depth),
            3 if !self.arrays.is_empty() => self.element(depth),
            4 => {
                let ty = *self.random.pick(&Scalar::all());
                ty.to_integer(&self.of_type(ty, depth))
            }
            _ => {
                let ty = *self.random.pick(&Scalar::ARITHMETIC);
                let (c, rust) = self.random.pick(&OPERATIONS);
                let (left, right) = (self.of_type(ty, depth), self.of_type(ty, depth));
                Code::fill(c, rust, &[&left, &right, &ty.name(), &ty.unsigned()])
            }
        }
    }

    fn leaf(&mut self) -> Code {
        let record = self.random.pick(self.records);
        let parts = [&Code::same(&record.name), &Code::same(self.random.pick(&record.fields))];
        match self.random.below(16) {
            0 => Code::fill("sizeof($0)", "size_of::<$0>()", &parts),
            1 => Code::fill("_Alignof($0)", "align_of::<$0>()", &parts),
            2 => Code::fill("offsetof($0, $1)", "offset_of!($0, $1)", &parts),
            3 | 4 => Code::fill("$0ULL", "$0u64", &[&Code::same(self.random.number().to_string())]),
            _ => {
                let (variable, ty) = self.random.pick(&self.variables);
                ty.to_integer(variable)
            }
        }
    }

    pub fn index(&mut self, len: usize, depth: u32) -> Code {
        let template = format!("($0 % {len})");
        Code::fill(&template, &template, &[&self.of_type(Scalar::Size, depth)])
    }

    fn element(&mut self, depth: u32) -> Code {
        let (array, len) = self.random.pick(&self.arrays).clone();
        Code::fill("$0[$1]", "$0[$1]", &[&array, &self.index(len, depth)])
    }

    /// The distance between two elements of an array of structs, in elements or in bytes.
    fn pointer_difference(&mut self, depth: u32) -> Code {
        let record = Code::same(&self.random.pick(self.records).name);
        let unit = if self.random.below(2) == 0 { record.clone() } else { Scalar::Byte.name() };
        Code::fill(
            "({ static $0 all[9]; ($1 *)(all + $2) - ($1 *)(all + $3); })",
            "({ let all = std::mem::MaybeUninit::<[$0; 9]>::uninit(); \
             let all = all.as_ptr().cast::<$0>(); \
             all.add($2).cast::<$1>().offset_from(all.add($3).cast()) })",
            &[&record, &unit, &self.index(9, depth), &self.index(9, depth)],
        )
    }

    /// Rust calls the variadic function of C too.
    fn variadic(&mut self, depth: u32) -> Code {
        let (mut kinds, mut args) = (String::new(), Vec::new());
        while args.len() < 3 {
            let ty = *self.random.pick(&Scalar::all());
            if let Some(letter) = ty.letter() {
                kinds.push(letter);
                args.push(self.of_type(ty, depth));
            }
        }
        let parts = [&Code::same(kinds), &Code::join(&args, ", ")];
        Code::fill(r#"hash_arguments("$0", $1)"#, r#"hash_arguments(c"$0".as_ptr(), $1)"#, &parts)
    }

    /// The hash of a text, from printf in C and from `format!` in Rust.
    fn printed(&mut self, depth: u32) -> Code {
        let (mut formats, mut args) = (Vec::new(), Vec::new());
        for _ in 0..2 {
            let ty = *self.random.pick(&Scalar::ARITHMETIC);
            let (length, decimal) = ty.printed();
            let (width, base) =
                (self.random.pick(&["", "12", "024"]), self.random.pick(&["", "", "x", "X", "o"]));
            let value = self.of_type(ty, depth);
            // printf takes only unsigned numbers in the other bases.
            let (conversion, ty) =
                if base.is_empty() { (decimal, ty.name()) } else { (*base, ty.unsigned()) };
            formats.push(Code::new(
                format!("%{width}{length}{conversion}"),
                format!("{{:{width}{base}}}"),
            ));
            args.push(Code::fill("($1)$0", "$0 as $1", &[&value, &ty]));
        }
        let parts = [&Code::join(&formats, "|"), &Code::join(&args, ", ")];
        Code::fill(r#"hash_printed("$0", $1)"#, r#"hash_text(&format!("$0", $1))"#, &parts)
    }
}
