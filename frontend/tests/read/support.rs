//! Running rustc, and a program that consists of one module.

use std::io::Write;
use std::process::{Command, Stdio};

use brine_frontend::{Context, GlobalKind, Module, Result};
use brine_middle::ir::{Data, Features, Graph, OptLevel, SymbolId, Type};
use brine_middle::{
    Capabilities, Costs, FloatOperations, FloatSupport, IntegerOperations, Registers,
    RequiredAlignment, Target, VendorIntrinsic,
};

pub const GLOBALS: &str = include_str!("sources/globals.rs");
pub const FUNCTIONS: &str = include_str!("sources/functions.rs");

/// Compiles a library as the driver has rustc do it.
pub fn bitcode(source: &str, flags: &[&str]) -> Vec<u8> {
    let folder = tempfile::tempdir().unwrap();
    let output = folder.path().join("source.o");
    let mut rustc = Command::new("rustc")
        .args(["-", "--edition=2024", "--crate-type=lib", "--emit=obj", "-Ccodegen-units=1"])
        .args(["-Clinker-plugin-lto", "-Cno-prepopulate-passes", "-o"])
        .arg(&output)
        .args(flags)
        .stdin(Stdio::piped())
        .spawn()
        .unwrap();
    rustc.stdin.take().unwrap().write_all(source.as_bytes()).unwrap();
    assert!(rustc.wait().unwrap().success());
    std::fs::read(output).unwrap()
}

/// A 64-bit target whose only intrinsics are those that the standard library uses.
struct PlainTarget;

impl Target for PlainTarget {
    fn word(&self) -> Type {
        Type::I64
    }

    fn features(&self, _: &str, _: &str) -> std::result::Result<Features, String> {
        Ok(Features::default())
    }

    fn vendor_intrinsic(&self, name: &str) -> Option<VendorIntrinsic> {
        let is_known =
            matches!(name, "llvm.x86.sse2.pause" | "llvm.x86.xgetbv" | "llvm.aarch64.isb");
        is_known.then_some(VendorIntrinsic { id: 0, pure: false })
    }

    fn capabilities(&self, _: Features) -> Capabilities {
        let (floats, vector_bytes) = (FloatSupport::Computed, 16);
        Capabilities {
            registers: Registers { word: Type::I64, f32: floats, f64: floats, vector_bytes },
            integer: IntegerOperations::ALL,
            f32: FloatOperations::ALL,
            f64: FloatOperations::ALL,
            alignment: RequiredAlignment::NONE,
            costs: Costs {
                argument_registers: 6,
                result_registers: 3,
                max_index_scale: 8,
                branch: 6,
                speculates: true,
                select: 2,
            },
        }
    }
}

/// A module whose symbols are numbered like its globals.
pub struct Program<'a> {
    pub module: Module<'a>,
    symbols: Vec<SymbolId>,
}

impl<'a> Program<'a> {
    pub fn new(bytes: &'a [u8]) -> Result<Self> {
        let module = Module::parse(bytes)?;
        Ok(Program { symbols: (0..module.globals().len()).map(SymbolId::new).collect(), module })
    }

    fn context(&self) -> Context<'_> {
        Context {
            symbols: &self.symbols,
            target: &PlainTarget,
            opt_level: OptLevel::O3,
            describes: true,
            peepholes: true,
        }
    }

    /// The first global whose name contains `part`.
    pub fn index(&self, part: &str) -> usize {
        self.module.globals().iter().position(|global| global.name.contains(part)).expect(part)
    }

    pub fn function(&self, name: &str) -> Result<Graph> {
        let index =
            self.module.globals().iter().position(|global| global.name == name).expect(name);
        self.module.read_function(index, &self.context())
    }

    pub fn data(&self, name: &str) -> Data {
        self.module.read_data(self.index(name), &self.context()).unwrap()
    }

    /// Reads and describes every definition, and returns the functions.
    pub fn read_all(&self) -> Result<Vec<Graph>> {
        let mut graphs = Vec::new();
        self.module.flag("PIC Level")?;
        for (index, global) in self.module.globals().iter().enumerate() {
            match global.kind {
                _ if !global.is_defined || global.is_intrinsic() => {}
                GlobalKind::Function => {
                    graphs.push(self.module.read_function(index, &self.context())?)
                }
                GlobalKind::Variable => {
                    self.module.read_data(index, &self.context())?;
                    self.module.describe_data(index)?;
                }
                GlobalKind::Alias { .. } => {}
            }
        }
        for graph in &graphs {
            assert_eq!(brine_middle::verify(graph), Ok(()));
        }
        Ok(graphs)
    }
}
