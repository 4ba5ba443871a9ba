//! Digests of the programs and libraries that build a crate.

use super::Miss;
use super::call::Call;
use super::inputs::digest_of_files;
use super::scripts::reads_no_file;
use crate::digests::{self, Digest};
use crate::memo::Stamp;
use crate::programs::{answer, locate, own_executable};
use crate::role::Role;
use std::ffi::OsStr;
use std::fs::{self, File};
use std::io;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::process::Command;

/// The variables that tell a C compiler where its linker and libraries are.
const LINKER_VARIABLES: &[&str] =
    &["CC", "COMPILER_PATH", "DEVELOPER_DIR", "GCC_EXEC_PREFIX", "LD_RUN_PATH", "LIBRARY_PATH"];

pub struct Toolchain {
    pub digest: Digest,
    /// Whether a script stands before rustc, and may act on any variable.
    pub is_wrapped: bool,
}

impl Toolchain {
    pub fn of(call: &Call) -> Result<Self, Miss> {
        let located = call.programs.iter().map(|program| locate(program.as_ref()));
        let programs: Vec<_> = located.collect::<Option<_>>().ok_or("rustc cannot be found")?;
        let (compiler, wrappers) = programs.split_last().ok_or("rustc cannot be found")?;
        let facts = ask(compiler, call)?;
        let [sysroot, libraries] = [0, 1].map(|at| Path::new(facts.lines().nth(at).unwrap_or("")));

        let is_compilers = |name: &str| name.starts_with("librustc_driver");
        let mut files = files_in(&sysroot.join("lib"), is_compilers);
        files.extend(files_in(libraries, |_| true));
        files.extend(files_in(&libraries.join("self-contained"), |_| true));
        let unreadable = |cause| format!("the toolchain cannot be read: {cause}");
        let is_same = |other: PathBuf| Stamp::of(&other) == Stamp::of(compiler);
        let real = compiler.canonicalize().unwrap_or_default();
        let is_proxy = is_same(compiler.with_file_name("rustup"));
        let is_in_toolchain = is_same(sysroot.join("bin/rustc"))
            || real.ends_with("rustc")
                && !files_in(&real.with_file_name("../lib"), is_compilers).is_empty();
        let is_rustc = is_machine_code(compiler)
            && (is_in_toolchain || is_proxy && is_machine_code(&sysroot.join("bin/rustc")));
        let is_sccache = |it: &Path| it.ends_with("sccache") && is_machine_code(it);
        let mut others = Vec::from_iter(wrappers.iter().filter(|it| !is_sccache(it)));
        others.extend((!is_rustc).then_some(compiler));
        let is_compiled = |name: &str| locate(name.as_ref()).is_some_and(|it| is_machine_code(&it));
        let is_plain =
            |program| fs::read_to_string(program).is_ok_and(|it| reads_no_file(&it, &is_compiled));
        if let Some(program) = others.iter().find(|&&program| !is_plain(program)) {
            return Err(format!("`{}` may take flags for it from a file", program.display()));
        }
        let is_wrapped = !others.is_empty();
        let digest = digests::of((
            &facts,
            &files,
            digest_of_files(&files, call, "ends", digest_of_ends).map_err(unreadable)?,
            digest_of_files(&programs, call, "whole", digests::of_file).map_err(unreadable)?,
            // With the standard library's source at hand, rustc names those files.
            sysroot.join("lib/rustlib/src/rust").exists(),
            is_wrapped.then(|| behaviour(compiler, wrappers, call)),
        ));
        Ok(Self { digest, is_wrapped })
    }
}

/// A script may have any name, that of the program which it stands before too.
fn is_machine_code(program: &Path) -> bool {
    let mut magic = [0; 4];
    File::open(program).and_then(|file| file.read_exact_at(&mut magic, 0)).is_ok()
        // ELF, Mach-O, and a universal file of those.
        && matches!(&magic, b"\x7fELF" | [0xcf, 0xfa, 0xed, 0xfe] | [0xca, 0xfe, 0xba, _])
}

/// The compiler that a script starts may be any. So once in each run of cargo, the compiler
/// is asked for its version and its settings, and the wrappers get `echo` for one, which shows their flags.
fn behaviour(compiler: &Path, wrappers: &[PathBuf], call: &Call) -> Digest {
    let ask = |programs: &[&Path], question: &str| {
        let mut command = Command::new(programs[0]);
        answer(command.args(&programs[1..]).arg(question)).map(|text| call.portable(&text))
    };
    let ask_all = || {
        let echoing = Vec::from_iter(wrappers.iter().map(|it| &**it).chain([Path::new("echo")]));
        let questions = [
            (&[compiler][..], "--version"),
            (&[compiler], "--print=cfg"),
            (&echoing, "--print=cfg"),
        ];
        Ok::<_, ()>(digests::of(questions.map(|(programs, question)| ask(programs, question))))
    };
    let cargo = std::os::unix::process::parent_id();
    // In a container the number may come again, but the time of its entry does not.
    let run = (cargo, Stamp::of(format!("/proc/{cargo}").as_ref()));
    call.memo.remember(("behaviour", compiler, wrappers), run, ask_all).unwrap_or_default()
}

/// The sysroot and the folder of the target's libraries, one a line, and what `native` means here.
fn ask(compiler: &Path, call: &Call) -> Result<String, Miss> {
    let mut question = vec!["--print=sysroot".to_owned(), "--print=target-libdir".into()];
    for option in ["--sysroot", "--target"] {
        question.extend(call.values(option).map(|value| format!("{option}={value}")));
    }
    if call.unit.codegen("target-cpu") == Some("native") {
        question
            .extend(["-Ctarget-cpu=native", "--print=cfg", "--print=target-cpus"].map(Into::into));
    }
    // rustup's proxy stays the same when the toolchain changes, but cargo's own file does not.
    let cargo = call.variable("CARGO").and_then(|cargo| Stamp::of(cargo.as_ref()));
    let state = (Stamp::of(compiler), cargo, call.variable("RUSTUP_TOOLCHAIN"));
    call.memo.remember((compiler, &question), state, || {
        answer(Command::new(compiler).args(&question))
            .ok_or("rustc does not name its sysroot".into())
    })
}

/// A toolchain's files are too large to read for each checkout. Each has a hash of its sources near
/// one end: a library's build id, or the header or the root of a crate's metadata.
fn digest_of_ends(path: &Path) -> io::Result<Digest> {
    const END: u64 = 1 << 14;
    let file = File::open(path)?;
    let size = file.metadata()?.len();
    let [mut first, mut last] = [(); 2].map(|()| vec![0; size.min(END) as usize]);
    file.read_exact_at(&mut first, 0)?;
    file.read_exact_at(&mut last, size.saturating_sub(END))?;
    Ok(digests::of((size, first, last)))
}

pub fn digest_of_brine(call: &Call) -> Result<Digest, Miss> {
    let path = own_executable().map_err(|error| error.to_string())?;
    // The memo itself goes by the executable's stamp.
    call.memo.remember(path, (), digests::of_executable).map_err(|cause| cause.to_string())
}

/// Of the program that links a proc macro or a build script, and of the C library.
pub fn digest_of_linker(call: &Call) -> Result<Digest, Miss> {
    let named = Path::new(call.unit.codegen("linker").unwrap_or("cc"));
    let mut files = Vec::from_iter(locate(named).filter(|_| Role::of_program(named).is_none()));
    let variables: Vec<_> = LINKER_VARIABLES.iter().map(|name| call.variable(name)).collect();
    if let Some(cc) = locate("cc".as_ref()) {
        let ask = || answer(Command::new(&cc).arg("-print-file-name=libc.so.6")).ok_or(());
        let libc = call.memo.remember((&cc, &variables), Stamp::of(&cc), ask);
        files.extend(libc.map(PathBuf::from).ok().filter(|file| file.is_absolute()));
    }
    let searched = call.variable("LIBRARY_PATH").into_iter().flat_map(std::env::split_paths);
    files.extend(searched.flat_map(|folder| files_in(&folder, |name| name.ends_with(".a"))));
    let contents = digest_of_files(&files, call, "whole", digests::of_file);
    Ok(digests::of((
        variables,
        contents.map_err(|cause| format!("the linker cannot be read: {cause}"))?,
    )))
}

/// Those whose name is `wanted`, sorted.
pub fn files_in(folder: &Path, wanted: impl Fn(&str) -> bool) -> Vec<PathBuf> {
    let is_wanted = |name: &OsStr| wanted(&name.to_string_lossy());
    let entries = folder.read_dir().into_iter().flatten().flatten();
    let mut files: Vec<_> =
        entries.filter(|it| is_wanted(&it.file_name())).map(|it| it.path()).collect();
    files.retain(|file| file.is_file());
    files.sort();
    files
}
