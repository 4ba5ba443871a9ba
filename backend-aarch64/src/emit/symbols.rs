//! The sequences that reach symbols and thread locals ("ELF for the Arm 64-bit Architecture",
//! section 5.7, and the code models of the System V ABI's section 7).

use brine_backend_common::backend::{CodeModel, ImageKind};
use object::elf::*;

use super::Emitter;
use crate::Symbol;
use crate::encode::{Direction, Reference, Transfer};
use crate::inst::LookUp;
use crate::registers::{Reg, SCRATCH};

/// An ELF relocation type, and how text asks for it.
type Kind = (u32, &'static str);

const PAGE: Kind = (R_AARCH64_ADR_PREL_PG_HI21, "");
const TLSDESC_CALL: Kind = (R_AARCH64_TLSDESC_CALL, "");

pub(super) fn whole(kind: Kind, symbol: Symbol) -> Reference {
    Reference { kind, symbol, addend: 0 }
}

impl Emitter<'_> {
    /// The large model has no position-independent form.
    fn code_model(&self) -> CodeModel {
        match self.code.options.code_model {
            CodeModel::Large if self.code.options.image != ImageKind::FixedExecutable => {
                CodeModel::Small
            }
            model => model,
        }
    }

    pub(super) fn symbol_address(&mut self, dst: Reg, symbol: Symbol, addend: i64) {
        let part = |kind| Reference { kind, symbol, addend };
        match self.code_model() {
            CodeModel::Tiny => {
                self.a.relative_address(false, dst, part((R_AARCH64_ADR_PREL_LO21, "")))
            }
            CodeModel::Small => {
                self.a.relative_address(true, dst, part(PAGE));
                self.a.add_reference(false, dst, dst, part((R_AARCH64_ADD_ABS_LO12_NC, ":lo12:")));
            }
            CodeModel::Large => {
                self.a.address_part(dst, 0, part((R_AARCH64_MOVW_UABS_G0_NC, ":abs_g0_nc:")));
                self.a.address_part(dst, 16, part((R_AARCH64_MOVW_UABS_G1_NC, ":abs_g1_nc:")));
                self.a.address_part(dst, 32, part((R_AARCH64_MOVW_UABS_G2_NC, ":abs_g2_nc:")));
                self.a.address_part(dst, 48, part((R_AARCH64_MOVW_UABS_G3, ":abs_g3:")));
            }
        }
    }

    pub(super) fn access_symbol(&mut self, transfer: Transfer, symbol: Symbol, addend: i64) {
        if self.code_model() != CodeModel::Small {
            self.symbol_address(SCRATCH, symbol, addend);
            return self.a.access(transfer, SCRATCH, 0);
        }
        let offsets = [
            R_AARCH64_LDST8_ABS_LO12_NC,
            R_AARCH64_LDST16_ABS_LO12_NC,
            R_AARCH64_LDST32_ABS_LO12_NC,
            R_AARCH64_LDST64_ABS_LO12_NC,
            R_AARCH64_LDST128_ABS_LO12_NC,
        ];
        let kind = (offsets[transfer.bytes.ilog2() as usize], ":lo12:");
        self.a.relative_address(true, SCRATCH, Reference { kind: PAGE, symbol, addend });
        self.a.access_reference(transfer, SCRATCH, Reference { kind, symbol, addend });
    }

    pub(super) fn look_up(&mut self, dst: Reg, symbol: Symbol, what: LookUp) {
        let (page, offset) = match what {
            LookUp::Address | LookUp::Variable => {
                ((R_AARCH64_ADR_GOT_PAGE, ":got:"), (R_AARCH64_LD64_GOT_LO12_NC, ":got_lo12:"))
            }
            LookUp::ThreadOffset => (
                (R_AARCH64_TLSIE_ADR_GOTTPREL_PAGE21, ":gottprel:"),
                (R_AARCH64_TLSIE_LD64_GOTTPREL_LO12_NC, ":gottprel_lo12:"),
            ),
            LookUp::Descriptor => (
                (R_AARCH64_TLSDESC_ADR_PAGE21, ":tlsdesc:"),
                (R_AARCH64_TLSDESC_LD64_LO12, ":tlsdesc_lo12:"),
            ),
        };
        let reg = if what == LookUp::Descriptor { Reg::general(1) } else { dst };
        self.a.relative_address(true, dst, whole(page, symbol));
        let load = Transfer { direction: Direction::Load, bytes: 8, reg };
        self.a.access_reference(load, dst, whole(offset, symbol));
        if what == LookUp::Descriptor {
            let offset = whole((R_AARCH64_TLSDESC_ADD_LO12, ":tlsdesc_lo12:"), symbol);
            self.a.add_reference(false, dst, dst, offset);
            self.a.refer(whole(TLSDESC_CALL, symbol));
            self.a.go_to_register(true, reg);
        } else if what == LookUp::Variable {
            self.a.access(Transfer { reg: SCRATCH, ..load }, dst, 0);
            self.a.go_to_register(true, SCRATCH);
        }
    }

    pub(super) fn thread_local(&mut self, dst: Reg, thread: Reg, symbol: Symbol) {
        let high = whole((R_AARCH64_TLSLE_ADD_TPREL_HI12, ":tprel_hi12:"), symbol);
        let low = whole((R_AARCH64_TLSLE_ADD_TPREL_LO12_NC, ":tprel_lo12_nc:"), symbol);
        self.a.add_reference(true, dst, thread, high);
        self.a.add_reference(false, dst, dst, low);
    }
}
