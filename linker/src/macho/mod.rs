//! Mach-O: its link lines, its readers, and its writers of images and of objects.

pub mod arch;
pub mod image;
pub mod input;
pub mod link_line;
pub mod names;
pub mod options;
pub mod relocatable;
pub mod universal;
mod version;

use crate::arch::{Plan, Site};
use crate::arena::Arena;
use crate::format::{BoundaryRule, Conventions, Format, ImagePart, SearchOrder};
use crate::graph::LinkGraph;
use crate::input::shared::SharedLibrary;
use crate::input::{Found, InputObject, InputSection, Rank};
use crate::script::Script;
use crate::{Files, InputFile, Result, Toolchain};
use brine_platform::Architecture;
use brine_platform::relocation::{Base, GotKind, Value};
use options::MachOOptions;

pub type MachOGraph<'a> = LinkGraph<'a, MachOOptions>;

impl Format for MachOOptions {
    #[inline]
    fn architecture(&self) -> Architecture {
        self.cpu.architecture
    }

    fn conventions(&self) -> &'static Conventions {
        &Conventions {
            search_order: SearchOrder::ObjectsFirst,
            usual_entry: "main",
            has_symbol_versions: false,
            collects_pieces: false,
        }
    }

    fn find_inputs<'a>(
        &'a self,
        _: &Toolchain,
        files: &'a dyn Files,
    ) -> Result<(Vec<Found<'a>>, Script<'a>)> {
        Ok((input::find_inputs(self, files)?, Script::default()))
    }

    fn read_object<'a>(
        &self,
        file: InputFile<'a>,
        rank: Rank,
        arena: &'a Arena,
    ) -> Result<InputObject<'a>> {
        input::read_input(file, rank, self, arena)
    }

    fn read_library<'a>(
        &self,
        found: &Found<'a>,
        files: &'a dyn Files,
        arena: &'a Arena,
    ) -> Result<SharedLibrary<'a>> {
        input::read_library(found, self, files, arena)
    }

    fn indexed_name<'a>(&self, name: &'a [u8], arena: &'a Arena) -> &'a [u8] {
        names::borrowed_from_file(name, arena)
    }

    fn boundary<'n>(&self, name: &'n [u8]) -> Option<BoundaryRule<'n>> {
        // A section whose bounds are asked for exists, even if it is empty.
        names::Boundary::named(name)
            .map(|_| BoundaryRule { part: ImagePart::Standard, visibility: None })
    }

    /// There are no scripts to ask.
    fn flags_in_scripts(&self, _: &InputSection<'_>) -> u32 {
        0
    }

    #[inline]
    fn adjust_plan(&self, plan: Plan, site: Site<'_>) -> Option<Plan> {
        match plan.value {
            _ if matches!(plan.base, Base::Got | Base::GotPage) => None,
            Value::Got(GotKind::Address) => (self.cpu.bypass_got)(plan, site),
            Value::Address | Value::Callee | Value::Minuend | Value::Subtrahend => Some(plan),
            _ => None,
        }
    }
}
