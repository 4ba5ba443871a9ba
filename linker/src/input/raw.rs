//! `--format=binary`: any file becomes an object whose `.data` holds its bytes, between the symbols
//! `_binary_PATH_start` and `_binary_PATH_end`. `_binary_PATH_size` is their distance.

use super::{InputObject, InputSection, InputSymbol, Rank, State, SymbolPlace};
use crate::arena::Arena;
use crate::section_flags::SectionFlags;
use crate::{Binding, InputFile, SymbolKind};

pub fn read<'a>(file: InputFile<'a>, rank: Rank, arena: &'a Arena) -> InputObject<'a> {
    let path = file.path.as_os_str().as_encoded_bytes().iter();
    let stem: String =
        path.map(|&byte| if byte.is_ascii_alphanumeric() { byte.into() } else { '_' }).collect();
    let size = file.bytes.len() as u64;
    let empty = InputSection::with_bytes(b".data", SectionFlags::LOADED_DATA, 8, Vec::new());
    let section = InputSection { size, data: file.bytes.into(), state: State::Unreached, ..empty };
    let symbols = [
        ("start", SymbolPlace::Section(0), 0),
        ("end", SymbolPlace::Section(0), size),
        ("size", SymbolPlace::Absolute, size),
    ];
    let symbols = symbols.map(|(suffix, place, value)| {
        let name = arena.keep(format!("_binary_{stem}_{suffix}"));
        let (kind, binding) = (SymbolKind::Data, Binding::Global);
        let hash = super::name_hash(name, binding);
        InputSymbol { name, hash, place, value, kind, binding, ..InputSymbol::ZERO }
    });
    InputObject { sections: vec![section], symbols: symbols.into(), ..InputObject::new(file, rank) }
}
