//! Every instruction that is encoded, as "The RISC-V Instruction Set Manual, Volume I" lists it.

/// Which operands an instruction has, and so how it is encoded and written.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Form {
    /// No operands.
    Bare,
    /// A result and one, two or three registers.
    Unary,
    Binary,
    Ternary,
    /// As `Unary`, and it rounds towards zero.
    Truncating,
    /// A result, a register, and twelve bits with a sign.
    Immediate,
    /// The same with a small number that has no sign.
    Count,
    /// A result, two registers, and the number of a byte.
    ByteSelect,
    /// A result and its upper twenty bits.
    Upper,
    /// A result, and a base with an offset.
    Load,
    /// A base with an offset, and a register to store.
    Store,
    /// A result, an address and perhaps an operand. The number holds the bits `aq` and `rl`.
    Atomic,
    Reserve,
}

const LOAD: u32 = 0x03;
const LOAD_FP: u32 = 0x07;
const OP_IMM: u32 = 0x13;
const OP_IMM_32: u32 = 0x1b;
const STORE: u32 = 0x23;
const STORE_FP: u32 = 0x27;
const OP: u32 = 0x33;
const OP_32: u32 = 0x3b;

/// The rounding mode that the status register holds.
const DYNAMIC: u32 = 7;
const TOWARD_ZERO: u32 = 1;

const fn r(funct7: u32, funct3: u32, major: u32) -> u32 {
    funct7 << 25 | funct3 << 12 | major
}

/// Twelve fixed bits where an immediate would be.
const fn i(funct12: u32, funct3: u32, major: u32) -> u32 {
    funct12 << 20 | funct3 << 12 | major
}

const fn float(funct7: u32, rs2: u32, funct3: u32) -> u32 {
    r(funct7, funct3, 0x53) | rs2 << 20
}

const fn atomic(funct5: u32, funct3: u32) -> u32 {
    r(funct5 << 2, funct3, 0x2f)
}

macro_rules! opcodes {
    ($($form:ident { $($variant:ident $name:literal $bits:expr,)* })*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum Opcode { $($($variant,)*)* }

        const ROWS: &[(&str, Form, u32)] = &[$($(($name, Form::$form, $bits),)*)*];

        #[cfg(test)]
        pub const ALL: &[Opcode] = &[$($(Opcode::$variant,)*)*];
    };
}

opcodes! {
    Bare {
        FenceAcquire "fence r, rw" 0x0230_000f,
        FenceRelease "fence rw, w" 0x0310_000f,
        FenceAll "fence rw, rw" 0x0330_000f,
        FenceTso "fence.tso" 0x8330_000f,
        Ret "ret" 0x0000_8067,
        Mret "mret" 0x3020_0073,
        Sret "sret" 0x1020_0073,
        Unimp "unimp" 0xc000_1073,
    }
    Upper {
        Lui "lui" 0x37,
        Auipc "auipc" 0x17,
    }
    Load {
        Jalr "jalr" 0x67,
        Lb "lb" r(0, 0, LOAD),
        Lh "lh" r(0, 1, LOAD),
        Lw "lw" r(0, 2, LOAD),
        Ld "ld" r(0, 3, LOAD),
        Lbu "lbu" r(0, 4, LOAD),
        Lhu "lhu" r(0, 5, LOAD),
        Lwu "lwu" r(0, 6, LOAD),
        Flw "flw" r(0, 2, LOAD_FP),
        Fld "fld" r(0, 3, LOAD_FP),
    }
    Store {
        Sb "sb" r(0, 0, STORE),
        Sh "sh" r(0, 1, STORE),
        Sw "sw" r(0, 2, STORE),
        Sd "sd" r(0, 3, STORE),
        Fsw "fsw" r(0, 2, STORE_FP),
        Fsd "fsd" r(0, 3, STORE_FP),
    }
    Immediate {
        Addi "addi" r(0, 0, OP_IMM),
        Slti "slti" r(0, 2, OP_IMM),
        Sltiu "sltiu" r(0, 3, OP_IMM),
        Xori "xori" r(0, 4, OP_IMM),
        Ori "ori" r(0, 6, OP_IMM),
        Andi "andi" r(0, 7, OP_IMM),
        Addiw "addiw" r(0, 0, OP_IMM_32),
    }
    Count {
        Slli "slli" r(0, 1, OP_IMM),
        Srli "srli" r(0, 5, OP_IMM),
        Srai "srai" r(0x20, 5, OP_IMM),
        Slliw "slliw" r(0, 1, OP_IMM_32),
        Srliw "srliw" r(0, 5, OP_IMM_32),
        Sraiw "sraiw" r(0x20, 5, OP_IMM_32),
        SlliUw "slli.uw" r(0x04, 1, OP_IMM_32),
        Rori "rori" r(0x30, 5, OP_IMM),
        Roriw "roriw" r(0x30, 5, OP_IMM_32),
        Bclri "bclri" r(0x24, 1, OP_IMM),
        Bseti "bseti" r(0x14, 1, OP_IMM),
        Binvi "binvi" r(0x34, 1, OP_IMM),
        Bexti "bexti" r(0x24, 5, OP_IMM),
        Aes64ks1i "aes64ks1i" i(0x310, 1, OP_IMM),
    }
    Binary {
        Add "add" r(0, 0, OP),
        Sub "sub" r(0x20, 0, OP),
        Sll "sll" r(0, 1, OP),
        Slt "slt" r(0, 2, OP),
        Sltu "sltu" r(0, 3, OP),
        Xor "xor" r(0, 4, OP),
        Srl "srl" r(0, 5, OP),
        Sra "sra" r(0x20, 5, OP),
        Or "or" r(0, 6, OP),
        And "and" r(0, 7, OP),
        Addw "addw" r(0, 0, OP_32),
        Subw "subw" r(0x20, 0, OP_32),
        Sllw "sllw" r(0, 1, OP_32),
        Srlw "srlw" r(0, 5, OP_32),
        Sraw "sraw" r(0x20, 5, OP_32),

        Mul "mul" r(1, 0, OP),
        Mulh "mulh" r(1, 1, OP),
        Mulhu "mulhu" r(1, 3, OP),
        Div "div" r(1, 4, OP),
        Divu "divu" r(1, 5, OP),
        Rem "rem" r(1, 6, OP),
        Remu "remu" r(1, 7, OP),
        Mulw "mulw" r(1, 0, OP_32),
        Divw "divw" r(1, 4, OP_32),
        Divuw "divuw" r(1, 5, OP_32),
        Remw "remw" r(1, 6, OP_32),
        Remuw "remuw" r(1, 7, OP_32),

        Sh1add "sh1add" r(0x10, 2, OP),
        Sh2add "sh2add" r(0x10, 4, OP),
        Sh3add "sh3add" r(0x10, 6, OP),
        AddUw "add.uw" r(0x04, 0, OP_32),
        Andn "andn" r(0x20, 7, OP),
        Orn "orn" r(0x20, 6, OP),
        Xnor "xnor" r(0x20, 4, OP),
        Min "min" r(0x05, 4, OP),
        Minu "minu" r(0x05, 5, OP),
        Max "max" r(0x05, 6, OP),
        Maxu "maxu" r(0x05, 7, OP),
        Rol "rol" r(0x30, 1, OP),
        Rolw "rolw" r(0x30, 1, OP_32),

        FaddS "fadd.s" float(0x00, 0, DYNAMIC),
        FaddD "fadd.d" float(0x01, 0, DYNAMIC),
        FsubS "fsub.s" float(0x04, 0, DYNAMIC),
        FsubD "fsub.d" float(0x05, 0, DYNAMIC),
        FmulS "fmul.s" float(0x08, 0, DYNAMIC),
        FmulD "fmul.d" float(0x09, 0, DYNAMIC),
        FdivS "fdiv.s" float(0x0c, 0, DYNAMIC),
        FdivD "fdiv.d" float(0x0d, 0, DYNAMIC),
        FsgnjS "fsgnj.s" float(0x10, 0, 0),
        FsgnjD "fsgnj.d" float(0x11, 0, 0),
        FsgnjnS "fsgnjn.s" float(0x10, 0, 1),
        FsgnjnD "fsgnjn.d" float(0x11, 0, 1),
        FsgnjxS "fsgnjx.s" float(0x10, 0, 2),
        FsgnjxD "fsgnjx.d" float(0x11, 0, 2),
        FminS "fmin.s" float(0x14, 0, 0),
        FminD "fmin.d" float(0x15, 0, 0),
        FmaxS "fmax.s" float(0x14, 0, 1),
        FmaxD "fmax.d" float(0x15, 0, 1),
        FleS "fle.s" float(0x50, 0, 0),
        FleD "fle.d" float(0x51, 0, 0),
        FltS "flt.s" float(0x50, 0, 1),
        FltD "flt.d" float(0x51, 0, 1),
        FeqS "feq.s" float(0x50, 0, 2),
        FeqD "feq.d" float(0x51, 0, 2),

        Clmul "clmul" r(0x05, 1, OP),
        Clmulr "clmulr" r(0x05, 2, OP),
        Clmulh "clmulh" r(0x05, 3, OP),
        Xperm4 "xperm4" r(0x14, 2, OP),
        Xperm8 "xperm8" r(0x14, 4, OP),
        Sha512sum0r "sha512sum0r" r(0x28, 0, OP),
        Sha512sum1r "sha512sum1r" r(0x29, 0, OP),
        Sha512sig0l "sha512sig0l" r(0x2a, 0, OP),
        Sha512sig1l "sha512sig1l" r(0x2b, 0, OP),
        Sha512sig0h "sha512sig0h" r(0x2e, 0, OP),
        Sha512sig1h "sha512sig1h" r(0x2f, 0, OP),
        Aes64es "aes64es" r(0x19, 0, OP),
        Aes64esm "aes64esm" r(0x1b, 0, OP),
        Aes64ds "aes64ds" r(0x1d, 0, OP),
        Aes64dsm "aes64dsm" r(0x1f, 0, OP),
        Aes64ks2 "aes64ks2" r(0x3f, 0, OP),
    }
    Ternary {
        FmaddS "fmadd.s" r(0, DYNAMIC, 0x43),
        FmaddD "fmadd.d" r(1, DYNAMIC, 0x43),
    }
    Unary {
        Clz "clz" i(0x600, 1, OP_IMM),
        Ctz "ctz" i(0x601, 1, OP_IMM),
        Cpop "cpop" i(0x602, 1, OP_IMM),
        Clzw "clzw" i(0x600, 1, OP_IMM_32),
        Ctzw "ctzw" i(0x601, 1, OP_IMM_32),
        Cpopw "cpopw" i(0x602, 1, OP_IMM_32),
        SextB "sext.b" i(0x604, 1, OP_IMM),
        SextH "sext.h" i(0x605, 1, OP_IMM),
        ZextHOn32 "zext.h" r(0x04, 4, OP),
        ZextHOn64 "zext.h" r(0x04, 4, OP_32),
        Rev8On32 "rev8" i(0x698, 5, OP_IMM),
        Rev8On64 "rev8" i(0x6b8, 5, OP_IMM),

        FsqrtS "fsqrt.s" float(0x2c, 0, DYNAMIC),
        FsqrtD "fsqrt.d" float(0x2d, 0, DYNAMIC),
        FcvtSD "fcvt.s.d" float(0x20, 1, DYNAMIC),
        FcvtDS "fcvt.d.s" float(0x21, 0, 0),
        FcvtSW "fcvt.s.w" float(0x68, 0, DYNAMIC),
        FcvtSWu "fcvt.s.wu" float(0x68, 1, DYNAMIC),
        FcvtSL "fcvt.s.l" float(0x68, 2, DYNAMIC),
        FcvtSLu "fcvt.s.lu" float(0x68, 3, DYNAMIC),
        FcvtDW "fcvt.d.w" float(0x69, 0, 0),
        FcvtDWu "fcvt.d.wu" float(0x69, 1, 0),
        FcvtDL "fcvt.d.l" float(0x69, 2, DYNAMIC),
        FcvtDLu "fcvt.d.lu" float(0x69, 3, DYNAMIC),
        FmvXW "fmv.x.w" float(0x70, 0, 0),
        FmvXD "fmv.x.d" float(0x71, 0, 0),
        FmvWX "fmv.w.x" float(0x78, 0, 0),
        FmvDX "fmv.d.x" float(0x79, 0, 0),

        OrcB "orc.b" i(0x287, 5, OP_IMM),
        Zip "zip" i(0x08f, 1, OP_IMM),
        Unzip "unzip" i(0x08f, 5, OP_IMM),
        Sha256sum0 "sha256sum0" i(0x100, 1, OP_IMM),
        Sha256sum1 "sha256sum1" i(0x101, 1, OP_IMM),
        Sha256sig0 "sha256sig0" i(0x102, 1, OP_IMM),
        Sha256sig1 "sha256sig1" i(0x103, 1, OP_IMM),
        Sha512sum0 "sha512sum0" i(0x104, 1, OP_IMM),
        Sha512sum1 "sha512sum1" i(0x105, 1, OP_IMM),
        Sha512sig0 "sha512sig0" i(0x106, 1, OP_IMM),
        Sha512sig1 "sha512sig1" i(0x107, 1, OP_IMM),
        Sm3p0 "sm3p0" i(0x108, 1, OP_IMM),
        Sm3p1 "sm3p1" i(0x109, 1, OP_IMM),
        Aes64im "aes64im" i(0x300, 1, OP_IMM),
    }
    Truncating {
        FcvtWS "fcvt.w.s" float(0x60, 0, TOWARD_ZERO),
        FcvtWuS "fcvt.wu.s" float(0x60, 1, TOWARD_ZERO),
        FcvtLS "fcvt.l.s" float(0x60, 2, TOWARD_ZERO),
        FcvtLuS "fcvt.lu.s" float(0x60, 3, TOWARD_ZERO),
        FcvtWD "fcvt.w.d" float(0x61, 0, TOWARD_ZERO),
        FcvtWuD "fcvt.wu.d" float(0x61, 1, TOWARD_ZERO),
        FcvtLD "fcvt.l.d" float(0x61, 2, TOWARD_ZERO),
        FcvtLuD "fcvt.lu.d" float(0x61, 3, TOWARD_ZERO),
    }
    ByteSelect {
        Aes32esi "aes32esi" r(0x11, 0, OP),
        Aes32esmi "aes32esmi" r(0x13, 0, OP),
        Aes32dsi "aes32dsi" r(0x15, 0, OP),
        Aes32dsmi "aes32dsmi" r(0x17, 0, OP),
        Sm4ed "sm4ed" r(0x18, 0, OP),
        Sm4ks "sm4ks" r(0x1a, 0, OP),
    }
    Reserve {
        LrW "lr.w" atomic(0x02, 2),
        LrD "lr.d" atomic(0x02, 3),
    }
    Atomic {
        ScW "sc.w" atomic(0x03, 2),
        ScD "sc.d" atomic(0x03, 3),
        AmoaddW "amoadd.w" atomic(0x00, 2),
        AmoaddD "amoadd.d" atomic(0x00, 3),
        AmoswapW "amoswap.w" atomic(0x01, 2),
        AmoswapD "amoswap.d" atomic(0x01, 3),
        AmoxorW "amoxor.w" atomic(0x04, 2),
        AmoxorD "amoxor.d" atomic(0x04, 3),
        AmoorW "amoor.w" atomic(0x08, 2),
        AmoorD "amoor.d" atomic(0x08, 3),
        AmoandW "amoand.w" atomic(0x0c, 2),
        AmoandD "amoand.d" atomic(0x0c, 3),
        AmominW "amomin.w" atomic(0x10, 2),
        AmominD "amomin.d" atomic(0x10, 3),
        AmomaxW "amomax.w" atomic(0x14, 2),
        AmomaxD "amomax.d" atomic(0x14, 3),
        AmominuW "amominu.w" atomic(0x18, 2),
        AmominuD "amominu.d" atomic(0x18, 3),
        AmomaxuW "amomaxu.w" atomic(0x1c, 2),
        AmomaxuD "amomaxu.d" atomic(0x1c, 3),
    }
}

impl Opcode {
    pub fn name(self) -> &'static str {
        ROWS[self as usize].0
    }

    pub fn form(self) -> Form {
        ROWS[self as usize].1
    }

    /// Its encoding with zeros for all operands.
    pub fn bits(self) -> u32 {
        ROWS[self as usize].2
    }

    /// The same operation of RV64 on the low 32 bits, which extends its result with its sign.
    /// Operations that have no such form are right on any width.
    pub fn on_32_bits(self) -> Opcode {
        use Opcode::*;
        match self {
            Add => Addw,
            Addi => Addiw,
            Sub => Subw,
            Sll => Sllw,
            Slli => Slliw,
            Srl => Srlw,
            Srli => Srliw,
            Sra => Sraw,
            Srai => Sraiw,
            Mul => Mulw,
            Div => Divw,
            Divu => Divuw,
            Rem => Remw,
            Remu => Remuw,
            Rol => Rolw,
            Rori => Roriw,
            Clz => Clzw,
            Ctz => Ctzw,
            Cpop => Cpopw,
            other => other,
        }
    }

    /// The load of `bytes` into a general register or a float's. Four bytes of RV32 are signed.
    pub fn load(is_general: bool, bytes: u32, is_signed: bool) -> Opcode {
        use Opcode::*;
        match (is_general, is_signed) {
            (false, _) => [Flw, Fld][bytes as usize / 8],
            (true, true) => [Lb, Lh, Lw, Ld][bytes.ilog2() as usize],
            (true, false) => [Lbu, Lhu, Lwu, Ld][bytes.ilog2() as usize],
        }
    }

    pub fn store(is_general: bool, bytes: u32) -> Opcode {
        use Opcode::*;
        match is_general {
            true => [Sb, Sh, Sw, Sd][bytes.ilog2() as usize],
            false => [Fsw, Fsd][bytes as usize / 8],
        }
    }
}
