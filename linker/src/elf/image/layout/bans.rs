//! `NOCROSSREFS`: output sections that must not refer to each other, such as those of an overlay.

use super::Layout;
use crate::Result;
use crate::diagnosis::bad_reference;
use crate::elf::ElfGraph;
use crate::script::CrossReferenceBan;

impl<'a> Layout<'a> {
    pub(super) fn check_ban(&self, graph: &ElfGraph<'a>, ban: &CrossReferenceBan) -> Result<()> {
        let index = |name: &&str| self.named(name.as_bytes());
        let count = if ban.only_to_first { 1 } else { usize::MAX };
        let banned: Vec<_> = ban.sections.iter().take(count).filter_map(index).collect();
        for from in ban.sections.iter().filter_map(index) {
            for &at in &self.sections[from].members {
                for relocation in graph.section(at).relocations.iter() {
                    let Some(target) = graph.target(at.object, relocation.symbol) else {
                        continue;
                    };
                    let to = usize::from(self.symbol(graph, target, 0).section).wrapping_sub(1);
                    if to != from && banned.contains(&to) {
                        let [from, to] = [from, to].map(|it| self.sections[it].display_name());
                        let why = format!("but `{from}` must not refer to `{to}`");
                        return Err(bad_reference(graph, at, relocation.offset, target, &why)
                            .at(&ban.location)
                            .help("move one of the two, or remove the `NOCROSSREFS`"));
                    }
                }
            }
        }
        Ok(())
    }
}
