//! Decides which `asm!` must be assembled together with their module's other text.
//!
//! LLVM gives a module's `global_asm!`, and then each `asm!` of its functions, to one assembler.
//! Symbols, macros and sections last from one text to the next, and no other module sees them. So an
//! `asm!` gets a *scope*, which stands for the module that it was read from, wherever it is inlined.
//!
//! Most crates need none: without `global_asm!`, and with only plain instructions in their `asm!`,
//! they define nothing that a text could see. Their functions still merge with their equals.

use crate::assembly::syntax::unprefixed;
use crate::assembly::text::{is_plain, possible_symbols, statements};
use crate::program::linkage::is_definition;
use crate::program::{Bodies, Program, ProgramBuilder};
use crate::{Error, Result};
use brine_middle::SymbolId;

/// Directives that act on their first operand, or test it, as it stands in the same object file.
const NEED_DEFINITION: &[&str] =
    &[".symver", ".weakref", ".set", ".equ", ".equiv", ".ifdef", ".ifndef", ".ifnotdef"];

pub fn assign(program: &mut ProgramBuilder, bodies: &mut Bodies) -> Result<()> {
    let mut needs_scopes = vec![false; program.crates.len()];
    for assembly in &program.assemblies {
        needs_scopes[program.units[assembly.unit].owner] = true;
    }
    let mut functions = Vec::new();
    for (index, body) in bodies.iter().enumerate() {
        let Some(function) = body.as_ref().and_then(|body| body.as_function()) else { continue };
        let id = SymbolId::new(index);
        for template in function.templates.iter().filter(|it| !is_plain(it, program.platform)) {
            refuse_directives_on_definitions(program, id, template)?;
            needs_scopes[program.owner(id)] = true;
        }
        if !function.templates.is_empty() {
            functions.push((program.defined_at(id).unit as usize, id));
        }
    }
    functions.retain(|&(_, id)| needs_scopes[program.owner(id)]);
    // Dependencies come first, so that their numbers, and with them their cached functions, stay
    // the same when the crates that use them change.
    functions.sort_unstable_by(|a, b| b.cmp(a));
    for of_unit in functions.chunk_by(|a, b| a.0 == b.0) {
        let scope = program.add_scope(of_unit[0].0);
        of_unit
            .iter()
            .for_each(|(_, id)| bodies[id.index()].as_mut().expect("it was read").set_scope(scope));
    }
    Ok(())
}

/// The module's functions and statics are not in the object that the assembler makes.
fn refuse_directives_on_definitions(
    program: &Program,
    function: SymbolId,
    template: &str,
) -> Result<()> {
    let is_rusts = |word: &str| {
        let mut definitions =
            program.unit(function).module.globals().iter().filter(|it| is_definition(it));
        let name = unprefixed(word, program.platform);
        // In a template, `$` starts an operand.
        word == "$" || definitions.any(|global| Some(global.name) == name)
    };
    for statement in statements(template, program.platform) {
        let mut words = statement.split_whitespace().skip_while(|word| word.ends_with(':'));
        if let (Some(directive), Some(operand)) = (words.next(), words.next())
            && NEED_DEFINITION.iter().any(|known| known.eq_ignore_ascii_case(directive))
            && possible_symbols(operand).next().is_some_and(is_rusts)
        {
            let function = program.demangled(function);
            return Err(Error::new(format!(
                "`{directive}` in an `asm!` of `{function}` cannot be applied to Rust's symbols"
            ))
            .help("move the directive into a `global_asm!` in the same module"));
        }
    }
    Ok(())
}
