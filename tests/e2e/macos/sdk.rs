//! Links for macOS with an SDK and without.

use super::judges::{accept, field, llvm};
use super::{Mac, write_sdk};
use crate::harness::*;

const FRAMEWORK_USER: &str = r#"
#[link(name = "Outer", kind = "framework")]
unsafe extern "C" { fn outer(); fn inlined(); fn elsewhere(); }
#[link(name = "z")]
unsafe extern "C" { fn deflate(); #[link_name = "OBJC_CLASS_$_Zip"] static ZIP: u8; }
fn main() { unsafe { outer(); inlined(); elsewhere(); deflate(); println!("{}", ZIP) } }
"#;

const OUTER: &str = "--- !tapi-tbd
tbd-version: 4
targets: [ x86_64-macos, arm64e-macos ]
install-name: '/System/Library/Frameworks/Outer.framework/Versions/A/Outer'
current-version: 12.5
reexported-libraries:
  - targets: [ x86_64-macos, arm64e-macos ]
    libraries: [ '/usr/lib/libinlined.dylib', '/usr/lib/libelsewhere.A.dylib' ]
exports:
  - targets: [ x86_64-macos, arm64e-macos ]
    symbols: [ '$ld$hide$os10.4$_outer',
               _outer ]
--- !tapi-tbd
tbd-version: 4
targets: [ x86_64-macos, arm64e-macos ]
install-name: '/usr/lib/libinlined.dylib'
exports:
  - targets: [ arm64e-macos ]
    weak-symbols: [ _inlined ]
...
";

const ELSEWHERE: &str = "--- !tapi-tbd-v3
archs: [ x86_64, arm64 ]
platform: macosx
install-name: /usr/lib/libelsewhere.A.dylib
exports:
  - archs: [ x86_64, arm64 ]
    symbols: [ _elsewhere ]
...
";

const ZLIB: &str = r#"{"tapi_tbd_version": 5, "main_library": {
  "target_info": [{"target": "arm64-macos"}, {"target": "x86_64-macos"}],
  "install_names": [{"name": "/usr/lib/libz.1.dylib"}],
  "current_versions": [{"version": "1.2.12"}],
  "exported_symbols": [{"text": {"global": ["_deflate"]}, "data": {"objc_class": ["Zip"]}}]}}"#;

#[test]
fn other_frameworks_resolve_only_with_an_sdk() {
    let [intel, arm] = Mac::all()[..] else { return };
    let project = Project::new(FRAMEWORK_USER);
    arm.brine(&project, "build").fails().says("the framework `Outer` needs a macOS SDK");
    arm.brine(&project, "build").env("SDKROOT", "src").fails().says("`src`, which is no macOS SDK");

    write_sdk(&project);
    let as_saved_on_windows = format!("\u{feff}{}", OUTER.replace('\n', "\r\n"));
    project.write("sdk/System/Library/Frameworks/Outer.framework/Outer.tbd", &as_saved_on_windows);
    project.write("sdk/usr/lib/libelsewhere.A.tbd", ELSEWHERE);
    project.write("sdk/usr/lib/libz.tbd", ZLIB);
    project.write("sdk/SDKSettings.json", r#"{"Version": "14.2"}"#);
    arm.brine(&project, "build").env("SDKROOT", "sdk").succeeds();
    let image = arm.built(&project, "debug/app");
    accept(&image);
    let imports = llvm("nm -u -m", &image);
    let expected = ["_outer", "_inlined", "_elsewhere"].map(|name| (name, "Outer"));
    for (name, library) in expected.into_iter().chain([("_deflate", "libz"), ("_$_Zip", "libz")]) {
        assert!(imports.contains(&format!("{name} (from {library})")), "{name}: {imports}");
    }
    let libraries = llvm("otool -L", &image);
    assert!(libraries.contains("A/Outer (compatibility version 1.0.0, current version 12.5.0)"));
    assert!(
        libraries.contains("libz.1.dylib (compatibility version 1.0.0, current version 1.2.12)")
    );
    assert_eq!(field(&llvm("otool -l", &image), "sdk"), "14.2");

    intel.brine(&project, "build").env("SDKROOT", "sdk").fails().says("undefined symbol `inlined`");
}

#[test]
fn without_an_sdk_the_names_of_the_system_are_still_checked() {
    let Some(&mac) = Mac::all().first() else { return };
    let project = Project::new(
        r#"#[link(name = "iconv")]
        unsafe extern "C" { fn iconv_open(); fn mach_task_is_self(); fn mispelt(); }
        fn main() { unsafe { iconv_open(); mach_task_is_self(); mispelt() } }"#,
    );
    let failed = mac.brine(&project, "build").fails().says("undefined symbol `mispelt`");
    failed.says("SDKROOT").omits("symbol `iconv_open`").omits("symbol `mach_task");
    mac.brine(&project, "build").env("RUSTFLAGS", "-Clink-arg=-Wl,-U,_mispelt").succeeds();
    let imports = llvm("nm -u -m", &mac.built(&project, "debug/app"));
    assert!(imports.contains("_iconv_open (from libiconv)"), "{imports}");
    assert!(imports.contains("_mispelt (dynamically looked up)"), "{imports}");
}

/// As the `-sys` crates do it, the blocks that name the frameworks declare nothing.
const SYSTEM_USER: &str = r#"
#[link(name = "CoreFoundation", kind = "framework")]
#[link(name = "Security", kind = "framework")]
#[link(name = "SystemConfiguration", kind = "framework")]
#[link(name = "IOKit", kind = "framework")]
unsafe extern "C" {}
#[link(name = "CoreServices", kind = "framework")]
unsafe extern "C" {}
unsafe extern "C" {
    fn CFTimeZoneCopySystem();
    static kCFAllocatorDefault: usize;
    fn SecTrustSettingsCopyCertificates();
    fn SCDynamicStoreCopyProxies();
    fn IOServiceMatching();
    fn FSEventStreamCreate();
}
fn main() {
    unsafe {
        CFTimeZoneCopySystem();
        SecTrustSettingsCopyCertificates();
        SCDynamicStoreCopyProxies();
        IOServiceMatching();
        FSEventStreamCreate();
        std::process::exit(kCFAllocatorDefault as i32)
    }
}
"#;

#[test]
fn the_common_frameworks_need_no_sdk() {
    let [intel, arm] = Mac::all()[..] else { return };
    let project = Project::new(SYSTEM_USER);
    for mac in [intel, arm] {
        mac.brine(&project, "build").succeeds();
        let image = mac.built(&project, "debug/app");
        accept(&image);
        let (imports, libraries) = (llvm("nm -u -m", &image), llvm("otool -L", &image));
        for (name, framework) in [
            ("CFTimeZoneCopySystem", "CoreFoundation"),
            ("kCFAllocatorDefault", "CoreFoundation"),
            ("SecTrustSettingsCopyCertificates", "Security"),
            ("SCDynamicStoreCopyProxies", "SystemConfiguration"),
            ("IOServiceMatching", "IOKit"),
            ("FSEventStreamCreate", "CoreServices"),
        ] {
            assert!(imports.contains(&format!("_{name} (from {framework})")), "{name}: {imports}");
            let path =
                format!("/System/Library/Frameworks/{framework}.framework/Versions/A/{framework} ");
            assert!(libraries.contains(&path), "{path}: {libraries}");
        }
        assert!(!imports.contains("dynamically looked up"), "{imports}");
    }

    // CoreServices re-exports CoreFoundation, and dyld follows that.
    let without = |name: &str| SYSTEM_USER.replace(&format!("\"{name}\""), "\"CoreServices\"");
    project.write("src/main.rs", &without("CoreFoundation"));
    arm.brine(&project, "build").succeeds();
    let imports = llvm("nm -u -m", &arm.built(&project, "debug/app"));
    assert!(imports.contains("_CFTimeZoneCopySystem (from CoreServices)"), "{imports}");

    // Neither a misspelt name nor a forgotten framework is left for dyld to find.
    project.write("src/main.rs", &without("IOKit").replace("CopySystem", "CopySistem"));
    let failed = arm.brine(&project, "build").fails().says("SDKROOT");
    failed.says("undefined symbol `CFTimeZoneCopySistem`").says("symbol `IOServiceMatching`");
}
