//! Assembles many pieces of inline assembly at once, each into a section of its own.

use super::{Assembler, Refusal};
use brine_backend_common::assembly::{Snippet, SnippetCode};
use brine_linker::{Contents, Object};
use std::fmt::Write;

/// A snippet's section is named by a prefix, its unique number and a suffix: in ELF, and in Mach-O.
const SECTION_NAMES: [(&str, &str); 2] =
    [(".text.brine_snippet.", ",\"ax\",%progbits"), ("__SNIPPET,_", ",regular,pure_instructions")];

/// Mach-O has 255 sections, and the snippets may want some for themselves.
const MOST_FOR_MACOS: usize = 200;

/// What one run of the assembler has made.
pub struct Batch {
    pub object: Object<'static>,
    /// For each section, the snippet whose code it holds, by its unique number.
    pub snippets: Vec<Option<usize>>,
}

/// Assembles all snippets, or else says which is the first that cannot be.
///
/// A run that fails is repeated in halves. That finds the culprit, and it also separates snippets
/// that are only wrong together, such as two copies of one with a named label.
pub fn assemble_all<'s>(
    snippets: &'s [Snippet],
    assembler: &Assembler,
) -> Result<Vec<Batch>, (&'s Snippet, Refusal)> {
    let is_macos = crate::target::is_macos(assembler.triple);
    let assembled = match is_macos && snippets.len() > MOST_FOR_MACOS {
        true => Err(Refusal::Text("too many sections".into())),
        false => assembler.assemble(&text(snippets, SECTION_NAMES[usize::from(is_macos)])),
    };
    match (assembled, snippets) {
        (Ok(object), _) => Ok(vec![Batch::new(object)]),
        (Err(refusal @ Refusal::Tool(_)), _) | (Err(refusal), [_]) => Err((&snippets[0], refusal)),
        (Err(Refusal::Text(_)), _) => {
            let (first, second) = snippets.split_at(snippets.len() / 2);
            let mut batches = assemble_all(first, assembler)?;
            batches.extend(assemble_all(second, assembler)?);
            Ok(batches)
        }
    }
}

fn text(snippets: &[Snippet], (prefix, suffix): (&str, &str)) -> String {
    let mut all = String::new();
    for Snippet { text, unique, .. } in snippets {
        // The frame lets the text use `.cfi_` directives, as it may in any function.
        _ = writeln!(all, ".section {prefix}{unique}{suffix}\n.cfi_startproc");
        _ = writeln!(all, "{text}\n.cfi_endproc");
    }
    all
}

impl Batch {
    fn new(object: Object<'static>) -> Batch {
        let numbers = object.sections.iter().map(|section| {
            let rest = SECTION_NAMES.iter().find_map(|name| section.name.strip_prefix(name.0))?;
            rest.split(',').next()?.parse().ok()
        });
        Batch { snippets: numbers.collect(), object }
    }

    /// Each snippet's unique number and its code.
    pub fn code(&self) -> impl Iterator<Item = (usize, SnippetCode<'_>)> {
        self.snippets.iter().zip(&self.object.sections).filter_map(|(&unique, section)| {
            let Contents::Bytes(bytes) = &section.contents else { return None };
            Some((unique?, SnippetCode { bytes, align: section.align as u32 }))
        })
    }
}
