//! The two steps around the compiler. Here a "bitcode" file is the magic number and a list of
//! symbols: `+name` defines, `~name` defines weakly and `?name` uses.

use crate::host::{Disk, TOOLCHAIN, save};
use crate::sandbox::Sandbox;
use brine_linker::*;
use brine_platform::relocation::RelocationKind;
use brine_platform::relocation::x86_64::GOT_LOAD;

fn read_symbols<'a>(file: &InputFile<'a>) -> Result<(usize, Vec<BitcodeSymbol<'a>>)> {
    let words = std::str::from_utf8(&file.bytes[4..]).unwrap().split_whitespace();
    let symbols = words.map(|word| BitcodeSymbol {
        name: &word[1..],
        defined: !word.starts_with('?'),
        weak: word.starts_with('~'),
        visibility: Visibility::Default,
    });
    Ok((file.bytes.len(), symbols.collect()))
}

fn symbol(name: &'static str, value: SymbolValue) -> Symbol<'static> {
    let (binding, visibility) = (Binding::Global, Visibility::Default);
    Symbol { name: name.into(), binding, visibility, kind: SymbolKind::Unknown, value, size: 0 }
}

/// `main` returns `late(counter)`, `exported` is a word of zeros, and `dead` calls `absent`.
fn compile() -> Object<'static> {
    let section = |name: &'static str, kind, contents, relocations| Section {
        name: name.into(),
        kind,
        align: 16,
        contents,
        retain: false,
        relocations,
    };
    let code = |bytes: &'static [u8], relocations| {
        section(".text", SectionKind::Code, Contents::Bytes(bytes.into()), relocations)
    };
    let refer = |offset, kind, symbol| Relocation { offset, kind, symbol, addend: -4 };
    let start = |section| SymbolValue::Section { section, offset: 0 };
    Object {
        parts: Vec::new(),
        group_members: Vec::new(),
        rebases: Vec::new(),
        stack_frames: None,
        name: "crate `demo`".into(),
        sections: vec![
            // mov rdi, [rip + counter@GOTPCREL]; jmp late
            code(
                b"\x48\x8b\x3d\0\0\0\0\xe9\0\0\0\0",
                vec![refer(8, RelocationKind::CALLEE_32, 1), refer(3, GOT_LOAD, 2)],
            ),
            section(".data", SectionKind::Data, Contents::Zeros(4), Vec::new()),
            code(b"\xe9\0\0\0\0", vec![refer(1, RelocationKind::CALLEE_32, 5)]),
        ],
        symbols: vec![
            symbol("main", start(0)),
            symbol("late", SymbolValue::Undefined),
            symbol("counter", SymbolValue::Undefined),
            symbol("exported", start(1)),
            symbol("dead", start(2)),
            symbol("absent", SymbolValue::Undefined),
        ],
    }
}

#[test]
fn bitcode_takes_part_in_resolution_and_is_replaced() {
    let sandbox = Sandbox::new();
    let bitcode =
        |name, symbols: &str| sandbox.write(name, [b"BC\xc0\xde", symbols.as_bytes()].concat());
    bitcode("main.bc", "+main ?helper ?native ?puts ?nowhere ~overridden");
    bitcode("helper.bc", "+helper +exported +dead +only_listed");
    bitcode("unused.bc", "+unused");
    sandbox.write("lib.rmeta", "no object");
    let native = r#"
        int counter = 40;
        extern int exported;
        int overridden;
        __attribute__((constructor)) void native(void) { counter += 2 + exported; }
        __asm__(".pushsection .llvmbc,\"e\"\n.ascii \"embedded\"\n.popsection");"#;
    sandbox.compile("native.c", "", native);
    sandbox.compile("late.c", "", "int printf(); int late(int *n) { return !printf(\"%d\", *n); }");
    sandbox.compile("symbols.s", "", ".globl only_listed");
    sandbox.run("ar rcS libdemo.rlib lib.rmeta unused.bc helper.bc");
    sandbox.run("ar rcS libnative.a native.o late.o");

    let args =
        "%/symbols.o %/libdemo.rlib %/main.bc %/libnative.a -Wl,--gc-sections,-plugin-opt=O3";
    let line = LinkLine::parse(&sandbox.words(args), Dialect::Cc, &Disk).unwrap();
    assert_eq!(line.options().plugin_options, ["O3"]);
    let (link, sizes) = Link::resolve(&line, &TOOLCHAIN, &Disk, None, |files| {
        files.iter().map(read_symbols).collect()
    })
    .unwrap();

    let files = link.bitcode_files();
    let members: Vec<_> = files.iter().map(|file| file.member.as_deref()).collect();
    assert_eq!(members, [Some("helper.bc"), None]);
    assert_eq!(sizes, [files[0].bytes.len(), files[1].bytes.len()]);
    let [embedded] = &link.embedded_bitcode()[..] else { panic!("one object embeds bitcode") };
    assert_eq!(embedded.bitcode, b"embedded");

    for (name, expected) in [
        ("helper", Definition::Bitcode(0)),
        ("main", Definition::Bitcode(1)),
        ("overridden", Definition::Native(embedded.object)),
        ("puts", Definition::Shared),
        ("nowhere", Definition::Undefined),
        ("late", Definition::Undefined),
    ] {
        assert_eq!(link.definition(name), expected, "{name}");
    }
    let mut needed = link.needed_from_bitcode();
    needed.sort_unstable();
    assert_eq!(needed, ["exported", "main"]);

    let mut object = compile();
    save(&link.finish(&object).unwrap(), &sandbox.path("a.out")).unwrap();
    assert_eq!(sandbox.run("%/a.out"), "42");
    assert!(sandbox.run("objdump --disassemble=main a.out").contains("lea "));

    object.sections[2].retain = true;
    let (link, _) = Link::resolve(&line, &TOOLCHAIN, &Disk, None, |files| {
        files.iter().map(read_symbols).collect()
    })
    .unwrap();
    let error = link.finish(&object).err().unwrap().to_string();
    assert!(error.starts_with("undefined symbol `absent`\n  used by `dead` in crate `demo`"));
}
