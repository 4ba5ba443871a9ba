//! The back end's relocations, as the linker takes them.

use brine_backend_common::compiled::Blob;
use brine_linker::Relocation;

/// `symbol` gives each target's place among the object's symbols.
pub fn of<T: Copy>(blob: &Blob<T>, mut symbol: impl FnMut(T) -> u32) -> Vec<Relocation> {
    let relocations = blob.relocations.iter().map(|relocation| Relocation {
        offset: relocation.offset.into(),
        kind: relocation.kind,
        symbol: symbol(relocation.target),
        addend: relocation.addend,
    });
    relocations.collect()
}
