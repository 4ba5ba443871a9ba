//! Selection for inline assembly.
//!
//! Each piece becomes one instruction, whose operands carry its constraints. Its text is known once
//! registers are allocated; the driver then has it assembled, and emission splices the bytes in.
//! A template of comments alone, such as `black_box`'s, needs no assembler.
//!
//! The allocator knows two classes and fixed registers. An operand of a narrower class is given a
//! fixed register here. A value for a register that the allocator must not be asked for travels in an
//! ordinary one, and is moved by text around the template.

use brine_middle::{Graph, InlineAsm, NodeId, Op, Type};
use smallvec::{SmallVec, smallvec};

use super::constraints::{Constraints, Input, clobber_role};
use super::template::{self, Token};
use super::{Assembly, Class, Dialect, Piece, symbol_name};
use crate::backend::{Error, Result};
use crate::machine::{Block, Control, Entry, Reg, Role};
use crate::select::Select;

/// Selects an Asm or an AsmGoto.
pub(crate) fn select<'a, D: Dialect>(s: &mut impl Select<'a>, node: NodeId) -> Result<()> {
    let graph = s.graph;
    let (id, successors) = match graph.op(node) {
        Op::Asm(id) => (id, &[][..]),
        Op::AsmGoto(id) => (id, graph.successors(graph.block(node))),
        op => unreachable!("{op:?} is no assembly"),
    };
    let mut blocks = successors.iter().map(|block| Block(block.0));
    let (asm, next, labels) = (graph.asm(id), blocks.next(), blocks.collect::<Vec<_>>());
    let operands = Operands::new::<D>(s, node, asm)?;
    operands.added.iter().for_each(|&(reg, role)| s.add_operand(reg, role));

    if template::is_blank(&asm.template) && operands.before.is_empty() && operands.after.is_empty()
    {
        s.emit_control(Control::Opaque);
        next.into_iter().for_each(|next| s.push(Entry::Jump(next)));
    } else {
        let inputs = &graph.inputs(node)[1..];
        let expansion = Expansion { graph, asm, inputs, operands: &operands, labels: labels.len() };
        let pieces = expansion.pieces::<D>()?;
        let assemblies = &mut s.code.data.assemblies;
        let index = assemblies.len() as u32;
        assemblies.push(Assembly::new(asm, pieces, labels));
        s.emit_control(Control::Assembly { index, next });
    }
    for (output, reg) in operands.results {
        let ty = asm.results[output];
        if next.is_some() && (reg.is_general() != ty.is_int() || !operands.after.is_empty()) {
            return Err(Error::unsupported(format!("this `{ty}` output of assembly with labels")));
        }
        let reg = s.in_class(ty.is_int(), ty.bytes(), reg);
        s.define_result(node, output as u32, reg);
    }
    Ok(())
}

/// Where the template finds an operand.
#[derive(Clone, Copy)]
enum Home {
    /// Where the allocator puts the instruction's operand with this position.
    Allocated(usize),
    Unallocated(Reg),
}

/// A move between the operand with this position and a register that the allocator does not know.
#[derive(Clone, Copy)]
struct Transfer {
    position: usize,
    unallocated: Reg,
    ty: Type,
}

/// One piece of assembly's operands, while its instruction is being made.
#[derive(Default)]
struct Operands {
    /// The instruction's operands: inputs, outputs, then clobbers.
    added: SmallVec<[(Reg, Role); 8]>,
    /// For each output and then each input, unless it is an immediate.
    homes: SmallVec<[Option<Home>; 8]>,
    /// For each output that is used: its number and its register.
    results: SmallVec<[(usize, Reg); 4]>,
    before: Vec<Transfer>,
    after: Vec<Transfer>,
}

impl Operands {
    /// Emits what brings the inputs into registers of their classes.
    fn new<'a, D: Dialect>(s: &mut impl Select<'a>, node: NodeId, asm: &InlineAsm) -> Result<Self> {
        let (graph, word) = (s.graph, s.graph.function.word);
        let inputs = &graph.inputs(node)[1..];
        let constraints = Constraints::parse::<D>(asm, inputs.len())?;
        let outputs = &constraints.outputs;
        let allocated = |class: Class| class.as_fixed().filter(|&reg| D::is_allocatable(reg));
        let unallocated = |class: Class| class.as_fixed().filter(|&reg| !D::is_allocatable(reg));

        let homes = smallvec![None; outputs.len() + inputs.len()];
        let mut operands = Operands { homes, ..Operands::default() };
        let mut tied_to: SmallVec<[_; 4]> = smallvec![None; outputs.len()];
        for (number, (&input, &value)) in
            (outputs.len()..).zip(constraints.inputs.iter().zip(inputs))
        {
            let (class, is_early) = match input {
                Input::Immediate => continue,
                Input::In(class) => (class, false),
                Input::Tied(output) => {
                    tied_to[output] = Some(operands.added.len() as u8);
                    (outputs[output].class, outputs[output].is_early)
                }
            };
            let (ty, reg) = (graph.ty(value), s.reg(value));
            let mut reg = s.in_class(class.travels_in_general(), ty.bytes(), reg);
            if is_early && inputs.len() > 1 {
                reg = s.separate(reg);
            }
            let role = allocated(class).map_or(Role::Read, Role::ReadFixed);
            operands.add(number, (reg, role), unallocated(class), ty);
        }
        for (number, (output, &ty)) in outputs.iter().zip(&asm.results).enumerate() {
            let is_used = is_output_used(graph, node, number);
            let role = match unallocated(output.class) {
                Some(reg) if !is_used => {
                    operands.homes[number] = Some(Home::Unallocated(reg));
                    continue;
                }
                // It is written only after the template, so it need be neither early nor tied.
                Some(_) => Role::Write,
                None => output.role(allocated(output.class), tied_to[number]),
            };
            let reg = match (output.class.travels_in_general(), ty.is_int()) {
                (true, _) => s.general(),
                (false, true) => s.vector(word.bytes()),
                (false, false) => s.register_for(ty),
            };
            operands.add(number, (reg, role), unallocated(output.class), ty);
            operands.results.extend(is_used.then_some((number, reg)));
        }
        D::check_operands(&operands.added)?;
        let early = constraints.clobbers.iter().map(|&reg| (reg, false));
        let clobbers = early.chain(constraints.late_clobbers.iter().map(|&reg| (reg, true)));
        for (clobber, is_late) in clobbers.filter(|it| D::is_allocatable(it.0)) {
            if let Some(role) = clobber_role(&operands.added, clobber, is_late) {
                let reg = if clobber.is_general() { s.general() } else { s.vector(word.bytes()) };
                operands.added.push((reg, role));
            }
        }
        Ok(operands)
    }

    /// Adds the template's operand with this number.
    fn add(&mut self, number: usize, operand: (Reg, Role), unallocated: Option<Reg>, ty: Type) {
        let position = self.added.len();
        self.added.push(operand);
        self.homes[number] = Some(unallocated.map_or(Home::Allocated(position), Home::Unallocated));
        let transfers = if operand.1.is_read() { &mut self.before } else { &mut self.after };
        transfers.extend(unallocated.map(|unallocated| Transfer { position, unallocated, ty }));
    }
}

/// Whether an output of the Asm or AsmGoto `asm` has a Result.
fn is_output_used(graph: &Graph, asm: NodeId, output: usize) -> bool {
    let is_result = |n: &NodeId| matches!(graph.op(*n), Op::Result(_));
    let is_it = |n: NodeId| graph.op(n) == Op::Result(output as u32);
    let block = graph.block(asm);
    if graph.terminator(block) == asm {
        let opening = |&arm| graph.body(arm).iter().copied().take_while(is_result);
        return graph.successors(block).iter().flat_map(opening).any(is_it);
    }
    let body = graph.body(block);
    body[body.partition_point(|&n| n <= asm)..].iter().copied().take_while(is_result).any(is_it)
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
    fn pieces<D: Dialect>(&self) -> Result<Vec<Piece>> {
        let syntax = D::syntax(self.asm);
        let moves = |transfers: &[Transfer], is_input, pieces: &mut Vec<Piece>| {
            for &Transfer { position, unallocated, ty } in transfers {
                let text = move |reg| match is_input {
                    true => D::move_text(ty, unallocated, reg),
                    false => D::move_text(ty, reg, unallocated),
                };
                pieces.push(Piece::Register(position, Box::new(text)));
            }
        };
        let mut pieces = Vec::new();
        moves(&self.operands.before, true, &mut pieces);
        pieces.push(Piece::Text(syntax.directive.into()));
        for token in template::tokens(&self.asm.template)? {
            match token {
                Token::Text(text) => pieces.push(Piece::Text(text.into())),
                Token::Dollar => pieces.push(Piece::Text(syntax.dollar.into())),
                Token::Unique => pieces.push(Piece::Unique),
                Token::Operand { number, modifier } => {
                    let refusal = || template::bad_operand(&self.asm.template, number);
                    let (prefix, operand) =
                        self.operand::<D>(number, modifier).ok_or_else(refusal)?;
                    pieces.extend([Piece::Text(prefix.into()), operand]);
                }
            }
        }
        moves(&self.operands.after, false, &mut pieces);
        Ok(pieces)
    }

    /// What the syntax puts before an operand, and the operand.
    fn operand<D: Dialect>(&self, number: usize, modifier: Option<char>) -> Option<(&str, Piece)> {
        let syntax = D::syntax(self.asm);
        let Some(&home) = self.operands.homes.get(number) else {
            let label = number - self.operands.homes.len();
            return (label < self.labels).then_some(("", Piece::Label(label)));
        };
        let input = number.checked_sub(self.asm.results.len()).map(|input| self.inputs[input]);
        let bytes = input.map_or_else(|| self.asm.results[number], |n| self.graph.ty(n)).bytes();
        let register = match home {
            Some(Home::Allocated(position)) => {
                let is_general = self.operands.added[position].0.is_general();
                Piece::Register(position, Box::new(D::speller(modifier, is_general, bytes)?))
            }
            Some(Home::Unallocated(reg)) => {
                Piece::Text(D::speller(modifier, reg.is_general(), bytes)?(reg))
            }
            None => {
                let prefix = if modifier.is_none() { syntax.immediate_prefix } else { "" };
                return Some((prefix, Piece::Text(immediate_text(self.graph, input?)?)));
            }
        };
        Some((syntax.register_prefix, register))
    }
}

/// How text spells an operand that is a number, or a symbol with an offset.
fn immediate_text(graph: &Graph, node: NodeId) -> Option<String> {
    if let Some(value) = graph.as_signed_const(node) {
        return Some(value.to_string());
    }
    let (base, offset) = graph.split_address(node);
    let name = match graph.op(base) {
        Op::Address(id) | Op::WeakAddress(id) | Op::ThreadLocal(id) => symbol_name(id),
        Op::Helper(helper) => helper.name().to_owned(),
        _ => return None,
    };
    Some(if offset == 0 { name } else { format!("{name}{offset:+}") })
}
