//! The [`Device`] for CUDA. Each driver call here takes handles of the current context, and addresses from the caller.

mod context;
mod copy;
mod driver;
mod module;
mod pool;

pub use context::is_forked_child;

use crate::device::{Device, Failure, Launch, Result};
use crate::rows::Rows;
use crate::transfer::Chunk;
use context::{Context, ContextGuard};
use driver::*;
use std::ptr::null_mut;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

/// Keeps the device's primary context current on this thread, above the caller's.
pub struct Cuda {
    context: Arc<Context>,
    _guard: ContextGuard,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Cuda {
    pub fn open() -> Result<Self> {
        let context = Context::get_primary()?;
        context.modules.invalidate_stale_addresses();
        Ok(Self { _guard: context.make_current()?, context })
    }
}

impl Device for Cuda {
    fn alloc(&mut self, bytes: usize) -> Result<u64> {
        self.context.pool.allocate(bytes)
    }

    unsafe fn share(&mut self, start: *mut u8, bytes: usize) -> Result<u64> {
        let address = start.expose_provenance() as u64;
        // The call fails for a pointer that the driver did not allocate.
        let is_managed =
            read_output(|value| unsafe { cuPointerGetAttribute(value, CU_POINTER_ATTRIBUTE_IS_MANAGED, address) });
        if is_managed.is_ok_and(|value| value != 0) {
            let (mut base, mut size) = (0, 0);
            unsafe { cuMemGetAddressRange_v2(&mut base, &mut size, address) }?;
            if address + bytes as u64 <= base + size as u64 {
                return Ok(address);
            }
        }
        match self.context.get_device_attribute(CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS)? {
            0 => Err(Failure::Unavailable("an array is in pageable memory, which this GPU cannot access".into())),
            _ => Ok(address),
        }
    }

    fn free(&mut self, address: u64) -> Result {
        self.context.pool.release(address)
    }

    fn memset(&mut self, address: u64, byte: u8, bytes: usize) -> Result {
        unsafe { cuMemsetD8Async(address, byte, bytes, self.context.stream) }
    }

    unsafe fn upload(&mut self, chunks: &[Chunk]) -> Result {
        let context = &*self.context;
        copy::transfer_chunks(context, chunks, |chunk, buffer| unsafe {
            chunk.gather(buffer);
            cuMemcpyHtoDAsync_v2(chunk.device(), buffer, chunk.bytes(), context.stream)?;
            context.synchronize()
        })
    }

    unsafe fn download(&mut self, chunks: &[Chunk]) -> Result {
        let context = &*self.context;
        copy::transfer_chunks(context, chunks, |chunk, buffer| unsafe {
            cuMemcpyDtoHAsync_v2(buffer, chunk.device(), chunk.bytes(), context.stream)?;
            context.synchronize().map(|()| chunk.scatter(buffer))
        })
    }

    fn copy(&mut self, &Rows { starts, pitches, bytes, count, .. }: &Rows) -> Result {
        if count == 1 {
            return unsafe { cuMemcpyDtoDAsync_v2(starts[1], starts[0], bytes, self.context.stream) };
        }
        // `cuMemcpy2DAsync` may reject a pitch that did not come from `cuMemAllocPitch`.
        let [source, destination] =
            [0, 1].map(|side| CopyOperand::on_device(starts[side], pitches[side] as usize, count));
        let copy = Memcpy3D { source, destination, width_bytes: bytes, height: count, depth: 1 };
        unsafe { cuMemcpy3DAsync_v2(&copy, self.context.stream) }
    }

    fn load_if_profitable(&mut self, launch: &Launch, savings_ns: i64) -> Result<bool> {
        let modules = &self.context.modules;
        Ok(modules.is_load_profitable(launch, savings_ns)
            && modules.get_function(&self.context, launch).map(|_| true)?)
    }

    unsafe fn launch(&mut self, launch: &Launch) -> Result {
        let function = self.context.modules.get_function(&self.context, launch)?;
        let ([gx, gy, gz], [bx, by, bz]) = (launch.grid, launch.block);
        let (handle, stream, arguments) = (function.handle, self.context.stream, launch.arguments);
        // Shared memory is declared in the PTX, so none is dynamic.
        match function.max_block_count {
            Some(max) => unsafe {
                cuLaunchCooperativeKernel(handle, gx.min(max), gy, gz, bx, by, bz, 0, stream, arguments)
            },
            None => unsafe { cuLaunchKernel(handle, gx, gy, gz, bx, by, bz, 0, stream, arguments, null_mut()) },
        }
    }

    fn synchronize(&mut self) -> Result {
        self.context.synchronize()
    }
}
