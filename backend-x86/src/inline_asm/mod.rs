//! Selection for inline assembly.
//!
//! Each piece becomes one instruction, whose operands carry its constraints. Its text is known once
//! registers are allocated; the driver then has it assembled, and emission splices the bytes in.
//! A template of comments alone, such as `black_box`'s, needs no assembler.

mod constraints;
mod operands;
mod view;

use brine_backend_common::assembly::template::{self, Token};
use brine_backend_common::assembly::{self, Assembly, Piece, immediate_text, is_output_used};
use brine_backend_common::machine::Entry;
use brine_backend_common::registers::RegSet;
use brine_middle::{Graph, InlineAsm, NodeId};

use crate::inst::Inst;
use crate::registers::X86Reg;
use crate::select::Selector;
use crate::{Error, Result};
use constraints::Constraints;
use operands::{Home, Operands, Transfer, in_bank, is_mask};
use view::View;

/// An instruction that has operands but no code.
const NOTHING: Inst = Inst::Bytes { text: "# opaque", bytes: &[], clobbers: RegSet::EMPTY };

const INTEL: &str = "\n.intel_syntax noprefix\n";
const ATT: &str = "\n.att_syntax\n";

/// Selects an Asm or an AsmGoto.
pub fn select(s: &mut Selector, node: NodeId) -> Result<()> {
    let graph = s.graph;
    let (asm, next, labels) = assembly::parts(graph, node);
    let inputs = &graph.inputs(node)[1..];
    let mut constraints = Constraints::parse(asm, inputs.len())?;
    let is_used = |output| is_output_used(graph, node, output);
    let operands = Operands::new(s, &mut constraints, inputs, &asm.results, is_used)?;
    operands.extras.iter().for_each(|&(reg, role)| s.add_operand(reg, role));

    if template::is_blank(&asm.template) && operands.before.len() + operands.after.len() == 0 {
        s.emit(NOTHING);
        next.into_iter().for_each(|next| s.push(Entry::Jump(next)));
    } else {
        let pieces = Expansion { graph, asm, inputs, operands: &operands, labels: labels.len() };
        let pieces = pieces.pieces()?;
        let index = s.add_assembly(Assembly::new(asm, pieces, labels));
        s.emit(Inst::Assembly { index, next });
    }
    for (output, reg) in operands.results {
        let ty = asm.results[output];
        if next.is_some() && (reg.is_general() != ty.is_int() || !operands.after.is_empty()) {
            return Err(Error::unsupported(format!("this `{ty}` output of assembly with labels")));
        }
        let reg = in_bank(s, reg, ty, ty.is_int());
        s.define_result(node, output as u32, reg);
    }
    Ok(())
}

/// Fills in all that a template can know before registers are allocated.
struct Expansion<'a> {
    graph: &'a Graph,
    asm: &'a InlineAsm,
    inputs: &'a [NodeId],
    operands: &'a Operands,
    labels: usize,
}

impl Expansion<'_> {
    fn pieces(&self) -> Result<Vec<Piece>> {
        let mut pieces = Vec::new();
        self.operands.before.iter().for_each(|input| transfer(&mut pieces, input, true));
        pieces.push(Piece::Text(if self.asm.intel_syntax { INTEL } else { ATT }.into()));
        for token in template::tokens(&self.asm.template)? {
            match token {
                Token::Text(text) => pieces.push(Piece::Text(text.into())),
                // LLVM drops it in Intel syntax, and programs that write `add rax, $1` rely on that.
                Token::Dollar if self.asm.intel_syntax => {}
                Token::Dollar => pieces.push(Piece::Text("$".into())),
                Token::Unique => pieces.push(Piece::Unique),
                Token::Operand { number, modifier } => {
                    let refusal = || template::bad_operand(&self.asm.template, number);
                    pieces.extend(self.operand(number, modifier).ok_or_else(refusal)?);
                }
            }
        }
        self.operands.after.iter().for_each(|output| transfer(&mut pieces, output, false));
        Ok(pieces)
    }

    /// The operand's sigil, if the syntax has one, and the operand.
    fn operand(&self, number: usize, modifier: Option<char>) -> Option<[Piece; 2]> {
        let sigil = |att: &str| Piece::Text(if self.asm.intel_syntax { "" } else { att }.into());
        let Some(&home) = self.operands.homes.get(number) else {
            let label = number - self.operands.homes.len();
            return (label < self.labels).then(|| [sigil(""), Piece::Label(label)]);
        };
        let input = number.checked_sub(self.asm.results.len()).map(|input| self.inputs[input]);
        let bytes = input.map_or_else(|| self.asm.results[number], |n| self.graph.ty(n)).bytes();
        let register = match home {
            Some(Home::Allocated(position)) => {
                let is_general = self.operands.extras[position].0.is_general();
                View::new(modifier, is_general, bytes)?.of_operand(position)
            }
            Some(Home::Unallocated(reg)) => {
                Piece::Text(View::new(modifier, false, bytes)?.name(reg))
            }
            None => {
                let mark = if modifier.is_none() { "$" } else { "" };
                return Some([sigil(mark), Piece::Text(immediate_text(self.graph, input?)?)]);
            }
        };
        Some([sigil("%"), register])
    }
}

/// Appends the move into, or out of, a register that the allocator does not know.
fn transfer(pieces: &mut Vec<Piece>, transfer: &Transfer, is_input: bool) {
    let Transfer { position, unallocated, ty } = *transfer;
    // These forms need no more than the type itself does: AVX-512F, or BW for wider masks.
    let (mnemonic, bytes) = match (is_mask(unallocated), ty.bytes()) {
        (true, 8) => ("kmovq", 8),
        (true, 4) => ("kmovd", 4),
        (true, _) => ("kmovw", 4),
        (false, _) => ("vmovaps", 64),
    };
    let mut operands =
        [Piece::Text(unallocated.name(bytes)), View::Low { bytes }.of_operand(position)];
    if !is_input {
        operands.reverse();
    }
    let [to, from] = operands;
    pieces.extend([Piece::Text(format!("{INTEL}{mnemonic} ")), to, Piece::Text(", ".into()), from]);
}
