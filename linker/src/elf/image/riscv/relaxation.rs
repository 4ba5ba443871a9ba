//! Relaxation: gives marked instructions the shortest forms that reach their targets, and trims the
//! padding that aligns code.
//!
//! # Method
//!
//! Each round assigns addresses, and then gives every sequence the best form that fits them. That
//! changes only the sizes of sections and the values of their symbols, which is all that the layout
//! reads. When a round changes nothing, every form fits the final addresses. Only then are the
//! sections' bytes and relocations rewritten, once.
//!
//! Shrinking may also lengthen a distance, to something aligned or at a fixed address. A sequence
//! whose form no longer fits grows, and never takes that form or a better one again. So each changes
//! only a few times, and the rounds end.
//!
//! # Invariants
//!
//! - Every distance across a site has a relocation with a symbol at each end. Assemblers see to that
//!   for what they mark, and so does the compiler. Unwind tables and debug information then need
//!   nothing special.
//! - A symbol stays with its instruction, or with the next one if that goes.
//! - A section keeps its number of relocations, and their order.
//!
//! # Example
//!
//! ```text
//! f:  0  auipc ra, g            f:  0  jal g       g is 3,000 bytes away
//!     4  jalr ra, g(ra)             4  nop
//!     8  six bytes of padding   l:  8  ret         l is to be aligned to 8
//! l: 14  ret
//! ```

use super::global_pointer::GlobalPointer;
use super::sequences::{Content, ElasticObject, ElasticSection, Site};
use super::{ElfImage, as_word};
use crate::Result;
use crate::arch::riscv::shorter::{Form, Origin, Role, Values};
use crate::arch::riscv::{COMPRESSED_NOP, NOP};
use crate::elf::ElfGraph;
use crate::input::{Relocations, State};
use crate::thunks::PlacedCode as _;
use brine_platform::Architecture;
use brine_platform::relocation::RelocationKind;
use rayon::prelude::*;
use rustc_hash::FxHashMap;

/// Each round may bring more within reach. After this many, sequences may only grow.
const MOST_SHRINKING_ROUNDS: usize = 16;

/// Empty on other architectures, and where nothing is marked.
#[derive(Default)]
pub struct Relaxation {
    objects: Vec<ElasticObject>,
    global_pointer: Option<GlobalPointer>,
}

impl Relaxation {
    /// Also sorts the code's relocations, so that a low part can look up its `auipc`.
    pub fn new(graph: &mut ElfGraph<'_>) -> Result<Self> {
        match graph.options.machine.architecture {
            Architecture::RiscV32 | Architecture::RiscV64 => {}
            Architecture::X86_64 | Architecture::AArch64 | Architecture::Arm => {
                return Ok(Self::default());
            }
        }
        graph.objects.par_iter_mut().for_each(|object| {
            let code = object
                .sections
                .iter_mut()
                .filter(|it| it.state == State::Live && it.flags.is_code());
            code.for_each(|section| section.relocations.sort());
        });
        let objects = (0..graph.objects.len() as u32).into_par_iter();
        let objects: Vec<_> = objects.map(|object| ElasticObject::find(graph, object)).collect();
        let mut objects = objects.into_iter().collect::<Result<Vec<_>>>()?;
        objects.retain(|object| !object.sections.is_empty());
        let global_pointer = if objects.is_empty() { None } else { GlobalPointer::find(graph) };
        objects.iter_mut().for_each(|object| object.resize(graph));
        Ok(Self { objects, global_pointer })
    }

    /// Chooses the forms, and leaves the image with addresses that suit them. It has some already.
    pub fn settle(&mut self, image: &mut ElfImage<'_>) -> Result<()> {
        for round in 0.. {
            let (global_pointer, may_shrink) =
                (self.global_pointer.as_ref(), round < MOST_SHRINKING_ROUNDS);
            let objects = self.objects.par_iter_mut();
            let changed: Vec<_> =
                objects.map(|it| it.choose(image, global_pointer, may_shrink)).collect();
            if !changed.contains(&true) {
                break;
            }
            for (object, _) in self.objects.iter_mut().zip(changed).filter(|it| it.1) {
                object.resize(&mut image.graph);
            }
            image.assign_addresses()?;
        }
        Ok(())
    }

    /// Rewrites the sections, now that their addresses are final.
    pub fn finish(self, image: &mut ElfImage<'_>) {
        for object in &self.objects {
            for elastic in &object.sections {
                let (data, relocations) =
                    object.rewritten(elastic, image, self.global_pointer.as_ref());
                let section = image.graph.section_mut(elastic.at);
                (section.data, section.relocations) = (data.into(), relocations);
            }
        }
        let sections = self.objects.iter().flat_map(|object| &object.sections);
        let sections: FxHashMap<_, _> = sections.map(|elastic| (elastic.at, elastic)).collect();
        for word in image.indirection.needs.words.iter_mut().take_while(|_| !sections.is_empty()) {
            word.offset =
                sections.get(&word.section).map_or(word.offset, |it| it.moved(word.offset));
        }
    }
}

impl ElasticObject {
    /// Gives each sequence the best form that fits, and says whether any has changed.
    fn choose(
        &mut self,
        image: &ElfImage<'_>,
        global_pointer: Option<&GlobalPointer>,
        may_shrink: bool,
    ) -> bool {
        let mut fitting = vec![Form::SHORTER.map(Some); self.sequences.len()];
        for section in &self.sections {
            for site in &section.sites {
                if let Content::Instruction { candidate, sequence, .. } = site.content {
                    let values = section.values(site, image, global_pointer);
                    for form in &mut fitting[sequence] {
                        form.take_if(|form| !candidate.allows(*form, values));
                    }
                }
            }
        }
        let mut has_changed = false;
        for (sequence, forms) in self.sequences.iter_mut().zip(fitting) {
            let limit = if may_shrink { sequence.limit } else { sequence.form };
            let best =
                forms.into_iter().flatten().find(|&it| it >= limit).unwrap_or(Form::Original);
            if best > sequence.form {
                sequence.limit = best;
            }
            has_changed |= std::mem::replace(&mut sequence.form, best) != best;
        }
        has_changed
    }

    /// Brings the sites, the sections' sizes and their symbols into line with the forms.
    fn resize(&mut self, graph: &mut ElfGraph<'_>) {
        for elastic in &mut self.sections {
            let object = &mut graph.objects[elastic.at.object as usize];
            let section = &mut object.sections[elastic.at.index as usize];
            let (mut old_end, mut new_end) = (0, 0);
            for site in &mut elastic.sites {
                site.new_offset = new_end + (site.offset - old_end);
                site.new_length = match site.content {
                    Content::Padding { align } => {
                        section.align = section.align.max(align);
                        site.new_offset.next_multiple_of(align) - site.new_offset
                    }
                    Content::Instruction { candidate, sequence, .. } => {
                        candidate.length(self.sequences[sequence].form)
                    }
                };
                (old_end, new_end) = (site.offset + site.length, site.new_offset + site.new_length);
            }
            section.size = elastic.moved(section.data.len() as u64);
            for &(index, start, size) in &elastic.symbols {
                let symbol = &mut object.symbols[index as usize];
                symbol.value = elastic.moved(start);
                symbol.size = elastic.moved(start.wrapping_add(size)).wrapping_sub(symbol.value);
            }
        }
    }

    fn rewritten(
        &self,
        elastic: &ElasticSection,
        image: &ElfImage<'_>,
        global_pointer: Option<&GlobalPointer>,
    ) -> (Vec<u8>, Relocations<'static>) {
        let section = image.graph.section(elastic.at);
        let mut relocations: Vec<_> = section.relocations.iter().collect();
        relocations.iter_mut().for_each(|it| it.offset = elastic.moved(it.offset));
        let (mut data, mut copied) = (Vec::with_capacity(section.size as usize), 0);
        for site in &elastic.sites {
            let replacement = match site.content {
                Content::Padding { .. } => None,
                Content::Instruction { candidate, sequence, .. } => {
                    let values = elastic.values(site, image, global_pointer);
                    match candidate.replacement(self.sequences[sequence].form, values) {
                        None => continue,
                        replacement => replacement,
                    }
                }
            };
            data.extend_from_slice(&section.data[copied..site.offset as usize]);
            copied = (site.offset + site.length) as usize;
            relocations[site.relocation].kind = match replacement {
                Some(new) => {
                    data.extend_from_slice(&new.instruction.to_le_bytes()[..new.length as usize]);
                    new.kind
                }
                None => {
                    pad(&mut data, site.new_length as usize);
                    RelocationKind::NONE
                }
            };
        }
        data.extend_from_slice(&section.data[copied..]);
        (data, Relocations::Decoded(relocations.into()))
    }
}

impl ElasticSection {
    /// Where what stood at `offset` stands now.
    fn moved(&self, offset: u64) -> u64 {
        let earlier = self.sites.partition_point(|site| site.offset < offset);
        let Some(site) = self.sites[..earlier].last() else { return offset };
        let within = offset - site.offset;
        site.new_offset.wrapping_add(match within.checked_sub(site.length) {
            Some(beyond) => site.new_length.wrapping_add(beyond),
            None => within.min(site.new_length),
        })
    }

    fn values(
        &self,
        site: &Site,
        image: &ElfImage<'_>,
        global_pointer: Option<&GlobalPointer>,
    ) -> Values {
        let Content::Instruction { candidate, target, addend, .. } = site.content else {
            unreachable!("padding refers to nothing")
        };
        let address = match candidate.role {
            Role::Call | Role::Jump | Role::Branch => image.callee(target, addend),
            Role::High | Role::Low(_) => image.address(target, addend),
        };
        let from = |origin: u64| as_word(&image.graph, address.wrapping_sub(origin));
        Values {
            from_origin: from(match candidate.origin {
                Origin::Zero => 0,
                Origin::Place => image.layout.address(self.at).wrapping_add(site.new_offset),
                Origin::ThreadPointer => image.layout.tls.thread_pointer,
            }),
            // What loads `gp` cannot use it.
            from_global_pointer: global_pointer
                .filter(|it| it.symbol != target && it.serves(self.at))
                .map(|it| from(image.address(it.symbol, 0))),
        }
    }
}

/// Two bytes are left over only after a compressed instruction, and one only after data.
fn pad(code: &mut Vec<u8>, length: usize) {
    code.extend(std::iter::repeat_n(0, length % 2));
    code.extend(std::iter::repeat_n(NOP.to_le_bytes(), length / 4).flatten());
    code.extend_from_slice(&COMPRESSED_NOP.to_le_bytes()[..length & 2]);
}
