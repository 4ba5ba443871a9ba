//! Mistakes on the link line and damaged files get an error, never a panic.

use crate::sandbox::Sandbox;
use brine_linker::{Dialect, Error, Files, Link, LinkLine, Result, Toolchain};
use std::collections::BTreeMap;
use std::io;
use std::path::Path;

#[test]
fn errors_name_the_cause_and_what_to_try() {
    let sandbox = Sandbox::new();
    sandbox.write("loop", format!("@{}", sandbox.path("loop").display()));
    sandbox.write("notes.txt", "\nsome words");
    sandbox.write("empty.o", "");
    sandbox.compile("foreign.s", "-m32", "nop");
    for (line, expected) in [
        ("-Wl,--frobnicate", "`--frobnicate`"),
        ("-Wl,-z,frobnicate", "`-z frobnicate`"),
        ("-Wl,-unknown-thing", "`-unknown-thing`"),
        ("-Wl,-Map=out.map", "`-Map=out.map`"),
        ("-Tlink.x", "`-Tlink.x`"),
        ("-fsanitize=address", "`-fsanitize=address`"),
        ("-o", "`-o` lacks its value"),
        ("-nostdlib -Wl,-soname", "`-soname` lacks its value"),
        ("-Wl,--defsym=a=b+1", "--defsym=a=b+1"),
        ("-lnot_there", "cannot find libnot_there.so or libnot_there.a"),
        ("@%/loop", "response files"),
        ("%/absent.o", "absent.o"),
        ("%/empty.o", "empty.o is not an object"),
        ("%/notes.txt", "notes.txt: line 2: expected"),
        ("%/foreign.o", "foreign.o: this is not an ELF file for x86-64"),
        ("-nostdlib", "entry point `_start`"),
    ] {
        let error = sandbox.link_error(line);
        assert!(error.contains(expected) && error.contains("help: "), "{line}: {error}");
    }
}

#[test]
fn response_files_keep_odd_paths() {
    let sandbox = Sandbox::new();
    sandbox.compile("main.c", "", "int main() {}");
    let dir = sandbox.path("");
    let dir = dir.display();
    sandbox.write("line", format!("\u{feff}\"{dir}main.o\"\r\n-o\r\n{dir}it's\\ a\\\\b\r\n"));
    sandbox.link("@%/line");
    assert!(sandbox.path("it's a\\b").exists());
}

struct Memory(BTreeMap<&'static str, Vec<u8>>);

impl Files for Memory {
    fn exists(&self, path: &Path) -> bool {
        self.map(path).is_ok()
    }

    fn map(&self, path: &Path) -> io::Result<&[u8]> {
        let bytes = path.to_str().and_then(|name| self.0.get(name));
        bytes.map(Vec::as_slice).ok_or(io::ErrorKind::NotFound.into())
    }
}

fn link_in_memory(files: &Memory, kind: &str) -> Result<()> {
    let args = [kind, "--entry=first", "main.o", "script", "--version-script=map", "--gc-sections"];
    let line = LinkLine::parse(&args.map(Into::into), Dialect::Ld, files)?;
    let no_bitcode = |_: &_| Err(Error::new("bitcode"));
    let (link, _) = Link::resolve::<()>(&line, &Toolchain::default(), files, no_bitcode)?;
    let image = link.finish(&[])?;
    if image.size() > 1 << 24 {
        return Err(Error::new("too large for a test"));
    }
    image.write(&mut vec![0; image.size()])
}

/// `BRINE_LINKER_ROUNDS` makes the search longer.
#[test]
fn damaged_files_never_panic() {
    let sandbox = Sandbox::new();
    let main = r#"
        __thread int local = 1;
        extern int datum;
        int common, member(const char *), imported(void), (*pointer)(void) = imported;
        static void cleanup(int *n) { imported(); }
        int first(void) { int n __attribute__((cleanup(cleanup))); return member("text") + local + common + datum; }"#;
    sandbox.compile("main.c", "-O1 -g -fPIC -fcommon -fexceptions -ffunction-sections", main);
    let member =
        "int member() { return 1; } void _Unwind_Resume() {} void __gcc_personality_v0() {}";
    sandbox.compile("member.c", "-g -gz", member);
    sandbox.compile("shared.c", "-fPIC", "int datum; int imported() { return 2; }");
    sandbox.write("map", "V1 { global: fir*; imported; datum; local: *; };");
    sandbox.write("script", "GROUP(lib.a AS_NEEDED(lib.so))");
    sandbox.run("ar rc lib.a member.o");
    sandbox.run("cc -shared -nostdlib -s shared.o -Wl,--version-script=map,-z,noseparate-code,-z,norelro -o lib.so");
    let names = ["main.o", "lib.a", "lib.so", "map", "script", "main.o"];
    let mut files = Memory(names.map(|name| (name, sandbox.read(name))).into());
    let kinds = ["-pie", "-shared", "-no-pie"];
    kinds.iter().for_each(|kind| link_in_memory(&files, kind).unwrap());

    let mut state = 0x2545_f491_4f6c_dd1d_u64;
    let mut random = |limit: usize| {
        state ^= state << 13;
        state ^= state >> 7;
        state ^= state << 17;
        (state >> 16) as usize % limit
    };
    let rounds = std::env::var("BRINE_LINKER_ROUNDS").map_or(1500, |n| n.parse().unwrap());
    let mut refused = 0;
    let single = rayon::ThreadPoolBuilder::new().num_threads(1).build().unwrap();
    for _ in 0..rounds {
        let name = names[random(names.len())];
        let original = files.0[name].clone();
        let bytes = files.0.get_mut(name).unwrap();
        for _ in 0..=random(4) {
            let at = random(bytes.len());
            match random(40) {
                0 => bytes.truncate(at + 1),
                1..6 => bytes[at & !7..].iter_mut().take(8).for_each(|byte| *byte = 0xff),
                6..20 => bytes[at & !3] = random(48) as u8,
                _ => bytes[at] = random(256) as u8,
            }
        }
        let kind = kinds[random(kinds.len())];
        refused += usize::from(single.install(|| link_in_memory(&files, kind)).is_err());
        files.0.insert(name, original);
    }
    assert!(refused > rounds / 10 && refused < rounds, "{refused} of {rounds} were refused");
}
