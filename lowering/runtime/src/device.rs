//! What a run needs from a device.

use crate::rows::Rows;
use crate::transfer::Chunk;
use std::ffi::{CStr, c_char, c_void};

/// A kernel's description: a constant in the user's program, laid out by the nvvm lowering.
#[repr(C)]
pub struct Kernel {
    pub name: *const c_char,
    /// The PTX of the module that holds it.
    pub ptx: *const c_char,
    /// One thread of the kernel as host code, in a program built for `sim`.
    pub simulated: Option<unsafe extern "C" fn(*mut *mut c_void)>,
    pub shared_bytes: u64,
    pub barriers: u64,
    /// Not 0 if its blocks wait for each other. They lie on x, and stride, so the device may run fewer of them.
    pub resident: u64,
}

impl Kernel {
    pub fn is_resident(&self) -> bool {
        self.resident != 0
    }

    pub fn name(&self) -> std::borrow::Cow<'_, str> {
        // SAFETY: the compiler wrote a terminated constant.
        unsafe { CStr::from_ptr(self.name) }.to_string_lossy()
    }
}

pub struct Launch<'a> {
    pub kernel: &'a Kernel,
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub arguments: *mut *mut c_void,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Failure {
    /// The device cannot do the work, so the CPU does.
    Unavailable(String),
    /// The simulator caught the generated code doing what a GPU forbids. The program stops.
    Violation(String),
}

pub type Result<T = ()> = std::result::Result<T, Failure>;

/// A device, open for one run on one thread. Work happens in the order of the calls. No size is zero.
pub trait Device {
    fn alloc(&mut self, bytes: usize) -> Result<u64>;
    /// # Safety
    /// Whatever kernels access of those bytes must stay valid for the run.
    unsafe fn share(&mut self, start: *mut u8, bytes: usize) -> Result<u64>;
    fn free(&mut self, address: u64) -> Result;
    fn memset(&mut self, address: u64, byte: u8, bytes: usize) -> Result;
    /// # Safety
    /// The chunks' pieces must be readable.
    unsafe fn upload(&mut self, chunks: &[Chunk]) -> Result;
    /// # Safety
    /// The chunks' pieces must be writable.
    unsafe fn download(&mut self, chunks: &[Chunk]) -> Result;
    /// From one allocation to another.
    fn copy(&mut self, rows: &Rows) -> Result;
    /// Loads a kernel before its first launch. Returns false if `savings_ns` does not amortize that.
    fn load_if_profitable(&mut self, _: &Launch, _savings_ns: i64) -> Result<bool> {
        Ok(true)
    }
    /// # Safety
    /// The arguments must be those that the kernel takes.
    unsafe fn launch(&mut self, launch: &Launch) -> Result;
    /// Waits for all work, and reports a kernel that failed after its launch returned.
    fn synchronize(&mut self) -> Result;
}
