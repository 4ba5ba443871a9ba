//! The frames of foreign code for x86-64, whose instructions are not read.

use crate::Relocation;
use gimli::{
    BaseAddresses, CallFrameInstruction, CieOrFde, DebugFrame, EhFrame, EndianSlice, LittleEndian,
    UnwindSection, X86_64,
};
use object::{Object, ObjectSection, ObjectSymbol, RelocationTarget, SectionIndex};

const RETURN_ADDRESS: u64 = 8;

type Bytes<'a> = EndianSlice<'a, LittleEndian>;

/// The most that the one function in a section of an object file has on the stack, if the file's
/// `.stack_sizes` says so, or its `.debug_frame` or `.eh_frame` without a frame pointer.
pub fn described_frames(file: &[u8], section: u32) -> Option<u64> {
    let file = object::File::parse(file).ok()?;
    let is_of_function = |relocation: &object::Relocation| match relocation.target() {
        RelocationTarget::Symbol(symbol) => file
            .symbol_by_index(symbol)
            .is_ok_and(|symbol| symbol.section_index() == Some(SectionIndex(section as usize))),
        _ => false,
    };
    let described = file.sections().filter_map(|table| {
        let name = table
            .name()
            .ok()
            .filter(|it| [".stack_sizes", ".debug_frame", ".eh_frame"].contains(it))?;
        let (at, _) = table.relocations().find(|(_, relocation)| is_of_function(relocation))?;
        let (bytes, at) = (table.data().ok()?, at as usize);
        match name {
            ".stack_sizes" => {
                let size = gimli::leb128::read::unsigned(&mut Bytes::new(
                    bytes.get(at + 8..)?,
                    LittleEndian,
                ));
                size.ok()?.checked_add(RETURN_ADDRESS)
            }
            ".debug_frame" => deepest_rule(&DebugFrame::new(bytes, LittleEndian), at),
            _ => deepest_rule(&EhFrame::new(bytes, LittleEndian), at),
        }
    });
    described.max()
}

/// The greatest distance of the canonical frame address from the stack pointer, in the entry whose
/// address lies at `at`. `None` if that is ever found in another way.
fn deepest_rule<'a>(table: &impl UnwindSection<Bytes<'a>, Offset: Copy>, at: usize) -> Option<u64> {
    /// An entry's length, and its pointer to the common one.
    const HEADER: usize = 8;
    let bases = BaseAddresses::default().set_eh_frame(0);
    let mut entries = table.entries(&bases);
    let entry = std::iter::from_fn(|| entries.next().ok()?).find_map(|entry| match entry {
        CieOrFde::Fde(partial) if partial.offset() + HEADER == at => {
            partial.parse(|table, bases, offset| table.cie_from_offset(bases, offset)).ok()
        }
        _ => None,
    })?;
    let (mut instructions, mut deepest) = (entry.instructions(table, &bases), RETURN_ADDRESS);
    while let Some(instruction) = instructions.next().ok()? {
        match instruction {
            CallFrameInstruction::DefCfaOffset { offset }
            | CallFrameInstruction::DefCfa { register: X86_64::RSP, offset } => {
                deepest = deepest.max(offset)
            }
            CallFrameInstruction::DefCfa { .. }
            | CallFrameInstruction::DefCfaSf { .. }
            | CallFrameInstruction::DefCfaOffsetSf { .. }
            | CallFrameInstruction::DefCfaRegister { .. }
            | CallFrameInstruction::DefCfaExpression { .. } => return None,
            _ => {}
        }
    }
    Some(deepest)
}

/// Whether any two bytes look like a call or a jump through a register or memory that has no
/// relocation. It errs only towards yes.
pub fn may_call_indirectly(code: &[u8], relocations: &[Relocation]) -> bool {
    let is_relocated = |at: usize| relocations.iter().any(|it| it.offset == at as u64 + 2);
    let mut pairs = code.windows(2).enumerate();
    pairs
        .any(|(at, pair)| pair[0] == 0xFF && matches!(pair[1] >> 3 & 7, 2 | 4) && !is_relocated(at))
}
