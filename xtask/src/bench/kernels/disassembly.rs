//! Tells from an AArch64 program's disassembly which of its functions compute in vectors.

use crate::bench::project::Project;
use crate::{Result, process};
use std::path::Path;
use std::process::Command;

/// What scalar code too does in vector registers: moves, and `copysign`.
const SCALAR_IDIOMS: [&str; 6] = ["mov", "movi", "mvni", "bit", "bif", "bsl"];
/// These, on eight bytes, are a scalar `count_ones`.
const BIT_COUNT: [&str; 3] = ["cnt", "addv", "uaddlv"];
const ARRANGEMENTS: [&str; 7] = [".16b", ".8b", ".8h", ".4h", ".4s", ".2s", ".2d"];
/// A loop may have been left in an iterator's `fold`, or in what that calls.
const MAX_CALL_DEPTH: u32 = 2;

pub struct Disassembly(Vec<Function>);

struct Function {
    address: u64,
    name: String,
    has_vectors: bool,
    /// Where its calls and jumps lead.
    targets: Vec<u64>,
}

impl Disassembly {
    pub fn of(project: &Project, program: &Path) -> Result<Self> {
        let mut objdump = Command::new(project.tool("objdump"));
        objdump.args(["--disassemble", "--demangle", "--no-show-raw-insn"]).arg(program);
        Ok(Self::parse(&String::from_utf8(process::output(&mut objdump)?)?))
    }

    fn parse(text: &str) -> Self {
        let hex = |digits: &str| u64::from_str_radix(digits, 16).ok();
        let mut functions = Vec::<Function>::new();
        for line in text.lines() {
            let heading = line.strip_suffix(">:").and_then(|it| it.split_once(" <"));
            if let Some((Some(address), name)) = heading.map(|(at, name)| (hex(at), name.into())) {
                functions.push(Function { address, name, has_vectors: false, targets: Vec::new() });
            } else if let (Some(function), &[_, mnemonic, operands, ..]) =
                (functions.last_mut(), &line.split('\t').collect::<Vec<_>>()[..])
            {
                if let "b" | "bl" = mnemonic {
                    function.targets.extend(operands.split(' ').next().and_then(hex));
                } else {
                    function.has_vectors |= is_vector_operation(mnemonic, operands);
                }
            }
        }
        functions.sort_by_key(|function| function.address);
        Self(functions)
    }

    /// Whether the function with this path, or one near it among its callees, computes in vectors.
    pub fn is_vectorised(&self, path: &str) -> bool {
        let is_named = |function: &&Function| {
            let suffix = function.name.strip_prefix(path);
            suffix.is_some_and(|it| it.is_empty() || it.starts_with([':', '.', ' ']))
        };
        self.0.iter().filter(is_named).any(|it| self.reaches_vectors(it, MAX_CALL_DEPTH))
    }

    fn reaches_vectors(&self, function: &Function, depth: u32) -> bool {
        let callee = |target| self.0.binary_search_by_key(target, |it| it.address).ok();
        let mut callees = function.targets.iter().filter_map(callee);
        function.has_vectors
            || depth > 0 && callees.any(|at| self.reaches_vectors(&self.0[at], depth - 1))
    }
}

fn is_vector_operation(mnemonic: &str, operands: &str) -> bool {
    let counts_bits = BIT_COUNT.contains(&mnemonic) && operands.contains(".8b");
    ARRANGEMENTS.iter().any(|it| operands.contains(it))
        && !SCALAR_IDIOMS.contains(&mnemonic)
        && !counts_bits
}

#[cfg(test)]
mod tests {
    #[test]
    fn arithmetic_on_lanes_counts_even_in_a_callee_and_moves_do_not() {
        let code = super::Disassembly::parse(
            "0000000000000010 <k::calls>:\n  10:\tb\t30 <fold>\n\n\
             0000000000000020 <k::moves>:\n  20:\tmovi\tv0.2d, #0x0\n  24:\tcnt\tv0.8b, v0.8b\n\n\
             0000000000000030 <fold>:\n  30:\tadd\tv0.4s, v0.4s, v1.4s\n",
        );
        assert!(code.is_vectorised("k::calls"));
        assert!(!code.is_vectorised("k::moves") && !code.is_vectorised("k::call"));
    }
}
