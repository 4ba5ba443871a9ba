//! Damaged arguments, scripts and files are linked or refused, and never cause a panic.

use crate::sandbox::{Sandbox, has_tool};
use crate::scripts;
use brine_generator::fuzz::{Form, fuzz};
use brine_linker::{Dialect, Error, Files, Image, Link, LinkLine, Object, Result, Toolchain};
use std::collections::BTreeMap;
use std::io;
use std::path::Path;

const MAIN: &str = r#"
    __thread int local = 1;
    extern int datum;
    int common, member(const char *), imported(void), (*pointer)(void) = imported;
    static void cleanup(int *n) { imported(); }
    int first(void) { int n __attribute__((cleanup(cleanup))); return member("text") + local + common + datum; }"#;
const MEMBER: &str =
    "int member() { return 1; } void _Unwind_Resume() {} void __gcc_personality_v0() {}";

const SCRIPTS: &[(&str, &str)] = &[
    ("versions", "/* a */ V1 { global: fir*; \"imported\"; dat[a-z]?; local: *; };\nV2 { } V1;\n"),
    ("inputs", "OUTPUT_FORMAT(elf64-x86-64)\nGROUP(lib.a AS_NEEDED(lib.so)) # b\nINPUT(lib.a)\n"),
    ("exports", "{ first; extern \"C\" { poin*; }; };\n"),
];

const ARGUMENTS: &[&str] = &[
    "-m64 main.o -Wl,--as-needed -Wl,-Bstatic lib.a -Wl,-Bdynamic lib.so -L . -fuse-ld=lld \
     -Wl,--eh-frame-hdr -Wl,-z,noexecstack -Wl,-plugin-opt=O3 -o 'an output' -Wl,--gc-sections \
     -pie -Wl,-z,relro,-z,now -Wl,-O1 -Wl,--strip-debug -nostdlib -Xlinker --entry=first",
    "-flavor gnu -shared main.o --whole-archive lib.a --no-whole-archive @more -soname a.so \
     --version-script=versions --wrap=absent --defsym=a=0x10 --defsym=b=first -u member \
     --build-id=0x1234 -z stack-size=4096 -z max-page-size=0x1000 --hash-style=both -rpath /a",
    "-flavor gnu -no-pie -e first --image-base=0x200000 main.o --start-group inputs --end-group \
     --dynamic-list exports --dynamic-linker /ld.so --exclude-libs ALL --build-id=sha1",
];

const KINDS: [&str; 5] = [
    "-pie",
    "-shared",
    "-no-pie",
    "-pie -q -z pack-relative-relocs",
    "-shared --compress-debug-sections=zlib",
];

#[test]
fn fuzz_arguments() {
    let mut files = Memory::new();
    fuzz(Form::Text, ARGUMENTS, 500, |_, line| files.link_with("line", line, "@line"));
}

#[test]
fn fuzz_scripts() {
    let mut files = Memory::new();
    let samples: Vec<_> = SCRIPTS.iter().map(|script| script.1).collect();
    fuzz(Form::Text, &samples, 500, |sample, script| {
        files.link_with(SCRIPTS[sample].0, script, &line_of("-shared"))
    });
}

#[test]
fn fuzz_layouts() {
    let Some(sandbox) = scripts::prepared() else { return };
    let mut files =
        Memory::of(["program.o", "lib.a", "memory.x"].map(|name| (name, sandbox.read(name))));
    files.0.insert("script", sandbox.read("orphans.ld"));
    let samples: Vec<_> = scripts::names().iter().map(|name| sandbox.read(name)).collect();
    let options = [
        "--gc-sections",
        "--fix-cortex-a53-843419",
        "--oformat=ihex",
        "-pie",
        "--nmagic",
        "--emit-relocs",
        "-pie -z pack-relative-relocs",
        "--compress-sections=*=zlib",
        "--enable-non-contiguous-regions",
    ];
    let mut options = options.into_iter().cycle();
    fuzz(Form::Text, &samples, 400, |sample, script| {
        let option =
            if script == samples[sample] { "--gc-sections" } else { options.next().unwrap() };
        files.link_with(
            "script",
            script,
            &format!("-flavor gnu program.o lib.a -T script -M --print-memory-usage {option}"),
        )
    });
}

#[test]
fn fuzz_objects() {
    let mut files = Memory::new();
    let names = ["main.o", "main.o", "lib.a", "lib.so"];
    let mut kinds = KINDS.into_iter().cycle();
    fuzz(Form::Bytes, &names.map(|name| files.0[name].clone()), 1000, |sample, bytes| {
        files.link_with(names[sample], bytes, &line_of(kinds.next().unwrap()))
    });
}

#[test]
fn fuzz_arm_objects() {
    if !has_tool("llvm-mc-22") {
        return;
    }
    let sandbox = Sandbox::new();
    let source = ".syntax unified; .thumb; .globl _start; .weak absent; .type _start, %function
        _start: .fnstart; .personality arm; bl arm; b.w arm; beq.w absent; ldr.w r0, _start
        movw r0, :lower16:(datum - .); .word datum(got_prel), local(gottpoff); .handlerdata; .fnend
        .section .far, \"ax\"; .arm; .type arm, %function
        arm: .fnstart; b _start; bl _start; adr r0, arm; .cantunwind; .fnend
        .data; datum: .word _start + 4; .section .tdata, \"awT\"; local: .word 1";
    sandbox.write("main.s", source);
    sandbox
        .run("llvm-mc-22 -triple=armv7a --arm-add-build-attributes -filetype=obj main.s -o main.o");
    let mut files = Memory::of([("main.o", sandbox.read("main.o"))]);
    let kinds = ["-pie -q", "--section-start=.far=0x20000000 -M", "--gc-sections --oformat=ihex"];
    let mut kinds = kinds.into_iter().cycle();
    fuzz(Form::Bytes, &[sandbox.read("main.o")], 500, |_, bytes| {
        files.link_with("main.o", bytes, &format!("-flavor gnu main.o {}", kinds.next().unwrap()))
    });
}

fn line_of(kind: &str) -> String {
    let scripts = "inputs --version-script=versions --dynamic-list=exports";
    format!("-flavor gnu {kind} --entry=first main.o {scripts} --gc-sections -M --cref")
}

struct Memory(BTreeMap<&'static str, Vec<u8>>, rayon::ThreadPool);

impl Memory {
    fn new() -> Self {
        let sandbox = Sandbox::new();
        sandbox.compile("main.c", "-O1 -g -fPIC -fcommon -fexceptions -ffunction-sections", MAIN);
        sandbox.compile("member.c", "-g -gz", MEMBER);
        sandbox.compile("shared.c", "-fPIC", "int datum; int imported() { return 2; }");
        sandbox.write("map", "V1 { imported; datum; };");
        sandbox.run("ar rc lib.a member.o");
        sandbox.run(
            "cc -shared -nostdlib -s shared.o -o lib.so \
             -Wl,--version-script=map,-z,noseparate-code,-z,norelro",
        );
        let objects = ["main.o", "lib.a", "lib.so"].map(|name| (name, sandbox.read(name)));
        let texts = SCRIPTS.iter().copied().chain([("more", "lib.so"), ("line", ARGUMENTS[0])]);
        Self::of(texts.map(|(name, text)| (name, text.into())).chain(objects))
    }

    fn of(files: impl IntoIterator<Item = (&'static str, Vec<u8>)>) -> Self {
        Self(
            files.into_iter().collect(),
            rayon::ThreadPoolBuilder::new().num_threads(1).build().unwrap(),
        )
    }

    /// Whether the line links while the file `name` holds these bytes.
    fn link_with(&mut self, name: &'static str, bytes: &[u8], line: &str) -> bool {
        let original = self.0.insert(name, bytes.to_vec()).unwrap();
        let outcome = self.1.install(|| self.link(line));
        if let Err(error) = &outcome {
            assert_ne!(bytes, original, "{error}");
        }
        self.0.insert(name, original);
        outcome.is_ok()
    }

    fn link(&self, line: &str) -> Result<()> {
        let args: Vec<_> = line.split(' ').map(Into::into).collect();
        let line = LinkLine::parse(&args, Dialect::Cc, self)?;
        let no_bitcode = |files: &[_]| files.iter().map(|_| Err(Error::new("bitcode"))).collect();
        let (link, _) = Link::resolve::<()>(&line, &Toolchain::default(), self, None, no_bitcode)?;
        let nothing = Object::default();
        let Image::Elf(image) = link.finish(&nothing)? else { return Ok(()) };
        if image.size() > 1 << 24 {
            return Err(Error::new("too large for a test"));
        }
        drop(image.reports());
        image.to_bytes().map(drop)
    }
}

impl Files for Memory {
    fn exists(&self, path: &Path) -> bool {
        self.map(path).is_ok()
    }

    fn map(&self, path: &Path) -> io::Result<&[u8]> {
        let bytes = path.to_str().and_then(|name| self.0.get(name));
        bytes.map(Vec::as_slice).ok_or(io::ErrorKind::NotFound.into())
    }
}
