//! Rewrites a C compiler's link line as the `ld` arguments that gcc would pass.

use crate::arguments::{missing_value, unknown_option};
use crate::options::InputName;
use crate::{Error, Result};

/// brine's own option, which says that the compiler is one for firmware, such as `arm-none-eabi-gcc`.
pub(super) const BARE_METAL: &str = "--bare-metal";

#[derive(Default)]
struct Driver {
    shared: bool,
    no_pie: bool,
    is_static: bool,
    static_pie: bool,
    static_libgcc: bool,
    no_start_files: bool,
    no_default_libraries: bool,
    no_libc: bool,
    threads: bool,
    /// newlib's `nano.specs` and `nosys.specs`.
    small_newlib: bool,
    no_system_calls: bool,
}

/// Also returns an input that no argument of `ld`'s can name.
pub(super) fn to_ld(args: &[String], is_bare: bool) -> Result<(Vec<String>, Option<InputName>)> {
    let mut driver = Driver::default();
    // gcc passes some options on before the inputs, and scripts after them.
    let (mut early, mut middle, mut late): (Vec<&str>, Vec<&str>, Vec<&str>) = Default::default();
    let (mut prefixes, mut features) = (Vec::new(), Features::default());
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
            "-nolibc" => driver.no_libc = true,
            "-pthread" => driver.threads = true,
            BARE_METAL => {}
            "-specs=nano.specs" | "--specs=nano.specs" if is_bare => driver.small_newlib = true,
            "-specs=nosys.specs" | "--specs=nosys.specs" if is_bare => {
                driver.no_system_calls = true
            }
            // These choose the folders of the libraries, which the line names already.
            _ if is_bare && arg.starts_with("-mabi=") => {}
            "-rdynamic" | "-export-dynamic" => early.push("--export-dynamic"),
            "-s" | "-t" | "-n" | "-N" => early.push(arg),
            "-gz" | "-gz=zlib" => early.push("--compress-debug-sections=zlib"),
            "-gz=zstd" => early.push("--compress-debug-sections=zstd"),
            "-gz=none" => early.push("--compress-debug-sections=none"),
            "-mfix-cortex-a53-843419" => early.push("--fix-cortex-a53-843419"),
            "-mno-fix-cortex-a53-843419" => early.push("--no-fix-cortex-a53-843419"),
            "-Xlinker" => middle.push(value()?),
            "-l" => middle.extend([arg, value()?]),
            "-o" | "-L" | "-u" | "-e" | "-z" | "--sysroot" => early.extend([arg, value()?]),
            "-T" | "-Ttext" | "-Tdata" | "-Tbss" => late.extend([arg, value()?]),
            "-B" => prefixes.push(value()?),
            _ if VALUES_WITHOUT_EFFECT.contains(&arg) => _ = value()?,
            _ if FLAGS_WITHOUT_EFFECT.contains(&arg) => {}
            _ if arg.starts_with("-Wl,") => {
                middle.extend(arg.split(',').skip(1).filter(|part| !part.is_empty()));
            }
            _ if arg.starts_with("-B") => prefixes.push(&arg[2..]),
            _ if arg.starts_with("-T") => late.push(arg),
            _ if !arg.starts_with('-') || arg.starts_with("-l") => middle.push(arg),
            _ if starts_with_any(arg, UNSUPPORTED) => return Err(unknown_option(arg)),
            _ if starts_with_any(arg, PASSED_ON) => early.push(arg),
            _ if starts_with_any(arg, FOR_COMPILING) || arg == "--coverage" => features.0.push(arg),
            _ if arg.starts_with("--") => {
                let help = format!("remove it; or, if it is an option of `ld`, pass `-Wl,{arg}`");
                return Err(unknown_option(arg).help(help));
            }
            _ => return Err(unknown_option(arg)),
        }
    }

    if is_bare {
        let prefixes = prefixes.into_iter().flat_map(|dir| ["-L", dir]);
        let given = early.into_iter().chain(middle).chain(prefixes).chain(late);
        return Ok((driver.bare_metal_line(given)?, None));
    }
    driver.threads |= features.is_parallel();
    let mut line: Vec<&str> = vec!["--build-id", "--fix-cortex-a53-843419"];
    line.extend(driver.output_options());
    let [before, after] = driver.start_files();
    line.extend(early);
    line.extend(before);
    line.extend(middle);
    line.extend(prefixes.into_iter().flat_map(|dir| ["-L", dir]));
    line.extend(features.libraries());
    line.extend(driver.default_libraries());
    line.extend(features.start_files().filter(|_| !driver.no_start_files));
    line.extend(after);
    line.extend(late);
    let fast_math = features.has_fast_math() && !driver.no_start_files;
    Ok((line.into_iter().map(str::to_owned).collect(), fast_math.then_some(InputName::FastMath)))
}

const PASSED_ON: &[&str] = &["-L", "-z", "-u", "-e", "-o", "--sysroot=", "--entry="];

/// These choose another architecture, C library or kind of output, or bring in a run-time library
/// that brine does not know how to link.
#[rustfmt::skip]
const UNSUPPORTED: &[&str] = &[
    "-m32", "-mx32", "-m16", "-miamcu", "-mbig-endian", "-mabi=ilp32", "-mmusl", "-muclibc",
    "-mbionic", "-mandroid", "-fsanitize=", "-fopenmp=", "-foffload=", "-fsplit-stack",
    "-fvtable-verify=", "-fprofile-instr-generate", "-fcs-profile-generate", "-fcreate-profile",
    "-fmemory-profile", "-fxray-instrument", "-flinker-output=", "-fsyntax-only", "-fhardened",
    "-gz=", "-unwindlib=",
];

/// These steer compilation, warnings, or the choice of a linker. [`Features`] knows the few that
/// also add to a link.
#[rustfmt::skip]
const FOR_COMPILING: &[&str] = &[
    "-f", "-m", "-O", "-g", "-W", "-D", "-U", "-I", "-Q", "-std=", "--target=", "--ld-path=",
    "--param=", "-static-lib",
];

#[rustfmt::skip]
const FLAGS_WITHOUT_EFFECT: &[&str] = &[
    "-pipe", "-v", "-w", "-no-canonical-prefixes", "-pass-exit-codes", "-pedantic", "-ansi",
    "-undef", "-nostdinc", "-nostdlib++",
];

const VALUES_WITHOUT_EFFECT: &[&str] =
    &["-target", "-D", "-U", "-I", "-isystem", "-include", "--param", "-Xassembler"];

fn starts_with_any(arg: &str, prefixes: &[&str]) -> bool {
    prefixes.iter().any(|prefix| arg.starts_with(prefix))
}

/// The options for compiling, in order.
#[derive(Default)]
struct Features<'a>(Vec<&'a str>);

impl Features<'_> {
    /// Whether `-fNAME` or `-mNAME` is on or off, by the last of it and its `no-` form.
    fn state(&self, option: &str) -> Option<bool> {
        let (letter, name) = option.split_at(2);
        self.0.iter().rev().find_map(|arg| {
            let given = arg.strip_prefix(letter)?.split('=').next()?;
            (given.strip_prefix("no-").unwrap_or(given) == name).then_some(given == name)
        })
    }

    fn has(&self, option: &str) -> bool {
        self.state(option) == Some(true)
    }

    /// Whether the program is to flush subnormal numbers to zero, unless `-mdaz-ftz` decides that.
    fn has_fast_math(&self) -> bool {
        let level = self.0.iter().rfind(|arg| arg.starts_with("-O"));
        let is_asked = self.has("-ffast-math") || self.has("-funsafe-math-optimizations");
        (is_asked || level == Some(&"-Ofast")) && self.state("-mdaz-ftz").is_none()
    }

    fn is_parallel(&self) -> bool {
        let threads =
            self.0.iter().rev().find_map(|it| it.strip_prefix("-ftree-parallelize-loops="));
        self.has("-fopenmp") || self.has("-fopenacc") || !matches!(threads, None | Some("0" | "1"))
    }

    fn libraries(&self) -> impl Iterator<Item = &str> {
        let counts = self.has("-fprofile-arcs")
            || self.has("-fprofile-generate")
            || self.0.contains(&"--coverage");
        let wanted =
            [(self.is_parallel(), "-lgomp"), (self.has("-fgnu-tm"), "-litm"), (counts, "-lgcov")];
        wanted.into_iter().filter_map(|(is_wanted, library)| is_wanted.then_some(library))
    }

    /// Each sets up the floating-point unit.
    fn start_files(&self) -> impl Iterator<Item = &str> {
        let files = [
            ("-mdaz-ftz", "-l:crtfastmath.o"),
            ("-mpc32", "-l:crtprec32.o"),
            ("-mpc64", "-l:crtprec64.o"),
            ("-mpc80", "-l:crtprec80.o"),
        ];
        files.into_iter().filter_map(|(option, file)| self.has(option).then_some(file))
    }
}

impl Driver {
    /// Such a compiler adds little to the `given` arguments, and no note that would take up flash.
    fn bare_metal_line<'a>(&self, given: impl Iterator<Item = &'a str>) -> Result<Vec<String>> {
        if !self.no_start_files {
            return Err(Error::new("brine links no start files of a C compiler into firmware")
                .help(
                    "add `-Clink-arg=-nostartfiles` to the rustflags, and name any that you need",
                ));
        }
        let mut line = Vec::new();
        line.extend(self.output_options().iter().filter(|_| self.shared || self.static_pie));
        line.extend(given);
        if !self.no_default_libraries {
            line.extend(["--no-whole-archive", "-lgcc"]);
            line.extend((!self.no_libc).then_some("-lc"));
            line.extend(self.no_system_calls.then_some("-lnosys"));
        }
        let choose = |arg: &str| match arg {
            "-lc" | "-lg" | "-lrdimon" | "-lstdc++" | "-lsupc++" if self.small_newlib => {
                format!("{arg}_nano")
            }
            _ => arg.to_owned(),
        };
        Ok(line.into_iter().map(choose).collect())
    }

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
        if !self.no_libc {
            libraries.extend(self.threads.then_some("-lpthread"));
            libraries.push("-lc");
        }
        libraries
    }
}
