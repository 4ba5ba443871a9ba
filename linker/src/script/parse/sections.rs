//! Parses `SECTIONS`: output sections, and the patterns that choose their inputs.

use super::{FILE_MARKS, NAME_MARKS, Parser};
use crate::Result;
use crate::script::expression::Expression;
use crate::script::tokens::{Tokens, unsupported};
use crate::script::{
    Action, Command, Insertion, Pattern, PatternId, SectionGlob, SectionRule, SectionType, SortKey,
    Statement,
};

const SORTS: [(&str, Option<SortKey>); 5] = [
    ("SORT", Some(SortKey::Name)),
    ("SORT_BY_NAME", Some(SortKey::Name)),
    ("SORT_BY_ALIGNMENT", Some(SortKey::Alignment)),
    ("SORT_BY_INIT_PRIORITY", Some(SortKey::InitPriority)),
    ("SORT_NONE", None),
];

const DATA: [(&str, u8); 5] = [("BYTE", 1), ("SHORT", 2), ("LONG", 4), ("QUAD", 8), ("SQUAD", 8)];

impl<'a> Parser<'_, 'a> {
    pub(super) fn sections(&mut self) -> Result<()> {
        let mut commands = Vec::new();
        self.block(&mut |parser| {
            if parser.tokens.eat_call("ENTRY") {
                return parser.entry();
            }
            commands.push(match parser.statement()? {
                Some(statement) => Command::Statement(statement),
                None => Command::Section(Box::new(parser.section_rule()?)),
            });
            Ok(())
        })?;
        let location = self.tokens.location();
        if !self.tokens.eat_keyword("INSERT") {
            self.script.has_sections = true;
            self.script.commands.extend(commands);
            return Ok(());
        }
        let is_after = self.tokens.eat_keyword("AFTER");
        if !is_after && !self.tokens.eat_keyword("BEFORE") {
            return Err(self.tokens.unexpected("`AFTER` or `BEFORE`"));
        }
        let anchor = self.word(NAME_MARKS, "a section's name")?;
        self.script.insertions.push(Insertion { commands, anchor, is_after, location });
        Ok(())
    }

    fn section_rule(&mut self) -> Result<SectionRule<'a>> {
        let location = self.tokens.location();
        let name = self.word(NAME_MARKS, "a section, an assignment or `}`")?;
        if name == "OVERLAY" {
            return Err(unsupported(&location, name));
        }
        let mut kind = self.tokens.attempt(section_type);
        let mut address = None;
        if kind.is_none() && !self.tokens.is_at(":") && !self.tokens.is_at("{") {
            address = Some(self.expression()?);
            kind = self.tokens.attempt(section_type);
        }
        self.tokens.expect(":")?;
        let kind = if name == "/DISCARD/" { Some(SectionType::Discard) } else { kind };
        let load_address = self.attribute("AT")?;
        let align = self.attribute("ALIGN")?;
        let mut rule = SectionRule {
            name,
            kind: kind.unwrap_or(SectionType::Plain),
            address,
            load_address,
            align,
            input_align: self.attribute("SUBALIGN")?,
            statements: Vec::new(),
            memory: None,
            load_memory: None,
            segments: Vec::new(),
            fill: None,
            location,
        };
        self.block(&mut |parser| parser.section_content(&mut rule))?;
        self.section_trailer(&mut rule)?;
        Ok(rule)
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
        if let Some(statement) = self.statement()? {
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
        // It means nothing in ELF.
        if self.tokens.eat_keyword("CONSTRUCTORS") {
            return Ok(());
        }
        let keeps = self.tokens.eat_call("KEEP");
        for pattern in self.input_description()? {
            let action = Action::Inputs(PatternId(self.script.patterns.len() as u32));
            let discards = rule.kind == SectionType::Discard;
            self.script.patterns.push(Pattern { keeps, discards, ..pattern });
            rule.statements.push(Statement { action, location: location.clone() });
        }
        if keeps { self.tokens.expect(")") } else { Ok(()) }
    }

    /// `file(sections)`. Neighbouring globs that are sorted alike, or not at all, form one pattern.
    fn input_description(&mut self) -> Result<Vec<Pattern<'a>>> {
        let location = self.tokens.location();
        let (of_files, file_order) =
            self.sorted_glob("an input's pattern, an assignment or `}`")?;
        let file = of_files.name;
        let new =
            |sections, order| Pattern { file, sections, order, keeps: false, discards: false };
        let is_keyword = |word: &str| word.chars().all(|c| c.is_ascii_alphabetic() || c == '_');
        if is_keyword(file) {
            return Err(unsupported(&location, file));
        } else if !self.tokens.eat("(") {
            return Ok(vec![new(vec![SectionGlob { name: "*", ..of_files }], Vec::new())]);
        }
        let mut patterns: Vec<Pattern<'a>> = Vec::new();
        while !self.tokens.eat(")") {
            let (mut glob, section_order) = self.sorted_glob("a section's pattern or `)`")?;
            glob.excluded_files.extend(&of_files.excluded_files);
            let by_file = file_order.first().map(|_| SortKey::File);
            let order: Vec<_> = by_file.into_iter().chain(section_order).collect();
            match patterns.last_mut() {
                Some(last) if last.order == order => last.sections.push(glob),
                _ => patterns.push(new(vec![glob], order)),
            }
            self.tokens.eat(",");
        }
        Ok(patterns)
    }

    /// `SORT(EXCLUDE_FILE(files) glob)`, of which only the glob is needed.
    fn sorted_glob(&mut self, expected: &str) -> Result<(SectionGlob<'a>, Vec<SortKey>)> {
        let (mut sorts, mut excluded_files) = (Vec::new(), Vec::new());
        loop {
            if let Some((_, key)) = SORTS.iter().find(|(sort, _)| self.tokens.eat_call(sort)) {
                sorts.push(*key);
            } else if self.tokens.eat_call("EXCLUDE_FILE") {
                excluded_files.extend(self.list("a file's pattern")?);
            } else {
                break;
            }
        }
        let name = self.word(FILE_MARKS, expected)?;
        sorts.iter().try_for_each(|_| self.tokens.expect(")"))?;
        Ok((SectionGlob { name, excluded_files }, sorts.into_iter().flatten().collect()))
    }
}

pub(super) fn section_type(tokens: &mut Tokens<'_>) -> Option<SectionType> {
    let kind = match tokens.eat("(").then(|| tokens.name())? {
        None => SectionType::Plain,
        Some("NOLOAD") => SectionType::NoLoad,
        Some("INFO" | "COPY" | "DSECT" | "OVERLAY") => SectionType::Info,
        Some("READONLY") => SectionType::ReadOnly,
        Some(_) => return None,
    };
    tokens.eat(")").then_some(kind)
}
