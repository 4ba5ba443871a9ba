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

use super::context::{Context, Reach};
use super::{Assembler, Refusal, frames};
use brine_backend_common::assembly::frame::ASSUMED_CFA_OFFSET;
use brine_backend_common::assembly::{Snippet, SnippetCode};
use brine_backend_common::compiled::FrameChange;
use brine_linker::{Contents, Object};
use std::fmt::Write;

/// A snippet's section is named by a prefix, its unique number and a suffix: in ELF, and in Mach-O.
const SECTION_NAMES: [(&str, &str); 2] =
    [(".text.brine_snippet.", ",\"ax\",%progbits"), ("__SNIPPET,_", ",regular,pure_instructions")];

/// Mach-O has 255 sections, and the snippets may want some for themselves.
const MOST_FOR_MACOS: usize = 200;

/// What an architecture's snippets are wrapped in.
struct Wrapping {
    /// DWARF's number for the stack pointer.
    stack: u8,
    /// In these two, `@` starts the name of a label.
    jump: &'static str,
    last_word: &'static str,
    /// The bytes of both, where nothing lies between them.
    needless_tail: &'static [u8],
}

const X86: Wrapping = Wrapping {
    stack: 7,
    jump: "@tail: jmp @end",
    last_word: "@end: .long @end - @tail",
    needless_tail: &[0xeb, 0, 2, 0, 0, 0],
};

/// The last word is an instruction, so that the mapping symbols say that code follows.
const AARCH64: Wrapping = Wrapping {
    stack: 31,
    jump: ".p2align 2\n@tail: b @end\n.ltorg",
    last_word: ".p2align 2\n@end: b @tail",
    needless_tail: &[1, 0, 0, 0x14, 0xff, 0xff, 0xff, 0x17],
};

/// What one run of the assembler has made.
pub struct Batch {
    pub object: Object<'static>,
    /// For each section, the snippet whose code it holds, by its unique number.
    pub snippets: Vec<Option<usize>>,
    /// For each such section, its unwind rules.
    frames: Vec<Option<Vec<FrameChange>>>,
    wrapping: &'static Wrapping,
}

/// Assembles all snippets, or else says which is the first that cannot be.
///
/// A run that fails is repeated in halves. That finds the culprit, and it also separates snippets
/// that are only wrong together, such as two copies of one with a named label.
pub fn assemble_all<'s>(
    snippets: &'s [Snippet],
    context: &Context,
    assembler: &Assembler,
) -> Result<Vec<Batch>, (&'s Snippet, Refusal)> {
    let mut batch = Batch::new(snippets, context, Reach::Program, assembler);
    if let (Err(Refusal::Text(_)), [_]) = (&batch, snippets) {
        batch = Batch::new(snippets, context, Reach::LastResort, assembler);
    }
    match (batch, snippets) {
        (Ok(batch), _) => Ok(vec![batch]),
        (Err(refusal @ Refusal::Tool(_)), _) | (Err(refusal), [_]) => Err((&snippets[0], refusal)),
        (Err(Refusal::Text(_)), _) => {
            let (first, second) = snippets.split_at(snippets.len() / 2);
            let mut batches = assemble_all(first, context, assembler)?;
            batches.extend(assemble_all(second, context, assembler)?);
            Ok(batches)
        }
    }
}

impl Batch {
    fn new(
        snippets: &[Snippet],
        context: &Context,
        reach: Reach,
        assembler: &Assembler,
    ) -> Result<Batch, Refusal> {
        let is_macos = crate::target::is_macos(assembler.triple);
        if is_macos && snippets.len() > MOST_FOR_MACOS {
            return Err(Refusal::Text("too many sections".into()));
        }
        let wrapping = if assembler.triple.starts_with("x86_64") { &X86 } else { &AARCH64 };
        let (mut all, mut folder) = (String::new(), None);
        for Snippet { text, unique, scope, .. } in snippets {
            let text = context.with_definitions(text, *scope, reach)?;
            if context.hides_symbol(&text, *scope) && snippets.iter().any(|it| it.scope != *scope) {
                return Err(Refusal::Text("a constant hides another module's symbol".into()));
            }
            if let Some(own) = context.folder_of(&text)?
                && *folder.get_or_insert(own) != own
            {
                return Err(Refusal::Text("files of several folders".into()));
            }
            wrapping.write(&mut all, &text, *unique, is_macos);
        }
        let mut object = assembler.assemble(&all, folder)?;
        let numbers = object.sections.iter().map(|section| {
            let rest = SECTION_NAMES.iter().find_map(|name| section.name.strip_prefix(name.0))?;
            rest.split(',').next()?.parse().ok()
        });
        let snippets = Vec::from_iter(numbers);
        Ok(Batch { frames: frames::take(&mut object, &snippets)?, snippets, object, wrapping })
    }

    /// Each snippet's unique number and its code.
    pub fn code(&self) -> impl Iterator<Item = (usize, SnippetCode<'_>)> {
        let sections = self.snippets.iter().zip(&self.object.sections).zip(&self.frames);
        sections.filter_map(|((&unique, section), frame)| {
            let (unique, Contents::Bytes(bytes)) = (unique?, &section.contents) else {
                return None;
            };
            let without_tail = bytes.strip_suffix(self.wrapping.needless_tail);
            let bytes = without_tail.unwrap_or(&bytes[..bytes.len().saturating_sub(4)]);
            let frame = frame.as_deref().unwrap_or_default();
            Some((unique, SnippetCode { bytes, align: section.align as u32, frame }))
        })
    }
}

impl Wrapping {
    fn write(&self, all: &mut String, text: &str, unique: usize, is_macos: bool) {
        let (prefix, suffix) = SECTION_NAMES[usize::from(is_macos)];
        let section = format!(".section {prefix}{unique}{suffix}");
        let (private, last_subsection) =
            if is_macos { ("L", "") } else { (".L", ".subsection 8191") };
        let [jump, last_word] = [self.jump, self.last_word]
            .map(|text| text.replace('@', &format!("{private}brine_{unique}_")));
        _ = writeln!(all, "{section}\n.cfi_startproc");
        _ = writeln!(all, ".cfi_def_cfa {}, {ASSUMED_CFA_OFFSET}\n{text}", self.stack);
        _ = writeln!(all, "{section}\n.cfi_endproc\n{jump}\n{last_subsection}\n{last_word}");
    }
}
