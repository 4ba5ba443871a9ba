//! Assembles many pieces of inline assembly at once, each into a section of its own.
//!
//! The assembler puts a text's literal pool and later subsections at the end of that section. They
//! are spliced in with the rest, so a jump leads past them. A final word holds the jump's length,
//! and shows whether there was anything to jump over:
//!
//! ```text
//!         ldr x0, =0x123456789
//! tail:   b end                    dropped if it leads to the next instruction
//!         .quad 0x123456789
//! end:    b tail                   always dropped
//! ```

use super::definitions::{Definitions, Visibility};
use super::frames;
use super::syntax::{SnippetSections, SnippetTail, snippet_sections, snippet_tail};
use crate::services::AssemblyError;
use brine_backend_common::assembly::frame::ASSUMED_CFA_OFFSET;
use brine_backend_common::assembly::{Snippet, SnippetCode};
use brine_backend_common::compiled::FrameChange;
use brine_linker::{Contents, Object};
use std::fmt::Write;

/// What one run of the assembler has made.
pub struct Batch {
    pub object: Object<'static>,
    /// For each section, the snippet whose code it holds, by its unique number.
    pub snippets: Vec<Option<usize>>,
    /// For each such section, its unwind rules.
    frames: Vec<Option<Vec<FrameChange>>>,
    tail: SnippetTail,
}

/// Assembles all snippets, or else says which is the first that cannot be.
///
/// A run that fails is repeated in halves. That finds the culprit, and it also separates snippets
/// that are only wrong together, such as two copies of one with a named label.
pub fn assemble_all<'s>(
    snippets: &'s [Snippet],
    definitions: &Definitions,
) -> Result<Vec<Batch>, (&'s Snippet, AssemblyError)> {
    let mut batch = Batch::new(snippets, definitions, Visibility::Program);
    if let (Err(AssemblyError::Text(_)), [_]) = (&batch, snippets) {
        batch = Batch::new(snippets, definitions, Visibility::LastResort);
    }
    match (batch, snippets) {
        (Ok(batch), _) => Ok(vec![batch]),
        (Err(error @ AssemblyError::Tool(_)), _) | (Err(error), [_]) => Err((&snippets[0], error)),
        (Err(AssemblyError::Text(_)), _) => {
            let (first, second) = snippets.split_at(snippets.len() / 2);
            let mut batches = assemble_all(first, definitions)?;
            batches.extend(assemble_all(second, definitions)?);
            Ok(batches)
        }
    }
}

impl Batch {
    fn new(
        snippets: &[Snippet],
        definitions: &Definitions,
        visibility: Visibility,
    ) -> Result<Batch, AssemblyError> {
        let platform = definitions.assembler.platform;
        let (sections, tail) = (snippet_sections(platform), snippet_tail(platform));
        if snippets.len() > sections.limit {
            return Err(AssemblyError::Text("too many sections".into()));
        }
        let (mut all, mut folder) = (String::new(), None);
        for Snippet { text, unique, scope, .. } in snippets {
            let text = definitions.with_definitions(text, *scope, visibility)?;
            if definitions.hides_symbol(&text, *scope)
                && snippets.iter().any(|it| it.scope != *scope)
            {
                return Err(AssemblyError::Text("a constant hides another module's symbol".into()));
            }
            if let Some(own) = definitions.folder_of(&text)?
                && *folder.get_or_insert(own) != own
            {
                return Err(AssemblyError::Text("files of several folders".into()));
            }
            write_snippet(&mut all, &text, *unique, &sections, &tail);
        }
        let mut object = definitions.assembler.assemble(&all, folder)?;
        let numbers = object.sections.iter().map(|section| {
            let rest = section.name.strip_prefix(sections.prefix)?;
            rest.split(',').next()?.parse().ok()
        });
        let snippets = Vec::from_iter(numbers);
        Ok(Batch { frames: frames::take(&mut object, &snippets)?, snippets, object, tail })
    }

    /// Each snippet's unique number and its code.
    pub fn code(&self) -> impl Iterator<Item = (usize, SnippetCode<'_>)> {
        let sections = self.snippets.iter().zip(&self.object.sections).zip(&self.frames);
        sections.filter_map(|((&unique, section), frame)| {
            let (unique, Contents::Bytes(bytes)) = (unique?, &section.contents) else {
                return None;
            };
            let without_tail = bytes.strip_suffix(self.tail.bytes_if_needless);
            let bytes = without_tail.unwrap_or(&bytes[..bytes.len().saturating_sub(4)]);
            let frame = frame.as_deref().unwrap_or_default();
            Some((unique, SnippetCode { bytes, align: section.align as u32, frame }))
        })
    }
}

fn write_snippet(
    all: &mut String,
    text: &str,
    unique: usize,
    sections: &SnippetSections,
    tail: &SnippetTail,
) {
    let SnippetSections { prefix, attributes, private_label, last_subsection, .. } = sections;
    let section = format!(".section {prefix}{unique}{attributes}");
    let [jump, last_word] = [tail.jump, tail.last_word]
        .map(|text| text.replace('@', &format!("{private_label}brine_{unique}_")));
    _ = writeln!(all, "{section}\n.cfi_startproc");
    _ = writeln!(all, ".cfi_def_cfa {}, {ASSUMED_CFA_OFFSET}\n{text}", tail.stack);
    _ = writeln!(all, "{section}\n.cfi_endproc\n{jump}\n{last_subsection}\n{last_word}");
}
