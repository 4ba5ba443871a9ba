//! Gathers the live sections into the groups from which output sections are made, and orders each.

use crate::elf::ElfGraph;
use crate::elf::encoding::array_type;
use crate::input::family::{Family, has_stem};
use crate::input::{SectionRef, SymbolRef, Target};
use crate::script::{PatternId, SortKey};
use crate::section_flags::SectionFlags;
use rustc_hash::FxHashMap;

/// The live sections, each group in its final order.
pub struct Groups<'a> {
    /// For each of the script's patterns.
    pub matched: Vec<Vec<SectionRef>>,
    /// Those that no pattern takes, with the name of the output section that they make up.
    pub orphans: Vec<(&'a [u8], Vec<SectionRef>)>,
}

/// What `-z keep-text-section-prefix` keeps apart.
const TEXT_PREFIXES: [&[u8]; 6] = [
    b".text.hot",
    b".text.unknown",
    b".text.unlikely",
    b".text.startup",
    b".text.exit",
    b".text.split",
];

impl<'a> Groups<'a> {
    pub fn new(graph: &ElfGraph<'a>) -> Self {
        let mut matched = vec![Vec::new(); graph.script.patterns.len()];
        let mut orphans: Vec<(&[u8], Vec<SectionRef>)> = Vec::new();
        let mut indices = FxHashMap::default();
        let mut family_indices = [None; Family::COUNT];
        for &at in &graph.live {
            let section = graph.section(at);
            if let Some(PatternId(pattern)) = section.pattern {
                matched[pattern as usize].push(at);
                continue;
            }
            let mut by_name = |name| {
                *indices.entry((name, section.flags.is_loaded())).or_insert_with(|| {
                    orphans.push((name, Vec::new()));
                    orphans.len() - 1
                })
            };
            let name = section.output_name();
            let index = match section.family {
                Family::Text | Family::ColdText if graph.options.layout.keep_text_prefixes => {
                    let prefix = TEXT_PREFIXES.into_iter().find(|it| has_stem(section.name, it));
                    by_name(prefix.unwrap_or(name))
                }
                Family::Other => by_name(name),
                family => *family_indices[family as usize].get_or_insert_with(|| by_name(name)),
            };
            orphans[index].1.push(at);
        }

        let mut groups = Self { matched, orphans };
        groups.sort(graph);
        groups
    }

    /// Follows sections that have moved from one pattern to another.
    pub fn regroup(&mut self, graph: &ElfGraph<'a>) {
        self.matched.iter_mut().for_each(Vec::clear);
        for &at in &graph.live {
            if let Some(PatternId(pattern)) = graph.section(at).pattern {
                self.matched[pattern as usize].push(at);
            }
        }
        self.sort(graph);
    }

    /// Stable sorts, the least significant first.
    fn sort(&mut self, graph: &ElfGraph<'a>) {
        let listed = listed_sections(graph);
        let sort_listed = |members: &mut Vec<SectionRef>| {
            // The pieces of these two run into each other.
            let is_code = |at: &SectionRef| matches!(graph.section(*at).name, b".init" | b".fini");
            if !listed.is_empty() && !members.iter().any(is_code) {
                members.sort_by_cached_key(|at| listed.get(at).copied().unwrap_or(usize::MAX));
            }
        };
        for (members, pattern) in self.matched.iter_mut().zip(&graph.script.patterns) {
            pattern.order.iter().rev().for_each(|&key| sort_by(graph, key, members));
            sort_listed(members);
        }
        for (name, members) in &mut self.orphans {
            if *name == b".text" {
                members.sort_by_cached_key(|&at| graph.section(at).family == Family::ColdText);
            }
            sort_listed(members);
            if array_type(name).is_some() {
                sort_by(graph, SortKey::InitPriority, members);
            }
        }
        if graph.objects.iter().any(|object| !object.dependents.is_empty()) {
            self.sort_dependents(graph);
        }
    }

    /// Dependent sections are in the order of those that they describe.
    fn sort_dependents(&mut self, graph: &ElfGraph<'a>) {
        let rules = graph.script.rules();
        let described =
            rules.flat_map(|rule| rule.patterns()).map(|id| &self.matched[id.0 as usize]);
        let all = described.chain(self.orphans.iter().map(|orphan| &orphan.1)).flatten();
        let positions: FxHashMap<SectionRef, usize> = all.copied().zip(0..).collect();
        let mut owners = FxHashMap::default();
        for (contents, object) in graph.objects.iter().zip(0..) {
            for &(owner, index) in &contents.dependents {
                let position = positions.get(&SectionRef { object, index: owner });
                owners.extend(position.map(|&position| (SectionRef { object, index }, position)));
            }
        }
        for members in self.matched.iter_mut().chain(self.orphans.iter_mut().map(|it| &mut it.1)) {
            if members.iter().any(|&at| graph.section(at).flags.intersects(SectionFlags::DEPENDENT))
            {
                members.sort_by_cached_key(|at| owners.get(at).copied().unwrap_or(usize::MAX));
            }
        }
    }

    /// Whether some section would, without a script, go into the one of this name.
    pub fn has(&self, graph: &ElfGraph<'_>, name: &[u8]) -> bool {
        self.orphans.iter().any(|orphan| orphan.0 == name)
            || self.matched.iter().flatten().any(|&at| graph.section(at).output_name() == name)
    }
}

/// `--symbol-ordering-file`: for each section, the first line that names one of its symbols.
fn listed_sections(graph: &ElfGraph<'_>) -> FxHashMap<SectionRef, usize> {
    let names = graph.options.layout.symbol_order.iter().map(Vec::as_slice).enumerate();
    let lines: FxHashMap<&[u8], usize> = names.rev().map(|(line, name)| (name, line)).collect();
    let mut sections = FxHashMap::default();
    for (contents, object) in graph.objects.iter().zip(0..).filter(|_| !lines.is_empty()) {
        for (symbol, index) in contents.symbols.iter().zip(0..) {
            if symbol.target == Target::Itself
                && let Some(&line) = lines.get(symbol.name)
                && let Some(section) = graph.section_of(SymbolRef { object, index })
            {
                let first = sections.entry(section).or_insert(line);
                *first = line.min(*first);
            }
        }
    }
    sections
}

fn sort_by(graph: &ElfGraph<'_>, key: SortKey, members: &mut [SectionRef]) {
    let section = |at: &SectionRef| graph.section(*at);
    match key {
        SortKey::File => {
            members.sort_by_key(|&at| (&graph.source(at).path, &graph.source(at).member));
        }
        SortKey::Name => members.sort_by_key(|at| section(at).name),
        SortKey::Alignment => members.sort_by_key(|at| std::cmp::Reverse(section(at).align)),
        SortKey::InitPriority => members.sort_by_cached_key(|at| priority(section(at).name)),
        SortKey::Unsorted => {}
        SortKey::Reverse => members.reverse(),
    }
}

/// `.init_array.N` runs before larger numbers and those with none. `.ctors.N` counts down.
fn priority(name: &[u8]) -> u32 {
    const LAST: u32 = 65535;
    let suffix = name.rsplit(|&byte| byte == b'.').next().unwrap_or_default();
    match std::str::from_utf8(suffix).ok().and_then(|digits| digits.parse().ok()) {
        Some(n) if has_stem(name, b".ctors") || has_stem(name, b".dtors") => LAST.saturating_sub(n),
        Some(n) => n,
        None => LAST + 1,
    }
}
