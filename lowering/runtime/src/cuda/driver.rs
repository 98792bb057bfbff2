//! Bindings to the CUDA driver API, which is loaded at the first call.
//!
//! Only `libcuda.so.1` is opened: `libcuda.so` may be the toolkit's link-time stub, in which every call fails.

use crate::device::{Failure, Result};
use std::ffi::{CString, c_char, c_void};
use std::sync::OnceLock;

/// A `CUcontext`, `CUmodule`, `CUfunction` or `CUstream`.
#[derive(Clone, Copy, Default)]
#[repr(transparent)]
pub struct Handle(usize);

pub const CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT: u32 = 16;
pub const CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS: u32 = 88;
pub const CU_POINTER_ATTRIBUTE_IS_MANAGED: u32 = 8;
pub const CU_STREAM_CAPTURE_MODE_RELAXED: u32 = 2;
pub const CU_STREAM_NON_BLOCKING: u32 = 1;
const CU_MEMORYTYPE_DEVICE: u32 = 2;

/// The source's or the destination's fields of `CUDA_MEMCPY3D`.
#[derive(Default)]
#[repr(C)]
pub struct CopyOperand {
    x_y_z_lod: [usize; 4],
    memory_type: u32,
    host: usize,
    device: u64,
    array: usize,
    reserved: usize,
    pitch: usize,
    height: usize,
}

impl CopyOperand {
    pub fn on_device(address: u64, pitch: usize, height: usize) -> Self {
        Self { memory_type: CU_MEMORYTYPE_DEVICE, device: address, pitch, height, ..Self::default() }
    }
}

/// `CUDA_MEMCPY3D`.
#[repr(C)]
pub struct Memcpy3D {
    pub source: CopyOperand,
    pub destination: CopyOperand,
    pub width_bytes: usize,
    pub height: usize,
    pub depth: usize,
}

/// Returns the address of the driver's function `name`.
fn find_function(name: &str) -> Result<usize> {
    static LIBRARY: OnceLock<usize> = OnceLock::new();
    // SAFETY: loading the driver runs only its own initializers.
    let library = *LIBRARY.get_or_init(|| unsafe { libc::dlopen(c"libcuda.so.1".as_ptr(), libc::RTLD_NOW) } as usize);
    if library == 0 {
        return Err(Failure::Unavailable("the CUDA driver (libcuda.so.1) is not installed".into()));
    }
    let symbol = CString::new(name).unwrap_or_default();
    // SAFETY: the library is never closed.
    match unsafe { libc::dlsym(library as *mut c_void, symbol.as_ptr()) } as usize {
        0 => Err(Failure::Unavailable(format!("the CUDA driver lacks {name}: CUDA 12 is required"))),
        address => Ok(address),
    }
}

/// Defines a function for each entry point, with its `CUresult` as a `Result`. Each has the driver API's preconditions.
macro_rules! declare_functions {
    ($(fn $name:ident($($parameter:ident: $ty:ty),*);)*) => {$(
        #[allow(non_snake_case, clippy::too_many_arguments)]
        pub unsafe fn $name($($parameter: $ty),*) -> Result {
            type Function = unsafe extern "C" fn($($ty),*) -> u32;
            const NAME: &str = stringify!($name);
            static ADDRESS: OnceLock<Result<usize>> = OnceLock::new();
            let address = ADDRESS.get_or_init(|| find_function(NAME)).clone()?;
            // SAFETY: `Function` is the signature in cuda.h.
            match unsafe { std::mem::transmute::<usize, Function>(address)($($parameter),*) } {
                0 => Ok(()),
                code => Err(Failure::Unavailable(format!("{NAME} failed with CUDA error {code}"))),
            }
        }
    )*};
}

declare_functions! {
    fn cuInit(flags: u32);
    fn cuDeviceGetCount(count: &mut i32);
    fn cuDeviceGet(device: &mut i32, ordinal: i32);
    fn cuDeviceGetAttribute(value: &mut i32, attribute: u32, device: i32);
    fn cuDevicePrimaryCtxRetain(context: &mut Handle, device: i32);
    fn cuDevicePrimaryCtxGetState(device: i32, flags: &mut u32, is_active: &mut i32);
    fn cuCtxGetId(context: Handle, id: &mut u64);
    fn cuCtxPushCurrent_v2(context: Handle);
    fn cuCtxPopCurrent_v2(context: &mut Handle);
    fn cuThreadExchangeStreamCaptureMode(mode: &mut u32);
    fn cuStreamCreate(stream: &mut Handle, flags: u32);
    fn cuStreamSynchronize(stream: Handle);
    fn cuModuleLoadData(module: &mut Handle, ptx: *const c_char);
    fn cuModuleGetFunction(function: &mut Handle, module: Handle, name: *const c_char);
    fn cuOccupancyMaxActiveBlocksPerMultiprocessor(count: &mut i32, function: Handle, threads: i32, shared: usize);
    fn cuPointerGetAttribute(value: &mut u32, attribute: u32, address: u64);
    fn cuMemGetAddressRange_v2(base: &mut u64, bytes: &mut usize, address: u64);
    fn cuMemAlloc_v2(address: &mut u64, bytes: usize);
    fn cuMemFree_v2(address: u64);
    fn cuMemHostAlloc(address: &mut *mut u8, bytes: usize, flags: u32);
    fn cuMemsetD8Async(address: u64, byte: u8, bytes: usize, stream: Handle);
    fn cuMemcpyHtoDAsync_v2(destination: u64, source: *const u8, bytes: usize, stream: Handle);
    fn cuMemcpyDtoHAsync_v2(destination: *mut u8, source: u64, bytes: usize, stream: Handle);
    fn cuMemcpyDtoDAsync_v2(destination: u64, source: u64, bytes: usize, stream: Handle);
    fn cuMemcpy3DAsync_v2(copy: &Memcpy3D, stream: Handle);
    fn cuLaunchKernel(
        function: Handle, grid_x: u32, grid_y: u32, grid_z: u32, block_x: u32, block_y: u32, block_z: u32,
        shared_bytes: u32, stream: Handle, arguments: *mut *mut c_void, extra: *mut *mut c_void
    );
    fn cuLaunchCooperativeKernel(
        function: Handle, grid_x: u32, grid_y: u32, grid_z: u32, block_x: u32, block_y: u32, block_z: u32,
        shared_bytes: u32, stream: Handle, arguments: *mut *mut c_void
    );
}

/// Returns the value that `call` stores through its output parameter.
pub fn read_output<T: Default>(call: impl FnOnce(&mut T) -> Result) -> Result<T> {
    let mut output = T::default();
    call(&mut output).map(|()| output)
}
