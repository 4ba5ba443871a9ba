//! The two steps of a link.
#![allow(unused)]
use crate::*;

/// A symbol that a bitcode file defines or uses. Internal ones are left out.
#[derive(Clone, Copy, Debug)]
pub struct BitcodeSymbol<'a> {
    pub name: &'a str,
    pub defined: bool,
    pub weak: bool,
    pub visibility: Visibility,
}
/// A loaded native object.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct NativeId(u32);
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Definition {
    /// An index into [`Link::bitcode_files`].
    Bitcode(usize),
    Native(NativeId),
    Shared,
    /// `--defsym`. Symbols such as `__start_NAME` count as undefined until [`Link::finish`].
    Linker,
    Undefined,
}
#[derive(Clone, Debug)]
pub struct EmbeddedBitcode<'a> {
    pub object: NativeId,
    pub file: InputFile<'a>,
    pub bitcode: &'a [u8],
}
/// What replaces the bitcode files.
pub enum Compiled<'a> {
    Object(Object<'a>),
    Elf { name: String, bytes: Vec<u8> },
}
pub struct Link<'a>(&'a [InputFile<'a>]);
pub struct Image<'a>(&'a ());
impl<'a> Link<'a> {
    /// `read_bitcode` is called from several threads. The second result holds what it returned
    /// for each of [`Link::bitcode_files`].
    pub fn resolve<T: Send>(
        line: &'a LinkLine,
        toolchain: &Toolchain,
        files: &'a dyn Files,
        read_bitcode: impl Fn(&InputFile<'a>) -> Result<(T, Vec<BitcodeSymbol<'a>>)> + Sync,
    ) -> Result<(Self, Vec<T>)> {
        Err(Error::new("inputs cannot be loaded yet"))
    }
    pub fn bitcode_files(&self) -> &[InputFile<'a>] {
        self.0
    }
    pub fn embedded_bitcode(&self) -> Vec<EmbeddedBitcode<'a>> {
        Vec::new()
    }
    pub fn definition(&self, name: &str) -> Definition {
        Definition::Undefined
    }
    /// The symbols that a native object defines, local ones included, for [`Place::InNative`].
    pub fn native_definitions(&self, object: NativeId) -> Vec<&'a str> {
        Vec::new()
    }
    /// Names whose winning definition is in bitcode and that something else needs.
    pub fn needed_from_bitcode(&self) -> Vec<&'a str> {
        Vec::new()
    }
    pub fn finish(self, compiled: &'a [Compiled<'a>]) -> Result<Image<'a>> {
        Err(Error::new("images cannot be written yet"))
    }
}
impl Image<'_> {
    pub fn size(&self) -> usize {
        0
    }
    /// `buffer` holds [`Image::size`] zero bytes.
    pub fn write(&self, buffer: &mut [u8]) -> Result<()> {
        Ok(())
    }
}
