//! The lists that a module addresses to its compiler, such as `llvm.used`.

use super::ParsedModule;
use super::constants::{Constant, ValueId};
use super::evaluate::Evaluator;
use super::globals::Linkage;
use crate::error::{Result, damaged, unsupported};

const CONSTRUCTORS: &str = "llvm.global_ctors";
const DESTRUCTORS: &str = "llvm.global_dtors";
const DEFAULT_PRIORITY: i64 = 65535;

/// Does what each list asks for.
pub fn apply(module: &mut ParsedModule) -> Result<()> {
    for list in 0..module.globals.len() {
        match (module.globals[list].linkage, module.globals[list].name) {
            (Linkage::Appending, "llvm.used") => mark_used(module, list, true)?,
            (Linkage::Appending, "llvm.compiler.used") => mark_used(module, list, false)?,
            (Linkage::Appending, CONSTRUCTORS) => make_table(module, list, ".init_array")?,
            (Linkage::Appending, DESTRUCTORS) => make_table(module, list, ".fini_array")?,
            (Linkage::Appending, name) => return Err(unsupported!("the list `{name}`")),
            _ => {}
        }
    }
    Ok(())
}

/// The functions in a list of constructors or destructors, if the global is one.
pub fn as_table(module: &ParsedModule, index: usize) -> Result<Option<Vec<ValueId>>> {
    if !matches!(module.globals[index].name, CONSTRUCTORS | DESTRUCTORS) {
        return Ok(None);
    }
    Ok(Some(entries(module, index)?.into_iter().map(|(_, function)| function).collect()))
}

fn mark_used(module: &mut ParsedModule, list: usize, is_retained: bool) -> Result<()> {
    for member in members(module, module.globals[list].operand) {
        if let Some(index) = Evaluator::new(module).address(member)?.global {
            module.globals[index].is_used = true;
            module.globals[index].is_retained |= is_retained;
        }
    }
    Ok(())
}

/// Turns the list into a variable that holds its functions, in the section that the loader reads.
fn make_table(module: &mut ParsedModule, list: usize, section: &str) -> Result<()> {
    let entries = entries(module, list)?;
    let priority = entries.first().map_or(DEFAULT_PRIORITY, |entry| entry.0);
    let word = module.word_bits() / 8;
    let table = &mut module.globals[list];
    if entries.iter().any(|entry| entry.0 != priority) {
        return Err(unsupported!("several priorities in one `{}`", table.name));
    }
    table.section = Some(match priority {
        DEFAULT_PRIORITY => section.into(),
        _ => format!("{section}.{priority}").into(),
    });
    (table.size, table.align) = (entries.len() as u64 * u64::from(word), word);
    (table.is_used, table.is_retained) = (true, true);
    (table.linkage, table.is_intrinsic) = (Linkage::Private, false);
    Ok(())
}

/// Each priority and function.
fn entries(module: &ParsedModule, list: usize) -> Result<Vec<(i64, ValueId)>> {
    let entry = |entry| match members(module, Some(entry))[..] {
        [priority, function, ..] => Some((Evaluator::new(module).integer(priority)?, function)),
        _ => None,
    };
    let entries: Option<_> =
        members(module, module.globals[list].operand).into_iter().map(entry).collect();
    entries.ok_or_else(|| damaged!("an entry of `{}` is wrong", module.globals[list].name))
}

fn members(module: &ParsedModule, aggregate: Option<ValueId>) -> Vec<ValueId> {
    match aggregate.and_then(|value| module.constant(value)) {
        Some((_, Constant::Aggregate(members))) => {
            members.iter().map(|&member| ValueId(member as u32)).collect()
        }
        _ => Vec::new(),
    }
}
