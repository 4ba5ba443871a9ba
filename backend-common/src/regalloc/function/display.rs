//! The allocator's input as text, for dumps and failure reports.

use std::fmt::{self, Debug, Display, Formatter};

use super::{Constraint, Function, InstKind, Operand, OperandKind, Timing};

impl Display for Operand {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let role = match (self.kind, self.timing) {
            (OperandKind::Use, Timing::Early) => "",
            (OperandKind::Use, Timing::Late) => "late ",
            (OperandKind::Def, Timing::Early) => "early def ",
            (OperandKind::Def, Timing::Late) => "def ",
        };
        write!(f, "{role}{:?}", self.vreg)?;
        match self.constraint {
            Constraint::Reg => Ok(()),
            Constraint::RegOrStack => write!(f, ":any"),
            Constraint::Fixed(reg) => write!(f, ":{reg:?}"),
            Constraint::Reuse { input, commutes_with: None } => write!(f, ":reuse({input})"),
            Constraint::Reuse { input, commutes_with: Some(other) } => {
                write!(f, ":reuse({input}|{other})")
            }
            Constraint::Prefer { input, .. } => write!(f, ":prefer({input})"),
        }
    }
}

impl<I: Debug, L> Display for Function<I, L> {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        for block in self.blocks() {
            for index in self.body.insts(block) {
                let inst = &self.body.insts[index as usize];
                match inst.kind {
                    InstKind::Label => {
                        let cold = if self.is_cold(block) { ", cold" } else { "" };
                        write!(f, "b{} (x{}{cold}):", block.0, self.frequency(block))?;
                    }
                    InstKind::Jump => write!(f, "{index:5}  jump")?,
                    InstKind::Target(i) => {
                        write!(f, "{index:5}  {:?}", self.target_insts[i as usize].0)?;
                    }
                }
                for (position, operand) in self.body.operands(index).iter().enumerate() {
                    write!(f, "{} {operand}", if position == 0 { "" } else { "," })?;
                }
                if !inst.clobbers.is_empty() {
                    write!(f, " clobbers {}", inst.clobbers.len())?;
                }
                if index == self.body.terminator(block) {
                    for successor in self.successors(block) {
                        write!(f, " -> b{}", successor.0)?;
                    }
                }
                writeln!(f)?;
            }
        }
        for (copy, original) in self.copy_of.iter().enumerate() {
            if self.has_copies && original.index() != copy {
                writeln!(f, "v{copy} = {original:?}")?;
            }
        }
        Ok(())
    }
}
