//! Assembles many snippets into one object, each into a section of its own, after the text of the
//! modules that they belong to.
//!
//! The assembler puts a snippet's literal pool and later subsections at the end of that section. They
//! are spliced in with the rest, so a jump leads past them. A final word holds the jump's length,
//! and shows whether there was anything to jump over:
//!
//! ```text
//!         ldr x0, =0x123456789
//! tail:   b end                    dropped if it leads to the next instruction
//!         .quad 0x123456789
//! end:    b tail                   always dropped
//! ```

use super::syntax::{
    Moded, SnippetSections, SnippetTail, host_section, implied_align, moded, snippet_sections,
    snippet_tail, unprefixed,
};
use super::text::{possible_symbols, renamed};
use super::{Assembler, Source, erase, frames};
use crate::services::{AssemblyError, AssemblyText, Complaint};
use brine_backend_common::assembly::frame::ASSUMED_CFA_OFFSET;
use brine_backend_common::assembly::{Snippet, SnippetCode, split_at_symbol, symbol_name};
use brine_backend_common::compiled::FrameChange;
use brine_backend_common::sections::DwarfTarget;
use brine_linker::{Contents, Object, SymbolValue};
use brine_middle::SymbolId;
use brine_platform::Platform;
use brine_platform::relocation::riscv;
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;
use std::path::Path;

/// With a snippet's unique number, names the place at which its own text has ended.
const END_OF_TEXT: &str = "__brine_end_of_text_";

/// What is to share an object.
#[derive(Default)]
pub struct Batch<'a> {
    /// The text of each module.
    pub modules: Vec<String>,
    pub snippets: Vec<Snippet>,
    /// The `sym` operands that go by their real names. The others keep their placeholders.
    pub names: FxHashMap<SymbolId, &'a str>,
    /// What the Rust of the modules declares, if there are several.
    pub declared: Vec<&'a str>,
    pub folder: Option<&'a Path>,
}

/// What the assembler has made of a batch.
pub struct AssembledBatch {
    pub object: Object<'static>,
    /// For each section, the snippet whose code it holds, by its unique number.
    pub snippets: Vec<Option<usize>>,
    /// For each such section, its unwind rules.
    frames: Vec<Option<Vec<FrameChange>>>,
    platform: Platform,
}

/// In an error, a complaint's `text` is the unique number of a snippet.
pub fn assemble_all(
    batches: Vec<Batch>,
    assembler: &Assembler,
    dwarf: &DwarfTarget,
) -> Vec<Result<AssembledBatch, AssemblyError>> {
    let platform = assembler.platform;
    let limit = snippet_sections(platform).limit;
    let fitting = batches.iter().filter(|batch| batch.snippets.len() <= limit);
    let sources: Vec<_> = fitting.map(|batch| batch.source(assembler)).collect();
    let mut objects = assembler.assemble(&sources).into_iter();
    let finish = |mut batch: Batch| {
        if let Some(extra) = batch.snippets.get(limit) {
            let what = format!(
                "for this target, brine supports only {limit} `asm!` in a codegen unit whose crate \
                 has `global_asm!`, naked functions, named labels or directives"
            );
            return Err(AssemblyError::unsupported(what, Some(extra.unique)));
        }
        match objects.next().expect("one for each source") {
            Ok(object) => AssembledBatch::new(object, platform, dwarf),
            Err(AssemblyError::Text(mut complaints)) => {
                let first = Source::new(&batch.modules, None, platform).texts.len();
                for Complaint { text, .. } in &mut complaints {
                    *text =
                        text.and_then(|text| Some(batch.snippets[text.checked_sub(first)?].unique));
                }
                match batch.rename_copies(&complaints, platform) {
                    true => assemble_all(vec![batch], assembler, dwarf).remove(0),
                    false => Err(AssemblyError::Text(complaints)),
                }
            }
            Err(error) => Err(error),
        }
    };
    batches.into_iter().map(finish).collect()
}

impl<'a> Batch<'a> {
    fn source(&self, assembler: &Assembler) -> Source<'a> {
        let mut source = Source::new(&self.modules, self.folder, assembler.platform);
        source.texts.extend(self.snippets.iter().map(|snippet| self.text(snippet, assembler)));
        source
    }

    fn text(&self, snippet: &Snippet, assembler: &Assembler) -> AssemblyText {
        let (wrapped, mut piece) = (wrapped(snippet, assembler), String::new());
        let mut text = AssemblyText { is_intel: snippet.is_intel, ..AssemblyText::default() };
        let mut rest = &*wrapped;
        while let Some((before, symbol, after)) = split_at_symbol(rest) {
            piece += before;
            match self.names.get(&symbol) {
                Some(&name) => {
                    text.pieces.push(std::mem::take(&mut piece));
                    text.symbols.push(name.into());
                }
                None => piece += &symbol_name(symbol),
            }
            rest = after;
        }
        text.pieces.push(piece + rest);
        text
    }

    /// brine may inline or unroll where LLVM does not, so that several copies of a snippet define
    /// one label or macro. If no other text mentions that, the later copies get names of their own.
    /// Returns whether any did.
    fn rename_copies(&mut self, complaints: &[Complaint], platform: Platform) -> bool {
        let mut redefiners = BTreeMap::<&str, Vec<usize>>::new();
        for complaint in complaints {
            if let (Some(name), Some(unique)) = (redefined(&complaint.message), complaint.text) {
                redefiners.entry(name).or_default().push(unique);
            }
        }
        let mut has_changed = false;
        for (name, mut uniques) in redefiners {
            uniques.sort_unstable();
            let mentions = |text: &str| possible_symbols(text).any(|word| word == name);
            let users = self.snippets.iter_mut().filter(|snippet| mentions(&snippet.text));
            let (copies, others): (Vec<_>, Vec<_>) =
                users.partition(|snippet| uniques.binary_search(&snippet.unique).is_ok());
            // The one that is left made the first definition.
            let [first] = &others[..] else { continue };
            // Each module's Rust means its own label, and would get the first module's.
            let is_declared =
                unprefixed(name, platform).is_some_and(|it| self.declared.contains(&it));
            let is_ambiguous = is_declared && copies.iter().any(|copy| copy.scope != first.scope);
            if !is_ambiguous && !self.modules.iter().any(|text| mentions(text)) {
                for copy in copies {
                    let text = renamed(&copy.text, name, &format!("{name}_copy{}", copy.unique));
                    has_changed |= text != std::mem::replace(&mut copy.text, text.clone());
                }
            }
        }
        has_changed
    }
}

/// The name in LLVM's message about a second definition of a label, a constant or a macro.
fn redefined(message: &str) -> Option<&str> {
    let (before, rest) = message.split_once('\'')?;
    let (name, after) = rest.split_once('\'')?;
    (before == "redefinition of " || after == " is already defined").then_some(name)
}

fn wrapped(snippet: &Snippet, &Assembler { platform, cpu, .. }: &Assembler) -> String {
    let unique = snippet.unique;
    let SnippetSections { prefix, attributes, private_label, last_subsection, .. } =
        snippet_sections(platform);
    let SnippetTail { stack, jump, last_word, .. } = snippet_tail(platform);
    let section = format!(".section {prefix}{unique}{attributes}");
    let label = format!("{private_label}brine_{unique}_");
    let Moded { before, text, after } = moded(snippet, platform, cpu, &label);
    let [after, jump, last_word] = [&after, jump, last_word].map(|text| text.replace('@', &label));
    let lines = [
        &section,
        ".cfi_startproc",
        &format!(".cfi_def_cfa {stack}, {ASSUMED_CFA_OFFSET}"),
        &before,
        &text,
        &format!(".set {END_OF_TEXT}{unique}, ."),
        &section,
        ".cfi_endproc",
        &after,
        &jump,
        last_subsection,
        &last_word,
        &host_section(platform),
    ];
    lines.join("\n")
}

impl AssembledBatch {
    fn new(
        mut object: Object<'static>,
        platform: Platform,
        dwarf: &DwarfTarget,
    ) -> Result<Self, AssemblyError> {
        let numbers = object.sections.iter().map(|section| {
            let rest = section.name.strip_prefix(snippet_sections(platform).prefix)?;
            rest.split(',').next()?.parse().ok()
        });
        let snippets = Vec::from_iter(numbers);
        for symbol in &mut object.symbols {
            let written = super::syntax::written_name(&symbol.name, platform);
            let Some(Ok(unique)) = written.strip_prefix(END_OF_TEXT).map(str::parse) else {
                continue;
            };
            // With LLVM, that section may be the function's own, and the text then goes on in place.
            if !matches!(symbol.value, SymbolValue::Section { section, .. } if snippets[section as usize] == Some(unique))
            {
                let what = "the text ends in another section than it began in; leave a section \
                            with `.popsection` or `.previous`";
                return Err(AssemblyError::unsupported(what, Some(unique)));
            }
            erase(symbol);
        }
        // The function around a snippet need not have the relocations that let its code shrink.
        for (section, &unique) in
            object.sections.iter_mut().zip(&snippets).filter(|it| it.1.is_some())
        {
            let Contents::Bytes(bytes) = &section.contents else { continue };
            let last_word = bytes.len().saturating_sub(4) as u64;
            section
                .relocations
                .retain(|it| it.offset < last_word && !riscv::allows_relaxation(it.kind));
            if section.relocations.iter().any(|it| it.kind == riscv::ALIGN) {
                let what = "brine does not support alignment after `.option relax` in `asm!`";
                return Err(AssemblyError::unsupported(what, unique));
            }
        }
        let frames = frames::take(&mut object, &snippets, dwarf)?;
        Ok(Self { object, snippets, frames, platform })
    }

    /// Each snippet's unique number and its code.
    pub fn code(&self) -> impl Iterator<Item = (usize, SnippetCode<'_>)> {
        let sections = self.snippets.iter().zip(&self.object.sections).zip(&self.frames);
        sections.filter_map(|((&unique, section), frame)| {
            let (unique, Contents::Bytes(bytes)) = (unique?, &section.contents) else {
                return None;
            };
            let without_tail = bytes.strip_suffix(snippet_tail(self.platform).bytes_if_needless);
            let bytes = without_tail.unwrap_or(&bytes[..bytes.len().saturating_sub(4)]);
            let frame = frame.as_deref().unwrap_or_default();
            let align = implied_align(bytes, self.platform).max(section.align as u32);
            Some((unique, SnippetCode { bytes, align, frame }))
        })
    }
}
