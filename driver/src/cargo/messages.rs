//! Reads from cargo's JSON messages what a build made.

use crate::args::Args;
use cargo_metadata::{Message, TargetKind};
use std::io::{BufRead, BufReader, Read, Write};
use std::path::PathBuf;

/// The files that a build made, or found up to date. Each list is sorted.
#[derive(Clone, Debug, Default)]
pub struct Products {
    /// Test harnesses among them.
    pub executables: Vec<PathBuf>,
    /// What the user would ship: programs, and libraries for other languages.
    pub shipped: Vec<PathBuf>,
}

/// The same command, with cargo's messages on standard output. If the user did not ask for them,
/// cargo still shows diagnostics as the user chose.
pub fn request(args: &Args) -> Args {
    let mut args = args.clone();
    if !args.wants_json() {
        let is_short = args.options.message_formats == ["short"];
        let short = if is_short { ",json-diagnostic-short" } else { "" };
        args.withhold("--message-format");
        args.cargo.push(format!("--message-format=json-render-diagnostics{short}").into());
    }
    args
}

/// Calls `each` with every message. Other lines, which proc macros print, go to standard output,
/// and so do the messages if `echoes`.
pub fn read(output: &mut dyn Read, echoes: bool, mut each: impl FnMut(Message)) {
    for mut line in BufReader::new(output).split(b'\n').map_while(|line| line.ok()) {
        let message = serde_json::from_slice(&line).ok();
        if echoes || message.is_none() {
            line.push(b'\n');
            _ = std::io::stdout().write_all(&line);
        }
        message.into_iter().for_each(&mut each);
    }
}

impl Products {
    pub fn read(output: &mut dyn Read, echoes: bool) -> Self {
        let mut products = Self::default();
        read(output, echoes, |message| {
            let Message::CompilerArtifact(artifact) = message else { return };
            let is_library = |file: &PathBuf| {
                let is_for_others =
                    [TargetKind::CDyLib, TargetKind::StaticLib, TargetKind::Example]
                        .into_iter()
                        .any(|kind| artifact.target.is_kind(kind));
                is_for_others
                    && artifact.package_id.repr.starts_with("path+")
                    && file.extension().is_some_and(|e| e == "so" || e == "dylib" || e == "a")
                    && !file.parent().is_some_and(|folder| folder.ends_with("deps"))
            };
            let files = artifact.filenames.iter().map(PathBuf::from);
            products.shipped.extend(files.filter(is_library));
            let executable = artifact.executable.map(PathBuf::from);
            products.shipped.extend(executable.clone().filter(|_| !artifact.profile.test));
            products.executables.extend(executable);
        });
        products.executables.sort();
        products.shipped.sort();
        products
    }
}
