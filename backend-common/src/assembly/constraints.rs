//! LLVM's constraint strings, as far as rustc writes them: `=&r,={ax},0,s,!i,~{xmm3},~{memory}`.
//!
//! Outputs come first, then inputs and labels, then clobbers. A template numbers them in that order.

use brine_middle::InlineAsm;
use smallvec::SmallVec;

use super::{Class, Dialect};
use crate::backend::{Error, Result};
use crate::machine::{Reg, Role};

pub struct Constraints {
    pub outputs: SmallVec<[Output; 4]>,
    pub inputs: SmallVec<[Input; 4]>,
    pub clobbers: Vec<Reg>,
    /// Those that overlap an output which is not early, and so may hold an input.
    pub late_clobbers: Vec<Reg>,
}

#[derive(Clone, Copy)]
pub struct Output {
    pub class: Class,
    /// It may be written before all inputs have been read.
    pub is_early: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Input {
    In(Class),
    /// In the register of the output with this number.
    Tied(usize),
    /// A number or a symbol, which becomes part of the text.
    Immediate,
}

impl Constraints {
    /// Those of `asm`, which is given this many inputs.
    pub fn parse<D: Dialect>(asm: &InlineAsm, inputs: usize) -> Result<Self> {
        let text = &asm.constraints;
        let mut constraints = Constraints {
            outputs: SmallVec::new(),
            inputs: SmallVec::new(),
            clobbers: Vec::new(),
            late_clobbers: Vec::new(),
        };
        for item in text.split(',').filter(|item| !item.is_empty()) {
            let refusal = || Error::unsupported(format!("the assembly constraint `{item}`"));
            constraints.add::<D>(item).ok_or_else(refusal)?;
        }
        if (constraints.outputs.len(), constraints.inputs.len()) != (asm.results.len(), inputs) {
            return Err(Error::unsupported(format!("these operands for `{text}`")));
        }
        // A register that overlaps an input's must hold no other input, even if it is an output too.
        for output in &mut constraints.outputs {
            let is_clobbered = |reg| constraints.clobbers.contains(&reg);
            output.is_early |= output.class.as_fixed().is_some_and(is_clobbered)
                && !constraints.inputs.contains(&Input::In(output.class));
        }
        constraints.narrow()?;
        Ok(constraints)
    }

    /// Gives a register to each operand of a class that the allocator does not know.
    fn narrow(&mut self) -> Result<()> {
        // An input holds its register on entry, and an output on exit. One that is early or tied to
        // an input holds it throughout, as a clobber does.
        const ENTRY: u8 = 1;
        const EXIT: u8 = 2;
        let mut operands: SmallVec<[(&mut Class, u8); 8]> = SmallVec::new();
        for (number, output) in self.outputs.iter_mut().enumerate() {
            let is_tied =
                self.inputs.iter().any(|it| matches!(*it, Input::Tied(to) if to == number));
            let times = if output.is_early || is_tied { ENTRY | EXIT } else { EXIT };
            operands.push((&mut output.class, times));
        }
        operands.extend(self.inputs.iter_mut().filter_map(|input| match input {
            Input::In(class) => Some((class, ENTRY)),
            _ => None,
        }));
        let fixed = operands.iter().filter_map(|(class, times)| Some((class.as_fixed()?, *times)));
        let clobbered = self.clobbers.iter().map(|&reg| (reg, ENTRY | EXIT));
        let mut taken: Vec<(Reg, u8)> = fixed.chain(clobbered).collect();
        taken.extend(self.late_clobbers.iter().map(|&reg| (reg, EXIT)));
        // Those that can share with nothing choose first.
        operands.sort_by_key(|&(_, times)| times != ENTRY | EXIT);
        for (class, times) in operands {
            let Class::Among(members) = *class else { continue };
            let is_free =
                |reg: &Reg| taken.iter().all(|other| other.0 != *reg || other.1 & times == 0);
            let free = members.iter().copied().find(is_free).ok_or_else(|| {
                Error("inline assembly asks for more registers than there are".into())
            })?;
            *class = Class::Fixed(free);
            taken.push((free, times));
        }
        Ok(())
    }

    fn add<D: Dialect>(&mut self, item: &str) -> Option<()> {
        if let Some(name) = in_braces(item.trim_start_matches(['=', '&', '~'])) {
            let is_late = item.starts_with("={");
            if is_late { &mut self.late_clobbers } else { &mut self.clobbers }
                .extend(D::overlapped(name));
        }
        let class = |code| match in_braces(code) {
            Some(name) => D::register(name).map(Class::Fixed),
            None => D::class(code),
        };
        if let Some(output) = item.strip_prefix('=') {
            let early = output.strip_prefix('&');
            let class = class(early.unwrap_or(output))?;
            self.outputs.push(Output { class, is_early: early.is_some() });
        } else if let Some(clobber) = item.strip_prefix('~') {
            // Memory and the flags are always taken as changed.
            let name = in_braces(clobber)?;
            if !matches!(name, "memory" | "cc") && !D::is_never_live(name) {
                self.clobbers.push(D::register(name)?);
            }
        } else if let Ok(output) = item.parse() {
            self.outputs.get(output)?;
            self.inputs.push(Input::Tied(output));
        } else if matches!(item, "i" | "n" | "s") {
            self.inputs.push(Input::Immediate);
        } else if item != "!i" {
            self.inputs.push(Input::In(class(item)?));
        }
        Some(())
    }
}

impl Output {
    /// Its role, given the register that it names and the position of the input that is tied to it.
    pub fn role(&self, fixed: Option<Reg>, tied_to: Option<u8>) -> Role {
        match (fixed, tied_to) {
            (Some(fixed), None) if self.is_early => Role::WriteFixedEarly(fixed),
            (Some(fixed), _) => Role::WriteFixed(fixed),
            (None, Some(input)) => Role::Overwrite(input),
            (None, None) if self.is_early => Role::WriteEarly,
            (None, None) => Role::Write,
        }
    }
}

/// A clobber is an unused output that no input shares, unless it `is_late` or the input names it. Returns its
/// role, unless one of `operands` writes the register already.
pub fn clobber_role(operands: &[(Reg, Role)], fixed: Reg, is_late: bool) -> Option<Role> {
    let has = |role| operands.iter().any(|operand| operand.1 == role);
    let (late, early) = (Role::WriteFixed(fixed), Role::WriteFixedEarly(fixed));
    (!has(late) && !has(early)).then_some(if is_late || has(Role::ReadFixed(fixed)) {
        late
    } else {
        early
    })
}

fn in_braces(code: &str) -> Option<&str> {
    code.strip_prefix('{')?.strip_suffix('}')
}
