//! The sequences that reach symbols and thread locals ("ELF for the Arm 64-bit Architecture",
//! section 5.7, and the code models of the System V ABI's section 7).

use brine_backend_common::backend::{CodeModel, ImageKind};
use brine_platform::relocation::GotKind;
use brine_platform::relocation::RelocationKind;
use brine_platform::relocation::Value::{self, Address, ThreadOffset};
use brine_platform::relocation::aarch64::Immediate::*;
use brine_platform::relocation::aarch64::{GOT_LOAD, GOT_PAGE, absolute, page, relative};

use super::Emitter;
use crate::Symbol;
use crate::encode::{Direction, Reference, Transfer};
use crate::inst::LookUp;
use crate::registers::{Reg, SCRATCH};

/// A relocation, and how text asks for it.
type Kind = (RelocationKind, &'static str);

const DESCRIPTOR: Value = Value::Got(GotKind::TlsDescriptor);
const THREAD_OFFSET_ENTRY: Value = Value::Got(GotKind::ThreadOffset);

const PAGE: Kind = (page(Address), "");
const TLSDESC_CALL: Kind = (RelocationKind::DESCRIPTOR_CALL, "");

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
                self.a.relative_address(false, dst, part((relative(Address, Adr), "")))
            }
            CodeModel::Small | CodeModel::Medium => {
                self.a.relative_address(true, dst, part(PAGE));
                self.a.add_reference(
                    false,
                    dst,
                    dst,
                    part((absolute(Address, AddLow12), ":lo12:")),
                );
            }
            CodeModel::Large => {
                self.a.address_part(dst, 0, part((absolute(Address, MoveKeep(0)), ":abs_g0_nc:")));
                self.a.address_part(dst, 16, part((absolute(Address, MoveKeep(1)), ":abs_g1_nc:")));
                self.a.address_part(dst, 32, part((absolute(Address, MoveKeep(2)), ":abs_g2_nc:")));
                self.a.address_part(
                    dst,
                    48,
                    part((absolute(Address, MoveUnsigned(3)), ":abs_g3:")),
                );
            }
        }
    }

    pub(super) fn access_symbol(&mut self, transfer: Transfer, symbol: Symbol, addend: i64) {
        if self.code_model() != CodeModel::Small {
            self.symbol_address(SCRATCH, symbol, addend);
            return self.a.access(transfer, SCRATCH, 0);
        }
        let kind = (absolute(Address, Low12(transfer.bytes.ilog2() as u8)), ":lo12:");
        self.a.relative_address(true, SCRATCH, Reference { kind: PAGE, symbol, addend });
        self.a.access_reference(transfer, SCRATCH, Reference { kind, symbol, addend });
    }

    pub(super) fn look_up(&mut self, dst: Reg, symbol: Symbol, what: LookUp) {
        let (page, offset) = match what {
            LookUp::Address | LookUp::Variable => ((GOT_PAGE, ":got:"), (GOT_LOAD, ":got_lo12:")),
            LookUp::ThreadOffset => (
                (page(THREAD_OFFSET_ENTRY), ":gottprel:"),
                (absolute(THREAD_OFFSET_ENTRY, Low12(3)), ":gottprel_lo12:"),
            ),
            LookUp::Descriptor => (
                (page(DESCRIPTOR), ":tlsdesc:"),
                (absolute(DESCRIPTOR, Low12(3)), ":tlsdesc_lo12:"),
            ),
        };
        let reg = if what == LookUp::Descriptor { Reg::general(1) } else { dst };
        self.a.relative_address(true, dst, whole(page, symbol));
        let load = Transfer { direction: Direction::Load, bytes: 8, reg };
        self.a.access_reference(load, dst, whole(offset, symbol));
        if what == LookUp::Descriptor {
            let offset = whole((absolute(DESCRIPTOR, AddLow12), ":tlsdesc_lo12:"), symbol);
            self.a.add_reference(false, dst, dst, offset);
            self.a.refer(whole(TLSDESC_CALL, symbol));
            self.a.go_to_register(true, reg);
        } else if what == LookUp::Variable {
            self.a.access(Transfer { reg: SCRATCH, ..load }, dst, 0);
            self.a.go_to_register(true, SCRATCH);
        }
    }

    pub(super) fn thread_local(&mut self, dst: Reg, thread: Reg, symbol: Symbol) {
        let high = whole((absolute(ThreadOffset, High12), ":tprel_hi12:"), symbol);
        let low = whole((absolute(ThreadOffset, AddLow12), ":tprel_lo12_nc:"), symbol);
        self.a.add_reference(true, dst, thread, high);
        self.a.add_reference(false, dst, dst, low);
    }
}
