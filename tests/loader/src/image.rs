//! Maps images and binds them to each other and to the shim.

use crate::file::*;
use crate::fixups::{self, Import, Target};
use crate::{rules, shim};
use std::hash::{BuildHasher, RandomState};
use std::path::Path;
use std::sync::OnceLock;

pub struct Image {
    pub file: File,
    /// The header's address.
    pub base: u64,
}

/// Each library precedes its users, and the program is last.
pub static IMAGES: OnceLock<Vec<Image>> = OnceLock::new();

pub unsafe fn load_with_libraries(path: &Path) -> &'static [Image] {
    let mut images = Vec::new();
    load(path, &mut images);
    IMAGES.get_or_init(|| images)
}

fn is_system(library: &str) -> bool {
    library.starts_with("/usr/lib/")
}

/// A library is looked for beside the image that names it.
unsafe fn load(path: &Path, images: &mut Vec<Image>) {
    let file = File::read(path);
    assert_eq!(file.cpu(), HOST, "the image is for this processor");
    rules::check(&file);
    for library in file.libraries().into_iter().filter(|library| !is_system(library)) {
        let path = path.with_file_name(Path::new(library).file_name().unwrap());
        if images.iter().all(|known| known.file.path != path) {
            load(&path, images);
        }
    }
    let image = Image::map(file);
    for fixup in fixups::read(&image.file) {
        let value = match fixup.target {
            Target::Own(offset) => image.base.wrapping_add(offset),
            Target::Import(import) => {
                image.resolve(import, images).wrapping_add_signed(import.addend)
            }
        };
        let place = image.at(image.file.segments[fixup.segment].address + fixup.offset);
        place.cast::<u64>().write_unaligned(value);
    }
    image.set_up_thread_locals();
    image.protect();
    images.push(image);
}

impl Image {
    unsafe fn map(file: File) -> Self {
        let last = file.segments.last().unwrap();
        let size = last.address + last.size - file.text().address;
        let slide = RandomState::new().hash_one(0) % 4096 * 0x4000;
        let base = shim::reserve(size + slide + 0x4000, 3).next_multiple_of(0x4000) + slide;
        let image = Self { file, base };
        for segment in image.file.segments.iter().filter(|segment| segment.file_size != 0) {
            let contents = image.file.bytes.from(segment.offset).0.as_ptr();
            image.at(segment.address).copy_from(contents, segment.file_size as usize);
        }
        image
    }

    /// Where an address of the file is now.
    pub fn at(&self, address: u64) -> *mut u8 {
        (address - self.file.text().address + self.base) as *mut u8
    }

    pub unsafe fn contents(&self, section: &Section) -> Bytes {
        Bytes(std::slice::from_raw_parts(self.at(section.address), section.size as usize))
    }

    unsafe fn resolve(&self, import: Import, loaded: &[Image]) -> u64 {
        let exported = |image: &Image| Some(image.base + image.file.export(import.name)?);
        let system = || shim::find(import.name);
        let found = match usize::try_from(import.ordinal - 1).map(|at| self.file.libraries()[at]) {
            Ok(library) if is_system(library) => system(),
            Ok(library) => {
                let name = Path::new(library).file_name();
                loaded.iter().find(|image| image.file.path.file_name() == name).and_then(exported)
            }
            Err(_) => [self].into_iter().chain(loaded).find_map(exported).or_else(system),
        };
        found.unwrap_or_else(|| if import.is_weak { 0 } else { shim::missing(import.name) })
    }

    unsafe fn set_up_thread_locals(&self) {
        let is_value =
            |section: &&Section| matches!(section.kind, Kind::ThreadData | Kind::ThreadZeros);
        let values: Vec<_> = self.file.sections().filter(is_value).collect();
        let (Some(first), Some(last)) = (values.first(), values.last()) else { return };
        let size = (last.address + last.size - first.address) as usize;
        let key =
            shim::threads::add_values(std::slice::from_raw_parts(self.at(first.address), size));
        for section in self.file.sections().filter(|section| section.kind == Kind::Descriptors) {
            for address in (section.address..section.address + section.size).step_by(24) {
                self.at(address).cast::<u64>().add(1).write(key);
            }
        }
    }

    unsafe fn protect(&self) {
        for segment in self.file.segments.iter().filter(|segment| segment.protection != 0) {
            let protection =
                if segment.flags & READ_ONLY_AFTER_FIXUPS != 0 { 1 } else { segment.protection };
            assert_eq!(shim::mprotect(self.at(segment.address), segment.size, protection), 0);
        }
    }

    pub fn initialisers(&self) -> Vec<u64> {
        let listed = |section: &Section| {
            let (list, size) = (unsafe { self.contents(section) }, section.size as u32);
            match section.kind {
                Kind::Initialisers => (0..size).step_by(8).map(|at| list.u64(at)).collect(),
                Kind::InitialiserOffsets => {
                    (0..size).step_by(4).map(|at| self.base + u64::from(list.u32(at))).collect()
                }
                _ => Vec::new(),
            }
        };
        self.file.sections().flat_map(listed).collect()
    }
}
