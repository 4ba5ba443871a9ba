//! Joins a function's loops for wider vectors to its own code.
//!
//! They are compiled as functions, since features belong to whole functions. But they follow their
//! caller in its section, under its symbol, so that the rest of the compiler, the cache and a
//! profiler all see one function.

use crate::program::LocalSymbol;
use brine_backend_common::backend::Backend;
use brine_backend_common::compiled::{
    CompiledFunction, FrameChange, FrameRule, RelocTarget, Relocation,
};
use brine_backend_common::sections::DwarfTarget;
use brine_backend_common::source_map::LineRow;

/// Appends each of `loops`, and points the calls of it there.
pub fn append(
    function: &mut CompiledFunction,
    loops: Vec<CompiledFunction>,
    backend: &dyn Backend,
) {
    for (number, outlined) in loops.into_iter().enumerate() {
        let dispatch =
            backend.cpu_dispatch().expect("a target with wider features can choose them");
        let end = function.code.bytes.len();
        let start = append_one(function, outlined, backend.dwarf());
        function.code.bytes[end..start as usize].fill(dispatch.padding);
        let callee = RelocTarget::Symbol(LocalSymbol::Outlined(number).id());
        let code = &mut function.code;
        for call in code.relocations.extract_if(.., |relocation| relocation.target == callee) {
            (dispatch.bind_call)(&mut code.bytes, call, start);
            // The loop gets the source line of its call.
            if let Some(source) = &mut function.source {
                let mut map = source.decode();
                let row = map.lines.iter().rfind(|row| row.offset <= call.offset).copied();
                map.lines.extend(row.map(|row| LineRow { offset: start, ..row }));
                *source = map.encode();
            }
        }
    }
}

/// Returns where the code starts.
fn append_one(
    function: &mut CompiledFunction,
    other: CompiledFunction,
    dwarf: &DwarfTarget,
) -> u32 {
    assert!(other.read_only.relocations.is_empty(), "a vector loop has no jump table");
    let blobs = [(&mut function.code, other.code), (&mut function.read_only, other.read_only)];
    let [(start, relocations), (constants, _)] = blobs.map(|(all, own)| {
        let start = all.reserve(own.bytes.len(), own.align as usize);
        all.bytes[start as usize..].copy_from_slice(&own.bytes);
        (start, own.relocations)
    });
    function.code.relocations.extend(relocations.into_iter().map(|relocation| {
        let moved_by = match relocation.target {
            RelocTarget::Code => start,
            RelocTarget::ReadOnly => constants,
            RelocTarget::Symbol(_) | RelocTarget::Helper(_) | RelocTarget::Routine(_) => 0,
            RelocTarget::LookupTables => unreachable!("a vector loop has no switch"),
        };
        let (offset, addend) = (relocation.offset + start, relocation.addend + i64::from(moved_by));
        Relocation { offset, addend, ..relocation }
    }));

    // The loop starts with the frame that every function starts with.
    let mut rules = dwarf.entry_rules.to_vec();
    for change in &function.frame {
        if let FrameRule::Saved(register, _) | FrameRule::SavedOnStack(register, _) = change.rule
            && !rules.contains(&FrameRule::Restored(register))
        {
            rules.push(FrameRule::Restored(register));
        }
    }
    function.frame.extend(rules.into_iter().map(|rule| FrameChange { offset: start, rule }));
    let moved = other.frame.into_iter().map(|it| FrameChange { offset: it.offset + start, ..it });
    function.frame.extend(moved);
    start
}
