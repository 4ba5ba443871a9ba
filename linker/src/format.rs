//! What the shared stages ask of an image format.

use crate::arch::{Plan, Site};
use crate::arena::Arena;
use crate::input::shared::SharedLibrary;
use crate::input::{Found, InputObject, InputSection, Rank};
use crate::script::Script;
use crate::{Files, InputFile, Options, Result, Toolchain, Visibility};
use brine_platform::Architecture;
use std::ops::Deref;

/// Implemented by each format's options, which extend the common ones.
pub trait Format: Deref<Target = Options> + Sync {
    fn architecture(&self) -> Architecture;

    fn conventions(&self) -> &'static Conventions;

    /// The files that the line names, in order, and the sum of the scripts among them.
    fn find_inputs<'a>(
        &'a self,
        toolchain: &Toolchain,
        files: &'a dyn Files,
    ) -> Result<(Vec<Found<'a>>, Script<'a>)>;

    fn read_object<'a>(
        &self,
        file: InputFile<'a>,
        rank: Rank,
        arena: &'a Arena,
    ) -> Result<InputObject<'a>>;

    /// [`InputObject::embedded_bitcode`], which a format may find without reading the rest.
    fn embedded_bitcode<'a>(
        &self,
        file: InputFile<'a>,
        rank: Rank,
        arena: &'a Arena,
    ) -> Result<Option<&'a [u8]>> {
        Ok(self.read_object(file, rank, arena)?.embedded_bitcode)
    }

    fn read_library<'a>(
        &self,
        found: &Found<'a>,
        files: &'a dyn Files,
        arena: &'a Arena,
    ) -> Result<SharedLibrary<'a>>;

    /// What the link calls a symbol that has this name in an archive's index.
    fn indexed_name<'a>(&self, name: &'a [u8], arena: &'a Arena) -> &'a [u8];

    /// How the linker defines this name if no input does.
    fn boundary<'n>(&self, name: &'n [u8]) -> Option<BoundaryRule<'n>>;

    /// A section's flags, as a script's `INPUT_SECTION_FLAGS` numbers them.
    fn flags_in_scripts(&self, section: &InputSection<'_>) -> u32;

    /// The format's last word on the architecture's plan. `None` if it cannot be applied.
    fn adjust_plan(&self, plan: Plan, site: Site<'_>) -> Option<Plan>;
}

/// Where the formats' usual linkers differ.
pub struct Conventions {
    pub search_order: SearchOrder,
    pub usual_entry: &'static str,
    /// Whether an `@` in a symbol's name starts a version.
    pub has_symbol_versions: bool,
    /// Whether garbage collection goes on within a section of mergeable pieces.
    pub collects_pieces: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum SearchOrder {
    /// Inputs are entered as they come. A shared library displaces an earlier archive's offer.
    AsWritten,
    /// All objects are loaded before any library is searched. The earliest library then serves.
    ObjectsFirst,
}

/// About a symbol that marks an edge of a part of the image.
#[derive(Clone, Copy)]
pub struct BoundaryRule<'n> {
    pub part: ImagePart<'n>,
    /// How other images see it, if they may.
    pub visibility: Option<Visibility>,
}

/// What a boundary belongs to, and so what must exist for it to be defined.
#[derive(Clone, Copy)]
pub enum ImagePart<'n> {
    /// Something that every image has, if only as an empty range.
    Standard,
    /// What only an image that a loader binds has.
    Dynamic,
    /// The sections of this name. A reference to the boundary keeps them alive.
    Sections(&'n [u8]),
}
