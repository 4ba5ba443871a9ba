//! The sequences that reach symbols and thread locals (the psABI's "Code models" and "Thread Local
//! Storage").

use brine_backend_common::backend::{CodeModel, ImageKind, Options};
use brine_platform::relocation::RelocationKind;
use brine_platform::relocation::riscv::*;

use super::Emitter;
use crate::Symbol;
use crate::encode::{Reference, transfer};
use crate::inst::{Form, LookUp, Opcode};
use crate::registers::{Reg, SCRATCH, THREAD};

/// A relocation, and how text asks for it.
type Kind = (RelocationKind, &'static str);

fn reference((kind, operator): Kind, symbol: Symbol, addend: i64) -> Reference {
    Reference { kind, operator, symbol, addend }
}

/// Whether addresses are numbers near zero (`medlow`), and not distances from the code (`medany`).
pub fn is_absolute(options: &Options) -> bool {
    options.image == ImageKind::FixedExecutable && options.code_model == CodeModel::Small
}

impl Emitter<'_> {
    /// A load, a store or an `addi` at a symbol that needs no look-up.
    pub(super) fn access_symbol(&mut self, opcode: Opcode, reg: Reg, symbol: Symbol, addend: i64) {
        if !is_absolute(&self.code.options) {
            return self.relative(
                opcode,
                reg,
                reference((PCREL_HI20, "%pcrel_hi"), symbol, addend),
            );
        }
        let (base, low) =
            (base_for(opcode, reg), if opcode.form() == Form::Store { LO12_S } else { LO12_I });
        self.a.refer(Opcode::Lui.on(base, &[]), reference((HI20, "%hi"), symbol, addend));
        self.a.refer(transfer(opcode, reg, base), reference((low, "%lo"), symbol, addend));
    }

    /// An `auipc`, and the load, store or `addi` that completes it.
    fn relative(&mut self, opcode: Opcode, reg: Reg, high: Reference) {
        let (base, start) = (base_for(opcode, reg), self.a.position().into());
        let low = if opcode.form() == Form::Store { PCREL_LO12_S } else { PCREL_LO12_I };
        self.a.refer(Opcode::Auipc.on(base, &[]), high);
        self.a
            .refer(transfer(opcode, reg, base), reference((low, "%pcrel_lo"), Symbol::Code, start));
    }

    pub(super) fn look_up(&mut self, dst: Reg, symbol: Symbol, what: LookUp) {
        let load = Opcode::load(true, self.a.mode.word_bytes(), true);
        let part = |kind| reference(kind, symbol, 0);
        match what {
            LookUp::Address => self.relative(load, dst, part((GOT_HI20, "%got_pcrel_hi"))),
            LookUp::ThreadOffset => {
                self.relative(load, dst, part((TLS_GOT_HI20, "%tls_ie_pcrel_hi")))
            }
            LookUp::ThreadIndex => {
                self.relative(Opcode::Addi, dst, part((TLS_GD_HI20, "%tls_gd_pcrel_hi")))
            }
            LookUp::ThreadLocal => {
                self.a.refer(Opcode::Lui.on(dst, &[]), part((TPREL_HI20, "%tprel_hi")));
                self.a.refer(Opcode::Add.on(dst, &[dst, THREAD]), part((TPREL_ADD, "%tprel_add")));
                self.a.refer(Opcode::Addi.on(dst, &[dst]), part((TPREL_LO12_I, "%tprel_lo")));
            }
        }
    }
}

/// The register for the upper part of the address of an access to `reg`.
fn base_for(opcode: Opcode, reg: Reg) -> Reg {
    if opcode.form() == Form::Store || !reg.is_general() { SCRATCH } else { reg }
}
