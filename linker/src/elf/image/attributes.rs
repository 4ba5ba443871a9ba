//! Gathers the inputs' [build attributes](crate::elf::attributes) and flags, to make the image's.

use crate::Result;
use crate::elf::ElfGraph;
use crate::elf::attributes::{Attributes, Described, Summary};
use crate::input::{SectionRef, State};

/// The inputs' sections of attributes, by object.
pub struct AttributeSections(Vec<SectionRef>);

impl AttributeSections {
    /// Keeps them from being copied like other sections.
    pub fn take(graph: &mut ElfGraph<'_>) -> Self {
        let mut taken = Vec::new();
        if let Some(rules) = graph.options.machine.attributes {
            for (contents, object) in graph.objects.iter_mut().zip(0..) {
                for (section, index) in contents.sections.iter_mut().zip(0..) {
                    if section.name == rules.section.as_bytes() {
                        section.state = State::Discarded;
                        taken.push(SectionRef { object, index });
                    }
                }
            }
        }
        Self(taken)
    }

    /// This comes after garbage collection.
    pub fn merge(&self, graph: &ElfGraph<'_>) -> Result<Summary> {
        let machine = graph.options.machine;
        let Some(rules) = machine.attributes else { return Ok(Summary::default()) };
        let mut described = Vec::new();
        for object in graph.link_order() {
            let contents = &graph.objects[object as usize];
            let e_flags = machine.flags_of_file(contents.file.bytes);
            let has_code = contents.sections.iter().any(|it| it.is_live() && it.flags.is_code());
            let mut add = |name, attributes| {
                described.push(Described { name, e_flags, attributes, has_code });
            };
            let own = &self.0[self.0.partition_point(|at| at.object < object)..];
            let own = &own[..own.partition_point(|at| at.object == object)];
            for &at in own {
                let attributes = Attributes::read(&graph.section(at).data, rules);
                add(contents.origin(at.index), attributes.map_err(|error| error.at(contents))?);
            }
            if own.is_empty() && e_flags.is_some() {
                add(contents.to_string(), Attributes::default());
            }
        }
        (rules.merge)(&described, graph.options)
    }
}
