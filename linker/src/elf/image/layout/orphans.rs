//! Places the sections that a script does not mention, by lld's rules, on which scripts have come
//! to rely.
//!
//! Each section has a rank, whose bits say what it is, the most important first. An orphan goes
//! beside the section whose rank agrees with its own in the most leading bits: after it, or before
//! it if it ranks lower. So in `.text .data .bss`, an orphan `.rodata` comes first and `.tdata`
//! before `.data`. Under `MEMORY` or `PHDRS` it always comes after, to share a region and a segment.

use super::arrange::Item;
use crate::elf::ElfGraph;
use crate::elf::image::sections::{OutputSection, Region};
use crate::script::{Action, Command, Script, SectionType};
use object::elf;

const NOT_LOADED: u32 = 1 << 10;
const DATA: u32 = 1 << 9;
const WRITABLE_CODE: u32 = 1 << 8;
const CODE: u32 = 1 << 7;
const CONSTANTS: u32 = 1 << 6;
const UNPROTECTED: u32 = 1 << 5;
const NOT_THREAD_LOCAL: u32 = 1 << 4;
const ZEROS: u32 = 1 << 3;
const LAST_DATA: u32 = DATA | UNPROTECTED | NOT_THREAD_LOCAL | ZEROS;

pub fn place<'a>(
    graph: &ElfGraph<'a>,
    items: &mut Vec<Item<'a>>,
    mut orphans: Vec<OutputSection<'a>>,
) {
    if !graph.script.has_sections {
        orphans.sort_by_key(|orphan| orphan.region(graph.options));
        return items.extend(orphans.into_iter().map(Item::Section));
    }
    orphans.sort_by_key(|orphan| rank(graph, orphan));
    let mut orphans = orphans.into_iter().peekable();
    while let Some(first) = orphans.peek() {
        let own = rank(graph, first);
        let index = if first.flags.is_loaded() { position(graph, items, own) } else { items.len() };
        let alike = std::iter::from_fn(|| orphans.next_if(|next| rank(graph, next) == own));
        items.splice(index..index, alike.map(Item::Section));
    }
}

fn rank(graph: &ElfGraph<'_>, section: &OutputSection<'_>) -> u32 {
    let class = match section.region(graph.options) {
        Region::Unloaded => return NOT_LOADED,
        Region::Notes if section.kind == elf::SHT_NOTE => 3,
        Region::Notes => 2,
        Region::ReadOnly if section.kind != elf::SHT_PROGBITS => 4,
        Region::ReadOnly => CONSTANTS,
        Region::Code => CODE,
        Region::WritableCode => WRITABLE_CODE,
        // These must not push the rest out of reach, so they rank after all other data.
        Region::LargeReadOnly => LAST_DATA + 1,
        Region::LargeData => LAST_DATA + 2,
        Region::LargeZeros => LAST_DATA + 3,
        _ if section.flags.is_thread_local() => DATA,
        region if region.is_protected() => DATA | NOT_THREAD_LOCAL,
        _ => DATA | NOT_THREAD_LOCAL | UNPROTECTED,
    };
    class | if section.is_in_file() { 0 } else { ZEROS }
}

/// Where in `items` loaded orphans of the rank `own` go.
fn position(graph: &ElfGraph<'_>, items: &[Item<'_>], own: u32) -> usize {
    let script = &graph.script;
    // Sections without inputs have no character of their own.
    let ranks: Vec<(usize, u32)> = (items.iter().enumerate())
        .filter_map(|(index, item)| Some((index, item.as_section()?)))
        .filter(|(_, section)| !section.members.is_empty())
        .map(|(index, section)| (index, rank(graph, section)))
        .collect();
    let likeness = |rank: u32| (rank ^ own).leading_zeros();
    let Some(best) = ranks.iter().map(|&(_, rank)| likeness(rank)).max() else {
        return items.len();
    };
    let is_best = |&(_, rank): &(usize, u32)| likeness(rank) == best;
    let first = ranks.iter().position(is_best).expect("one is the best");
    let anchor = ranks.iter().rposition(|it| is_best(it) && it.1 <= own).unwrap_or(first);

    let is_thread_zeros = ranks[anchor].1 == DATA | ZEROS;
    let must_follow = !(script.segments.is_empty() && script.memories.is_empty());
    let preceding = if ranks[anchor].1 <= own || must_follow {
        anchor + ranks[anchor..].iter().take_while(|it| is_best(it)).count()
    } else {
        // Before the first data, it would share a page with code, which Linux then could not run.
        let is_first_data = own & DATA != 0 && anchor > 0 && ranks[anchor - 1].1 & DATA == 0;
        anchor + usize::from(is_first_data && graph.options.is_hosted && !is_thread_zeros)
    };
    let past_symbols =
        |start: usize| start + items[start..].iter().take_while(|it| is_symbol(script, it)).count();
    match preceding {
        // The last section goes after everything else in the script.
        _ if preceding == ranks.len()
            && !items[ranks[preceding - 1].0 + 1..].iter().any(|it| is_never_empty(script, it)) =>
        {
            items.len()
        }
        // A first assignment to `.` is the image's start, and nothing goes before that.
        0 => match past_symbols(0) {
            first if items[first].as_section().is_some() => first,
            first => past_symbols(first + 1),
        },
        // Symbols that are assigned right after a section mark its end.
        _ => past_symbols(ranks[preceding - 1].0 + 1),
    }
}

/// lld makes a `.bss` and a `.got` of its own, so a section that takes either always has an input.
fn is_never_empty(script: &Script<'_>, item: &Item<'_>) -> bool {
    let command = match item {
        Item::Section(section) => section.command,
        Item::Command(command) => Some(*command),
    };
    command.and_then(|command| script.rule(command)).is_some_and(|rule| {
        rule.kind != SectionType::Discard
            && (script.would_take(rule, ".bss") || script.would_take(rule, ".got"))
    })
}

/// Whether this only assigns a symbol, or is nothing at all.
fn is_symbol(script: &Script<'_>, item: &Item<'_>) -> bool {
    let Item::Command(command) = *item else { return false };
    match &script.commands[command] {
        Command::Statement(statement) => matches!(statement.action, Action::Assign(_)),
        Command::Section(_) => true,
    }
}
