//! The object that one pass makes: its sections and symbols, and the fields that wait for a target.

use super::expression::{self, number};
use super::frames::Frames;
use crate::services::HOST_SECTION;
use brine_backend_common::assembly::{InstructionParser, Output, Reach, Value};
use brine_linker::{
    Binding, Contents, Object, Relocation, Section, SectionKind, Symbol, SymbolKind, SymbolValue,
    Visibility,
};
use brine_platform::Platform;
use brine_platform::relocation::{Base, Field, RelocationKind};
use rustc_hash::{FxHashMap, FxHashSet};

/// Texts start in this section, whose contents are dropped.
const HOST: usize = 0;

pub struct Builder<'b> {
    pub platform: Platform,
    /// The number of the current statement.
    pub statement: usize,
    /// The statements that get the long form of their jump.
    far: &'b FxHashSet<usize>,
    sections: Vec<OpenSection>,
    section_names: FxHashMap<String, usize>,
    current: usize,
    /// What `.pushsection` has saved.
    pushed: Vec<usize>,
    symbols: Vec<Symbol<'static>>,
    names: FxHashMap<String, u32>,
    /// For each numeric label, the symbols that `Nb` and `Nf` stand for.
    numeric: FxHashMap<i64, [Option<u32>; 2]>,
    /// Whether `.thumb_func` waits for its label.
    pub expects_function: bool,
    /// The symbols that were assigned, or subtracted from. If one is a Thumb function, LLVM's rules for its
    /// lowest bit are others than those for a label.
    taken_as_numbers: Vec<u32>,
    fixups: Vec<Fixup>,
    pub frames: Frames,
}

struct OpenSection {
    name: String,
    kind: SectionKind,
    align: usize,
    bytes: Vec<u8>,
    /// The latest mapping symbol, which tells code from data.
    mapping: &'static str,
    /// The next literal pool: each word with its label.
    literals: Vec<(Value, Value)>,
    /// Whether it has gone on to a subsection, so that nothing may be added to its first.
    is_closed: bool,
}

/// A field that holds the address of a symbol, or the distance to it.
struct Fixup {
    section: usize,
    relocation: Relocation,
    reach: Reach,
    statement: usize,
}

impl<'b> Builder<'b> {
    pub fn new(platform: Platform, far: &'b FxHashSet<usize>) -> Self {
        let mut builder = Self {
            platform,
            statement: 0,
            far,
            sections: Vec::new(),
            section_names: FxHashMap::default(),
            current: HOST,
            pushed: Vec::new(),
            symbols: Vec::new(),
            names: FxHashMap::default(),
            numeric: FxHashMap::default(),
            expects_function: false,
            taken_as_numbers: Vec::new(),
            fixups: Vec::new(),
            frames: Frames::default(),
        };
        builder.enter(HOST_SECTION, SectionKind::Code);
        builder
    }

    pub fn is_thumb(&self) -> bool {
        self.platform.arm_profile.is_some()
    }

    pub fn is_in_host_section(&self) -> bool {
        self.current == HOST
    }

    /// The current section and its size.
    pub fn position(&self) -> (usize, usize) {
        (self.current, self.sections[self.current].bytes.len())
    }

    pub fn kind_of_section(&self, name: &str) -> Option<SectionKind> {
        Some(self.sections[*self.section_names.get(name)?].kind)
    }

    pub fn enter(&mut self, name: &str, kind: SectionKind) -> Option<()> {
        self.current = *self.section_names.entry(name.into()).or_insert_with(|| {
            self.sections.push(OpenSection {
                name: name.into(),
                kind,
                // LLVM aligns this one section for any instruction.
                align: if name == ".text" { 4 } else { 1 },
                bytes: Vec::new(),
                mapping: "",
                literals: Vec::new(),
                is_closed: false,
            });
            self.sections.len() - 1
        });
        (!self.sections[self.current].is_closed).then_some(())
    }

    pub fn push_section(&mut self) {
        self.pushed.push(self.current);
    }

    pub fn pop_section(&mut self) -> Option<()> {
        self.current = self.pushed.pop().filter(|&it| !self.sections[it].is_closed)?;
        Some(())
    }

    /// A subsection simply follows, as long as the text never returns to the section.
    pub fn enter_last_subsection(&mut self) -> Option<()> {
        let section = &mut self.sections[self.current];
        (!std::mem::replace(&mut section.is_closed, true) && section.literals.is_empty())
            .then_some(())
    }

    /// Appends bytes, without a mapping symbol.
    pub fn append(&mut self, bytes: &[u8]) {
        self.sections[self.current].bytes.extend_from_slice(bytes);
    }

    /// Appends a number of `size` bytes.
    pub fn data(&mut self, size: usize, value: Value) -> Option<()> {
        self.map("$d");
        let number = match value.as_constant() {
            Some(number) => number,
            None if size == 4 => {
                let field = if self.is_thumb() { Field::Unsigned32 } else { Field::Bits32 };
                let kind = RelocationKind { field, ..RelocationKind::ABSOLUTE_32 };
                self.refer(kind, value, Reach::Linked).map(|()| 0)?
            }
            None => return None,
        };
        self.append(&number.to_le_bytes()[..size]);
        (-1 << (8 * size - 1)..1 << (8 * size)).contains(&number).then_some(())
    }

    /// Aligns the current place, with instructions if the section has code.
    pub fn pad(&mut self, align: usize, parser: &dyn InstructionParser) -> Option<()> {
        let (section, size) = self.position();
        let missing = size.next_multiple_of(align) - size;
        if self.sections[section].kind == SectionKind::Code {
            self.append(&parser.padding(Some(missing).filter(|it| it % 2 == 0)?));
        }
        self.align(align);
        Some(())
    }

    pub fn flush_literals(&mut self) -> Option<()> {
        for (value, label) in std::mem::take(&mut self.sections[self.current].literals) {
            self.align(4);
            self.place(label.symbol?)?;
            self.data(4, value)?;
        }
        Some(())
    }

    fn map(&mut self, mapping: &'static str) {
        let section = &mut self.sections[self.current];
        if section.kind == SectionKind::Code
            && std::mem::replace(&mut section.mapping, mapping) != mapping
        {
            let symbol = self.add_symbol(mapping);
            self.place(symbol);
        }
    }

    fn add_symbol(&mut self, name: &str) -> u32 {
        self.symbols.push(Symbol {
            name: name.to_owned().into(),
            binding: Binding::Local,
            visibility: Visibility::Default,
            kind: SymbolKind::Unknown,
            value: SymbolValue::Undefined,
            size: 0,
        });
        self.symbols.len() as u32 - 1
    }

    /// A private label, whose name starts with `.L`, stays out of the symbol table.
    fn named(&mut self, name: &str) -> Option<u32> {
        if let Some(&known) = self.names.get(name) {
            return Some(known);
        }
        let is_private = name.starts_with(".L");
        // A name such as `.text` would stand for its section.
        if name.starts_with(|c: char| c.is_ascii_digit() || c == '.' && !is_private) {
            return None;
        }
        let symbol = self.add_symbol(if is_private { "" } else { name });
        self.names.insert(name.into(), symbol);
        Some(symbol)
    }

    /// One that is to be in the symbol table.
    pub fn symbol_mut(&mut self, name: &str) -> Option<&mut Symbol<'static>> {
        let symbol = self.named(name)?;
        Some(&mut self.symbols[symbol as usize]).filter(|it| !it.name.is_empty())
    }

    pub fn bind(&mut self, name: &str, binding: Binding) -> Option<()> {
        let before = std::mem::replace(&mut self.symbol_mut(name)?.binding, binding);
        [Binding::Local, binding].contains(&before).then_some(())
    }

    pub fn set_kind(&mut self, name: &str, kind: SymbolKind) -> Option<()> {
        let before = std::mem::replace(&mut self.symbol_mut(name)?.kind, kind);
        [SymbolKind::Unknown, kind].contains(&before).then_some(())
    }

    /// Defines the symbol at the current place.
    fn place(&mut self, symbol: u32) -> Option<()> {
        let (section, offset) = self.position();
        let value = SymbolValue::Section { section: section as u32, offset: offset as u64 };
        let before = std::mem::replace(&mut self.symbols[symbol as usize].value, value);
        (before == SymbolValue::Undefined && section != HOST).then_some(())
    }

    pub fn assign_here(&mut self, name: &str) -> Option<()> {
        let symbol = self.named(name)?;
        self.taken_as_numbers.push(symbol);
        self.place(symbol)
    }

    pub fn define_label(&mut self, name: &str) -> Option<()> {
        if std::mem::take(&mut self.expects_function) {
            self.set_kind(name, SymbolKind::Function)?;
        }
        let Some(number) = number(name) else {
            return self.named(name).and_then(|symbol| self.place(symbol));
        };
        let symbol = self.next_numeric(number);
        self.numeric.insert(number, [Some(symbol), None]);
        self.place(symbol)
    }

    /// The symbol of the next label with this number, which `Nf` stands for.
    fn next_numeric(&mut self, number: i64) -> u32 {
        let awaited = self.numeric.get(&number).and_then(|&[_, forward]| forward);
        let symbol = awaited.unwrap_or_else(|| self.add_symbol(""));
        *self.numeric.entry(number).or_default()[1].insert(symbol)
    }

    /// It declines a constant that has been mentioned before, and so one that changes.
    pub fn define_constant(&mut self, name: &str, value: i64) -> Option<()> {
        let is_new = !self.names.contains_key(name);
        let symbol = self.named(name).filter(|_| is_new && (0..1 << 32).contains(&value))?;
        self.symbols[symbol as usize].value = SymbolValue::Absolute(value as u64);
        self.taken_as_numbers.push(symbol);
        Some(())
    }

    /// What a word of an expression stands for.
    pub fn value_of(&mut self, word: &str) -> Option<Value> {
        let (stem, last) = word.split_at_checked(word.len() - 1)?;
        let symbol = match (number(stem), last) {
            (None, ".") if stem.is_empty() => return Some(self.here()),
            (Some(number), "b") => self.numeric.get(&number)?[0]?,
            (Some(number), "f") => self.next_numeric(number),
            _ => self.named(word)?,
        };
        Some(match self.symbols[symbol as usize].value {
            SymbolValue::Absolute(value) => Value::constant(value as i64),
            _ => Value { symbol: Some(symbol), addend: 0 },
        })
    }

    /// From one label to another, if both are defined by now in one section.
    pub fn distance(&mut self, start: u32, end: u32) -> Option<i64> {
        self.taken_as_numbers.push(end);
        let [(first, start), (second, end)] = [self.place_of(start)?, self.place_of(end)?];
        (first == second).then_some(end - start)
    }

    fn place_of(&self, symbol: u32) -> Option<(usize, i64)> {
        match self.symbols[symbol as usize].value {
            SymbolValue::Section { section, offset } => Some((section as usize, offset as i64)),
            SymbolValue::Undefined | SymbolValue::Absolute(_) => None,
        }
    }

    /// Returns the object, or the statements whose targets are out of their reach.
    pub fn finish(mut self) -> Option<Result<Object<'static>, Vec<usize>>> {
        for section in 0..self.sections.len() {
            self.current = section;
            self.flush_literals()?;
        }
        std::mem::take(&mut self.frames).write(&mut self)?;
        let (mut relocations, mut unreached) = (vec![Vec::new(); self.sections.len()], Vec::new());
        for fixup in std::mem::take(&mut self.fixups) {
            match (self.distance_if_near(&fixup), fixup.reach) {
                (Some(_), Reach::Linked) => return None,
                (Some(distance), _) if self.fill(&fixup, distance) => {}
                (Some(_), _) | (None, Reach::Near) => unreached.push(fixup.statement),
                (None, _) => relocations[fixup.section].push(fixup.relocation),
            }
        }
        let is_function = |&it: &u32| self.symbols[it as usize].kind == SymbolKind::Function;
        if self.is_thumb() && self.taken_as_numbers.iter().any(is_function) {
            return None;
        }
        let code_bit = u64::from(self.is_thumb());
        for symbol in &mut self.symbols {
            match (&mut symbol.value, symbol.kind) {
                (SymbolValue::Undefined, _) if symbol.name.is_empty() => return None,
                (SymbolValue::Undefined, _) if symbol.binding == Binding::Local => {
                    symbol.binding = Binding::Global;
                }
                (SymbolValue::Section { offset, .. }, SymbolKind::Function) => *offset |= code_bit,
                _ => {}
            }
        }
        if !self.sections[HOST].bytes.is_empty() || self.expects_function {
            return None;
        }
        let sections =
            self.sections.into_iter().zip(relocations).map(|(it, relocations)| Section {
                name: it.name.into(),
                kind: it.kind,
                align: it.align as u64,
                contents: Contents::Bytes(it.bytes.into()),
                retain: false,
                relocations,
            });
        let object =
            Object { sections: sections.collect(), symbols: self.symbols, ..Object::default() };
        Some(if unreached.is_empty() { Ok(object) } else { Err(unreached) })
    }

    /// The value of a relative field whose target is a local label of the same section.
    fn distance_if_near(&self, fixup: &Fixup) -> Option<i64> {
        let Relocation { offset, kind, symbol, addend } = fixup.relocation;
        let base = match kind.base {
            Base::Place => offset,
            Base::Word => offset & !3,
            _ => return None,
        };
        let (section, target) = self.place_of(symbol)?;
        let is_local = self.symbols[symbol as usize].binding == Binding::Local;
        (is_local && section == fixup.section).then(|| target + addend - base as i64)
    }

    /// Returns whether the distance fits.
    fn fill(&mut self, Fixup { section, relocation, .. }: &Fixup, distance: i64) -> bool {
        let bytes = &mut self.sections[*section].bytes[relocation.offset as usize..];
        match relocation.kind.field {
            Field::Arm(field) => distance % 2 == 0 && field.store(bytes, distance as u64),
            Field::Rv(field) => field.store(bytes, distance as u64),
            _ => false,
        }
    }
}

impl Output for Builder<'_> {
    fn evaluate(&mut self, text: &str) -> Option<Value> {
        expression::evaluate(text, self)
    }

    fn here(&mut self) -> Value {
        let symbol = self.add_symbol("");
        self.place(symbol);
        Value { symbol: Some(symbol), addend: 0 }
    }

    fn code(&mut self, bytes: &[u8]) -> Option<()> {
        let (section, offset) = self.position();
        self.map(if self.is_thumb() { "$t" } else { "$x" });
        self.append(bytes);
        (self.sections[section].kind == SectionKind::Code && offset % 2 == 0).then_some(())
    }

    fn refer(&mut self, kind: RelocationKind, target: Value, reach: Reach) -> Option<()> {
        let ((section, offset), addend) = (self.position(), i32::try_from(target.addend).ok()?);
        let relocation = Relocation {
            offset: offset as u64,
            kind,
            symbol: target.symbol?,
            addend: addend.into(),
        };
        self.fixups.push(Fixup { section, relocation, reach, statement: self.statement });
        Some(())
    }

    fn is_far(&self) -> bool {
        self.far.contains(&self.statement)
    }

    /// Equal numbers share a word, as do equal symbols without an addend.
    fn literal(&mut self, value: Value) -> Value {
        // No load reaches further back in a pool.
        const REACHED: usize = 256;
        let is_shared = value.symbol.is_none() || value.addend == 0;
        let mut pool = self.sections[self.current].literals.iter().take(REACHED);
        if let Some(&(_, label)) = pool.find(|it| is_shared && it.0 == value) {
            return label;
        }
        let label = Value { symbol: Some(self.add_symbol("")), addend: 0 };
        self.sections[self.current].literals.push((value, label));
        label
    }

    fn align(&mut self, bytes: usize) {
        let section = &mut self.sections[self.current];
        section.align = section.align.max(bytes);
        section.bytes.resize(section.bytes.len().next_multiple_of(bytes), 0);
    }
}
