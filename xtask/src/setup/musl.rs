//! What the official standard library for musl has in its `self-contained` folder, and one that is
//! built from source lacks: the C library, the start files and the unwinder.

use super::debian;
use crate::{Result, process, root};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

pub const TARGET: &str = "x86_64-unknown-linux-musl";

const MUSL_FOLDER: &str = "/usr/lib/x86_64-linux-musl";
const FROM_MUSL: &[&str] = &["libc.a", "crt1.o", "Scrt1.o", "rcrt1.o", "crti.o", "crtn.o"];
/// The official ones are compiler-rt's, which do the same.
const FROM_GCC: &[&str] = &["crtbegin.o", "crtbeginS.o", "crtend.o", "crtendS.o"];

/// It conflicts with `libunwind-dev`, so it is only unpacked.
const UNWINDER_PACKAGE: &str = "libunwind-14-dev";
const UNWINDER: &str = "usr/lib/llvm-14/lib/libunwind.a";

/// Debian builds the unwinder for glibc, and this is all that it misses in musl.
const STAND_IN: &str = r#"#include <stdarg.h>
#include <stdio.h>
int __fprintf_chk(FILE *stream, int flag, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    int length = vfprintf(stream, format, arguments);
    va_end(arguments);
    return length;
}
"#;

pub fn complete_standard_library() -> Result<()> {
    let libraries = path_from("rustc", &["--print=target-libdir", "--target", TARGET])?;
    let folder = libraries.join("self-contained");
    if !libraries.is_dir() || folder.is_dir() {
        return Ok(());
    }
    // The folder appears whole or not at all.
    let partial = folder.with_extension("partial");
    fs::create_dir_all(&partial)?;
    for name in FROM_MUSL {
        let file = Path::new(MUSL_FOLDER).join(name);
        fs::copy(&file, partial.join(name)).map_err(|e| format!("{}: {e}", file.display()))?;
    }
    for name in FROM_GCC {
        fs::copy(path_from("cc", &[&format!("-print-file-name={name}")])?, partial.join(name))?;
    }

    let (work, unwinder) = (root().join("target/tools/musl"), partial.join("libunwind.a"));
    debian::unpack(UNWINDER_PACKAGE, &work)?;
    fs::copy(work.join(UNWINDER), &unwinder)?;
    fs::write(work.join("stand_in.c"), STAND_IN)?;
    let mut compile = Command::new("x86_64-linux-musl-gcc");
    process::run(compile.args(["-c", "-fPIC", "stand_in.c"]).current_dir(&work))?;
    process::run(Command::new("ar").arg("r").arg(unwinder).arg(work.join("stand_in.o")))?;
    fs::rename(partial, folder)?;
    process::remove_folder(&work)
}

fn path_from(program: &str, arguments: &[&str]) -> Result<PathBuf> {
    let output = process::output(Command::new(program).args(arguments))?;
    Ok(String::from_utf8(output)?.trim_end().into())
}
