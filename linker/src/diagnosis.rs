//! Errors that say who is to blame: the maker of a reference, or of an object.

use crate::error::demangle;
use crate::format::Format;
use crate::graph::LinkGraph;
use crate::input::{SectionRef, SymbolRef};
use crate::{Error, InputFile, Relocation};
use std::fmt::Write;

/// What to try with an object that a C compiler has made with `-flto`.
pub const WITHOUT_LTO: &str = "compile it without `-flto`, or with `-ffat-lto-objects` as well; \
     look in `CFLAGS`, `CXXFLAGS` and the build script";

const UNDEFINED: &str = "undefined symbol";

/// Whether bitcode comes from clang's `-flto`. Each compiler leaves its name in the metadata.
#[cold]
pub fn is_from_clang(bitcode: &[u8]) -> bool {
    let has = |text: &str| memchr::memmem::find(bitcode, text.as_bytes()).is_some();
    has("clang version") && !has("rustc version")
}

/// Advice about the Rust toolchain is no use for bitcode that another compiler has made.
#[cold]
pub fn blame_bitcode(file: &InputFile<'_>, error: Error) -> Error {
    if !is_from_clang(file.bytes) {
        return error;
    }
    Error::new("brine cannot compile this bitcode, which comes from a C compiler's `-flto`")
        .at(file)
        .help(WITHOUT_LTO)
}

/// Unless gcc's own `ar` made an archive, its index lacks what the `-flto` members define.
#[cold]
pub fn blame_gcc_lto(error: Error) -> Error {
    if !error.to_string().starts_with(UNDEFINED) {
        return error;
    }
    error.help(format!(
        "a library holds gcc's intermediate code in place of machine code: {WITHOUT_LTO}"
    ))
}

#[cold]
pub fn bad_relocation(
    graph: &LinkGraph<'_, impl Format>,
    at: SectionRef,
    relocation: Relocation,
) -> Error {
    let offset = relocation.offset;
    let number = graph.section(at).relocations.type_at(offset);
    let kind = number.map_or(String::new(), |number| format!(" of type {number}"));
    let place = graph.objects[at.object as usize].describe(at.index, offset);
    Error::new(format!("{place}: cannot apply the relocation{kind} at offset {offset:#x}"))
        .help("the object is damaged or uses an unsupported extension; rebuild it")
}

/// An error about a reference: "`f` in x.o refers to `g`, WHY".
#[cold]
pub fn bad_reference(
    graph: &LinkGraph<'_, impl Format>,
    at: SectionRef,
    offset: u64,
    target: SymbolRef,
    why: &str,
) -> Error {
    let place = graph.objects[at.object as usize].describe(at.index, offset);
    let name = match (graph.symbol(target), graph.section_of(target)) {
        (symbol, Some(section)) if !symbol.is_named() => graph.section(section).name,
        (symbol, _) => symbol.name,
    };
    Error::new(format!("{place} refers to `{}`, {why}", demangle(name)))
}

pub fn undefined_symbols(
    graph: &LinkGraph<'_, impl Format>,
    mut references: Vec<(SymbolRef, (SectionRef, u64))>,
) -> Error {
    const MOST_LISTED: usize = 10;
    references.sort_unstable();
    references.dedup_by_key(|(symbol, _)| *symbol);
    let mut message = String::new();
    for &(symbol, (at, offset)) in references.iter().take(MOST_LISTED) {
        let name = demangle(graph.symbol(symbol).name);
        let user = graph.objects[at.object as usize].describe(at.index, offset);
        _ = writeln!(message, "{UNDEFINED} `{name}`\n  used by {user}");
    }
    if references.len() > MOST_LISTED {
        _ = writeln!(message, "and {} more", references.len() - MOST_LISTED);
    }
    Error::new(message.trim_end()).help(
        "check the spelling, and link the library that defines it with `#[link(name = \"...\")]` \
         or a build script's `cargo:rustc-link-lib`",
    )
}
