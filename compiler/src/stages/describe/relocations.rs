//! The back end's relocations, as the linker takes them.

use brine_backend_common::backend::Backend;
use brine_backend_common::compiled::Blob;
use brine_linker::Relocation;

/// The type of a pointer in data.
pub fn pointer(target: &dyn Backend) -> u32 {
    target.elf_relocation(target.dwarf().address_relocation())
}

/// `symbol` gives each target's place among the object's symbols.
pub fn of<T: Copy>(
    target: &dyn Backend,
    blob: &Blob<T>,
    mut symbol: impl FnMut(T) -> u32,
) -> Vec<Relocation> {
    let relocations = blob.relocations.iter().map(|relocation| Relocation {
        offset: relocation.offset.into(),
        kind: target.elf_relocation(relocation.kind),
        symbol: symbol(relocation.target),
        addend: relocation.addend,
    });
    relocations.collect()
}
