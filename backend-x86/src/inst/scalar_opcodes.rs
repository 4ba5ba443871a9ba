//! The table-driven instructions that scalar code needs.

use super::Availability::{LegacyOnly, VexOnly};
use super::Form::{Binary, BinaryReversed, Group, Memory, ScalarUnary, Ternary, Test, ToRm, Unary};
use super::Map::{M0F, M0F3A, M0F38};
use super::Prefix::{None as NP, P66, PF2, PF3};
use super::{Form, Map, Opcode, Prefix};

/// An operation in its 32-bit and its 64-bit form: on integers, or on single and double precision.
pub type Pair = [Opcode; 2];

const fn float(names: [&'static str; 2], byte: u8, form: Form) -> Pair {
    [
        Opcode::new(names[0], PF3, M0F, byte, form).rm_bytes(4),
        Opcode::new(names[1], PF2, M0F, byte, form).rm_bytes(8).evex_w(),
    ]
}

const fn commutative(pair: Pair) -> Pair {
    [pair[0].commutative(), pair[1].commutative()]
}

/// The `rm` operand is a general register or memory, of the size that `W` says.
const fn general(opcode: Opcode) -> Pair {
    [opcode.rm_bytes(4), opcode.rm_bytes(8).w()]
}

const fn counting(name: &'static str, byte: u8) -> Pair {
    general(Opcode::new(name, PF3, M0F, byte, Unary).only(LegacyOnly).writes_flags())
}

const fn bmi(name: &'static str, prefix: Prefix, map: Map, byte: u8, form: Form) -> Opcode {
    Opcode::new(name, prefix, map, byte, form).only(VexOnly)
}

const fn truncating(name: &'static str, prefix: Prefix, bytes: u8) -> Pair {
    let opcode = Opcode::new(name, prefix, M0F, 0x2C, Unary).rm_bytes(bytes);
    [opcode, opcode.w()]
}

macro_rules! opcodes {
    (single { $($single:ident = $opcode:expr;)* } pairs { $($pair:ident = $opcodes:expr;)* }) => {
        $(pub static $single: Opcode = $opcode;)*
        $(pub static $pair: Pair = $opcodes;)*

        #[cfg(test)]
        pub fn all() -> Vec<&'static Opcode> {
            [$(&$single),*].into_iter().chain([$(&$pair),*].into_iter().flatten()).collect()
        }
    };
}

opcodes! {
    single {
        MOVAPS = Opcode::new("movaps", NP, M0F, 0x28, Unary);
        MOVUPS = Opcode::new("movups", NP, M0F, 0x10, Unary);
        MOVUPS_STORE = Opcode::new("movups", NP, M0F, 0x11, ToRm);
        ANDPS = Opcode::new("andps", NP, M0F, 0x54, Binary).commutative();
        ANDNPS = Opcode::new("andnps", NP, M0F, 0x55, Binary);
        ORPS = Opcode::new("orps", NP, M0F, 0x56, Binary).commutative();
        XORPS = Opcode::new("xorps", NP, M0F, 0x57, Binary).commutative();
        PCMPEQB = Opcode::new("pcmpeqb", P66, M0F, 0x74, Binary).commutative();
        PMOVMSKB = Opcode::new("pmovmskb", P66, M0F, 0xD7, Unary).register_only();
        PSHUFD = Opcode::new("pshufd", P66, M0F, 0x70, Unary);
        PUNPCKLQDQ = Opcode::new("punpcklqdq", P66, M0F, 0x6C, Binary).evex_w();
        CVTSS2SD = Opcode::new("cvtss2sd", PF3, M0F, 0x5A, ScalarUnary).rm_bytes(4);
        CVTSD2SS = Opcode::new("cvtsd2ss", PF2, M0F, 0x5A, ScalarUnary).rm_bytes(8).evex_w();
        PREFETCHNTA = Opcode::new("prefetchnta", NP, M0F, 0x18, Memory(0)).only(LegacyOnly).rm_bytes(1);
        PREFETCHT0 = Opcode::new("prefetcht0", NP, M0F, 0x18, Memory(1)).only(LegacyOnly).rm_bytes(1);
        PREFETCHT1 = Opcode::new("prefetcht1", NP, M0F, 0x18, Memory(2)).only(LegacyOnly).rm_bytes(1);
        PREFETCHT2 = Opcode::new("prefetcht2", NP, M0F, 0x18, Memory(3)).only(LegacyOnly).rm_bytes(1);
    }
    pairs {
        // For memory only: between registers, these two merge.
        LOAD_FLOAT = float(["movss", "movsd"], 0x10, Unary);
        STORE_FLOAT = float(["movss", "movsd"], 0x11, ToRm);
        ADD = commutative(float(["addss", "addsd"], 0x58, Binary));
        MUL = commutative(float(["mulss", "mulsd"], 0x59, Binary));
        SUB = float(["subss", "subsd"], 0x5C, Binary);
        DIV = float(["divss", "divsd"], 0x5E, Binary);
        MIN = float(["minss", "minsd"], 0x5D, Binary);
        MAX = float(["maxss", "maxsd"], 0x5F, Binary);
        SQRT = float(["sqrtss", "sqrtsd"], 0x51, ScalarUnary);
        COMPARE_MASK = float(["cmpss", "cmpsd"], 0xC2, Binary);
        COMPARE = [
            Opcode::new("ucomiss", NP, M0F, 0x2E, Test).rm_bytes(4),
            Opcode::new("ucomisd", P66, M0F, 0x2E, Test).rm_bytes(8).evex_w(),
        ];
        ROUND = [
            Opcode::new("roundss", P66, M0F3A, 0x0A, ScalarUnary).rm_bytes(4),
            Opcode::new("roundsd", P66, M0F3A, 0x0B, ScalarUnary).rm_bytes(8),
        ];
        FMADD213 = [
            Opcode::new("vfmadd213ss", P66, M0F38, 0xA9, Ternary).only(VexOnly).rm_bytes(4),
            Opcode::new("vfmadd213sd", P66, M0F38, 0xA9, Ternary).only(VexOnly).rm_bytes(8).w(),
        ];
        CVTSI2SS = general(Opcode::new("cvtsi2ss", PF3, M0F, 0x2A, ScalarUnary));
        CVTSI2SD = general(Opcode::new("cvtsi2sd", PF2, M0F, 0x2A, ScalarUnary));
        CVTTSS2SI = truncating("cvttss2si", PF3, 4);
        CVTTSD2SI = truncating("cvttsd2si", PF2, 8);
        MOVE_TO_VECTOR = [
            Opcode::new("movd", P66, M0F, 0x6E, Unary).rm_bytes(4),
            Opcode::new("movq", P66, M0F, 0x6E, Unary).rm_bytes(8).w(),
        ];
        MOVE_FROM_VECTOR = [
            Opcode::new("movd", P66, M0F, 0x7E, ToRm).rm_bytes(4),
            Opcode::new("movq", P66, M0F, 0x7E, ToRm).rm_bytes(8).w(),
        ];
        POPCNT = counting("popcnt", 0xB8);
        TZCNT = counting("tzcnt", 0xBC);
        LZCNT = counting("lzcnt", 0xBD);
        BSR = general(Opcode::new("bsr", NP, M0F, 0xBD, Unary).only(LegacyOnly).writes_flags());
        ANDN = general(bmi("andn", NP, M0F38, 0xF2, Binary).writes_flags());
        BLSR = general(bmi("blsr", NP, M0F38, 0xF3, Group(1)).writes_flags());
        BLSMSK = general(bmi("blsmsk", NP, M0F38, 0xF3, Group(2)).writes_flags());
        BLSI = general(bmi("blsi", NP, M0F38, 0xF3, Group(3)).writes_flags());
        SHLX = general(bmi("shlx", P66, M0F38, 0xF7, BinaryReversed));
        SHRX = general(bmi("shrx", PF2, M0F38, 0xF7, BinaryReversed));
        SARX = general(bmi("sarx", PF3, M0F38, 0xF7, BinaryReversed));
        RORX = general(bmi("rorx", PF2, M0F3A, 0xF0, Unary));
    }
}
