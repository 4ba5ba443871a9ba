//! LLVM's operations on odd and wide types, and on vectors of them, give what `llc` makes them give.
//!
//! Each case is a function that loads `%a`, `%b` and `%c`, computes `%r` and stores it. It keeps
//! clear of poison, and of what LLVM leaves open, such as which NaN an operation gives.

use std::fmt::Write;

use super::{X86_HEADER, with_foreign};
use crate::harness::*;

#[derive(Clone, Copy)]
struct Type {
    lane: &'static str,
    /// Zero for a scalar.
    lanes: u32,
}

impl Type {
    fn with(self, lane: &'static str) -> Type {
        Type { lane, ..self }
    }

    fn is_float(self) -> bool {
        !self.lane.starts_with('i')
    }

    fn lane_bits(self) -> u32 {
        let floats = [("half", 16), ("float", 32), ("double", 64), ("fp128", 128)];
        let float = floats.into_iter().find(|float| float.0 == self.lane);
        float.map_or_else(|| self.lane[1..].parse().unwrap(), |float| float.1)
    }

    fn bits(self) -> u32 {
        self.lane_bits() * self.lanes.max(1)
    }

    fn constant(self, number: impl std::fmt::Display) -> String {
        if self.lanes == 0 { number.to_string() } else { format!("splat ({} {number})", self.lane) }
    }
}

impl std::fmt::Display for Type {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self.lanes {
            0 => f.write_str(self.lane),
            lanes => write!(f, "<{lanes} x {}>", self.lane),
        }
    }
}

#[rustfmt::skip]
const TYPES: &[(&str, u32)] = &[
    ("i1", 0), ("i7", 0), ("i24", 0), ("i48", 0), ("i65", 0), ("i128", 0), ("i200", 0),
    ("i1", 8), ("i8", 3), ("i16", 8), ("i24", 2), ("i32", 1), ("i64", 3), ("i128", 2),
    ("half", 0), ("float", 0), ("double", 0), ("fp128", 0), ("half", 4), ("float", 3), ("double", 2),
];

/// The types of the operands and of the result, and the instructions.
#[derive(Default)]
struct Cases(Vec<(Type, Type, String)>);

impl Cases {
    /// In `code`, `$T` is the operands' type, `$R` the result's, and `$M` that of a mask.
    fn add(&mut self, ty: Type, result: Type, code: &str) {
        let names = [("$T", ty), ("$R", result), ("$M", ty.with("i1"))];
        let code = names
            .iter()
            .fold(code.to_owned(), |code, (name, ty)| code.replace(name, &ty.to_string()));
        self.0.push((ty, result, code));
    }

    fn call(&mut self, ty: Type, result: Type, name: &str, count: usize) {
        let arguments = ["$T %a", "$T %b", "$T %c"][..count].join(", ");
        self.add(ty, result, &format!("%r = call $R @llvm.{name}({arguments})"));
    }

    fn integers(&mut self, ty: Type) {
        let (bits, one) = (ty.lane_bits(), ty.constant(1));
        for op in ["add", "sub", "mul", "xor"] {
            self.add(ty, ty, &format!("%r = {op} $T %a, %b"));
        }
        for predicate in ["eq", "ult", "uge", "slt", "sle"] {
            self.add(ty, ty.with("i1"), &format!("%r = icmp {predicate} $T %a, %b"));
        }
        for name in ["umin", "smax", "uadd.sat", "ssub.sat", "sadd.sat"] {
            self.call(ty, ty, name, 2);
        }
        for name in ["ctpop", "bitreverse"].into_iter().chain((bits % 16 == 0).then_some("bswap")) {
            self.call(ty, ty, name, 1);
        }
        for name in ["abs", "ctlz", "cttz"] {
            self.add(ty, ty, &format!("%r = call $T @llvm.{name}($T %a, i1 false)"));
        }
        self.call(ty, ty.with("i8"), "scmp", 2);
        for name in ["uadd", "ssub", "umul", "smul"] {
            let call = format!("%both = call {{$T, $M}} @llvm.{name}.with.overflow($T %a, $T %b)");
            self.add(ty, ty.with("i1"), &format!("{call}\n%r = extractvalue {{$T, $M}} %both, 1"));
        }
        for lane in ["i5", "i32", "i96"] {
            let to = ty.with(lane);
            let casts: &[&str] = if to.lane_bits() < bits { &["trunc"] } else { &["zext", "sext"] };
            for cast in casts.iter().filter(|_| lane != ty.lane) {
                self.add(ty, to, &format!("%r = {cast} $T %a to $R"));
            }
        }
        if bits > 1 {
            let amount = format!("%n = and $T %b, {}", ty.constant(bits - 1));
            for op in ["shl", "lshr", "ashr"] {
                self.add(ty, ty, &format!("{amount}\n%r = {op} $T %a, %n"));
            }
        }
        if (2..=128).contains(&bits) {
            self.call(ty, ty, "fshl", 3);
            self.call(ty, ty, "fshr", 3);
            // The divisor is odd, and the dividend never the least integer.
            let operands = format!("%x = or $T %a, {one}\n%y = or $T %b, {one}");
            for op in ["udiv", "sdiv", "urem", "srem"] {
                self.add(ty, ty, &format!("{operands}\n%r = {op} $T %x, %y"));
            }
            for (cast, lane) in [("uitofp", "float"), ("sitofp", "double"), ("sitofp", "half")] {
                self.add(ty, ty.with(lane), &format!("%r = {cast} $T %a to $R"));
            }
        }
        for name in ["add", "or", "smin", "umax"].iter().filter(|_| ty.lanes > 0) {
            self.call(ty, Type { lanes: 0, ..ty }, &format!("vector.reduce.{name}"), 1);
        }
    }

    fn floats(&mut self, ty: Type) {
        for op in ["fadd", "fmul", "fdiv"] {
            self.add(ty, ty, &format!("%r = {op} $T %a, %b"));
        }
        self.add(ty, ty, "%r = fneg $T %a");
        for predicate in ["oeq", "one", "olt", "uge", "uno", "ueq"] {
            self.add(ty, ty.with("i1"), &format!("%r = fcmp {predicate} $T %a, %b"));
        }
        self.call(ty, ty, "copysign", 2);
        // For the widest type, `llc` calls functions that not every C library has.
        if ty.lane != "fp128" {
            for name in ["sqrt", "floor", "trunc", "rint", "round"] {
                self.call(ty, ty, name, 1);
            }
            for name in ["minimum", "maximum", "minimumnum", "maximumnum"] {
                self.call(ty, ty, name, 2);
            }
            let least = "%m = call nsz $T @llvm.minimumnum($T %a, $T %b)";
            self.add(ty, ty, &format!("{least}\n%r = call $T @llvm.fabs($T %m)"));
            self.call(ty, ty, "fma", 3);
        }
        for classes in [0x001, 0x002, 0x09c, 0x360] {
            self.add(
                ty,
                ty.with("i1"),
                &format!("%r = call $R @llvm.is.fpclass($T %a, i32 {classes})"),
            );
        }
        for lane in ["i8", "i24", "i64", "i128"] {
            self.call(ty, ty.with(lane), "fptosi.sat", 1);
            self.call(ty, ty.with(lane), "fptoui.sat", 1);
        }
        for to in ["half", "float", "double", "fp128"].map(|lane| ty.with(lane)) {
            let cast = if to.bits() < ty.bits() { "fptrunc" } else { "fpext" };
            if to.lane != ty.lane {
                self.add(ty, to, &format!("%r = {cast} $T %a to $R"));
            }
        }
    }

    fn vectors(&mut self, ty: Type) {
        let (lanes, scalar) = (ty.lanes, Type { lanes: 0, ..ty });
        let index = format!("%byte = load i8, ptr %pc\n%i = urem i8 %byte, {lanes}");
        self.add(ty, scalar, &format!("{index}\n%r = extractelement $T %a, i8 %i"));
        let insert = format!(
            "%x = extractelement $T %b, i8 0\n%r = insertelement $T %a, {scalar} %x, i8 %i"
        );
        self.add(ty, ty, &format!("{index}\n{insert}"));
        let mask = format!(
            "%word = load i16, ptr %pc\n%bits = trunc i16 %word to i{lanes}\n%m = bitcast i{lanes} %bits to $M"
        );
        self.add(ty, ty, &format!("{mask}\n%r = select $M %m, $T %a, $T %b"));
        if ty.lane_bits().is_power_of_two() && ty.lane_bits() >= 8 {
            for name in ["load", "expandload"] {
                let load =
                    format!("%r = call $T @llvm.masked.{name}(ptr align 1 %pa, $M %m, $T %b)");
                self.add(ty, ty, &format!("{mask}\n{load}"));
            }
            for name in ["store", "compressstore"] {
                let store = format!("call void @llvm.masked.{name}($T %a, ptr align 1 %pb, $M %m)");
                self.add(ty, ty, &format!("{mask}\n{store}\n%r = load $T, ptr %pb, align 1"));
            }
        }
    }

    /// The functions, and a table of them with their descriptions.
    fn to_ir(&self) -> String {
        let (mut ir, mut table) = (String::new(), Vec::new());
        for (number, (ty, result, code)) in self.0.iter().enumerate() {
            writeln!(ir, "define void @case{number}(ptr %out, ptr %pa, ptr %pb, ptr %pc) {{")
                .unwrap();
            for name in ["a", "b", "c"] {
                ir += &match ty.bits() {
                    bits if bits % 8 == 0 => {
                        format!("%{name} = load {ty}, ptr %p{name}, align 1\n")
                    }
                    bits => format!(
                        "%w{name} = load i256, ptr %p{name}, align 1\n%t{name} = trunc i256 %w{name} to i{bits}\n%{name} = bitcast i{bits} %t{name} to {ty}\n"
                    ),
                };
            }
            let (mask, bits) = (result.with("i1"), result.bits());
            let tidy = match result.is_float() {
                true => format!(
                    "%nan = fcmp uno {result} %r, %r\n%s = select {mask} %nan, {result} zeroinitializer, {result} %r"
                ),
                false => format!("%s = bitcast {result} %r to {result}"),
            };
            let store = match bits % 8 {
                0 => format!("store {result} %s, ptr %out, align 1"),
                _ => format!(
                    "%t = bitcast {result} %s to i{bits}\n%u = zext i{bits} %t to i256\nstore i256 %u, ptr %out, align 1"
                ),
            };
            let name = code.replace('\n', "; ");
            writeln!(ir, "{code}\n{tidy}\n{store}\nret void\n}}").unwrap();
            writeln!(ir, "@name{number} = constant [{} x i8] c\"{name}\\00\"", name.len() + 1)
                .unwrap();
            table.push(format!("ptr @case{number}, ptr @name{number}"));
        }
        let (length, table) = (2 * table.len() + 2, table.join(", "));
        ir + &format!("@CASES = constant [{length} x ptr] [{table}, ptr null, ptr null]\n")
    }
}

/// Prints a checksum for each case. The operands are made of pieces that lie at the types' edges.
const MAIN: &str = r#"
use std::hash::{DefaultHasher, Hasher};
type Bytes = [u16; 64];
#[repr(C)]
struct Case(Option<extern "C" fn(&mut Bytes, &Bytes, &mut Bytes, &Bytes)>, *const std::ffi::c_char);
unsafe extern "C" {
    static CASES: [Case; 0];
}
fn main() {
    let mut state = 1u64;
    let mut random = move || {
        state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (state >> 33) as usize
    };
    let edges = [0, 0xffff, 1, 0x8000, 0x7fff, 0x80, 0x7c00, 0x7f80, 0x7ff0, 0x3f80, 0x43e0, 0x4f00];
    let operands: Vec<Bytes> = (0..600).map(|_| {
        let usual = edges[random() % 2];
        [0; 64].map(|_| match random() % 4 {
            0 => random() as u16,
            1 => edges[random() % edges.len()],
            _ => usual,
        })
    }).collect();
    let mut case = (&raw const CASES).cast::<Case>();
    while let Case(Some(function), name) = unsafe { case.read() } {
        let mut hasher = DefaultHasher::new();
        for (round, three) in operands.chunks(3).enumerate() {
            let (mut out, mut second) = ([0; 64], three[usize::from(round % 16 != 0)]);
            function(&mut out, &three[0], &mut second, &three[2]);
            hasher.write(unsafe { out.align_to().1 });
        }
        println!("{:?} {:x}", unsafe { std::ffi::CStr::from_ptr(name) }, hasher.finish());
        case = case.wrapping_add(1);
    }
}
"#;

const AARCH64_HEADER: &str = r#"
target datalayout = "e-m:e-i8:8:32-i16:16:32-i64:64-i128:128-n32:64-S128-Fn32"
target triple = "aarch64-unknown-linux-gnu"
"#;

fn agree_with_llc(target: &str, header: &str) {
    let mut cases = Cases::default();
    for &(lane, lanes) in TYPES {
        let ty = Type { lane, lanes };
        if ty.is_float() {
            cases.floats(ty)
        } else {
            cases.integers(ty)
        }
        if lanes > 0 {
            cases.vectors(ty);
        }
    }
    let project = with_foreign(MAIN, &[header, &cases.to_ir()].concat());
    let run = |mut command: std::process::Command| {
        let prefix = "CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU";
        command.env(format!("{prefix}_LINKER"), "aarch64-linux-gnu-gcc");
        command.env(format!("{prefix}_RUNNER"), "qemu-aarch64 -L /usr/aarch64-linux-gnu");
        command.args(["--target", target]).succeeds().stdout
    };
    let actual =
        ["dev", "release"].map(|it| (it, run(project.brine(&format!("run --profile {it}")))));
    project
        .command("llc-22", "-O1 --relocation-model=pic --filetype=obj foreign.bc -o judge.o")
        .succeeds();
    // As a library, the judge's code precedes the runtime that it needs.
    project.command("ar", "rcs libjudge.a judge.o").succeeds();
    let build = r#"fn main() { println!("cargo::rustc-link-search=.\ncargo::rustc-link-lib=static=judge") }"#;
    project.write("build.rs", build);
    let expected = run(project.cargo("run"));
    let mut differing = Vec::new();
    for (profile, actual) in &actual {
        assert_eq!(actual.lines().count(), cases.0.len());
        let pairs = actual.lines().zip(expected.lines());
        differing
            .extend(pairs.filter(|(a, b)| a != b).map(|pair| format!("{profile}: {}", pair.0)));
    }
    assert!(differing.is_empty(), "{}", differing.join("\n"));
}

#[test]
fn on_x86_64() {
    if has_tool("llc-22") {
        agree_with_llc(TARGET, X86_HEADER);
    }
}

#[test]
fn on_aarch64() {
    if has_tool("llc-22") && has_aarch64_linux() {
        agree_with_llc(AARCH64_LINUX, AARCH64_HEADER);
    }
}
