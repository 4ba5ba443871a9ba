//! How LLVM's assembly language differs between platforms. A new architecture or format adds its
//! arms here.

use crate::services::HOST_SECTION;
use brine_platform::{Architecture, ImageFormat, Platform};
use std::borrow::Cow;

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
            jump: "@tail: b.N @end\n.ltorg",
            last_word: "@end: b.N @tail",
            bytes_if_needless: &[0xff, 0xe7, 0xfd, 0xe7],
        },
        Architecture::RiscV32 | Architecture::RiscV64 => SnippetTail {
            stack: 2,
            jump: ".option norvc\n@tail: jaL zero, @end",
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
