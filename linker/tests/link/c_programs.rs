//! What C, C++ and assembly ask of a linker.

use crate::sandbox::{Sandbox, has_tool};

/// Compiler flags, and the link flags that go with them.
const OUTPUTS: [(&str, &str); 4] =
    [("-fPIE", "-pie"), ("-fno-PIE", "-no-pie"), ("-fPIE", "-static-pie"), ("-fno-PIE", "-static")];

#[test]
fn constructors_run_by_priority() {
    let sandbox = Sandbox::new();
    let source = r#"
        #include <stdio.h>
        #define SAY(name) static void name(void) { fputs(#name, stdout); }
        #define LIST(name, where, ...) \
            __attribute__((used, aligned(8), section(where))) static void (*name[])(void) = {__VA_ARGS__};
        SAY(a) SAY(b) SAY(c) SAY(d) SAY(e) SAY(f) SAY(z)
        LIST(l1, ".ctors", f, e) LIST(l2, ".init_array.1000", d) LIST(l3, ".ctors.65035", c)
        LIST(l4, ".init_array.200", b) LIST(l5, ".preinit_array", a) LIST(l6, ".fini_array", z)
        int main() { putchar('-'); }"#;
    for (compile, link) in OUTPUTS {
        sandbox.compile("main.c", compile, source);
        assert_eq!(sandbox.link_and_run(&format!("%/main.o {link} -Wl,--gc-sections")), "abcdef-z");
    }
}

#[test]
fn resolvers_choose_one_address() {
    let sandbox = Sandbox::new();
    let source = r#"
        #include <stdio.h>
        static int chosen(void) { return 7; }
        static void *choose(void) { return chosen; }
        int pick(void) __attribute__((ifunc("choose")));
        int (*volatile stored)(void) = pick;
        int main() { printf("%d %d %d", pick(), stored(), stored == pick); }"#;
    for (compile, link) in OUTPUTS {
        sandbox.compile("main.c", compile, source);
        assert_eq!(sandbox.link_and_run(&format!("%/main.o {link}")), "7 7 1", "{link}");
    }
}

#[test]
fn garbage_goes_and_named_sections_stay() {
    let sandbox = Sandbox::new();
    let source = r#"
        #include <stdio.h>
        void absent(void);
        void dead_function(void) { absent(); }
        __attribute__((used, retain)) static int retained_datum = 1;
        __attribute__((section("items"))) int first = 20;
        __attribute__((section("unnamed"))) int dead_datum = 1;
        extern int __start_items[], __stop_items[], __start_none[] __attribute__((weak));
        __attribute__((cold, noinline)) void rare(void) { putchar('!'); }
        int main() {
            int sum = 0;
            for (int *item = __start_items; item < __stop_items; item++) sum += *item;
            printf("%d %d", sum, __start_none == 0);
            rare();
        }"#;
    sandbox.compile("main.c", "-O2 -g -gz -fPIC -ffunction-sections -fdata-sections", source);
    let more = "__attribute__((section(\"items\"))) int second = 22; void late(void) {}";
    sandbox.compile("more.c", "-O2", more);
    let line = "%/main.o %/more.o -Wl,--gc-sections,-u,late";
    assert_eq!(sandbox.link_and_run(line), "42 1!");
    let symbols = sandbox.run("nm -n a.out");
    assert!(symbols.contains("retained_datum") && !symbols.contains("dead_"), "{symbols}");
    assert!(symbols.find(" late").unwrap() < symbols.find(" rare").unwrap(), "{symbols}");

    let address = symbols.lines().find_map(|line| line.strip_suffix(" T rare")).unwrap();
    let lines = sandbox.run(&format!("addr2line -i -e a.out {address}"));
    assert!(lines.contains("main.c:9"), "{lines}");
    let debug = sandbox.readelf("--debug-dump=info a.out");
    let dead = debug.split_once("dead_function").unwrap().1;
    assert!(dead.lines().find(|line| line.contains("low_pc")).unwrap().ends_with(" 0"), "{dead}");

    assert!(sandbox.link_error("%/main.o %/more.o").starts_with("undefined symbol `absent`"));
}

#[test]
fn weak_common_and_merged_symbols() {
    let sandbox = Sandbox::new();
    let main = r#"
        #include <stdio.h>
        __attribute__((weak)) int value = 1;
        __attribute__((weak)) int in_archive(void);
        int tentative __attribute__((aligned(256)));
        const char *text(void);
        int main() {
            const char *volatile own = "the same text";
            void *volatile address = &tentative;
            printf("%d %d %d %d", value, !in_archive, (int)(long)address % 256, own == text());
        }"#;
    let other = "int value = 2; int tentative[9]; char *text() { return \"the same text\"; }";
    sandbox.compile("lazy.c", "", "int in_archive(void) { return 1; }");
    sandbox.run("ar rc liblazy.a lazy.o");
    for (compile, link) in OUTPUTS {
        sandbox.compile("main.c", &format!("-O1 -fcommon {compile}"), main);
        sandbox.compile("other.c", &format!("-O1 -fcommon {compile}"), other);
        let line = format!("%/main.o %/other.o -L% -llazy {link}");
        assert_eq!(sandbox.link_and_run(&line), "2 1 0 1", "{link}");
    }
    assert!(sandbox.run("nm -S a.out").contains("24 B tentative"));
}

#[test]
fn only_the_merged_strings_in_use_are_kept() {
    let sandbox = Sandbox::new();
    let main = r#"
        int puts(const char *);
        __asm__(".section .rodata.str1.1, \"aMS\", @progbits, 1; .string \"unsaid\"; .text");
        int main() { puts("said"); }"#;
    sandbox.compile("main.c", "-O1", main);
    for (option, is_kept) in [("--gc-sections", false), ("--no-gc-sections", true)] {
        assert_eq!(sandbox.link_and_run(&format!("%/main.o -Wl,{option}")), "said\n");
        assert_eq!(sandbox.readelf("-p .rodata a.out").contains("unsaid"), is_kept, "{option}");
    }
}

#[test]
fn archives_of_every_form_in_any_order() {
    let sandbox = Sandbox::new();
    sandbox.compile("main.c", "", "int printf(); int a(); int main() { printf(\"%d\", a()); }");
    sandbox.compile("a.c", "", "int b(); int a() { return b() + 1; }");
    sandbox.compile("b.c", "", "int b() { return 10; }");
    sandbox.compile("rival.c", "", "int b() { return 20; }");
    sandbox.compile(
        "extra.c",
        "",
        "int puts(); __attribute__((constructor)) void x() { puts(\"x\"); }",
    );
    sandbox.run("ar rcS libunindexed.a a.o extra.o");
    sandbox.run("ar rcT libthin.a b.o");
    sandbox.run("ar rc rival.lib rival.o");
    sandbox.write("libscript.so", "\u{feff}/* both */\r\nGROUP(libunindexed.a, -lthin)\r\n");
    assert_eq!(sandbox.link_and_run("-L % -lthin -l:rival.lib -lunindexed %/main.o"), "11");
    assert_eq!(sandbox.link_and_run("%/main.o -L% -Wl,-(,-l:rival.lib,-lscript,-)"), "21");
    let whole = "%/main.o -L% -Wl,--whole-archive -lunindexed -Wl,--no-whole-archive -lthin";
    assert_eq!(sandbox.link_and_run(whole), "x\n11");
    let error = sandbox.link_error("%/main.o %/a.o %/b.o %/rival.o");
    assert!(error.starts_with("`b` is defined twice") && error.contains("rival.o"), "{error}");
}

#[test]
fn wrapped_and_assigned_symbols() {
    let sandbox = Sandbox::new();
    let main = r#"
        #include <stdio.h>
        int base(void), __real_base(void), alias(void);
        extern char number[];
        int __wrap_base(void) { return __real_base() + 1; }
        int main() { printf("%d %d %ld", base(), alias(), (long)number); }"#;
    sandbox.compile("main.c", "-fPIC", main);
    sandbox.compile("base.c", "", "int base(void) { return 5; }");
    let line =
        "%/main.o %/base.o -Wl,--wrap=base,--defsym,alias=base -Xlinker --defsym=number=0x10";
    assert_eq!(sandbox.link_and_run(line), "6 6 16");
}

#[test]
fn zeros_beyond_two_gibibytes_stay_reachable() {
    let sandbox = Sandbox::new();
    sandbox.compile(
        "big.s",
        "",
        ".section big,\"aw\",@nobits\n.zero 0x90000000\n.globl far\nfar: .zero 4",
    );
    sandbox.compile(
        "main.c",
        "-fPIC",
        "extern int far; int *address() { return &far; } int main() {}",
    );
    sandbox.link("%/main.o %/big.o -o %/a.out");
    assert!(sandbox.read("a.out").len() < 1 << 20);
    sandbox.compile("main.c", "-fPIE", "extern int far; int main() { return far; }");
    let error = sandbox.link_error("%/main.o %/big.o");
    assert!(error.contains("`main`") && error.contains("`far`, but"), "{error}");
}

#[test]
fn exceptions_and_inline_functions() {
    if !has_tool("c++") {
        return;
    }
    let sandbox = Sandbox::new();
    let shared = r#"
        extern "C" int printf(const char *, ...);
        struct Failure { virtual int code() const { return 3; } };
        struct Guard { ~Guard() { printf("drop "); } };
        inline int next() { static int count; Guard guard; if (++count > 1) throw Failure(); return count; }
        int other();"#;
    let main =
        "int main() { try { next(); other(); } catch (Failure &f) { printf(\"%d\", f.code()); } }";
    for (compile, link) in OUTPUTS {
        sandbox.compile("main.cc", &format!("-g {compile}"), &format!("{shared}{main}"));
        let other = format!("{shared} int other() {{ return next(); }}");
        sandbox.compile("other.cc", &format!("-g {compile}"), &other);
        let line = format!("%/main.o %/other.o -lstdc++ -lm {link} -Wl,--gc-sections");
        assert_eq!(sandbox.link_and_run(&line), "drop drop 3", "{link}");
    }
}
