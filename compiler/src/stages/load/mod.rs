//! Builds the program, and reads the definitions that it needs.
//!
//! The two go together, because reading finds more of the program: a name in an `asm!` becomes an
//! export, and a call into the standard library adds that library's module.

mod apart;
mod import;
mod placement;
pub mod read;
mod roots;
pub mod scopes;

use super::context::Context;
use super::profile::Runtime;
use crate::Result;
use crate::program::{Crate, InputModule, Program, ProgramBuilder};
use brine_linker::OutputKind;
use brine_middle::SymbolId;
use read::Reader;

pub struct Loaded<'r, 'a> {
    pub program: Program<'a>,
    /// What must exist whether or not the bitcode refers to it.
    pub roots: Vec<SymbolId>,
    pub reader: Reader<'r, 'a>,
    /// Of a program that is to count.
    pub runtime: Option<Runtime>,
}

/// `owners` has the position in `crates` of each module.
pub fn run<'r, 'a>(
    context: &'r Context<'r, 'a>,
    output: OutputKind,
    (crates, owners): (Vec<Crate>, Vec<usize>),
    modules: Vec<InputModule<'a>>,
) -> Result<Loaded<'r, 'a>> {
    let stage = context.stage("read", 0);
    let mut program = ProgramBuilder::new(context.link, output, crates, owners, modules)?;
    let mut roots = roots::find(&mut program, context);
    let mut reader = Reader::new(context, &program);
    reader.read_reachable(&program, &roots)?;
    roots::add_named_in_templates(&mut program, &mut roots, &mut reader)?;
    scopes::assign(&mut program, &mut reader.bodies)?;
    placement::mark(&mut program, context.link, &mut reader.bodies);
    drop(stage);

    let _stage = context.stage("import", 0);
    import::small_functions(context, &mut program, &mut reader)?;
    // The runtime counts as part of the first unit, which must then be compiled with the others.
    let runtime = context.is_counting().then(|| Runtime::declare(&mut program));
    if runtime.is_none() {
        apart::choose(&mut program, context.link, &roots, &reader);
    }
    Ok(Loaded { program: program.finish(), roots, reader, runtime })
}
