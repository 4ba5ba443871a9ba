//! How LLVM's assembly language differs between platforms. A new architecture or format adds its
//! arms here.

use super::text::{possible_symbols, renamed};
use crate::services::HOST_SECTION;
use brine_backend_common::assembly::{Snippet, as_label};
use brine_platform::{Architecture, ArmProfile, Cpu, ImageFormat, Platform, UnwindFormat};
use std::borrow::Cow;
use std::collections::BTreeSet;

/// Starts a name, in bitcode and in the linker, that does not get the format's prefix.
const VERBATIM: char = '\x01';

/// How assembly text spells the symbol that the linker knows as `name`.
pub fn written_name(name: &str, platform: Platform) -> Cow<'_, str> {
    match (name.strip_prefix(VERBATIM), platform.image_format().symbol_prefix()) {
        (Some(verbatim), _) => verbatim.into(),
        (None, prefix) if prefix.is_empty() || name.is_empty() => name.into(),
        (None, prefix) => [prefix, name].concat().into(),
    }
}

/// The global that a word of assembly text names, if it has the format's prefix.
pub fn unprefixed(word: &str, platform: Platform) -> Option<&str> {
    word.strip_prefix(platform.image_format().symbol_prefix())
}

/// What the linker calls the global that has this name in bitcode: a verbatim name that happens to
/// start with the prefix is an ordinary one.
pub fn linker_name(name: &str, platform: Platform) -> &str {
    let verbatim = name.strip_prefix(VERBATIM);
    verbatim.and_then(|it| it.strip_prefix(platform.image_format().symbol_prefix())).unwrap_or(name)
}

/// What starts a comment anywhere in a line, besides `//`.
pub fn line_comment(platform: Platform) -> Option<char> {
    match (platform.architecture, platform.image_format()) {
        (Architecture::X86_64 | Architecture::RiscV32 | Architecture::RiscV64, _) => Some('#'),
        (Architecture::Arm, _) => Some('@'),
        (Architecture::AArch64, ImageFormat::Elf) => None,
        (Architecture::AArch64, ImageFormat::MachO) => Some(';'),
    }
}

/// The directive that emits a pointer.
pub fn pointer_directive(platform: Platform) -> String {
    format!(".{}byte", platform.architecture.word_bytes())
}

/// The directive that leads back to the host's own section.
pub fn host_section(platform: Platform) -> String {
    match platform.image_format() {
        ImageFormat::Elf => format!(".section \"{HOST_SECTION}\""),
        ImageFormat::MachO => format!(".section {HOST_SECTION}"),
    }
}

/// What ends the host function's unwind entry before a module's text, which may have entries of its
/// own, and what begins another afterwards. Only Arm's assembler has one open.
pub fn host_unwind_directives(platform: Platform) -> (&'static str, &'static str) {
    match platform.unwind_format() {
        UnwindFormat::Ehabi => (".fnstart\n.cantunwind\n.fnend\n", "\n.fnstart"),
        UnwindFormat::EhFrame | UnwindFormat::Compact => ("", ""),
    }
}

/// A snippet's text, between what gives it the instructions that it was written for and what leads
/// back to those of its function. In `after`, `@` starts the name of a label.
pub struct Moded<'a> {
    pub before: String,
    pub text: Cow<'a, str>,
    pub after: String,
}

/// `base` is the CPU that the assembler starts with, and `label` starts the snippet's private labels.
pub fn moded<'a>(snippet: &'a Snippet, platform: Platform, base: Cpu, label: &str) -> Moded<'a> {
    let own = Cpu { features: &snippet.features, ..base };
    let plain = |before| Moded { before, text: Cow::from(&snippet.text), after: String::new() };
    match platform.architecture {
        Architecture::X86_64 | Architecture::AArch64 => plain(String::new()),
        Architecture::Arm => match platform.arm_profile.is_some_and(ArmProfile::has_arm_state) {
            true if !own.features.is_empty() && !own.enables("thumb-mode") => {
                in_arm_state(&snippet.text, label)
            }
            _ => in_thumb_state(&snippet.text, label),
        },
        Architecture::RiscV32 | Architecture::RiscV64 => {
            let is_extension = |name: &&str| {
                (name.len() == 1 || name.starts_with(['s', 'x', 'z'])) && !name.contains('-')
            };
            let added = own.enabled().filter(is_extension).filter(|name| !base.enables(name));
            plain(added.map(|name| format!(".option arch, +{name}\n")).collect())
        }
    }
}

/// LLVM would compile the function as A32, and its text may depend on that: on conditions without
/// `it`, on the value of `pc`, or on an encoding. So the processor changes state around the text, and
/// on the way to each `label` operand. Neither change touches a register or a flag.
fn in_arm_state<'a>(text: &str, label: &str) -> Moded<'a> {
    // `bx pc; nop`, and `sub pc, pc, #3`.
    const ENTER: &str = ".thumb\n.p2align 2\n.inst.n 0x4778, 0x46c0\n.arm";
    const LEAVE: &str = ".inst 0xe24ff003\n.thumb\n";
    let (text, exits) = with_local_exits(text, label, ".arm", LEAVE);
    Moded { before: ENTER.into(), text: text.into(), after: format!(".arm\n{LEAVE}{exits}") }
}

/// No relocation fits `cbz`, and LLVM's assembler makes a `nop` of one whose target is elsewhere.
fn in_thumb_state<'a>(text: &'a str, label: &str) -> Moded<'a> {
    let tests_zero = |word: &str| ["cbz", "cbnz"].iter().any(|it| word.eq_ignore_ascii_case(it));
    if !text.split(|c: char| !c.is_ascii_alphanumeric()).any(tests_zero) {
        return Moded { before: ".thumb".into(), text: text.into(), after: String::new() };
    }
    let (text, after) = with_local_exits(text, label, ".thumb", "");
    Moded { before: ".thumb".into(), text: text.into(), after }
}

/// Has `text` reach each `label` operand by way of code that follows it, and returns both. That code
/// starts in `state`, and runs `leave` before it jumps.
fn with_local_exits(text: &str, label: &str, state: &str, leave: &str) -> (String, String) {
    let exits: BTreeSet<_> = possible_symbols(text).filter(|it| as_label(it).is_some()).collect();
    let (mut text, mut after) = (text.to_owned(), String::new());
    for (number, exit) in exits.into_iter().enumerate() {
        text = renamed(&text, exit, &format!("{label}exit{number}"));
        after += &format!(
            "b.N @past{number}\n{state}\n@exit{number}: {leave}b.W {exit}\n@past{number}:\n"
        );
    }
    (text, after)
}

/// The alignment that a snippet's bytes rely on, though their section does not say so.
///
/// Thumb's `adr` and its loads of literals round `pc` down to a word. Every halfword is taken for the
/// start of an instruction, since data may lie between those. A false match only costs a `nop`.
pub fn implied_align(bytes: &[u8], platform: Platform) -> u32 {
    let rounds_pc = |half: &[u8; 2]| match u16::from_le_bytes(*half) {
        0x4800..=0x4fff | 0xa000..=0xa7ff | 0xf20f | 0xf60f | 0xf2af | 0xf6af => true,
        half @ (0xe800..=0xe9ff | 0xec00..=0xedff | 0xf800..=0xf9ff | 0xfc00..=0xfdff) => {
            half & 15 == 15
        }
        _ => false,
    };
    match platform.architecture {
        Architecture::Arm if bytes.as_chunks().0.iter().any(rounds_pc) => 4,
        Architecture::Arm | Architecture::X86_64 | Architecture::AArch64 => 1,
        Architecture::RiscV32 | Architecture::RiscV64 => 1,
    }
}

/// What follows each snippet of a batch, as `batch.rs` describes.
pub struct SnippetTail {
    /// DWARF's number for the stack pointer.
    pub stack: u8,
    /// In these two, `@` starts the name of a label.
    pub jump: &'static str,
    pub last_word: &'static str,
    /// The bytes of both, where nothing lies between them.
    pub bytes_if_needless: &'static [u8],
}

/// The user may have a macro called `jmp` or `b`. Its name heeds letter case, and a mnemonic does not.
pub fn snippet_tail(platform: Platform) -> SnippetTail {
    match platform.architecture {
        Architecture::X86_64 => SnippetTail {
            stack: 7,
            jump: "@tail: jMp @end",
            last_word: "@end: .long @end - @tail",
            bytes_if_needless: &[0xeb, 0, 2, 0, 0, 0],
        },
        // The last word is an instruction, so that the mapping symbols say that code follows.
        Architecture::AArch64 => SnippetTail {
            stack: 31,
            jump: ".p2align 2\n@tail: b.aL @end\n.ltorg",
            last_word: ".p2align 2\n@end: b.aL @tail",
            bytes_if_needless: &[0x2e, 0, 0, 0x54, 0xee, 0xff, 0xff, 0x54],
        },
        Architecture::Arm => SnippetTail {
            stack: 13,
            jump: ".thumb\n@tail: b.N @end\n.ltorg",
            last_word: ".thumb\n@end: b.N @tail\n.inst.n 0x46c0",
            bytes_if_needless: &[0xff, 0xe7, 0xfd, 0xe7, 0xc0, 0x46],
        },
        Architecture::RiscV32 | Architecture::RiscV64 => SnippetTail {
            stack: 2,
            jump: ".option norelax\n.option norvc\n@tail: jaL zero, @end",
            last_word: "@end: jaL zero, @tail",
            bytes_if_needless: &[0x6f, 0, 0x40, 0, 0x6f, 0xf0, 0xdf, 0xff],
        },
    }
}

/// How each snippet of a batch gets a section of its own.
pub struct SnippetSections {
    /// A section's name is this and the snippet's unique number.
    pub prefix: &'static str,
    pub attributes: &'static str,
    /// Starts a label that stays out of the symbol table.
    pub private_label: &'static str,
    /// Moves behind all subsections that the text may have used.
    pub last_subsection: &'static str,
    /// The most snippets that one object may hold.
    pub limit: usize,
}

pub fn snippet_sections(platform: Platform) -> SnippetSections {
    match platform.image_format() {
        ImageFormat::Elf => SnippetSections {
            prefix: ".text.brine_snippet.",
            attributes: ",\"ax\",%progbits",
            private_label: ".L",
            last_subsection: ".subsection 8191",
            limit: usize::MAX,
        },
        ImageFormat::MachO => SnippetSections {
            prefix: "__SNIPPET,_",
            attributes: ",regular,pure_instructions",
            private_label: "L",
            last_subsection: "",
            // Mach-O has 255 sections, and the snippets may want some for themselves.
            limit: 200,
        },
    }
}
