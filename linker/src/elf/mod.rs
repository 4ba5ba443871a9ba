//! ELF: its link lines, its readers, and its writers of images and of objects.

pub mod arch;
pub mod attributes;
mod boundary;
mod class;
mod encoding;
pub mod flat;
pub mod image;
pub mod input;
pub mod link_line;
pub mod options;
pub mod relocatable;
pub mod uf2;

use crate::arch::{Plan, Site};
use crate::arena::Arena;
use crate::format::{BoundaryRule, Conventions, Format, ImagePart, SearchOrder};
use crate::graph::LinkGraph;
use crate::input::shared::SharedLibrary;
use crate::input::{Found, InputObject, InputSection, Rank, without_default_version};
use crate::script::Script;
use crate::{Files, InputFile, Result, Toolchain, Visibility};
use boundary::Boundary;
use brine_platform::Architecture;
use brine_platform::relocation::Field;
use options::ElfOptions;

pub type ElfGraph<'a> = LinkGraph<'a, ElfOptions>;

impl Format for ElfOptions {
    #[inline]
    fn architecture(&self) -> Architecture {
        self.machine.architecture
    }

    fn conventions(&self) -> &'static Conventions {
        &Conventions {
            search_order: SearchOrder::AsWritten,
            usual_entry: "_start",
            has_symbol_versions: true,
            collects_pieces: true,
        }
    }

    fn find_inputs<'a>(
        &'a self,
        toolchain: &Toolchain,
        files: &'a dyn Files,
    ) -> Result<(Vec<Found<'a>>, Script<'a>)> {
        input::search::find_inputs(self, toolchain, files)
    }

    fn read_object<'a>(
        &self,
        file: InputFile<'a>,
        rank: Rank,
        _: &'a Arena,
    ) -> Result<InputObject<'a>> {
        input::object::read(file, rank, self)
    }

    fn embedded_bitcode<'a>(
        &self,
        file: InputFile<'a>,
        _: Rank,
        _: &'a Arena,
    ) -> Result<Option<&'a [u8]>> {
        input::object::embedded_bitcode(file.bytes, self.machine).map_err(|error| error.at(&file))
    }

    fn read_library<'a>(
        &self,
        found: &Found<'a>,
        _: &'a dyn Files,
        _: &'a Arena,
    ) -> Result<SharedLibrary<'a>> {
        input::library::read(found, self.machine)
    }

    fn indexed_name<'a>(&self, name: &'a [u8], _: &'a Arena) -> &'a [u8] {
        without_default_version(name)
    }

    fn boundary<'n>(&self, name: &'n [u8]) -> Option<BoundaryRule<'n>> {
        let (part, visibility) = match Boundary::named(name)? {
            Boundary::CodeEnd | Boundary::DataEnd | Boundary::ImageEnd => {
                (ImagePart::Standard, Some(Visibility::Default))
            }
            Boundary::Start(section) | Boundary::End(section) if !section.starts_with(b".") => {
                let asked = self.contents.section_boundary_visibility;
                (ImagePart::Sections(section), Some(asked.unwrap_or(Visibility::Protected)))
            }
            // Only the program has one.
            Boundary::GlobalPointer if self.is_shared() => return None,
            Boundary::Dynamic => (ImagePart::Dynamic, None),
            _ => (ImagePart::Standard, None),
        };
        Some(BoundaryRule { part, visibility })
    }

    fn flags_in_scripts(&self, section: &InputSection<'_>) -> u32 {
        encoding::sh_flags(section.flags) | section.other_flags
    }

    #[inline]
    fn adjust_plan(&self, plan: Plan, _: Site<'_>) -> Option<Plan> {
        if plan.field != Field::Bits32 || self.machine.architecture != Architecture::Arm {
            return Some(plan);
        }
        let is_target1 = plan.value == arch::arm::TARGET1.value;
        let chosen = if is_target1 { self.inputs.target1 } else { self.inputs.target2 };
        Some(chosen.map_or(plan, |kind| Plan { value: kind.value, base: kind.base, ..plan }))
    }
}
