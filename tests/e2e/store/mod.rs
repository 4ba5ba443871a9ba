//! The store of rustc's results: what another checkout gets from it, and that this is never stale.
//!
//! The vendor folder of `tests/projects/store` stands for a registry.

mod changes;
mod mishaps;
mod sccache;
mod traps;

use crate::harness::*;
use std::fs;
use std::path::PathBuf;
use std::process::Command;

const USUAL: &str =
    "(\"published\", None, [false, false, true, false]) level= table= native=1 page=\n";
/// Four libraries and proc macros, and two build scripts.
const PUBLISHED_CRATES: usize = 6;

/// One user's registry, native library and cache, beside which checkouts are made.
struct Home(Project);

impl Home {
    fn new() -> Self {
        let home = Self(Project::copy("store"));
        let sources =
            "source.crates-io.replace-with = 'vendor'\nsource.vendor.directory = 'vendor'";
        home.0.write(".cargo/config.toml", sources);
        home.set_native_result(1);
        home
    }

    fn set_native_result(&self, result: u64) {
        self.0.write("native.c", &format!("int native(void) {{ return {result}; }}"));
        self.0.command("cc", "-c native.c").succeeds();
        fs::create_dir_all(self.0.path("native")).unwrap();
        self.0.command("ar", "rcsD native/libnative.a native.o").succeeds();
    }

    /// Makes a checkout of this name, in place of any old one.
    fn check_out(&self, name: &str) -> PathBuf {
        _ = fs::remove_dir_all(self.0.path(name));
        self.0.command("cp", "-R app").arg(name).succeeds();
        self.0.path(name)
    }

    /// `cargo brine LINE` in a checkout, which is made if it is not there.
    fn brine(&self, checkout: &str, line: &str) -> Command {
        self.within(checkout, self.0.command(&*BRINE, line))
    }

    fn within(&self, checkout: &str, mut command: Command) -> Command {
        if !self.0.path(checkout).exists() {
            self.check_out(checkout);
        }
        command.current_dir(self.0.path(checkout)).env("CARGO_HOME", self.0.path("cargo"));
        command.env("XDG_CACHE_HOME", self.0.path("caches"));
        command
    }

    fn report(&self) -> Ran {
        self.brine("app", "cache").succeeds()
    }

    #[track_caller]
    fn last_build_had(&self, hits: usize, misses: usize) -> Ran {
        self.report().says(&format!("last build        {hits} hits, {misses} misses"))
    }

    /// A compiler that notes each crate that it builds.
    fn logging_rustc(&self) -> PathBuf {
        let log = self.0.path("log");
        let note = format!("[ -z \"$CARGO_CRATE_NAME\" ] || echo $2 >> '{}'", log.display());
        self.0.script("logging-rustc", &format!("{note}\nexec rustc \"$@\""))
    }

    /// The published crates that it has built since the last look.
    fn compiled(&self) -> usize {
        let log = self.0.read("log");
        self.0.write("log", "");
        log.lines().filter(|name| !["app", ""].contains(name) && !name.starts_with("--")).count()
    }

    fn files_under(&self, folder: &str) -> Vec<PathBuf> {
        let found = self.0.command("find", &format!("{folder} -type f")).succeeds().stdout;
        let mut files: Vec<_> = found.lines().map(|line| self.0.path(line)).collect();
        files.sort();
        files
    }
}

#[test]
fn a_second_checkout_compiles_no_published_crate() {
    let home = Home::new();
    let rustc = home.logging_rustc();
    let brine = |checkout, line| {
        let mut brine = home.brine(checkout, line);
        brine.env("RUSTC", &rustc).succeeds()
    };
    // Only with `-vv` does cargo ask for the warnings of published crates.
    brine("first", "run -vv").says(USUAL);
    assert_eq!(home.compiled(), PUBLISHED_CRATES);
    home.last_build_had(0, PUBLISHED_CRATES).says("caches/brine\n").says("not in the cache");

    brine("the second", "run -vv").says(USUAL).says("function `never_called` is never used");
    assert_eq!(home.compiled(), 0);
    home.last_build_had(PUBLISHED_CRATES, 0);
    for checkout in ["first", "the second"] {
        brine(checkout, "build").omits("Compiling");
    }

    // Cargo must find the restored crates' inputs in this checkout.
    fs::remove_dir_all(home.0.path("first")).unwrap();
    brine("the second", "build").omits("Compiling");
    brine("first", "check");
    home.compiled();
    brine("the second", "check");
    home.last_build_had(PUBLISHED_CRATES, 0);
    assert_eq!(home.compiled(), 0);

    brine("first", "cache clear").says("removed");
    home.report().says("crates   0\n");
    assert_eq!(home.files_under("caches"), [] as [PathBuf; 0]);
}

#[test]
fn plain_cargo_uses_it_too() {
    let home = Home::new();
    for (checkout, hits) in [("first", 0), ("second", PUBLISHED_CRATES)] {
        let mut cargo = home.within(checkout, home.0.cargo("run"));
        cargo.env("RUSTC_WRAPPER", &*BRINE).succeeds().prints(USUAL);
        home.last_build_had(hits, PUBLISHED_CRATES - hits);
    }
}

#[test]
fn two_builds_at_once_compile_each_crate_once() {
    let home = Home::new();
    let rustc = home.logging_rustc();
    std::thread::scope(|scope| {
        for mut run in ["first", "second"].map(|checkout| home.brine(checkout, "run")) {
            run.env("RUSTC", &rustc);
            scope.spawn(move || run.succeeds().prints(USUAL));
        }
    });
    assert_eq!(home.compiled(), PUBLISHED_CRATES);
}

#[test]
fn a_crate_is_compiled_if_its_macro_may_read_files() {
    let home = Home::new();
    for text in ["old", "new"] {
        home.0.write("page.txt", text);
        home.brine(text, "run --features top/page").succeeds().says(&format!("page={text}\n"));
    }
    home.last_build_had(PUBLISHED_CRATES, 1).says("top: the proc macro `page` may read");
}

#[test]
fn a_crate_that_holds_its_target_folder_serves_no_other() {
    let home = Home::new();
    home.0.append("vendor/sys/src/lib.rs", "pub const FOLDER: &str = env!(\"OUT_DIR\");");
    home.0.append("vendor/top/src/lib.rs", "pub fn folder() -> &'static str { sys::FOLDER }");
    home.0.write("app/src/main.rs", "fn main() { println!(\"{}\", top::folder()); }");
    for checkout in ["first", "other"] {
        home.brine(checkout, "run -q").succeeds().says(&format!("/{checkout}/target/brine/"));
    }
    home.last_build_had(PUBLISHED_CRATES - 2, 2).says("top: the dependency `sys` differs");
}

#[test]
fn the_cache_is_in_the_home_or_else_in_the_target_folder() {
    let project = Project::new(HELLO);
    let folder_with = |home: PathBuf| {
        let mut cache = project.command(&*BRINE, "cache");
        let rustup = std::env::var_os("RUSTUP_HOME").map(|folder| ("RUSTUP_HOME", folder));
        cache.env_remove("XDG_CACHE_HOME").env("HOME", home).envs(rustup).succeeds()
    };
    folder_with(project.path("src")).says("app/src/.cache/brine\n");
    folder_with(project.path("missing")).says("app/target/brine/cache\n");
    assert!(!project.path("missing").exists());
}
