//! Making shared libraries and using them.

use crate::sandbox::Sandbox;

#[test]
fn thread_locals_in_every_model() {
    let sandbox = Sandbox::new();
    let library = r#"
        __thread int exported = 100;
        static __thread int small = 1, zero __attribute__((aligned(128)));
        int NAME(void) { zero += ++small; return zero + (long)&zero % 128; }"#;
    let main = r#"
        #include <pthread.h>
        #include <stdio.h>
        extern __thread int exported, own;
        int in_library(void), in_program(void);
        void *work(void *unused) {
            printf("%d %d %d %d;", ++exported, ++own, in_library(), in_program());
            return 0;
        }
        int main() { pthread_t t; work(0); pthread_create(&t, 0, work, 0); pthread_join(t, 0); work(0); }"#;
    let models =
        ["", "-fno-plt", "-O2", "-O2 -fno-plt", "-O2 -mtls-dialect=gnu2", "-O2 -mcmodel=large"];
    for model in models.into_iter().chain(["-O2 -ftls-model=initial-exec"]) {
        let flags = format!("-fPIC {model}");
        sandbox.compile("library.c", &format!("{flags} -DNAME=in_library"), library);
        sandbox.compile("own.c", &format!("{flags} -DNAME=in_program -Dexported=own"), library);
        sandbox.compile("main.c", &flags, main);
        sandbox.link("-shared %/library.o -o %/libtls.so");
        let output = sandbox.link_and_run("%/main.o %/own.o -L% -ltls -pthread -Wl,-rpath,$ORIGIN");
        assert_eq!(output, "101 101 2 2;101 101 2 2;102 102 5 5;", "{model}");
        if !model.contains("large") {
            assert!(!sandbox.run("objdump -d a.out").contains("__tls_get_addr"), "{model}");
        }
    }
}

#[test]
fn the_program_and_its_libraries_agree_on_addresses() {
    let sandbox = Sandbox::new();
    let library = r#"
        int datum = 5;
        int callback(void);
        int function(void) { return callback() + datum; }
        void *address(void) { return function; }"#;
    let main = r#"
        #include <stdio.h>
        #include <stdlib.h>
        extern int datum;
        extern char **environ;
        int function(void);
        void *address(void);
        int callback(void) { return 30; }
        int main() {
            datum += 7;
            clearenv();
            setenv("A", "b", 1);
            printf("%d %d %s", function(), address() == (void *)function, environ[0]);
        }"#;
    sandbox.compile("library.c", "-fPIC", library);
    sandbox.run("cc -shared library.o -o libother.so");
    for (compile, link) in [("-fPIE", "-pie"), ("-fno-PIE", "-no-pie -Wl,--hash-style=both")] {
        sandbox.compile("main.c", compile, main);
        let line = format!("%/main.o %/libother.so {link} -Wl,--gc-sections");
        assert_eq!(sandbox.link_and_run(&line), "42 1 A=b");
        assert!(sandbox.readelf("-r a.out").contains("R_X86_64_COPY"));
    }
    let error = sandbox.link_error("%/main.o %/libother.so -pie");
    assert!(error.contains("`main`") && error.contains("-fPIC"), "{error}");
}

#[test]
fn versions_are_defined_and_needed() {
    let sandbox = Sandbox::new();
    let functions = (0..40).map(|n| format!("int f{n}(void) {{ return {n}; }}\n"));
    let source = functions.collect::<String>() + "int internal(void) { return 0; }";
    sandbox.compile("library.c", "-fPIC", &source);
    sandbox.write("map", "V1 { global: f?; local: *; };\r\nV2 { f??; } V1;\r\n");
    sandbox.link("-shared %/library.o -Wl,--version-script=%/map,-soname,libv.so -o %/libv.so");
    let exports = sandbox.readelf("--dyn-syms -V libv.so");
    assert!(exports.contains("f3@@V1") && exports.contains("f39@@V2"), "{exports}");
    assert!(!exports.contains("internal"));

    let calls: String = (0..40).map(|n| format!("int f{n}(void); sum += f{n}();")).collect();
    let main = format!(
        "#include <stdio.h>\n#include <string.h>\n__asm__(\".symver memcpy,memcpy@GLIBC_2.2.5\");
        int main() {{ int sum = 0, copy; {calls} memcpy(&copy, &sum, 4); printf(\"%d\", copy); }}"
    );
    sandbox.compile("main.c", "-fno-builtin", &main);
    let line = "%/main.o -L% -Wl,-rpath=% -Wl,--as-needed -lv -lm -Wl,--no-as-needed -lresolv";
    assert_eq!(sandbox.link_and_run(line), "780");
    let report = sandbox.readelf("--dyn-syms -d a.out");
    for expected in ["f39@V2", "memcpy@GLIBC_2.2.5", "[libv.so]", "[libresolv.so"] {
        assert!(report.contains(expected), "{expected}: {report}");
    }
    assert!(!report.contains("libm.so"));

    // The system linker accepts the library too.
    sandbox.run("cc main.o -L. -lv -Wl,-rpath=% -o judged");
    assert_eq!(sandbox.run("%/judged"), "780");

    sandbox.write("map", "{ global: absent; };");
    let line = "-shared %/library.o -Wl,--version-script=%/map,--no-undefined-version";
    assert!(sandbox.link_error(line).contains("exports `absent`"));
}

#[test]
fn options_choose_what_is_exported_and_what_may_be_missing() {
    let sandbox = Sandbox::new();
    sandbox.compile("main.c", "-fPIC", "void member(); void one() {} int main() { member(); }");
    sandbox.compile("member.c", "-fPIC", "void member() {}");
    sandbox.run("ar rc libmember.a member.o");
    sandbox.write("list", "{ o*; };");
    let exports = |options: &str| {
        sandbox.link(&format!("%/main.o %/libmember.a -o %/out {options}"));
        let names = sandbox.run("nm -D --defined-only --format=just-symbols out");
        ["member", "one"].map(|name| names.lines().any(|line| line == name))
    };
    assert_eq!(exports(""), [false, false]);
    assert_eq!(exports("-rdynamic"), [true, true]);
    assert_eq!(exports("-Wl,--dynamic-list=%/list"), [false, true]);
    assert_eq!(exports("-Wl,--export-dynamic-symbol=member"), [true, false]);
    assert_eq!(exports("-shared -Wl,--exclude-libs,ALL"), [false, true]);

    sandbox.link("-shared %/main.o -o %/out");
    assert!(sandbox.link_error("-shared %/main.o -Wl,-z,defs").contains("`member`"));
}
