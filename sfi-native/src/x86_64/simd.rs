//! The SIMD instructions that have an x86 instruction, but no operation in LLVM's own terms.

use crate::ir::{Ir, Ty, Value, value};

/// The same float in a register, of which LLVM knows nothing. It takes no instruction.
pub fn unknown(ir: &mut Ir, ty: Ty, float: Value) -> Value {
    value!(ir, r#"call {ty} asm "", "=x,0"({ty} {float}) memory(none) nounwind willreturn"#)
}

/// `i8x16.swizzle`. `pshufb` gives 0 where the top bit of an index is set.
pub fn swizzle(ir: &mut Ir, bytes: Value, indices: Value) -> Value {
    let marked =
        value!(ir, "call <16 x i8> @llvm.uadd.sat(<16 x i8> {indices}, <16 x i8> splat (i8 112))");
    value!(ir, "call <16 x i8> @llvm.x86.ssse3.pshuf.b.128(<16 x i8> {bytes}, <16 x i8> {marked})")
}

/// Narrows two vectors of lanes with this many bits, with saturation.
pub fn narrow(ir: &mut Ir, bits: u32, signed: bool, low: Value, high: Value) -> Value {
    let (from, to, instruction) = match (bits, signed) {
        (16, true) => ("<8 x i16>", "<16 x i8>", "sse2.packsswb.128"),
        (16, false) => ("<8 x i16>", "<16 x i8>", "sse2.packuswb.128"),
        (_, true) => ("<4 x i32>", "<8 x i16>", "sse2.packssdw.128"),
        (_, false) => ("<4 x i32>", "<8 x i16>", "sse41.packusdw"),
    };
    value!(ir, "call {to} @llvm.x86.{instruction}({from} {low}, {from} {high})")
}

/// `i32x4.dot_i16x8_s`.
pub fn dot(ir: &mut Ir, left: Value, right: Value) -> Value {
    value!(ir, "call <4 x i32> @llvm.x86.sse2.pmadd.wd(<8 x i16> {left}, <8 x i16> {right})")
}

/// `i16x8.q15mulr_sat_s`. `pmulhrsw` wraps its one result that is too large.
pub fn q15_multiply(ir: &mut Ir, left: Value, right: Value) -> Value {
    let product = value!(
        ir,
        "call <8 x i16> @llvm.x86.ssse3.pmul.hr.sw.128(<8 x i16> {left}, <8 x i16> {right})"
    );
    let wrapped = value!(ir, "icmp eq <8 x i16> {product}, splat (i16 -32768)");
    let mask = value!(ir, "sext <8 x i1> {wrapped} to <8 x i16>");
    value!(ir, "xor <8 x i16> {product}, {mask}")
}

/// The sums of neighbouring bytes, as 16-bit lanes.
pub fn add_byte_pairs(ir: &mut Ir, bytes: Value, signed: bool) -> Value {
    let (ones, bytes) = ("splat (i8 1)".to_owned(), bytes.to_string());
    let (unsigned, signed) = if signed { (ones, bytes) } else { (bytes, ones) };
    value!(
        ir,
        "call <8 x i16> @llvm.x86.ssse3.pmadd.ub.sw.128(<16 x i8> {unsigned}, <16 x i8> {signed})"
    )
}
