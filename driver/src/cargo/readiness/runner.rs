//! Chooses how the target's programs are started.

use super::Needs;
use crate::c_library::CLibraryPaths;
use crate::paths::expand;
use crate::{Error, Result};
use brine_platform::System;
use std::path::{Path, PathBuf};

pub enum Runner {
    Native,
    /// The project's `runner`.
    Configured,
    /// The words that start QEMU's user mode.
    Emulator(Vec<String>),
}

impl Needs<'_> {
    pub fn runner(&self, c_library: &CLibraryPaths) -> Result<Runner> {
        let (name, cpu) = (&self.target.name, self.platform.architecture.name());
        // This machine need not be a platform that brine supports.
        let (is_linux, has_cpu) = (cfg!(target_os = "linux"), std::env::consts::ARCH == cpu);
        let (is_native, can_emulate) = match self.platform.system {
            System::Linux(_) => (is_linux && has_cpu, is_linux),
            // A freestanding program may call Linux.
            System::BareMetal => (is_linux && has_cpu, false),
            System::MacOs => (cfg!(target_os = "macos"), false),
        };
        let setting = self.runner_setting();
        let unable = Error::new(format!("this machine cannot run programs for `{name}`"));
        if self.target.runner.is_some() {
            return Ok(Runner::Configured);
        } else if is_native {
            return Ok(Runner::Native);
        } else if !can_emulate {
            return Err(unable.help(format!("{setting} to a command that loads or emulates them")));
        }

        let name = format!("qemu-{cpu}");
        let Some(qemu) = [name.clone(), format!("{name}-static")].into_iter().find(is_installed)
        else {
            return Err(
                unable.help(format!("install `{name}` (Debian's `qemu-user`), or {setting}"))
            );
        };
        let mut words = vec![qemu];
        if let Some(root) = self.loaders_root(c_library)
            && std::env::var_os("QEMU_LD_PREFIX").is_none()
        {
            words.extend(["-L".into(), root.to_string_lossy().into_owned()]);
        }
        Ok(Runner::Emulator(words))
    }

    /// How programs are started, for `doctor`. It is stricter than a build, which may make its own
    /// runner, or a freestanding program that calls Linux.
    pub fn describe_runner(&self, c_library: &CLibraryPaths) -> Result<String> {
        let setting = self.runner_setting();
        match (self.runner(c_library)?, &self.target.runner) {
            (Runner::Native, _) if self.platform.system == System::BareMetal => {
                Err(Error::new("without a runner, programs start as processes of this system")
                    .help(format!("for a kernel, {setting} to a command that boots it")))
            }
            (Runner::Native, _) => Ok("programs run natively".into()),
            (Runner::Configured, Some(program)) if !is_installed(program) => {
                Err(Error::new(format!("the runner `{}` is not installed", program.display()))
                    .help(format!("install it, or {setting} to another command")))
            }
            (Runner::Configured, _) => Ok("programs run with the configured runner".into()),
            (Runner::Emulator(words), _) => Ok(format!("programs run with `{}`", words.join(" "))),
        }
    }

    fn runner_setting(&self) -> String {
        format!("set `target.{}.runner` in `.cargo/config.toml`", self.target.name)
    }

    /// The folder that stands for `/` in the path of the dynamic loader.
    fn loaders_root(&self, c_library: &CLibraryPaths) -> Option<PathBuf> {
        let loader =
            format!("lib*/ld-linux-{}*.so.*", self.platform.architecture.name().replace('_', "-"));
        let libraries = c_library.folder_with("Scrt1.o")?.canonicalize().ok()?;
        let mut roots = c_library.sysroot.as_deref().into_iter().chain(libraries.ancestors());
        roots.find(|root| !expand(root, &loader).is_empty()).map(Path::to_owned)
    }
}

/// `program` is a name on the `PATH`, or an absolute path.
fn is_installed(program: &impl AsRef<Path>) -> bool {
    let path = std::env::var_os("PATH").unwrap_or_default();
    std::env::split_paths(&path).any(|folder| folder.join(program).is_file())
}
