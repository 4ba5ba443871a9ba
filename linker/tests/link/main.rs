//! Links what rustc and cc produce, and judges the images with readelf and by running them.
#![cfg(all(target_os = "linux", target_arch = "x86_64", target_env = "gnu"))]

mod aarch64;
mod arm;
mod bad_input;
mod c_programs;
mod compiled_objects;
mod fuzz;
mod host;
mod libraries;
mod mixes;
mod option_lists;
mod options;
mod riscv;
mod rust_programs;
mod sandbox;
mod scripts;
