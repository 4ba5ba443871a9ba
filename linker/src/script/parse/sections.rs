//! Parses `SECTIONS` and its output sections.

use super::{NAME_MARKS, Parser};
use crate::Result;
use crate::script::expression::{Binary, Expression, SectionProperty};
use crate::script::{
    Action, Command, CrossReferenceBan, Location, Pattern, PatternId, Position, SectionRule,
    SectionType, Statement,
};
use object::elf;

const DATA: [(&str, u8); 5] = [("BYTE", 1), ("SHORT", 2), ("LONG", 4), ("QUAD", 8), ("SQUAD", 8)];

const TYPES: [(&str, SectionType); 6] = [
    ("NOLOAD", SectionType::NoLoad),
    ("INFO", SectionType::Info),
    ("COPY", SectionType::Info),
    ("DSECT", SectionType::Info),
    ("OVERLAY", SectionType::Info),
    ("READONLY", SectionType::ReadOnly),
];

impl<'a> Parser<'_, 'a> {
    pub(super) fn sections(&mut self) -> Result<()> {
        let mut commands = Vec::new();
        self.block(&mut |parser| {
            if parser.tokens.eat_call("ENTRY") {
                return parser.entry();
            } else if let Some(statement) = parser.statement()? {
                commands.push(Command::Statement(statement));
            } else if parser.tokens.eat_call("CLASS") {
                return parser.class();
            } else if parser.tokens.eat_keyword("OVERLAY") {
                commands.extend(parser.overlay()?);
            } else {
                commands.push(Command::Section(Box::new(parser.section_rule()?)));
            }
            Ok(())
        })?;
        if self.tokens.eat_keyword("INSERT") {
            self.insertion(&mut commands)?;
        } else {
            self.script.has_sections = true;
        }
        self.script.commands.extend(commands);
        Ok(())
    }

    /// `AFTER anchor`. The first section follows the anchor, and each other the one before it.
    fn insertion(&mut self, commands: &mut [Command<'a>]) -> Result<()> {
        let is_after = self.tokens.eat_keyword("AFTER");
        if !is_after && !self.tokens.eat_keyword("BEFORE") {
            return Err(self.tokens.unexpected("`AFTER` or `BEFORE`"));
        }
        let anchor = self.word(NAME_MARKS, "a section's name")?;
        let mut position =
            if is_after { Position::After(anchor) } else { Position::Before(anchor) };
        let mut stray = None;
        for command in commands {
            match command {
                Command::Section(rule) if rule.kind == SectionType::Discard => {}
                Command::Section(rule) => {
                    rule.position = std::mem::replace(&mut position, Position::After(rule.name));
                }
                Command::Statement(Statement { action, location }) => {
                    let uses_dot = match action {
                        Action::Assign(index) => self.script.assignments[*index].value.reads_dot(),
                        other => matches!(other, Action::SetDot(_)),
                    };
                    stray = stray.or(uses_dot.then_some(&*location));
                }
            }
        }
        self.script.warnings.extend(stray.map(|location| {
            location
                .error("`INSERT` moves only sections, so this `.` is not beside them")
                .help("put the assignment between a section's braces")
        }));
        Ok(())
    }

    /// A section of `OVERWRITE_SECTIONS`.
    pub(super) fn replacement(&mut self) -> Result<()> {
        let rule = SectionRule { position: Position::AsOrphan, ..self.section_rule()? };
        self.script.replacements.push(rule);
        Ok(())
    }

    fn section_rule(&mut self) -> Result<SectionRule<'a>> {
        let mut rule = self.section_name("a section, an assignment or `}`")?;
        if !(self.is_at_section_type() || self.tokens.is_at(":") || self.tokens.is_at("{")) {
            rule.address = Some(self.expression()?);
        }
        if self.is_at_section_type() {
            let kind = self.section_type()?;
            rule.kind = if rule.kind == SectionType::Discard { rule.kind } else { kind };
        }
        self.tokens.expect(":")?;
        rule.load_address = self.attribute("AT")?;
        rule.align = self.attribute("ALIGN")?;
        rule.input_align = self.attribute("SUBALIGN")?;
        if self.tokens.eat_keyword("ONLY_IF_RO") {
            rule.only_if_writable = Some(false);
        } else if self.tokens.eat_keyword("ONLY_IF_RW") {
            rule.only_if_writable = Some(true);
        }
        self.block(&mut |parser| parser.section_content(&mut rule))?;
        self.section_trailer(&mut rule)?;
        Ok(rule)
    }

    fn section_name(&mut self, expected: &str) -> Result<SectionRule<'a>> {
        let location = self.tokens.location();
        let name = self.word(NAME_MARKS, expected)?;
        self.protected.iter_mut().for_each(|names| names.push(name));
        Ok(empty_rule(name, location))
    }

    /// `OVERLAY address : NOCROSSREFS AT(load) { .a { ... } .b { ... } } > REGION`
    ///
    /// The sections all start at one address and are loaded one after the other. `.` then moves
    /// past the largest.
    fn overlay(&mut self) -> Result<Vec<Command<'a>>> {
        let mut whole = empty_rule("OVERLAY", self.tokens.location());
        if !self.tokens.is_at(":") {
            whole.address = Some(self.expression()?);
        }
        self.tokens.expect(":")?;
        let bans_references = self.tokens.eat_keyword("NOCROSSREFS");
        whole.load_address = self.attribute("AT")?;
        let mut rules = Vec::new();
        self.block(&mut |parser| {
            let mut rule = parser.section_name("a section or `}`")?;
            parser.block(&mut |parser| parser.section_content(&mut rule))?;
            parser.section_trailer(&mut rule)?;
            rules.push(SectionRule { is_in_overlay: true, ..rule });
            Ok(())
        })?;
        self.section_trailer(&mut whole)?;

        let sections: Vec<_> = rules.iter().map(|rule| rule.name).collect();
        let end = |start, name| {
            let size = Expression::Section(SectionProperty::Size, name);
            Expression::binary(Binary::Add, Expression::Section(start, name), size)
        };
        let (mut commands, mut moves) = (Vec::new(), Vec::new());
        for mut rule in rules {
            let next_address = Expression::Section(SectionProperty::Address, rule.name);
            rule.address = whole.address.replace(next_address);
            rule.load_address =
                whole.load_address.replace(end(SectionProperty::LoadAddress, rule.name));
            if rule.memory.or(rule.load_memory).is_some() {
                let message = format!("`{}` has a region of its own in an overlay", rule.name);
                return Err(rule.location.error(message).help("name it after the overlay's `}`"));
            }
            (rule.memory, rule.load_memory) = (whole.memory, whole.load_memory);
            rule.fill = rule.fill.or_else(|| whole.fill.clone());
            if rule.segments.is_empty() {
                rule.segments.clone_from(&whole.segments);
            }
            let own_end = end(SectionProperty::Address, rule.name);
            let action = Action::SetDot(Expression::binary(Binary::Max, Expression::Dot, own_end));
            moves.push(Command::Statement(Statement { action, location: rule.location.clone() }));
            commands.push(Command::Section(Box::new(rule)));
        }
        commands.extend(moves);
        self.script.measured_sections.extend(&sections);
        if bans_references {
            let location = whole.location;
            self.script.bans.push(CrossReferenceBan { sections, only_to_first: false, location });
        }
        Ok(commands)
    }

    pub(super) fn is_at_section_type(&self) -> bool {
        let mut ahead = self.tokens.clone();
        ahead.eat("(")
            && (ahead.is_at(")")
                || ahead.eat_keyword("TYPE")
                || TYPES.iter().any(|(keyword, _)| ahead.eat_keyword(keyword)))
    }

    /// `(NOLOAD)`, `(TYPE = SHT_NOTE)` and the like.
    fn section_type(&mut self) -> Result<SectionType> {
        self.tokens.expect("(")?;
        let kind = if self.tokens.eat_keyword("TYPE") {
            self.tokens.expect("=")?;
            let start = self.tokens.clone();
            let kind = match self.tokens.attempt(|t| t.name().and_then(named_type)) {
                Some(kind) if self.tokens.is_at(")") => Some(kind),
                _ => {
                    self.tokens = start.clone();
                    self.expression()?.as_constant().and_then(|kind| kind.try_into().ok())
                }
            };
            SectionType::Given(kind.ok_or_else(|| start.unexpected("a type such as `SHT_NOTE`"))?)
        } else {
            let known = TYPES.iter().find(|(keyword, _)| self.tokens.eat_keyword(keyword));
            known.map_or(SectionType::Plain, |known| known.1)
        };
        self.tokens.expect(")").map(|()| kind)
    }

    /// `KEYWORD(expression)`, if it comes next.
    pub(super) fn attribute(&mut self, keyword: &str) -> Result<Option<Expression<'a>>> {
        if !self.tokens.eat_call(keyword) {
            return Ok(None);
        }
        let value = self.expression()?;
        self.tokens.expect(")").map(|()| Some(value))
    }

    /// `> REGION AT> REGION :segment =fill`
    fn section_trailer(&mut self, rule: &mut SectionRule<'a>) -> Result<()> {
        if self.tokens.eat(">") {
            rule.memory = Some(self.word(NAME_MARKS, "a region's name")?);
        }
        if self.tokens.eat_keyword("AT") {
            self.tokens.expect(">")?;
            rule.load_memory = Some(self.word(NAME_MARKS, "a region's name")?);
            if rule.load_address.is_some() {
                let message = format!("`{}` has both `AT(...)` and `AT>`", rule.name);
                return Err(rule.location.error(message).help("remove one of them"));
            }
        }
        while self.tokens.eat(":") {
            rule.segments.push(self.word(NAME_MARKS, "a segment's name")?);
        }
        if self.tokens.eat("=") {
            rule.fill = Some(self.lone_operand()?);
        }
        self.tokens.eat(",");
        Ok(())
    }

    fn section_content(&mut self, rule: &mut SectionRule<'a>) -> Result<()> {
        let location = self.tokens.location();
        if self.tokens.eat(",") {
            return Ok(());
        } else if let Some(statement) = self.statement()? {
            rule.statements.push(statement);
            return Ok(());
        }
        for (keyword, size) in DATA {
            if let Some(value) = self.attribute(keyword)? {
                rule.statements.push(Statement { action: Action::Data(size, value), location });
                return Ok(());
            }
        }
        if let Some(fill) = self.attribute("FILL")? {
            rule.fill = Some(fill);
            return Ok(());
        }
        // `CONSTRUCTORS` means nothing in ELF. It passes for the name of a file that is not there.
        for pattern in self.input_description()? {
            let action = Action::Inputs(PatternId(self.script.patterns.len() as u32));
            let discards = rule.kind == SectionType::Discard;
            self.script.patterns.push(Pattern { discards, ..pattern });
            rule.statements.push(Statement { action, location: location.clone() });
        }
        Ok(())
    }
}

fn empty_rule(name: &str, location: Location) -> SectionRule<'_> {
    SectionRule {
        name,
        kind: if name == "/DISCARD/" { SectionType::Discard } else { SectionType::Plain },
        position: Position::InOrder,
        only_if_writable: None,
        is_in_overlay: false,
        address: None,
        load_address: None,
        align: None,
        input_align: None,
        statements: Vec::new(),
        memory: None,
        load_memory: None,
        segments: Vec::new(),
        fill: None,
        location,
    }
}

fn named_type(name: &str) -> Option<u32> {
    Some(match name {
        "SHT_PROGBITS" => elf::SHT_PROGBITS,
        "SHT_NOTE" => elf::SHT_NOTE,
        "SHT_NOBITS" => elf::SHT_NOBITS,
        "SHT_INIT_ARRAY" => elf::SHT_INIT_ARRAY,
        "SHT_FINI_ARRAY" => elf::SHT_FINI_ARRAY,
        "SHT_PREINIT_ARRAY" => elf::SHT_PREINIT_ARRAY,
        _ => return None,
    })
}
