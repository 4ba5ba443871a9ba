//! Rewrites a C compiler's link line as the `ld` arguments that gcc would pass.

use super::{missing_value, unknown_option};
use crate::Result;

#[derive(Default)]
struct Driver {
    shared: bool,
    no_pie: bool,
    is_static: bool,
    static_pie: bool,
    static_libgcc: bool,
    no_start_files: bool,
    no_default_libraries: bool,
    threads: bool,
}

pub(super) fn to_ld(args: &[String]) -> Result<Vec<String>> {
    let mut driver = Driver::default();
    let mut middle: Vec<&str> = Vec::new();
    let mut prefixes: Vec<&str> = Vec::new();
    let mut args = args.iter().map(String::as_str);
    while let Some(arg) = args.next() {
        let mut value = || args.next().ok_or_else(|| missing_value(arg));
        match arg {
            "-shared" => driver.shared = true,
            "-pie" => driver.no_pie = false,
            "-no-pie" | "-nopie" => driver.no_pie = true,
            "-static" | "--static" => driver.is_static = true,
            "-static-pie" => driver.static_pie = true,
            "-static-libgcc" => driver.static_libgcc = true,
            "-shared-libgcc" => driver.static_libgcc = false,
            "-nostartfiles" => driver.no_start_files = true,
            "-nodefaultlibs" => driver.no_default_libraries = true,
            "-nostdlib" => (driver.no_start_files, driver.no_default_libraries) = (true, true),
            "-pthread" => driver.threads = true,
            "-rdynamic" | "-export-dynamic" => middle.push("--export-dynamic"),
            "-s" => middle.push(arg),
            "-Xlinker" => middle.push(value()?),
            "-o" | "-L" | "-l" | "-u" | "-e" | "-z" | "-T" | "--sysroot" => {
                middle.extend([arg, value()?]);
            }
            "-B" => prefixes.push(value()?),
            "-target" => _ = value()?,
            _ if arg.starts_with("-Wl,") => {
                middle.extend(arg.split(',').skip(1).filter(|part| !part.is_empty()));
            }
            _ if arg.starts_with("-B") => prefixes.push(&arg[2..]),
            _ if !arg.starts_with('-') || starts_with_any(arg, PASSED_ON) => middle.push(arg),
            _ if starts_with_any(arg, UNSUPPORTED) => return Err(unknown_option(arg)),
            "-pipe" | "-v" | "-w" | "-static-libstdc++" | "-no-canonical-prefixes" => {}
            _ if starts_with_any(arg, WITHOUT_EFFECT) => {}
            _ => return Err(unknown_option(arg)),
        }
    }

    let mut line = vec!["--build-id", "--fix-cortex-a53-843419"];
    line.extend(driver.output_options());
    let [before, after] = driver.start_files();
    line.extend(before);
    line.extend(middle);
    line.extend(prefixes.into_iter().flat_map(|dir| ["-L", dir]));
    line.extend(driver.default_libraries());
    line.extend(after);
    Ok(line.into_iter().map(str::to_owned).collect())
}

const PASSED_ON: &[&str] = &["-l", "-L", "-T", "-z", "-u", "--sysroot=", "--entry="];

/// These choose another architecture or bring in a run-time library of the C compiler's.
const UNSUPPORTED: &[&str] =
    &["-m32", "-mx32", "-m16", "-fsanitize=", "-fopenmp", "-fprofile-", "-fsplit-stack"];

/// These steer compilation, warnings, or the choice of a linker.
const WITHOUT_EFFECT: &[&str] =
    &["-f", "-m", "-O", "-g", "-W", "-D", "-I", "-Q", "-std=", "--target=", "--ld-path="];

fn starts_with_any(arg: &str, prefixes: &[&str]) -> bool {
    prefixes.iter().any(|prefix| arg.starts_with(prefix))
}

impl Driver {
    fn output_options(&self) -> &'static [&'static str] {
        if self.shared {
            &["-shared"]
        } else if self.static_pie {
            &["-static", "-pie", "--no-dynamic-linker"]
        } else if self.is_static {
            &["-static"]
        } else if self.no_pie {
            &[]
        } else {
            &["-pie"]
        }
    }

    /// The objects that go before and after all others.
    fn start_files(&self) -> [&'static [&'static str]; 2] {
        const END: &[&str] = &["-l:crtend.o", "-l:crtn.o"];
        const PIC_END: &[&str] = &["-l:crtendS.o", "-l:crtn.o"];
        if self.no_start_files {
            [&[], &[]]
        } else if self.shared {
            [&["-l:crti.o", "-l:crtbeginS.o"], PIC_END]
        } else if self.static_pie {
            [&["-l:rcrt1.o", "-l:crti.o", "-l:crtbeginS.o"], PIC_END]
        } else if self.is_static {
            [&["-l:crt1.o", "-l:crti.o", "-l:crtbeginT.o"], END]
        } else if self.no_pie {
            [&["-l:crt1.o", "-l:crti.o", "-l:crtbegin.o"], END]
        } else {
            [&["-l:Scrt1.o", "-l:crti.o", "-l:crtbeginS.o"], PIC_END]
        }
    }

    fn default_libraries(&self) -> Vec<&'static str> {
        if self.no_default_libraries {
            return Vec::new();
        }
        let mut libraries = if self.is_static || self.static_pie {
            vec!["-Bstatic", "-lgcc", "-lgcc_eh"]
        } else if self.static_libgcc {
            vec!["-lgcc", "-lgcc_eh"]
        } else {
            vec!["-lgcc", "--push-state", "--as-needed", "-lgcc_s", "--pop-state"]
        };
        libraries.insert(0, "--no-whole-archive");
        libraries.extend(self.threads.then_some("-lpthread"));
        libraries.push("-lc");
        libraries
    }
}
