//! The device's primary context, which the program's own CUDA code shares, and the resources that it owns.

use super::driver::*;
use super::{copy::PinnedBuffers, lock, module::ModuleCache, pool::MemoryPool};
use crate::device::Result;
use crate::stats::{self, Count};
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

/// The variables in which launchers give a process's rank on its node. Slurm is last, as the others may run inside it.
const LOCAL_RANK_VARIABLES: [&str; 6] = [
    "OMPI_COMM_WORLD_LOCAL_RANK",
    "MPI_LOCALRANKID",
    "MV2_COMM_WORLD_LOCAL_RANK",
    "PALS_LOCAL_RANKID",
    "FLUX_TASK_LOCAL_ID",
    "SLURM_LOCALID",
];

/// The process that initialized the driver, or 0.
static DRIVER_PROCESS_ID: AtomicU32 = AtomicU32::new(0);

/// Returns true in a process that was forked after the driver was initialized. It must not call the driver.
pub fn is_forked_child() -> bool {
    let process_id = DRIVER_PROCESS_ID.load(Relaxed);
    process_id != 0 && process_id != std::process::id()
}

/// `cudaDeviceReset` destroys all of these resources, so none is released on drop.
pub struct Context {
    device: i32,
    handle: Handle,
    /// Changes at each reset, unlike `handle`.
    id: u64,
    /// Orders all work. It does not synchronize with the legacy stream, which would invalidate a stream capture.
    pub stream: Handle,
    pub modules: ModuleCache,
    pub pool: MemoryPool,
    pub pinned_buffers: PinnedBuffers,
}

impl Context {
    /// Returns the primary context, with new resources if the program has reset it. A failure to create it is cached.
    pub fn get_primary() -> Result<Arc<Self>> {
        static PRIMARY: Mutex<Option<Result<Arc<Context>>>> = Mutex::new(None);
        DRIVER_PROCESS_ID.store(std::process::id(), Relaxed);
        let mut primary = lock(&PRIMARY);
        if let Some(context) = primary.clone().transpose()?
            && context.is_alive()?
        {
            return Ok(context);
        }
        primary.insert(stats::timed(Count::StartTime, Self::retain_primary).map(Arc::new)).clone()
    }

    fn is_alive(&self) -> Result<bool> {
        // SAFETY: the context is retained, so its handle outlives a reset.
        unsafe {
            let is_active = read_output(|is_active| cuDevicePrimaryCtxGetState(self.device, &mut 0, is_active))? != 0;
            Ok(is_active && read_output(|id| cuCtxGetId(self.handle, id))? == self.id)
        }
    }

    /// The processes of a parallel job take the devices round-robin.
    fn retain_primary() -> Result<Self> {
        let rank: u16 =
            LOCAL_RANK_VARIABLES.iter().find_map(|name| std::env::var(name).ok()?.parse().ok()).unwrap_or(0);
        // SAFETY: each argument is the output of an earlier call.
        unsafe {
            cuInit(0)?;
            let device_count = read_output(|count| cuDeviceGetCount(count))?;
            let device = read_output(|device| cuDeviceGet(device, i32::from(rank) % device_count.max(1)))?;
            let handle = read_output(|handle| cuDevicePrimaryCtxRetain(handle, device))?;
            let id = read_output(|id| cuCtxGetId(handle, id))?;
            let _guard = ContextGuard::push(handle)?;
            let stream = read_output(|stream| cuStreamCreate(stream, CU_STREAM_NON_BLOCKING))?;
            let (modules, pool, pinned_buffers) = Default::default();
            Ok(Self { device, handle, id, stream, modules, pool, pinned_buffers })
        }
    }

    pub fn make_current(&self) -> Result<ContextGuard> {
        ContextGuard::push(self.handle)
    }

    pub fn get_device_attribute(&self, attribute: u32) -> Result<i32> {
        // SAFETY: the driver checks `attribute`.
        read_output(|value| unsafe { cuDeviceGetAttribute(value, attribute, self.device) })
    }

    pub fn synchronize(&self) -> Result {
        // SAFETY: the stream belongs to this context.
        unsafe { cuStreamSynchronize(self.stream) }
    }
}

/// Keeps a context current on this thread, and lets the thread allocate while the program captures a stream.
pub struct ContextGuard {
    previous_capture_mode: Option<u32>,
}

impl ContextGuard {
    fn push(context: Handle) -> Result<Self> {
        // SAFETY: `context` is retained.
        unsafe { cuCtxPushCurrent_v2(context) }?;
        let (mut guard, mut mode) = (Self { previous_capture_mode: None }, CU_STREAM_CAPTURE_MODE_RELAXED);
        // SAFETY: it has no precondition.
        unsafe { cuThreadExchangeStreamCaptureMode(&mut mode) }?;
        guard.previous_capture_mode = Some(mode);
        Ok(guard)
    }
}

impl Drop for ContextGuard {
    /// These calls fail only while the driver shuts down.
    fn drop(&mut self) {
        // SAFETY: both undo `push`, on the same thread.
        unsafe {
            if let Some(mode) = &mut self.previous_capture_mode {
                let _ = cuThreadExchangeStreamCaptureMode(mode);
            }
            let _ = cuCtxPopCurrent_v2(&mut Handle::default());
        }
    }
}
