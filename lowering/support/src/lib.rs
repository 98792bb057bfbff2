//! The run-time support of CPU nests, which is linked as LLVM IR into each object that uses it.
//!
//! The build script of `hedra-llvm-ir` compiles this crate on its own. It must have no dependency and no path that
//! panics, and may refer only to symbols of the C library. It runs on x86-64 Linux.

#![cfg_attr(not(test), no_std)]
#![cfg(all(target_arch = "x86_64", target_os = "linux"))]

mod cgroup;
mod cpu;
mod limits;
mod linux;
mod openmp;
mod policy;
mod pool;
mod region;
mod selection;
mod thread;
