//! A link line, in whichever format's dialect it is written.

use crate::arena::Arena;
use crate::arguments::expand_response_files;
use crate::elf::options::ElfOptions;
use crate::format::Format;
use crate::macho::options::MachOOptions;
use crate::{Dialect, Error, Files, Options, Result, elf, macho};
use brine_platform::{Architecture, ImageFormat};
use std::ffi::OsString;
use std::path::{Path, PathBuf};

#[derive(Debug)]
pub struct LinkLine {
    pub(crate) options: FormatOptions,
    /// For the links that are made from this line.
    pub(crate) arena: Arena,
    settings: Vec<String>,
}

#[derive(Debug)]
pub(crate) enum FormatOptions {
    Elf(Box<ElfOptions>),
    MachO(Box<MachOOptions>),
}

impl LinkLine {
    /// `args` leaves out the program's name. A leading `-flavor gnu` overrides `dialect`.
    pub fn parse(args: &[OsString], dialect: Dialect, files: &dyn Files) -> Result<Self> {
        let args = args.iter().map(|arg| {
            arg.to_str().map(str::to_owned).ok_or_else(|| {
                Error::new(format!("the linker argument {arg:?} is not UTF-8"))
                    .help("rename the file or directory")
            })
        });
        let args = expand_response_files(args.collect::<Result<_>>()?, files)?;
        let options = match args.as_slice() {
            // rustc names the architecture for Apple's targets, and for no others.
            _ if args.iter().any(|arg| arg == "-arch") => {
                FormatOptions::MachO(macho::link_line::parse(&args, files)?.into())
            }
            [flag, flavor, rest @ ..] if flag == "-flavor" && flavor == "gnu" => {
                FormatOptions::Elf(elf::link_line::parse(rest, Dialect::Ld, files)?.into())
            }
            _ => FormatOptions::Elf(elf::link_line::parse(&args, dialect, files)?.into()),
        };
        let settings = args.iter().filter_map(|arg| lasting_form(arg)).collect();
        Ok(Self { options, arena: Arena::default(), settings })
    }

    /// The arguments, less the names of rustc's temporary files, which differ from link to link.
    pub fn settings(&self) -> &[String] {
        &self.settings
    }

    pub(crate) fn format(&self) -> &dyn Format {
        match &self.options {
            FormatOptions::Elf(options) => &**options,
            FormatOptions::MachO(options) => &**options,
        }
    }

    pub fn options(&self) -> &Options {
        self.format()
    }

    pub fn architecture(&self) -> Architecture {
        self.format().architecture()
    }

    pub fn image_format(&self) -> ImageFormat {
        match self.options {
            FormatOptions::Elf(_) => ImageFormat::Elf,
            FormatOptions::MachO(_) => ImageFormat::MachO,
        }
    }

    /// Gives the image and each report another path.
    pub fn move_outputs(&mut self, new_path: impl Fn(&Path) -> PathBuf) {
        let paths = match &mut self.options {
            FormatOptions::Elf(options) => {
                let ElfOptions { common, reports, .. } = &mut **options;
                let reports = reports.map_file.iter_mut().chain(&mut reports.garbage_file);
                reports.chain([&mut common.output]).collect()
            }
            FormatOptions::MachO(options) => vec![&mut options.common.output],
        };
        paths.into_iter().for_each(|path| *path = new_path(path));
    }
}

/// `None` for a codegen unit. rustc's temporary folder is `rustc` and six random characters. Where it lies
/// does not count either, since a link may have been given a copy of it.
fn lasting_form(arg: &str) -> Option<String> {
    let is_temporary = |name: &&str| name.strip_prefix("rustc").is_some_and(|rest| rest.len() == 6);
    let mut names: Vec<_> = arg.split('/').collect();
    if let Some(at) = names.iter().rposition(is_temporary) {
        names.splice(at.min(1)..=at, ["rustc"]);
    }
    (!arg.ends_with(".rcgu.o")).then(|| names.join("/"))
}

#[cfg(test)]
mod tests {
    use super::lasting_form;

    #[test]
    fn a_temporary_file_is_known_by_its_option_and_its_own_name() {
        let [original, copy] = ["/deps/rustcA1b2C3", "/deps/app.brine-call/rustcCOPIED"]
            .map(|folder| lasting_form(&format!("--version-script={folder}/list")));
        assert_eq!(original.as_deref(), Some("--version-script=/rustc/list"));
        assert_eq!(copy, original);
        assert_eq!(lasting_form("-L/deps/native").as_deref(), Some("-L/deps/native"));
    }
}
