//! What stands in for an SDK: text stubs for the system's commonest libraries and frameworks.
//!
//! A stub gives what an SDK's would, for fewer names: the path by which dyld finds the library, and
//! which symbols are its own. The image is then bound as it would be with an SDK, and any other
//! name is undefined when the program is linked.
//!
//! Nothing is guessed, because a wrong guess would show only at launch, on another machine. A link
//! line does not say which framework a symbol was declared for, and dyld seeks an import only in
//! the library that it names and in what that re-exports (`Loader::resolveSymbol`). A flat look-up
//! would need no list, but would accept any misspelt name, and take a symbol from whichever loaded
//! image has it first. Nor does a framework's name give its path: Foundation is in `Versions/C`.

use crate::InputFile;

pub struct Stub {
    /// What follows `-l` or `-framework`.
    pub name: &'static str,
    text: &'static str,
}

pub const LIBRARIES: &[Stub] = &[
    Stub { name: "System", text: include_str!("built_in/libSystem.tbd") },
    Stub { name: "iconv", text: include_str!("built_in/libiconv.tbd") },
];

pub const FRAMEWORKS: &[Stub] = &[
    Stub { name: "CoreFoundation", text: include_str!("built_in/CoreFoundation.tbd") },
    Stub { name: "CoreServices", text: include_str!("built_in/CoreServices.tbd") },
    Stub { name: "IOKit", text: include_str!("built_in/IOKit.tbd") },
    Stub { name: "Security", text: include_str!("built_in/Security.tbd") },
    Stub { name: "SystemConfiguration", text: include_str!("built_in/SystemConfiguration.tbd") },
];

/// `file_name` is what messages call it.
pub fn find(stubs: &[Stub], name: &str, file_name: &str) -> Option<InputFile<'static>> {
    let stub = stubs.iter().find(|stub| stub.name == name)?;
    Some(InputFile { path: file_name.into(), member: None, bytes: stub.text.as_bytes() })
}
