//! LLVM's linkage and visibility of a global, in the linker's terms.

use brine_frontend::{Global, Linkage};
use brine_linker::Visibility;

pub fn is_definition(global: &Global) -> bool {
    global.is_defined && global.linkage != Linkage::AvailableExternally
}

pub fn is_weak(global: &Global) -> bool {
    let is_shared_copy = matches!(global.linkage, Linkage::WeakOdr | Linkage::LinkOnceOdr);
    // Only one COMDAT group of a name is kept, so its members may repeat whatever their linkage.
    global.linkage.is_replaceable() || is_shared_copy || global.comdat.is_some()
}

pub fn visibility(global: &Global) -> Visibility {
    match global.visibility {
        brine_frontend::Visibility::Default => Visibility::Default,
        brine_frontend::Visibility::Protected => Visibility::Protected,
        brine_frontend::Visibility::Hidden => Visibility::Hidden,
    }
}
