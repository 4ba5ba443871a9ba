//! Inline assembly. Each piece becomes one instruction, whose operands carry its constraints.
//!
//! Moves and constants may use the scratch register at any time. So a value that is to be in that
//! one travels in another, and is moved by text around the template.

use brine_backend_common::assembly::constraints::{self, Constraints, Input, clobber_role};
use brine_backend_common::assembly::template::{self, Token};
use brine_backend_common::assembly::{self, Assembly, Piece, immediate_text, is_output_used};
use brine_backend_common::machine::Entry;
use brine_backend_common::select::Select;
use brine_middle::{InlineAsm, NodeId};

use super::Selector;
use crate::inst::{Inst, Role};
use crate::registers::{LINK, Reg, SCRATCH, name};
use crate::{Error, Result};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Class {
    General,
    Vector,
    /// One of the first sixteen vector registers.
    LowVector,
    Fixed(Reg),
}

impl constraints::Class for Class {
    fn of_code(code: &str) -> Option<Class> {
        let classes = [("r", Class::General), ("w", Class::Vector), ("x", Class::LowVector)];
        classes.into_iter().find_map(|(known, class)| (known == code).then_some(class))
    }

    fn fixed(reg: Reg) -> Class {
        Class::Fixed(reg)
    }

    fn register(name: &str) -> Option<Reg> {
        let (letter, number) = name.split_at_checked(1)?;
        match (letter, number.parse()) {
            _ if name == "lr" => Some(LINK),
            ("x" | "w", Ok(number @ (..=28 | 30))) => Some(Reg::general(number)),
            ("v" | "z" | "q" | "d" | "s" | "h" | "b", Ok(number @ ..=31)) => {
                Some(Reg::vector(number))
            }
            _ => None,
        }
    }

    fn is_never_live(name: &str) -> bool {
        name.starts_with('p') || matches!(name, "ffr" | "nzcv")
    }
}

impl Class {
    fn is_general(self) -> bool {
        matches!(self, Class::General) || matches!(self, Class::Fixed(reg) if reg.is_general())
    }

    /// The register that the allocator is to use.
    fn as_fixed(self) -> Option<Reg> {
        if let Class::Fixed(reg) = self { Some(reg).filter(|&reg| reg != SCRATCH) } else { None }
    }
}

/// One piece of assembly's operands, while its instruction is being made.
#[derive(Default)]
struct Operands {
    /// Those of the instruction: inputs, outputs, then clobbers.
    added: Vec<(Reg, Role)>,
    /// For each output and then each input, its position among those, if it has one.
    positions: Vec<Option<usize>>,
    /// The positions of what is to be moved into the scratch register, and out of it.
    scratch: [Option<usize>; 2],
}

impl Operands {
    fn add(&mut self, number: usize, class: Class, reg: Reg, role: Role) {
        self.positions[number] = Some(self.added.len());
        if class == Class::Fixed(SCRATCH) {
            self.scratch[usize::from(!role.is_read())] = self.positions[number];
        }
        self.added.push((reg, role));
    }
}

impl Selector<'_> {
    /// Selects an Asm or an AsmGoto.
    pub(super) fn inline_assembly(&mut self, node: NodeId) -> Result<()> {
        let graph = self.graph;
        let ((asm, next, labels), inputs) =
            (assembly::parts(graph, node), &graph.inputs(node)[1..]);
        let operands = self.assembly_operands(node, asm, inputs)?;
        operands.added.iter().for_each(|&(reg, role)| self.add_operand(reg, role));
        if template::is_blank(&asm.template) && operands.scratch == [None; 2] {
            self.emit(Inst::Opaque);
            next.into_iter().for_each(|next| self.push(Entry::Jump(next)));
        } else {
            let pieces = self.assembly_text(asm, inputs, &operands, labels.len())?;
            let index = self.add_assembly(Assembly::new(asm, pieces, labels));
            self.emit(Inst::Assembly { index, next });
        }
        for (output, &ty) in asm.results.iter().enumerate() {
            let Some(position) =
                operands.positions[output].filter(|_| is_output_used(graph, node, output))
            else {
                continue;
            };
            let reg = operands.added[position].0;
            if next.is_some() && (reg.is_general() != ty.is_int() || operands.scratch[1].is_some())
            {
                return Err(Error::unsupported(format!(
                    "this `{ty}` output of assembly with labels"
                )));
            }
            let reg = self.in_class(ty.is_int(), ty.bytes(), reg);
            self.define_result(node, output as u32, reg);
        }
        Ok(())
    }

    /// Emits what brings the inputs into registers of their classes.
    fn assembly_operands(
        &mut self,
        node: NodeId,
        asm: &InlineAsm,
        inputs: &[NodeId],
    ) -> Result<Operands> {
        let mut constraints = Constraints::<Class>::parse(asm, inputs.len())?;
        let low = |class| (class == Class::LowVector).then(|| (0..16).map(Reg::vector));
        constraints.narrow(Class::as_fixed, low)?;
        let outputs = &constraints.outputs;
        let mut operands =
            Operands { positions: vec![None; outputs.len() + inputs.len()], ..Operands::default() };
        let mut tied_to = vec![None; outputs.len()];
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
            let reg = self.reg(value);
            let mut reg = self.in_class(class.is_general(), self.graph.ty(value).bytes(), reg);
            if is_early && inputs.len() > 1 {
                reg = self.separate(reg, Inst::Opaque);
            }
            operands.add(number, class, reg, class.as_fixed().map_or(Role::Read, Role::ReadFixed));
        }
        for (number, (output, &ty)) in outputs.iter().zip(&asm.results).enumerate() {
            if output.class != Class::Fixed(SCRATCH) || is_output_used(self.graph, node, number) {
                let bytes = ty.bytes().next_power_of_two().max(8);
                let reg =
                    if output.class.is_general() { self.general() } else { self.vector(bytes) };
                operands.add(
                    number,
                    output.class,
                    reg,
                    output.role(output.class.as_fixed(), tied_to[number]),
                );
            }
        }
        for &clobber in constraints.clobbers.iter().filter(|&&reg| reg != SCRATCH) {
            if let Some(role) = clobber_role(&operands.added, clobber) {
                let reg = if clobber.is_general() { self.general() } else { self.vector(8) };
                operands.added.push((reg, role));
            }
        }
        Ok(operands)
    }

    /// Fills in all that a template can know before registers are allocated.
    fn assembly_text(
        &self,
        asm: &InlineAsm,
        inputs: &[NodeId],
        operands: &Operands,
        labels: usize,
    ) -> Result<Vec<Piece>> {
        let operand = |number: usize, modifier| {
            let Some(&position) = operands.positions.get(number) else {
                return Some(number - operands.positions.len())
                    .filter(|&label| label < labels)
                    .map(Piece::Label);
            };
            let Some(position) = position else {
                let input = inputs[number.checked_sub(asm.results.len())?];
                return immediate_text(self.graph, input).map(Piece::Text);
            };
            let letter = match (modifier, operands.added[position].0.is_general()) {
                (None, true) => 'x',
                (None, false) => 'v',
                (Some(letter @ ('w' | 'x')), true)
                | (Some(letter @ ('b' | 'h' | 's' | 'd' | 'q')), false) => letter,
                _ => return None,
            };
            Some(Piece::Register(
                position,
                Box::new(move |reg| format!("{letter}{}", reg.number())),
            ))
        };
        let mut pieces = Vec::new();
        let [before, after] = operands.scratch;
        pieces.extend(before.map(|at| Piece::Register(at, Box::new(|reg| moving(SCRATCH, reg)))));
        for token in template::tokens(&asm.template)? {
            pieces.push(match token {
                Token::Text(text) => Piece::Text(text.into()),
                Token::Dollar => Piece::Text("$".into()),
                Token::Unique => Piece::Unique,
                Token::Operand { number, modifier } => operand(number, modifier)
                    .ok_or_else(|| template::bad_operand(&asm.template, number))?,
            });
        }
        pieces.extend(after.map(|at| Piece::Register(at, Box::new(|reg| moving(reg, SCRATCH)))));
        Ok(pieces)
    }
}

fn moving(to: Reg, from: Reg) -> String {
    format!("\nmov {}, {}\n", name(to, 8), name(from, 8))
}
