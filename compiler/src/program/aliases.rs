//! `.set`, `.symver` and the like, which give other names to a module's own symbols.
//!
//! LLVM assembles the text together with the module's code, where we assemble it alone. So the
//! text is given what it lacks, and the assembler works out what each directive means:
//!
//! - For each definition that it names, a *stand-in*: a section that holds only that symbol.
//!   Whatever ends up in the section is an alias, and later moves to the real definition.
//! - For each declaration, a *probe*: a pointer to it. If its relocation comes out with another
//!   name, as after `.symver f, f@V1`, the module's references mean that name.

use super::Bitcode;
use super::linkage::{is_definition, is_weak};
use crate::assembly::erase;
use crate::assembly::syntax::{pointer_directive, unprefixed, written_name};
use crate::assembly::text::possible_symbols;
use brine_frontend::{Global, GlobalKind, Visibility};
use brine_linker::{Binding, Object, SymbolValue};
use brine_middle::Helper;
use brine_platform::ImageFormat;
use rustc_hash::FxHashSet;
use std::fmt::Write;

/// The sections' names continue with a number. They suit both ELF and Mach-O.
const STAND_IN: &str = "__STAND_IN,_";
const PROBE: &str = "__PROBE,_";

/// What is added to a module's text.
pub struct Scaffold<'m, 'a> {
    module: &'m Bitcode<'a>,
    /// Indices of globals.
    stand_ins: Vec<usize>,
    probes: Vec<&'a str>,
    /// What is added to the numbers in its sections' names.
    first_section: usize,
}

/// What a section of the assembled text is.
#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Own,
    /// For the global with this index in the module.
    StandIn(usize),
    Probe,
}

/// The module's references to `old` mean `new`.
#[derive(PartialEq)]
pub struct Renaming {
    pub old: String,
    pub new: String,
    pub is_weak: bool,
}

impl<'m, 'a> Scaffold<'m, 'a> {
    pub fn new(module: &'m Bitcode<'a>) -> Self {
        Self::for_batch(module, "", &mut 0)
    }

    /// Also probes the declarations that `snippets`, the text of the module's `asm!`, may rename.
    /// The scaffolds of one object share `next_section`, which keeps their sections apart.
    pub fn for_batch(module: &'m Bitcode<'a>, snippets: &str, next_section: &mut usize) -> Self {
        let both = [module.assembly(), snippets].join("\n");
        let [own, all] = [module.assembly(), &both].map(|text| {
            let words = naming_lines(text).flat_map(possible_symbols);
            words.filter_map(|word| unprefixed(word, module.platform)).collect::<FxHashSet<_>>()
        });
        let (mut stand_ins, mut probes) = (Vec::new(), Vec::new());
        for (index, global) in
            module.globals().iter().enumerate().filter(|(_, it)| !it.name.is_empty())
        {
            match is_definition(global) {
                true if own.contains(global.name) => stand_ins.push(index),
                false if all.contains(global.name) => probes.push(global.name),
                _ => {}
            }
        }
        let helpers = Helper::ALL.iter().map(|helper| helper.symbol(module.platform));
        probes.extend(helpers.filter(|name| all.contains(name)));
        let first_section = *next_section;
        *next_section += module.globals().len().max(probes.len());
        Self { module, stand_ins, probes, first_section }
    }

    pub fn text(&self) -> String {
        let mut text = String::new();
        for &index in &self.stand_ins {
            self.write_stand_in(&mut text, index, &self.module.globals()[index]);
        }
        for (number, name) in self.probes.iter().enumerate() {
            let (section, name) = (self.section(PROBE, number, "a"), self.quoted(name));
            let pointer = pointer_directive(self.module.platform);
            _ = writeln!(text, ".pushsection {section}\n{pointer} {name}\n.popsection");
        }
        text + self.module.assembly()
    }

    fn section(&self, prefix: &str, number: usize, flags: &str) -> String {
        let number = self.first_section + number;
        match self.module.platform.image_format() {
            ImageFormat::MachO => format!("{prefix}{number}"),
            ImageFormat::Elf => format!("\"{prefix}{number}\",\"{flags}\",%progbits"),
        }
    }

    /// The name is one of the text's [`possible_symbols`], and so holds no quote.
    fn quoted(&self, name: &str) -> String {
        format!("\"{}\"", written_name(name, self.module.platform))
    }

    /// An alias may inherit the binding, the visibility, the type and the size.
    fn write_stand_in(&self, text: &mut String, index: usize, global: &Global) {
        let name = self.quoted(global.name);
        let (flags, kind) = match global.kind {
            GlobalKind::Function => ("ax", "function"),
            _ if global.is_thread_local => ("awT", "tls_object"),
            _ => ("aw", "object"),
        };
        _ = writeln!(text, ".pushsection {}", self.section(STAND_IN, index, flags));
        let is_global = !global.linkage.is_local();
        match self.module.platform.image_format() {
            ImageFormat::MachO if is_global => _ = writeln!(text, ".globl {name}"),
            ImageFormat::MachO => {}
            ImageFormat::Elf => {
                if is_global {
                    _ = writeln!(
                        text,
                        "{} {name}",
                        if is_weak(global) { ".weak" } else { ".globl" }
                    );
                }
                _ = writeln!(text, ".type {name},%{kind}\n.size {name},{}", global.size);
                match global.visibility {
                    Visibility::Default => {}
                    Visibility::Hidden => _ = writeln!(text, ".hidden {name}"),
                    Visibility::Protected => _ = writeln!(text, ".protected {name}"),
                }
            }
        }
        let is_code = global.kind == GlobalKind::Function;
        let offset = if is_code { self.module.platform.function_address_bits() } else { 0 };
        _ = writeln!(text, ".space {offset}\n{name}:\n.byte 0\n.popsection");
    }

    /// The module's declarations that the text makes weak. Its code's references are then weak too.
    pub fn weakened(&self, object: &Object) -> Vec<Renaming> {
        let is_declared = |name: &str| {
            self.module.globals().iter().any(|it| it.name == name && !is_definition(it))
        };
        let undefined = object.symbols.iter().filter(|it| it.value == SymbolValue::Undefined);
        let weak = undefined.filter(|it| it.binding == Binding::Weak && is_declared(&it.name));
        weak.map(|it| Renaming {
            old: it.name.to_string(),
            new: it.name.to_string(),
            is_weak: true,
        })
        .collect()
    }

    /// Takes the scaffold's own symbols out of the assembled text. Returns each section's role.
    pub fn take_down(&self, object: &mut Object) -> (Vec<Role>, Vec<Renaming>) {
        let (mut roles, mut renamings, mut probed) = (Vec::new(), Vec::new(), FxHashSet::default());
        for section in &mut object.sections {
            let number = |prefix| {
                let digits = section.name.strip_prefix(prefix)?.split(',').next()?;
                digits.parse::<usize>().ok()?.checked_sub(self.first_section)
            };
            let stand_in = number(STAND_IN).filter(|index| self.stand_ins.contains(index));
            let Some(&old) = number(PROBE).and_then(|number: usize| self.probes.get(number)) else {
                roles.push(stand_in.map_or(Role::Own, Role::StandIn));
                continue;
            };
            roles.push(Role::Probe);
            for relocation in std::mem::take(&mut section.relocations) {
                let symbol = &object.symbols[relocation.symbol as usize];
                if symbol.value != SymbolValue::Undefined {
                    continue;
                }
                probed.insert(relocation.symbol);
                if symbol.name != old && relocation.addend == 0 {
                    let is_weak = symbol.binding == Binding::Weak;
                    renamings.push(Renaming {
                        old: old.into(),
                        new: symbol.name.to_string(),
                        is_weak,
                    });
                }
            }
        }
        for relocation in object.sections.iter().flat_map(|section| &section.relocations) {
            probed.remove(&relocation.symbol);
        }
        for (symbol, index) in object.symbols.iter_mut().zip(0..) {
            if probed.contains(&index) {
                erase(symbol);
            } else if let SymbolValue::Section { section, .. } = symbol.value
                && let Role::StandIn(global) = roles[section as usize]
            {
                let global = &self.module.globals()[global];
                if symbol.name != global.name {
                    // The mapping symbol for the stand-in's byte says nothing of the definition.
                    if symbol.name == "$d" || symbol.name.starts_with("$d.") {
                        erase(symbol);
                    }
                } else if !global.linkage.is_local() {
                    (symbol.value, symbol.binding) = (SymbolValue::Undefined, Binding::Global);
                } else if symbol.binding == Binding::Local {
                    symbol.name = "".into();
                }
            }
        }
        (roles, renamings)
    }
}

/// The lines that may give a symbol another name. With macros, that can be any of them.
fn naming_lines(text: &str) -> impl Iterator<Item = &str> {
    let has = |text: &str, marks: &[&str]| {
        let text = text.to_ascii_lowercase();
        marks.iter().any(|mark| text.contains(mark))
    };
    const NAMING: &[&str] = &[".set", ".equ", ".eqv", ".symver", ".weakref", "="];
    let takes_all = has(text, NAMING) && has(text, &[".macro", ".irp"]) || has(text, &[".include"]);
    text.lines().filter(move |line| takes_all || has(line, NAMING))
}
