//! A call of the linker, as one process hands it to another.

use crate::os;
use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::io::{Read, Write};
use std::net::Shutdown;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::UnixStream;
use std::path::PathBuf;

pub struct Call {
    pub folder: PathBuf,
    pub variables: BTreeMap<OsString, OsString>,
    pub args: Vec<OsString>,
}

impl Call {
    /// With this process's folder and variables.
    pub fn own(args: &[OsString]) -> Option<Self> {
        let (folder, variables) = (std::env::current_dir().ok()?, std::env::vars_os().collect());
        Some(Self { folder, variables, args: args.into() })
    }

    /// Sends it together with this process's standard streams. Zeros part the words: the folder, each
    /// variable's name and value, an empty name, and the arguments.
    pub fn send(self, mut stream: &UnixStream) -> Option<()> {
        let mut words = vec![self.folder.into_os_string()];
        words.extend(self.variables.into_iter().flat_map(|(name, value)| [name, value]));
        words.push(OsString::new());
        words.extend(self.args);
        os::lend_standard_streams(stream)?;
        stream.write_all(words.join(OsStr::new("\0")).as_bytes()).ok()?;
        stream.shutdown(Shutdown::Write).ok()
    }

    /// The sender's standard streams become this process's.
    pub fn receive(mut stream: &UnixStream) -> Option<Self> {
        let mut bytes = Vec::new();
        os::adopt_standard_streams(stream)?;
        stream.read_to_end(&mut bytes).ok()?;
        let mut words = bytes.split(|&byte| byte == 0).map(|it| OsStr::from_bytes(it).to_owned());
        let folder = words.next()?.into();
        let variable = || Some((words.next().filter(|name| !name.is_empty())?, words.next()?));
        let variables = std::iter::from_fn(variable).collect();
        Some(Self { folder, variables, args: words.collect() })
    }

    /// Gives this process the folder and the variables. It must have started no thread yet.
    pub fn enter(&self) -> Option<()> {
        os::replace_environment(self.variables.iter().map(|(name, value)| (&**name, &**value)));
        std::env::set_current_dir(&self.folder).ok()
    }
}
